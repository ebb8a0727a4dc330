"""Bodies of one value, such as a lake, found exactly however many tiles they span.

Each tile labels its own parts, and reports the labels along its edges. The parts that face each
other across a seam with the same value are then one body.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from lsscloud.kernels.bodies import BEYOND, flood_bodies, unite
from lsscloud.kernels.drainage import INDEX
from lsscloud.kernels.grouping import starts_of
from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.passes import gather
from lsscloud.tiling.scratch import Record

_EDGES: dict[str, Any] = {
    "north": np.s_[0],
    "south": np.s_[-1],
    "west": np.s_[:, 0],
    "east": np.s_[:, -1],
}


@dataclass(frozen=True)
class Parts:
    """The parts of bodies in one tile."""

    #: From 1, with less off the parts. One cell may stand for the whole tile.
    labels: np.ndarray
    values: np.ndarray
    #: Part n has ``cells[starts[n - 1]:starts[n]]``, as flat indices into the padded tile.
    cells: np.ndarray
    starts: np.ndarray

    @classmethod
    def find(cls, padded: np.ndarray, halo: int, seeds: np.ndarray, least: int = 1) -> "Parts":
        """The parts that hold one of `seeds`, and all that go on into another tile.

        So it depends on the tiling whether a body is reported that has no seed, or under `least`
        cells. The caller must pass over those.
        """
        labels = np.zeros(padded.shape, np.int32)
        labels[:halo] = labels[-halo:] = labels[:, :halo] = labels[:, -halo:] = BEYOND
        seeds = np.concatenate([seeds, perimeter(padded.shape, halo)])
        cells, starts = np.empty(padded.size, INDEX), np.empty(seeds.size + 1, np.int64)
        values, width = padded.reshape(-1), padded.shape[1]
        count = flood_bodies(values, width, seeds, least, labels.reshape(-1), cells, starts)
        own = labels[halo:-halo, halo:-halo].astype(np.min_scalar_type(-count - 1))
        return cls(own, values[cells[starts[:count]]], cells[: starts[count]], starts[: count + 1])

    def summary(self, prefix: str = "") -> Record:
        """What `Bodies.join` needs."""
        edges = {
            prefix + side: self.labels[at].clip(0).astype(np.int32) for side, at in _EDGES.items()
        }
        return edges | {f"{prefix}values": self.values}


def perimeter(shape: tuple[int, ...], halo: int) -> np.ndarray:
    """The outermost cells of a tile, each once, within an array of `shape` that pads it."""
    rows, columns = (np.arange(halo, size - halo) for size in shape)
    top_and_bottom = np.unique(rows[[0, -1]])[:, None] * shape[1] + columns
    sides = rows[1:-1, None] * shape[1] + np.unique(columns[[0, -1]])
    return np.append(top_and_bottom, sides)


@dataclass(frozen=True)
class Bodies:
    """The bodies of a grid. Their order depends on the tiling, so no result may."""

    values: np.ndarray
    #: The body of each part, with the parts of all tiles end to end.
    of_part: np.ndarray
    #: Where each tile's parts start.
    starts: np.ndarray

    @classmethod
    def join(cls, tiling: Tiling, summaries: list[Record], prefix: str = "") -> "Bodies":
        """From each tile's `Parts.summary`."""
        values = gather(summaries, f"{prefix}values")
        starts = starts_of(np.array([summary[f"{prefix}values"].size for summary in summaries]))
        seams: dict[tuple[int, int], list[tuple[int, slice, np.ndarray, int]]] = defaultdict(list)
        for tile, summary, first in zip(tiling.tiles, summaries, starts, strict=False):
            for side, (axis, line, bank) in _seams_around(tile).items():
                if summary[prefix + side].any():
                    seams[axis, line].append(
                        (bank, tile.slices[axis], summary[prefix + side], first)
                    )

        pairs = [np.empty((2, 0), np.int64)]
        for (axis, _), edges in seams.items():
            parts = np.full((2, tiling.grid.shape[axis] + 2), -1)
            for bank, span, labels, first in edges:
                parts[bank, 1:][span] = np.where(labels > 0, first + labels - 1, -1)
            # Two runs that touch do so where one of them starts, or just before.
            at = np.flatnonzero((parts[:, 1:-1] != parts[:, :-2]).any(axis=0)) + 1
            for near, far in ((at, at), (at - 1, at), (at, at - 1)):
                one, other = parts[0, near], parts[1, far]
                same = (one >= 0) & (other >= 0) & (values[one] == values[other])
                pairs.append(np.array([one[same], other[same]]))
        parent = np.arange(values.size, dtype=INDEX)
        unite(*np.concatenate(pairs, axis=1), parent)
        firsts, of_part = np.unique(parent, return_inverse=True)
        return cls(values[firsts], of_part, starts)

    def reduce(self, ufunc: Any, by_part: np.ndarray) -> np.ndarray:
        """One row for each body from one for each part, such as their sum with ``np.add``."""
        counts = np.bincount(self.of_part)
        return ufunc.reduceat(by_part[np.argsort(self.of_part)], starts_of(counts)[:-1])

    def by_tile(self, by_body: np.ndarray) -> list[np.ndarray]:
        """For each tile, the entries of its parts."""
        return np.split(by_body[self.of_part], self.starts[1:-1])


def painted(labels: np.ndarray, by_part: np.ndarray, fill: float) -> np.ndarray:
    """Each cell's entry of `by_part`, and `fill` off the parts."""
    return np.insert(by_part, 0, fill).take(labels, mode="clip")


def _seams_around(tile: Window) -> dict[str, tuple[int, int, int]]:
    """For each edge: the axis along which its seam runs, its place, and on which bank we are."""
    return {
        "north": (1, tile.top, 1),
        "south": (1, tile.bottom, 0),
        "west": (0, tile.left, 1),
        "east": (0, tile.right, 0),
    }
