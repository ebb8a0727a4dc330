"""Rasters that come as xarray objects, from rioxarray, stackstac, odc-stac or a Zarr store."""

import uuid
from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
import xxhash
from affine import Affine

from lsscloud.dem.decoding import Decoding, Meaning
from lsscloud.dem.listings import choose_name
from lsscloud.dem.source_rasters import Footprint, SourceRaster, required_crs
from lsscloud.errors import InputError
from lsscloud.tiling.grid import Window

_AXES = (("y", "x"), ("latitude", "longitude"), ("lat", "lon"), ("northing", "easting"))
_NODATA = ("_FillValue", "nodata", "missing_value")
_BLOCK = 1024


@dataclass(frozen=True, eq=False)
class SourceArray(SourceRaster):
    #: Decoded already, and chunked by `block` if it is lazy.
    cells: np.ndarray | da.Array
    stamp: str

    @property
    def version(self) -> str:
        return self.stamp

    def read(self, window: Window) -> np.ndarray:
        return np.asarray(self.cells[window.slices])

    def keys_under(self, window: Window) -> list[tuple[Window, Any]]:
        """Each Dask chunk that `window` touches, and its key."""
        (height, width), whole = self.block, self.footprint.window
        return [
            (Window(i * height, j * width, height, width).overlap(whole), (self.cells.name, i, j))  # type: ignore[union-attr]
            for i in range(window.top // height, -(-window.bottom // height))
            for j in range(window.left // width, -(-window.right // width))
        ]


def choose_variable(dataset: xr.Dataset, name: str, wanted: str | None) -> xr.DataArray:
    """The variable that holds the raster, with what the dataset says of its place."""
    rasters = [str(key) for key, array in dataset.data_vars.items() if array.ndim >= 2]
    scalars = [key for key, array in dataset.data_vars.items() if array.ndim == 0]
    array = dataset.set_coords(scalars)[choose_name(rasters, name, wanted)].copy(deep=False)
    placing = {
        key: value for key, value in dataset.attrs.items() if key.startswith(("crs", "proj:"))
    }
    return array.assign_attrs(placing | array.attrs)


def source_arrays(
    array: xr.DataArray, name: str, meaning: Meaning, version: str | None = None
) -> list[SourceRaster]:
    """One raster for each time step of `array`."""
    lower = {str(dimension).lower(): dimension for dimension in array.dims}
    axes = next(([lower[y], lower[x]] for y, x in _AXES if {y, x} <= set(lower)), None)
    if axes is None or not all(axis in array.coords for axis in axes) or not array.size:
        raise InputError(
            f"The {meaning.what} {name} is not georeferenced: it needs cells with coordinates y "
            f"and x, and has the dimensions {dict(array.sizes)}. Open it with rioxarray."
        )
    others = [axis for axis in array.dims if axis not in axes]
    array = array.squeeze([axis for axis in others if array.sizes[axis] == 1])
    if extra := [axis for axis in array.dims if axis not in (*axes, "time")]:
        raise InputError(
            f"The {meaning.what} {name} has {array.sizes[extra[0]]} bands along {extra[0]!r}. "
            "Select the one that holds its values."
        )
    array = array.transpose(..., *axes)
    crs = required_crs(name, _declared_crs(array), meaning)
    transform = _transform(array, axes, f"The {meaning.what} {name}")
    footprint = Footprint.of(name, crs, transform, (array.shape[-2], array.shape[-1]))
    attrs = array.attrs
    stated = {
        "nodata": next((attrs[key] for key in _NODATA if attrs.get(key) is not None), None),
        "scale": attrs.get("scale_factor"),
        "offset": attrs.get("add_offset"),
        "unit": np.ravel(attrs.get("units", ""))[0],
    }
    is_packed = stated["scale"] not in (None, 1) or bool(stated["offset"])
    if is_packed and array.dtype.kind == "f" and not array.encoding:
        # Arithmetic keeps attributes and drops the encoding, so the values may be scaled already.
        raise InputError(
            f"The {meaning.what} {name} has been edited, yet still states a scale_factor or "
            "add_offset, so they may have been applied already. Open it with mask_and_scale=True, "
            "or apply them and delete the two attributes."
        )
    decoding = Decoding.of(name, meaning, crs, stated)

    # An array that a file backs without Dask would otherwise be loaded whole.
    data = array.chunk(dict.fromkeys(axes, _BLOCK)).data if _is_in_file(array) else array.data
    data = (
        data[..., :: footprint.steps[0], :: footprint.steps[1]] if -1 in footprint.steps else data
    )
    footprint = Footprint(footprint.wkt, footprint.transform, footprint.window)
    layers = (
        zip(map(str, array["time"].values), data, strict=True) if data.ndim == 3 else [("", data)]
    )
    rasters: list[SourceRaster] = []
    for index, (date, stored) in enumerate(layers):
        if isinstance(stored, da.Array):
            block = int(stored.chunksize[0]), int(stored.chunksize[1])
            cells = stored.rechunk(block).map_blocks(
                _decoded,
                decoding,
                index,
                name=f"decode-{uuid.uuid4().hex}",
                meta=np.empty((0, 0), meaning.dtype),
            )
            # A Dask name does not always change with the data behind it.
            stamp = version or uuid.uuid4().hex
        else:
            block, cells = stored.shape, decoding.apply(stored, index)
            stamp = xxhash.xxh3_128_hexdigest(cells)
        stamp = xxhash.xxh3_64_hexdigest(
            repr((stamp, footprint.wkt, *footprint.transform, replace(decoding, name=""))).encode()
        )
        rasters.append(SourceArray(name, footprint, block, date, stored.nbytes, None, cells, stamp))
    return rasters


def _is_in_file(array: xr.DataArray) -> bool:
    """Two looks at a cell that is in memory see the same bytes; from a file, each reads its own."""
    if array.chunks is not None:
        return False
    corner = (slice(1),) * array.ndim
    return not np.shares_memory(array[corner].values, array[corner].values)


def _decoded(
    stored: np.ndarray, decoding: Decoding, layer: int, block_id: Any = None
) -> np.ndarray:
    return decoding.apply(stored, (layer, block_id))


def _grid_mapping(array: xr.DataArray) -> dict[str, Any]:
    name = array.attrs.get("grid_mapping") or array.encoding.get("grid_mapping") or "spatial_ref"
    return array.coords[name].attrs if name in array.coords else {}


def _declared_crs(array: xr.DataArray) -> str | None:
    if wkt := _grid_mapping(array).get("crs_wkt"):
        return wkt
    if "epsg" in array.coords:  # stackstac's, which outlasts the attributes
        return f"EPSG:{int(array['epsg'])}"
    if stated := array.attrs.get("proj:code") or array.attrs.get("_CRS", {}).get("wkt"):
        return stated
    import rioxarray  # noqa: F401  (it reads the remaining conventions)

    return array.rio.crs.to_wkt() if array.rio.crs else None


def _transform(array: xr.DataArray, axes: list[Any], title: str) -> Affine:
    """From the coordinates, as attributes go stale when an array is sliced or coarsened."""
    stated = None
    if text := _grid_mapping(array).get("GeoTransform"):
        stated = Affine.from_gdal(*map(float, text.split()))
    elif "transform" in array.attrs:
        stated = Affine(*tuple(array.attrs["transform"])[:6])
    hints = [(stated.f, stated.e), (stated.c, stated.a)] if stated else [None, None]
    (north, dy), (west, dx) = (
        _axis(array[axis].values, hint, "epsg" in array.coords, title)
        for axis, hint in zip(axes, hints, strict=True)
    )
    return Affine(dx, 0, west, 0, dy, north)


def _axis(
    coordinates: np.ndarray, hint: tuple[float, float] | None, is_stackstac: bool, title: str
) -> tuple[float, float]:
    """The outer edge of the first cell, and the step."""
    values, count = coordinates.astype(np.float64), coordinates.size
    step = (values[-1] - values[0]) / (count - 1) if count > 1 else hint[1] if hint else 0.0
    slack = max(0.01 * abs(step), 2 * float(np.spacing(np.abs(coordinates).max())))
    if not step or np.abs(values - values[0] - step * np.arange(count)).max() > slack:
        raise InputError(
            f"{title} has no evenly spaced coordinates. Resample it to a regular grid."
        )
    is_stated = hint is not None and abs(hint[1] - step) * max(count - 1, 1) <= slack
    origin, step = hint if hint and is_stated else (0.0, step)
    cells = (values[0] - origin) / step
    # By default stackstac labels each cell by its corner, on a lattice of whole steps.
    if is_stackstac and abs(cells - round(cells)) < 1e-3:
        return origin + round(cells) * step, step
    if is_stated and abs((cells - 0.5 - round(cells - 0.5)) * step) <= slack:
        return origin + round(cells - 0.5) * step, step
    return values[0] - step / 2, step
