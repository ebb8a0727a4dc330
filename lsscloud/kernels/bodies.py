"""Bodies: cells of one value that touch through eight neighbours.

Cells are flat indices into a tile that is padded with a halo.
"""

import numpy as np

from lsscloud.kernels.compiling import kernel
from lsscloud.kernels.depressions import find_set

#: What `labels` holds in the halo, and on a body that was too small to keep.
BEYOND, DROPPED = -1, -2


@kernel
def flood_bodies(
    values: np.ndarray,
    offsets: np.ndarray,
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
        labels[seed], cells[first], end, goes_on = count + 1, seed, first + 1, False
        while head < end:
            cell = cells[np.uintp(head)]
            head += 1
            for bit in range(8):
                other = np.uintp(cell + offsets[bit])
                if labels[other] <= 0 and values[other] == value:
                    if labels[other] == BEYOND:
                        goes_on = True
                    else:
                        labels[other], cells[np.uintp(end)] = count + 1, other
                        end += 1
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
