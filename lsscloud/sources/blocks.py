"""Decoded blocks of files, kept for the neighbouring tiles that need them too."""

import threading
from collections import OrderedDict
from concurrent.futures import Future
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from lsscloud.sources.decoding import Tally
from lsscloud.sources.fetching import REQUESTS
from lsscloud.tiling.grid import Window
from lsscloud.tiling.rasters import paste

if TYPE_CHECKING:
    from lsscloud.sources.files import RasterFile

_KEPT_CELLS = 48 * 2**20
_SOURCE_TILE_ROWS = 1300


class Blocks:
    """Each block is fetched and decoded once, by the first thread to want it, while room lasts."""

    def __init__(self, files: list["RasterFile"], tally: Tally) -> None:
        self._files, self._tally = files, tally
        # A file in strips is decoded a whole width at a time, so a row of tiles must fit.
        bands = (
            min(max(_SOURCE_TILE_ROWS, 2 * file.block[0]), 4 * file.footprint.window.height)
            * file.block[1]
            for file in files
        )
        self._room = max(_KEPT_CELLS, 2 * max(bands))
        self._kept: OrderedDict[tuple[int, Window], Future[np.ndarray]] = OrderedDict()
        self._cells = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[list["RasterFile"], Tally]]:
        return Blocks, (self._files, self._tally)

    def read(self, index: int, window: Window) -> np.ndarray:
        file = self._files[index]
        try:
            found = [(block, cells.result()) for block, cells in self.request(index, window)]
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
        return file.read(window, self._tally)

    def request(self, index: int, window: Window) -> list[tuple[Window, Future[np.ndarray]]]:
        """Start on the blocks under `window`: remote ones in the background, local ones now."""
        file, wanted, jobs = self._files[index], [], []
        with self._lock:
            for row in file.blocks(window):
                for is_kept, run in groupby(row, lambda block: (index, block) in self._kept):
                    cells = [(block, self._entry(index, block)) for block in run]
                    wanted += cells
                    jobs += [] if is_kept else [cells]
            while self._cells > self._room:
                (_, block), _ = self._kept.popitem(last=False)
                self._cells -= block.height * block.width
        for job in jobs:
            if file.is_remote:
                REQUESTS.submit(self._decode, file, job)
            else:
                self._decode(file, job)
        return wanted

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()
            self._cells = 0

    def _entry(self, index: int, block: Window) -> Future[np.ndarray]:
        if (index, block) not in self._kept:
            self._kept[index, block] = Future()
            self._cells += block.height * block.width
        self._kept.move_to_end((index, block))
        return self._kept[index, block]

    def _decode(self, file: "RasterFile", run: list[tuple[Window, Future[np.ndarray]]]) -> None:
        """Read blocks that lie side by side, and so in one range of bytes, together."""
        strip = run[0][0]._replace(width=run[-1][0].right - run[0][0].left)
        try:
            cells = file.read(strip, self._tally)
        except BaseException as error:
            for _, future in run:
                future.set_exception(error)
        else:
            for block, future in run:
                future.set_result(cells[block.within(strip)])
