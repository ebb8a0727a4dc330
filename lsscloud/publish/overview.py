"""Every n-th cell of a run, gathered as its tiles are written, for pictures."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.scratch import Record
from lsscloud.tiling.streaming import stream

_MOST_CELLS, _LONGEST_SIDE = 2_500_000, 4096
_PREFIX = "overview:"


@dataclass(frozen=True)
class Overview:
    """`elevation`, `slope_unit` and each model layer on a coarser `grid`."""

    grid: Grid
    #: One cell here stands for this many a side of the run: the north-western one.
    stride: int
    layers: dict[str, np.ndarray]

    @classmethod
    def join(cls, tiling: Tiling, summaries: list[Record]) -> "Overview":
        """From the summaries that hold each tile's `decimate`."""
        grid, step, across = tiling.grid, stride_of(tiling.grid), tiling.shape[1]
        rows = [summaries[start : start + across] for start in range(0, len(summaries), across)]
        layers = {
            name.removeprefix(_PREFIX): np.block([[tile[name] for tile in row] for row in rows])
            for name in summaries[0]
            if name.startswith(_PREFIX)
        }
        height, width = layers["elevation"].shape
        coarse = replace(grid, dx=grid.dx * step, dy=grid.dy * step, height=height, width=width)
        return cls(coarse, step, layers)


def read_overview(grid: Grid, rasters: Mapping[str, Raster]) -> Overview:
    """The overview of a finished cube, tile by tile."""
    tiling = Tiling.of(grid)
    jobs = (partial(_read_tile, grid, rasters, tile) for tile in tiling.tiles)
    return Overview.join(tiling, list(stream("read-overview", jobs, len(tiling.tiles))))


def _read_tile(grid: Grid, rasters: Mapping[str, Raster], tile: Window) -> Record:
    return decimate(grid, tile, {name: raster.read(tile) for name, raster in rasters.items()})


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


def decimate(grid: Grid, tile: Window, layers: dict[str, np.ndarray]) -> Record:
    """A tile's share of the overview."""
    step = stride_of(grid)
    rows, columns = slice(-tile.top % step, None, step), slice(-tile.left % step, None, step)
    return {_PREFIX + name: cells[rows, columns].copy() for name, cells in layers.items()}
