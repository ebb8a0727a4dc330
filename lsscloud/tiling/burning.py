"""Vector features as a raster that is burned window by window."""

import copy
from functools import partial
from typing import Any

import numpy as np
import shapely

from lsscloud.kernels.burning import POLYGON, burn
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import ScratchRaster


class Burned:
    """A `Raster` of `values` under `features` and `fill` elsewhere, on the grid and off it.

    `features` is a GeoDataFrame, or geometries, in the grid's CRS. `values` is one for each
    feature or one for all, and sets the data type. Where features overlap, the last wins.
    A polygon takes the cells whose centres it holds, and a line is one cell thick; with
    `all_touched` both take every cell that they pass through.
    """

    def __init__(
        self, features: Any, values: Any, grid: Grid, fill: float, all_touched: bool = False
    ) -> None:
        parts = np.asarray(getattr(features, "geometry", features), dtype=object).reshape(-1)
        values = np.broadcast_to(values, parts.shape)
        while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
            parts, owner = shapely.get_parts(parts, return_index=True)
            values = values[owner]
        west, south, east, north = shapely.bounds(parts).T
        rows = (grid.north - np.array([north, south])) / grid.dy
        columns = (np.array([west, east]) - grid.west) / grid.dx
        boxes = np.floor([rows[0], columns[0], rows[1] + 1, columns[1] + 1])
        placed = np.isfinite(boxes).all(axis=0)
        self.grid, self.fill, self.all_touched = grid, fill, all_touched
        self.dtype = values.dtype
        self._parts, self._values = parts[placed], values[placed]
        self._boxes = boxes[:, placed].astype(np.int64)

    def __len__(self) -> int:
        """How many points, lines and polygons there are."""
        return len(self._parts)

    def clipped(self, window: Window) -> "Burned":
        """A small copy that reads the same within `window`."""
        top, left, bottom, right = self._boxes
        near = np.flatnonzero(
            (top < window.bottom)
            & (bottom > window.top)
            & (left < window.right)
            & (right > window.left)
        )
        small = copy.copy(self)
        small._parts, small._values = self._parts[near], self._values[near]
        small._boxes = self._boxes[:, near]
        return small

    def touches(self, window: Window) -> bool:
        """Whether any feature reaches `window`, without burning it."""
        corners = [
            self.grid.transform @ at for at in (window[1::-1], (window.right, window.bottom))
        ]
        return bool(shapely.intersects(self._parts, shapely.box(*np.ravel(corners))).any())

    def read(self, window: Window) -> np.ndarray:
        near = self.clipped(window)
        if not len(near):
            return np.full(window.shape, self.fill, self.dtype)
        if self.dtype == bool and not self.fill and near._values.all():
            return near._indices(window) >= 0
        return np.append(near._values, np.array(self.fill, self.dtype)).take(near._indices(window))

    def stored(self, work: Workspace, name: str, rim: int = 0) -> ScratchRaster:
        """The same in scratch, burned once. Each task gets only the features near its tile."""
        raster = work.raster(name, self.dtype, self.fill, rim)
        work.each_tile(
            f"burn-{name}", partial(_store, raster), map(self.clipped, work.tiling.tiles)
        )
        return raster

    def _indices(self, window: Window) -> np.ndarray:
        """For each cell, the last part that covers it, or -1."""
        dimensions = shapely.get_dimensions(self._parts)
        polygons, others = (
            np.flatnonzero(dimensions == POLYGON),
            np.flatnonzero(dimensions != POLYGON),
        )
        rings, ring_owner = shapely.get_rings(self._parts[polygons], return_index=True)
        owner = np.concatenate([polygons[ring_owner], others])
        order = np.argsort(owner, kind="stable")
        paths = np.concatenate([rings, self._parts[others]])[order]

        grid = self.grid
        points = (shapely.get_coordinates(paths) - (grid.west, grid.north)) / (grid.dx, -grid.dy)
        out = np.full(window.shape, -1, np.int32)
        burn(
            out,
            np.zeros((window.height, window.width + 1), np.uint8),
            window.top,
            window.left,
            points,
            np.append(0, np.cumsum(shapely.get_num_coordinates(paths), dtype=np.int64)),
            np.searchsorted(owner[order], np.arange(len(self) + 1)),
            dimensions,
            np.ascontiguousarray(np.clip(self._boxes.T - window[:2] * 2, 0, window.shape * 2)),
            self.all_touched,
        )
        return out


def _store(raster: ScratchRaster, tile: Window, burned: Burned) -> None:
    raster.write(tile, burned.read(tile))
