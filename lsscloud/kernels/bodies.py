"""Bodies: cells of one value that touch through eight neighbours.

Cells are flat indices into a tile that is padded with a halo.
"""

import numpy as np

from lsscloud.kernels.compiling import inline, kernel
from lsscloud.kernels.depressions import find_set

#: What `labels` holds in the halo, and on a body that was too small to keep.
BEYOND, DROPPED = -1, -2


@inline
def _take_run(
    values: np.ndarray, cell: int, label: int, labels: np.ndarray, cells: np.ndarray, end: int
) -> int:
    """Label the cells of one value in a row through `cell`, and list them from `end` on."""
    value = values[np.uintp(cell)]
    while labels[np.uintp(cell - 1)] == 0 and values[np.uintp(cell - 1)] == value:
        cell -= 1
    while labels[np.uintp(cell)] == 0 and values[np.uintp(cell)] == value:
        labels[np.uintp(cell)], cells[np.uintp(end)] = label, cell
        cell, end = cell + 1, end + 1
    return end


@kernel
def flood_bodies(
    values: np.ndarray,
    width: int,
    seeds: np.ndarray,
    least: int,
    labels: np.ndarray,
    cells: np.ndarray,
    starts: np.ndarray,
) -> int:
    """Label the bodies of `seeds` from 1, and return how many there are. NaN is in none.

    A body under `least` cells is kept only if it goes on into the halo. Body n is listed in
    ``cells[starts[n - 1]:starts[n]]``.
    """
    count, starts[0] = 0, 0
    for seed in seeds:
        value = values[seed]
        if labels[seed] or value != value:
            continue
        head = first = starts[count]
        end, goes_on = _take_run(values, np.int64(seed), count + 1, labels, cells, first), False
        while head < end:
            left = right = np.int64(cells[head])
            while head < end and cells[np.uintp(head)] == right:
                head, right = head + 1, right + 1
            for beside in (left - 1, right):
                goes_on |= labels[beside] == BEYOND and values[beside] == value
            for step in (-width, width):
                for cell in range(left - 1 + step, right + 1 + step):
                    if labels[np.uintp(cell)] <= 0 and values[np.uintp(cell)] == value:
                        goes_on |= labels[cell] == BEYOND
                        if labels[cell] == 0:
                            end = _take_run(values, cell, count + 1, labels, cells, end)
        if goes_on or end - first >= least:
            count += 1
            starts[count] = end
        else:
            for place in range(first, end):
                labels[cells[place]] = DROPPED
    return count


@kernel
def unite(ones: np.ndarray, others: np.ndarray, parent: np.ndarray) -> None:
    """Join each pair of members. `parent` comes in as each itself, and leaves as its root."""
    for pair in range(ones.size):
        one, other = find_set(parent, ones[pair]), find_set(parent, others[pair])
        parent[max(one, other)] = min(one, other)
    for member in range(parent.size):
        parent[member] = find_set(parent, member)
