"""Tables as people save them: CSV with any usual separator and decimal mark, xlsx and Parquet."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from lsscloud.errors import InputError, nearest
from lsscloud.storage.fetching import Access, Missing, suffix_of

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_SEPARATORS = "\t;|,"
#: The header is looked for among this many rows.
_HEAD_ROWS, _HEAD_BYTES = 60, 1_000_000
_DECODING = {"encoding": "utf-8-sig", "encoding_errors": "backslashreplace"}
_MISSING = ["", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
_ABSENT = re.compile(r"(no|non|not)[\W_]*(land)?(slide)?|absen(t|ce)|stable")
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
#: For each decimal mark, what a number looks like, with or without groups of thousands.
_NUMBERS = {
    mark: rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][+-]?\d+)?"
    for mark, group in (".,", ",.")
}
_TYPOGRAPHY = str.maketrans("−’", "-'")


def read_table(source: Any, sheet: str | None = None) -> pd.DataFrame:
    """A table from a path, URL or DataFrame. A text file's or a sheet's rows are indexed by line.

    Titles above the header, empty rows and empty columns are left out. A column becomes numeric
    only where every value is a number with just one reading; `numbers` explains any other.
    """
    if isinstance(source, pd.DataFrame):
        return source
    location = os.fspath(source)
    suffix = suffix_of(location)
    try:
        data = Access().read(location)
        if suffix in (".parquet", ".pq"):
            return pd.read_parquet(io.BytesIO(data))
        return _read_workbook(data, sheet) if suffix in WORKBOOK_SUFFIXES else _read_text(data)
    except Missing:
        raise InputError(f"The table {location} does not exist. Check the path.") from None
    except (OSError, ValueError, KeyError, BadZipFile, csv.Error) as error:
        raise InputError(
            f"Cannot read the table {location}: {str(error).strip().rstrip('.')}. "
            "It must be CSV in UTF-8, xlsx or Parquet, with one row of column names."
        ) from None


def find_column(table: pd.DataFrame, name: str, what: str) -> Any:
    """The column of `table` called `name`, in any letter case."""
    if name in table.columns:
        return name
    alike = [column for column in table.columns if plain_name(column) == plain_name(name)]
    if len(alike) != 1:
        raise InputError(f"{what} has no column {name!r}. {nearest(name, map(str, table.columns))}")
    return alike[0]


def plain_name(name: Any) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def numbers(column: pd.Series, what: str) -> np.ndarray:
    """The column as floats, NaN where empty; a value that is no number is refused by its line."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = column[np.isnan(values) & column.notna().to_numpy()]
    if wrong.size:
        worst = wrong[~wrong.astype(str).str.fullmatch("|".join(_NUMBERS.values()))]
        line, value = next((worst if worst.size else wrong).items())
        raise InputError(
            f"{what}, {column.index.name or 'row'} {line}: {value!r:.60} in column {column.name!r} "
            "cannot be read as a number in just one way. Write numbers like 1234.5, "
            "and leave unknown values empty."
        )
    return values


def matches(column: pd.Series, value: Any) -> np.ndarray:
    """Which rows equal `value`, whatever their letter case; 1, "1.0", true and yes are alike."""
    codes, distinct = pd.factorize(column)
    wanted = comparable(value)
    return np.array([comparable(entry) == wanted for entry in distinct] + [False])[codes]


def comparable(value: Any) -> str | float:
    """A value as a number if it is one or says yes or no, and otherwise as lower-case text."""
    text = str(value).strip().casefold()
    try:
        return float(text)
    except ValueError:
        return _TRUTH.get(text, text)


def says_absent(value: Any) -> bool:
    """Whether a label, such as 0, "no" or "stable", marks a place without a landslide."""
    return (plain := comparable(value)) == 0 or bool(_ABSENT.fullmatch(str(plain)))


def label_text(label: Any) -> str:
    """A category's name. A code is the same whether it was stored as 4, 4.0 or "4 "."""
    if isinstance(label, float | np.floating) and label.is_integer():
        return str(int(label))
    return unicodedata.normalize("NFC", str(label).strip())


def _read_text(data: bytes) -> pd.DataFrame:
    text = data[:_HEAD_BYTES].decode(*_DECODING.values()).replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise ValueError("it is not UTF-8 text")

    def head(separator: str) -> list[list[str]]:
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        return list(islice(rows, _HEAD_ROWS))

    def regular_rows(separator: str) -> int:
        widths = Counter(len(row) for row in head(separator) if len(row) > 1)
        return max(widths.values(), default=0)

    # On a tie the comma loses, as it may be a decimal mark.
    separator = max(_SEPARATORS, key=regular_rows)
    rows = head(separator)
    header = _header_row(rows)
    # One spare column shows a row that has more fields than the header.
    places = range(max(map(len, rows[header:])) + 1)

    def parse(**options: Any) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(data),
            sep=separator,
            header=None,
            skiprows=header + 1,
            names=places,
            index_col=False,
            keep_default_na=False,
            na_values=_MISSING,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **_DECODING,
            **options,
        )

    # Where the first rows prove a column's decimal mark, the parser reads it ten times as fast.
    fits = [list(_readings(cells)) for _, cells in parse(dtype=object, nrows=_HEAD_ROWS).items()]
    mark = "," if [","] in fits else "."
    table = parse(decimal=mark, dtype={at: object for at in places if fits[at] != [mark]})
    spilt = table.iloc[:, len(rows[header]) :].notna().any(axis=1)
    if spilt.any():
        raise ValueError(f"line {spilt.idxmax() + header + 2} has more fields than the header")
    return _with_numbers(_named(table, rows[header], header), mark)


def _read_workbook(data: bytes, sheet: str | None) -> pd.DataFrame:
    with pd.ExcelFile(io.BytesIO(data), engine="openpyxl") as book:
        visible = [page.title for page in book.book.worksheets if page.sheet_state == "visible"]
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"it has no sheet {sheet!r}. {nearest(sheet, visible)}")
        sheets = book.parse(
            visible if sheet is None else [sheet],
            header=None,
            dtype=object,
            keep_default_na=False,
            na_values=_MISSING,
        )
    # A cover page or notes are not a table.
    tables = [name for name, cells in sheets.items() if (cells.count(axis=1) > 1).sum() > 1]
    if len(tables) > 1:
        with_numbers = (name for name in tables if _numeric_columns(sheets[name]) > 1)
        tables = list(with_numbers) or tables
    if len(tables) != 1:
        raise ValueError(
            f"the sheets {', '.join(tables)} each hold a table. Save one of them by itself, "
            "or name an inventory's with --inventory-layer"
            if tables
            else "no sheet holds a table"
        )
    cells = sheets[tables[0]]
    rows = cells.head(_HEAD_ROWS).map(lambda cell: "" if pd.isna(cell) else str(cell))
    header = _header_row(rows.to_numpy().tolist())
    body = cells.iloc[header + 1 :].reset_index(drop=True)
    return _with_numbers(_named(body, rows.iloc[header].tolist(), header), ".")


def _numeric_columns(cells: pd.DataFrame) -> int:
    head = cells.head(_HEAD_ROWS).apply(pd.to_numeric, errors="coerce")
    return int((head.count() > 1).sum())


def _header_row(rows: list[list[str]]) -> int:
    """The fullest row of names above the first full row that has numbers."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    if not widest:
        raise ValueError("it is empty")
    number = re.compile("|".join(_NUMBERS.values()))
    numeric = [sum(bool(number.fullmatch(cell)) for cell in row) for row in filled]
    is_data = (
        count > 1 and 2 * len(row) > widest for row, count in zip(filled, numeric, strict=True)
    )
    first_data = next((index for index, found in enumerate(is_data) if found), None)
    if first_data is None:
        return max(range(len(rows)), key=lambda index: len(filled[index]))
    header = max(range(first_data), key=lambda index: len(filled[index]), default=None)
    if header is None or len(filled[header]) < 2:
        raise ValueError("no row above the data names the columns")
    return header


def _named(body: pd.DataFrame, names: list[str], header: int) -> pd.DataFrame:
    """`body` under its column names, indexed by line, without blanks or repeats of the header."""
    body = body.iloc[:, : len(names)].set_axis([name.strip() for name in names], axis=1)
    body.index = pd.RangeIndex(header + 2, header + 2 + len(body), name="line")
    # A column without a name is a data frame's saved index, or a margin.
    body = body.loc[:, body.columns != ""]
    if body.columns.has_duplicates:
        raise ValueError(f"two columns are called {body.columns[body.columns.duplicated()][0]!r}")
    repeated = (body.iloc[:, :2] == body.columns[:2]).all(axis=1)
    return body[~repeated].dropna(how="all")


def _with_numbers(table: pd.DataFrame, parsed_with: str) -> pd.DataFrame:
    """Turn into numbers each column that has one reading, by itself or beside the others."""
    readings = {
        name: _readings(column) if column.dtype == object else {parsed_with: column}
        for name, column in table.items()
    }
    proven = {mark for found in readings.values() if len(found) == 1 for mark in found} - {""}
    columns = {}
    for name, found in readings.items():
        if len(found) == 2:
            # 1.234 is a fraction unless the file uses decimal commas; 1,234 needs evidence.
            is_plain = not table[name].astype(str).str.contains(",").any()
            marks = proven or ({"."} if is_plain else set())
            found = {mark: found[mark] for mark in marks}
        columns[name] = next(iter(found.values())) if len(found) == 1 else _as_text(table[name])
    return pd.DataFrame(columns, index=table.index).dropna(how="all")


def _as_text(column: pd.Series) -> pd.Series:
    text = column.astype(str).str.strip()
    return text.where(column.notna() & ~text.isin(_MISSING))


def _readings(column: pd.Series) -> dict[str, pd.Series]:
    """The column's values under each decimal mark that fits; under "" if the mark is no matter."""
    head = _plain(column.dropna().head(_HEAD_ROWS))
    if head.str.fullmatch(r"0\d+").any():  # codes, whose zeros matter
        return {}
    with suppress(ValueError, TypeError):
        values = pd.to_numeric(column)
        if not (values.dropna() % 1).any() and not head.str.contains(".", regex=False).any():
            return {"": values}
        if not head.str.fullmatch(_NUMBERS[","]).all():
            return {".": values}
    found = {}
    for mark, pattern in _NUMBERS.items():
        # The head first, which spares a column of words the rest.
        if (
            head.str.fullmatch(pattern).all()
            and (text := _plain(column)).str.fullmatch(pattern).all()
        ):
            digits = text.str.replace(rf"[^\deE+{mark}-]", "", regex=True).str.replace(",", ".")
            found[mark] = pd.to_numeric(digits).reindex(column.index)
    return {"": found["."]} if len(found) == 2 and found["."].equals(found[","]) else found


def _plain(column: pd.Series) -> pd.Series:
    """The known values, with typographic digits, signs and spaces as ASCII."""
    return _as_text(column).dropna().str.normalize("NFKC").str.translate(_TYPOGRAPHY)
