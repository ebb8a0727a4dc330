"""Jobs whose results are used once and need no scratch, a bounded number at a time."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TypeVar

import dask
import numpy as np
from dask.system import CPU_COUNT

from lsscloud.kernels.grouping import ranges
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.progress import stage
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.scheduling import compute

Returned = TypeVar("Returned")

_JOBS_PER_THREAD = 8


def stream(name: str, jobs: Iterable[Callable[[], Returned]], total: int) -> Iterator[Returned]:
    """Run `total` jobs in parallel, and yield their results in order.

    Only one batch of jobs and results exists at a time, so the caller can fold any number.
    """
    threads = dask.config.get("num_workers", None)
    if client := cluster.active_client():
        threads = sum(cluster.reconnecting(client, client.nthreads).values())
    waiting = iter(jobs)
    with stage(name, total) as advance:
        while batch := list(islice(waiting, _JOBS_PER_THREAD * (threads or CPU_COUNT))):
            yield from compute(name, dict(enumerate(batch)), None, advance)


def by_tile(tiling: Tiling, boxes: np.ndarray) -> list[tuple[Window, np.ndarray]]:
    """For each tile that boxes touch, the part of it that they span and their indices.

    Each row of `boxes` is top, left, bottom and right in cells. They may reach off the grid.
    """
    boxes = np.clip(boxes, 0, tiling.grid.shape * 2)
    on_grid = np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(axis=1))
    first = boxes[on_grid, :2] // tiling.chunk
    spans = (boxes[on_grid, 2:] - 1) // tiling.chunk - first + 1
    counts = spans.prod(axis=1)
    owner = np.repeat(np.arange(on_grid.size), counts)
    down, across = np.divmod(ranges(np.zeros_like(counts), counts), spans[owner, 1])
    tiles = (first[owner, 0] + down) * tiling.shape[1] + first[owner, 1] + across
    order = np.argsort(tiles, kind="stable")
    touched, starts = np.unique(tiles[order], return_index=True)
    groups = []
    for tile, members in zip(touched, np.split(on_grid[owner[order]], starts[1:]), strict=False):
        row, column = divmod(int(tile), tiling.shape[1])
        top, left = boxes[members, :2].min(axis=0).tolist()
        bottom, right = boxes[members, 2:].max(axis=0).tolist()
        whole = Window(row * tiling.chunk, column * tiling.chunk, tiling.chunk, tiling.chunk)
        groups.append((whole.overlap(Window(top, left, bottom - top, right - left)), members))
    return groups


def sample(tiling: Tiling, raster: Raster, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The raster's values at these cells, NaN off the grid. Only their tiles are read."""
    groups = by_tile(tiling, np.column_stack([rows, columns, rows + 1, columns + 1]))
    jobs = (partial(_pick, raster, window, rows[at], columns[at]) for window, at in groups)
    values = np.full(rows.size, np.nan)
    for found, (_, at) in zip(stream("read-points", jobs, len(groups)), groups, strict=True):
        values[at] = found
    return values


def _pick(raster: Raster, window: Window, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return raster.read(window)[rows - window.top, columns - window.left]
