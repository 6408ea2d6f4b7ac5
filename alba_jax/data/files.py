"""Delimited text files, in and out."""

import contextlib
import csv
import glob
import io
import itertools
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from alba_jax.errors import InputError, listing

FilePath = str | os.PathLike[str]

MISSING = frozenset({"", "na", "n/a", "nan", "#n/a", "null"})
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # lines
# A spreadsheet would run these as formulas.
_FORMULA = re.compile(r"(?![+-]?[\d.]+$)'*[=+\-@\t\r]")


def read_table(path: FilePath, expected: Collection[str], labels: Collection[str]) -> pd.DataFrame:
    """Read a table, indexed by the line numbers of the file.

    The header is the first line that names most of the `expected` columns, in any letter case.
    Columns in `labels` become numbers only if that changes no label: "01" is not "1".
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    try:
        cells, separator = _split(text, {name.casefold() for name in expected})
    except (csv.Error, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    keep_text = {name.casefold() for name in labels}
    return pd.DataFrame(
        {
            name: _as_labels(column) if name.casefold() in keep_text else _typed(column, separator)
            for name, column in ((str(name), column) for name, column in cells.items())
        },
        index=cells.index,
    )


def _find_header(text: str, expected: set[str]) -> tuple[int, str]:
    def merit(candidate: tuple[tuple[int, str], str]) -> tuple[int, int]:
        (_, line), separator = candidate
        names = {name.strip().casefold() for name in next(csv.reader([line], delimiter=separator))}
        return len(names & expected), len(names - {""})

    lines = enumerate(itertools.islice(io.StringIO(text), _HEADER_WITHIN))
    candidates = list(itertools.product(lines, _SEPARATORS))
    (index, _), separator = max(candidates, key=merit)
    return index, separator


def _split(text: str, expected: set[str]) -> tuple[pd.DataFrame, str]:
    if not text.strip():
        raise InputError("the file is empty.")
    skipped, separator = _find_header(text, expected)
    lines = itertools.islice(io.StringIO(text), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    header = [name.strip() for name in next(reader)]
    named = {index: _unescape(name) for index, name in enumerate(header) if name}
    repeated = {name for name in named.values() if list(named.values()).count(name) > 1}
    if repeated:
        raise InputError(f"more than one column is named {listing(sorted(repeated))}. Rename them.")
    width = max(named, default=-1) + 1
    rows = {}
    for fields in reader:
        line = skipped + reader.line_num
        if not "".join(fields).strip():
            continue
        if len(fields) < width or "".join(fields[len(header) :]).strip():
            raise InputError(
                f"line {line} has {len(fields)} fields, but the header has {width}. "
                f"Look there for a stray or missing {separator!r} or quotation mark."
            )
        rows[line] = [fields[index].strip() for index in named]
    index = pd.Index(list(rows), name="line")
    return pd.DataFrame(list(rows.values()), index, list(named.values()), dtype=str), separator


def _as_labels(column: pd.Series) -> pd.Series:
    whole = pd.Series(column.unique(), dtype=str).str.fullmatch(r"0|-?[1-9][0-9]{0,14}").all()
    return column.astype("int64") if whole else _unescaped(column)


def _typed(column: pd.Series, separator: str) -> pd.Series:
    """Numbers if every cell is a number or marks a missing one, and otherwise text."""
    numbers = column.mask(column.str.casefold().isin(MISSING))
    # With both marks in one column, either could be a thousands separator.
    if separator != "," and not numbers.str.contains(".", regex=False).any():
        numbers = numbers.str.replace(",", ".")
    try:
        converted = pd.to_numeric(numbers)
    except ValueError:
        return _unescaped(column)
    # `astype` rounds correctly, where `to_numeric` can miss the last bit.
    return converted if converted.dtype.kind in "iu" else numbers.astype(float)


def _unescape(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text[1:]) else text


def _unescaped(column: pd.Series) -> pd.Series:
    return column.map({text: _unescape(text) for text in column.unique()})


def csv_text(table: pd.DataFrame) -> str:
    """A table as CSV. Text that a spreadsheet would run gets a leading ', which reading removes."""

    def escape(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = table.apply(
        lambda column: column if column.dtype.kind in "biuf" else column.astype(object).map(escape)
    )
    return safe.rename(columns=escape).to_csv(index=False, lineterminator="\n")


def check_writable(path: FilePath) -> None:
    """Refuse now, and not after the work, a path that cannot be written."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}.")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` only once it is whole."""
    check_writable(path)
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must stay
        yield Path(path)
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    for left_by_a_killed_run in target.parent.glob(f".{glob.escape(target.name)}.[0-9]*.partial"):
        left_by_a_killed_run.unlink(missing_ok=True)
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        partial.unlink(missing_ok=True)


def write_table(table: pd.DataFrame, path: FilePath) -> None:
    with replacing(path) as partial:
        partial.write_text(csv_text(table), encoding="utf-8")
