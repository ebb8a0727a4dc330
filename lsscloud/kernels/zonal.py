"""Statistics of a raster within labels, and the classes of its scores."""

import numpy as np

from lsscloud.kernels.compiling import kernel

#: Steps in one unit of a fixed-point sum, which no order of adding changes.
STEPS = 2**16
#: Columns that are summed apart before a row's labels are looked at.
_STRIP = 256


@kernel
def reduce_cells(
    values: np.ndarray, labels: np.ndarray, sums: np.ndarray, peaks: np.ndarray
) -> None:
    """Add each cell to its label's count and sum in `sums`, and raise its `peaks`. NaN is skipped.

    The known cells of a strip are gathered first, so that the second loop has no branch.
    """
    known, owners = np.empty(_STRIP + 1, np.float32), np.empty(_STRIP + 1, labels.dtype)
    for first in range(0, values.size, _STRIP):
        count = np.uintp(0)
        for cell in range(np.uintp(first), np.uintp(min(first + _STRIP, values.size))):
            known[count], owners[count] = values[cell], labels[cell]
            count += np.uintp(values[cell] == values[cell])
        for at in range(count):
            value, label = known[at], owners[at]
            sums[label, 0] += 1
            sums[label, 1] += np.int64(np.rint(value * np.float32(STEPS)))
            peaks[label] = max(peaks[label], value)


@kernel
def count_codes(codes: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    """Count the cells in ``out[label, code]``."""
    for cell in range(codes.size):
        out[labels[cell], codes[cell]] += 1


@kernel
def count_steps(scores: np.ndarray, steps: int, out: np.ndarray) -> None:
    """Count scores from 0 to 1 by their step. Any other value goes to ``out[steps + 1]``."""
    for score in scores:
        known = (score >= 0) & (score <= 1)
        out[np.uintp(np.int32(score * np.float32(steps)) if known else steps + 1)] += 1
