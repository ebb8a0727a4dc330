"""Flow on ground that the fill has drowned. Arrays are flattened tiles, padded by one cell."""

import numpy as np

from lsscloud.kernels.compiling import kernel


@kernel
def descend_drowned(
    cells: np.ndarray,
    elevation: np.ndarray,
    filled: np.ndarray,
    offsets: np.ndarray,
    per_metre: np.ndarray,
    direction: np.ndarray,
) -> np.ndarray:
    """The code of steepest descent on the real surface for each of `cells`; 0 in a pit.

    Where that also leads down the filled surface, as from above a depression, it is final, and
    goes into `direction` at once.
    """
    codes = np.zeros(cells.size, np.uint8)
    for index in range(cells.size):
        cell, steepest, best = cells[index], 0.0, 0
        for bit in range(8):
            drop = np.float64(elevation[cell]) - elevation[np.uintp(cell + offsets[bit])]
            gradient = drop * per_metre[bit]
            best, steepest = (bit, gradient) if gradient > steepest else (best, steepest)
        if steepest > 0:
            codes[index] = 1 << best
            if filled[np.uintp(cell + offsets[best])] < filled[cell]:
                direction[cell] = 1 << best
    return codes


@kernel
def cross_flats(
    starts: np.ndarray, direction: np.ndarray, steps: np.ndarray, on_flat: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Follow the flow from `starts`. Gives where each leaves its flat, and marks the way.

    A mark is the number, from 1, of the first start that passed. `steps` is by direction code.
    """
    ends, marks = np.empty_like(starts), np.zeros(direction.size, np.uint32)
    for index in range(starts.size):
        cell = np.uintp(starts[index])
        while on_flat[cell] and not marks[cell]:
            marks[cell] = index + 1
            cell = np.uintp(np.int64(cell) + steps[direction[cell]])
        ends[index] = ends[marks[cell] - 1] if marks[cell] else np.int64(cell)
    return ends, marks
