"""Fully grown classification trees (Breiman et al. 1984), on variables that are cut into bins.

A node counts its rows into a histogram for each variable that it tries, and so never sorts them.
"""

import numpy as np
from numpy import uint64

from lsscloud.kernels.compiling import inline, kernel
from lsscloud.kernels.simd import lowest_bit

BINS = 256
#: The columns of a tree's nodes. A row goes left if its bin is at most the node's.
LEFT, RIGHT, VARIABLE, BIN, ABSENCES, LANDSLIDES, FIRST_ROW = range(7)


@inline
def _best_cut(
    bins: np.ndarray, failed: np.ndarray, rows: np.ndarray, slid: int, counts: np.ndarray
) -> tuple[float, int]:
    """The purest split of `rows` by Gini's index, as a gain and a bin; -1 if all share a bin.

    `counts` is zero before and after: two for each bin, then a bit for each bin that is in use.
    """
    for row in rows:
        own = uint64(bins[row])
        counts[uint64(2) * own + failed[row]] += uint64(1)
        counts[uint64(2 * BINS) + (own >> uint64(6))] |= uint64(1) << (own & uint64(63))
    best, cut, previous, left, left_slid = -1.0, -1, -1, 0.0, 0.0
    for word in range(BINS // 64):
        used, counts[2 * BINS + word] = counts[2 * BINS + word], 0
        while used:
            at, used = 64 * word + lowest_bit(np.int64(used)), used & (used - uint64(1))
            gain = left_slid**2 / left + (slid - left_slid) ** 2 / (rows.size - left)
            if left and gain > best:
                best, cut = gain, (previous + at - 1) // 2
            left, left_slid = (
                left + counts[2 * at] + counts[2 * at + 1],
                left_slid + counts[2 * at + 1],
            )
            counts[2 * at], counts[2 * at + 1], previous = 0, 0, at
    return best, cut


@kernel
def grow_tree(
    bins: np.ndarray, failed: np.ndarray, rows: np.ndarray, tried: int, seed: int, nodes: np.ndarray
) -> int:
    """Fill `nodes` with a tree on `rows` of ``bins[variable, row]``, and return their number.

    Each node tries random variables until `tried` of them could split it. `rows` are reordered.
    """
    counts, order = np.zeros(2 * BINS + BINS // 64, uint64), np.arange(len(bins))
    nodes[0, LANDSLIDES], nodes[0, FIRST_ROW] = failed[rows].sum(), 0
    nodes[0, ABSENCES] = rows.size - nodes[0, LANDSLIDES]
    state, size, at = uint64(seed), 1, 0
    while at < size:
        node, at = nodes[at], at + 1
        stable, slid, first = node[ABSENCES], node[LANDSLIDES], node[FIRST_ROW]
        own, best, wanted = (
            rows[first : first + stable + slid],
            -1.0,
            tried if stable and slid else 0,
        )
        node[LEFT], node[RIGHT], node[VARIABLE], node[BIN] = -1, -1, 0, 0
        for place in range(order.size):
            if not wanted:
                break
            # Knuth's linear congruential generator, whose high bits are the random ones.
            state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
            other = place + np.int64(state >> uint64(33)) % (order.size - place)
            order[place], order[other] = order[other], order[place]
            gain, cut = _best_cut(bins[order[place]], failed, own, slid, counts)
            wanted -= cut >= 0
            if gain > best:
                best, node[VARIABLE], node[BIN] = gain, order[place], cut
        if best < 0:
            continue
        chosen, left, left_slid = bins[node[VARIABLE]], 0, 0
        for place in range(own.size):
            row = own[place]
            own[place], own[left] = own[left], row
            goes_left = chosen[row] <= node[BIN]
            left, left_slid = left + goes_left, left_slid + goes_left * failed[row]
        node[LEFT], node[RIGHT], size = size, size + 1, size + 2
        low, high = nodes[size - 2], nodes[size - 1]
        low[ABSENCES], low[LANDSLIDES], low[FIRST_ROW] = left - left_slid, left_slid, first
        high[ABSENCES], high[LANDSLIDES] = stable - low[ABSENCES], slid - left_slid
        high[FIRST_ROW] = first + left
    return size
