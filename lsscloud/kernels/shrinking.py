"""Coarser copies of a raster."""

import numpy as np

from lsscloud.kernels.compiling import kernel

FACTOR = 4


@kernel
def shrink(cells: np.ndarray, out: np.ndarray) -> None:
    """The mean of the known cells in each block of `FACTOR` a side; NaN where there are none."""
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            total = count = np.float32(0)
            for i in range(FACTOR):
                for j in range(FACTOR):
                    value = cells[np.uintp(FACTOR * row + i), np.uintp(FACTOR * column + j)]
                    total += value if value == value else np.float32(0)
                    count += np.float32(value == value)
            out[row, column] = total / count
