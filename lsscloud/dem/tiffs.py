"""Windows of a remote TIFF, fetched exactly and shown to GDAL as a sparse file in memory.

GDAL never touches the network. So one set of credentials and retries serves every kind of URL,
no token enters GDAL's caches or messages, and a transfer that fails cannot read as a hole.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from PIL import TiffImagePlugin as tiff
from rasterio import MemoryFile

from lsscloud.errors import SourceError
from lsscloud.storage.fetching import Access
from lsscloud.tiling.grid import Window

_PAGE = 8192
#: Blocks this close come in one request. It also covers the markers around a COG's blocks.
_GAP = 64
_SUBFILE_TYPE, _OVERVIEW = 254, 1
_REGION = (
    "<SubfileRegion><Filename>{}</Filename><SourceOffset>{}</SourceOffset><DestinationOffset>{}"
    "</DestinationOffset><RegionLength>{}</RegionLength></SubfileRegion>"
)


class NotSeekable(Exception):
    """The file is no TIFF, or its server sends only whole files."""


class _Image(NamedTuple):
    """The full-resolution image or its mask. Arrays are by plane, row and column of blocks."""

    block: tuple[int, int]
    starts: np.ndarray
    sizes: np.ndarray


class RemoteTiff:
    def __init__(self, url: str, access: Access, size: int) -> None:
        self.url, self.access, self.size = url, access, size
        first = access.read(url, 0, min(_PAGE, size))
        if len(first) > _PAGE or first[:4] not in (b"II*\0", b"MM\0*", b"II+\0"):
            raise NotSeekable
        header = _Pages(self, first)
        try:
            self.images = list(self._images(header))
        except (KeyError, ValueError):
            raise SourceError(f"{url} is truncated or damaged. Copy it again.") from None
        self._starts = sorted(header.pages)
        self._header = b"".join(header.pages[start] for start in self._starts)
        self._known = next(at for at in range(0, size + _PAGE, _PAGE) if at not in header.pages)

    @contextmanager
    def view(self, window: Window | None = None) -> Iterator[str]:
        """A path at which GDAL finds the header, and the blocks under `window`."""
        spans = [] if window is None else self._spans(window)
        blocks = b"".join(self.fetch(start, end) for start, end in spans)
        pages = _merged([(start, min(start + _PAGE, self.size)) for start in self._starts], 0)
        with MemoryFile(self._header) as header, MemoryFile(blocks or b" ") as body:
            regions = ""
            for file, extents in ((header, pages), (body, spans)):
                offset = 0
                for start, end in extents:
                    regions += _REGION.format(file.name, offset, start, end - start)
                    offset += end - start
            layout = f"<VSISparseFile><Length>{self.size}</Length>{regions}</VSISparseFile>"
            with MemoryFile(layout.encode(), ext=".xml") as sparse:
                yield f"/vsisparse/{sparse.name}"

    def fetch(self, start: int, end: int) -> bytes:
        def whole_range(fs: Any, path: str) -> bytes:
            if len(data := fs.cat_file(path, start=start, end=end)) != end - start:
                raise OSError(f"{len(data)} bytes came instead of {end - start}")
            return data

        if end > self.size:
            raise SourceError(f"{self.url} is truncated. Copy or download it again.")
        return self.access.call(self.url, whole_range)

    def _spans(self, window: Window) -> list[tuple[int, int]]:
        spans = []
        for (height, width), starts, sizes in self.images:
            rows = slice(window.top // height, -(-window.bottom // height))
            columns = slice(window.left // width, -(-window.right // width))
            for start, size in zip(
                starts[:, rows, columns].ravel().tolist(),
                sizes[:, rows, columns].ravel().tolist(),
                strict=True,
            ):
                if size and start + size > self._known:
                    spans.append((max(start, self._known), start + size))
        return _merged(spans, _GAP)

    def _images(self, header: "_Pages") -> Iterator[_Image]:
        magic = header.read(16)
        directory, seen = tiff.ImageFileDirectory_v2(magic if magic[2] == 43 else magic[:8]), set()
        while directory.next and directory.next not in seen:
            seen.add(header.seek(directory.next))
            directory.load(header)  # type: ignore[arg-type]
            if directory.get(_SUBFILE_TYPE, 0) & _OVERVIEW:
                continue
            height, width = directory[tiff.IMAGELENGTH], directory[tiff.IMAGEWIDTH]
            if tiff.TILEOFFSETS in directory:
                block = directory[tiff.TILELENGTH], directory[tiff.TILEWIDTH]
                tags = tiff.TILEOFFSETS, tiff.TILEBYTECOUNTS
            else:
                block = min(directory.get(tiff.ROWSPERSTRIP, height), height), width
                tags = tiff.STRIPOFFSETS, tiff.STRIPBYTECOUNTS
            shape = -1, -(-height // block[0]), -(-width // block[1])
            yield _Image(block, *(np.reshape(directory[tag], shape) for tag in tags))


class _Pages(io.RawIOBase):
    """A file that remembers the pages read from it: after parsing, these are the header."""

    def __init__(self, file: RemoteTiff, first: bytes) -> None:
        self.file, self.pages, self.position = file, {0: first}, 0

    def tell(self) -> int:
        return self.position

    def seek(self, position: int, whence: int = 0) -> int:
        self.position = position + (0, self.position, self.file.size)[whence]
        return self.position

    def read(self, count: int = -1) -> bytes:
        start, self.position = self.position, self.position + count
        wanted = range(start // _PAGE * _PAGE, self.position, _PAGE)
        missing = [page for page in wanted if page not in self.pages]
        if missing or self.position > self.file.size:
            end = max(min(wanted[-1] + _PAGE, self.file.size), self.position)
            data = self.file.fetch(min(missing, default=start), end)
            self.pages |= {at: data[at - missing[0] : at - missing[0] + _PAGE] for at in missing}
        return b"".join(self.pages[page] for page in wanted)[start % _PAGE :][:count]


def _merged(spans: list[tuple[int, int]], gap: int) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + gap:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
