"""`route_flow`: the hydrology on its own."""

from typing import Any

import numpy as np
import xarray as xr

from lsscloud.dem.opening import open_ground
from lsscloud.dem.water import find_waters, was_resampled
from lsscloud.hydrology.routing import FLOW_LAYERS, route
from lsscloud.kernels.shores import HALO
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.signatures import takes
from lsscloud.options.water import WaterOptions
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.passes import workspace
from lsscloud.tiling.rasters import lazy_array

OPTIONS = WaterOptions, DemOptions, ComputeOptions


@takes(*OPTIONS)
def route_flow(dem: Any, **options: Any) -> xr.Dataset:
    """Fill depressions, find D8 directions, and accumulate area and slope.

    Flow depends on the whole grid, so the passes run when this is called. The result reads their
    tiles lazily, and the tiles are removed once nothing refers to it.

    Parameters
    ----------
    dem
        Anything that `open_dem` takes.
    **options
        ``water``, and the options for reading a DEM and for computing.

    Returns
    -------
    xarray.Dataset
        ``filled`` (m), ``flow_direction`` (ESRI codes; 0 at an outlet, 255 off land),
        ``drainage_area`` (m²) and ``upslope_slope`` (degrees). The sea is off land. Flow
        passes through lakes, whose cells have a direction but neither of the last two.

    Examples
    --------
    A made-up ramp of 10 m cells that falls to the east:

    >>> import rioxarray
    >>> x, y = 500_005 + 10 * np.arange(4), 5_000_005 - 10 * np.arange(3)
    >>> ramp = xr.DataArray(np.tile([40.0, 30, 20, 10], (3, 1)), {"y": y, "x": x})
    >>> route_flow(ramp.rio.write_crs(32633)).drainage_area.values[1]
    array([100., 200., 300., 400.])
    """
    wet, reading, computing = split_options(options, *OPTIONS)
    dem = open_ground(dem, reading, computing.chunk, wet.water)
    with workspace(Grid.of(dem), computing, isinstance(dem.data, np.ndarray)) as work:
        heights = work.ingest("elevation", dem.data, np.nan, rim=HALO)
        waters = find_waters(work, heights, wet.water, was_resampled(dem))
        flow = route(work, waters.elevation, water=waters.kinds)
    return work.grid.label(
        {
            name: (lazy_array(work.tiling, raster.read, dtype, name), FLOW_LAYERS[name])
            for name, (raster, dtype) in flow.layers().items()
        }
    )
