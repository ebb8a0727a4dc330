"""The slope of a DEM, worked out wherever it is needed: that is quicker than storing it."""

from dataclasses import dataclass

import numpy as np

from lsscloud.kernels.slope import slope_degrees
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.rasters import Raster


@dataclass(frozen=True)
class Slope:
    """A `Raster` of degrees."""

    elevation: Raster
    grid: Grid

    def read(self, window: Window) -> np.ndarray:
        return slope_of(self.elevation.read(window.grown(1)), self.grid)


def slope_of(padded: np.ndarray, grid: Grid) -> np.ndarray:
    """Slope in degrees inside elevations that have a halo of one cell."""
    out = np.empty(np.subtract(padded.shape, 2), np.float32)
    slope_degrees(padded, float(grid.dx), float(grid.dy), out)
    return out
