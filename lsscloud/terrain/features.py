"""The tiles, on the grid and off it, whose features a distance can depend on."""

from dataclasses import dataclass, replace
from functools import partial

import dask.array as da
import numpy as np
import shapely

from lsscloud.dem.aligned import open_presence, window_of
from lsscloud.terrain.declarations import Declaration
from lsscloud.tiling.burning import Burned
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.scratch import Record

_PROBES_A_SIDE = 33


def vector_tiles(tiling: Tiling, shapes: np.ndarray, beyond: bool) -> dict[Window, Raster]:
    """Every cell that `shapes` touch, by tile; also those off the grid if `beyond`."""
    tiling, grid = tiling.whole, tiling.grid
    shapes = shapes[np.isfinite(shapely.bounds(shapes)).all(axis=1)]
    if not shapes.size:
        return {}
    burned = Burned(shapes, True, grid, False, all_touched=True)
    tiles = tiling.tiles + (_tiles_beyond(tiling, shapely.STRtree(shapes)) if beyond else [])
    return {tile: near for tile in tiles if len(near := burned.clipped(tile))}


def _tiles_beyond(tiling: Tiling, tree: shapely.STRtree) -> list[Window]:
    """Tiles off the grid that hold features and are near enough to matter, found by quartering."""
    grid = tiling.grid
    area, cell = shapely.box(*grid.bounds), np.hypot(grid.dx, grid.dy)
    count = 4 * (_PROBES_A_SIDE - 1)
    probes = shapely.line_interpolate_point(
        area.exterior, np.arange(count) / count, normalized=True
    )
    _, gaps = tree.query_nearest(probes, return_distance=True, all_matches=False)
    reach = gaps.max() + area.length / count + 3 * cell

    margin = int(reach / min(grid.dx, grid.dy) / tiling.chunk) + 1
    size = 2 ** (max(tiling.shape) + 2 * margin).bit_length()
    corners = np.array([[-margin, -margin]])
    while True:
        first, last = _cells(tiling, corners), _cells(tiling, corners + size)
        boxes = shapely.box(
            grid.west + (first[:, 1] - 1) * grid.dx,
            grid.north - (last[:, 0] + 1) * grid.dy,
            grid.west + (last[:, 1] + 1) * grid.dx,
            grid.north - (first[:, 0] - 1) * grid.dy,
        )
        outside = ((first < 0) | (last > grid.shape)).any(axis=1)
        near = np.flatnonzero(outside & shapely.dwithin(boxes, area, reach))
        kept = near[np.unique(tree.query(boxes[near], predicate="intersects")[0])]
        if size == 1:
            return [Window(*box) for box in np.hstack([first, last - first])[kept].tolist()]
        size //= 2
        corners = (corners[kept, None] + size * np.array([(0, 0), (0, 1), (1, 0), (1, 1)])).reshape(
            -1, 2
        )


def _cells(tiling: Tiling, indices: np.ndarray) -> np.ndarray:
    """The first cell of tiles that carry on the tiling past each edge of the grid."""
    past = indices - tiling.shape
    return np.where(past < 0, indices * tiling.chunk, past * tiling.chunk + tiling.grid.shape)


@dataclass(frozen=True)
class _Shifted:
    """A raster whose first cell is that of `extent`."""

    raster: Raster
    extent: Window

    def read(self, window: Window) -> np.ndarray:
        top, left = window.top - self.extent.top, window.left - self.extent.left
        return self.raster.read(Window(top, left, *window.shape))


def raster_tiles(work: Workspace, layer: Declaration, beyond: bool) -> dict[Window, Raster]:
    """The cells of a raster that are neither 0 nor nodata, by tile."""
    work, tiling, grid = work.whole, work.tiling.whole, work.grid
    inside = work.ingest(f"{layer.key}-cells", _present(layer, grid, tiling.chunk), False)
    tiles = dict.fromkeys(tiling.tiles, inside)
    if not beyond:
        return tiles
    extent = window_of(layer.source, grid, what=layer.what)
    if extent.overlap(grid.window) == extent:
        return tiles

    if any(work.each_tile(f"seek-{layer.key}", partial(_any_in, inside))):
        diagonal = np.hypot(grid.height * grid.dy, grid.width * grid.dx)
        extent = extent.overlap(grid.window.grown(int(diagonal / min(grid.dx, grid.dy)) + 1))
    west, north = grid.west + extent.left * grid.dx, grid.north - extent.top * grid.dy
    wide = replace(grid, west=west, north=north, height=extent.height, width=extent.width)
    around = Workspace(Tiling(wide, tiling.chunk), work.scratch).ingest(
        f"{layer.key}-around", _present(layer, wide, tiling.chunk), False
    )
    rows, columns = (
        range(start // tiling.chunk, stop // tiling.chunk + 2)
        for start, stop in ((extent.top, extent.bottom), (extent.left, extent.right))
    )
    corners = np.array([(row, column) for row in rows for column in columns])
    first, last = _cells(tiling, corners), _cells(tiling, corners + 1)
    boxes = (Window(*box) for box in np.hstack([first, last - first]).tolist())
    shifted = _Shifted(around, extent)
    return {box: shifted for box in boxes if 0 not in box.overlap(extent).shape} | tiles


def _present(layer: Declaration, grid: Grid, chunk: int) -> da.Array:
    return open_presence(layer.source, grid, chunk, what=layer.what)


def _any_in(raster: Raster, tile: Window) -> Record:
    return {"any": np.array(True)} if raster.read(tile).any() else {}
