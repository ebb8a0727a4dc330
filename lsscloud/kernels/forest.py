"""The votes of a forest as a Boolean circuit, with no branch that depends on a single row.

A mask is a vector with one bit for each of 512 rows. Each variable's values become ranks among the
forest's thresholds on it, and a rank is cut into a coarse and a fine digit. Two short tables of
masks, "coarse digit < c" and "fine digit <= f", then give the rows that go left at any split with
one AND and one OR. Trees are evaluated on masks alone.

A tree's splits come in breadth-first order, as rows of four integers: the positions of the coarse
and the fine mask, then the left and the right child. A child is `NO`, `YES`, or `FIRST_SPLIT` plus
its place in the tree.
"""

from typing import Any

import numpy as np
from numpy import uint32, uint64

from lsscloud.kernels.compiling import inline, kernel
from lsscloud.kernels.simd import any_set, load, lowest_bit, splat, store

ROWS = 512
WORDS = ROWS // 64
NO, YES, FIRST_SPLIT = 0, 1, 2
FINE = 128
#: Binary digits of a vote count.
DIGITS = 16
#: A split costs this many times as much from the root as from the leaves.
_DESCENT_COST = 4
#: Splits whose children's fates fit in the bits of one integer.
_BATCH = 32


@inline
def _rank(values: np.ndarray, thresholds: np.ndarray, ranks: np.ndarray) -> None:
    """How many `thresholds` lie below each value. All searches step together, so they overlap."""
    ranks[:] = 0
    span = thresholds.size
    while span > 0:
        half = uint64((span + 1) // 2)
        middle = thresholds[half - uint64(1) :]
        for row in range(values.size):
            # The sign bit, since some processors' compilers make a comparison into a branch.
            below = np.float32(middle[ranks[row]] - values[row]).view(np.int32) >> 31
            ranks[row] += uint32(half) & uint32(below)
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
def _going_left(splits: np.ndarray, at: int, masks: np.ndarray) -> Any:
    coarse, fine = splits[at, 0], splits[at, 1]
    return load(masks, coarse) | (load(masks, coarse + WORDS) & load(masks, fine))


@inline
def _from_leaves(splits: np.ndarray, masks: np.ndarray, slots: np.ndarray) -> Any:
    """The rows for which a tree votes yes, by way of every split."""
    vote = splat(uint64(0))
    for place in range(len(splits) - 1, -1, -1):
        at = uint64(place)
        left, right = load(slots, splits[at, 2] * WORDS), load(slots, splits[at, 3] * WORDS)
        vote = right ^ (_going_left(splits, at, masks) & (left ^ right))
        store(slots, (FIRST_SPLIT + place) * WORDS, vote)
    return vote


@inline
def _from_root(splits: np.ndarray, masks: np.ndarray, slots: np.ndarray, queue: np.ndarray) -> Any:
    """The same by way of only the splits that some row reaches, and the number of those.

    A slot holds the rows that reach one child. The root's is the slot of `YES`, which has them all.
    """
    vote, children, waiting = splat(uint64(0)), queue[0], queue[1]
    children[YES], waiting[0] = FIRST_SPLIT, YES
    head, tail = 0, 1
    while head < tail:
        batch, first_slot, reached = min(tail - head, _BATCH), FIRST_SPLIT + 2 * head, uint64(0)
        for step in range(batch):
            slot = waiting[uint64(head + step)]
            at, here = uint64(children[slot] - FIRST_SPLIT), load(slots, slot * WORDS)
            left = here & _going_left(splits, at, masks)
            for side in range(2):
                child, rows = splits[at, 2 + side], here ^ left if side else left
                vote = vote | (rows & load(slots, (child == YES) * WORDS))
                bit = 2 * step + side
                store(slots, (first_slot + bit) * WORDS, rows)
                children[uint64(first_slot + bit)] = child
                reached |= uint64((child >= FIRST_SPLIT) & any_set(rows)) << uint64(bit)
        head += batch
        while reached:
            waiting[uint64(tail)] = first_slot + np.int64(lowest_bit(reached))
            tail += 1
            reached &= reached - uint64(1)
    return vote, tail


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
def count_votes(
    values: np.ndarray,
    splits: np.ndarray,
    tree_starts: np.ndarray,
    thresholds: np.ndarray,
    threshold_starts: np.ndarray,
    masks: np.ndarray,
    mask_starts: np.ndarray,
    slots: np.ndarray,
    queue: np.ndarray,
    counters: np.ndarray,
    ranks: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Fill ``votes[group, row]`` from ``values[variable, row]``, for equal runs of trees.

    Large trees and rows that are alike, as on even ground, leave most splits unreached. Each block
    of rows descends from the roots for as long as that proves the cheaper way.
    """
    groups, trees = len(votes), tree_starts.size - 1
    store(slots, NO * WORDS, splat(uint64(0)))
    store(slots, YES * WORDS, splat(~uint64(0)))
    for start in range(0, values.shape[1], ROWS):
        rows = min(ROWS, values.shape[1] - start)
        for variable in range(len(values)):
            own = thresholds[threshold_starts[variable] : threshold_starts[variable + 1]]
            _rank(values[variable][start : start + rows], own, ranks)
            _tabulate(ranks[:rows], masks[mask_starts[variable] : mask_starts[variable + 1]])
        saving = 0
        for group in range(groups):
            counters[:] = 0
            for tree in range(group * trees // groups, (group + 1) * trees // groups):
                own_splits = splits[tree_starts[tree] : tree_starts[tree + 1]]
                if saving >= 0:
                    vote, reached = _from_root(own_splits, masks, slots, queue)
                    saving += len(own_splits) - _DESCENT_COST * reached
                else:
                    vote = _from_leaves(own_splits, masks, slots)
                _add(counters, vote)
            _unpack(counters, votes[group][start : start + rows])
