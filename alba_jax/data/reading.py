"""Read a table from delimited text, a workbook or a parquet file."""

import csv
import io
import itertools
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from alba_jax.data.columns import label_text, require_column
from alba_jax.data.files import MISSING, FilePath, unescape
from alba_jax.errors import InputError, listing

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # lines
MOST_ROWS = 10_000_000
_MOST_BYTES = 2**31


def read_table(
    path: FilePath,
    expected: Collection[str],
    labels: Collection[str],
    sheet: str | None = None,
    missing: Mapping[str, Collection[str]] | None = None,
    where: Mapping[str, object] | None = None,
) -> pd.DataFrame:
    """Read a table, indexed by the line numbers of the file.

    The header is the first line that names most of the `expected` columns, in any letter case.
    Columns in `labels` become numbers only if that changes no label: "01" is not "1". Cells that
    hold one of their column's `missing` markers become blank. `attrs["rows"]` counts the rows
    before `where` has chosen among them.
    """
    try:
        if Path(path).stat().st_size > _MOST_BYTES:
            raise InputError(f"the limit for a file is {_MOST_BYTES // 2**30} GiB. Split it.")
        text = _as_text(Path(path), sheet)
        check_rows(text.count("\n") - _HEADER_WITHIN)
        csv.field_size_limit(max(csv.field_size_limit(), min(len(text), _MOST_BYTES - 1)))
        cells, separator = _split(text, {name.casefold() for name in expected})
        rows, cells = len(cells), _chosen_rows(cells, where or {})
        for name, markers in (missing or {}).items():
            column = require_column(cells, name, "Its missing values are declared.")
            cells[column] = cells[column].mask(_is_marker(cells[column], markers), "")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as .xlsx."
        ) from None
    except (csv.Error, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    keep_text = {name.casefold() for name in labels}
    table = pd.DataFrame(
        {
            name: _converted(column, name.casefold() in keep_text, separator)
            for name, column in ((str(name), column) for name, column in cells.items())
        },
        index=cells.index,
    )
    table.attrs["rows"] = rows
    return table


def _chosen_rows(cells: pd.DataFrame, wanted: Mapping[str, object]) -> pd.DataFrame:
    for name, value in wanted.items():
        texts = cells[require_column(cells, name, "It is named in where.")].map(label_text)
        if not (texts == label_text(value)).any():
            raise InputError(f"no row has {name} = {value}. It holds: {listing(texts.unique())}.")
        cells = cells[texts == label_text(value)].copy()
    return cells


def check_rows(count: int) -> None:
    if count > MOST_ROWS:
        raise InputError(
            f"there are over {MOST_ROWS:,} trials, which is the limit. Split them by subject."
        )


def _as_text(path: Path, sheet: str | None) -> str:
    """Workbooks and parquet files go by way of CSV, so that every format is read alike."""
    kind = path.suffix.lower()
    if kind not in (".xlsx", ".parquet"):
        return path.read_text(encoding="utf-8-sig")
    try:
        if kind == ".parquet":
            import pyarrow.parquet

            check_rows(pyarrow.parquet.read_metadata(path).num_rows)
            return pd.read_parquet(path).pipe(_with_named_index).to_csv(index=False)
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except InputError:
        raise
    except (ValueError, KeyError, zipfile.BadZipFile):
        raise InputError(f"it is not a {kind} file, or is damaged. Save it again.") from None
    filled = [name for name, cells in sheets.items() if not cells.empty]
    if sheet not in sheets and (sheet is not None or len(filled) > 1):
        raise InputError(f"choose one of its sheets with --sheet, or sheet=: {listing(filled)}.")
    # With semicolons, decimal commas in cells of text are read too.
    return sheets[sheet or [*filled, *sheets][0]].to_csv(index=False, header=False, sep=";")


def _with_named_index(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index([name for name in table.index.names if name and name not in table])


def _is_marker(column: pd.Series, markers: Collection[str]) -> pd.Series:
    def as_numbers(texts: pd.Series) -> pd.Series:
        return pd.to_numeric(texts.str.replace(",", "."), errors="coerce")

    numbers = as_numbers(pd.Series(list(markers), dtype=str)).dropna()
    return column.isin(list(markers)) | as_numbers(column).isin(numbers)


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
    named = {index: unescape(name) for index, name in enumerate(header) if name}
    repeated = {name for name in named.values() if list(named.values()).count(name) > 1}
    if repeated:
        raise InputError(f"more than one column is named {listing(sorted(repeated))}. Rename them.")
    width = max(named, default=-1) + 1
    rows, line = {}, skipped + reader.line_num
    for fields in reader:
        first, line = line + 1, skipped + reader.line_num
        if line > first and _swallows_rows(fields, separator, len(header)):
            raise InputError(
                f"a quotation mark on line {first} is never closed. Remove or close it."
            )
        if "".join(fields).strip():
            rows[first] = tuple(fields)  # the garbage collector would keep going through lists
    names_in_front = int(separator != "," and _has_row_names(list(rows.values()), len(header)))
    for line, row in rows.items():
        if len(row) < width or "".join(row[len(header) + names_in_front :]).strip():
            raise InputError(
                f"line {line} has {len(row)} fields, but the header has {width}. "
                f"Look there for a stray or missing {separator!r} or quotation mark."
            )
    lines_index = pd.Index(list(rows), name="line")
    columns = {
        name: pd.Series([x[index + names_in_front] for x in rows.values()], dtype=str).str.strip()
        for index, name in named.items()
    }
    return pd.DataFrame(columns, range(len(rows))).set_axis(lines_index), separator


def _swallows_rows(fields: list[str], separator: str, width: int) -> bool:
    """Whether the lines within a quoted cell look like the table's own rows."""
    inner = [text for field in fields for text in field.splitlines()[1:] if text.strip()]
    return sum(text.count(separator) == width - 1 for text in inner) > len(inner) / 2


def _has_row_names(rows: list[tuple[str, ...]], width: int) -> bool:
    """R's `write.table` gives them no place in the header."""
    longer = all(len(fields) == width + 1 for fields in rows) and any(x[-1].strip() for x in rows)
    return longer and len({fields[0] for fields in rows}) == len(rows)


def _converted(column: pd.Series, is_label: bool, separator: str) -> pd.Series:
    """Each distinct text is read once."""
    codes, distinct = pd.factorize(column)
    texts = pd.Series(distinct, dtype=str)
    values = _as_labels(texts) if is_label else _typed(texts, separator)
    return values.iloc[codes].set_axis(column.index)


def _as_labels(column: pd.Series) -> pd.Series:
    whole = column.str.fullmatch(r"0|-?[1-9][0-9]{0,14}").all()
    return column.astype("int64") if whole else column.map(unescape)


def _typed(column: pd.Series, separator: str) -> pd.Series:
    """Numbers if every cell is a number or marks a missing one, and otherwise text."""
    numbers = column.mask(column.str.casefold().isin(MISSING))
    # With both marks in one column, either could be a thousands separator.
    if separator != "," and not numbers.str.contains(".", regex=False).any():
        numbers = numbers.str.replace(",", ".")
    try:
        converted = pd.to_numeric(numbers)
    except ValueError:
        return column.map(unescape)
    # `astype` rounds correctly, where `to_numeric` can miss the last bit.
    return converted if converted.dtype.kind in "iu" else numbers.astype(float)
