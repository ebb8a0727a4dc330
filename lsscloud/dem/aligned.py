"""Any other raster, on the grid of the DEM."""

import os
from contextlib import suppress
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from lsscloud.dem import projections as crs
from lsscloud.dem.decoding import Meaning
from lsscloud.dem.lazy import lazy_cells
from lsscloud.dem.listings import Entry, is_pattern, unpacked
from lsscloud.dem.mosaics import Mosaic, group
from lsscloud.dem.resampling import Resampler
from lsscloud.dem.source_rasters import Footprint
from lsscloud.dem.sources import Source, find_source
from lsscloud.errors import InputError, SourceError
from lsscloud.storage.fetching import Access, absolute, suffix_of
from lsscloud.storage.formats import RASTER_SUFFIXES
from lsscloud.tiling.grid import Grid, Tiling, Window


def is_raster(source: Any) -> bool:
    """Whether `source` is a raster, or a folder or pattern of them, and not a vector layer."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, xr.DataArray)
    url, suffixes = os.fspath(source), (*RASTER_SUFFIXES, ".zarr")
    if suffix_of(url) == ".zip":
        with suppress(SourceError):  # for the reader of vector files to report
            return bool(unpacked(Entry(absolute(url)), Access(), None))
    url = url.removesuffix(".gz")
    if os.path.isdir(url) and not suffix_of(url):
        return any(suffix_of(name) in suffixes for name in os.listdir(url))
    return suffix_of(url) in suffixes or (is_pattern(url) and not suffix_of(url))


def open_aligned(
    source: Any, grid: Grid, chunk: int | None, *, what: str, categorical: bool
) -> da.Array:
    """`source` on `grid`, with NaN where it has no data, and untouched if it is on it already.

    Continuous values come as float32, resampled like a DEM. `categorical` ones come as float64,
    which is exact for codes up to 2^53, each from the source cell that holds the cell's centre.
    """
    found, mosaics = _open(source, grid, what, np.float64 if categorical else np.float32)
    resampler = Resampler(mosaics, grid, "nearest" if categorical else "bilinear")
    if not any(mosaic.touching(window) for mosaic, window in resampler.needs(grid.window)):
        raise InputError(
            f"The {what} {found.name} does not overlap the DEM. Check its CRS and place."
        )
    return _lazy(found, resampler, chunk)


def open_presence(source: Any, grid: Grid, chunk: int | None, *, what: str) -> da.Array:
    """True where `source` is neither 0 nor nodata. A finer source loses no thin line."""
    found, mosaics = _open(source, grid, what, np.float32)
    cells = _lazy(found, Resampler(mosaics, grid, "presence"), chunk)
    return cells.map_blocks(_is_present, dtype=bool)


def window_of(source: Any, grid: Grid, *, what: str) -> Window:
    """The cells of the grid's lattice, on the grid or off it, that `source` covers."""
    footprints = [mosaic.footprint for mosaic in _open(source, grid, what, np.float32)[1]]
    box = crs.union([crs.convert_box(each.bounds, each.wkt, grid.wkt) for each in footprints])
    return Footprint(grid.wkt, grid.transform, grid.window).window_of(box)


def _open(source: Any, grid: Grid, what: str, dtype: type) -> tuple[Source, list[Mosaic]]:
    found = find_source(source, Meaning(what, is_elevation=False, dtype=dtype))
    is_alike = all(
        crs.same_crs(raster.footprint.wkt, grid.wkt) for raster in found.rasters.values()
    )
    box = (
        None if is_alike and not found.stac else crs.convert_box(grid.bounds, grid.wkt, crs.DEGREES)
    )
    if not (rasters := found.find(box)):
        raise InputError(f"The {what} {found.name} has no tile within the DEM. Check its place.")
    return found, group(rasters, box, dtype)


def _lazy(found: Source, resampler: Resampler, chunk: int | None) -> da.Array:
    rasters = list(found.rasters.values())
    tiling = Tiling.of(resampler.grid, chunk)
    return lazy_cells("aligned", resampler, rasters, found.meaning.low_cells, tiling)


def _is_present(cells: np.ndarray) -> np.ndarray:
    return (cells > 0) | (cells < 0)
