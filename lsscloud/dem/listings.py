"""The files that make up a source, before any of them is opened."""

import glob
import posixpath
from dataclasses import dataclass, field
from typing import Any

from lsscloud.errors import InputError
from lsscloud.storage.fetching import Access, is_local, is_web, suffix_of

RASTER_SUFFIXES = (
    *(".tif", ".tiff", ".asc", ".flt", ".bil", ".img", ".hgt", ".dem", ".dt0", ".dt1", ".dt2"),
    *(".jp2", ".nc", ".sdat", ".rst", ".vrt", ".adf"),
)


@dataclass(frozen=True)
class Entry:
    """A file, and what a catalog says of it. That counts only where its header is silent."""

    url: str
    date: str = ""
    crs: str | None = None
    #: Any of nodata, scale, offset and unit.
    band: dict[str, Any] = field(default_factory=dict)
    #: The STAC item that lists the file, and the key of its asset.
    item: dict[str, Any] | None = None
    asset: str = "data"


def is_pattern(url: str) -> bool:
    return not is_web(url) and glob.has_magic(url)


def tiles_in(url: str, access: Access) -> list[Entry]:
    """The rasters that match a pattern, or lie in a folder or else in its subfolders."""

    def search(fs: Any, path: str) -> list[str]:
        if is_pattern(url) and not fs.isdir(path):
            found = _rasters(fs.glob(path))
        else:
            found = _rasters(fs.ls(path, detail=False)) or _rasters(fs.find(path))
        return found if is_local(url) else list(map(fs.unstrip_protocol, found))

    if not (paths := access.call(url, search)):
        raise InputError(f"There is no raster file in {url}. Check the path.")
    return [Entry(path) for path in sorted(paths)]


def _rasters(paths: list[str]) -> list[str]:
    names = {path: posixpath.basename(path) for path in paths}
    return [
        path
        for path, name in names.items()
        if suffix_of(path) in RASTER_SUFFIXES
        and not name.startswith(".")
        # An Esri grid is a folder of such files, of which this one stands for all.
        and (suffix_of(path) != ".adf" or name.lower() == "hdr.adf")
    ]
