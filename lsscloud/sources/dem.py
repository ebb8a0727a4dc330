"""Opening a DEM on its metric grid."""

import json
from typing import Any

import numpy as np
import rioxarray
import xarray as xr

from lsscloud.tiling.grid import Grid, Tiling


def open_dem(source: Any, **options: Any) -> xr.DataArray:
    """Open a raster file or DataArray as float32 metres."""
    in_memory = isinstance(source, xr.DataArray)
    array = source if in_memory else rioxarray.open_rasterio(source, mask_and_scale=True)
    if "provenance" in array.attrs:
        return array
    array = array.squeeze("band", drop=True) if "band" in array.dims else array
    if array.rio.crs.is_geographic:
        array = array.rio.reproject(array.rio.estimate_utm_crs(), resolution=30, resampling=1)
    dx, _, west, _, dy, north = array.rio.transform()[:6]
    grid = Grid(array.rio.crs.to_wkt(), west, north, dx, -dy, *array.shape)
    if not in_memory:
        array = array.chunk(Tiling.of(grid, options.get("chunk")).chunk)
    attrs = {
        "units": "m",
        "provenance": json.dumps({"source": "array" if in_memory else str(source)}),
    }
    return grid.label({"elevation": (array.data.astype(np.float32, copy=False), attrs)})[
        "elevation"
    ]
