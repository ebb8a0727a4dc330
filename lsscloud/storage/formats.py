"""Which files make up a dataset: the tiles in a folder, and the sidecars beside a file."""

import glob
import posixpath
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit

RASTER_SUFFIXES = (
    *(".tif", ".tiff", ".asc", ".flt", ".bil", ".img", ".hgt", ".dem", ".dt0", ".dt1", ".dt2"),
    *(".jp2", ".nc", ".sdat", ".rst", ".vrt", ".adf", ".xyz"),
)
ARCHIVE_SUFFIXES = (".zip", ".gz", ".tar", ".tgz")

_HEADERS = (".hdr", ".prj")
#: By a file's suffix, those that take its place in the names of its sidecars.
_INSTEAD = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id"),
    ".mif": (".mid",),
    ".gml": (".xsd",),
    ".tif": (".tfw", ".tifw", ".wld", ".prj"),
    ".tiff": (".tfw", ".tiffw", ".wld", ".prj"),
    ".jp2": (".j2w", ".wld"),
    ".png": (".pgw", ".wld"),
    ".asc": (".prj",),
    ".xyz": (".prj",),
    ".flt": _HEADERS,
    ".dem": _HEADERS,
    ".dat": _HEADERS,
    ".bsq": _HEADERS,
    ".bil": (*_HEADERS, ".blw"),
    ".img": (".hdr", ".ige"),
    ".sdat": (".sgrd", ".prj"),
    ".rst": (".rdc", ".ref"),
}
_RASTERS = {*RASTER_SUFFIXES, ".png", ".dat", ".bsq"}


def sidecars_of(url: str) -> list[str]:
    """Where the files would lie that GDAL reads with the one at `url`.

    Examples
    --------
    >>> sidecars_of("https://example.org/DEM.ASC?sig=1")[0]
    'https://example.org/DEM.PRJ?sig=1'
    """
    query = urlsplit(url).query if url.startswith(("http://", "https://")) else ""
    path = url.partition("?")[0] if query else url
    stem, suffix = posixpath.splitext(path.removesuffix(".gz"))
    kind = suffix.lower()
    names = [stem + (end.upper() if suffix.isupper() else end) for end in _INSTEAD.get(kind, ())]
    if kind in _RASTERS:
        names += [f"{path}.aux.xml", f"{path}.msk"]
    elif kind in (".gpkg", ".sqlite"):
        names.append(f"{path}-wal")
    return [f"{name}?{query}" if query else name for name in names]


def rasters_in(fs: Any, path: str) -> list[str]:
    """The rasters that match a pattern, or lie in a folder or else in its subfolders.

    XYZ text and archives count only where there is nothing better: they are often kept beside it.
    """
    if glob.has_magic(path) and not fs.isdir(path):
        # A folder that exists is meant as it is written, brackets and all.
        folder = next((up for up in map(str, PurePosixPath(path).parents) if fs.isdir(up)), "")
        return _rasters(fs.glob(glob.escape(folder) + path.removeprefix(folder)))
    return _rasters(fs.ls(path, detail=False)) or _rasters(fs.find(path))


def _rasters(paths: list[str]) -> list[str]:
    names = {path: posixpath.basename(path).lower() for path in sorted(paths)}
    shown = [
        path
        for path, name in names.items()
        # An Esri grid is a folder of such files, of which this one stands for all.
        if not name.startswith(".") and (not name.endswith(".adf") or name == "hdr.adf")
    ]
    gzipped = tuple(f"{suffix}.gz" for suffix in (*RASTER_SUFFIXES, ".tar"))
    for suffixes in (
        tuple({*RASTER_SUFFIXES} - {".xyz"}),
        (".xyz",),
        (".zip", ".tar", ".tgz", *gzipped),
    ):
        if found := [path for path in shown if names[path].endswith(suffixes)]:
            return found
    return []
