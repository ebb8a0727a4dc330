"""Writing a georeferenced Zarr v3 cube, one chunk a tile."""

import warnings
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
import xarray as xr
import xxhash
import zarr
import zarr_cm
from numcodecs import blosc
from zarr.codecs import BloscCodec
from zarr.storage import MemoryStore

from lsscloud.errors import ScratchError, SourceError
from lsscloud.storage.folders import Folder, failing_to
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.rasters import paste

_CODEC: Final = "lz4"
_LEVEL = 5
_HEADER_BYTES = 16


@dataclass(frozen=True)
class Variable:
    dtype: Any
    attrs: dict[str, Any]
    #: What a cell with no land holds.
    fill: float = np.nan


@dataclass(frozen=True)
class Cube:
    """A store whose metadata is written. Any worker can write its own tiles to it.

    Zarr writes the metadata. Chunks are compressed here, so that their checksums are known: Zarr
    would read a lost chunk as empty ground.
    """

    folder: Folder
    chunks: tuple[int, int]
    variables: dict[str, Variable]

    @classmethod
    def create(
        cls, url: str, tiling: Tiling, variables: dict[str, Variable], attrs: dict[str, Any]
    ) -> "Cube":
        """Write the metadata and coordinates, leaving alone any chunks that are there."""
        grid = tiling.grid
        stored: dict[str, Any] = {}
        chunks = min(tiling.chunk, grid.height), min(tiling.chunk, grid.width)
        root = zarr.create_group(MemoryStore(stored), attributes=attrs | geozarr_attrs(grid))
        for name, coordinate in xr.Dataset(coords=grid.coords()).coords.items():
            labels = {"dimension_names": coordinate.dims, "attributes": coordinate.attrs}
            root.create_array(str(name), data=coordinate.values, **labels)
        # Readers differ in which of three ways to state a CRS they know, so all three are there.
        located: dict[str, Any] = geozarr_attrs(grid) | {
            "_CRS": {"wkt": grid.wkt},
            "grid_mapping": "spatial_ref",
            "coordinates": "spatial_ref",
        }
        for name, variable in variables.items():
            root.create_array(
                name,
                shape=grid.shape,
                chunks=chunks,
                dtype=variable.dtype,
                fill_value=variable.fill,
                compressors=BloscCodec(cname=_CODEC, clevel=_LEVEL, shuffle="shuffle"),
                dimension_names=("y", "x"),
                attributes=variable.attrs | located,
            )
        with warnings.catch_warnings(action="ignore"):  # that it is not yet in the specification
            zarr.consolidate_metadata(root.store)
        cube = cls(Folder(url), chunks, variables)
        for key, value in stored.items():
            cube._put(key, value.to_bytes())
        return cube

    def write(self, tile: Window, layers: dict[str, np.ndarray]) -> np.ndarray:
        """Write every variable's chunk, and return their checksums."""
        whole, checksums = Window(tile.top, tile.left, *self.chunks), []
        for name, variable in self.variables.items():
            cells = np.ascontiguousarray(layers[name], variable.dtype)
            if whole != tile:
                cells = paste(whole, [(tile, cells)], variable.dtype, variable.fill)
            data = blosc.compress(cells, _CODEC.encode(), _LEVEL, blosc.SHUFFLE)
            self._put(_key(name, tile, self.chunks), data)
            checksums.append(xxhash.xxh3_64_intdigest(data))
        return np.array(checksums, np.uint64)

    def verify(self, tile: Window, checksums: np.ndarray) -> None:
        """Raise `ScratchError` unless the tile's chunks are as `write` left them."""
        for name, checksum in zip(self.variables, checksums, strict=True):
            key = _key(name, tile, self.chunks)
            if xxhash.xxh3_64_intdigest(self.folder.read(key) or b"") != checksum:
                raise ScratchError(
                    f"The chunk {key} in {self.folder.url} is lost or damaged. "
                    "Make sure that nothing else cleans that location, and run again."
                )

    def _put(self, key: str, data: bytes) -> None:
        path = f"{self.folder.path}/{key}"
        with failing_to(f"write to {self.folder.url}"):
            if self.folder.is_local:
                self.folder.fs.makedirs(path.rpartition("/")[0], exist_ok=True)
            self.folder.fs.pipe_file(path, data)


@dataclass(frozen=True)
class StoredRaster:
    """One variable of a finished cube, as a `Raster`. A lost chunk is an error, not a hole."""

    folder: Folder
    name: str
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype
    fill: float

    def read(self, window: Window) -> np.ndarray:
        inside, (height, width) = window.overlap(Window(0, 0, *self.shape)), self.chunks
        pieces = [
            self._chunk(Window(top, left, height, width))
            for top in range(inside.top // height * height, inside.bottom, height)
            for left in range(inside.left // width * width, inside.right, width)
            if 0 not in inside.shape
        ]
        return paste(window, pieces, self.dtype, self.fill)

    def _chunk(self, extent: Window) -> tuple[Window, np.ndarray]:
        key, cells = _key(self.name, extent, self.chunks), np.empty(self.chunks, self.dtype)
        data = self.folder.read(key) or b""
        # Blosc trusts the length in its own header, and would read past a shorter buffer.
        if len(data) < _HEADER_BYTES or int.from_bytes(data[12:_HEADER_BYTES], "little") != len(
            data
        ):
            raise SourceError(
                f"The chunk {key} of {self.folder.url} is missing or cut short. "
                "Copy the run again from its origin, or map it again."
            )
        blosc.decompress(data, cells)
        return extent, cells


def open_rasters(url: str) -> dict[str, StoredRaster]:
    """The variables of the cube at `url`."""
    return {
        name: StoredRaster(
            Folder(url), name, array.shape, array.chunks, array.dtype, array.fill_value
        )
        for name, array in sorted(zarr.open_group(url, mode="r").arrays())
        if array.ndim == 2
    }


def _key(name: str, tile: Window, chunks: tuple[int, ...]) -> str:
    return f"{name}/c/{tile.top // chunks[0]}/{tile.left // chunks[1]}"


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
