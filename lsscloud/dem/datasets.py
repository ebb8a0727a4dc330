"""Opening a file with GDAL, wherever it lies and however it is packed."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import rasterio
from rasterio.errors import RasterioError
from rasterio.session import DummySession

from lsscloud.dem.remote import Visit, is_fetched_whole
from lsscloud.errors import SourceError
from lsscloud.storage.fetching import (
    Access,
    Missing,
    concurrently,
    is_local,
    stamp_of,
    suffix_of,
)
from lsscloud.storage.identity import SourceChanged

T = TypeVar("T")

#: Another library may have left any of these set otherwise, in the process or in one thread.
_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "FALSE",
    "GDAL_PAM_ENABLED": "YES",
    "GDAL_NUM_THREADS": "1",
    "GDAL_MAX_RAW_BLOCK_CACHE_SIZE": str(2**28),
    "GTIFF_REPORT_COMPD_CS": "YES",
    "GTIFF_POINT_GEO_IGNORE": "NO",
    "GTIFF_HONOUR_NEGATIVE_SCALEY": "NO",
    "GTIFF_IGNORE_READ_ERRORS": "NO",
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",
    "CPL_VSIL_GZIP_SAVE_INFO": "NO",
}
_TIFF_SETTINGS = _SETTINGS | {
    # Listing a folder of many tiles at each opening would take quadratic time.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    "GDAL_GEOREF_SOURCES": "PAM,INTERNAL,TABFILE,WORLDFILE",
}


class CellsOnly(rasterio.DatasetReader):
    """Skips the CRS, which is three quarters of the time that it takes to open a small tile."""

    def read_crs(self) -> None:
        return None


@dataclass
class Dataset:
    """Opens a raster afresh for each use, as GDAL's handles cannot be shared between threads."""

    url: str
    #: Its name in a zip or tar archive.
    member: str | None
    access: Access
    #: New for each opening of a source.
    key: str
    has_sidecars: bool
    #: What stands before and after the path in GDAL's name for one variable of several.
    variable: tuple[str, str] = ("", "")
    #: The details of each file behind it, as they were when it was first met.
    met: dict[str, Any] = field(default_factory=dict)

    def meet(self, urls: Iterable[str]) -> None:
        self.met |= {url: self._details(url) for url in urls if url not in self.met}

    @property
    def is_fetched_whole(self) -> bool:
        return not is_local(self.url) and is_fetched_whole(self.url, self.met[self.url])

    def fetch_whole(self) -> bool:
        """Fetch a remote file whole from now on, and say whether that is a change."""
        before = self.is_fetched_whole
        self.met[self.url]["has_ranges"] = False
        return self.is_fetched_whole != before

    def use(self, action: Callable[[Any], T], reader: type = rasterio.DatasetReader) -> T:
        """``action(dataset)``, for its header."""
        return self._visit(action, reader, None)

    def read(self, action: Callable[[Any], T]) -> T:
        """``action(dataset)``, for cells, with proof that they belong with those read before."""
        return self._visit(action, CellsOnly, self._require_unchanged)

    def _visit(self, action: Callable[[Any], T], reader: type, check: Any) -> T:
        visit = None
        try:
            if is_local(self.url):
                return self._use(action, reader, self.url)
            visit = Visit(self.url, self.access, self.met, self.key, self.has_sidecars)
            visit.check = check or visit.check
            return visit.run(lambda path: self._use(action, reader, path))
        finally:  # a file that was replaced may also seem damaged
            if visit and visit.checking:
                visit.checking.result()
            elif check:
                check()

    def _require_unchanged(self) -> None:
        def check(url: str) -> None:
            with suppress(Missing):
                then, now = self.met[url], self._details(url)
                if (then.get("size"), stamp_of(then)) == (now.get("size"), stamp_of(now)):
                    return
            raise SourceChanged(
                f"{url} changed while it was being read, so the result could mix the old and the "
                "new. Run again once it is complete."
            )

        urls = [url for url, details in list(self.met.items()) if details]
        list(map(check, urls)) if is_local(self.url) else concurrently(check, urls)

    def _details(self, url: str) -> dict[str, Any]:
        with suppress(OSError):  # thousands of tiles would feel the way through fsspec
            if is_local(url):
                return {"size": (found := os.stat(url)).st_size, "mtime": found.st_mtime_ns}
        return self.access.info(url)

    def _use(self, action: Callable[[Any], T], reader: type, path: str) -> T:
        suffix, inner = suffix_of(self.url), path
        if self.member is not None:
            inner = f"/vsi{'zip' if suffix == '.zip' else 'tar'}/{{{path}}}/{self.member}"
        elif suffix == ".gz":
            inner = f"/vsigzip/{path}"
        settings = _TIFF_SETTINGS if suffix in (".tif", ".tiff") else _SETTINGS
        try:
            with (
                rasterio.Env(session=DummySession(), **settings),
                reader(inner.join(self.variable)) as dataset,
            ):
                return action(dataset)
        except RasterioError as error:
            cause = str(error.__cause__ or error).replace(path, "the file")
            raise SourceError(
                f"{self.url} is truncated, damaged or not a raster ({cause.rstrip('.')}). "
                "Copy or download it again."
            ) from None
