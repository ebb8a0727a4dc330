"""The first steps of a map: the DEM, its water and its void fill."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from lsscloud.dem.voids import VoidFill
from lsscloud.dem.water import Water, was_resampled
from lsscloud.layers.protocol import Producer, Result, Site
from lsscloud.options.water import WaterOptions
from lsscloud.tiling.grid import Grid


def ground(dem: xr.DataArray, options: WaterOptions) -> list[Producer]:
    """All that a map takes from an opened DEM alone."""
    return [Elevation(dem.data), Water(options.water, was_resampled(dem)), VoidFill()]


class Elevation(Producer):
    """Reads the `cells` of an opened DEM once, so that passes can take windows of it."""

    name = "dem"
    gives = ("dem",)

    def __init__(self, cells: Any) -> None:
        self._cells = cells

    def needs(self, grid: Grid) -> Mapping[str, int]:
        return {}

    def produce(self, site: Site) -> Result:
        # Where there is no sea floor, this raster is also the elevation.
        rim = max(site.wanted["dem"], site.wanted.get("elevation", 0))
        dem = site.work.ingest("elevation", self._cells, np.nan, rim)
        return Result({"dem": dem}, tiles=site.work.around(dem).tiling.tiles)
