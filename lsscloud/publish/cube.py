"""A georeferenced Zarr v3 cube, one chunk a tile, in which damage is an error."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr
import zarr
import zarr_cm
from numcodecs import blosc, zstd
from zarr.codecs import BloscCodec, ZstdCodec
from zarr.storage import MemoryStore, StorePath

from lsscloud.errors import SourceError
from lsscloud.layers.protocol import Layer
from lsscloud.storage.folders import Folder, failing_to
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.rasters import paste, shrunk

#: Zstandard's checksum is one that every Zarr reader verifies. GDAL 3.12 cannot open crc32c.
_CODECS = (
    BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
    ZstdCodec(level=1, checksum=True),
)
_BLOSC_LENGTH = slice(12, 16)
#: A chunk of one value is smaller than this.
_UNIFORM_BYTES = 1024


@dataclass(frozen=True)
class StoredRaster:
    """One layer of a finished cube, as a `Raster`.

    Zarr would read a lost chunk as empty ground, so chunks are fetched here.
    """

    folder: Folder
    name: str
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype
    fill: float
    #: Chunks of format version 1 have no checksum.
    has_checksums: bool = True

    def read(self, window: Window) -> np.ndarray:
        pieces = self.pieces(window)
        if len(pieces) == 1 and pieces[0][0] == window and pieces[0][1].size == window.size:
            return pieces[0][1]
        return paste(window, pieces, self.dtype, self.fill)

    def pieces(self, window: Window) -> list[tuple[Window, np.ndarray]]:
        """The chunks that `window` touches. An array of one cell stands for its whole chunk."""
        inside, (height, width) = window.overlap(Window(0, 0, *self.shape)), self.chunks
        extents = [
            Window(top, left, height, width)
            for top in range(inside.top // height * height, inside.bottom, height)
            for left in range(inside.left // width * width, inside.right, width)
            if 0 not in inside.shape
        ]
        with failing_to(f"read {self.folder.url}", SourceError):
            found = self.folder.read_many([self.key(extent) for extent in extents])
        pieces = []
        for extent, data in zip(extents, found, strict=True):
            decode = _decoded if len(data or b"") > _UNIFORM_BYTES else _decoded_once
            try:
                cells = decode(data or b"", self.chunks, self.dtype, self.has_checksums)
            except (RuntimeError, ValueError, MemoryError):
                raise damaged(f"The chunk {self.key(extent)} of {self.folder.url}") from None
            pieces.append((extent, cells))
        return pieces

    def key(self, tile: Window) -> str:
        return f"{self.name}/c/{tile.top // self.chunks[0]}/{tile.left // self.chunks[1]}"


@dataclass(frozen=True)
class Cube:
    """A store whose metadata is written. Any worker can write its own tiles to it."""

    rasters: dict[str, StoredRaster]

    @classmethod
    def create(
        cls, url: str, tiling: Tiling, layers: Iterable[Layer], attrs: dict[str, Any]
    ) -> "Cube":
        """Write the metadata and coordinates, leaving alone any chunks that are there."""
        grid, folder, cube = tiling.grid, Folder(url), cls({})
        stored: dict[str, Any] = {}
        chunks = min(tiling.chunk, grid.height), min(tiling.chunk, grid.width)
        root = zarr.create_group(MemoryStore(stored), attributes=attrs | geozarr_attrs(grid))
        for name, coordinate in xr.Dataset(coords=grid.coords()).coords.items():
            labels = {"dimension_names": coordinate.dims, "attributes": coordinate.attrs}
            root.create_array(str(name), data=coordinate.values, compressors=_CODECS[1], **labels)
        # Readers differ in which of three ways to state a CRS they know, so all three are there.
        located: dict[str, Any] = geozarr_attrs(grid) | {
            "_CRS": {"wkt": grid.wkt},
            "grid_mapping": "spatial_ref",
            "coordinates": "spatial_ref",
        }
        for layer in layers:
            about = {"long_name": layer.long_name} | ({"units": layer.units} if layer.units else {})
            array = root.create_array(
                layer.name,
                shape=grid.shape,
                chunks=chunks,
                dtype=layer.dtype,
                fill_value=layer.fill,
                compressors=_CODECS,
                dimension_names=("y", "x"),
                attributes=about | dict(layer.attrs) | located,
            )
            cube.rasters[layer.name] = _raster(folder, layer.name, array)
        with warnings.catch_warnings(action="ignore"):  # that it is not yet in the specification
            zarr.consolidate_metadata(root.store)
        _put(folder, {key: value.to_bytes() for key, value in stored.items()})
        return cube

    def write(self, tile: Window, layers: Mapping[str, np.ndarray]) -> None:
        """Write a chunk of each of `layers`. An array of one cell stands for the whole tile."""
        for name, cells in layers.items():
            raster = self.rasters[name]
            cells = shrunk(cells.astype(raster.dtype, copy=False))
            layout = tile.shape, raster.chunks, raster.dtype, repr(float(raster.fill))
            is_uniform = cells.size == 1
            data = _encoded_once(cells.tobytes(), layout) if is_uniform else _encoded(cells, layout)
            _put(raster.folder, {raster.key(tile): data})

    def verify(self, names: Iterable[str], tile: Window) -> None:
        """Read a tile's chunks of these layers, for the error if one is lost or damaged."""
        for name in names:
            self.rasters[name].pieces(tile)


def open_cube(url: str) -> tuple[xr.Dataset, dict[str, StoredRaster]]:
    """The cube at `url` with its layers unread and unchecked, and the checked raster of each."""
    folder = Folder(url)
    with failing_to(f"read {url}", SourceError):
        root = folder.read("zarr.json")
        axes = {key: folder.read(key) for key in ("x/c/0", "y/c/0")}
    try:
        group = zarr.open_group(folder.url, mode="r", zarr_format=3)
        dataset = xr.open_zarr(group.store, chunks=None, zarr_format=3)
        arrays = [(name, array) for name, array in sorted(group.arrays()) if array.ndim == 2]
        Grid.of(dataset)
    except Exception:  # damage can make a decoder fail in any way at all
        root = None
    if not (root and all(axes.values())):
        raise damaged(f"The cube {url}")
    return dataset, {name: _raster(folder, name, array) for name, array in arrays}


def damaged(what: str) -> SourceError:
    """The error for a part of a published run that cannot be read."""
    return SourceError(
        f"{what} is missing or damaged. Copy the run again from its origin, or map it again."
    )


def geozarr_attrs(grid: Grid) -> dict[str, Any]:
    """The GeoZarr `proj` and `spatial` conventions for a grid."""
    crs = {"proj:code": grid.code} if grid.code else {"proj:wkt2": grid.crs.to_wkt()}
    spatial = {
        "spatial:dimensions": ["y", "x"],
        "spatial:transform": list(grid.transform[:6]),
        "spatial:bbox": list(grid.bounds),
        "spatial:shape": list(grid.shape),
        "spatial:registration": "pixel",
    }
    return dict(zarr_cm.create_many({"geo-proj": crs, "spatial": spatial}))


def _encoded(cells: np.ndarray, layout: tuple[Any, ...]) -> bytes:
    written: dict[str, Any] = {}
    place, config = StorePath(MemoryStore(written)), {"write_empty_chunks": True}
    array = zarr.Array(zarr.AsyncArray(_metadata(*layout), place, config))  # type: ignore
    array[...] = np.broadcast_to(cells, array.shape)
    return written.popitem()[1].to_bytes()


@lru_cache(maxsize=256)
def _encoded_once(cell: bytes, layout: tuple[Any, ...]) -> bytes:
    return _encoded(np.frombuffer(cell, layout[2]), layout)


@lru_cache(maxsize=256)
def _metadata(shape: tuple[int, int], chunks: tuple[int, int], dtype: np.dtype, fill: str) -> Any:
    layout: dict[str, Any] = {"shape": shape, "chunks": chunks, "dtype": dtype}
    # A level means nothing to a reader. GDAL refuses a store that states this much quicker one.
    codecs = _CODECS[0], ZstdCodec(level=-7, checksum=True)
    filling = dtype.type(float(fill))
    return zarr.create_array({}, **layout, fill_value=filling, compressors=codecs).metadata


def _decoded(data: bytes, shape: tuple[int, ...], dtype: np.dtype, is_wrapped: bool) -> np.ndarray:
    data, cells = zstd.decompress(data) if is_wrapped else data, np.empty(shape, dtype)
    # Blosc trusts the length in its own header, and would read past a shorter buffer.
    if len(data) < _BLOSC_LENGTH.stop or len(data) != int.from_bytes(data[_BLOSC_LENGTH], "little"):
        raise ValueError("cut short")
    blosc.decompress(data, cells)
    return cells


@lru_cache(maxsize=16)
def _decoded_once(*chunk: Any) -> np.ndarray:
    """Thousands of chunks of open sea are the same few bytes."""
    return shrunk(_decoded(*chunk))


def _raster(folder: Folder, name: str, array: Any) -> StoredRaster:
    layout = array.shape, array.chunks, array.dtype, array.fill_value
    return StoredRaster(folder, name, *layout, isinstance(array.compressors[-1], ZstdCodec))


def _put(folder: Folder, files: Mapping[str, bytes]) -> None:
    with failing_to(f"write to {folder.url}"):
        for name, data in files.items():
            folder.write(name, data)
