"""The variables of the pretrained model, cell by cell, and the sum of its terms.

A run is explained from its recorded coefficients and these formulas, so they must not change.
"""

import math

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

Real = float | np.float32

#: The planes whose weighted sums give every mean. All but `WEIGHT` are multiplied by it.
BENDING, WEIGHT, SLOPE, HEIGHT = range(4)
#: Dead level cells are water or made ground, and hardly count. So a sea at 0 m is much like nodata.
_LEVEL_WEIGHT = np.float32(1 / 1024)
#: Bending below these is the DEM's own noise, from cell to cell and among hills.
_LEAST_BENDING, _LEAST_HILLINESS = np.float32(0.01), np.float32(0.02)
#: How far heights scatter about their mean in a window, in radii for each degree of mean slope.
_SCATTER = np.float32(0.005)
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


@inline
def _pair(ahead: float, behind: float, centre: float, weight: float) -> tuple[Real, Real]:
    """The weighted second difference across a cell, and its weight: none if a side is missing."""
    excess = (ahead - centre) + (behind - centre)
    return (weight * excess, weight) if excess == excess else (_ZERO, _ZERO)


@kernel
def weighted_planes(
    elevation: np.ndarray, slope: np.ndarray, cell_m: float, concavity: np.ndarray, out: np.ndarray
) -> None:
    """The four planes, and how far each cell lies below its neighbours, in cell widths.

    `elevation` has a halo of one cell. Opposite neighbours count in pairs, so that a plane has no
    concavity even at the edge of the data.
    """
    per_cell = np.float32(0.5 / cell_m)
    for row in range(slope.shape[0]):
        above, here, below = elevation[row], elevation[row + 1], elevation[row + 2]
        hollows, slopes = concavity[row], slope[row]
        for left in range(slopes.size):
            centre = here[left + 1]
            a, wa = _pair(here[left], here[left + 2], centre, _ONE)
            b, wb = _pair(above[left + 1], below[left + 1], centre, _ONE)
            c, wc = _pair(above[left], below[left + 2], centre, _HALF)
            d, wd = _pair(above[left + 2], below[left], centre, _HALF)
            hollows[left] = (a + b + c + d) / max(wa + wb + wc + wd, _HALF) * per_cell
        weights = out[WEIGHT, row]
        for column in range(slopes.size):
            degrees = slopes[column]
            weights[column] = _ONE if degrees > 0 else _LEVEL_WEIGHT if degrees == 0 else _ZERO
        _weigh(hollows, weights, out[BENDING, row])
        _weigh(slopes, weights, out[SLOPE, row])
        _weigh(here[1:], weights, out[HEIGHT, row])
        bending = out[BENDING, row]
        for column in range(slopes.size):
            bending[column] = abs(bending[column])


@inline
def _weigh(values: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for column in range(out.size):
        value, weight = values[column], weights[column]
        out[column] = value * weight if weight > 0 else _ZERO


@inline
def _relief(height: float, mean_slope: float) -> Real:
    """The mean of the drops around a cell that stands `height` over the mean, both in radii.

    Unlike the drop to the lowest cell, it is smooth and draws no outline of its window.
    """
    scatter = _SCATTER * mean_slope
    return (math.sqrt(height * height + scatter * scatter) + height) * _HALF


@kernel
def landform_variables(
    elevation: np.ndarray,
    slope: np.ndarray,
    concavity: np.ndarray,
    close: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
    radii_m: tuple[float, float, float],
    out: np.ndarray,
) -> None:
    """The planes of ``variables.VARIABLES``, in their order.

    `close` has the sums of the first three planes, and `near` of the last three. `far` has means:
    slope and height on the hillside, then bending, slope, height and hilliness in the valley.
    """
    per_near, per_hillside, per_valley = [np.float32(1 / radius) for radius in radii_m]
    width = out.shape[2]
    for row in range(out.shape[1]):
        # One loop to a variable: with more arrays at once, LLVM would not vectorise.
        z, weights = elevation[row], close[WEIGHT, row]
        to, slopes = out[0, row], slope[row]
        for i in range(width):
            to[i] = slopes[i]
        to, slopes = out[1, row], close[SLOPE, row]
        for i in range(width):
            to[i] = slopes[i] / weights[i]
        to, totals, slopes, heights = out[2, row], near[0, row], near[1, row], near[2, row]
        for i in range(width):
            share = _ONE / totals[i]
            to[i] = _relief((z[i] - heights[i] * share) * per_near, slopes[i] * share)
        to, slopes, heights = out[3, row], far[0, row], far[1, row]
        for i in range(width):
            to[i] = _relief((z[i] - heights[i]) * per_hillside, slopes[i])
        to, slopes, heights = out[4, row], far[3, row], far[4, row]
        for i in range(width):
            to[i] = _relief((heights[i] - z[i]) * per_valley, slopes[i])
        to, hollows = out[5, row], concavity[row]
        for i in range(width):
            to[i] = max(hollows[i], _ZERO)
        rough, sums = out[6, row], close[BENDING, row]
        for i in range(width):
            rough[i] = sums[i] / weights[i] + _LEAST_BENDING
        to, hilliness = out[7, row], far[5, row]
        for i in range(width):
            to[i] = rough[i] / (hilliness[i] + _LEAST_HILLINESS)
        bending = far[2, row]
        for i in range(width):
            rough[i] /= bending[i] + _LEAST_BENDING


@kernel
def sum_terms(
    values: np.ndarray, planes: np.ndarray, terms: np.ndarray, base: float, out: np.ndarray
) -> None:
    """`base` plus ``weight * sqrt(value)`` over the `terms`, each a weight and two limits.

    Term *n* reads ``values[planes[n]]``, and holds it within its limits. NaN stays NaN.
    """
    for start in range(0, out.size, 2048):
        sums = out[start : start + 2048]
        sums[:] = base
        for term in range(planes.size):
            weight, low, high = terms[term, 0], terms[term, 1], terms[term, 2]
            plane = values[planes[term], start:]
            for i in range(sums.size):
                value = plane[i]
                value = low if value < low else high if value > high else value
                sums[i] += weight * math.sqrt(value)
