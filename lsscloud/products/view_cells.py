"""Blocks of a run's cells at any scale, read from the chunks under them and no others."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from lsscloud.kernels.shrinking import FACTOR
from lsscloud.products.report_map import cell_codes, relief
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.publish.cube import StoredRaster, damaged
from lsscloud.publish.overview import read_overview
from lsscloud.storage.fetching import concurrently
from lsscloud.storage.folders import Folder
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.rasters import Raster

#: Cells along a side of what the page asks for at once.
BLOCK = 512
_SMALL_ENOUGH = 256
_CACHE_BYTES = 24 * 2**20


class _Remembering(Folder):
    """A folder whose latest chunks stay in memory as they are stored, which is compressed."""

    def read_many(self, names: list[str]) -> list[bytes | None]:
        return concurrently(self._read_once, names)

    @cached(LRUCache(_CACHE_BYTES, len), condition=threading.Condition())
    def _read_once(self, name: str) -> bytes:
        return self.read(name) or b""


def _moved(rasters: Mapping[str, Raster], folder: Folder, **layout: Any) -> dict[str, Raster]:
    return {
        name: replace(one, folder=folder, **layout) if isinstance(one, StoredRaster) else one
        for name, one in rasters.items()
    }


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
        self.contents, self.grid, self.rasters = contents, grid, _moved(rasters, _Remembering(url))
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
        """A level's layers differ from the cube's only in these, which one request gives."""
        folder = _Remembering(self._urls[factor])
        try:
            array = folder.read_json("elevation/zarr.json") or {}
            shape, chunks = array["shape"], array["chunk_grid"]["configuration"]["chunk_shape"]
        except (KeyError, TypeError):
            raise damaged(f"The overview {folder.url}") from None
        return _moved(self.rasters, folder, shape=tuple(shape), chunks=tuple(chunks))
