"""Draining flats: each cell steps to a neighbour that is one step nearer to a way out.

Arrays are flattened padded tiles. `distance` is 0 where a cell is not on a flat. Two flat cells
that touch are at the same level, since neither has a lower neighbour.
"""

import heapq

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

UNREACHED = np.iinfo(np.int64).max
#: Bits in order of preference: straight steps first, as they are shorter.
_PREFERENCE = (0, 2, 4, 6, 1, 3, 5, 7)


@kernel
def find_shores(
    cells: np.ndarray, levels: np.ndarray, offsets: np.ndarray, distance: np.ndarray
) -> np.ndarray:
    """Which of the flat `cells` have a neighbour at their own level that drains."""
    shore = np.zeros(cells.size, np.bool_)
    for index in range(cells.size):
        draining = 0
        for bit in range(8):
            draining |= (distance[np.uintp(cells[index] + offsets[bit])] == 0) << bit
        shore[index] = draining & levels[index]
    return shore


@kernel
def spread(
    seeds: np.ndarray,
    starts: np.ndarray,
    one_at_a_time: bool,
    offsets: np.ndarray,
    distance: np.ndarray,
    origin: np.ndarray,
    queue: np.ndarray,
) -> int:
    """Breadth-first search over unreached cells, from `seeds` sorted by their `starts`.

    `origin` gets the index of the seed that reached each cell. With `one_at_a_time`, a seed waits
    until the one before has covered its whole flat. Returns how many cells `queue` now lists.
    """
    head = end = seed = 0
    while head < end or seed < seeds.size:
        # A seed joins just before the first cell that lies as far out, which keeps the order.
        if seed < seeds.size and (
            head == end or (not one_at_a_time and starts[seed] <= distance[queue[head]] + 1)
        ):
            reach = starts[seed]
            while seed < seeds.size and starts[seed] == reach:
                if distance[seeds[seed]] == UNREACHED:
                    distance[seeds[seed]], origin[seeds[seed]], queue[end] = (
                        reach,
                        seed,
                        seeds[seed],
                    )
                    end += 1
                seed += 1
                if one_at_a_time:
                    break
            continue
        cell = queue[head]
        head += 1
        further, source = distance[cell] + 1, origin[cell]
        for bit in range(8):
            other = np.uintp(cell + offsets[bit])
            if distance[other] == UNREACHED:
                distance[other], origin[other], queue[np.uintp(end)] = further, source, other
                end += 1
    return end


@kernel
def step_out(
    cells: np.ndarray, levels: np.ndarray, offsets: np.ndarray, distance: np.ndarray
) -> np.ndarray:
    """The direction code of each of the flat `cells`; 0 where none is nearer to a way out."""
    codes = np.zeros(cells.size, np.uint8)
    first_choice = np.zeros(256, np.uint8)
    for choices in range(256):
        for bit in _PREFERENCE:
            if first_choice[choices] == 0:
                first_choice[choices] = choices & (1 << bit)
    for index in range(cells.size):
        cell, nearer = cells[index], 0
        for bit in range(8):
            nearer |= (distance[np.uintp(cell + offsets[bit])] < distance[cell]) << bit
        codes[index] = first_choice[nearer & levels[index]]
    return codes


@kernel
def shorten(
    starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray, distance: np.ndarray
) -> None:
    """Lower the `distance` of seam nodes along paths between them (Dijkstra 1959).

    Only what a path improves is searched again, so a few new paths cost little.
    """
    latest, earlier = np.full(distance.size, -1), np.empty(starts.size, np.int64)
    heap = [(0, 0) for _ in range(0)]
    for path in range(starts.size):
        start = starts[path]
        earlier[path], latest[start] = latest[start], path
        _offer(heap, distance, start, ends[path], lengths[path])
    while heap:
        reach, start = heapq.heappop(heap)
        path = latest[start] if reach == distance[start] else -1
        while path >= 0:
            _offer(heap, distance, start, ends[path], lengths[path])
            path = earlier[path]


@inline
def _offer(heap: list, distance: np.ndarray, start: int, end: int, length: int) -> None:
    if length < distance[end] - distance[start]:  # a sum would overflow at `UNREACHED`
        distance[end] = distance[start] + length
        heapq.heappush(heap, (distance[end], end))
