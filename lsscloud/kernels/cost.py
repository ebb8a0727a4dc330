"""Least-cost paths over eight neighbours, with a bucket queue (Dial 1969).

Cells in one bucket leave it in any order, and a cell that then gets cheaper is queued again. So
the result is the least rounded sum over all paths, whatever the buckets and whatever the tiles.
"""

import math

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

BUCKETS = 1024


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
    per_cost = (BUCKETS - 2) / (diagonal * max(steepest, 1e-3))
    # Circular lists, each with a head after the cells. A cell in no list links to itself.
    links = np.empty((costs.size + BUCKETS, 2), np.uint32)
    for cell in range(len(links)):
        links[cell, 0], links[cell, 1] = cell, cell
    buckets = np.empty(seeds.size, np.int64)
    for seed in range(seeds.size):
        buckets[seed] = int(costs[seeds[seed]] * per_cost)

    seed, bucket, last_bucket = 0, 0, -1
    while seed < seeds.size or bucket <= last_bucket:
        if bucket > last_bucket:
            bucket = buckets[seed]
        head = np.uint32(costs.size + bucket % BUCKETS)
        while seed < seeds.size and buckets[seed] == bucket:
            _enqueue(links, np.uint32(seeds[seed]), head)
            seed += 1
        while links[head, 1] != head:
            cell = links[head, 1]
            _unlink(links, cell)
            links[cell, 0], links[cell, 1] = cell, cell
            cost, here = costs[cell], np.float64(friction[cell])
            for way in range(8):
                other = np.uint32(cell + steps[way])
                offer = cost + lengths[way] * (0.5 * (here + friction[other]))
                if offer < costs[other]:
                    costs[other] = offer
                    due = int(offer * per_cost)
                    last_bucket = max(last_bucket, due)
                    _enqueue(links, other, np.uint32(costs.size + (due & (BUCKETS - 1))))
        bucket += 1
