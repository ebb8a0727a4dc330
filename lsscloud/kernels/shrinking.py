"""Coarser copies of a raster."""

import numpy as np

from lsscloud.kernels.compiling import kernel

FACTOR = 4


@kernel
def shrink(cells: np.ndarray, out: np.ndarray) -> None:
    """The mean of the known cells in each block of `FACTOR` a side; NaN where there are none."""
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            total = count = 0.0  # exact, so that the mean of equal cells is their value
            for i in range(FACTOR):
                for j in range(FACTOR):
                    value = cells[np.uintp(FACTOR * row + i), np.uintp(FACTOR * column + j)]
                    total += value if value == value else 0.0
                    count += value == value
            out[row, column] = total / count


@kernel
def block_maxima(cells: np.ndarray, step: int, top: int, left: int, out: np.ndarray) -> None:
    """The highest byte in each block of `step` a side.

    The first of `cells` lies `top` rows and `left` columns into the first block.
    """
    height, width = cells.shape
    line = np.empty(width, np.uint8)
    for row in range(out.shape[0]):
        line[:] = 0
        for inner in range(max(row * step - top, 0), min((row + 1) * step - top, height)):
            for column in range(width):
                line[column] = max(line[column], cells[inner, column])
        for column in range(out.shape[1]):
            highest = np.uint8(0)
            for at in range(max(column * step - left, 0), min((column + 1) * step - left, width)):
                highest = max(highest, line[np.uintp(at)])
            out[row, column] = highest
