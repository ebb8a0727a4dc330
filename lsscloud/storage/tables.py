"""Tables as people save them: CSV in any usual dialect and encoding, workbooks and Parquet.

chardet finds the encoding, CleverCSV the separator, and pandas and calamine the cells. The header
and the decimal mark are found here: DuckDB's reader takes a padded title for the header, and splits
``1,5;2,5`` at its commas.
"""

import csv
import io
import json
import os
import re
import unicodedata
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from lsscloud.errors import InputError, nearest
from lsscloud.storage.fetching import Access, Missing, suffix_of

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
PARQUET_SUFFIXES = (".parquet", ".geoparquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")

#: What Excel saves text in, around the world.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp874", "cp932"]
_ENCODINGS += ["cp949", "big5", "gb18030", *(f"cp{page}" for page in range(1250, 1258))]
#: The header is looked for among this many rows.
_HEAD_ROWS, _HEAD_BYTES = 60, 1_000_000
_MISSING = ["", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
_ABSENT = re.compile(r"(no|non|not)[\W_]*(land)?(slide)?s?|absen(t|ces?)|stable")
_TOTAL = re.compile(
    r"(grand|sub)?(tota(l|ls|le|ux|al|lt)|sum|summe|suma|somme|gesamt|mean|average|合计|总计|合計|итого)"
)
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
#: For each decimal mark, what a number looks like, with or without groups of thousands.
_NUMBERS = {
    mark: rf"[+−-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][+−-]?\d+)?"
    for mark, group in (".,", ",.")
}
_NUMBER = re.compile("|".join(_NUMBERS.values()))


def read_table(source: Any, sheet: str | None = None) -> pd.DataFrame:
    """A table from a path, URL or DataFrame, with numbers where its text has them."""
    if isinstance(source, pd.DataFrame):
        return source
    cells = read_cells(os.fspath(source), sheet)
    return with_numbers(cells).dropna(how="all") if cells.index.name == "line" else cells


def read_cells(location: str, sheet: str | None = None) -> pd.DataFrame:
    """A table's cells as they were saved. A text file's or a sheet's rows are indexed by line.

    Titles above the header, totals below the data, and empty rows and columns are left out.
    """
    suffix = suffix_of(location)
    try:
        data = Access().read(location)
        if suffix in PARQUET_SUFFIXES:
            return _read_parquet(io.BytesIO(data))
        return _read_workbook(data, sheet) if suffix in WORKBOOK_SUFFIXES else _read_text(data)
    except Missing:
        raise InputError(f"The table {location} does not exist. Check the path.") from None
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(
            f"Cannot read the table {location}: {str(error).strip().rstrip('.')}. "
            "It must be CSV, a workbook or Parquet, with one row of column names."
        ) from None


def with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Turn into numbers each column of text that has one reading, by itself or beside the others.

    `numbers` explains why any other stayed text.
    """
    table = table.copy(deep=False)
    texts = {
        name: _text(cells)
        for name, cells in table.items()
        if cells.dtype in ("O", "string") and pd.api.types.infer_dtype(cells) != "bytes"
    }
    readings = {name: _readings(text) for name, text in texts.items()}
    proven = {mark for found in readings.values() if len(found) == 1 for mark in found} - {""}
    if not proven and any(dtype.kind == "f" for dtype in table.dtypes):
        proven = {"."}
    for name, found in readings.items():
        if len(found) == 2:
            # 1.234 is a fraction unless the file uses decimal commas; 1,234 needs evidence.
            marks = proven or (set() if _any(texts[name], ",") else {"."})
            found = {mark: found[mark] for mark in marks}
        values = next(iter(found.values())) if len(found) == 1 else texts[name]
        table[name] = values.to_numpy(zero_copy_only=False)
    return table


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """A data frame in which integers and truth values stay so, even where they have gaps."""
    return _with_gaps(table.to_pandas(integer_object_nulls=True))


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
        worst = wrong[~wrong.astype(str).str.fullmatch(_NUMBER.pattern)]
        raise InputError(
            f"{place_of(worst if worst.size else wrong, what)} cannot be read as a number in just "
            "one way. Write numbers like 1234.5, and leave unknown values empty."
        )
    return values


def place_of(cells: pd.Series, what: str) -> str:
    """How a message names the first of some cells."""
    line, value = next(cells.items())
    return f"{what}, {cells.index.name or 'row'} {line}: {value!r:.60} in column {cells.name!r}"


def matches(column: pd.Series, value: Any) -> np.ndarray:
    """Which rows equal `value`, whatever their letter case; 1, "1.0", true and yes are alike."""
    codes, distinct = pd.factorize(column)
    wanted = comparable(value)
    return np.array([comparable(entry) == wanted for entry in distinct.array] + [False])[codes]


def comparable(value: Any) -> str | float:
    """A value as a number if it is one or says yes or no, and otherwise as lower-case text."""
    text = label_text(value).casefold()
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


def _read_parquet(file: io.BytesIO) -> pd.DataFrame:
    from pyarrow import parquet

    if b"geo" in (metadata := parquet.read_schema(file).metadata or {}):
        import geopandas as gpd

        return _with_gaps(gpd.read_parquet(file, to_pandas_kwargs={"integer_object_nulls": True}))
    table = from_arrow(parquet.read_table(file))
    table.attrs = json.loads(metadata.get(b"PANDAS_ATTRS", "{}"))
    return table


def _with_gaps(table: pd.DataFrame) -> pd.DataFrame:
    for name, column in table.select_dtypes(object).items():
        if pd.api.types.infer_dtype(column) in ("integer", "boolean"):
            table[name] = pd.array(column.tolist())  # convert_dtypes would pass through floats
    return table


def _read_text(data: bytes) -> pd.DataFrame:
    import chardet
    import clevercsv

    # Digits are in no language, and would drown the few words that a table has.
    words = data[:_HEAD_BYTES] if data.isascii() else data
    words = words.translate(bytes.maketrans(b"0123456789.", b" " * 11))
    encoding = chardet.detect(words, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    if encoding["encoding"] is None:
        raise ValueError("it is not text")
    decoding = {"encoding": encoding["encoding"], "encoding_errors": "backslashreplace"}
    # The corners of a WKT outline are no fields, and an apostrophe is no quote.
    head = re.sub(r"\([-\d. ,]{12,}\)?", "()", data[:_HEAD_BYTES].decode(*decoding.values()))
    lines = list(islice(io.StringIO(head.replace("\0", ""), newline=None), _HEAD_ROWS))
    dialect = clevercsv.Sniffer().sniff("".join(lines).replace("'", ""), delimiters="\t;|,")
    separator = (dialect.delimiter or "\t") if dialect else ","
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    header = _header_row(rows)
    # Arrow is five times as fast, but takes no padded fields, ragged rows or stray bytes.
    if not header and b"\0" not in data and not re.search(f"[\n{separator}] ", f"\n{head}"):
        with suppress(ValueError):
            return _named(_read_even(data, decoding["encoding"], separator, rows[0]), rows[0], 0)
    cells = pd.read_csv(
        io.BytesIO(data),
        sep=separator,
        skiprows=header + 1,
        # One spare column shows a row that has more fields than the header.
        names=range(max(map(len, rows[header:])) + 1),
        index_col=False,
        dtype="string[pyarrow]",
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        skip_blank_lines=False,
        **decoding,
    )
    if (spilt := cells.iloc[:, len(rows[header]) :].notna().any(axis=1)).any():
        raise ValueError(f"line {spilt.idxmax() + header + 2} has more fields than the header")
    return _named(cells, rows[header], header)


def _read_even(data: bytes, encoding: str, separator: str, header: list[str]) -> pd.DataFrame:
    names = [str(number) for number in range(len(header))]
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=names, encoding=encoding.replace("ascii", "utf8")),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return table[1:].to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))


def _read_workbook(data: bytes, sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError, SheetVisibleEnum

    try:
        book = pd.ExcelFile(io.BytesIO(data), engine="calamine")
    except CalamineError as error:
        raise ValueError(error) from None
    shown = SheetVisibleEnum.Visible
    visible = [page.name for page in book.book.sheets_metadata if page.visible == shown]
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(f"it has no sheet {sheet!r}. {nearest(sheet, visible)}")
    wanted = [name for name in book.sheet_names if name == sheet or (not sheet and name in visible)]
    sheets = book.parse(wanted, header=None, dtype=object, keep_default_na=False, na_values=[""])
    # A cover page or notes are not a table.
    tables = [name for name, cells in sheets.items() if cells.count(axis=1).gt(1).sum() > 1]
    heads = {name: sheets[name].head(_HEAD_ROWS).astype("string").fillna("") for name in tables}
    numeric = (name for name in tables if (heads[name].map(_is_figure).sum() > 1).sum() > 1)
    if len(tables := list(numeric) or tables) != 1:
        raise ValueError(
            f"the sheets {', '.join(tables)} each hold a table. Save one of them by itself, "
            "or name it with --inventory-layer or --features-layer"
            if tables
            else "no sheet holds a table"
        )
    rows = heads[tables[0]].to_numpy().tolist()
    header = _header_row(rows)
    return _named(sheets[tables[0]].iloc[header + 1 :], rows[header], header).convert_dtypes()


def _is_figure(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()) or re.search(r"\d\s*[°º度]", cell))


def _header_row(rows: list[list[str]]) -> int:
    """The fullest row of names above the first full row that has numbers."""
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    if not (widest := max(map(len, filled), default=0)):
        raise ValueError("it is empty")
    is_data = [sum(map(_is_figure, row)) > 1 and 2 * len(row) > widest for row in filled]
    above = [len(row) for row in filled[: [*is_data, True].index(True)]]
    if any(is_data) and max(above, default=0) < 2:
        raise ValueError("no row above the data names the columns")
    return above.index(max(above))


def _named(body: pd.DataFrame, names: list[str], header: int) -> pd.DataFrame:
    """`body` under its column names, indexed by line, without the rows that hold no data."""
    body = body.iloc[:, : len(names)].set_axis([name.strip() for name in names], axis=1)
    body.index = pd.RangeIndex(header + 2, header + 2 + len(body), name="line")
    # A column without a name is a data frame's saved index, or a margin.
    body = body.loc[:, body.columns != ""]
    if body.columns.has_duplicates:
        raise ValueError(f"two columns are called {body.columns[body.columns.duplicated()][0]!r}")
    repeats = [body[name].eq(name).fillna(False) for name in body.columns[:2]]
    if (idle := np.all(repeats, axis=0) | body.isna().all(axis=1)).any():
        body = body[~idle]
    return body.drop(totals) if (totals := _totals(body)).size else body


def _totals(table: pd.DataFrame) -> pd.Index:
    """The last rows that are called a total and are one, unlike a filling station of that name."""
    labels = table.tail(3).map(lambda cell: bool(_TOTAL.fullmatch(plain_name(cell)))).astype(bool)
    called = labels.index[labels.any(axis=1)]
    if called.empty:
        return called
    values = with_numbers(table.mask(labels.reindex(table.index, fill_value=False)))
    values = values.select_dtypes("number").astype(float)
    data = values.drop(called)
    data = data.loc[:, data.nunique() > 1]
    adds_up = np.isclose(values.loc[called, data.columns], data.sum(), rtol=1e-3, atol=0)
    filled = table.count(axis=1)
    lacks_cells = filled[called] < filled.drop(called).min()
    is_mean = np.isclose(values.loc[called, data.columns], data.mean(), rtol=1e-6, atol=0)
    return called[adds_up.any(axis=1) | is_mean.any(axis=1) | lacks_cells]


def _text(cells: pd.Series) -> pa.Array:
    """Without outer spaces, and null where a cell says that it is unknown."""
    text = pc.utf8_trim_whitespace(pa.array(cells.astype("string[pyarrow]")))
    is_missing = pc.is_in(text, pa.array(_MISSING, text.type))
    return pc.if_else(is_missing, None, text) if pc.any(is_missing).as_py() else text


def _any(text: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _fits(text: pa.Array, mark: str) -> bool:
    return pc.all(pc.match_substring_regex(text, f"^({_NUMBERS[mark]})$"), min_count=0).as_py()


def _readings(text: pa.Array) -> dict[str, pa.Array]:
    """The column's values under each decimal mark that fits; under "" if the mark is no matter."""
    if not _fits(text[:_HEAD_ROWS], ",") and _any(text[:_HEAD_ROWS], r"\."):
        with suppress(pa.ArrowInvalid):  # plain fractions, the bulk of a large table
            return {".": text.cast("f8")}
    if _any(text, r"^0\d+$"):  # codes, whose zeros matter
        return {}
    text, found = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-"), {}
    marks = ".," if _any(text, "[.,]") else "."
    for mark in filter(partial(_fits, text), marks):
        digits = pc.replace_substring_regex(text, rf"[^\deE{mark}-]", "")
        is_whole = not _any(digits, r"[.,eE]|\d{19}")
        found[mark] = pc.replace_substring(digits, ",", ".").cast("i8" if is_whole else "f8")
    return {"": found["."]} if found and marks == "." else found
