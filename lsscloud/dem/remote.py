"""Remote files for GDAL, through rasterio's opener and lsscloud's one way of fetching.

GDAL's own /vsicurl/ logs signed URLs whole, and mixes cached blocks of a file that has been
replaced with new ones. Here GDAL chooses the ranges, and never sees a token.
"""

import atexit
import io
import posixpath
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, ContextVar
from functools import cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

import rasterio
from cachetools import LRUCache, cached
from rasterio.abc import MultiByteRangeResourceContainer

from lsscloud.errors import SourceError
from lsscloud.storage.fetching import Access, Forbidden, Missing, concurrently, is_web, suffix_of
from lsscloud.storage.formats import ARCHIVE_SUFFIXES, RASTER_SUFFIXES, sidecars_of

T = TypeVar("T")
#: fsspec's details of each file as it was first met, or None if it was not there.
Met = dict[str, dict[str, Any] | None]

_PAGE, _LARGEST_REQUEST, _KEPT_BYTES = 2**14, 2**22, 2**27
#: GDAL would read these in a great many small steps, and some not through an opener at all.
_FETCHED_WHOLE = {*RASTER_SUFFIXES, *ARCHIVE_SUFFIXES} - {".tif", ".tiff"}
_ANCHOR = (
    b'<VRTDataset rasterXSize="1" rasterYSize="1"><GeoTransform>0,2,0,0,0,2</GeoTransform>'
    b"<VRTRasterBand/></VRTDataset>"
)
_visit: ContextVar["Visit"] = ContextVar("visit")
_lock = threading.Lock()


def is_fetched_whole(url: str, info: Any) -> bool:
    """Whether GDAL is given a copy. A VRT never is, as its members lie beside it."""
    has_ranges = info.get("size") and info.get("has_ranges", True)
    return suffix_of(url) != ".vrt" and (not has_ranges or suffix_of(url) in _FETCHED_WHOLE)


class Visit:
    """One opening of the file at `url`. Visits with the same `key` share what they fetch."""

    def __init__(self, url: str, access: Access, met: Met, key: str, sidecars: bool) -> None:
        self.url, self.access, self.met, self.key, self.sidecars = url, access, met, key, sidecars
        self.opened, self.errors = set[str](), list[BaseException]()
        self.whole = cache(lambda url: _kept(key, url, None, None, access))
        #: A check to make once the last byte has come, and its outcome if it is under way.
        self.check: Callable[[], None] = lambda: None
        self.checking: Future[None] | None = None
        self._query = "".join(url.partition("?")[1:]) if is_web(url) else ""
        self._origin = "{}://{}".format(*urlsplit(url))

    def run(self, action: Callable[[str], T]) -> T:
        """``action(path)``, with a path at which GDAL finds the file."""
        if is_fetched_whole(self.url, self.met[self.url]):
            with self.access.local_copy(self.url, self.whole) as path:
                return action(path)
        with _lock:
            anchor, context = _registered()
        context, path = context.copy(), self.url.removesuffix(self._query)[len(self._origin) :]
        context.run(_visit.set, self)
        try:
            return context.run(action, f"{posixpath.dirname(anchor.name)}/{self.key}{path}")
        finally:
            if self.errors:
                raise self.errors[0]

    def guarded(self, action: Callable[[], T]) -> T | None:
        """No exception can pass through GDAL, so it waits until GDAL returns."""
        try:
            return None if self.errors else action()
        except BaseException as error:
            self.errors.append(error)
            return None

    def find(self, path: str) -> tuple[str, dict[str, Any] | None]:
        """The URL and details of a file. Of the names that GDAL tries, few are worth a request."""
        url = self._origin + path.partition(self.key)[2] + self._query
        is_member = suffix_of(self.url) == ".vrt" and suffix_of(url) in RASTER_SUFFIXES
        is_sidecar = self.sidecars and any(url in sidecars_of(each) for each in self.opened)

        def meet() -> None:
            with suppress(Missing, Forbidden):
                self.met[url] = self.access.info(url)
            self.met.setdefault(url, None)

        if url not in self.met and (is_member or is_sidecar):
            self.guarded(meet)
        return url, self.met.get(url)


@cache
def _registered() -> tuple[Any, Context]:
    """A dataset that keeps the opener registered, and the context in which rasterio finds it.

    Otherwise each file would add and remove a global handler of GDAL's while other threads read.
    """
    context = Context()
    anchor = context.run(rasterio.open, "anchor", opener=_Opener())
    atexit.register(context.run, anchor.close)
    return anchor, context


@cached(LRUCache(_KEPT_BYTES, len), key=lambda *arguments: arguments[:-1], lock=threading.Lock())
def _kept(key: str, url: str, start: int | None, end: int | None, access: Access) -> bytes:
    return access.read(url, start, end)


class _File(io.RawIOBase):
    """A header comes in pages, which are kept, and the blocks of a window all at once."""

    def __init__(self, visit: Visit, url: str, info: dict[str, Any]) -> None:
        self.visit, self.url, self.position = visit, url, 0
        is_whole = is_fetched_whole(url, info) or suffix_of(url) == ".vrt"
        self.data = visit.guarded(lambda: visit.whole(url)) if is_whole else None
        self.size = len(self.data) if self.data is not None else info.get("size") or 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    def read(self, count: int = -1) -> bytes:
        count = max(min(count, self.size - self.position), 0)
        self.visit.checking = None
        return self._fetch([self.seek(count, 1) - count], [count])[0]

    def get_byte_ranges(self, offsets: list[int], sizes: list[int]) -> list[bytes]:
        blocks, pool = self._fetch(offsets, sizes), ThreadPoolExecutor(1)
        self.visit.checking = pool.submit(self.visit.check)  # its wait passes while GDAL decodes
        pool.shutdown(wait=False)
        return blocks

    def _fetch(self, offsets: list[int], sizes: list[int]) -> list[bytes]:
        spans = [(start, start + size) for start, size in zip(offsets, sizes, strict=True)]
        return self.visit.guarded(lambda: concurrently(self._span, spans)) or [*map(bytes, sizes)]

    def _span(self, span: tuple[int, int]) -> bytes:
        (start, end), key, access = span, self.visit.key, self.visit.access
        if self.data is not None or start == end:
            data = (self.data or b"")[start:end]
        elif end - start <= _PAGE:
            pages = _cut(start - start % _PAGE, min(end - end % -_PAGE, self.size), _PAGE)
            data = b"".join(_kept(key, self.url, *page, access) for page in pages)
            data = data[start % _PAGE :][: end - start]
        else:
            parts = _cut(start, end, _LARGEST_REQUEST)
            data = b"".join(concurrently(lambda part: access.read(self.url, *part), parts))
        if len(data) != end - start:
            raise SourceError(f"{self.url} is truncated. Copy or download it again.")
        return data


def _cut(start: int, end: int, step: int) -> list[tuple[int, int]]:
    return [(at, min(at + step, end)) for at in range(start, end, step)]


class _Opener(MultiByteRangeResourceContainer):
    def open(self, path: str, mode: str = "rb", **ignored: Any) -> Any:
        if path == "anchor":
            return io.BytesIO(_ANCHOR)
        url, info = _visit.get().find(path)
        if info is None or not mode.startswith("r"):
            raise FileNotFoundError
        _visit.get().opened.add(url)
        return _File(_visit.get(), url, info)

    def isfile(self, path: str) -> bool:
        return _visit.get(None) is not None and _visit.get().find(path)[1] is not None

    def size(self, path: str) -> int:
        return self.open(path).size if self.isfile(path) else 0

    def ls(self, path: str) -> list[str]:
        return []

    def isdir(self, path: str) -> Any:
        return 0

    mtime = rm = isdir
