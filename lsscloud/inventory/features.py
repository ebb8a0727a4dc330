"""The user's features on a grid, from a vector file or from a table with coordinate columns."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from lsscloud.errors import InputError
from lsscloud.inventory.coordinates import (
    AXES,
    DOUBTFUL_AXES,
    WGS84,
    coordinate_pairs,
    read_coordinates,
    read_wkt,
    wkt_columns,
)
from lsscloud.storage import tables
from lsscloud.storage.fetching import suffix_of
from lsscloud.storage.vectors import has_geometry, located, name_of, read_layer, repaired
from lsscloud.tiling.grid import Grid

log = logging.getLogger(__name__)

_DEGREES = pyproj.CRS(WGS84)


@dataclass(frozen=True)
class Placement:
    """What the user said about where a file's features are, and the options that say it."""

    crs: str | None
    layer: str | None
    coordinates: Sequence[str]
    #: As in ``--inventory-crs``, ``--inventory-layer``.
    option: str


def open_features(source: Any, grid: Grid, what: str, placement: Placement) -> gpd.GeoDataFrame:
    """The features that have a place, in their own CRS, with their attributes as saved.

    ``attrs`` count the others ``without_geometry``, and say if all was ``saved_as_text``.
    """
    name, crs = name_of(source, what), _parse_crs(placement)
    suffix = suffix_of(os.fspath(source)) if isinstance(source, str | os.PathLike) else None
    try:
        if suffix in tables.TEXT_SUFFIXES + tables.WORKBOOK_SUFFIXES:
            rows = tables.read_cells(os.fspath(source), placement.layer)
        else:
            rows = read_layer(source, placement.layer, name)
        if isinstance(rows, pd.DataFrame) and not has_geometry(rows):
            shapes, crs = _geometries(rows, crs, grid, name, placement)
            rows = rows.rename(columns={"geometry": "geometry_input"})
            rows = gpd.GeoDataFrame(rows, geometry=shapes)
        features = located(rows, name, crs)
    except InputError as error:
        for cause, option in {"has no CRS. Save": "crs", "several layers": "layer"}.items():
            if cause in str(error):
                raise InputError(f"{error} Or give --{placement.option}-{option}.") from None
        raise
    features.attrs["saved_as_text"] = suffix in tables.TEXT_SUFFIXES
    return features


def leading_parts(shapes: np.ndarray, dimension: int) -> np.ndarray:
    """Each mixed collection without its parts below `dimension`, unless it has no others."""
    shapes, mixed = shapes.copy(), shapely.GeometryType.GEOMETRYCOLLECTION
    for at in np.flatnonzero((shapely.get_type_id(shapes) == mixed) & ~shapely.is_empty(shapes)):
        parts = shapely.get_parts(shapes[at])
        dimensions = shapely.get_dimensions(parts)
        kept = parts[dimensions >= min(dimension, dimensions.max())]
        shapes[at] = kept[0] if kept.size == 1 else shapely.union_all(kept)
    return shapes


def on_grid(features: gpd.GeoDataFrame, grid: Grid, name: str, option: str) -> np.ndarray:
    """The geometries in the grid's CRS, empty where it cannot place one.

    If none touches the grid, they are refused with the likely cause.
    """
    crs = features.crs
    is_same = crs.equals(grid.crs, ignore_axis_order=True)
    shapes = repaired(features.geometry if is_same else features.geometry.to_crs(grid.crs))
    west, south, east, north = shapely.bounds(shapes).T
    left, bottom, right, top = grid.bounds
    touching = (west < right) & (east >= left) & (south <= top) & (north > bottom)
    placed = np.isfinite([west, south, east, north]).all(axis=0)
    if (touching & placed).any():
        return np.where(placed, shapes, shapely.Point())
    x, y = shapely.bounds(features.geometry.to_numpy()).reshape(-1, 2, 2).mean(axis=1).T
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


def _parse_crs(placement: Placement) -> pyproj.CRS | None:
    try:
        return None if placement.crs is None else pyproj.CRS.from_user_input(placement.crs)
    except pyproj.exceptions.CRSError:
        raise InputError(
            f"--{placement.option}-crs {placement.crs!r} is not a CRS. Give one like EPSG:4326."
        ) from None


def _geometries(
    cells: pd.DataFrame, crs: Any, grid: Grid, name: str, placement: Placement
) -> tuple[np.ndarray, Any]:
    """A table's geometries, None where a row has none, and their CRS unless `crs` gives it."""
    table = tables.with_numbers(cells)
    pairs = coordinate_pairs(table, placement.coordinates, name, (*AXES, *DOUBTFUL_AXES))
    # An outline says more than a point beside it.
    outlines = [] if placement.coordinates else [[column] for column in wkt_columns(table)]
    failure: InputError | None = None
    for columns in [*outlines[:1], *pairs[:1]]:
        try:
            if len(columns) == 1:
                shapes, stated = read_wkt(table[columns[0]], name)
                x, y = shapely.bounds(shapes)[:, :2].T
            else:
                x, y, are_degrees = read_coordinates(table[columns[0]], table[columns[1]], name)
                shapes, stated = shapely.points(x, y), WGS84 if are_degrees else None
            if not (placed := np.isfinite(x) & np.isfinite(y)).any():
                raise InputError(f"{name} is empty. Give a table with coordinates in some row.")
            known = crs or stated or _likely_crs(x[placed], y[placed], grid, name, placement.option)
            if failure:
                log.warning("%s Its coordinate columns are used in place of its WKT.", failure)
            shapes[~placed] = None
            return shapes, known
        except InputError as error:
            failure = error
    raise failure or InputError(
        f"{name} has no clear pair of coordinate columns among {', '.join(map(str, table))}. "
        "Name them with --coordinates X,Y, easting or longitude first."
    )


def _likely_crs(x: np.ndarray, y: np.ndarray, grid: Grid, name: str, option: str) -> pyproj.CRS:
    """WGS 84 or the grid's CRS, whichever puts a table's points on the grid."""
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
