"""One identity for every input, from the files that are really read.

Small files count by content, so that a copy or `touch` changes nothing. Others count by their size
and their date or ETag.
"""

import glob
import json
import os
import posixpath
import re
import sqlite3
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urljoin
from xml.etree import ElementTree

import xxhash
from dask.base import tokenize

from lsscloud.errors import SourceChanged, SourceError
from lsscloud.storage.fetching import (
    Access,
    Forbidden,
    Missing,
    absolute,
    is_local,
    is_web,
    stamp_of,
    suffix_of,
)
from lsscloud.storage.formats import RASTER_SUFFIXES, rasters_in, sidecars_of

#: How many bytes of one input are read to identify it, smallest files first.
LOCAL_BYTES, REMOTE_BYTES = 2**28, 2**24
#: A run may need only a corner of a remote raster, so a larger one is not fetched for this.
_REMOTE_RASTER_BYTES = 2**18
#: What one more file costs, in bytes.
_LOCAL_OPENING, _REMOTE_OPENING = 2**12, 2**20
_AT_ONCE, _WORTH_LISTING = 16, 8
#: A folder that holds one of these is one dataset, of which any file may be read.
_WHOLE_FOLDERS = {"zarr.json", ".zgroup", "gdb", "hdr.adf", "_metadata"}
_VRT_SOURCES = ("SourceFilename", "SourceDataset", "SrcDataSource")
_GDAL_URLS = {"/vsicurl/": "", "/vsis3/": "s3://", "/vsigs/": "gs://", "/vsiaz/": "az://"}

#: The true name of each file in a folder, and its details if they came with the list.
_Listing = dict[str, tuple[str, dict[str, Any] | None]]


class _File(NamedTuple):
    size: int | None
    #: None where the server states neither a date nor an ETag.
    stamp: str | None


@dataclass(frozen=True)
class Inputs:
    """What some paths, URLs and objects held at one moment."""

    #: The same for the same content, wherever it lies.
    digest: str
    _groups: list[list[str]] = field(repr=False)
    _versions: dict[str, str | None] = field(repr=False)
    _finder: "_Finder" = field(repr=False)

    @classmethod
    def of(cls, source: Any, access: Access | None = None, sidecars: bool = True) -> "Inputs":
        """Identify a path, URL, pattern, folder, keyword or object, or lists of them.

        The paths of one list share what may be read of an input, as the tiles of a DEM should.
        """
        finder = _Finder(access or Access(), sidecars)
        groups: list[list[str]] = []
        versions: dict[str, str | None] = {}

        def content(item: Any) -> Any:
            if isinstance(item, list | tuple) and not all(map(_is_path, item)):
                return [content(member) for member in item]
            if not isinstance(item, list | tuple) and not _is_path(item):
                is_frame = hasattr(item, "to_wkb") and hasattr(item, "crs")
                return tokenize(item.to_wkb(), str(item.crs)) if is_frame else tokenize(item)
            groups.append([absolute(path) for path in ([item] if _is_path(item) else item)])
            versions.update(found := finder.versions(groups[-1]))
            # With nothing to go by, a file must count as changed every time.
            known = [version or os.urandom(8).hex() for version in found.values()]
            return known or [posixpath.basename(keyword) for keyword in groups[-1]]

        digest = xxhash.xxh3_64_hexdigest(json.dumps(content(source)).encode())
        return cls(digest, groups, versions, finder)

    def require_unchanged(self) -> None:
        """Raise `SourceChanged` if a file has changed, come or gone since."""
        now: dict[str, str | None] = {}
        for group in self._groups:
            now |= self._finder.versions(group)
        for url in now | self._versions:
            if now.get(url, "") != self._versions.get(url, ""):
                raise SourceChanged(
                    f"{url} changed while it was being read, so the result could mix the old and "
                    "the new. Run again once it is complete."
                )


def content_of(source: Any) -> str:
    """Text that changes when an input does. `source` is anything that `Inputs.of` takes."""
    return Inputs.of(source).digest


@dataclass(frozen=True)
class _Finder:
    access: Access
    sidecars: bool

    def versions(self, urls: list[str]) -> dict[str, str | None]:
        """The version of each file behind `urls`. What is missing is for its reader to report."""
        files: dict[str, _File] = {}
        seen: set[str] = set()
        listings: dict[str, _Listing | None] = {}
        while urls := [url for url in dict.fromkeys(urls) if url not in seen]:
            seen.update(urls)
            for folder, count in Counter(map(_folder_of, urls)).items():
                if folder not in listings and (is_local(folder) or count >= _WORTH_LISTING):
                    listings[folder] = self._listing(folder)
            found, urls = zip(urls, _each(partial(self._look, listings), urls), strict=True), []
            for url, (file, members) in found:
                urls += members
                if file is not None:
                    files[url] = file

        small = set(_smallest(files))
        versions = dict(zip(small, _each(self._hash, list(small)), strict=True))
        return {
            url: versions[url] if url in small else stamp and f"{size}-{stamp}"
            for url, (size, stamp) in files.items()
            if versions.get(url) != ""
            and not (url.endswith("-wal") and is_local(url) and url[:-4] in small)
        }

    def _listing(self, folder: str) -> _Listing | None:
        def listed(fs: Any, path: str) -> _Listing:
            if is_local(folder):
                return {name.lower(): (name, None) for name in os.listdir(path or "/")}
            named = {posixpath.basename(info["name"]): info for info in fs.ls(path, detail=True)}
            return {name: (name, info) for name, info in named.items()}

        with suppress(SourceError):
            return None if is_web(folder) else self.access.call(f"{folder}/", listed)
        return None

    def _look(self, listings: dict[str, Any], url: str) -> tuple[_File | None, list[str]]:
        """The file at `url`, if it is one, and whatever else it stands for."""
        folder, _, name = url.rpartition("/")
        listing = listings.get(folder)
        try:
            info = (listing or {}).get(name, (name, None))[1] or self._info(url)
        except (Missing, Forbidden):
            is_pattern = not is_web(url) and glob.has_magic(url)
            return None, self._listed(url, rasters_in) if is_pattern else []
        if info["type"] == "directory":
            return None, self._listed(url, _dataset_files)
        stamp = stamp_of(info)
        members = _vrt_members(url, self.access.read(url)) if suffix_of(url) == ".vrt" else []
        if name.lower() == "hdr.adf" and not is_web(url):
            members.append(folder)
        for sidecar in sidecars_of(url) if self.sidecars else ():
            # On a disk, GDAL finds a sidecar whatever its case.
            key = (
                sidecar[len(folder) + 1 :].lower() if is_local(url) else sidecar[len(folder) + 1 :]
            )
            if listing is None or key in listing:
                members.append(sidecar if listing is None else f"{folder}/{listing[key][0]}")
        # SQLite keeps an empty log while any program has the file open.
        is_idle = url.endswith("-wal") and not info.get("size")
        return None if is_idle else _File(info.get("size"), stamp), members

    def _listed(self, url: str, search: Callable[[Any, str], list[str]]) -> list[str]:
        def urls(fs: Any, path: str) -> list[str]:
            return [p if is_local(url) else fs.unstrip_protocol(p) for p in search(fs, path)]

        return self.access.call(url, urls)

    def _info(self, url: str) -> dict[str, Any]:
        with suppress(OSError, ValueError):  # thousands of tiles would feel the way through fsspec
            if is_local(url) and stat.S_ISREG((found := os.stat(url)).st_mode):
                return {"type": "file", "size": found.st_size, "mtime": found.st_mtime_ns}
        return self.access.info(url)

    def _hash(self, url: str) -> str:
        """A digest of what the file says; empty if it says nothing."""
        if is_local(url) and os.path.exists(f"{url}-wal"):
            # The database as SQLite sees it stays the same when its log is folded into it.
            address = f"{Path(url).as_uri()}?mode=ro"
            with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
                return xxhash.xxh3_64_hexdigest(database.serialize())
        if is_local(url) and not url.endswith(".aux.xml"):
            with suppress(OSError):
                return _hash_in_pieces(url)
        data = self.access.read(url)
        if url.partition("?")[0].endswith(".aux.xml") and not (data := _meaning_of(data)):
            return ""
        return xxhash.xxh3_64_hexdigest(data)


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _each(function: Callable[[str], Any], urls: list[str]) -> list[Any]:
    if all(map(is_local, urls)):
        return list(map(function, urls))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(function, urls))


def _folder_of(url: str) -> str:
    return url.rpartition("/")[0]


def _dataset_files(fs: Any, folder: str) -> list[str]:
    paths = sorted(fs.ls(folder, detail=False))
    names = {posixpath.basename(path).lower() for path in paths}
    if names & _WHOLE_FOLDERS or suffix_of(folder) in (".zarr", ".gdb", ".parquet"):
        return [path for path in sorted(fs.find(folder)) if not path.endswith(".lock")]
    return rasters_in(fs, folder) + [path for path in paths if suffix_of(path) == ".shp"]


def _smallest(files: dict[str, _File]) -> Iterator[str]:
    """The files that count by content. Statistics that come and go must not change which."""
    spent = 0.0
    for url in sorted(files, key=lambda url: files[url].size or 0):
        size, stamp = files[url]
        if url.partition("?")[0].endswith(".aux.xml"):
            yield url
        elif size is not None and not url.endswith("-wal"):
            if is_local(url):
                spent += (size + _LOCAL_OPENING) / LOCAL_BYTES
            elif stamp and size > _REMOTE_RASTER_BYTES and suffix_of(url) in RASTER_SUFFIXES:
                continue
            else:
                spent += (size + _REMOTE_OPENING) / REMOTE_BYTES
            if spent <= 1 or (stamp is None and size <= LOCAL_BYTES):
                yield url


def _hash_in_pieces(path: str) -> str:
    digest = xxhash.xxh3_64()
    with open(path, "rb", buffering=0) as file:
        while piece := file.read(2**18):
            digest.update(piece)
    return digest.hexdigest()


def _meaning_of(data: bytes) -> bytes:
    """An ``.aux.xml`` without the statistics that a GIS saves there on merely showing the file."""
    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError:
        return data
    kept = [
        repr((element.tag, sorted(element.items()), text))
        for element in _outside_statistics([root])
        if (text := (element.text or "").strip()) or element.tag == "GCP"
    ]
    return "".join(kept).encode()


def _outside_statistics(elements: Iterable[ElementTree.Element]) -> Iterator[ElementTree.Element]:
    waiting = list(elements)
    while waiting:
        element = waiting.pop()
        if not (
            element.tag == "Histograms"
            or element.get("domain") in ("IMAGE_STRUCTURE", "Esri")
            or element.get("key", "").startswith("STATISTICS_")
        ):
            yield element
            waiting += element


def _vrt_members(url: str, data: bytes) -> list[str]:
    try:
        elements = [e for e in ElementTree.fromstring(data).iter() if e.tag in _VRT_SOURCES]
    except ElementTree.ParseError:
        return []
    members = []
    for element in elements:
        # A subdataset is NETCDF:"file":name, and a member of an archive /vsizip/file.zip/name.
        name = re.sub(r'^\w+:"(.*)".*', r"\1", (element.text or "").strip())
        name = re.sub(r"(?i)^/vsi(?:zip|gzip|tar)/\{?(.*?\.(?:zip|gz|tar|tgz))\b.*", r"\1", name)
        for prefix, protocol in _GDAL_URLS.items():
            name = protocol + name.removeprefix(prefix) if name.startswith(prefix) else name
        if is_local(name) and element.get("relativeToVRT") == "1":
            folder = posixpath.dirname(url)
            name = urljoin(url, name) if is_web(url) else posixpath.join(folder, name)
        members.append(os.path.abspath(name) if is_local(name) else name)
    return members
