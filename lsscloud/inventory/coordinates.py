"""Where a table's rows lie: its coordinate columns, in decimals, in degrees and minutes, or WKT."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from lsscloud.errors import InputError
from lsscloud.storage.tables import find_column, numbers, place_of, plain_name

WGS84 = "EPSG:4326"

_TRIM = "(?:coord|coordinate|koord|utm|wgs84|dd|dms|deg|degrees|decimal|point|pt|gps|m)*"
_DEGREE_AXES = ("lon|long|lng|longitude|longitud", "lat|latitude|latitud")
#: Names of coordinate columns, the surest first.
AXES = (_DEGREE_AXES, ("x|easting", "y|northing"))
#: Among terrain variables, these may be the parts of an aspect.
DOUBTFUL_AXES = (("x|east|easting", "y|north|northing"), ("e", "n"))

_PART = r"(\d{1,3}(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"([NSEW+−-]?)\s*{_PART}(?:(?:\s*[°º˚:DO]\s*|\s+|-){_PART}"
    rf"(?:(?:\s*['′’‘´`:M]\s*|\s+|-){_PART})?)?[\s°º˚'′’‘´`\"″”“]*([NSEW]?)"
)
#: Other spellings, and what `_ANGLE` knows them as.
_SPELLINGS = {
    r"(m\s*[\d.,]+)s": r"\1",  # in 46d28m30s, the s is for seconds and not for south
    r"(?i)(?=north|south|east|west)(\w)[a-z]+": r"\1",
    r"(?i)deg(rees?)?\b|度": "°",
    r"(?i)min(utes?)?\b|分": "'",
    r"(?i)sec(onds?)?\b|[秒¨]": '"',
    r'["″](?=[.,]\d)': "",  # surveyors write 30".12
}
_WKT = re.compile(
    r"\s*(?:SRID=(\d+);)?\s*((?:(?:MULTI)?(?:POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)"
    r"[\sZM]*(?:\(|EMPTY).*)",
    re.IGNORECASE | re.DOTALL,
)


class Coordinates(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    #: Whether the columns' names or notation say so, and the values agree.
    are_degrees: bool


def coordinate_pairs(
    table: pd.DataFrame, named: Sequence[str], what: str, axes: Sequence[Sequence[str]] = AXES
) -> list[list[Any]]:
    """The x and y columns that were `named`, or else all pairs that look it, the surest first."""
    if named:
        return [[find_column(table, name, what) for name in named]]
    found = ([[name for name in table if _is_called(name, axis)] for axis in pair] for pair in axes)
    return [[*xs, *ys] for xs, ys in found if len(xs) == len(ys) == 1]


def read_coordinates(x: pd.Series, y: pd.Series, what: str) -> Coordinates:
    """The values of two columns, NaN where empty.

    Examples
    --------
    >>> read_coordinates(pd.Series(["8°30'W"]), pd.Series(["N 46 15 36"]), "The table")
    Coordinates(x=array([-8.5]), y=array([46.26]), are_degrees=True)
    """
    says_degrees = _is_called(x.name, _DEGREE_AXES[0]) or _has_angles(x) or _has_angles(y)
    east, north = (
        _angles(column, sides, what)
        if says_degrees and not pd.api.types.is_numeric_dtype(column)
        else numbers(column, what)
        for column, sides in ((x, "EW"), (y, "NS"))
    )
    beyond = (np.abs(east) > 360) | (np.abs(north) > 180)  # swapped ones are still degrees
    in_range = 2 * beyond.sum() < np.isfinite(east + north).sum()
    return Coordinates(east, north, bool(says_degrees and in_range))


def wkt_columns(table: pd.DataFrame) -> list[Any]:
    """The columns whose first value is a geometry in well-known text."""
    firsts = {name: next(iter(column.dropna()), None) for name, column in table.items()}
    return [name for name, cell in firsts.items() if isinstance(cell, str) and _WKT.match(cell)]


def read_wkt(column: pd.Series, what: str) -> tuple[np.ndarray, str | None]:
    """The geometries, None where there is no text, and the CRS that PostGIS wrote before them."""
    srids, bare = column.astype(str).str.extract(_WKT).T.to_numpy()
    shapes = shapely.from_wkt(np.where(pd.isna(bare), None, bare), on_invalid="fix")
    if (wrong := column[pd.isna(shapes) & column.notna().to_numpy()]).size:
        raise InputError(
            f"{place_of(wrong, what)} is not a whole geometry in WKT. If a spreadsheet cut it "
            "off, use a GeoPackage. Columns of numbers go in pairs: --coordinates X,Y."
        )
    if len(codes := set(srids[pd.notna(srids)]) - {"0"}) > 1:
        raise InputError(f"{what} mixes the SRIDs {', '.join(sorted(codes))}. Save it in one CRS.")
    return shapes, f"EPSG:{codes.pop()}" if codes else None


def _is_called(column: Any, axis: str) -> bool:
    without_unit = re.split(r"[(\[（]", str(column))[0]
    return bool(re.fullmatch(f"{_TRIM}(?:{axis}){_TRIM}", plain_name(without_unit)))


def _has_angles(column: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return False
    return (
        column.astype(str).str.contains(r"\d\s*(?:[°º˚:度]|deg)|^[NSEW]\s*\d|\d.?\s*[NSEW]$").any()
    )


def _angles(column: pd.Series, sides: str, what: str) -> np.ndarray:
    values = np.array([degrees_of(str(cell), sides) for cell in column], float)
    if not (unread := np.isnan(values) & column.notna().to_numpy()).any():
        return values
    if not _has_angles(column[unread]):
        values[unread] = numbers(column[unread], what)
        return values
    raise InputError(
        f"{place_of(column[unread], what)} cannot be read as a "
        f"{'longitude' if sides == 'EW' else 'latitude'}. Write it like 46°28'30.1\"{sides[0]} or "
        f"46.475, with {sides[0]} or {sides[1]}, and with minutes and seconds under 60."
    )


def degrees_of(text: str, sides: str) -> float:
    """NaN unless `text` has just one reading as an angle toward one of the two `sides`."""
    for spelling, plain in _SPELLINGS.items():
        text = re.sub(spelling, plain, text)
    if (found := _ANGLE.fullmatch(text.strip().upper())) is None:
        return np.nan
    before, *parts, after = found.groups()
    signs = {"+": 1, "-": -1, "−": -1, sides[0]: 1, sides[1]: -1}
    sign = {signs.get(mark, np.nan) for mark in before + after} or {1}
    values = [float(part.replace(",", ".")) for part in parts if part]
    # Seconds that were rounded may reach 60.
    in_range = all(value <= 60 for value in values[1:]) and values[0] <= 360
    if len(sign) > 1 or not in_range or not all(value.is_integer() for value in values[:-1]):
        return np.nan
    return sign.pop() * sum(value / 60**place for place, value in enumerate(values))
