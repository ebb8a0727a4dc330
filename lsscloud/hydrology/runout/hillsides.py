"""The ground that debris runs on, and where it starts, on cells no finer than debris can tell."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.lattices import Bell, Lattice
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster, ScratchRaster

#: A finer DEM is averaged to about this, the width of a small flow.
_FINEST_CELL_M = 12.0


@dataclass(frozen=True)
class Hillsides:
    #: Elevation, with NaN only where nothing is known.
    surface: Raster
    #: From 0 to 1: how much debris a cell gives, for its slope. NaN on water.
    sources: Raster
    #: The grid of both, and the tiles of it in which debris may start.
    tiling: Tiling
    #: How that grid lies on the map's, unless it is the same.
    lattice: Lattice | None = None

    @classmethod
    def of(cls, tiling: Tiling, elevation: Raster, scores: Raster, water: Raster) -> "Hillsides":
        return cls(_Surface(elevation, water), _Sources(scores, water), tiling)

    def averaged(self, work: Workspace, lattice: Lattice, name: str, halo: int) -> "Hillsides":
        """The same on `lattice`, up to `halo` nodes from land, in the folder `name` of scratch."""
        tiling = Tiling(lattice.grid, max(work.tiling.chunk // max(lattice.steps), 64))
        near_land = (tiling.touching(lattice.nodes_for(t).grown(halo)) for t in work.tiling.tiles)
        coarse = replace(work, tiling=tiling.only(chain.from_iterable(near_land)))
        surface = coarse.raster(f"{name}/surface", np.float32, np.nan, halo)
        sources = coarse.raster(f"{name}/sources", np.float32, np.nan)
        coarse.each_tile(name, partial(self._average, lattice, surface, sources))
        return Hillsides(surface, sources, coarse.tiling, lattice)

    def _average(
        self, lattice: Lattice, surface: ScratchRaster, sources: ScratchRaster, nodes: Window
    ) -> None:
        bell = Bell.of(self.tiling.grid, 1.25 * max(lattice.grid.dx, lattice.grid.dy))
        extent = lattice.cells_of(nodes).grown(bell.halo)
        for fine, coarse in ((self.surface, surface), (self.sources, sources)):
            cells, planes = fine.read(extent), np.zeros((2, *extent.shape), np.float32)
            planes[0] = known = cells == cells
            np.copyto(planes[1], cells, where=known)
            cover, total = lattice.gather(planes, extent, nodes, bell)
            mean = np.divide(total, cover, np.full_like(cover, np.nan), where=cover > 0.5)
            coarse.write(nodes, mean)


def lattice_for(grid: Grid) -> Lattice | None:
    lattice = Lattice.of(grid, _FINEST_CELL_M)
    return None if lattice.steps == (1, 1) else lattice


@dataclass(frozen=True)
class _Surface:
    """A sea whose floor was cut out of the DEM is level, and no edge of the data."""

    elevation: Raster
    water: Raster

    def read(self, window: Window) -> np.ndarray:
        heights = self.elevation.read(window)
        if (gaps := np.isnan(heights)).any():
            return np.where(gaps & (self.water.read(window) > 0), np.float32(0), heights)
        return heights


@dataclass(frozen=True)
class _Sources:
    """The square of the score. Land that was not assessed is taken to have the worst score."""

    scores: Raster
    water: Raster

    def read(self, window: Window) -> np.ndarray:
        sources = np.square(self.scores.read(window), dtype=np.float32)
        np.fmin(sources, 1, out=sources)
        np.copyto(sources, np.nan, where=self.water.read(window) > 0)
        return sources
