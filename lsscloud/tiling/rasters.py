"""Rasters that a task can read a window of, halo included."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import dask.array as da
import numpy as np
from dask.task_spec import Task

from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.scratch import Scratch


class Raster(Protocol):
    def read(self, window: Window) -> np.ndarray:
        """The window's cells, C-contiguous, with a fill value off the grid. Do not change them."""


def paste(
    window: Window, pieces: list[tuple[Window, np.ndarray]], dtype: Any, fill: float
) -> np.ndarray:
    """Assemble `window` from arrays that do not overlap, with `fill` where none reaches.

    An array of one cell stands for its whole extent.
    """
    parts = [(window.overlap(extent), extent, cells) for extent, cells in pieces]
    out = np.empty(window.shape, dtype)
    if sum(part.size for part, _, _ in parts) < out.size:
        out.fill(fill)
    for part, extent, cells in parts:
        if 0 not in part.shape:
            out[part.within(window)] = cells if cells.size == 1 else cells[part.within(extent)]
    return out


@dataclass(frozen=True)
class ArrayRaster:
    """A raster that is in this process's memory."""

    cells: np.ndarray
    fill: float

    def read(self, window: Window) -> np.ndarray:
        whole = Window(0, 0, *self.cells.shape)
        return paste(window, [(whole, self.cells)], self.cells.dtype, self.fill)


@dataclass(frozen=True)
class Derived:
    """A cell-by-cell `function` of another raster, worked out as it is read."""

    function: Callable[[np.ndarray], np.ndarray]
    source: Raster

    def read(self, window: Window) -> np.ndarray:
        return self.function(self.source.read(window))


@dataclass(frozen=True)
class ScratchRaster:
    """A raster in scratch, one record a tile.

    The outer `rim` cells of each tile are stored a second time, so that a halo up to that width
    costs eight small reads instead of eight whole tiles. A wider halo works too, more slowly.
    A tile of one value is stored as one cell. Where the tiling has no tile, it reads as `fill`.
    """

    scratch: Scratch
    tiling: Tiling
    name: str
    dtype: Any
    fill: float
    rim: int = 0
    #: Tiles that are 0 throughout, as open sea is, and so have no record.
    zeros: Tiling | None = None

    def write(self, tile: Window, cells: np.ndarray) -> None:
        """Store a tile's `cells`, or one cell that stands for all."""
        cells = shrunk(cells.astype(self.dtype, copy=False))
        self.scratch.put(f"{self.name}/{tile.name}", {"cells": cells})
        if self.rim and tile != self.tiling.grid.window:
            strips = {
                side: cells if cells.size == 1 else cells[strip.within(tile)]
                for side, strip in self._strips(tile).items()
            }
            self.scratch.put(f"{self.name}/{tile.name}.rim", strips)

    def read(self, window: Window) -> np.ndarray:
        return self._joined(window, self._pieces(window))

    def read_shrunk(self, window: Window) -> np.ndarray:
        """The same, or one cell that stands for all if every tile there was stored so."""
        pieces = self._pieces(window)
        alike = [cells for _, cells in pieces]
        if sum(window.overlap(extent).size for extent, _ in pieces) < window.size:
            alike.append(np.full((1, 1), self.fill, self.dtype))
        if all(cells.size == 1 and cells.tobytes() == alike[0].tobytes() for cells in alike):
            return alike[0]
        return self._joined(window, pieces)

    def _pieces(self, window: Window) -> list[tuple[Window, np.ndarray]]:
        pieces, sources = [], []
        for tile in self.tiling.touching(window):
            if self.zeros is not None and tile in self.zeros:
                pieces.append((tile, np.zeros((1, 1), self.dtype)))
            else:
                sources.append(self._source(tile, window))
        records = self.scratch.get_many([key for key, _, _ in sources])
        stored = zip(sources, records, strict=True)
        return pieces + [(extent, record[part]) for (_, part, extent), record in stored]

    def _joined(self, window: Window, pieces: list[tuple[Window, np.ndarray]]) -> np.ndarray:
        if len(pieces) == 1 and pieces[0][0] == window and pieces[0][1].size == window.size:
            return pieces[0][1]
        return paste(window, pieces, self.dtype, self.fill)

    def _source(self, tile: Window, window: Window) -> tuple[str, str, Window]:
        """The key, array name and extent of the smallest stored piece that serves `window`."""
        needed = window.overlap(tile)
        if self.rim and needed != tile and tile != self.tiling.grid.window:
            for side, strip in self._strips(tile).items():
                if strip.overlap(needed) == needed:
                    return f"{self.name}/{tile.name}.rim", side, strip
        return f"{self.name}/{tile.name}", "cells", tile

    def _strips(self, tile: Window) -> dict[str, Window]:
        top, left, height, width = tile
        rows, columns = min(self.rim, height), min(self.rim, width)
        return {
            "north": Window(top, left, rows, width),
            "south": Window(top + height - rows, left, rows, width),
            "west": Window(top, left, height, columns),
            "east": Window(top, left + width - columns, height, columns),
        }


def shrunk(cells: np.ndarray) -> np.ndarray:
    """The first of 2-D `cells` alone if all have its bits, or else all of them."""
    if cells.size == 1:
        return cells
    bits = cells.view(f"u{cells.itemsize}")
    # A few rows tell most tiles apart at once.
    is_uniform = all(part.min() == part.max() for part in (bits[::64], bits))
    return cells[:1, :1].copy() if is_uniform else cells


def read_shrunk(raster: Raster, window: Window) -> np.ndarray:
    """A window's cells, or one that stands for all, at next to no cost where it was stored so."""
    if isinstance(raster, Derived):
        return raster.function(read_shrunk(raster.source, window))
    if isinstance(raster, ScratchRaster):
        return raster.read_shrunk(window)
    return shrunk(raster.read(window))


def lazy_array(
    tiling: Tiling, read: Callable[[Window], np.ndarray], dtype: Any, name: str
) -> da.Array:
    """A Dask array with one task a tile, each of which calls ``read(tile)``."""
    name, tiling = f"{name}-{uuid.uuid4().hex}", tiling.whole
    keys = [(name, *index) for index in np.ndindex(tiling.shape)]
    graph = {
        key: Task(key, _call, read, *tile) for key, tile in zip(keys, tiling.tiles, strict=True)
    }
    return da.Array(graph, name, tiling.chunks, meta=np.empty((0, 0), dtype))


def _call(read: Callable[[Window], np.ndarray], *tile: int) -> np.ndarray:
    return read(Window(*tile))
