"""Any raster, on the grid of a DEM."""

import os
from typing import Any

import dask.array as da
import numpy as np
import rioxarray
import xarray as xr

from lsscloud.tiling.grid import Grid, Tiling


def is_raster(source: Any) -> bool:
    """Whether `source` is a raster and not a vector layer."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, xr.DataArray)
    return os.fspath(source).lower().endswith((".tif", ".tiff", ".asc", ".flt", ".vrt", ".zarr"))


def open_aligned(
    source: Any, grid: Grid, chunk: int | None, *, what: str, categorical: bool
) -> da.Array:
    """`source` on `grid`: float32, or float64 if `categorical`, with NaN where it has no data."""
    array = (
        source
        if isinstance(source, xr.DataArray)
        else rioxarray.open_rasterio(source, masked=True)[0]
    )
    array = array.astype(np.float64 if categorical else np.float32).rio.write_nodata(np.nan)
    array = array.rio.reproject(
        grid.wkt, shape=grid.shape, transform=grid.transform, resampling=0 if categorical else 1
    )
    return da.from_array(array.values, Tiling.of(grid, chunk).chunks)
