"""Curvatures from a quadratic fitted over a rectangle of cells (Wood 1996).

The fit z = ax² + by² + cxy + dx + ey + f needs only six weighted sums of the window, which are
separable. A whole window has a closed form. Beside an edge or nodata the normal equations are
solved for the valid cells, whose own moments are integers that slide along with the window.
Offsets `u` run east and `v` south.
"""

import numpy as np

from lsscloud.kernels.compiling import inline, kernel
from lsscloud.kernels.simd import VECTOR_BYTES, aligned_zeros, load, splat, store

_LANES = VECTOR_BYTES // 8
_TERMS = 6
# Where valid cells cannot tell terms apart, as along a single row, the later ones are left out.
_ONE, _U, _V, _UV, _UU, _VV = range(_TERMS)
_POWER_OF_U, _POWER_OF_V = (0, 1, 0, 1, 2, 0), (0, 0, 1, 1, 0, 2)
_DEPENDENT = 1e-10
# A squared gradient that is only rounding. Plan curvature would divide by it.
_LEVEL = 1e-26

Moments = tuple[int, int, int, int, int]


@kernel
def _column_sums(values: np.ndarray, row: int, down: int, out: np.ndarray) -> None:
    """Each column's sums of z, vz and v²z about `row`."""
    cells, width, sums = values.ravel(), values.shape[1], out.ravel()
    for x in range(0, width, _LANES):
        centre, v = row * width + x, splat(0.0)
        plain, linear, square = load(cells, centre), splat(0.0), splat(0.0)
        for offset in range(width, (down + 1) * width, width):
            v = v + splat(1.0)
            north, south = load(cells, centre - offset), load(cells, centre + offset)
            plain = plain + (south + north)
            linear = linear + v * (south - north)
            square = square + v * v * (south + north)
        store(sums, x, plain)
        store(sums, width + x, linear)
        store(sums, 2 * width + x, square)


@kernel
def _window_sums(columns: np.ndarray, across: int, out: np.ndarray) -> None:
    """Each window's sums of z times each term."""
    plain, linear, square = columns[0], columns[1], columns[2]
    sums, width = out.ravel(), out.shape[1]
    for x in range(0, width, _LANES):
        centre, u = x + across, splat(0.0)
        by_one, by_v, by_vv = load(plain, centre), load(linear, centre), load(square, centre)
        by_u = by_uv = by_uu = splat(0.0)
        for offset in range(1, across + 1):
            u = u + splat(1.0)
            west, east = load(plain, centre - offset), load(plain, centre + offset)
            by_one = by_one + (east + west)
            by_u = by_u + u * (east - west)
            by_uu = by_uu + u * u * (east + west)
            west, east = load(linear, centre - offset), load(linear, centre + offset)
            by_v = by_v + (east + west)
            by_uv = by_uv + u * (east - west)
            by_vv = by_vv + (load(square, centre + offset) + load(square, centre - offset))
        store(sums, _ONE * width + x, by_one)
        store(sums, _U * width + x, by_u)
        store(sums, _V * width + x, by_v)
        store(sums, _UV * width + x, by_uv)
        store(sums, _UU * width + x, by_uu)
        store(sums, _VV * width + x, by_vv)


@inline
def _slid(moments: Moments, leaving: int, entering: int, reach: int) -> Moments:
    """Sums of weight times offset to the powers 0 to 4, after the window moves on by one."""
    m0, m1, m2, m3, m4 = moments
    squared = reach * reach
    cubed, fourth = squared * reach, squared * squared
    m0 -= leaving
    m1 += leaving * reach
    m2 -= leaving * squared
    m3 += leaving * cubed
    m4 -= leaving * fourth
    return (
        m0 + entering,
        m1 - m0 + entering * reach,
        m2 - 2 * m1 + m0 + entering * squared,
        m3 - 3 * m2 + 3 * m1 - m0 + entering * cubed,
        m4 - 4 * m3 + 6 * m2 - 4 * m1 + m0 + entering * fourth,
    )


@kernel
def _slide_down(valid: np.ndarray, row: int, down: int, masks: np.ndarray) -> None:
    """Take `row` into the moments of each column's valid cells, and let the oldest row go."""
    oldest = row - 2 * down - 1
    for x in range(valid.shape[1]):
        leaving = int(valid[oldest, x]) if oldest >= 0 else 0
        column = masks[x]
        moments = (column[0], column[1], column[2], column[3], column[4])
        column[0], column[1], column[2], column[3], column[4] = _slid(
            moments, leaving, int(valid[row, x]), down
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
    for x in range(len(masks)):
        if v0[0] == span * depth and masks[x, 0] == depth:
            continue
        gone, filled = max(x - span, 0), int(x >= span)
        v0 = _slid(v0, filled * masks[gone, 0], masks[x, 0], across)
        v1 = _slid(v1, filled * masks[gone, 1], masks[x, 1], across)
        v2 = _slid(v2, filled * masks[gone, 2], masks[x, 2], across)
        v3 = _slid(v3, filled * masks[gone, 3], masks[x, 3], across)
        v4 = _slid(v4, filled * masks[gone, 4], masks[x, 4], across)
        cell = x - span + 1
        if cell >= 0 and valid[cell + across] and v0[0] < span * depth:
            found[count] = cell
            moments = (v0, v1, v2, v3, v4)
            for i in range(_TERMS):
                for j in range(i, _TERMS):
                    of_u, of_v = _POWER_OF_U[i] + _POWER_OF_U[j], _POWER_OF_V[i] + _POWER_OF_V[j]
                    systems[i, j, count] = moments[of_v][of_u]
            count += 1
    return count


@kernel
def _solve(systems: np.ndarray, count: int) -> None:
    """Gaussian elimination on `count` upper triangles at once; the last column becomes the fit."""
    terms = len(systems) - 1  # as a constant it would unroll every loop, and compile for seconds
    factors = systems[terms]  # a spare row
    for k in range(terms):
        diagonal, original = systems[k, k], factors[k]
        for cell in range(count):
            original[cell] = diagonal[cell]
    for k in range(terms):
        pivot, inverse = systems[k, k], factors[k]
        for cell in range(count):
            inverse[cell] = 1 / pivot[cell] if pivot[cell] > _DEPENDENT * inverse[cell] else 0.0
        for i in range(k + 1, terms):
            for j in range(i, terms + 1):
                target, first, second = systems[i, j], systems[k, i], systems[k, j]
                for cell in range(count):
                    target[cell] -= first[cell] * inverse[cell] * second[cell]
    for k in range(terms - 1, 0, -1):
        term, inverse = systems[k, terms], factors[k]
        for cell in range(count):
            term[cell] *= inverse[cell]
        for i in range(1, k):
            target, weight = systems[i, terms], systems[i, k]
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
    longitudinal, cross, total = out[0, row], out[1, row], out[2, row]
    eastward, northward = out[3, row], out[4, row]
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
        eastward[x], northward[x] = (-d, e) if g > _LEVEL else (0.0, 0.0)
    profile, plan = out[5, row], out[6, row]
    for x in range(total.size):
        steep = eastward[x] * eastward[x] + northward[x] * northward[x]
        stretch = np.float32(1) + steep
        profile[x] = longitudinal[x] / (stretch * np.sqrt(stretch))
        plan[x] = -cross[x] / np.sqrt(steep) if steep > 0 else np.float32(0)


@kernel
def _fit_rows(
    values: np.ndarray,
    across: int,
    down: int,
    dx: float,
    dy: float,
    columns: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
    valid: np.ndarray,
    masks: np.ndarray,
    found: np.ndarray,
    systems: np.ndarray,
) -> None:
    for last in range(len(values)):
        if valid.size:
            _slide_down(valid, last, down, masks)
        row = last - down
        if row < down:
            continue
        _column_sums(values, row, down, columns)
        _window_sums(columns, across, sums)
        count = np.int64(0)
        if valid.size:
            count = _normal_equations(masks, across, down, valid[row], found, systems)
        for term in range(_TERMS):
            for cell in range(count):
                # Heights from the centre's keep the system small, and a lake exactly level.
                level = values[row, found[cell] + across] * systems[_ONE, term, cell]
                systems[term, _TERMS, cell] = sums[term, found[cell]] - level
        _fit_whole(sums, across, down)
        if count:
            _solve(systems, count)
        for term in range(1, _TERMS):
            for cell in range(count):
                sums[term, found[cell]] = systems[term, _TERMS, cell]
        _curvatures(sums, dx, dy, row - down, out)


def window_curvatures(
    elevation: np.ndarray, across: int, down: int, dx: float, dy: float, gaps: bool
) -> np.ndarray:
    """Planes of longitudinal, cross-sectional and total curvature, -d, -e, profile and plan.

    The window reaches `across` columns and `down` rows each way, and so does the halo of
    `elevation`. Unless told of `gaps`, it gives no sense for a window that holds a NaN.
    """
    rows, span = elevation.shape
    out = np.empty((7, rows - 2 * down, span - 2 * across), np.float32)
    # Rows hold whole vectors, and an odd number, lest a column fall in one set of the cache.
    width = (-(-out.shape[2] // _LANES) | 1) * _LANES
    stride = (-(-(width + 2 * across) // _LANES) | 1) * _LANES
    values = aligned_zeros(rows * stride, np.float64).reshape(rows, stride)
    columns = aligned_zeros(3 * stride, np.float64).reshape(3, stride)
    sums = aligned_zeros(_TERMS * width, np.float64).reshape(_TERMS, width)
    valid = elevation == elevation if gaps else np.empty((0, 0), bool)
    np.copyto(values[:, :span], elevation, where=valid if gaps else True)
    masks, found = np.zeros((span, 5), np.int64), np.empty(width, np.int64)
    systems = np.empty((_TERMS + 1, _TERMS + 1, width))
    _fit_rows(values, across, down, dx, dy, columns, sums, out, valid, masks, found, systems)
    return out
