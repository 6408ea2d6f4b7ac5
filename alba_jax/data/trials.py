"""A table of trials: its standard columns, and the checks that they must pass."""

from importlib import resources
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.columns import find_column, labels, numbers, require_column, where
from alba_jax.data.files import FilePath, read_table
from alba_jax.errors import InputError

ROLES = ("rt", "response", "subject", "stimulus")
ONLY_SUBJECT = "all"

# No speeded choice takes this many seconds as a rule, and none takes so few milliseconds.
_IMPLAUSIBLE_RT = 100.0
_IMPLAUSIBLE_SHARE = 0.05


def read_trials(
    path: FilePath,
    *,
    rt: str = "rt",
    response: str = "response",
    subject: str | None = None,
    stimulus: str | None = None,
    rt_unit: Literal["s", "ms"] = "s",
) -> pd.DataFrame:
    """Read and check a CSV or TSV file with one row a trial.

    Args:
        path: The file.
        rt: The column of response times.
        response: The column of responses.
        subject: The column of subjects; by default "subject", if there is one.
        stimulus: The column of right responses; by default "stimulus", if there is one.
        rt_unit: The unit of the file's response times.

    Returns:
        Every trial, indexed by its line in the file, with those four columns under their standard
        names and `rt` in seconds.
    """
    if rt_unit not in ("s", "ms"):
        raise InputError(f"The unit of rt must be 's' or 'ms', not {rt_unit!r}.")
    given = {"rt": rt, "response": response, "subject": subject, "stimulus": stimulus}
    names = [given[role] or role for role in ROLES]
    trials = with_standard_names(read_table(path, names, labels=names[1:]), given)
    trials["rt"] = numbers(trials, "rt")
    if rt_unit == "ms":
        typical = trials["rt"].median()
        if 0 < typical < _IMPLAUSIBLE_RT / 10:
            raise InputError(
                f"The median rt is {typical:g}, so the times look like seconds already. "
                "Remove --rt-unit ms, or rt_unit='ms'."
            )
        trials["rt"] /= 1000
    response_times(trials)
    labels(trials, "response")
    return trials


def example_trials() -> pd.DataFrame:
    """A small simulated data set: 6 subjects choose among 3 options, under two instructions."""
    with resources.as_file(resources.files("alba_jax.data") / "example.csv") as path:
        return read_trials(path)


def with_standard_names(table: pd.DataFrame, required: dict[str, str | None]) -> pd.DataFrame:
    """A copy in which each role's column has the role's name. Roles not required may be absent."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"Expected a pandas DataFrame, not {type(table).__name__}. "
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


def response_times(trials: pd.DataFrame) -> NDArray[np.float64]:
    """The `rt` column, once it is known to hold positive times in seconds."""
    rt = numbers(trials, "rt")
    if (rt <= 0).any():
        raise InputError(
            f"rt is {rt[rt <= 0][0]:g} at {where(trials, rt <= 0)}, but it must be above 0. "
            "If that marks a trial with no response, remove the row."
        )
    codes, _ = subjects(trials)
    slow = rt > _IMPLAUSIBLE_RT
    share = np.bincount(codes, slow) / np.bincount(codes)
    suspect = slow & (share[codes] > _IMPLAUSIBLE_SHARE)
    if suspect.any():
        all_alike = np.quantile(rt, _IMPLAUSIBLE_SHARE) > _IMPLAUSIBLE_RT / 10
        raise InputError(
            f"rt is {rt[suspect][0]:g} at {where(trials, suspect)}, which looks like milliseconds, "
            + (
                "not seconds. Use --rt-unit ms, or read_trials(rt_unit='ms'), or divide by 1000."
                if all_alike
                else "though others look like seconds. Put every rt in one unit."
            )
        )
    return rt
