"""Landslide inventories: from the user's file to initiation cells and the ground around them."""

import logging
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from lsscloud.errors import InputError
from lsscloud.inventory.conditions import rows_meeting
from lsscloud.inventory.features import Placement, leading_parts, on_grid, open_features
from lsscloud.inventory.ground import Ground, area_around
from lsscloud.inventory.initiation import cells_under, initiation_cells
from lsscloud.options.inventory import InventoryOptions
from lsscloud.storage.tables import comparable, plain_name, says_absent, with_numbers
from lsscloud.storage.vectors import FOLDER, name_of, read_features
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.streaming import sample

log = logging.getLogger(__name__)

Cells = tuple[np.ndarray, np.ndarray]

_LABEL_NAME = re.compile(
    "(is|has)?(ls|lsl|lslpts|landslides?|slide|failure|class|label|target|pa|presence|occurrence)"
)
#: Past this many trial cells, whatever absences were found must do.
_MOST_TRIALS = 5_000_000
_COUNTING_TRIALS = 100_000
#: A large landslide may hold a few later ones.
_LEAST_FRAMED = 10


@dataclass(frozen=True)
class Inventory:
    """The cells where landslides began, in row-major order, and the ground searched for them."""

    rows: np.ndarray
    columns: np.ndarray
    #: How many landslides began in each of the cells.
    per_cell: np.ndarray
    #: Features ``read``; landslides ``used``, and their ``cells``; the publisher's ``absences``;
    #: the ``dropped`` by reason; and whether the ``mapped_area`` was "given" or lies "around the
    #: landslides".
    counts: dict[str, Any]
    #: Rows and columns of the places that the publisher found stable.
    absences: Cells | None
    #: Polygons that do not overlap.
    mapped_area: np.ndarray
    #: The exclusion layers, and the landslides that a filter left out.
    excluded: np.ndarray
    #: The geometry of each landslide that passed the filters, even if it is not on the land.
    shapes: np.ndarray
    _absence_distance_m: float
    tiling: Tiling
    _elevation: Raster

    @cached_property
    def ground(self) -> Ground:
        return Ground.of(self.mapped_area, self.excluded, self.tiling.grid)

    def describe(self) -> str:
        return describe_counts(self.counts)

    def draw_absences(self, count: int, seed: int) -> Cells:
        """Random cells of mapped land, clear of every landslide and exclusion, in random order.

        There are fewer than `count` only where the mapped area has no more.
        """
        trials = 2 * count + 100
        while True:
            (rows, columns), share_tried = self._try_cells(trials, seed)
            if rows.size >= count or share_tried == 1 or trials > max(_MOST_TRIALS, 4 * count):
                break
            trials = int(trials * min(1.2 * count / max(rows.size, 1) + 0.1, 10))
        if count and not rows.size:
            raise InputError(
                f"No mapped ground lies more than {self._absence_distance_m:g} m from a landslide "
                "or an excluded feature. Check --mapped-area, --exclude and --absence-distance."
            )
        return rows[:count], columns[:count]

    def count_clear_cells(self) -> int:
        """About how many cells `draw_absences` chooses from."""
        (rows, _), share_tried = self._try_cells(_COUNTING_TRIALS, seed=0)
        return round(rows.size / share_tried)

    def _try_cells(self, trials: int, seed: int) -> tuple[Cells, float]:
        """Those of some random cells that may be absences, and the share of all cells tried."""
        grid = self.tiling.grid
        west, south, east, north = shapely.bounds(self.mapped_area).T
        corner = np.clip(np.column_stack(grid.cells_at(west, north)), 0, grid.shape)
        sides = np.clip(np.column_stack(grid.cells_at(east, south)) + 1, 0, grid.shape) - corner
        ends = np.cumsum(sides.prod(axis=1))
        picks = np.random.default_rng(seed).choice(ends[-1], min(trials, ends[-1]), replace=False)
        part = np.searchsorted(ends, picks, "right")
        offsets = np.column_stack(np.divmod(ends[part] - 1 - picks, sides[part, 1]))
        rows, columns = (corner[part] + offsets).T
        # Boxes may overlap, but a cell is kept only for its own polygon: all are equally likely.
        held = shapely.contains_xy(self.mapped_area[part], grid.x[columns], grid.y[rows])
        return self._clear_land(rows[held], columns[held]), picks.size / ends[-1]

    def _clear_land(self, rows: np.ndarray, columns: np.ndarray) -> Cells:
        grid = self.tiling.grid
        keep = ~np.isnan(sample(self.tiling, self._elevation, rows, columns))
        keep &= ~np.isin(rows * grid.width + columns, self.rows * grid.width + self.columns)
        rows, columns = rows[keep], columns[keep]
        centres = shapely.STRtree(shapely.points(grid.x[columns], grid.y[rows]))
        avoided = np.concatenate([self.shapes, self.excluded])
        avoided = avoided[np.isfinite(shapely.bounds(avoided)).all(axis=1)]
        near = centres.query(avoided, "dwithin", self._absence_distance_m)[1]
        return np.delete(rows, near), np.delete(columns, near)


def describe_counts(counts: dict[str, Any]) -> str:
    """What was used, what was dropped and why, in a sentence."""
    text = f"{counts['used']:,} landslides used of {counts['read']:,} features"
    if counts["cells"] < counts["used"]:
        text += f", in {counts['cells']:,} cells"
    if counts["absences"]:
        text += f", with {counts['absences']:,} absences"
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in counts["dropped"].items())
    return f"{text}; dropped: {dropped}." if dropped else f"{text}."


def read_inventory(
    source: Any, tiling: Tiling, elevation: Raster, options: InventoryOptions
) -> Inventory:
    """Read points, lines or polygons, or a table with coordinates, onto the grid of `tiling`."""
    grid, name = tiling.grid, name_of(source, "inventory")
    placement = Placement(
        options.inventory_crs, options.inventory_layer, options.coordinates, "inventory"
    )
    features = open_features(source, grid, "inventory", placement)
    unplaced = features.attrs["without_geometry"]
    if features.index.name == "line":
        features = with_numbers(features)
    if set(features.geom_type) - {"Point"} == {"MultiPoint"}:
        features = features.explode()
    shapes = leading_parts(on_grid(features, grid, name, "inventory"), dimension=1)
    present, absent = _presence(features, options, name)
    frame = _frame(shapes) & present
    wanted = present & ~frame
    for condition in options.where:
        wanted &= rows_meeting(features, condition, name)[0]
    filtered, pins = present & ~frame & ~wanted, _pins(shapes, wanted)
    wanted &= ~pins
    dropped = {
        "without coordinates": unplaced,
        "neither present nor absent": int((~present & ~absent).sum()),
        "filtered out": int(filtered.sum()),
        "drawn around the others": int(frame.sum()),
        "pins in an outline": int(pins.sum()),
    }

    mapped = None if options.mapped_area is None else _mapped_area(options.mapped_area, grid)
    cells = initiation_cells(shapes[wanted], tiling, elevation)
    (rows, columns), per_cell, lost = _usable(cells, tiling, elevation, mapped)
    counts = {
        "read": len(features) + unplaced,
        "used": int(per_cell.sum()),
        "cells": rows.size,
        "absences": 0,
        "dropped": {reason: count for reason, count in (dropped | lost).items() if count},
        "mapped_area": "around the landslides" if mapped is None else "given",
    }
    if not rows.size:
        raise InputError(
            f"{name} has no landslide to use inside the area: {describe_counts(counts)} "
            "Check the DEM, --where, --presence and --mapped-area."
        )

    stable = shapes[absent]
    if options.absences is not None:
        listed = open_features(
            options.absences, grid, "absence layer", replace(placement, layer=None)
        )
        where = name_of(options.absences, "absence layer")
        stable = np.concatenate([stable, on_grid(listed, grid, where, "inventory")])
    absences = _absences(stable, (rows, columns), tiling, elevation, mapped)
    counts["absences"] = 0 if absences is None else absences[0].size
    if mapped is None:
        searched = [(rows, columns)] if absences is None else [(rows, columns), absences]
        down, across = np.concatenate(searched, axis=1)
        mapped = area_around(down, across, grid)
    shapely.prepare(mapped)
    layers = [read_features(layer, grid.crs, what="exclusion layer") for layer in options.exclude]
    excluded = [shapes[filtered], *(layer.geometry.to_numpy() for layer in layers)]
    log.debug("%s: %s", name, describe_counts(counts))
    return Inventory(
        rows,
        columns,
        per_cell,
        counts,
        absences,
        mapped,
        np.concatenate(excluded),
        shapes[wanted],
        options.absence_distance,
        tiling,
        elevation,
    )


def _presence(features: gpd.GeoDataFrame, options: InventoryOptions, name: str) -> Cells:
    """Which features are landslides, and which are absences."""
    if options.presence is not None:
        present, known = rows_meeting(features, options.presence, name)
        return present, known & ~present
    filtered = plain_name(" ".join(options.where))
    if FOLDER in features and FOLDER not in filtered:
        for folder in filter(says_absent, features[FOLDER].dropna().unique()):
            raise InputError(
                f"{name} seems to keep absences in its folder {folder!r}. "
                f'Say so with --presence "{FOLDER} != {folder}".'
            )
    for column in features.columns:
        if _LABEL_NAME.fullmatch(plain_name(column)) and plain_name(column) not in filtered:
            values = {comparable(value) for value in features[column].dropna().unique()}
            absent = set(filter(says_absent, values))
            if len(values) == 2 and len(absent) == 1:
                mark = str(*values - absent).removesuffix(".0")
                raise InputError(
                    f"{name} seems to mix landslides and absences in its column {column!r}. "
                    f'Say which are landslides with --presence "{column} = {mark}", '
                    f'or that all are with --where "{column} != none".'
                )
    return np.ones(len(features), bool), np.zeros(len(features), bool)


def _frame(shapes: np.ndarray) -> np.ndarray:
    """True for a polygon that holds most of the other features, such as a study area."""
    areas, frame = shapely.area(shapes), np.zeros(shapes.size, bool)
    if areas[largest := areas.argmax()] > 0:
        shapely.prepare(shapes[largest])
        held = shapely.contains(shapes[largest], shapes).sum() - 1
        frame[largest] = held >= _LEAST_FRAMED and 2 * held > shapes.size
    return frame


def _pins(shapes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """True for the `wanted` points that are alone in a wanted outline, which they label."""
    dimensions = np.where(wanted, shapely.get_dimensions(shapes), -1)
    if 0 not in dimensions or 2 not in dimensions:
        return np.zeros(shapes.size, bool)
    points = shapely.STRtree(np.where(dimensions == 0, shapes, shapely.Point()))
    outline, pin = points.query(shapes[dimensions == 2], "intersects")
    return np.isin(np.arange(shapes.size), pin[np.bincount(outline)[outline] == 1])


def _mapped_area(source: Any, grid: Grid) -> np.ndarray:
    shapes = read_features(source, grid.crs, what="mapped area").geometry.to_numpy()
    polygons = shapes[np.isfinite(shapely.area(shapes)) & (shapely.area(shapes) > 0)]
    if not polygons.size:
        raise InputError(
            f"{name_of(source, 'mapped area')} has no polygons. "
            "Give the outline of the ground that was searched for landslides."
        )
    parts = shapely.get_parts(shapely.union_all(polygons))
    return parts[shapely.area(parts) > 0]


def _usable(
    cells: Cells, tiling: Tiling, elevation: Raster, mapped: np.ndarray | None
) -> tuple[Cells, np.ndarray, dict[str, int]]:
    """The distinct `cells` on mapped land, how often each occurs, and the losses by cause."""
    grid, (rows, columns) = tiling.grid, cells
    inside = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
    rows, columns = rows[inside], columns[inside]
    kept = on_land = ~np.isnan(sample(tiling, elevation, rows, columns))
    if mapped is not None:
        area = shapely.multipolygons(mapped)
        kept = on_land & shapely.intersects_xy(area, grid.x[columns], grid.y[rows])
    distinct, repeats = np.unique((rows * grid.width + columns)[kept], return_counts=True)
    return (
        np.divmod(distinct, grid.width),
        repeats,
        {
            "outside the DEM": int((~inside).sum()),
            "on cells without elevation": int((~on_land).sum()),
            "outside the mapped area": int((on_land & ~kept).sum()),
        },
    )


def _absences(
    shapes: np.ndarray, landslides: Cells, tiling: Tiling, elevation: Raster, mapped: Any
) -> Cells | None:
    """The publisher's absences on mapped land, but for those in a landslide's cell."""
    width = tiling.grid.width
    (rows, columns), *_ = _usable(cells_under(shapes, tiling.grid), tiling, elevation, mapped)
    clear = ~np.isin(rows * width + columns, landslides[0] * width + landslides[1])
    return (rows[clear], columns[clear]) if clear.any() else None
