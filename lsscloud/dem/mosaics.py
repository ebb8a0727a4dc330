"""Rasters that share a lattice of cells, assembled on it without any resampling.

This is the one module that uses stackstac. It is given positions in whole cells, taken from the
files' headers, so it needs no EPSG code, has nothing to round and never reprojects.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import dask
import numpy as np
from affine import Affine

from lsscloud.dem.projections import Box, crs_of, same_crs
from lsscloud.dem.source_rasters import Footprint, SourceRaster
from lsscloud.tiling.grid import Window
from lsscloud.tiling.rasters import paste

#: Gives the values in a window of the raster with this index.
Load = Callable[[int, Window], np.ndarray]

_METRES_A_DEGREE = 108_000  # the convention by which an arc-second is "30 m"
_SLACK_CELLS = 0.01

_reading: ContextVar[Callable[[int, Any], np.ndarray]] = ContextVar("reading")


@dataclass(frozen=True)
class Mosaic:
    #: Its window is the one that holds all the rasters.
    footprint: Footprint
    #: A row for each raster, the preferred first: its index, top, left, bottom and right.
    places: np.ndarray
    dtype: type

    def touching(self, window: Window) -> list[tuple[int, Window]]:
        _, top, left, bottom, right = self.places.T
        rows, columns = (
            (top < window.bottom) & (bottom > window.top),
            (left < window.right) & (right > window.left),
        )
        return [
            (index, Window(top, left, bottom - top, right - left))
            for index, top, left, bottom, right in self.places[rows & columns].tolist()
        ]

    def first_choices(self, window: Window) -> Iterator[tuple[int, Window]]:
        """The windows of rasters that reading `window` starts with."""
        rasters = self.touching(window)
        for part, holders in _parts(window, rasters).values():
            if holders:
                index, place = rasters[holders[0]]
                yield index, relative(part, place)

    def read(self, window: Window, load: Load) -> np.ndarray:
        """The cells of `window`, each from the first raster that has a value there."""
        rasters = self.touching(window)
        if len(rasters) > 1:
            return _stacked(window, rasters, load, self.dtype)
        parts = [(window.overlap(place), index, place) for index, place in rasters]
        found = [(part, load(index, relative(part, place))) for part, index, place in parts]
        if found and found[0][0] == window:
            return np.ascontiguousarray(found[0][1])
        return paste(window, found, self.dtype, np.nan)


def relative(window: Window, outer: Window) -> Window:
    return Window(window.top - outer.top, window.left - outer.left, *window.shape)


def nominal_size_m(footprint: Footprint) -> float:
    return footprint.cell_size * (_METRES_A_DEGREE if crs_of(footprint.wkt).is_geographic else 1)


def place_on(lattice: Footprint, other: Footprint, turn: float = 0) -> Window | None:
    """Where `other`, moved east by `turn`, lies on a lattice; None unless their cells coincide."""
    cells = ~lattice.transform @ Affine.translation(turn, 0) @ other.transform
    (height, width), left, top = other.window.shape, round(cells.c), round(cells.f)
    across = abs(cells.c - left) + abs(cells.a - 1) * width + abs(cells.b) * height
    down = abs(cells.f - top) + abs(cells.e - 1) * height + abs(cells.d) * width
    fits = max(across, down) < _SLACK_CELLS and same_crs(lattice.wkt, other.wkt)
    return Window(top, left, height, width) if fits else None


def group(rasters: list[SourceRaster], around: Box | None, dtype: type) -> list[Mosaic]:
    """The mosaics of `rasters`, the finest and then the latest first.

    Rasters in degrees are moved by whole turns to where they are nearest the box `around`.
    """
    order = sorted(range(len(rasters)), key=lambda index: rasters[index].name)
    order.sort(key=lambda index: rasters[index].date, reverse=True)
    order.sort(key=lambda index: float(f"{nominal_size_m(rasters[index].footprint):.2g}"))
    lattices: list[tuple[Footprint, list[tuple[int, ...]]]] = []
    for index in order:
        footprint = rasters[index].footprint
        for turn in _turns(footprint, around):
            found = ((place_on(lattice, footprint, turn), rows) for lattice, rows in lattices)
            place, rows = next((pair for pair in found if pair[0]), (None, []))
            if place is None:
                place, moved = footprint.window, Affine.translation(turn, 0) @ footprint.transform
                lattices.append((Footprint(footprint.wkt, moved, place), rows))
            rows.append((index, place.top, place.left, place.bottom, place.right))
    mosaics = []
    for lattice, rows in lattices:
        places = np.array(rows)
        (top, left), (bottom, right) = places[:, 1:3].min(0).tolist(), places[:, 3:].max(0).tolist()
        extent = Window(top, left, bottom - top, right - left)
        mosaics.append(Mosaic(replace(lattice, window=extent), places, dtype))
    return mosaics


def _turns(footprint: Footprint, around: Box | None) -> list[float]:
    if around is None or not crs_of(footprint.wkt).is_geographic:
        return [0]
    west, _, east, _ = footprint.bounds
    nearest = 360 * round((around[0] + around[2] - west - east) / 720)
    # A raster of the whole globe is needed twice where the area lies across its cut.
    again = [nearest - 360, nearest + 360] if east - west > 359 else []
    return [nearest, *(t for t in again if west + t < around[2] + 1 and east + t > around[0] - 1)]


def _parts(
    window: Window, rasters: list[tuple[int, Window]]
) -> dict[tuple[int, int], tuple[Window, list[int]]]:
    """`window` cut along the edges of the rasters: each rectangle, and the rasters that hold it."""
    overlaps = [window.overlap(place) for _, place in rasters]
    rows = sorted({edge for part in (window, *overlaps) for edge in (part.top, part.bottom)})
    columns = sorted({edge for part in (window, *overlaps) for edge in (part.left, part.right)})
    parts: dict[tuple[int, int], tuple[Window, list[int]]] = {
        (i, j): (Window(top, left, bottom - top, right - left), [])
        for i, (top, bottom) in enumerate(pairwise(rows))
        for j, (left, right) in enumerate(pairwise(columns))
    }
    for rank, part in enumerate(overlaps):
        for i in range(rows.index(part.top), rows.index(part.bottom)):
            for j in range(columns.index(part.left), columns.index(part.right)):
                parts[i, j][1].append(rank)
    return parts


class _Reader:
    """Stands in for stackstac's own reader. Dask pickles it to name tasks, so it holds nothing."""

    def __init__(self, *, url: str, **ignored: Any) -> None:
        self.rank = int(url)

    def read(self, window: Any) -> np.ndarray:
        return _reading.get()(self.rank, window)


def _stacked(
    window: Window, rasters: list[tuple[int, Window]], load: Load, dtype: type
) -> np.ndarray:
    import stackstac

    def read(rank: int, asked: Any) -> np.ndarray:
        (index, place), top, left = (
            rasters[rank],
            window.top + asked.row_off,
            window.left + asked.col_off,
        )
        return load(index, relative(Window(top, left, asked.height, asked.width), place))

    def box(cells: Window) -> Box:
        return cells.left, -cells.bottom, cells.right, -cells.top

    any_crs, parts = 3857, _parts(window, rasters)
    items = [
        {
            "id": str(rank),
            "properties": {"datetime": None, "proj:epsg": any_crs, "proj:bbox": box(place)},
            "assets": {"cells": {"href": str(rank)}},
        }
        for rank, (_, place) in enumerate(rasters)
    ]
    heights = tuple(part.height for (_, j), (part, _) in parts.items() if j == 0)
    widths = tuple(part.width for (i, _), (part, _) in parts.items() if i == 0)
    stack = stackstac.stack(
        items,
        assets=["cells"],
        epsg=any_crs,
        resolution=1,
        bounds=box(window),
        snap_bounds=False,
        chunksize=(1, 1, heights, widths),
        dtype=np.dtype(dtype),
        fill_value=dtype("nan"),
        rescale=False,
        sortby_date=False,
        xy_coords=False,
        properties=False,
        band_coords=False,
        errors_as_nodata=(),
        reader=_Reader,
    ).data

    context = copy_context()
    context.run(_reading.set, read)
    # Each rectangle turns to its next raster only while it has gaps, so hidden ones are not read.
    out: np.ndarray = np.full(window.shape, np.nan, dtype)
    waiting, depth = {at: part for at, part in parts.items() if part[1]}, 0
    while waiting:
        keys = [(stack.name, holders[depth], 0, *at) for at, (_, holders) in waiting.items()]
        blocks = context.run(dask.get, stack.dask.cull(set(keys)), keys, callbacks=())
        for (at, (part, holders)), block in zip(list(waiting.items()), blocks, strict=True):
            cells = out[part.within(window)]
            np.copyto(cells, block[0, 0], where=np.isnan(cells) if depth else True)
            if depth + 1 == len(holders) or not np.isnan(cells).any():
                del waiting[at]
        depth += 1
    return out
