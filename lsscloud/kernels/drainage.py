"""Algorithms on a drainage forest.

The one data structure is `down`: for each node, the index of the node that it drains to. A root
drains to itself. The nodes may be a tile's cells, the cells along all seams, or stream links.
Indices are unsigned, so that numba adds no test for negative ones.
"""

import numpy as np

from lsscloud.kernels.compiling import kernel

INDEX = np.uint32
#: Sources are released in bands this long, so that what they touch stays in cache.
_BAND = 8192


@kernel
def find_roots(down: np.ndarray) -> None:
    """Point every node straight at its root, in place.

    Each sweep at least halves every path and has no branch to mispredict. Sweeping both ways in
    turn ends most paths at once.
    """
    changed = 1
    while changed:
        for node in range(down.size):
            down[node] = down[down[node]]
        changed = 0
        for step in range(down.size):
            later = np.uintp(down.size - 1 - step)
            further = down[down[later]]
            changed |= further ^ down[later]
            down[later] = further


@kernel
def measure_to_roots(down: np.ndarray, length: np.ndarray) -> None:
    """As `find_roots`, while `length` turns from each node's step into its whole path."""
    changed = 1
    while changed:
        changed = 0
        for step in range(2 * down.size):
            node = np.uintp(step if step < down.size else 2 * down.size - 1 - step)
            target = down[node]
            length[node] += length[target]
            down[node] = down[target]
            changed |= down[node] ^ target


@kernel
def look_up(table: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    """``out[:] = table[index]``, which NumPy does by way of a 64-bit copy of `index`."""
    for node in range(index.size):
        out[node] = table[index[node]]


def take(table: np.ndarray, index: np.ndarray) -> np.ndarray:
    """``table[index]`` for an unsigned `index` of any shape and a table of four-byte values."""
    out = np.empty(index.shape, table.dtype)
    look_up(table.view(INDEX), index.reshape(-1), out.reshape(-1).view(INDEX))
    return out


@kernel
def upstream_first(down: np.ndarray) -> np.ndarray:
    """Every node that is not a root, each before the node that it drains to (Kahn 1962).

    A node is written to the queue whether or not it is ready, and the queue's end moves only if
    it is. That leaves no branch that depends on the terrain.
    """
    waiting = np.zeros(down.size, INDEX)
    for node in range(down.size):
        waiting[down[node]] += 1  # a root waits on itself, for ever
    is_source = np.empty(down.size, np.bool_)
    for node in range(down.size):
        is_source[node] = waiting[node] == 0

    queue = np.empty(down.size + 1, INDEX)
    head = end = np.uintp(0)
    for band in range(0, down.size, _BAND):
        for source in range(band, min(band + _BAND, down.size)):
            queue[end] = source
            end += np.uintp(is_source[np.uintp(source)])
        while head < end:
            target = down[queue[head]]
            head += np.uintp(1)
            waiting[target] -= 1
            queue[end] = target
            end += np.uintp(waiting[target] == 0)
    return queue[:end]


@kernel
def accumulate(down: np.ndarray, order: np.ndarray, totals: np.ndarray) -> None:
    """Add each node's pair of `totals` to every node downstream of it."""
    for position in range(order.size):
        node = order[position]
        target = down[node]
        totals[target, 0] += totals[node, 0]
        totals[target, 1] += totals[node, 1]


@kernel
def sum_at_roots(roots: np.ndarray, totals: np.ndarray) -> None:
    """Add each node's pair of `totals` to its root's, given `roots` from `find_roots`."""
    for node in range(roots.size):
        root = roots[node]
        if root != node:
            totals[root, 0] += totals[node, 0]
            totals[root, 1] += totals[node, 1]
