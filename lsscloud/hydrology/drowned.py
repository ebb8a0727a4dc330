"""Flow in depressions, where the fill has drowned the real hillslopes.

A drowned cell flows down the real surface. The bottom of each pit then overflows along the path
that the filled surface gives it, so no river is cut. That path keeps the filled directions all the
way off its flat, and every other step goes down the real surface, so flow cannot go in a circle.

A depression that no river could fill, such as a crater, is closed: it does not overflow.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lsscloud.dem.water_rules import LAKE
from lsscloud.kernels import drainage
from lsscloud.kernels.basins import cross_flats, descend_drowned
from lsscloud.kernels.directions import OUTLET, STEPS, by_code, offsets
from lsscloud.kernels.grouping import select
from lsscloud.tiling import seams
from lsscloud.tiling.bodies import Bodies, Parts
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.passes import gather
from lsscloud.tiling.scratch import Record

#: A depression is closed if it would hold this depth of runoff from its whole catchment.
RUNOFF_M = 2.0
#: A smaller one is more likely a flaw of the DEM, and its overflow is a trickle.
LEAST_CELLS = 25
#: Depths add up in whole steps, so that the sum does not depend on the tiling.
_STEPS_PER_METRE = 256
_BY_WALL, _NOWHERE = 2**61, 2**62


def descents(
    grid: Grid,
    elevation: np.ndarray,
    filled: np.ndarray,
    direction: np.ndarray,
    on_flat: np.ndarray,
) -> Record:
    """The ``cells`` of a padded tile that the fill levels, and their real ``codes``.

    The cells just above them are turned down the real surface in `direction`.
    """
    is_drowned, is_near = filled > elevation, np.zeros(filled.shape, bool)
    rows = is_drowned[:-2] | is_drowned[1:-1] | is_drowned[2:]
    is_near[1:-1, 1:-1] = rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]
    cells, steps = np.flatnonzero(is_near), offsets(filled.shape[1])
    per_metre = 1 / np.sqrt(((STEPS * (grid.dy, grid.dx)) ** 2).sum(axis=1))
    heights, levels, directions = (array.reshape(-1) for array in (elevation, filled, direction))
    codes = descend_drowned(cells, heights, levels, steps, per_metre, directions)
    kept = np.where(codes, on_flat.reshape(-1)[cells] != 0, is_drowned.reshape(-1)[cells])
    return {"cells": cells[kept].astype(drainage.INDEX), "codes": codes[kept]}


def overflows(tiling: Tiling, tile: Window, stored: Record) -> Record:
    """Where the overflow of a tile's pits enters other tiles, and where any that enters leaves."""
    own, ring = seams.perimeter(tiling, tile), seams.ring(tiling, tile)
    ends, _ = _cross(stored, own.cells)
    slots, leaves = ring.find(ends)
    onward = np.where(leaves, ring.nodes[slots], own.nodes[0])
    count = own.cells.size
    return {
        "next": np.where(leaves[:count], onward[:count], own.nodes),
        "entered": np.unique(onward[count:][leaves[count:]]),
    }


def inlets(tiling: Tiling, summaries: list[Record]) -> Iterator[np.ndarray]:
    """For each tile, the cells at which the overflow of other tiles' pits enters."""
    down = seams.drainage(tiling, summaries)
    reached = np.zeros((down.size, 2), np.int64)
    reached[gather(summaries, "entered")] = 1
    drainage.accumulate(down, drainage.upstream_first(down), reached)
    frames = (seams.perimeter(tiling, tile) for tile in tiling.tiles)
    return (frame.cells[reached[frame.nodes, 0] > 0] for frame in frames)


def follow_surface(stored: Record, inlet_cells: np.ndarray) -> None:
    """Turn the drowned cells of ``stored["direction"]`` downhill, except on an overflow's path."""
    cells, codes = stored["cells"], stored["codes"]
    free = _cross(stored, inlet_cells)[1][cells] == 0
    stored["direction"].reshape(-1)[cells[free]] = codes[free]


def _cross(stored: Record, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    direction = stored["direction"]
    starts = np.concatenate([others, stored["cells"][stored["codes"] == OUTLET]])
    steps = by_code(offsets(direction.shape[1]))
    return cross_flats(starts, direction.reshape(-1), steps, stored["levels"].reshape(-1))


def depressions(
    grid: Grid,
    tile: Window,
    elevation: np.ndarray,
    filled: np.ndarray,
    cells: np.ndarray,
    kinds: np.ndarray | None,
) -> tuple[Record, Record]:
    """The cells of a padded tile's deeper depressions, by group, and a summary for `Closed`."""
    heights, levels = elevation.reshape(-1), filled.reshape(-1)
    drowned = np.where(filled > elevation, np.float32(0), np.float32(np.nan))
    parts = Parts.find(drowned, 1, cells[levels[cells] - heights[cells] > RUNOFF_M], LEAST_CELLS)
    cells, firsts, sizes = parts.cells, parts.starts[:-1], np.diff(parts.starts)
    depths = np.rint((levels[cells] - heights[cells]) * _STEPS_PER_METRE).astype(np.int64)
    if kinds is not None:
        depths *= kinds.reshape(-1)[cells] != LAKE  # a gorge that the DEM misses may dam a lake
    lowest = np.minimum.reduceat(heights[cells], firsts)
    # A sink draws all its neighbours, so on a level floor it keeps away from the walls.
    bottom = np.flatnonzero(heights[cells] == np.repeat(lowest, sizes))
    around = heights[cells[bottom, None] + offsets(tile.width + 2)]
    by_wall = (around != heights[cells[bottom], None]).any(axis=1)
    places = _places(grid, tile, cells[bottom]) + _BY_WALL * by_wall
    summary = parts.summary() | {
        "sizes": sizes,
        "volumes": np.add.reduceat(depths, firsts),
        "lowest": lowest,
        "bottoms": np.minimum.reduceat(places, np.searchsorted(bottom, firsts)),
    }
    return {"cells": cells.copy(), "starts": parts.starts.copy()}, summary


def catchments(groups: Record, counts: np.ndarray) -> np.ndarray:
    """The most cells that drain through any cell of each of a tile's depressions."""
    rows, columns = np.divmod(groups["cells"], counts.shape[1] + 2)
    return np.maximum.reduceat(counts[rows - 1, columns - 1], groups["starts"][:-1])


@dataclass(frozen=True)
class Closed:
    """Which of one tile's `depressions` are closed, and the row-major index of their sinks."""

    groups: np.ndarray
    sinks: np.ndarray

    @classmethod
    def find(
        cls, tiling: Tiling, summaries: list[Record], inflow: np.ndarray
    ) -> dict[Window, "Closed"]:
        """For each tile that has any. `inflow` is the `catchments` of all tiles, end to end."""
        bodies = Bodies.join(tiling, summaries)
        size, volume = (bodies.reduce(np.add, gather(summaries, n)) for n in ("sizes", "volumes"))
        catchment = np.maximum(bodies.reduce(np.maximum, inflow), size)
        is_closed = (size >= LEAST_CELLS) & (volume > RUNOFF_M * _STEPS_PER_METRE * catchment)
        lowest = gather(summaries, "lowest")
        is_lowest = lowest == bodies.reduce(np.minimum, lowest)[bodies.of_part]
        sinks = bodies.reduce(
            np.minimum, np.where(is_lowest, gather(summaries, "bottoms"), _NOWHERE)
        )
        tables = zip(
            tiling.tiles, bodies.by_tile(is_closed), bodies.by_tile(sinks % _BY_WALL), strict=True
        )
        return {tile: cls(np.flatnonzero(own), at[own]) for tile, own, at in tables if own.any()}

    def cells(self, groups: Record) -> np.ndarray:
        """The cells of the padded tile that lie in closed depressions."""
        return groups["cells"][select(groups["starts"], self.groups)[0]]

    def surface(self, grid: Grid, tile: Window, groups: Record, padded: np.ndarray) -> np.ndarray:
        """The tile with its closed depressions walled in, and a bottomless sink in each."""
        cells, walled = self.cells(groups), np.full(padded.size, np.inf, np.float32)
        is_sink = np.isin(_places(grid, tile, cells), self.sinks)
        walled[cells] = np.where(is_sink, -np.inf, padded.reshape(-1)[cells])
        return walled.reshape(padded.shape)[1:-1, 1:-1]


def _places(grid: Grid, tile: Window, cells: np.ndarray) -> np.ndarray:
    rows, columns = np.divmod(cells.astype(np.int64), tile.width + 2)
    return (rows + tile.top - 1) * grid.width + columns + tile.left - 1
