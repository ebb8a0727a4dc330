"""Every n-th cell of a run, gathered as its tiles are written, for pictures."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lsscloud.layers.protocol import Layer
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.scratch import Record
from lsscloud.tiling.streaming import stream

_MOST_CELLS, _LONGEST_SIDE = 2_500_000, 4096
_PREFIX = "overview"


@dataclass(frozen=True)
class Overview:
    """`elevation`, `slope_unit` and each layer with a role, on a coarser `grid`."""

    grid: Grid
    #: One cell here stands for this many a side of the run: the north-western one.
    stride: int
    layers: dict[str, np.ndarray]

    @classmethod
    def join(cls, grid: Grid, summaries: list[Record]) -> "Overview":
        """From the summaries that hold every tile's `decimate`."""
        step = stride_of(grid)
        height, width = -(-grid.height // step), -(-grid.width // step)
        layers: dict[str, np.ndarray] = {}
        for key, cells in (entry for summary in summaries for entry in summary.items()):
            if key.startswith(f"{_PREFIX}:"):
                _, name, *place = key.split(":")
                if name not in layers:
                    layers[name] = np.empty((height, width), cells.dtype)
                layers[name][Window(*map(int, place)).slices] = cells
        coarse = replace(grid, dx=grid.dx * step, dy=grid.dy * step, height=height, width=width)
        return cls(coarse, step, layers)


def read_overview(grid: Grid, layers: Iterable[Layer], rasters: Mapping[str, Raster]) -> Overview:
    """The overview of a finished cube, tile by tile."""
    tiles, shown = Tiling.of(grid).tiles, list(filter(_is_shown, layers))
    jobs = (partial(_read_tile, grid, shown, rasters, tile) for tile in tiles)
    return Overview.join(grid, list(stream("read-overview", jobs, len(tiles))))


def _read_tile(
    grid: Grid, shown: list[Layer], rasters: Mapping[str, Raster], tile: Window
) -> Record:
    cells = {layer.name: rasters[layer.name].read(tile) for layer in shown}
    return decimate(grid, tile, shown, cells)


def _is_shown(layer: Layer) -> bool:
    return bool(layer.role) or layer.name in ("elevation", "slope_unit")


def hillshade(overview: Overview) -> np.ndarray:
    """Light from 0 to 255, with the sun 45° high in the north-west; level ground gets 180."""
    padded, grid = np.pad(overview.layers["elevation"], 1, mode="edge"), overview.grid
    east = (padded[1:-1, 2:] - padded[1:-1, :-2]) / np.float32(2 * grid.dx)
    north = (padded[:-2, 1:-1] - padded[2:, 1:-1]) / np.float32(2 * grid.dy)
    light = (180 + 127.5 * (east - north)) / np.sqrt(1 + east * east + north * north)
    return np.where(np.isnan(light), 180, light.clip(0, 255)).astype(np.uint8)


def stride_of(grid: Grid) -> int:
    by_area = math.sqrt(grid.height * grid.width / _MOST_CELLS)
    return math.ceil(max(by_area, max(grid.shape) / _LONGEST_SIDE))


def decimate(
    grid: Grid, tile: Window, layers: Iterable[Layer], cells: Mapping[str, np.ndarray]
) -> Record:
    """A tile's share of the overview. An array of one cell stands for the whole tile."""
    step = stride_of(grid)
    top, left, bottom, right = (-(-at // step) for at in (*tile[:2], tile.bottom, tile.right))
    picked = np.s_[-tile.top % step :: step, -tile.left % step :: step]
    return {
        f"{_PREFIX}:{name}:{top}:{left}:{bottom - top}:{right - left}": (
            cells[name] if cells[name].size == 1 else cells[name][picked].copy()
        )
        for name in (layer.name for layer in layers if _is_shown(layer))
    }
