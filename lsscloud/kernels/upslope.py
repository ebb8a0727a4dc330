"""What accumulates downstream: a count of cells, and slope in fixed point.

Integer sums do not depend on their order, so neither does the result depend on the tiling.
"""

import numpy as np

from lsscloud.kernels.compiling import kernel
from lsscloud.kernels.directions import NO_LAND

#: Steps in a degree. 10¹² cells of 90° still fit in 63 bits.
SLOPE_STEPS = 2**16


@kernel
def own_totals(direction: np.ndarray, slope: np.ndarray, totals: np.ndarray) -> None:
    """Set each cell's own count and slope inside `totals`, which is padded by one cell."""
    for row in range(slope.shape[0]):
        codes, slopes, out = direction[row], slope[row], totals[row + 1, 1:]
        for column in range(slopes.size):
            on_land = codes[column] != NO_LAND
            degrees = slopes[column] if on_land else np.float32(0)
            out[column, 0] = on_land
            out[column, 1] = np.int32(np.rint(degrees * np.float32(SLOPE_STEPS)))


@kernel
def upslope_means(totals: np.ndarray, cells: np.ndarray, mean_slope: np.ndarray) -> None:
    """Split padded `totals` into the cell count and the mean slope; 0 and NaN off land."""
    for row in range(cells.shape[0]):
        sums, counts, means = totals[row + 1, 1:], cells[row], mean_slope[row]
        for column in range(counts.size):
            count = sums[column, 0]
            counts[column] = count
            means[column] = sums[column, 1] / (count * SLOPE_STEPS) if count else np.nan
