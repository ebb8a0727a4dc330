"""Made-up hillsides, and their runout."""

import numpy as np

from lsscloud.hydrology.runout.producer import Runout
from lsscloud.layers.protocol import Site
from lsscloud.options.runout import RunoutOptions
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import ArrayRaster
from lsscloud.tiling.scratch import MemoryScratch


def metres(side_m, cell):
    """The x and y of a square's cells, from its middle. y grows down the rows."""
    axis = (np.arange(round(side_m / cell)) + 0.5) * cell - side_m / 2
    return np.meshgrid(axis, axis)


def runout_of(heights, cell, scores=0.7, water=False, chunk=4096, scratch=None, **options):
    """The layer, from the tiles that hold land. `cell` is one size, or the two."""
    grid = Grid("", 0, 0, *np.broadcast_to(cell, 2).astype(float), *heights.shape)
    water = np.broadcast_to(water, grid.shape)
    land = ~np.isnan(heights) & ~water
    needed = {
        "elevation": ArrayRaster(heights.astype("float32"), np.nan),
        "scores": ArrayRaster(np.where(land, scores, np.nan).astype("float32"), np.nan),
        "water": ArrayRaster(water.astype("uint8"), 0),
    }
    tiling = Tiling(grid, chunk)
    tiling = tiling.only(tile for tile in tiling.tiles if land[tile.slices].any())
    work = Workspace(tiling, scratch or MemoryScratch())
    chosen = RunoutOptions(**{f"runout_{name}": value for name, value in options.items()})
    product = Runout("made_up", "scores", chosen).produce(Site(work, needed, {}))
    return np.where(land, product.values["runout"].read(grid.window), np.nan)
