"""Least-cost paths over eight neighbours, with a bucket queue (Dial 1969).

Cells leave a bucket in any order, and a cell that then gets cheaper is queued again. So the result
is the least rounded sum over all paths, whatever the buckets and whatever the tiles. On a plain,
whole paths fit in one bucket; a heap puts those in order, or they would be redone many times.

Buckets are circular lists in `links`, each with a head after the cells. A cell in none links to
itself.
"""

import heapq
import math

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

_BUCKETS = 1024

#: Flat offsets and lengths of the eight steps, and the buckets to a unit of cost.
Moves = tuple[tuple[int, ...], tuple[float, ...], float]


@inline
def _unlink(links: np.ndarray, cell: int) -> None:
    before, after = links[cell, 0], links[cell, 1]
    links[before, 1], links[after, 0] = after, before


@inline
def _enqueue(links: np.ndarray, cell: int, head: int) -> None:
    _unlink(links, cell)
    last = links[head, 0]
    links[cell, 0], links[cell, 1] = last, head
    links[last, 1], links[head, 0] = cell, cell


@inline
def _dequeue(links: np.ndarray, head: int) -> int:
    cell = links[head, 1]
    _unlink(links, cell)
    links[cell, 0], links[cell, 1] = cell, cell
    return cell


@inline
def _relax(
    costs: np.ndarray, friction: np.ndarray, links: np.ndarray, moves: Moves, cell: int, bucket: int
) -> int:
    """Queue the neighbours that `cell` makes cheaper, and return the last bucket used.

    Those that fall in the present `bucket` go to a spare list after the others.
    """
    steps, lengths, per_cost = moves
    cost, here, last = costs[cell], np.float64(friction[cell]), bucket
    for way in range(8):
        other = np.uint32(cell + steps[way])
        offer = cost + lengths[way] * (0.5 * (here + friction[other]))
        if offer < costs[other]:
            costs[other] = offer
            due = int(offer * per_cost)
            last = max(last, due)
            slot = _BUCKETS if due == bucket else due & (_BUCKETS - 1)
            _enqueue(links, other, np.uint32(costs.size + slot))
    return last


@kernel
def _settle(
    costs: np.ndarray, friction: np.ndarray, links: np.ndarray, moves: Moves, bucket: int
) -> int:
    """Empty the spare list, cheapest first, and return the last bucket used."""
    spare, last = np.uint32(costs.size + _BUCKETS), bucket
    heap, cost = [(0.0, spare) for _ in range(0)], -1.0
    while True:
        while links[spare, 1] != spare:
            cell = _dequeue(links, spare)
            if costs[cell] == cost:  # level ground, on which nothing can be cheaper
                last = max(last, _relax(costs, friction, links, moves, cell, bucket))
            else:
                heapq.heappush(heap, (costs[cell], cell))
        if not heap:
            return last
        cost, cell = heapq.heappop(heap)
        if cost == costs[cell]:
            last = max(last, _relax(costs, friction, links, moves, cell, bucket))


@kernel
def spread_costs(
    costs: np.ndarray,
    friction: np.ndarray,
    width: int,
    dx: float,
    dy: float,
    steepest: float,
    seeds: np.ndarray,
) -> None:
    """Lower `costs` along every path from `seeds`, which are sorted by cost.

    Both arrays are flat, `width` cells to a row. A step costs its length times the mean `friction`
    of its two cells, which is at most `steepest`, and NaN on barriers and all around the edge.
    """
    diagonal = math.sqrt(dx * dx + dy * dy)
    steps = (-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1)
    lengths = (diagonal, dy, diagonal, dx, dx, diagonal, dy, diagonal)
    # No step spans all the buckets, so they can be used in a ring.
    per_cost = (_BUCKETS - 2) / (diagonal * max(steepest, 1e-3))
    moves, spare = (steps, lengths, per_cost), costs.size + _BUCKETS
    links = np.empty((spare + 1, 2), np.uint32)
    for cell in range(len(links)):
        links[cell, 0], links[cell, 1] = cell, cell
    buckets = np.empty(seeds.size, np.int64)
    for seed in range(seeds.size):
        buckets[seed] = int(costs[seeds[seed]] * per_cost)

    seed, bucket, last = 0, np.int64(0), -1
    while seed < seeds.size or bucket <= last:
        if bucket > last:
            bucket = buckets[seed]
        head = np.uint32(costs.size + bucket % _BUCKETS)
        while seed < seeds.size and buckets[seed] == bucket:
            _enqueue(links, np.uint32(seeds[seed]), head)
            seed += 1
        while links[head, 1] != head:
            last = max(last, _relax(costs, friction, links, moves, _dequeue(links, head), bucket))
        if links[spare, 1] != spare:
            last = max(last, _settle(costs, friction, links, moves, bucket))
        bucket += 1
