"""One raster file. Its own header is trusted over anything that a catalog says of it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError
from rasterio.session import DummySession

from lsscloud.dem.decoding import Decoding, LowCells, Meaning
from lsscloud.dem.listings import Entry
from lsscloud.dem.source_rasters import Footprint, SourceRaster, required_crs
from lsscloud.errors import InputError, SourceError, redact
from lsscloud.storage.fetching import Access, is_local, suffix_of
from lsscloud.tiling.grid import Window

if TYPE_CHECKING:
    from lsscloud.dem.tiffs import RemoteTiff

#: Formats in which reaching any row means parsing all the rows before it.
_SEQUENTIAL = ("AAIGrid", "GRASSASCIIGrid", "XYZ", "GSAG", "USGSDEM", "PNG")
_SMALLEST_BLOCK, _SMALLEST_STRIP = 256, 64


@dataclass
class _Opener:
    """Opens a file afresh for each read, as GDAL's handles cannot be shared between threads."""

    url: str
    access: Access
    size: int | None
    is_ranged: bool
    _tiff: "RemoteTiff | None" = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_tiff": None}

    def tiff(self) -> "RemoteTiff | None":
        if self.is_ranged and self._tiff is None:
            from lsscloud.dem.tiffs import NotSeekable, RemoteTiff

            try:
                self._tiff = RemoteTiff(self.url, self.access, self.size or 0)
            except NotSeekable:
                self.is_ranged = False
        return self._tiff

    @contextmanager
    def open(self, window: Window | None) -> Iterator[Any]:
        """The dataset, in which at least the header and `window` can be read."""
        settings = {"GTIFF_REPORT_COMPD_CS": "YES"}
        with ExitStack() as stack:
            if is_local(self.url) or suffix_of(self.url) == ".vrt":
                path = self.url
            elif tiff := self.tiff():
                path = stack.enter_context(tiff.view(window))
            else:
                path = stack.enter_context(self.access.local_copy(self.url))
            if suffix_of(self.url) in (".tif", ".tiff"):
                # Listing a folder of many tiles at each opening would take quadratic time.
                settings["GDAL_DISABLE_READDIR_ON_OPEN"] = "TRUE"
            try:
                with (
                    rasterio.Env(session=DummySession(), **settings),
                    rasterio.open(path) as dataset,
                ):
                    yield dataset
            except RasterioError as error:
                cause = str(error.__cause__ or error).replace(path, "the file")
                raise SourceError(
                    f"{self.url} is truncated, damaged or not a raster ({cause.rstrip('.')}). "
                    "Copy or download it again."
                ) from None


@dataclass(frozen=True, eq=False)
class RasterFile(SourceRaster):
    opener: _Opener
    decoding: Decoding
    is_masked: bool

    @classmethod
    def open(cls, entry: Entry, access: Access, meaning: Meaning) -> "RasterFile":
        """Read and check the header."""
        url, name = entry.url, redact(entry.url)
        size, version = access.stat(url)
        opener = _Opener(url, access, size, not is_local(url) and bool(size))
        with opener.open(None) as dataset:
            _require_one_band(dataset, name, meaning)
            _require_whole(dataset, name, size)
            declared = dataset.crs.to_wkt(version="WKT2_2019") if dataset.crs else entry.crs
            crs = required_crs(name, declared, meaning)
            if dataset.transform.is_identity:
                raise InputError(
                    f"The {meaning.what} {name} does not say where its cells lie. "
                    "Georeference it, or put its world file beside it."
                )
            header = {
                "nodata": dataset.nodata,
                "scale": dataset.scales[0],
                "offset": dataset.offsets[0],
                "unit": dataset.units[0],
            }
            footprint = Footprint.of(name, crs, dataset.transform, dataset.shape)
            decoding = Decoding.of(name, meaning, crs, header, entry.band)
            # Sidecars, and the files behind a VRT, are part of the content too.
            parts = [access.stat(path)[1] for path in dataset.files[1:] if os.path.isfile(path)]
            stamp = repr((version, parts, footprint.wkt, tuple(footprint.transform), decoding))
            return cls(
                name,
                footprint,
                _block(dataset, opener),
                hashlib.sha256(stamp.encode()).hexdigest()[:16],
                entry.date,
                size or 0,
                opener,
                decoding,
                MaskFlags.per_dataset in dataset.mask_flag_enums[0],
            )

    @property
    def is_remote(self) -> bool:
        return not is_local(self.opener.url)

    def read(self, window: Window, low_cells: LowCells) -> np.ndarray:
        stored, (down, across) = self.footprint.flipped(window), self.footprint.steps
        extent = (stored.top, stored.bottom), (stored.left, stored.right)
        with self.opener.open(stored) as dataset:
            cells = dataset.read(1, window=extent)
            if self.is_masked:
                cells = np.where(dataset.read_masks(1, window=extent), cells, np.nan)
        return self.decoding.apply(cells[::down, ::across], low_cells, (self.name, window))


def _require_one_band(dataset: Any, name: str, meaning: Meaning) -> None:
    bands = [kind for kind in dataset.colorinterp if kind != ColorInterp.alpha]
    if len(bands) != 1 or (meaning.is_elevation and bands[0] == ColorInterp.palette):
        is_picture = ColorInterp.red in bands or ColorInterp.palette in bands
        kind = "is a colour image (RGB)" if is_picture else "is not a single layer"
        raise InputError(
            f"The {meaning.what} {name} {kind}: it has {len(bands)} bands. Give a raster with one "
            "band of values, or save that band to a file of its own."
        )


def _require_whole(dataset: Any, name: str, size: int | None) -> None:
    """Catch a file that was cut short now, and not when its last rows are reached."""
    needed = 0
    if dataset.driver == "GTiff":
        (height, width), (rows, columns) = dataset.block_shapes[0], dataset.shape
        last = f"{(columns - 1) // width}_{(rows - 1) // height}"
        tags = (
            dataset.get_tag_item(f"BLOCK_{tag}_{last}", "TIFF", 1) for tag in ("OFFSET", "SIZE")
        )
        needed = sum(int(tag or 0) for tag in tags)
    elif dataset.driver in ("ENVI", "EHdr"):  # GDAL would read what is missing as zeros
        needed = dataset.height * dataset.width * np.dtype(dataset.dtypes[0]).itemsize
    if size is not None and needed > size:
        raise SourceError(
            f"{name} is truncated: it has {size:,} bytes of at least {needed:,}. "
            "Copy or download it again."
        )


def _block(dataset: Any, opener: _Opener) -> tuple[int, int]:
    height, width = dataset.block_shapes[0]
    if tiff := opener.tiff():
        height, width = tiff.images[0].block
    elif dataset.driver in _SEQUENTIAL or not (is_local(opener.url) or dataset.driver == "VRT"):
        return dataset.shape
    smallest = _SMALLEST_STRIP if width >= dataset.width else _SMALLEST_BLOCK
    return -(-smallest // height) * height, -(-_SMALLEST_BLOCK // width) * width
