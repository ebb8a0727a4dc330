"""Decoded blocks of files, kept for the neighbouring tiles that need them too."""

import threading
from collections import OrderedDict
from concurrent.futures import Future
from typing import TYPE_CHECKING

import numpy as np

from lsscloud.dem.decoding import LowCells
from lsscloud.storage.fetching import REQUESTS
from lsscloud.tiling.grid import Window
from lsscloud.tiling.rasters import paste

if TYPE_CHECKING:
    from lsscloud.dem.files import RasterFile

#: A file's index, and one of its blocks.
Block = tuple[int, Window]

#: A request for blocks that lie side by side ends after about this many columns.
_REQUEST_COLUMNS = 2048
_KEPT_CELLS = 48 * 2**20
_SOURCE_TILE_ROWS = 1300


class Blocks:
    """Each block is fetched and decoded once, by the first thread to want it, while room lasts."""

    def __init__(self, files: list["RasterFile"], low_cells: LowCells) -> None:
        self._files, self._low_cells = files, low_cells
        # A file in strips is decoded a whole width at a time, so a row of tiles must fit.
        bands = (
            min(max(_SOURCE_TILE_ROWS, 2 * file.block[0]), 4 * file.footprint.window.height)
            * file.block[1]
            for file in files
        )
        self._room = max(_KEPT_CELLS, 2 * max(bands))
        self._kept: OrderedDict[Block, Future[np.ndarray]] = OrderedDict()
        self._cells = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[list["RasterFile"], LowCells]]:
        return Blocks, (self._files, self._low_cells)

    def read(self, index: int, window: Window) -> np.ndarray:
        file = self._files[index]
        try:
            found = [(block, cells.result()) for block, cells in self._request(index, window)]
        except BaseException:
            self.clear()  # so that a later try does not meet the same failure
            raise
        if len(found) == 1:
            return found[0][1][window.within(found[0][0])]
        return paste(window, found, file.decoding.meaning.dtype, np.nan)

    def read_once(self, index: int, window: Window) -> np.ndarray:
        """The same for a window that no other overlaps: whole local blocks need no keeping."""
        file = self._files[index]
        if file.is_remote or file.whole_blocks(window) != window:
            return self.read(index, window)
        return file.read(window, self._low_cells)

    def download(self, blocks: list[Block]) -> list[np.ndarray]:
        """Fetch sorted `blocks` all at once, and keep none."""
        futures: dict[Block, Future[np.ndarray]] = {block: Future() for block in blocks}
        for run in _runs(blocks):
            self._start(run, [futures[block] for block in run])
        return [future.result() for future in futures.values()]

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()
            self._cells = 0

    def _request(self, index: int, window: Window) -> list[tuple[Window, Future[np.ndarray]]]:
        """Start on those of the blocks under `window` that are not kept."""
        blocks = sorted((index, block) for block in self._files[index].blocks(window))
        with self._lock:
            new = [block for block in blocks if block not in self._kept]
            self._cells += sum(block.size for _, block in new)
            futures = {block: self._kept.pop(block, Future()) for block in blocks}
            self._kept.update(futures)
            while self._cells > self._room:
                self._cells -= self._kept.popitem(last=False)[0][1].size
        for run in _runs(new):
            self._start(run, [futures[block] for block in run])
        return [(block, future) for (_, block), future in futures.items()]

    def _start(self, run: list[Block], futures: list[Future[np.ndarray]]) -> None:
        """Decode a run of blocks: a remote one in the background, a local one now."""
        (index, first), (_, last) = run[0], run[-1]
        file, strip = self._files[index], first._replace(width=last.right - first.left)

        def decode() -> None:
            try:
                cells = file.read(strip, self._low_cells)
            except BaseException as error:
                for future in futures:
                    future.set_exception(error)
            else:
                for (_, block), future in zip(run, futures, strict=True):
                    future.set_result(cells[block.within(strip)])

        if file.is_remote:
            REQUESTS.submit(decode)
        else:
            decode()


def _runs(blocks: list[Block]) -> list[list[Block]]:
    """Sorted blocks in runs that lie side by side, and so in one range of bytes."""
    runs: list[list[Block]] = []
    for index, block in blocks:
        if runs and runs[-1][0][0] == index:
            first, last = runs[-1][0][1], runs[-1][-1][1]
            is_next = (block.top, block.left) == (last.top, last.right)
            if is_next and block.left - first.left < _REQUEST_COLUMNS:
                runs[-1].append((index, block))
                continue
        runs.append([(index, block)])
    return runs
