"""Smooth responses to one variable, added up cell by cell."""

import numpy as np

from lsscloud.kernels.compiling import kernel


@kernel
def follow_line(values: np.ndarray, knots: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    """Interpolate between `levels` at ascending `knots`, and stay level beyond the ends.

    A sum of ramps needs no search, so it vectorises. Equal knots must have equal levels.
    """
    out[:] = levels[0]
    for knot in range(knots.size - 1):
        low, high = knots[knot], knots[knot + 1]
        if high > low:
            rate = (levels[knot + 1] - levels[knot]) / (high - low)
            for row in range(out.size):
                out[row] += rate * (min(max(values[row], low), high) - low)


@kernel
def add_parabolas(levels: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Add ``a z + b z²`` to each ``totals[fit]``, for ``weights[fit, (a, b)]`` at `levels` z."""
    for fit in range(len(totals)):
        linear, square, total = weights[fit, 0], weights[fit, 1], totals[fit]
        for row in range(total.size):
            total[row] += (linear + square * levels[row]) * levels[row]
