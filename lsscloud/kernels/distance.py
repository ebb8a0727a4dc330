"""Exact Euclidean distance to a set of cells, the sites (Felzenszwalb and Huttenlocher 2012).

Along a row, the squared distance to a site is a parabola in x. The nearest sites are those on the
lower envelope of the parabolas, which is the lower convex hull of (x, x² + the site's squared
distance from the row). With whole-number coordinates it needs no division and does not round.
"""

import math

import numpy as np

from lsscloud.kernels.compiling import inline, kernel


@inline
def _hidden(x0: float, y0: float, x1: float, y1: float, x2: float, y2: float) -> bool:
    """Whether the middle point is on or above the line between the others."""
    return (y1 - y0) * (x2 - x1) >= (y2 - y1) * (x1 - x0)


@kernel
def _envelope(
    places: np.ndarray, heights: np.ndarray, points: np.ndarray, count: int, hull: np.ndarray
) -> int:
    """Keep those of the first `count` `points` that are on their lower hull, and count them.

    `points` indexes `places`, which ascend strictly. `hull` gets their places and heights.
    """
    one, two, size = np.uint64(1), np.uint64(2), np.uint64(0)
    xs, ys = hull[0], hull[1]
    for index in range(count):
        point = points[index]
        x, y = places[point], heights[point]
        while size > one and _hidden(
            xs[size - two], ys[size - two], xs[size - one], ys[size - one], x, y
        ):
            size -= one
        xs[size], ys[size], points[size] = x, y, point
        size += one
    return int(np.int64(size))


@kernel
def _candidates(
    columns: np.ndarray, heights: np.ndarray, hull: np.ndarray, size: int, out: np.ndarray
) -> int:
    """List the points that no edge of an earlier `hull` hides, and count them.

    The hull changes little from row to row. This test has no branch to mispredict, and leaves
    `_envelope` almost nothing to take back.
    """
    one = np.uint64(1)
    corners = np.zeros(columns.size, np.uint8)
    for point in hull[:size]:
        corners[point] = 1
    edge, count = np.uint64(0), one
    out[0] = 0
    for point in range(1, columns.size):
        first, last, x, y = hull[edge], hull[edge + one], columns[point], heights[point]
        hidden = _hidden(columns[first], heights[first], x, y, columns[last], heights[last])
        out[count] = point
        count += np.uint64(corners[point] | np.uint8(not hidden))
        edge += np.uint64(corners[point])
    return int(np.int64(count))


@kernel
def nearest_to_segment(places: np.ndarray, squares: np.ndarray, length: float) -> np.ndarray:
    """Indices of the sites that are nearest somewhere on a line, between 0 and `length`.

    `places` is where each site lies along the line, strictly ascending, and `squares` its squared
    distance from the line.
    """
    heights, points = np.empty(places.size), np.empty(places.size, np.uint64)
    hull = np.empty((2, places.size))
    for site in range(places.size):
        heights[site], points[site] = squares[site] + places[site] * places[site], site
    first, last = 0, _envelope(places, heights, points, places.size, hull) - 1
    xs, ys = hull[0], hull[1]
    while first < last and ys[first + 1] < ys[first]:
        first += 1
    while first < last and ys[last] - ys[last - 1] > 2 * length * (xs[last] - xs[last - 1]):
        last -= 1
    return points[first : last + 1]


def distance_to_sites(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], stretch: float, dx: float
) -> np.ndarray:
    """Metres from each cell of an array of `shape` to the nearest site, which may lie outside it.

    `stretch` is the square of a cell's height over its width `dx`.
    """
    top = rows.min()
    sites = np.sort((columns << 32) + (rows - top))
    rows, columns = (sites & 0xFFFFFFFF) + top, sites >> 32
    opens = np.append(True, columns[1:] != columns[:-1])
    # Going down, a site becomes its column's nearest once past the midpoint from the one above.
    due = np.where(opens, 0, (rows + np.roll(rows, 1)) // 2 + 1).clip(0, shape[0])
    order = np.argsort(due.astype(np.uint16), kind="stable")
    arrivals = due[order], (np.cumsum(opens) - 1)[order], rows[order]
    out = np.empty(shape, np.float32)
    _sweep(columns[opens].astype(float), arrivals, stretch, dx, out)
    return out


@kernel
def _sweep(
    columns: np.ndarray,
    arrivals: tuple[np.ndarray, ...],
    stretch: float,
    dx: float,
    out: np.ndarray,
) -> None:
    """`arrivals` has the row where each site takes over, its column's index and its own row."""
    due, site_columns, site_rows = arrivals
    count, width = columns.size, out.shape[1]
    nearest, heights, hull = np.empty(count), np.empty(count), np.empty((2, count))
    points, earlier = np.empty(count, np.uint64), np.empty(count + 1, np.uint64)
    earlier[0], earlier[1], size, arrived = 0, count - 1, np.int64(2), 0
    firsts, owners = np.empty(count, np.uint32), np.empty(width + 1, np.uint32)
    squares, xs, ys = np.empty(width), hull[0], hull[1]
    for row in range(out.shape[0]):
        while arrived < due.size and due[arrived] == row:
            nearest[site_columns[arrived]] = site_rows[arrived]
            arrived += 1
        for column in range(count):
            away, place = nearest[column] - row, columns[column]
            heights[column] = stretch * (away * away) + place * place
        size = _candidates(columns, heights, earlier, size, points)
        size = _envelope(columns, heights, points, size, hull)
        for site in range(size):
            earlier[site] = points[site]

        # Each site marks the first cell that it owns, and a running maximum spreads the marks.
        for site in range(size - 1):
            border = (ys[site + 1] - ys[site]) / (2 * (xs[site + 1] - xs[site]))
            firsts[site] = np.int32(min(max(np.ceil(border), 0.0), width))
        for x in range(width):
            owners[x] = 0
        for site in range(size - 1):
            owners[firsts[site]] = site + 1
        owner = np.uint32(0)
        for x in range(width):
            owner = max(owner, owners[x])
            squares[x] = ys[owner] + x * (x - 2 * xs[owner])
        distances = out[row]
        for x in range(width):
            distances[x] = math.sqrt(squares[x]) * dx
