"""The user's features on a grid, from a vector file or from a table with coordinate columns."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from lsscloud.errors import InputError
from lsscloud.storage import tables
from lsscloud.storage.fetching import suffix_of
from lsscloud.storage.vectors import read_features
from lsscloud.tiling.grid import Grid

log = logging.getLogger(__name__)

_DEGREES = pyproj.CRS.from_epsg(4326)
_TRIM = "(?:coord|coordinate|koord|utm|wgs84|dd|deg|degrees|decimal|point|pt|gps|m)*"
#: Names of coordinate columns, the surest first.
_AXES = (
    ("lon|long|lng|longitude|longitud", "lat|latitude|latitud"),
    ("x|east|easting", "y|north|northing"),
    ("e", "n"),
)


@dataclass(frozen=True)
class Placement:
    """What the user said about where a file's features are, and the options that say it."""

    crs: str | None
    layer: str | None
    coordinates: Sequence[str]
    #: As in ``--inventory-crs``, ``--inventory-layer``.
    option: str


def name_of(source: Any, what: str) -> str:
    """How messages call an input: "The inventory slides.csv"."""
    return f"The {what} {os.fspath(source)}" if _is_location(source) else f"The {what}"


def open_features(source: Any, grid: Grid, what: str, placement: Placement) -> gpd.GeoDataFrame:
    """Features in their own CRS; a table's row without coordinates has no geometry."""
    name, crs = name_of(source, what), _parse_crs(placement)
    if _is_location(source):
        is_table = suffix_of(os.fspath(source)) in tables.TEXT_SUFFIXES + tables.WORKBOOK_SUFFIXES
    else:
        is_table = isinstance(source, pd.DataFrame) and not isinstance(source, gpd.GeoDataFrame)
    if not is_table:
        try:
            return read_features(
                source,
                None,
                what=what,
                layer=placement.layer,
                source_crs=crs,
            )
        except InputError as error:
            remedies = {"has no CRS": "crs", "several layers": "layer"}
            for cause, option in remedies.items():
                if cause in str(error):
                    raise InputError(f"{error} Or give --{placement.option}-{option}.") from None
            raise

    table = tables.read_table(source, placement.layer)
    columns, says_degrees = _coordinate_columns(table, placement.coordinates, name)
    x, y = (tables.numbers(table[column], name) for column in columns)
    placed = np.isfinite(x) & np.isfinite(y)
    if not placed.any():
        raise InputError(f"{name} is empty. Give a table with at least one pair of coordinates.")
    if crs is None:
        crs = _likely_crs(x[placed], y[placed], says_degrees, grid, name, placement.option)
    points = np.where(placed, shapely.points(x, y), None)
    table = table.drop(columns="geometry", errors="ignore")
    return gpd.GeoDataFrame(table, geometry=points, crs=crs)


def on_grid(features: gpd.GeoDataFrame, grid: Grid, name: str, option: str) -> np.ndarray:
    """The geometries in the grid's CRS, empty where it cannot place one.

    If none touches the grid, they are refused with the likely cause.
    """
    west, south, east, north = shapely.bounds(features.geometry.to_numpy()).T
    x, y, crs = (west + east) / 2, (south + north) / 2, features.crs
    shapes = features.geometry.to_numpy()
    if not crs.equals(grid.crs, ignore_axis_order=True):
        shapes = features.geometry.to_crs(grid.crs).to_numpy()
    west, south, east, north = shapely.bounds(shapes).T
    left, bottom, right, top = grid.bounds
    touching = (west < right) & (east >= left) & (south <= top) & (north > bottom)
    placed = np.isfinite([west, south, east, north]).all(axis=0)
    if (touching & placed).any():
        return np.where(placed, shapes, shapely.Point())
    if _count_inside(y, x, crs, grid):
        remedy = (
            "Its coordinates are swapped: x must be easting or longitude, and y northing or "
            "latitude. Swap them, or name a table's columns in that order with --coordinates."
        )
    else:
        fitting = (other for other in (grid.crs, _DEGREES) if _count_inside(x, y, other, grid))
        other = next(fitting, None)
        remedy = (
            f"It was read as {crs.name}, but its coordinates fit {other.name}: its CRS is "
            f"probably wrong. Give the true one with --{option}-crs."
            if other
            else f"It lies around {np.nanmedian(x):.7g}, {np.nanmedian(y):.7g} in {crs.name}, "
            f"and the area around {_centre(grid)}. Check that they are of the same place, "
            f"and its CRS (--{option}-crs)."
        )
    raise InputError(f"{name} has nothing inside the area. {remedy}")


def _is_location(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _parse_crs(placement: Placement) -> pyproj.CRS | None:
    try:
        return None if placement.crs is None else pyproj.CRS.from_user_input(placement.crs)
    except pyproj.exceptions.CRSError:
        raise InputError(
            f"--{placement.option}-crs {placement.crs!r} is not a CRS. Give one like EPSG:4326."
        ) from None


def _coordinate_columns(
    table: pd.DataFrame, named: Sequence[str], name: str
) -> tuple[list[Any], bool]:
    """The x and y columns, and whether their names say that they are degrees."""

    def called(axis: str) -> list[Any]:
        pattern = re.compile(f"{_TRIM}(?:{axis}){_TRIM}")
        return [column for column, bare in bare_names.items() if pattern.fullmatch(bare)]

    # A unit may follow in brackets.
    bare_names = {
        column: tables.plain_name(re.split(r"[(\[（]", str(column))[0]) for column in table
    }
    if len(named) == 2:
        columns = [tables.find_column(table, column, name) for column in named]
        return columns, columns[0] in called("|".join(_AXES[0]))
    for axes in _AXES:
        xs, ys = map(called, axes)
        if len(xs) == len(ys) == 1 and not named:
            return [*xs, *ys], axes == _AXES[0]
    raise InputError(
        f"{name} has no clear pair of coordinate columns among {', '.join(map(str, table))}. "
        "Name them with --coordinates X,Y, easting or longitude first."
    )


def _likely_crs(
    x: np.ndarray, y: np.ndarray, says_degrees: bool, grid: Grid, name: str, option: str
) -> pyproj.CRS:
    """WGS 84 or the grid's CRS, whichever puts a table's points on the grid."""
    are_degrees = np.median(np.abs(x)) <= 360 and np.median(np.abs(y)) <= 180
    if says_degrees and are_degrees:
        return _DEGREES
    for east, north in ((x, y), (y, x)):  # swapped ones are refused later, as that
        for crs in (grid.crs, _DEGREES):
            if _count_inside(east, north, crs, grid):
                log.warning(
                    "%s states no CRS; it is read as %s, which fits the area. "
                    "If that is wrong, give --%s-crs.",
                    *(name, crs.name, option),
                )
                return crs
    raise InputError(
        f"{name} has no CRS, and its coordinates, around {np.median(x):.7g}, {np.median(y):.7g}, "
        f"fall outside the area both as degrees and in {grid.crs.name}. "
        f"Give its CRS with --{option}-crs, and check that it is of the same place."
    )


def _count_inside(x: np.ndarray, y: np.ndarray, crs: pyproj.CRS, grid: Grid) -> int:
    x, y = pyproj.Transformer.from_crs(crs, grid.crs, always_xy=True).transform(x, y)
    west, south, east, north = grid.bounds
    return int(((west <= x) & (x < east) & (south < y) & (y <= north)).sum())


def _centre(grid: Grid) -> str:
    west, south, east, north = grid.bounds
    to_degrees = pyproj.Transformer.from_crs(grid.crs, _DEGREES, always_xy=True)
    longitude, latitude = to_degrees.transform((west + east) / 2, (south + north) / 2)
    return f"longitude {longitude:.2f}, latitude {latitude:.2f}"
