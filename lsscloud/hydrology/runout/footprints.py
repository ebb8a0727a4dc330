"""The cells that mapped landslides cover, and which of them are their toes."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely

from lsscloud.tiling.burning import Burned
from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.outlines import Outlines
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.streaming import by_tile, stream

#: Of more cells than this, only every so many rows and columns are taken.
_MOST_CELLS = 1_000_000
#: A landslide of fewer cells has no toe that the DEM can show.
_LEAST_CELLS = 6


@dataclass(frozen=True)
class Footprints:
    """Cells of land whose centres lie in an outline, by outline and from the lowest."""

    rows: np.ndarray
    columns: np.ndarray
    #: The index of each cell's outline.
    owners: np.ndarray
    #: Whether it is in the lowest third of that outline's cells.
    is_toe: np.ndarray

    @classmethod
    def of(cls, outlines: np.ndarray, tiling: Tiling, land: Raster) -> "Footprints":
        """`outlines` are polygons in the grid's CRS, and `land` is NaN where nothing counts."""
        grid = tiling.grid
        burned = Burned(outlines, np.arange(outlines.size), grid, -1)
        spacing = spacing_for(outlines, tiling)
        windows = [window for window, _ in by_tile(tiling, Outlines.of(outlines, grid).boxes)]
        jobs = (partial(_cover, burned.clipped(part), land, spacing, part) for part in windows)
        found = np.hstack([np.empty((4, 0)), *stream("read-outlines", jobs, len(windows))])
        columns, rows, _, owners = found[:, np.lexsort(found)].astype(np.int64)
        sizes = np.bincount(owners)[owners]
        ranks = np.arange(owners.size) - np.searchsorted(owners, owners)
        return cls(rows, columns, owners, (3 * ranks < sizes) & (sizes >= _LEAST_CELLS))

    def taken(self, chosen: np.ndarray) -> "Footprints":
        return Footprints(*(values[chosen] for values in vars(self).values()))


def spacing_for(polygons: np.ndarray, tiling: Tiling) -> int:
    """How many rows and columns apart to take the cells of `polygons`, to hold them in memory."""
    grid = tiling.grid
    inside = polygons[shapely.intersects(polygons, shapely.box(*grid.bounds))]
    cells = min(shapely.area(inside).sum() / grid.cell_area_m2, math.prod(grid.shape))
    return math.isqrt(int(cells / _MOST_CELLS)) + 1


def spaced(window: Window, spacing: int) -> tuple[slice, slice]:
    """The slices that pick every so many of the grid's rows and columns out of `window`."""
    return np.s_[-window.top % spacing :: spacing, -window.left % spacing :: spacing]


def _cover(burned: Burned, land: Raster, spacing: int, window: Window) -> np.ndarray:
    owners, heights, taken = burned.read(window), land.read(window), np.zeros(window.shape, bool)
    taken[spaced(window, spacing)] = True
    rows, columns = at = np.nonzero(taken & (owners >= 0) & ~np.isnan(heights))
    return np.array([columns + window.left, rows + window.top, heights[at], owners[at]], float)
