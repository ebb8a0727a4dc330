"""Filling depressions across tiles (after Barnes 2016, Parallel priority-flood).

Each tile reduces to the passes between its seam cells. One global solve gives every seam cell its
water level, and each tile then floods its own pits from those.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from lsscloud.kernels import depressions
from lsscloud.kernels.drainage import INDEX, find_roots, take
from lsscloud.tiling import seams
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.scratch import Record

#: Gives the heights of a tile with a halo of one cell.
Padded = Callable[[Window], np.ndarray]

_LOW_HALF = np.uint64(0xFFFFFFFF)


def seam_levels(work: Workspace, surface: Padded, tag: str) -> Iterator[np.ndarray]:
    """For each tile, the levels of its terminals: what `flood` needs from the rest of the grid."""
    passes = work.each_tile(f"{tag}find-pits", partial(_find_pits, work, surface, tag))
    labels = seams.node_count(work.tiling) + 1
    level, _, _ = _spill(gather(passes, "pairs"), gather(passes, "heights"), labels, terminals=1)
    return (level[_terminals(work, tile)[1]] for tile in work.tiling.tiles)


def flood(
    work: Workspace, tag: str, tile: Window, elevation: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """The filled surface of a tile, from its `elevation` with a halo of one cell."""
    pits = work.scratch.get(f"{tag}pits/{tile.name}")
    water = take(np.maximum(pits["level"], levels[pits["joins"]]), pits["labels"])
    return np.where(water > elevation, water, elevation)


def _terminals(work: Workspace, tile: Window) -> tuple[np.ndarray, np.ndarray]:
    """The seam cells in and around a tile, and the global label of OUTSIDE and of each."""
    frames = seams.perimeter(work.tiling, tile), seams.ring(work.tiling, tile)
    labels = np.concatenate([[depressions.OUTSIDE], *(frame.nodes + 1 for frame in frames)])
    return np.concatenate([frame.cells for frame in frames]), labels.astype(np.uint64)


def _find_pits(work: Workspace, surface: Padded, tag: str, tile: Window) -> Record:
    elevation = surface(tile)
    shape, size = elevation.shape, elevation.size
    low = np.empty(size, np.float32)
    depressions.sink_nodata(elevation.reshape(-1), low)

    down = np.arange(size, dtype=INDEX)
    depressions.descend(low.reshape(shape), down.reshape(shape))
    cells, global_labels = _terminals(work, tile)
    on_land = np.flatnonzero(low[cells] > -np.inf)
    down[cells] = cells
    find_roots(down)
    labels = np.zeros(size, INDEX)
    labels[cells[on_land]] = on_land + 1
    count = depressions.label_pits(low, down, labels, global_labels.size)

    # Room for the worst case costs nothing: pages that are never written are never mapped.
    pairs, heights = np.empty(4 * size, np.uint64), np.empty(4 * size, np.float32)
    found = depressions.lowest_passes(low, labels, shape[1], pairs, heights)
    level, joins, kept = _spill(pairs[:found], heights[:found], count, global_labels.size)
    work.scratch.put(
        f"{tag}pits/{tile.name}", {"labels": labels.reshape(shape), "level": level, "joins": joins}
    )
    ends = global_labels[kept["pairs"] >> 32], global_labels[kept["pairs"] & _LOW_HALF]
    return kept | {"pairs": ends[0] << 32 | ends[1]}


def _spill(
    pairs: np.ndarray, heights: np.ndarray, labels: int, terminals: int
) -> tuple[np.ndarray, np.ndarray, Record]:
    order = np.argsort(heights)
    pairs, heights = pairs[order], heights[order]
    level, joins = np.full(labels, -np.inf, np.float32), np.arange(labels, dtype=INDEX)
    kept = depressions.spill(pairs, heights, terminals, level, joins)
    return level, joins, {"pairs": pairs[:kept], "heights": heights[:kept].copy()}
