"""Statistics of a raster within labels, run by run."""

import numpy as np

from lsscloud.kernels.compiling import kernel

#: Steps in one unit of a fixed-point sum, which no order of adding changes.
STEPS = 2**16


@kernel
def reduce_runs(
    values: np.ndarray, starts: np.ndarray, labels: np.ndarray, sums: np.ndarray, peaks: np.ndarray
) -> None:
    """Add each run's count and sum to its label's `sums`, and raise its `peaks`. NaN is skipped."""
    for run, label in enumerate(labels):
        count, total, peak = 0, np.int64(0), peaks[label]
        for cell in range(np.uintp(starts[run]), np.uintp(starts[run + 1])):
            known = values[cell] == values[cell]
            count += known
            total += np.int32(
                np.rint((values[cell] if known else np.float32(0)) * np.float32(STEPS))
            )
            peak = values[cell] if values[cell] > peak else peak
        sums[label, 0] += count
        sums[label, 1] += total
        peaks[label] = peak
