"""Stream links, their banks, and the regions that are built from them.

`direction` and `cells` are flattened tiles with a halo of two cells.
"""

import math

import numpy as np

from lsscloud.kernels.compiling import inline, kernel
from lsscloud.kernels.depressions import find_set
from lsscloud.kernels.directions import OUTLET
from lsscloud.kernels.slope import horn_gradient

#: How flow meets a stream, looking downstream. `UPSTREAM` marks a cell that has yet to.
LEFT, RIGHT, HEAD, UPSTREAM = range(4)
_UNIT = 2**12


@inline
def _bit_of(code: int) -> int:
    return 4 * ((code & 0xF0) != 0) + 2 * ((code & 0xCC) != 0) + ((code & 0xAA) != 0)


@inline
def _tributaries(
    direction: np.ndarray, cells: np.ndarray, offsets: np.ndarray, cell: int, threshold: int
) -> tuple[int, int]:
    """How many streams flow into `cell`, and the bit of the largest."""
    count, main, most = 0, 0, 0
    for bit in range(8):
        other = np.uintp(cell + offsets[bit])
        flow = cells[other] * (direction[other] == 1 << (bit ^ 4))
        count += flow >= threshold
        main, most = (bit, flow) if flow > most else (main, most)
    return count, main


@kernel
def link_ends(
    candidates: np.ndarray,
    direction: np.ndarray,
    cells: np.ndarray,
    offsets: np.ndarray,
    threshold: int,
) -> np.ndarray:
    """Which of the stream cells and outlets in `candidates` are outlets or flow into a junction."""
    ends = np.ones(candidates.size, np.bool_)
    for index, cell in enumerate(candidates):
        if direction[cell] != OUTLET:
            target = cell + offsets[_bit_of(direction[cell])]
            # Most stream cells gain too little in one step for a second stream to have joined.
            ends[index] = (
                cells[target] - cells[cell] > threshold
                and _tributaries(direction, cells, offsets, target, threshold)[0] > 1
            )
    return ends


@kernel
def mark_banks(
    streams: np.ndarray,
    direction: np.ndarray,
    cells: np.ndarray,
    offsets: np.ndarray,
    threshold: int,
    bank: np.ndarray,
) -> None:
    """Mark each cell that flows into one of `streams` with the bank on which it does."""
    for cell in streams:
        count, inflow = _tributaries(direction, cells, offsets, cell, threshold)
        outflow = inflow ^ 4 if direction[cell] == OUTLET else _bit_of(direction[cell])
        for bit in range(8):
            other = np.uintp(cell + offsets[bit])
            if direction[other] == 1 << (bit ^ 4):
                # Bits run clockwise, so the right bank lies from the outflow round to the inflow.
                on_right = (bit - outflow) & 7 < (inflow - outflow) & 7
                bank[other] = HEAD if count == 0 else RIGHT if on_right else LEFT


@kernel
def count_labels(labels: np.ndarray, counts: np.ndarray) -> None:
    """Count each label inside a padded tile."""
    for row in range(1, labels.shape[0] - 1):
        for label in labels[row, 1:-1]:
            counts[label] += 1


@kernel
def join_slivers(
    starts: np.ndarray,
    neighbours: np.ndarray,
    borders: np.ndarray,
    sizes: np.ndarray,
    least: int,
    parent: np.ndarray,
) -> None:
    """Join each region under `least` cells to the one with which it shares most border.

    Regions go in order, and go on joining until they are large enough or are a whole island. A
    tie goes to the smaller neighbour. Region r touches ``neighbours[starts[r]:starts[r + 1]]``.
    `parent` comes in as each region itself, and leaves as the region that it is part of.
    """
    ring = parent.copy()  # the members of each group, as a circular list
    shared = np.zeros(parent.size, np.int64)
    for region in range(parent.size):
        group = find_set(parent, region)
        while sizes[group] < least:
            best, longest = group, 0
            for sweep in range(2):  # add the borders up; then choose, and clear the sums
                member = group
                while True:
                    for edge in range(starts[member], starts[member + 1]):
                        other = find_set(parent, neighbours[edge])
                        if sweep == 0:
                            shared[other] += borders[edge]
                            continue
                        tie = shared[other] == longest and sizes[other] < sizes[best]
                        if other != group and shared[other] and (shared[other] > longest or tie):
                            best, longest = other, shared[other]
                        shared[other] = 0
                    member = ring[member]
                    if member == group:
                        break
            if best == group:
                break
            parent[group] = best
            sizes[best] += sizes[group]
            ring[group], ring[best] = ring[best], ring[group]
            group = best
    for region in range(parent.size):
        parent[region] = find_set(parent, region)


@kernel
def cut_basins(down: np.ndarray, order: np.ndarray, uncut: np.ndarray, least: int) -> None:
    """Going downstream, make a root of each node that has gathered `least` cells since a cut."""
    for node in order:
        if uncut[node] >= least:
            down[node] = node
        else:
            uncut[down[node]] += uncut[node]


@kernel
def sum_aspects(
    elevation: np.ndarray, labels: np.ndarray, dx: float, dy: float, sums: np.ndarray
) -> None:
    """Add each sloping cell's unit vector of aspect, and its length, to its label's three sums.

    Both rasters are padded by one cell. The sums are in fixed point, so their order is free.
    """
    width = labels.shape[1] - 2
    eastward, northward = np.empty(width, np.int32), np.empty(width, np.int32)
    for row in range(labels.shape[0] - 2):
        above, here, below = elevation[row], elevation[row + 1], elevation[row + 2]
        for column in range(width):
            east, north = horn_gradient(above, here, below, column, dx, dy)
            length = math.sqrt(east * east + north * north)
            eastward[column] = np.int32(east / length * _UNIT) if length > 0 else 0
            northward[column] = np.int32(north / length * _UNIT) if length > 0 else 0
        for column, label in enumerate(labels[row + 1, 1:-1]):
            sums[label, 0] += eastward[column]
            sums[label, 1] += northward[column]
            sums[label, 2] += _UNIT if eastward[column] | northward[column] else 0
