"""One column of a table as labels or as numbers, or a message that names the row at fault."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.files import MISSING
from alba_jax.errors import InputError, listing, suggestion
from alba_jax.numerics.batch import Floats


def where(table: pd.DataFrame, wrong: Any) -> str:
    """The first wrong row, by its line if the table came from a file, and how many more."""
    rows = table.index[np.asarray(wrong)]
    return places(rows[:1]) + (f" (and {len(rows) - 1} more)" if len(rows) > 1 else "")


def places(rows: pd.Index) -> str:
    noun = {"line": "line ", "place": ""}.get(str(rows.name), "row ")
    return noun + listing(rows, most=100)


def is_blank(column: pd.Series) -> NDArray[np.bool_]:
    """For responses, of which PsychoPy writes a missing one as None."""
    codes, values = pd.factorize(column)
    blank = [label_text(value).casefold() in MISSING | {"none", "[]"} for value in values]
    return np.array([*blank, True])[codes]


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """The column with this name or, failing that, with this name in another letter case."""
    matches = [column for column in table.columns if column == name] or [
        column for column in table.columns if str(column).casefold() == name.casefold()
    ]
    if len(matches) > 1:
        raise InputError(f"The columns {listing(matches)} could each be {name!r}. Rename them.")
    return matches[0] if matches else None


def require_column(table: pd.DataFrame, name: str, advice: str = "") -> str:
    column = find_column(table, name)
    if column is None and (file := table.attrs.get("lacking", {}).get(name.casefold())):
        raise InputError(f"{file} has no column {name!r}, though other files do. Add it there.")
    if column is None:
        raise InputError(
            f"There is no column {name!r}.{suggestion(name, table.columns)} "
            f"The columns are: {listing(table.columns)}. {advice}".strip()
        )
    return column


def condition_columns(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """The columns by which to sort trials into conditions, each once."""
    columns = [require_column(table, name, "It is named in by.") for name in names]
    if {"rt", "response"} & set(columns):
        raise InputError("rt and response are what the model predicts, so they make no conditions.")
    return list(dict.fromkeys(columns))


def label_text(value: object) -> str:
    """A label as text. 2, 2.0 and "2.0" are one label; "02" is another."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", str(value).strip())


def sort_labels(texts: Iterable[str]) -> list[str]:
    """In order of value if all are numbers, and otherwise alphabetically."""
    ordered = sorted(set(texts), key=lambda text: (text.casefold(), text))
    values = pd.to_numeric(pd.Series(ordered, dtype=object), errors="coerce")
    return ordered if values.isna().any() else [ordered[i] for i in values.argsort(kind="stable")]


def labels(table: pd.DataFrame, name: str) -> pd.Categorical:
    """A column's labels as text, with sorted categories."""
    codes, values = pd.factorize(table[name])
    texts = np.array([*map(label_text, values), ""], dtype=object)  # a missing value's code is -1
    blank = (texts == "")[codes]
    if blank.any():
        raise InputError(
            f"{name} is missing at {where(table, blank)}. Fill it in or remove the row."
        )
    ordered = sort_labels(texts[:-1])
    seen: dict[str, str] = {}
    for text in ordered:
        twin = seen.setdefault("".join(text.casefold().split()), text)
        if twin != text:
            rarer = min(((texts == spelling)[codes] for spelling in (text, twin)), key=np.sum)
            raise InputError(
                f"{name} has both {twin!r} and {text!r}, at {where(table, rarer)}. "
                "Spell them alike if they are one label, or rename one if they are two."
            )
    categories: pd.Index = pd.Index(ordered)
    return pd.Categorical.from_codes(categories.get_indexer(pd.Index(texts))[codes], categories)


def stimulus_labels(table: pd.DataFrame) -> set[str]:
    """For a model that can do without them: none, unless every trial has a clear one."""
    try:
        return set(labels(table, "stimulus").categories) if "stimulus" in table else set()
    except InputError:
        return set()


def numbers(
    table: pd.DataFrame, name: str, *, allow_blank: bool = False, allow_inf: bool = False
) -> Floats:
    """A column's finite numbers, with NaN for blanks where those are allowed."""
    column = table[name]
    if column.dtype.kind in "mM":
        raise InputError(f"{name} holds dates or durations. Convert it to plain numbers.")
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    blank = column.isna().to_numpy()
    if column.dtype.kind not in "biuf":
        blank = blank | column.astype(str).str.strip().str.casefold().isin(MISSING).to_numpy()
    unreadable = ~np.isfinite(values) & ~blank & ~(allow_inf & (values == np.inf))
    if unreadable.any():
        raise InputError(
            f"{name} is {str(column[unreadable].iloc[0])!r} at {where(table, unreadable)}, which "
            "is not a finite number. Write numbers like 0.512, with no unit, or remove the row."
        )
    if blank.any() and not allow_blank:
        raise InputError(
            f"{name} is missing at {where(table, blank)}. Fill it in or remove the row."
        )
    return values
