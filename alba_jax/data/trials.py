"""A table of trials: its standard columns, and the checks that they must pass."""

import os
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.columns import (
    find_column,
    is_blank,
    labels,
    numbers,
    require_column,
    where,
)
from alba_jax.data.files import FilePath
from alba_jax.data.markers import IMPLAUSIBLE_RT, check_positive
from alba_jax.data.reading import check_rows, read_table
from alba_jax.errors import InputError
from alba_jax.numerics.batch import Floats

ROLES = ("rt", "response", "subject", "stimulus")
ONLY_SUBJECT = "all"

_IMPLAUSIBLE_SHARE = 0.05
_EARLIEST_ANTICIPATION = -0.1  # s; whether those count is up to the model


def read_trials(
    path: FilePath | Sequence[FilePath],
    *,
    rt: str = "rt",
    response: str = "response",
    subject: str | None = None,
    stimulus: str | None = None,
    rt_unit: Literal["s", "ms"] = "s",
    missing: Sequence[object] = (),
    where: Mapping[str, object] | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read and check CSV, TSV, xlsx or parquet files with one row a trial.

    Args:
        path: A file, or several. Of several, each that has no column of subjects is one subject,
            named after the file.
        rt: The column of response times.
        response: The column of responses.
        subject: The column of subjects; by default "subject", if there is one.
        stimulus: The column of right responses; by default "stimulus", if there is one.
        rt_unit: The unit of the file's response times.
        missing: Values that mark a missing one, such as -1 or "timeout", among the rts and
            responses; or in one column, as in "rt=0" or "rating=999".
        where: Keeps only the rows with these values, such as `{"trial_type": "choice"}`.
        sheet: Which sheet of a workbook that has several.

    Returns:
        The trials, indexed by their lines in the files, with those four columns under their
        standard names and `rt` in seconds. `attrs["rows"]` is the number of rows that were read.
    """
    if rt_unit not in ("s", "ms"):
        raise InputError(f"The unit of rt must be 's' or 'ms', not {rt_unit!r}.")
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [Path(x) for x in path]
    if not paths or len({x.resolve() for x in paths}) < len(paths):
        raise InputError("Name one or more files, and each only once.")
    given = {"rt": rt, "response": response, "subject": subject, "stimulus": stimulus}
    names = [given[role] or role for role in ROLES]
    markers = _markers(missing, names[:2])
    tables, rows = {}, 0
    for one in paths:
        table = read_table(one, names, names[1:], sheet, markers, where)
        check_rows(rows := rows + table.attrs["rows"])
        try:
            table = with_standard_names(table, given)
            tables[one] = table.assign(rt=_in_seconds(table, rt_unit))
            response_times(tables[one])
        except InputError as error:
            raise InputError(f"{one}: {error}" if len(paths) > 1 else str(error)) from None
    trials = _joined(tables) if len(paths) > 1 else tables[paths[0]]
    trials.attrs["rows"] = rows
    return trials


def _markers(missing: Any, usual: list[str]) -> dict[str, list[str]]:
    markers: dict[str, list[str]] = {}
    for entry in [missing] if isinstance(missing, str | int | float) else missing:
        column, _, marker = str(entry).rpartition("=")
        for name in [column] if column else usual:
            markers.setdefault(name.strip(), []).append(marker.strip())
    return markers


def _in_seconds(table: pd.DataFrame, unit: str) -> Floats:
    if table["rt"].dtype.kind not in "iuf":  # PsychoPy writes None, [] and [0.55]
        texts = table["rt"].astype(str).str.replace(r"^\[([^,]+)\]$", r"\1", regex=True)
        table = table.assign(rt=texts.mask(is_blank(table["rt"])))
    rt = numbers(table, "rt", allow_blank=True, allow_inf=True)
    if unit == "s":
        return rt
    # A timer that counts milliseconds gives none of these, or next to none.
    seconds = (rt > 0) & (rt < IMPLAUSIBLE_RT / 10) & (np.floor(rt) != rt)
    if seconds.sum() > np.isfinite(rt).sum() / 2:
        raise InputError(
            f"The median rt is {np.nanmedian(rt):g}, so the times look like seconds already. "
            "Remove --rt-unit ms, or rt_unit='ms'."
        )
    # A fine timer can, for an anticipation.
    fine = (np.floor(rt) < rt).mean() > 0.5
    seconds &= (rt.round(1) != rt) | (not fine) | (seconds.sum() > 2)
    if seconds.any():
        raise InputError(
            f"rt is {rt[seconds][0]:g} at {where(table, seconds)}, which looks like seconds among "
            "milliseconds. Put every rt in one unit or, if it is real, round it."
        )
    return rt / 1000


def _joined(tables: dict[Path, pd.DataFrame]) -> pd.DataFrame:
    unnamed = [path.stem for path, table in tables.items() if "subject" not in table]
    if len(set(unnamed)) < len(unnamed):
        raise InputError(
            "Files with no subject column are named after the file, and two have the same name. "
            "Rename them, or name their column of subjects with --subject."
        )
    spellings: dict[str, Any] = {}
    parts = []
    for path, table in tables.items():
        names = {x: spellings.get(x.casefold(), x) for x in table.columns}
        table = table.rename(columns={k: x for k, x in names.items() if x not in table})
        spellings = {x.casefold(): x for x in table.columns} | spellings
        table = table if "subject" in table else table.assign(subject=path.stem)
        parts.append(table.set_axis(pd.Index([f"line {x} of {path}" for x in table.index])))
    joined = pd.concat(parts, join="inner").rename_axis("place")
    # A blank would be no fit stand-in for a column that a file lacks: a blank input has a meaning.
    joined.attrs["lacking"] = {
        name.casefold(): str(path)
        for path, part in zip(tables, parts, strict=True)
        for name in spellings.values()
        if name not in part
    }
    return joined


def example_trials() -> pd.DataFrame:
    """A small simulated data set: 6 subjects choose among 3 options, under two instructions."""
    with resources.as_file(resources.files("alba_jax.data") / "example.csv") as path:
        return read_trials(path)


def with_standard_names(table: pd.DataFrame, required: dict[str, str | None]) -> pd.DataFrame:
    """A copy in which each role's column has the role's name. Roles not required may be absent."""
    if hasattr(table, "__arrow_c_stream__") and not isinstance(table, pd.DataFrame):
        import pyarrow

        table = pyarrow.table(table).to_pandas()
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"Expected a pandas or polars DataFrame, not {type(table).__name__}. "
            "To read a file, use alba.read_trials(path)."
        )
    renamed: dict[str, str] = {}
    for role in ROLES:
        advice = f"Say which holds the {role} with --{role}, or with read_trials({role}=...)."
        name = required.get(role)
        column = require_column(table, name, advice) if name else find_column(table, role)
        if column in renamed:
            if name:
                raise InputError(
                    f"The column {column!r} cannot be both {renamed[column]} and {role}."
                )
        elif column is not None:
            renamed[column] = role
    if table.empty:
        raise InputError("The table has no trials.")
    displaced = {role: f"original_{role}" for role in renamed.values()}
    return table.rename(columns=displaced | renamed)


def subjects(trials: pd.DataFrame) -> tuple[NDArray[np.intp], pd.Series]:
    """Each trial's subject as an index, and the subjects' own labels in sorted order."""
    if "subject" not in trials:
        return np.zeros(len(trials), np.intp), pd.Series([ONLY_SUBJECT])
    codes = labels(trials, "subject").codes.astype(np.intp)
    first_rows = np.unique(codes, return_index=True)[1]
    return codes, trials["subject"].iloc[first_rows].reset_index(drop=True)


def response_times(trials: pd.DataFrame) -> Floats:
    """The `rt` column, once it is known to hold times in seconds; inf where blank."""
    rt = numbers(trials, "rt", allow_blank=True, allow_inf=True)
    rt = np.where(np.isnan(rt), np.inf, rt)
    check_positive(trials, np.where(rt > _EARLIEST_ANTICIPATION, 1, rt))
    codes, _ = subjects(trials)
    slow = (rt > IMPLAUSIBLE_RT) & (rt < np.inf)
    share = np.bincount(codes, slow) / np.bincount(codes)
    suspect = slow & (share[codes] > _IMPLAUSIBLE_SHARE)
    if suspect.any():
        all_alike = np.quantile(rt[rt < np.inf], _IMPLAUSIBLE_SHARE) > IMPLAUSIBLE_RT / 10
        raise InputError(
            f"rt is {rt[suspect][0]:g} at {where(trials, suspect)}, which looks like milliseconds, "
            + (
                "not seconds. Use --rt-unit ms, or read_trials(rt_unit='ms'), or divide by 1000."
                if all_alike
                else "though others look like seconds. Put every rt in one unit or, if it marks a "
                "missing one, say so with --missing."
            )
        )
    return rt
