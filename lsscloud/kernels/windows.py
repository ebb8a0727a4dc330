"""Statistics over a moving window, in time proportional to its radius.

A window is symmetric, and is given by `heights`: it reaches ``heights[i]`` rows up and down in the
two columns ``i`` away from its centre. For one output row, the sums of the columns grow a pair of
rows at a time, and each is used when it has the height that the window needs. Every cell thus adds
the same values in the same order, wherever its block starts, which prefix sums would not do.

`top` and `left` place the first output cell in `values`, which must hold the whole halo.
"""

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

# A variance under this share of the squared mean is rounding: float32 cannot hold so small a step.
_ROUNDING = 2e-15
_LINE_BYTES = 64
# Python's own would be literals, each compiled apart.
_PLAIN, _SQUARED = np.False_, np.True_


@kernel
def _aligned_row(size: int) -> np.ndarray:
    """Room for sums that starts on a cache line, as a store that straddles two costs double."""
    raw = np.empty(size + _LINE_BYTES // 8)
    start = np.int64(_LINE_BYTES - raw.ctypes.data % _LINE_BYTES) // 8
    return raw[start : start + size]


@inline
def _term(value: float, squared: bool) -> float:
    wide = np.float64(value)
    return wide * wide if squared else wide


@kernel
def _sum_row(
    values: np.ndarray,
    row: int,
    left: int,
    heights: np.ndarray,
    squared: bool,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    reach = heights.size - 1
    start, height = left - reach, 0
    here = values[row, start:]
    for x in range(columns.size):
        columns[x] = _term(here[x], squared)
    for x in range(out.size):
        out[x] = 0.0
    for offset in range(reach, -1, -1):
        while height < heights[offset]:
            height += 1
            above, below = values[row - height, start:], values[row + height, start:]
            for x in range(columns.size):
                columns[x] += _term(above[x], squared) + _term(below[x], squared)
        west, east = columns[reach - offset :], columns[reach + offset :]
        for x in range(out.size):
            out[x] += west[x] + east[x] if offset else west[x]


@kernel
def window_counts(
    valid: np.ndarray, top: int, left: int, heights: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the sum of `valid`, which is 1 or 0."""
    columns = np.empty(out.shape[1] + 2 * (heights.size - 1))
    for row in range(out.shape[0]):
        _sum_row(valid, top + row, left, heights, _PLAIN, columns, out[row])


@kernel
def window_moments(
    values: np.ndarray,
    counts: np.ndarray,
    top: int,
    left: int,
    heights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the mean, the centre less the mean and, given a third plane, the variance.

    `values` is 0 on missing cells. `counts` has the valid cells in each window; one row of it
    serves for all.
    """
    width = out.shape[2]
    columns, sums, means = (
        _aligned_row(width + 2 * (heights.size - 1)),
        _aligned_row(width),
        _aligned_row(width),
    )
    for row in range(out.shape[1]):
        _sum_row(values, top + row, left, heights, _PLAIN, columns, sums)
        cells, centre = counts[row % len(counts)], values[top + row, left:]
        mean, above_mean = out[0, row], out[1, row]
        for x in range(width):
            means[x] = sums[x] / cells[x]
            mean[x], above_mean[x] = means[x], centre[x] - means[x]
        if len(out) > 2:
            _sum_row(values, top + row, left, heights, _SQUARED, columns, sums)
            variances = out[2, row]
            for x in range(width):
                square = means[x] * means[x]
                variance = sums[x] / cells[x] - square
                variances[x] = variance if variance > _ROUNDING * square else 0.0


@inline
def _lower(value: float, lowest: float) -> float:
    """The minimum, or `lowest` where `value` is NaN."""
    return value if value < lowest else lowest


@inline
def _higher(value: float, highest: float) -> float:
    return value if value > highest else highest


@kernel
def window_extremes(
    values: np.ndarray, top: int, left: int, heights: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the minimum and the maximum, skipping NaN."""
    reach, width = heights.size - 1, out.shape[2]
    lows, highs = np.empty(width + 2 * reach, np.float32), np.empty(width + 2 * reach, np.float32)
    for row in range(out.shape[1]):
        lowest, highest, height = out[0, row], out[1, row], -1
        for x in range(lows.size):
            lows[x], highs[x] = np.inf, -np.inf
        for x in range(width):
            lowest[x], highest[x] = np.inf, -np.inf
        for offset in range(reach, -1, -1):
            while height < heights[offset]:
                height += 1
                above = values[top + row - height, left - reach :]
                below = values[top + row + height, left - reach :]
                for x in range(lows.size):
                    lows[x] = _lower(above[x], _lower(below[x], lows[x]))
                    highs[x] = _higher(above[x], _higher(below[x], highs[x]))
            west, east = lows[reach - offset :], lows[reach + offset :]
            for x in range(width):
                lowest[x] = _lower(west[x], _lower(east[x], lowest[x]))
            west, east = highs[reach - offset :], highs[reach + offset :]
            for x in range(width):
                highest[x] = _higher(west[x], _higher(east[x], highest[x]))


@kernel
def unevenness(elevation: np.ndarray, out: np.ndarray) -> None:
    """How far each cell lies from the midpoints of its neighbours, east-west and north-south.

    `elevation` has a halo of one cell. A pair with a missing cell counts as straight.
    """
    for row in range(out.shape[0]):
        above, here, below = elevation[row, 1:], elevation[row + 1], elevation[row + 2, 1:]
        target = out[row]
        for x in range(target.size):
            across = (here[x] - here[x + 1]) + (here[x + 2] - here[x + 1])
            down = (above[x] - here[x + 1]) + (below[x] - here[x + 1])
            bend = (across if across == across else 0.0) + (down if down == down else 0.0)
            target[x] = abs(bend) / 4


@kernel
def place(values: np.ndarray, missing: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    """Copy `values` into `out` at `top` and `left`, with one kind of NaN for every unknown cell."""
    for row in range(values.shape[0]):
        source, gaps, target = values[row], missing[row], out[top + row, left:]
        for x in range(source.size):
            target[x] = np.float32(np.nan) if gaps[x] | (source[x] != source[x]) else source[x]
