"""A run at the size of a picture, gathered as its tiles are written or read."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lsscloud.layers.protocol import Layer
from lsscloud.publish.coarsening import blocks_of, of_severity, takes_worst, worst
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.scratch import Record
from lsscloud.tiling.streaming import stream

_MOST_CELLS, _LONGEST_SIDE = 2_500_000, 4096
_SAMPLED = ("elevation", "slope_unit")


@dataclass(frozen=True)
class Overview:
    """Layers on a coarser `grid`, each cell of which stands for a block of `stride` a side.

    Classes, applicability, cautions and covers take the block's worst cell. `elevation` and
    `slope_unit` take its north-western one.
    """

    grid: Grid
    stride: int
    layers: dict[str, np.ndarray]

    @classmethod
    def join(
        cls,
        grid: Grid,
        layers: Iterable[Layer],
        summaries: Iterable[Record],
        stride: int | None = None,
        window: Window | None = None,
    ) -> "Overview":
        """From the summaries that hold the `decimate` of every tile of `window`."""
        step, shown = stride or stride_of(grid), {one.name: one for one in _shown(layers)}
        blocks = blocks_of(window or grid.window, step)
        arrays: dict[str, np.ndarray] = {}
        for key, cells in (entry for summary in summaries for entry in summary.items()):
            name, *place = key.split(":")
            if place:
                if name not in arrays:
                    arrays[name] = np.zeros(blocks.shape, cells.dtype)
                part = arrays[name][Window(*map(int, place)).within(blocks)]
                part[:] = np.maximum(part, cells) if takes_worst(shown[name]) else cells
        for name in (name for name in arrays if takes_worst(shown[name])):
            arrays[name] = of_severity(shown[name], arrays[name])
        dx, dy = grid.dx * step, grid.dy * step
        west, north = grid.west + blocks.left * dx, grid.north - blocks.top * dy
        coarse = replace(grid, west=west, north=north, dx=dx, dy=dy)
        return cls(replace(coarse, height=blocks.height, width=blocks.width), step, arrays)


def read_overview(
    grid: Grid,
    layers: Iterable[Layer],
    rasters: Mapping[str, Raster],
    stride: int | None = None,
    window: Window | None = None,
) -> Overview:
    """The overview of a finished cube, or of the whole blocks that `window` touches."""
    step, shown = stride or stride_of(grid), _shown(layers)
    window = Window(*(step * at for at in blocks_of(window or grid.window, step)))
    window = window.overlap(grid.window)
    parts = [tile.overlap(window) for tile in Tiling.of(grid).touching(window)]
    jobs = (partial(_read, shown, rasters, step, part) for part in parts)
    return Overview.join(grid, shown, stream("read-overview", jobs, len(parts)), step, window)


def stride_of(grid: Grid) -> int:
    by_area = math.sqrt(grid.height * grid.width / _MOST_CELLS)
    return math.ceil(max(by_area, max(grid.shape) / _LONGEST_SIDE))


def decimate(
    tile: Window, step: int, layers: Iterable[Layer], cells: Mapping[str, np.ndarray]
) -> Record:
    """A tile's share of the overview. An array of one cell stands for the whole tile."""
    touched = blocks_of(tile, step)
    top, left = -(-tile.top // step), -(-tile.left // step)
    begun = Window(top, left, touched.bottom - top, touched.right - left)
    record = {}
    for layer in _shown(layers):
        own = cells[layer.name]
        if takes_worst(layer):
            place, part = touched, worst(layer, own, tile, step)
        else:
            corners = np.s_[-tile.top % step :: step, -tile.left % step :: step]
            place, part = begun, own if own.size == 1 else own[corners].copy()
        record[":".join(map(str, (layer.name, *place)))] = part
    return record


def _read(shown: list[Layer], rasters: Mapping[str, Raster], step: int, part: Window) -> Record:
    return decimate(part, step, shown, {one.name: rasters[one.name].read(part) for one in shown})


def _shown(layers: Iterable[Layer]) -> list[Layer]:
    return [layer for layer in layers if takes_worst(layer) or layer.name in _SAMPLED]
