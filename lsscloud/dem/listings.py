"""The files that make up a source, before any of them is opened."""

import glob
import posixpath
import tarfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from typing import Any

import fsspec

from lsscloud.errors import InputError, SourceError, nearest
from lsscloud.storage.fetching import Access, Forbidden, Missing, is_local, is_web, suffix_of
from lsscloud.storage.formats import RASTER_SUFFIXES, rasters_in, sidecars_of


@dataclass(frozen=True)
class Entry:
    """A file, and what a catalog says of it. That counts only where its header is silent."""

    url: str
    date: str = ""
    crs: str | None = None
    #: Any of nodata, scale, offset and unit.
    band: dict[str, Any] = field(default_factory=dict)
    #: The STAC item that lists the file.
    item: dict[str, Any] | None = None
    #: The raster's name, where the file is an archive, and the text of its sidecars there.
    member: str | None = None
    beside: list[str] = field(default_factory=list)


def is_pattern(url: str) -> bool:
    return not is_web(url) and glob.has_magic(url)


def tiles_in(url: str, access: Access) -> list[Entry]:
    """The rasters that match a pattern, or lie in a folder or else in its subfolders."""

    def search(fs: Any, path: str) -> list[str]:
        found = rasters_in(fs, path)
        return found if is_local(url) or is_web(url) else list(map(fs.unstrip_protocol, found))

    if not (paths := access.call(url, search)):
        raise InputError(f"There is no raster file in {url}. Check the path.")
    return [Entry(path) for path in sorted(paths)]


def unpacked(entry: Entry, access: Access, pattern: str | None) -> list[Entry]:
    """The rasters in a zip or tar archive whose names match `pattern`, or else the entry itself."""
    is_tar = entry.url.partition("?")[0].lower().endswith((".tar", ".tar.gz", ".tgz"))
    if not is_tar and suffix_of(entry.url) != ".zip":
        return [entry]

    def members(fs: Any, path: str) -> list[Entry]:
        with fs.open(path) as file:
            try:
                archive = fsspec.filesystem("tar" if is_tar else "zip", fo=file)
                names = rasters_in(archive, "")
            except (zipfile.BadZipFile, tarfile.TarError, EOFError):
                raise SourceError(f"{entry.url} is truncated or damaged. Copy it again.") from None
            return [
                replace(
                    entry,
                    member=posixpath.normpath(name),
                    beside=text_beside(name, archive.cat_file),
                )
                for name in names
                if suffix_of(name) in RASTER_SUFFIXES
                and (entry.item or fnmatch(posixpath.basename(name), pattern or "*"))
            ]

    return access.call(entry.url, members)


def text_beside(url: str, read: Callable[[str], bytes]) -> list[str]:
    """What those sidecars say that may state a raster's CRS or the unit of its heights."""
    urls = [each for each in sidecars_of(url) if suffix_of(each) in (".prj", ".sgrd", ".hdr")]
    if not is_web(url):  # a text grid may have any suffix
        urls = list(dict.fromkeys([*urls, f"{posixpath.splitext(url)[0]}.prj"]))
    if suffix_of(url) == ".adf":
        urls.append(
            posixpath.join(posixpath.dirname(url), "PRJ.ADF" if url.endswith("F") else "prj.adf")
        )
    texts = []
    for each in urls:
        with suppress(Missing, Forbidden, KeyError, FileNotFoundError):
            texts.append(read(each).decode("latin-1"))
    return texts


def choose_name(names: list[str], source: str, wanted: str | None) -> str:
    """The variable that holds the raster: the one named, the only one, or ``elevation``."""
    wanted = wanted or (names[0] if len(names) == 1 else "elevation")
    if wanted not in names:
        raise InputError(
            f"{source} has no raster {wanted!r}. Name one with --asset. {nearest(wanted, names)}"
        )
    return wanted
