"""Generalising a map of classes into patches of a least size, without lowering what matters.

Levels are taken from the highest down. A patch that is too small either joins a neighbour or, if
its level is protected, grows over the highest-scoring ground beside it. So a protected cell never
ends below its own level. Patches are four-connected.
"""

import heapq

import numpy as np

from lsscloud.kernels.compiling import inline, kernel


@inline
def _flood(
    levels: np.ndarray, width: int, marks: np.ndarray, patch: np.ndarray, at: int, size: int
) -> int:
    """Extend `patch`, from its cell `at` on, over unmarked cells of its level. Gives its size."""
    level, mark = levels[patch[0]], marks[patch[0]]
    while at < size:
        for step in (-width, -1, 1, width):
            cell = patch[at] + step
            if levels[cell] == level and marks[cell] == 0:
                marks[cell], patch[size] = mark, cell
                size += 1
        at += 1
    return size


@kernel
def _grow(
    levels: np.ndarray,
    scores: np.ndarray,
    width: int,
    marks: np.ndarray,
    patch: np.ndarray,
    size: int,
    least: int,
) -> int:
    """Raise lower neighbours until the patch is large enough, or there is none. Gives its size."""
    level, mark, offered = levels[patch[0]], marks[patch[0]], 0
    beside = [(np.float32(0), np.int32(0)) for _ in range(0)]
    while size < least:
        for member in patch[offered:size]:
            for step in (-width, -1, 1, width):
                cell = member + step
                if levels[cell] == level and marks[cell] != mark:
                    return least  # it has reached a patch that is large enough already
                if 0 < levels[cell] < level:
                    score = scores[cell] if scores[cell] == scores[cell] else np.float32(0)
                    heapq.heappush(beside, (-score, np.int32(cell)))
        offered = size
        while len(beside) and levels[beside[0][1]] == level:
            heapq.heappop(beside)
        if not len(beside):
            break
        best = heapq.heappop(beside)[1]
        levels[best], marks[best], patch[size] = level, mark, best
        size = _flood(levels, width, marks, patch, size, size + 1)
    return size


@kernel
def sieve(levels: np.ndarray, scores: np.ndarray, least: int, protected: np.ndarray) -> None:
    """Change `levels`, which is 0 off the land and all round its rim, in place."""
    width, cells, flat = levels.shape[1], levels.reshape(-1), scores.reshape(-1)
    marks, patch = np.zeros(cells.size, np.int32), np.empty(cells.size, np.int32)
    borders = np.zeros(protected.size, np.int64)
    for level in range(protected.size - 1, 0, -1):
        for seed in range(cells.size):
            if cells[seed] != level or marks[seed]:
                continue
            marks[seed], patch[0] = seed, seed
            size = _flood(cells, width, marks, patch, 0, 1)
            if size >= least:
                continue
            _count_borders(cells, width, patch[:size], borders)
            # Joining a higher patch raises `size` cells, and growing raises the rest of `least`.
            if protected[level] and (2 * size > least or not borders[level + 1 :].any()):
                size = _grow(cells, flat, width, marks, patch, size, least)
                if size >= least:
                    continue
                _count_borders(cells, width, patch[:size], borders)
            joined = _level_to_join(borders, level, protected)
            for cell in patch[:size]:
                cells[cell], marks[cell] = joined, seed * (joined >= level)


@inline
def _count_borders(levels: np.ndarray, width: int, patch: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0
    for cell in patch:
        for step in (-width, -1, 1, width):
            out[levels[cell + step]] += 1


@inline
def _level_to_join(borders: np.ndarray, level: int, protected: np.ndarray) -> int:
    """The next level up for a protected patch; for any other, that with the longest border."""
    best = level
    for other in range(borders.size - 1, 0, -1):
        if other == level or not borders[other] or (protected[level] and other < level):
            continue
        if best == level or protected[level] or borders[other] > borders[best]:
            best = other
    return best


@kernel
def label_patches(levels: np.ndarray, labels: np.ndarray) -> int:
    """Number the patches of `levels`, whose rim is 0, from 1 in zeroed `labels`. Gives how many."""
    cells, marks, count = levels.reshape(-1), labels.reshape(-1), 0
    patch = np.empty(cells.size, np.int32)
    for seed in range(cells.size):
        if cells[seed] and not marks[seed]:
            count += 1
            marks[seed], patch[0] = count, seed
            _flood(cells, levels.shape[1], marks, patch, 0, 1)
    return count
