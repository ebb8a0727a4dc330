"""Ragged arrays: group g of `values` is ``values[starts[g]:starts[g + 1]]``."""

import numpy as np

from lsscloud.kernels.compiling import kernel
from lsscloud.kernels.drainage import INDEX


@kernel
def _counting_sort(keys: np.ndarray, counts: np.ndarray, order: np.ndarray) -> None:
    for key in keys:
        counts[key] += 1
    place, total = np.empty(counts.size, INDEX), 0
    for key in range(counts.size):
        place[key] = total
        total += counts[key]
    for index in range(keys.size):
        order[place[keys[index]]] = index
        place[keys[index]] += 1


def group_by(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct `keys`, their starts, and the stable order that groups them, in linear time."""
    lowest, highest = (int(keys.min()), int(keys.max())) if keys.size else (0, 0)
    counts, order = np.zeros(highest - lowest + 1, np.int64), np.empty(keys.size, INDEX)
    _counting_sort((keys - lowest).astype(INDEX, copy=False), counts, order)
    present = np.flatnonzero(counts)
    return present + lowest, starts_of(counts[present]), order


def starts_of(counts: np.ndarray) -> np.ndarray:
    """Where groups of these sizes start, and where the last one ends."""
    starts = np.zeros(counts.size + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def run_starts(values: np.ndarray) -> np.ndarray:
    """The starts of the runs of equal `values`."""
    return np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [values.size]])


def select(starts: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray | slice, np.ndarray]:
    """An index of the values of `groups`, end to end, and their new starts."""
    counts = starts[groups + 1] - starts[groups]
    new_starts = starts_of(counts)
    if groups.size and (np.diff(groups) == 1).all():
        return slice(starts[groups[0]], starts[groups[-1] + 1]), new_starts
    return ranges(starts[groups], counts), new_starts


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The runs of `counts` consecutive integers from each of `starts`, end to end."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
