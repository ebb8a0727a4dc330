"""Rasters that share a lattice of cells, assembled on it without any resampling."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from affine import Affine

from lsscloud.dem.projections import Box, crs_of, same_crs
from lsscloud.dem.source_rasters import Footprint, SourceRaster
from lsscloud.tiling.grid import Window

#: The index of a raster, and where it lies on a lattice.
Placed = tuple[int, Window]

_METRES_A_DEGREE = 108_000  # the convention by which an arc-second is "30 m"
_SLACK_CELLS = 0.01


@dataclass(frozen=True, eq=False)
class Mosaic:
    #: Its window is the one that holds all the rasters.
    footprint: Footprint
    #: A row for each raster, the preferred first: its index, top, left, bottom and right.
    places: np.ndarray
    dtype: type

    def touching(self, window: Window) -> list[Placed]:
        _, top, left, bottom, right = self.places.T
        rows, columns = (
            (top < window.bottom) & (bottom > window.top),
            (left < window.right) & (right > window.left),
        )
        return [
            (index, Window(top, left, bottom - top, right - left))
            for index, top, left, bottom, right in self.places[rows & columns].tolist()
        ]

    def first_choices(self, window: Window) -> tuple[list[Placed], bool]:
        """The rasters in `window` that preferred ones do not hide, and whether they cover it."""
        rasters = self.touching(window)
        parts = [window, *(window.overlap(place) for _, place in rasters)]
        # Cut along the rasters' edges, the window is a few rectangles, each hidden or not.
        rows = np.unique([(part.top, part.bottom) for part in parts], return_inverse=True)[1]
        columns = np.unique([(part.left, part.right) for part in parts], return_inverse=True)[1]
        edges = np.hstack([rows.reshape(-1, 2), columns.reshape(-1, 2)]).tolist()
        bare, shown = np.ones(edges[0][1::2], bool), []
        for raster, (top, bottom, left, right) in zip(rasters, edges[1:], strict=True):
            if bare[top:bottom, left:right].any():
                bare[top:bottom, left:right] = False
                shown.append(raster)
        return shown, not bare.any()

    def read(self, window: Window, load: Callable[[Placed, Window], np.ndarray]) -> np.ndarray:
        """The cells of `window`, each from the first raster that has a value there.

        A raster is loaded only where those before it leave a void.
        """
        rasters = self.touching(window)
        if len(rasters) == 1 and window.overlap(rasters[0][1]) == window:
            return np.ascontiguousarray(load(rasters[0], window))
        out: np.ndarray = np.full(window.shape, np.nan, self.dtype)
        for raster in rasters:
            part = window.overlap(raster[1])
            voids = np.isnan(out[part.within(window)])
            rows, columns = (
                np.flatnonzero(voids.any(1)).tolist(),
                np.flatnonzero(voids.any(0)).tolist(),
            )
            if rows:
                height, width = rows[-1] + 1 - rows[0], columns[-1] + 1 - columns[0]
                box = Window(part.top + rows[0], part.left + columns[0], height, width)
                np.copyto(out[box.within(window)], load(raster, box), where=voids[box.within(part)])
        return out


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
