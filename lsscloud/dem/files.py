"""One raster file. Its own header is trusted over anything that a catalog says of it."""

import html
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import rasterio
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from rasterio import DatasetReader
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError

from lsscloud.dem.datasets import CellsOnly, Dataset
from lsscloud.dem.decoding import Decoding, Meaning
from lsscloud.dem.listings import Entry, choose_name, text_beside
from lsscloud.dem.projections import crs_of
from lsscloud.dem.source_rasters import Footprint, SourceRaster, required_crs
from lsscloud.errors import InputError, SourceError, without_secret
from lsscloud.storage.fetching import Access, is_local, suffix_of
from lsscloud.tiling.grid import Window

#: Formats in which reaching any row means parsing all the rows before it.
_SEQUENTIAL = ("AAIGrid", "GRASSASCIIGrid", "XYZ", "GSAG", "USGSDEM", "PNG")
_CELLS_IN_ONE_GO = 2**26
#: The unit of heights, in an old-style Esri .prj or in the header of a BIL, ENVI or SAGA grid.
_HEIGHT_UNIT = re.compile(r"(?im)^\s*(?:z[ _]?units|unit)[ \t=]+(?!no\b)([\w.]\S*(?: \S+)*)")
_UNIT_TAG = re.compile(r"(?i)(z|vertical|elevation|)[ _]?units?")
#: The TIFF tags from which GDAL works out a CRS and units: the bands, GeoKeys and its own.
_CRS_TAGS = 277, 34735, 34736, 34737, 42112
_CRS_AND_UNITS: dict[Any, tuple[str | None, Any]] = {}
_MOST_KEPT = 256


@dataclass(frozen=True, eq=False)
class RasterFile(SourceRaster):
    dataset: Dataset
    decoding: Decoding
    #: The band of values, and then any alpha bands.
    bands: list[int]
    is_masked: bool

    @classmethod
    def open(
        cls, entry: Entry, access: Access, meaning: Meaning, variable: str | None, key: str
    ) -> "RasterFile":
        """Read and check the header."""
        name = without_secret(entry.url) + (f"/{entry.member}" if entry.member else "")
        dataset = Dataset(entry.url, entry.member, access, key, entry.item is None)
        dataset.meet([entry.url])

        keys = _geokeys(entry.url) if is_local(entry.url) else None
        known = _CRS_AND_UNITS.get(keys)

        def header(opened: Any) -> "RasterFile":
            if not opened.count and not any(dataset.variable) and opened.subdatasets:
                dataset.variable = _variable(opened, name, variable)
                return dataset.use(header)
            if opened.transform.is_identity and dataset.fetch_whole():  # with its world file
                return dataset.use(header)
            bands = _bands(opened, name, meaning)
            declared, units = known or (
                opened.crs.to_wkt(version="WKT2_2019") if opened.crs else None,
                opened.units,
            )
            if keys and len(_CRS_AND_UNITS) < _MOST_KEPT:
                _CRS_AND_UNITS[keys] = declared, units
            is_complete = entry.item is not None or (declared and opened.driver == "GTiff")
            has_prj = os.path.exists(f"{os.path.splitext(entry.url)[0]}.prj")
            beside = _stated_beside(entry, access) if has_prj or not is_complete else {}
            crs = required_crs(name, declared or entry.crs or beside.get("crs"), meaning)
            if opened.transform.is_identity:
                raise InputError(
                    f"The {meaning.what} {name} does not say where its cells lie. "
                    "Georeference it, or put its world file beside it."
                )
            own = {
                "nodata": opened.nodatavals[bands[0] - 1],
                "scale": opened.scales[bands[0] - 1],
                "offset": opened.offsets[bands[0] - 1],
                "unit": units[bands[0] - 1] or _implied_unit(opened, access),
            }
            footprint = Footprint.of(name, crs, opened.transform, opened.shape)
            if opened.driver == "netCDF":
                _require_x_last(opened, name)
            if is_local(entry.url):
                files = [f"{entry.url}.msk"] if opened.driver == "GTiff" else opened.files
                # A GIS saves statistics and overviews beside a file on merely showing it.
                files = (path for path in files if not path.endswith((".xml", ".ovr", ".aux")))
                dataset.meet(filter(os.path.isfile, files))
            size = dataset.met[entry.url].get("size") or 0
            is_packed = entry.member is not None or suffix_of(entry.url) == ".gz"
            if size and not is_packed:
                _require_whole(opened, name, size)
            flags = set(opened.mask_flag_enums[bands[0] - 1])
            return cls(
                name=name,
                footprint=footprint,
                block=_block(opened, dataset, is_packed),
                date=entry.date,
                size=size,
                item_id=str(entry.item.get("id")) if entry.item else None,
                dataset=dataset,
                decoding=Decoding.of(name, meaning, crs, own, entry.band, beside),
                bands=bands,
                is_masked=flags.isdisjoint({MaskFlags.all_valid, MaskFlags.alpha})
                and flags != {MaskFlags.nodata},
            )

        return dataset.use(header, CellsOnly if known else DatasetReader)

    @property
    def is_remote(self) -> bool:
        return not is_local(self.dataset.url)

    @property
    def version(self) -> str:
        footprint, decoding = self.footprint, self.decoding
        read = self.dataset.variable, decoding.nodata, decoding.scale, decoding.offset
        return repr((footprint.wkt, footprint.transform, footprint.window, read))

    def read(self, window: Window) -> np.ndarray:
        stored, (down, across) = self.footprint.flipped(window), self.footprint.steps
        extent = (stored.top, stored.bottom), (stored.left, stored.right)

        def masked(opened: Any) -> np.ndarray:
            cells, *masks = (opened.read(band, window=extent) for band in self.bands)
            if self.is_masked:
                masks.append(opened.read_masks(self.bands[0], window=extent))
            for mask in masks:
                cells = np.where(mask > 0, cells, np.nan)
            return cells

        cells = self.dataset.read(masked)
        return self.decoding.apply(cells[::down, ::across], (self.name, window))


def _geokeys(path: str) -> Any:
    """All that decides a local GeoTIFF's CRS and units, or None if there may be more.

    To work those out for each of 10,000 tiles would make their map a third slower.
    """
    stem, suffix = os.path.splitext(path)
    others = (f"{name}{end}" for name in (path, stem) for end in (".aux.xml", ".aux"))
    if suffix.lower() not in (".tif", ".tiff") or any(map(os.path.exists, others)):
        return None
    with suppress(Exception), open(path, "rb") as file:  # GDAL will say what is wrong with it
        tags = ImageFileDirectory_v2(file.read(8))
        file.seek(tags.next)
        tags.load(file)
        return tuple(map(tags.get, _CRS_TAGS)) if _CRS_TAGS[1] in tags else None
    return None


def _variable(container: Any, name: str, wanted: str | None) -> tuple[str, str]:
    """Of a file with several rasters, such as NetCDF, what surrounds the path in one's name."""
    listed = container.tags(ns="SUBDATASETS")
    names = {
        full.rpartition(":")[2].strip("/"): full
        for key, full in listed.items()
        if key.endswith("_NAME") and not full.endswith(("_bnds", "_bounds"))
    }
    before, _, after = names[choose_name(list(names), name, wanted)].partition(container.name)
    return before, after


def _bands(dataset: Any, name: str, meaning: Meaning) -> list[int]:
    kinds = dict(enumerate(dataset.colorinterp, 1))
    bands = [kind for kind in kinds.values() if kind != ColorInterp.alpha]
    if len(bands) != 1 or (meaning.is_elevation and bands[0] == ColorInterp.palette):
        is_picture = ColorInterp.red in bands or ColorInterp.palette in bands
        kind = "is a colour image (RGB)" if is_picture else "is not a single layer"
        raise InputError(
            f"The {meaning.what} {name} {kind}: it has {len(bands)} bands. Give a raster with one "
            "band of values, or save that band to a file of its own."
        )
    return sorted(kinds, key=lambda band: kinds[band] == ColorInterp.alpha)


def _stated_beside(entry: Entry, access: Access) -> dict[str, Any]:
    """The CRS and the unit of heights in a file's sidecars, where GDAL may have passed them by."""
    texts = entry.beside if entry.member else text_beside(entry.url, access.read)
    stated = {}
    for text in map(str.strip, texts):
        if found := _HEIGHT_UNIT.search(text):
            stated["unit"] = found[1]
        elif re.match(r"\w+\[", text):
            with suppress(InputError):
                *_, last = crs_of(text).axis_info
                stated |= {"crs": text} | (
                    {"unit": last.unit_name} if last.direction == "up" else {}
                )
    return stated


def _implied_unit(opened: Any, access: Access) -> str | None:
    """A unit in the band's tags, or that of a VRT's first member unless the VRT rescales it."""
    for tag, unit in opened.tags(1).items():
        if _UNIT_TAG.fullmatch(tag):
            return unit
    if opened.driver != "VRT" or opened.scales[0] != 1:
        return None
    text = opened.tags(ns="xml:VRT")["xml:VRT"]
    first = re.search(r'<Source(?:Filename|Dataset) relativeToVRT="(.)"[^>]*>([^<]+)', text)
    if not first or re.search("<(ScaleRatio|DstMax|LUT|PixelFunction)", text):
        return None
    path = os.path.join(os.path.dirname(opened.name) * int(first[1]), html.unescape(first[2]))
    with rasterio.open(path) as member:
        beside = _stated_beside(Entry(path), access) if os.path.exists(path) else {}
        return member.units[0] or _implied_unit(member, access) or beside.get("unit")


def _require_x_last(opened: Any, name: str) -> None:
    """GDAL takes a NetCDF's last dimension for x, whatever it is."""
    for tag, value in opened.tags().items():
        axis, _, key = tag.partition("#")
        if (key, value) not in (("units", "degrees_east"), ("axis", "X")):
            continue
        with suppress(RasterioError), rasterio.open(f'NETCDF:"{opened.files[0]}":{axis}') as x:
            middle, (across, down) = (
                x.read(1).mean(dtype=float),
                np.reshape(opened.bounds, (2, 2)).mean(axis=0),
            )
            if x.height == 1 and abs(middle - down) < min(abs(middle - across), opened.res[1]):
                raise InputError(
                    f"{name} stores {axis} as its rows, so it would be mapped in the wrong place. "
                    "Open it with xarray and give the DataArray, or save it transposed."
                )


def _require_whole(dataset: Any, name: str, size: int) -> None:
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
    if needed > size:
        raise SourceError(
            f"{name} is truncated: it has {size:,} bytes of at least {needed:,}. "
            "Copy or download it again."
        )


def _block(opened: Any, dataset: Dataset, is_packed: bool) -> tuple[int, int]:
    is_whole = is_packed or opened.driver in _SEQUENTIAL or dataset.is_fetched_whole
    return (
        (_CELLS_IN_ONE_GO // opened.width + 1, opened.width) if is_whole else opened.block_shapes[0]
    )
