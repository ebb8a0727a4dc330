"""Accumulating flow across tiles (after Barnes 2017, Parallel non-divergent flow accumulation).

Each tile reports what it sends to each cell around it, and where its own seam cells lead. The
same accumulation, run on the seam cells alone, then gives what flows into each tile.
"""

from collections.abc import Iterator

import numpy as np

from lsscloud.kernels import drainage, upslope
from lsscloud.kernels.directions import downstream
from lsscloud.tiling import seams
from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.scratch import Record


def outflows(tiling: Tiling, tile: Window, direction: np.ndarray, slope: Raster) -> Record:
    """What leaves the tile, and the seam node at which each of its seam cells' flow leaves."""
    ring = seams.ring(tiling, tile)
    if not ring.cells.size:
        return {"totals": np.zeros((0, 2), np.int64), "next": ring.nodes}
    roots, totals = downstream(direction), _own_totals(direction, slope.read(tile))
    drainage.find_roots(roots)
    drainage.sum_at_roots(roots, totals)
    return {"totals": totals[ring.cells], "next": seams.next_nodes(tiling, tile, roots)}


def inflows(tiling: Tiling, summaries: list[Record]) -> Iterator[np.ndarray]:
    """For each tile, the totals that enter at each of its seam cells."""
    totals = np.zeros((seams.node_count(tiling), 2), np.int64)
    for tile, summary in zip(tiling.tiles, summaries, strict=True):
        totals[seams.ring(tiling, tile).nodes] += summary["totals"]
    down = seams.drainage(tiling, summaries)
    drainage.accumulate(down, drainage.upstream_first(down), totals)
    return (totals[seams.perimeter(tiling, tile).nodes] for tile in tiling.tiles)


def accumulate(
    tiling: Tiling,
    tile: Window,
    direction: np.ndarray,
    slope: np.ndarray,
    inflow: np.ndarray,
    count_type: type[np.integer],
) -> tuple[np.ndarray, np.ndarray]:
    """The count of cells that drain through each cell, and their mean slope."""
    down, totals = downstream(direction), _own_totals(direction, slope)
    totals[seams.perimeter(tiling, tile).cells] += inflow
    drainage.accumulate(down, drainage.upstream_first(down), totals)
    cells, mean_slope = np.empty(tile.shape, count_type), np.empty(tile.shape, np.float32)
    upslope.upslope_means(totals.reshape(*tile.grown(1).shape, 2), cells, mean_slope)
    return cells, mean_slope


def _own_totals(direction: np.ndarray, slope: np.ndarray) -> np.ndarray:
    totals = np.empty((*np.add(direction.shape, 2), 2), np.int64)
    totals[[0, -1]] = totals[:, [0, -1]] = 0
    upslope.own_totals(direction, slope, totals)
    return totals.reshape(-1, 2)
