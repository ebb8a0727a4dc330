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
            total += np.int64(
                np.rint((values[cell] if known else np.float32(0)) * np.float32(STEPS))
            )
            peak = values[cell] if values[cell] > peak else peak
        sums[label, 0] += count
        sums[label, 1] += total
        peaks[label] = peak


@kernel
def count_runs(codes: np.ndarray, starts: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    """Count the cells of each run in ``out[label, code]``."""
    for run, label in enumerate(labels):
        for cell in range(np.uintp(starts[run]), np.uintp(starts[run + 1])):
            out[label, codes[cell]] += 1


@kernel
def count_steps(scores: np.ndarray, steps: int, out: np.ndarray) -> None:
    """Count scores from 0 to 1 by their step. Any other value goes to ``out[steps + 1]``."""
    for score in scores:
        known = (score >= 0) & (score <= 1)
        out[np.uintp(np.int32(score * np.float32(steps)) if known else steps + 1)] += 1
