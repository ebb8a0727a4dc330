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
def _envelope(places: np.ndarray, heights: np.ndarray, kept: np.ndarray) -> int:
    """Move the hull's points to the front, with their indices in `kept`, and count them.

    `places` ascends strictly.
    """
    one, two, count = np.uint64(1), np.uint64(2), np.uint64(0)
    for index in range(places.size):
        x, y = places[index], heights[index]
        while count > one and _hidden(
            places[count - two],
            heights[count - two],
            places[count - one],
            heights[count - one],
            x,
            y,
        ):
            count -= one
        places[count], heights[count], kept[count] = x, y, index
        count += one
    return np.int64(count)


@kernel
def _thinned(places: np.ndarray, heights: np.ndarray, count: int, shown: np.ndarray) -> int:
    """Drop the points that their two neighbours hide, and count the rest.

    With no branch to mispredict, this is far quicker at the staircase of a slanting line than
    `_envelope` is.
    """
    for i in range(count - 2):
        shown[i + 1] = not _hidden(
            places[i], heights[i], places[i + 1], heights[i + 1], places[i + 2], heights[i + 2]
        )
    shown[0] = shown[count - 1] = 1
    size = np.uint64(0)
    for i in range(count):
        places[size], heights[size] = places[i], heights[i]
        size += shown[i]
    return np.int64(size)


@kernel
def nearest_to_segment(places: np.ndarray, squares: np.ndarray, length: float) -> np.ndarray:
    """Indices of the sites that are nearest somewhere on a line, between 0 and `length`.

    `places` is where each site lies along the line, strictly ascending, and `squares` its squared
    distance from the line.
    """
    hull, heights, kept = (
        np.empty(places.size),
        np.empty(places.size),
        np.empty(places.size, np.int64),
    )
    for site in range(places.size):
        hull[site], heights[site] = places[site], squares[site] + places[site] ** 2
    first, last = 0, _envelope(hull, heights, kept) - 1
    while first < last and heights[first + 1] < heights[first]:
        first += 1
    while first < last and (
        heights[last] - heights[last - 1] > 2 * length * (hull[last] - hull[last - 1])
    ):
        last -= 1
    return kept[first : last + 1]


@kernel
def distance_to_sites(
    columns: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    stretch: float,
    dx: float,
    out: np.ndarray,
) -> None:
    """Fill `out` with the distance in metres to the nearest site, which may lie outside it.

    The sites of ``columns[i]`` are ``rows[starts[i]:starts[i + 1]]``, ascending. `stretch` is the
    square of a cell's height over its width `dx`.
    """
    count, width = columns.size, out.shape[1]
    cursors, nearest, handover = np.empty(count, np.int64), np.empty(count), np.empty(count)
    places, heights, kept = np.empty(count), np.empty(count), np.empty(count, np.int64)
    firsts, owners = np.empty(count, np.uint32), np.empty(width + 1, np.uint32)
    squares, hidden = np.empty(width), np.empty(count, np.uint64)
    for column in range(count):
        cursors[column], handover[column] = starts[column] - 1, -np.inf
    for row in range(out.shape[0]):
        for column in range(count):
            while handover[column] < row:
                site = cursors[column] = cursors[column] + 1
                more = site + 1 < starts[column + 1]
                nearest[column] = rows[site]
                handover[column] = (rows[site] + rows[site + 1]) / 2 if more else np.inf
        for column in range(count):
            places[column] = columns[column]
            heights[column] = stretch * (nearest[column] - row) ** 2 + columns[column] ** 2
        size = _thinned(places, heights, count, hidden)
        size = _envelope(places[:size], heights, kept)

        # Each site marks the first cell that it owns, and a running maximum spreads the marks.
        for site in range(size - 1):
            border = (heights[site + 1] - heights[site]) / (2 * (places[site + 1] - places[site]))
            firsts[site] = np.int32(min(max(np.ceil(border), 0.0), width))
        for x in range(width):
            owners[x] = 0
        for site in range(size - 1):
            owners[firsts[site]] = site + 1
        owner = np.uint32(0)
        for x in range(width):
            owner = max(owner, owners[x])
            squares[x] = heights[owner] + x * (x - 2 * places[owner])
        distances = out[row]
        for x in range(width):
            distances[x] = math.sqrt(squares[x]) * dx
