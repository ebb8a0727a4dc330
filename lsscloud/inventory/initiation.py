"""The cell at which each landslide began."""

from functools import partial

import numpy as np
import shapely

from lsscloud.dem.slopes import slope_of
from lsscloud.kernels.summits import find_summits
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.outlines import Outlines
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.streaming import by_tile, stream

#: Rows and columns to a cell's four neighbours.
_SIDES = np.array([(-1, 0), (0, -1), (0, 1), (1, 0)])


def initiation_cells(
    shapes: np.ndarray, tiling: Tiling, elevation: Raster
) -> tuple[np.ndarray, np.ndarray]:
    """A row and column for each of `shapes`, which may lie off the grid.

    A polygon, or the track of a line, gives its highest cell, with ties going to the steepest.
    One that holds no cell's centre gives the cell that it lies in. One that leaves the land
    right beside its highest cell began farther out, and gives the cell there.
    """
    grid = tiling.grid
    cells = np.full((shapes.size, 2), np.nan)
    extended = np.flatnonzero(shapely.get_dimensions(shapes) > 0)
    if extended.size:
        cells[extended] = _summits(shapes[extended], tiling, elevation)
    rest = np.isnan(cells[:, 0])
    cells[rest] = np.column_stack(cells_under(shapes[rest], grid))
    rows, columns = cells.T.astype(np.int64)
    return rows, columns


def cells_under(shapes: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of a point on each of `shapes`; off the grid for an empty one."""
    points = shapes.copy()
    placed = ~shapely.is_empty(shapes)
    extended = placed & (shapely.get_type_id(shapes) != shapely.GeometryType.POINT)
    points[~placed] = shapely.Point(grid.west - grid.dx, grid.north)
    points[extended] = shapely.point_on_surface(shapes[extended])
    return grid.cells_at(shapely.get_x(points), shapely.get_y(points))


def _summits(shapes: np.ndarray, tiling: Tiling, elevation: Raster) -> np.ndarray:
    grid, polygons = tiling.grid, shapes.copy()
    kinds = shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON
    tracks = ~np.isin(shapely.get_type_id(shapes), kinds)
    polygons[tracks] = shapely.buffer(shapes[tracks], max(grid.dx, grid.dy) / 2, quad_segs=2)
    outlines = Outlines.of(polygons, grid)
    groups = by_tile(tiling, outlines.boxes)
    cells = np.full((shapes.size, 2), np.nan)
    if not groups:
        return cells
    jobs = (
        partial(_summits_in, grid, elevation, window, outlines.taken(members, window))
        for window, members in groups
    )
    results = zip(*stream("find-initiation-points", jobs, len(groups)), strict=True)
    found, off_land = map(np.concatenate, results)
    owner = np.concatenate([members for _, members in groups])
    height, slope, row, column = found.T
    order = np.lexsort([column, row, -slope, -height, owner])
    best = order[np.unique(owner[order], return_index=True)[1]]
    best = best[np.isfinite(height[best])]
    cells[owner[best]] = found[best, 2:]

    summit, side = np.nonzero(off_land[best])
    cut, beside = owner[best[summit]], found[best[summit], 2:] + _SIDES[side]
    y, x = (np.array([grid.north, grid.west]) + (beside + 0.5) * (-grid.dy, grid.dx)).T
    held = shapely.contains_xy(polygons[cut], x, y)
    cells[cut[held]] = beside[held]
    return cells


def _summits_in(
    grid: Grid, elevation: Raster, window: Window, outlines: Outlines
) -> tuple[np.ndarray, np.ndarray]:
    """The height, slope, row and column of each summit, and which of its sides have no land."""
    surround = elevation.read(window.grown(1))
    out = np.full((len(outlines.boxes), 4), -np.inf)
    find_summits(
        surround[1:-1, 1:-1].copy(),
        slope_of(surround, grid),
        window.top,
        window.left,
        outlines.points,
        outlines.joined,
        outlines.starts,
        outlines.boxes,
        np.zeros((window.height, window.width + 1), np.uint8),
        out,
    )
    at = (out[:, 2:] - window[:2]).clip(0).astype(np.intp)[:, None] + 1 + _SIDES
    return out, np.isnan(surround[at[..., 0], at[..., 1]])
