"""Made-up terrain for tests."""

import numpy as np
import pyproj
from scipy.ndimage import gaussian_filter

from lsscloud.tiling.grid import Grid


def as_dem(elevation, dx=10.0, dy=None, epsg=32633, west=500_000.0, north=5_000_000.0):
    """A georeferenced DataArray in metres."""
    grid = Grid(pyproj.CRS.from_epsg(epsg).to_wkt(), west, north, dx, dy or dx, *elevation.shape)
    return grid.label({"elevation": (elevation.astype("float32"), {"units": "m"})})["elevation"]


def hills(height, width, seed=0, relief=300.0):
    """Rough hills with pits, steep enough at 10 m cells to be in the morphometric sample."""
    rng = np.random.default_rng(seed)
    surface = sum(
        scale**1.8 * gaussian_filter(rng.normal(size=(height, width)), scale) for scale in (1, 3, 9)
    )
    return (100 + relief * (surface - surface.min()) / (np.ptp(surface) or 1)).astype("float32")
