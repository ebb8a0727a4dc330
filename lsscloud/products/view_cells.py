"""Blocks of a run's cells at any scale, read from the chunks under them and no others."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from cachetools import LRUCache, cached

from lsscloud.kernels.shrinking import FACTOR
from lsscloud.products.report_map import cell_codes, relief
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.publish.cube import StoredRaster, open_cube
from lsscloud.publish.overview import read_overview
from lsscloud.storage.fetching import concurrently
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.rasters import Raster, paste

#: Cells along a side of what the page asks for at once.
BLOCK = 512
_SMALL_ENOUGH = 256
_CACHE_BYTES = 96 * 2**20


@cached(LRUCache(_CACHE_BYTES, lambda piece: piece[1].nbytes), condition=threading.Condition())
def _chunk(stored: StoredRaster, top: int, left: int) -> tuple[Window, np.ndarray]:
    return stored.pieces(Window(top, left, 1, 1))[0]


@dataclass(frozen=True)
class _Remembered:
    """A `Raster` whose latest chunks stay in memory."""

    stored: StoredRaster

    def read(self, window: Window) -> np.ndarray:
        stored, (height, width) = self.stored, self.stored.chunks
        inside = window.overlap(Window(0, 0, *stored.shape))
        corners = [
            (top, left)
            for top in range(inside.top // height * height, inside.bottom, height)
            for left in range(inside.left // width * width, inside.right, width)
            if inside.size
        ]
        pieces = concurrently(lambda corner: _chunk(stored, *corner), corners)
        return paste(window, pieces, stored.dtype, stored.fill)


def _remembered(rasters: Mapping[str, Raster]) -> dict[str, Raster]:
    return {k: _Remembered(v) if isinstance(v, StoredRaster) else v for k, v in rasters.items()}


class Cells:
    """The cube at `url`, whose overview groups are `levels`."""

    def __init__(
        self,
        url: str,
        levels: list[str],
        contents: Contents,
        grid: Grid,
        rasters: Mapping[str, Raster],
    ) -> None:
        self.contents, self.grid, self.rasters = contents, grid, _remembered(rasters)
        self._urls = {int(level): f"{url}/{level}" for level in levels}
        self._level = cached({}, condition=threading.Condition())(self._open_level)
        #: How many cells a side each scale puts in one square.
        self.factors = [1]
        while max(grid.shape) > _SMALL_ENOUGH * self.factors[-1]:
            self.factors.append(FACTOR * self.factors[-1])

    def block(self, scored: ScoredMap, factor: int, row: int, column: int) -> bytes | None:
        """The `cell_codes` and then the `relief` of a block, or None if there is no such block."""
        if factor not in self.factors:
            return None
        grid, (height, width) = self.grid, (-(-size // factor) for size in self.grid.shape)
        grid = replace(grid, dx=grid.dx * factor, dy=grid.dy * factor, height=height, width=width)
        window = Window(row * BLOCK, column * BLOCK, BLOCK, BLOCK).overlap(grid.window)
        if not window.size:
            return None
        marks = [*self.contents.with_role("cover"), *self.contents.with_role("caution")]
        names = ["elevation", scored.classes, *(layer.name for layer in marks)]
        layers = self._read([*names, *filter(None, [scored.applicability])], factor, window)
        codes = cell_codes(self.contents, scored, layers)
        return codes.tobytes() + relief(layers["elevation"], grid).tobytes()

    def _read(self, names: list[str], factor: int, window: Window) -> dict[str, np.ndarray]:
        if factor > 1 and factor not in self._urls:
            # Format 1 has no overviews of classes, so they are made from the cells.
            layers = [self.contents.layers[name] for name in names]
            cells = Window(*(factor * at for at in window))
            return read_overview(self.grid, layers, self.rasters, factor, cells).layers
        rasters = self.rasters if factor == 1 else self._level(factor)
        found = concurrently(lambda name: rasters[name].read(window), names)
        return dict(zip(names, found, strict=True))

    def _open_level(self, factor: int) -> dict[str, Raster]:
        return _remembered(open_cube(self._urls[factor])[1])
