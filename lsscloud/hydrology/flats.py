"""Draining flats by their true distance to a way out, however many seams lie between.

A flat inside one tile is settled at once. For the flats that tiles share, the tiles report paths
between their seam cells, and a global shortest-path solve turns those into distances. Each tile
checks the distances against its own cells and reports any shorter path, until none has one. A
solve carries news across every seam at once, so a winding flat takes no more rounds than a
straight one.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from lsscloud.kernels import flats as kernels
from lsscloud.kernels.directions import offsets
from lsscloud.kernels.drainage import INDEX
from lsscloud.kernels.flats import UNREACHED
from lsscloud.tiling import seams
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.scratch import Record

#: Stands for every cell that drains by itself, in a path's ends.
_WAY_OUT = -1
#: Marks a cell of another tile: neither a way out nor a cell to search.
_BEYOND = UNREACHED - 1


class _Flats:
    """Some flat cells of one padded tile, and searches over them."""

    def __init__(self, work: Workspace, tile: Window, cells: np.ndarray, levels: np.ndarray):
        self.cells, self.levels = cells, levels
        self.offsets = offsets(tile.width + 2)
        self.ring = seams.ring(work.tiling, tile)
        size = (tile.height + 2) * (tile.width + 2)
        self.distance, self.origin = np.zeros(size, np.int64), np.empty(size, INDEX)
        self.distance[cells], self.distance[self.ring.cells] = UNREACHED, _BEYOND
        self.shores = cells[kernels.find_shores(cells, levels, self.offsets, self.distance)]
        perimeter = seams.perimeter(work.tiling, tile)
        on_flat = self.distance[perimeter.cells] == UNREACHED
        self.seam = seams.Frame(perimeter.cells[on_flat], perimeter.nodes[on_flat])

    def search(self, seeds: np.ndarray, starts: np.ndarray, one_at_a_time: bool) -> np.ndarray:
        """Search afresh from `seeds`, and return the cells that were reached."""
        self.distance[self.cells] = UNREACHED
        queue = np.empty(self.cells.size, INDEX)
        arrays = self.offsets, self.distance, self.origin, queue
        return queue[: kernels.spread(seeds.astype(INDEX), starts, one_at_a_time, *arrays)]

    def drain(self, seam_distance: np.ndarray) -> Record:
        """Search from the shores and the seam cells, and report the seam cells that came nearer."""
        known = np.flatnonzero(seam_distance < UNREACHED)
        known = known[np.argsort(seam_distance[known], kind="stable")]
        shores = np.ones(self.shores.size, np.int64)
        starts = np.concatenate([shores, seam_distance[known]])
        self.search(np.concatenate([self.shores, self.seam.cells[known]]), starts, False)

        nearer = self.distance[self.seam.cells] < seam_distance
        cells = self.seam.cells[nearer]
        nodes = np.concatenate([shores * _WAY_OUT, self.seam.nodes[known]])
        passed = np.concatenate([shores * 0, seam_distance[known]])
        origin = self.origin[cells]
        return _paths(nodes[origin], self.seam.nodes[nearer], self.distance[cells] - passed[origin])

    def directions(self) -> np.ndarray:
        return kernels.step_out(self.cells, self.levels, self.offsets, self.distance)

    def crossings(self, levels: np.ndarray) -> Record:
        """The single steps from the seam cells to cells of other tiles at the same level."""
        index, bit = np.nonzero(levels[self.seam.cells, None] >> np.arange(8) & 1)
        others = self.seam.cells[index] + self.offsets[bit]
        slots, across = self.ring.find(others)
        ends = self.seam.nodes[index[across]]
        return _paths(self.ring.nodes[slots[across]], ends, np.ones_like(ends))


def drain_locally(
    work: Workspace, folder: str, tile: Window, direction: np.ndarray, levels: np.ndarray
) -> Record:
    """Route a padded tile's own flats in `direction`, and describe those that it shares."""
    direction, levels = direction.reshape(-1), levels.reshape(-1)
    cells = np.flatnonzero(levels != 0).astype(INDEX)
    flats = _Flats(work, tile, cells, levels[cells])
    seam = flats.seam
    paths = [flats.drain(np.full(seam.cells.size, UNREACHED)), flats.crossings(levels)]
    direction[cells] = flats.directions()

    # A path from one seam cell of each shared flat to each of its others connects the graph.
    shared = np.sort(flats.search(seam.cells, np.zeros(seam.cells.size, np.int64), True))
    hubs, lengths = seam.nodes[flats.origin[seam.cells]], flats.distance[seam.cells]
    paths += [_paths(hubs, seam.nodes, lengths), _paths(seam.nodes, hubs, lengths)]
    if shared.size:
        work.scratch.put(f"{folder}/{tile.name}", {"cells": shared, "levels": levels[shared]})
    return {name: gather(paths, name) for name in paths[0]} | {"nodes": seam.nodes}


def drain_shared(work: Workspace, folder: str, summaries: list[Record]) -> Iterator[str | None]:
    """Route the shared flats. Gives each tile the scratch key of its part, for `apply_shared`."""
    tiles = work.tiling.tiles
    distance = np.zeros(seams.node_count(work.tiling) + 1, np.int64)  # the last is `_WAY_OUT`
    distance[gather(summaries, "nodes")] = UNREACHED
    pending = {
        tile: (summary["nodes"], seams.ring(work.tiling, tile).nodes)
        for tile, summary in zip(tiles, summaries, strict=True)
        if summary["nodes"].size
    }
    paths, keys = list(summaries), {}
    settled: dict[Window, np.ndarray] = {}
    for round_number in count(1):
        kernels.shorten(*(gather(paths, name) for name in ("starts", "ends", "lengths")), distance)
        jobs = {}
        for tile, (own, around) in pending.items():
            given = distance[own], distance[around]
            if not np.array_equal(np.concatenate(given), settled.get(tile, ())):
                keys[tile] = f"{folder}/{tile.name}.{round_number}"
                jobs[tile] = partial(_drain_again, work, folder, tile, keys[tile], *given)
        if not jobs:
            break
        name = f"drain-{folder}-{round_number}"
        results = work.run(name, {tile.name: job for tile, job in jobs.items()}).values()
        settled |= {tile: result["settled"] for tile, result in zip(jobs, results, strict=True)}
        paths += results
    return (keys.get(tile) for tile in tiles)


def apply_shared(work: Workspace, key: str | None, direction: np.ndarray) -> None:
    """Write the directions of a padded tile's shared flats into `direction`."""
    if key is not None:
        part = work.scratch.get(key)
        direction.reshape(-1)[part["cells"]] = part["codes"]


def _drain_again(
    work: Workspace, folder: str, tile: Window, key: str, own: np.ndarray, around: np.ndarray
) -> Record:
    flats = _Flats(work, tile, **work.scratch.get(f"{folder}/{tile.name}"))
    paths = flats.drain(own)
    flats.distance[flats.ring.cells] = around
    work.scratch.put(key, {"cells": flats.cells, "codes": flats.directions()})
    return paths | {"settled": np.concatenate([flats.distance[flats.seam.cells], around])}


def _paths(starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray) -> Record:
    return {"starts": starts, "ends": ends, "lengths": lengths}
