"""The votes of a forest, with no branch that depends on a row.

`circuit_votes` treats the forest as a Boolean circuit on masks, vectors with one bit for each of
512 rows. Each variable's values become ranks among the forest's thresholds on it, and a rank is cut
into a coarse and a fine digit. Two short tables of masks, "coarse digit < c" and "fine digit <= f",
then give the rows that go left at any split with one AND and one OR. Its cost follows the number of
splits, so large trees go to `walked_votes`, whose cost follows their depth.

Both take a tree's splits in breadth-first order, as rows of four integers: two that state the test,
then the left and the right child. A child is `NO`, `YES`, or `FIRST_SPLIT` plus its place in the
tree. Both fill ``votes[group, row]`` from ``values[variable, row]``, for equal runs of trees.
"""

from typing import Any

import numpy as np
from numpy import uint32, uint64

from lsscloud.kernels.compiling import inline, kernel
from lsscloud.kernels.vectors import load, splat, store

ROWS = 512
WORDS = ROWS // 64
NO, YES, FIRST_SPLIT = 0, 1, 2
FINE = 128
#: Binary digits of a vote count.
DIGITS = 16


@inline
def _rank(values: np.ndarray, thresholds: np.ndarray, ranks: np.ndarray) -> None:
    """How many `thresholds` lie below each value. All searches step together, so they overlap."""
    ranks[:] = 0
    span = thresholds.size
    while span > 0:
        half = uint64((span + 1) // 2)
        middle = thresholds[half - uint64(1) :]
        for row in range(values.size):
            ranks[row] += uint32(half) * (middle[ranks[row]] < values[row])
        span //= 2


@inline
def _accumulate(masks: np.ndarray) -> None:
    running = splat(uint64(0))
    for position in range(0, masks.size, WORDS):
        running = running | load(masks, position)
        store(masks, position, running)


@inline
def _tabulate(ranks: np.ndarray, masks: np.ndarray) -> None:
    """One variable's tables: `FINE` fine masks, then the coarse ones."""
    masks[:] = 0
    for row in range(ranks.size):
        # Neighbouring rows take different words, or equal ranks would queue on one store.
        word, bit = row % WORDS, uint64(1) << uint64(row // WORDS)
        masks[uint64(ranks[row] % FINE * WORDS + word)] |= bit
        masks[uint64((FINE + 1 + ranks[row] // FINE) * WORDS + word)] |= bit
    _accumulate(masks[: FINE * WORDS])
    _accumulate(masks[FINE * WORDS :])


@inline
def _tree_mask(splits: np.ndarray, masks: np.ndarray, slots: np.ndarray) -> Any:
    """The rows for which one tree votes yes, from its leaves up."""
    vote = splat(uint64(0))
    for place in range(len(splits) - 1, -1, -1):
        at = uint64(place)
        coarse, fine = splits[at, 0], splits[at, 1]
        going_left = load(masks, coarse) | (load(masks, coarse + WORDS) & load(masks, fine))
        left, right = load(slots, splits[at, 2] * WORDS), load(slots, splits[at, 3] * WORDS)
        vote = right ^ (going_left & (left ^ right))
        store(slots, (FIRST_SPLIT + place) * WORDS, vote)
    return vote


@inline
def _add(counters: np.ndarray, carry: Any) -> None:
    """Add a mask to 512 counts that are held one binary digit a vector."""
    for position in range(0, DIGITS * WORDS, WORDS):
        digit = load(counters, position)
        store(counters, position, digit ^ carry)
        carry = digit & carry


@inline
def _unpack(counters: np.ndarray, votes: np.ndarray) -> None:
    for row in range(votes.size):
        count = uint64(0)
        for digit in range(DIGITS):
            word = counters[uint64(digit * WORDS + row % WORDS)]
            count |= (word >> uint64(row // WORDS) & uint64(1)) << uint64(digit)
        votes[row] = count


@kernel
def circuit_votes(
    values: np.ndarray,
    splits: np.ndarray,
    tree_starts: np.ndarray,
    thresholds: np.ndarray,
    threshold_starts: np.ndarray,
    masks: np.ndarray,
    mask_starts: np.ndarray,
    slots: np.ndarray,
    counters: np.ndarray,
    ranks: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Count votes where a split's test is the positions of its coarse and its fine mask."""
    groups, trees = len(votes), tree_starts.size - 1
    store(slots, NO * WORDS, splat(uint64(0)))
    store(slots, YES * WORDS, splat(~uint64(0)))
    for start in range(0, values.shape[1], ROWS):
        rows = min(ROWS, values.shape[1] - start)
        for variable in range(len(values)):
            own = thresholds[threshold_starts[variable] : threshold_starts[variable + 1]]
            _rank(values[variable][start : start + rows], own, ranks)
            _tabulate(ranks[:rows], masks[mask_starts[variable] : mask_starts[variable + 1]])
        for group in range(groups):
            counters[:] = 0
            for tree in range(group * trees // groups, (group + 1) * trees // groups):
                own_splits = splits[tree_starts[tree] : tree_starts[tree + 1]]
                _add(counters, _tree_mask(own_splits, masks, slots))
            _unpack(counters, votes[group][start : start + rows])


@kernel
def walked_votes(
    values: np.ndarray, splits: np.ndarray, tree_starts: np.ndarray, votes: np.ndarray
) -> None:
    """Count votes where a split's test is its variable and the bits of its float32 threshold.

    All rows descend one level before any descends the next, so their cache misses overlap.
    """
    groups, trees = len(votes), tree_starts.size - 1
    size = values.shape[1]
    rows, places, ends = np.empty(size, uint32), np.empty(size, uint32), np.empty(size, uint32)
    votes[:] = 0
    for group in range(groups):
        for tree in range(group * trees // groups, (group + 1) * trees // groups):
            own = splits[tree_starts[tree] : tree_starts[tree + 1]]
            for row in range(size):
                rows[row], places[row] = row, 0
            descending = uint64(size)
            while descending:
                for step in range(descending):
                    at = places[step]
                    threshold = uint32(own[at, 1]).view(np.float32)
                    ends[step] = own[at, uint64(2 + (values[own[at, 0], rows[step]] > threshold))]
                kept = uint64(0)
                for step in range(descending):
                    row, child = rows[step], ends[step]
                    votes[group, row] += child == YES
                    rows[kept], places[kept] = row, child - FIRST_SPLIT
                    kept += uint64(child >= FIRST_SPLIT)
                descending = kept
