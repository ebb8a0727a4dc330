"""Curvatures from a quadratic fitted over a rectangle of cells (Wood 1996).

The fit z = ax² + by² + cxy + dx + ey + f needs only six weighted sums of the window, which are
separable. A whole window has a closed form. Beside an edge or nodata the normal equations are
solved for the valid cells, whose own moments are integers that slide along with the window.
Offsets `u` run east and `v` south.
"""

import math

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

_TERMS = 6
# Where valid cells cannot tell terms apart, as along a single row, the later ones are left out.
_ONE, _U, _V, _UV, _UU, _VV = range(_TERMS)
_POWER_OF_U, _POWER_OF_V = (0, 1, 0, 1, 2, 0), (0, 0, 1, 1, 0, 2)
_DEPENDENT = 1e-10
# A squared gradient that is only rounding. Plan curvature would divide by it.
_LEVEL = 1e-26

Moments = tuple[int, int, int, int, int]


@kernel
def _weighted_sums(
    values: np.ndarray,
    row: int,
    left: int,
    across: int,
    down: int,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    """The window's sum of z times each term, along one row."""
    start, width = left - across, out.shape[1]
    plain, linear, square, here = columns[0], columns[1], columns[2], values[row, start:]
    for x in range(plain.size):
        plain[x], linear[x], square[x] = here[x], 0.0, 0.0
    for v in range(1, down + 1):
        above, below = values[row - v, start:], values[row + v, start:]
        for x in range(plain.size):
            north, south = np.float64(above[x]), np.float64(below[x])
            plain[x] += south + north
            linear[x] += v * (south - north)
            square[x] += v * v * (south + north)

    for source, even, odd in ((plain, _ONE, _U), (linear, _V, _UV)):
        centre, evens, odds = source[across:], out[even], out[odd]
        for x in range(width):
            evens[x], odds[x] = centre[x], 0.0
        for u in range(1, across + 1):
            west, east = source[across - u :], source[across + u :]
            for x in range(width):
                evens[x] += east[x] + west[x]
                odds[x] += u * (east[x] - west[x])
    centre, east_west, north_south = square[across:], out[_UU], out[_VV]
    for x in range(width):
        east_west[x], north_south[x] = 0.0, centre[x]
    for u in range(1, across + 1):
        west, east = plain[across - u :], plain[across + u :]
        square_west, square_east = square[across - u :], square[across + u :]
        for x in range(width):
            east_west[x] += u * u * (east[x] + west[x])
            north_south[x] += square_east[x] + square_west[x]


@inline
def _slid(moments: Moments, leaving: int, entering: int, reach: int) -> Moments:
    """Sums of weight times offset to the powers 0 to 4, after the window moves on by one."""
    m0, m1, m2, m3, m4 = moments
    m0 -= leaving
    m1 += leaving * reach
    m2 -= leaving * reach**2
    m3 += leaving * reach**3
    m4 -= leaving * reach**4
    return (
        m0 + entering,
        m1 - m0 + entering * reach,
        m2 - 2 * m1 + m0 + entering * reach**2,
        m3 - 3 * m2 + 3 * m1 - m0 + entering * reach**3,
        m4 - 4 * m3 + 6 * m2 - 4 * m1 + m0 + entering * reach**4,
    )


@kernel
def _slide_down(
    valid: np.ndarray, row: int, start: int, down: int, filling: bool, masks: np.ndarray
) -> None:
    """Move the moments of each column's valid cells so that they centre on `row`."""
    entering = valid[row + down, start:]
    leaving = entering if filling else valid[row - down - 1, start:]
    m0, m1, m2, m3, m4 = masks[0], masks[1], masks[2], masks[3], masks[4]
    for x in range(m0.size):
        gone = 0 if filling else int(leaving[x])
        m0[x], m1[x], m2[x], m3[x], m4[x] = _slid(
            (m0[x], m1[x], m2[x], m3[x], m4[x]), gone, int(entering[x]), down
        )


@kernel
def _normal_equations(
    masks: np.ndarray,
    across: int,
    down: int,
    valid: np.ndarray,
    found: np.ndarray,
    systems: np.ndarray,
) -> int:
    """List the valid cells of a row whose window has a gap, each with its matrix; count them."""
    span, depth, count = 2 * across + 1, 2 * down + 1, 0
    v0 = v1 = v2 = v3 = v4 = (0, 0, 0, 0, 0)
    for x in range(masks.shape[1]):
        if v0[0] == span * depth and masks[0, x] == depth:
            continue
        gone, filled = max(x - span, 0), int(x >= span)
        v0 = _slid(v0, filled * masks[0, gone], masks[0, x], across)
        v1 = _slid(v1, filled * masks[1, gone], masks[1, x], across)
        v2 = _slid(v2, filled * masks[2, gone], masks[2, x], across)
        v3 = _slid(v3, filled * masks[3, gone], masks[3, x], across)
        v4 = _slid(v4, filled * masks[4, gone], masks[4, x], across)
        cell = x - span + 1
        if cell >= 0 and valid[cell] and v0[0] < span * depth:
            found[count] = cell
            moments = (v0, v1, v2, v3, v4)
            for i in range(_TERMS):
                for j in range(i, _TERMS):
                    of_u, of_v = _POWER_OF_U[i] + _POWER_OF_U[j], _POWER_OF_V[i] + _POWER_OF_V[j]
                    systems[i, j, count] = moments[of_v][of_u]
            count += 1
    return count


@kernel
def _solve(systems: np.ndarray, count: int, factors: np.ndarray) -> None:
    """Gaussian elimination on `count` upper triangles at once; the last column becomes the fit."""
    for k in range(_TERMS):
        diagonal, original = systems[k, k], factors[k]
        for cell in range(count):
            original[cell] = diagonal[cell]
    for k in range(_TERMS):
        pivot, inverse = systems[k, k], factors[k]
        for cell in range(count):
            inverse[cell] = 1 / pivot[cell] if pivot[cell] > _DEPENDENT * inverse[cell] else 0.0
        for i in range(k + 1, _TERMS):
            for j in range(i, _TERMS + 1):
                target, first, second = systems[i, j], systems[k, i], systems[k, j]
                for cell in range(count):
                    target[cell] -= first[cell] * inverse[cell] * second[cell]
    for k in range(_TERMS - 1, 0, -1):
        term, inverse = systems[k, _TERMS], factors[k]
        for cell in range(count):
            term[cell] *= inverse[cell]
        for i in range(1, k):
            target, weight = systems[i, _TERMS], systems[i, k]
            for cell in range(count):
                target[cell] -= weight[cell] * term[cell]


@kernel
def _fit_whole(sums: np.ndarray, across: int, down: int) -> None:
    """Turn the sums of whole windows into their coefficients, in place."""
    span, depth = 2.0 * across + 1, 2.0 * down + 1
    mean_uu, mean_vv = across * (across + 1) / 3, down * (down + 1) / 3
    cells = span * depth
    total = sums[_ONE]
    for term, scale in ((_U, mean_uu), (_V, mean_vv), (_UV, mean_uu * mean_vv)):
        fit, factor = sums[term], 1 / (cells * scale)
        for x in range(fit.size):
            fit[x] *= factor
    for term, reach in ((_UU, across), (_VV, down)):
        # Whole-number weights keep the difference exact, so a level plain gives exactly 0.
        weight = reach * (reach + 1.0)
        fit, factor = sums[term], 15 / (cells * weight * (4 * weight - 3))
        for x in range(fit.size):
            fit[x] = (3 * fit[x] - weight * total[x]) * factor


@kernel
def _curvatures(fit: np.ndarray, dx: float, dy: float, row: int, out: np.ndarray) -> None:
    longitudinal, cross, total, gradient = out[0, row], out[1, row], out[2, row], out[3, row]
    uu, vv, uv, u, v = fit[_UU], fit[_VV], fit[_UV], fit[_U], fit[_V]
    per_x, per_y = 1 / dx, 1 / dy
    for x in range(total.size):
        a, b, c = uu[x] * (per_x * per_x), vv[x] * (per_y * per_y), uv[x] * (per_x * per_y)
        d, e = u[x] * per_x, v[x] * per_y
        g = d * d + e * e
        scale = -2 / g if g > _LEVEL else 0.0
        longitudinal[x] = (a * d * d + b * e * e + c * d * e) * scale
        cross[x] = (b * d * d + a * e * e - c * d * e) * scale
        total[x] = -2 * (a + b)
        gradient[x] = math.sqrt(np.float32(max(g, _LEVEL)))


@kernel
def window_curvatures(
    values: np.ndarray,
    valid: np.ndarray,
    top: int,
    left: int,
    across: int,
    down: int,
    dx: float,
    dy: float,
    out: np.ndarray,
) -> None:
    """Fill `out` with longitudinal, cross-sectional and total curvature, and the fit's gradient.

    The window reaches `across` columns and `down` rows each way; the other arguments are as in
    `window_moments`. The gradient is never 0, so that it can divide.
    """
    width, start = out.shape[2], left - across
    columns, sums = np.empty((3, width + 2 * across)), np.empty((_TERMS, width))
    masks, found = np.zeros((5, width + 2 * across), np.int64), np.empty(width, np.int64)
    # An odd length keeps the planes of a cell off one another's cache lines.
    systems, factors = np.empty((_TERMS, _TERMS + 1, width | 9)), np.empty((_TERMS, width))
    for row in range(-2 * down if valid.size else 0, out.shape[1]):
        if valid.size:
            _slide_down(valid, top + row, start, down, row <= 0, masks)
        if row < 0:
            continue
        _weighted_sums(values, top + row, left, across, down, columns, sums)
        count = np.int64(0)
        if valid.size:
            count = _normal_equations(masks, across, down, valid[top + row, left:], found, systems)
        centre = values[top + row, left:]
        for term in range(_TERMS):
            for cell in range(count):
                x = found[cell]
                systems[term, _TERMS, cell] = sums[term, x] - centre[x] * systems[_ONE, term, cell]
        _fit_whole(sums, across, down)
        if count:
            _solve(systems, count, factors)
        for term in range(1, _TERMS):
            for cell in range(count):
                sums[term, found[cell]] = systems[term, _TERMS, cell]
        _curvatures(sums, dx, dy, row, out)
