"""Filling depressions with no per-cell heap.

Every cell is labelled with the pit that it descends to. Only the lowest pass between each two
labels matters, and joining labels from the lowest pass up gives the level at which each spills.
Nodata counts as infinitely low, so the cells beside it drain.
"""

import numpy as np

from lsscloud.kernels.compiling import inline, kernel
from lsscloud.kernels.drainage import INDEX

#: The label of all that drains off the grid or into nodata.
OUTSIDE = 0
_CACHE_BITS = 14


@kernel
def sink_nodata(elevation: np.ndarray, out: np.ndarray) -> None:
    """Copy flat `elevation` with −∞ for NaN, and 0 for −0, which would tie with other bits."""
    for cell in range(out.size):
        value = elevation[cell]
        out[cell] = value + np.float32(0) if value == value else np.float32(-np.inf)


@inline
def _lower(value: float, step: int, lowest: float, best: int, on_tie: bool) -> tuple:
    wins = value <= lowest if on_tie else value < lowest
    return (value if wins else lowest), (np.int32(step) if wins else np.int32(best))


@kernel
def descend(surface: np.ndarray, down: np.ndarray) -> None:
    """Point each inner cell at its lowest neighbour, or at itself in a pit.

    Among equals the cell that comes earlier counts as lower, so a flat is a few pits, not many.
    """
    width = surface.shape[1]
    for row in range(1, surface.shape[0] - 1):
        above, here, below, out = surface[row - 1], surface[row], surface[row + 1], down[row, 1:]
        for left in range(width - 2):
            lowest, step = _lower(here[left], -1, here[left + 1], 0, True)
            lowest, step = _lower(above[left + 2], 1 - width, lowest, step, True)
            lowest, step = _lower(above[left], -1 - width, lowest, step, True)
            lowest, step = _lower(above[left + 1], -width, lowest, step, True)
            lowest, step = _lower(here[left + 2], 1, lowest, step, False)
            lowest, step = _lower(below[left], width - 1, lowest, step, False)
            lowest, step = _lower(below[left + 1], width, lowest, step, False)
            lowest, step = _lower(below[left + 2], width + 1, lowest, step, False)
            out[left] = row * width + left + 1 + step


@kernel
def label_pits(surface: np.ndarray, roots: np.ndarray, labels: np.ndarray, first: int) -> int:
    """Give each cell its root's label; an unlabelled root on land takes the next from `first`.

    Returns the number of labels.
    """
    count = first
    for cell in range(roots.size):
        if roots[cell] == cell and labels[cell] == OUTSIDE and surface[cell] > -np.inf:
            labels[cell] = count
            count += 1
    for cell in range(roots.size):
        labels[cell] = labels[roots[cell]]
    return count


@kernel
def lowest_passes(
    surface: np.ndarray, labels: np.ndarray, width: int, pairs: np.ndarray, heights: np.ndarray
) -> int:
    """List the lowest pass between each two touching labels, and return how many there are.

    A small cache of recent pairs stands in for a hash table. When it forgets a pair, the pair is
    listed again, which does no harm.
    """
    recent = np.zeros(1 << _CACHE_BITS, INDEX)
    border = np.empty(width + 1, INDEX)
    pairs[0], heights[0], count = 0, 0, 1  # a label with itself: what the empty cache points at
    for start in range(0, labels.size - width, width):
        for step in (1, width - 1, width, width + 1):
            first = start + (step == width - 1)
            last = start + width - (step == 1 or step == width + 1)
            found = np.uintp(0)
            for cell in range(first, last):
                border[found] = cell
                found += np.uintp(labels[np.uintp(cell)] != labels[np.uintp(cell + step)])
            for cell in border[:found]:
                other = np.uintp(cell + step)
                one, two = np.uint64(labels[cell]), np.uint64(labels[other])
                pair = min(one, two) << np.uint64(32) | max(one, two)
                height = max(surface[cell], surface[other])
                slot = (pair * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - _CACHE_BITS)
                known = recent[slot]
                if pairs[known] == pair:
                    heights[known] = min(heights[known], height)
                else:
                    recent[slot], pairs[count], heights[count] = count, pair, height
                    count += 1
    return count


@inline
def find_set(parent: np.ndarray, member: int) -> np.uint32:
    """The root of a disjoint set, halving the path on the way."""
    node = INDEX(member)
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def spill(
    pairs: np.ndarray, heights: np.ndarray, terminals: int, level: np.ndarray, joins: np.ndarray
) -> int:
    """Raise the water over passes sorted by height (Kruskal 1956).

    Labels under `terminals` lead out of the tile. Every other label gets the `level` at which it
    first meets one, and which one it `joins`; both arrays come in as −∞ and the label itself.
    The passes that first connect two terminals are moved to the front, and their number is
    returned: they are all that the global solve needs to know about this tile.
    """
    parent, following, last = joins.copy(), joins.copy(), joins.copy()
    kept = 0
    for edge in range(pairs.size):
        one = find_set(parent, pairs[edge] >> np.uint64(32))
        two = find_set(parent, pairs[edge] & np.uint64(0xFFFFFFFF))
        if one == two:
            continue
        low, high = min(one, two), max(one, two)
        parent[high] = low
        if high < terminals:
            pairs[kept] = np.uint64(low) << np.uint64(32) | np.uint64(high)
            heights[kept] = heights[edge]
            kept += 1
        elif low < terminals:
            member = high
            while joins[member] >= terminals:
                level[member], joins[member] = heights[edge], low
                member = following[member]
        else:
            following[last[low]] = high
            last[low] = last[high]
    return kept
