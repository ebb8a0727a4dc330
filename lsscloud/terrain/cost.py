"""Slope-weighted cost distance to features, exact across tiles.

Each tile spreads costs over itself and the ring of cells around it, and reports them along its
seams. A tile whose neighbours found a cheaper way there runs again, from those cells alone, until
no tile has anything to learn.
"""

from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from lsscloud.dem.slopes import slope_of
from lsscloud.kernels.cost import spread_costs
from lsscloud.tiling import seams
from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster, ScratchRaster
from lsscloud.tiling.scratch import Record

# The ring, and a barrier around it that spares the kernel a bounds check.
_PAD = 2


class CostDistance(NamedTuple):
    raster: Raster
    #: Land cells that a path leads to, and those that nodata cuts off from every feature.
    reached: int
    cut_off: int


def cost_distance(
    work: Workspace, name: str, elevation: Raster, features: dict[Window, Raster]
) -> CostDistance:
    """The least sum of step length (m) times slope (degrees) on a path over land to a feature.

    `features` has a Boolean raster for each tile of the grid that may hold some.
    """
    work = work.whole.around(elevation)  # a path may cross the sea
    out, tiling = work.raster(name, np.float32, np.nan), work.tiling
    best = np.full(seams.node_count(tiling), np.inf)
    nodes = {tile: _frame(tiling, tile).nodes for tile in tiling.tiles}
    known = {tile: np.full(nodes[tile].size, np.inf) for tile in tiling.tiles}
    states: dict[Window, str] = {}
    counts = np.zeros((len(nodes), 2), np.int64)
    places = {tile: index for index, tile in enumerate(nodes)}
    due = tiling.tiles
    for turn in count():
        saved = {tile: f"{name}-turns/{tile.name}-{turn}" for tile in due}
        jobs = {
            tile.name: partial(
                _spread,
                out,
                elevation,
                tile,
                None if turn else features.get(tile),
                best[nodes[tile]] if turn else None,
                states.get(tile),
                saved[tile],
            )
            for tile in due
        }
        for tile, summary in zip(
            due, work.run(f"spread-{name}-{turn}", jobs).values(), strict=True
        ):
            counts[places[tile]] = summary["counts"]
            if "seams" in summary:
                known[tile] = summary["seams"]
                best[nodes[tile]] = np.minimum(best[nodes[tile]], known[tile])
                if tile in states:
                    work.scratch.discard(states[tile])
                states[tile] = saved[tile]
        around = {other for tile in due for other in tiling.touching(tile.grown(1))}
        due = sorted(tile for tile in around if (best[nodes[tile]] < known[tile]).any())
        if not due:
            break
    work.scratch.discard(f"{name}-turns")
    return CostDistance(out, *counts.sum(axis=0).tolist())


def _frame(tiling: Tiling, tile: Window) -> seams.Frame:
    """The cells on both sides of the tile's seams, as flat indices into the padded tile."""
    cells, nodes = np.hstack([seams.perimeter(tiling, tile), seams.ring(tiling, tile)])
    rows, columns = np.divmod(cells, tile.width + 2)
    return seams.Frame((rows + _PAD - 1) * (tile.width + 2 * _PAD) + columns + _PAD - 1, nodes)


def _spread(
    out: ScratchRaster,
    elevation: Raster,
    tile: Window,
    features: Raster | None,
    offers: np.ndarray | None,
    state: str | None,
    new_state: str,
) -> Record:
    """One turn of one tile. Its last state is left as it was, so that it can be run twice."""
    grid, padded = out.tiling.grid, tile.grown(_PAD)
    inside, frame = tile.within(padded), _frame(out.tiling, tile).cells
    friction = slope_of(elevation.read(padded.grown(1)), grid)
    friction[[0, -1]] = friction[:, [0, -1]] = np.nan
    land = ~np.isnan(friction[inside])

    if state:
        costs = out.scratch.get(f"{state}/costs")["costs"].copy()
    else:
        costs = np.full(padded.shape, np.inf)
    flat, seeds = costs.reshape(-1), np.empty(0, np.int64)
    if features is not None:
        np.copyto(costs[inside], 0.0, where=features.read(tile) & land)
        seeds = np.flatnonzero(flat == 0)
    if offers is not None:
        cheaper = offers < flat[frame]
        flat[frame[cheaper]] = offers[cheaper]
        seeds = frame[cheaper][np.argsort(offers[cheaper])]

    summary = {}
    if seeds.size:
        steepest = float(np.fmax.reduce(friction, axis=None))
        spread_costs(flat, friction.reshape(-1), padded.width, grid.dx, grid.dy, steepest, seeds)
        out.scratch.put(f"{new_state}/costs", {"costs": costs})
        summary["seams"] = flat[frame]
    result = costs[inside].astype(np.float32)
    unreached = np.isinf(result)
    np.copyto(result, np.nan, where=unreached)
    out.write(tile, result)
    reached = result.size - np.count_nonzero(unreached)
    return summary | {"counts": np.array([reached, np.count_nonzero(land) - reached])}
