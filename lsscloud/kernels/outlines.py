"""From a raster of labels to valid polygons in WKB.

A polygon along cell edges is fixed by its corners alone, and a corner shows in one 2×2 window. So
tiles list corners with no regard to seams, and sorting a unit's corners is enough to link them:
along a row they pair off into horizontal edges, and down a column into vertical ones.

A corner is one integer: the unit's number in its batch, the row-major vertex, and its kind.
"""

import numpy as np

from lsscloud.kernels.compiling import inline, kernel
from lsscloud.kernels.drainage import INDEX

UNIT_SHIFT, KIND_BITS = 44, 3
#: Whether the corner's edges run east and south, and whether its ring leaves it horizontally.
#: Rings keep their unit on the left. Of two corners at one vertex, the western sorts first.
_EAST, _SOUTH, _LEAVES_ALONG_ROW = 4, 2, 1
_POLYGON, _MULTIPOLYGON = 3, 6


@inline
def _corner(own: int, beside: int, over: int, opposite: int, east: int, south: int) -> tuple:
    """Whether the cell in one quadrant makes a corner for its label, and of which kind."""
    convex = (beside != own) & (over != own)
    concave = (beside == own) & (over == own) & (opposite != own)
    kind = east * _EAST + south * _SOUTH + (east ^ south)
    return (convex | concave) & (own != 0), kind if convex else kind ^ 7


@kernel
def find_corners(
    labels: np.ndarray,
    first_vertex: int,
    stride: int,
    units: np.ndarray,
    corners: np.ndarray,
) -> np.uintp:
    """List the corners of the cells within padded `labels`, and return how many there are."""
    count, shape = np.uintp(0), (labels.shape[0] - 1, labels.shape[1] - 1)
    is_corner, columns = np.empty(shape[1], np.bool_), np.empty(shape[1] + 1, INDEX)
    for row in range(shape[0]):
        above, below, found = labels[row], labels[row + 1], np.uintp(0)
        for column in range(shape[1]):
            a, b, c, d = above[column], above[column + 1], below[column], below[column + 1]
            is_corner[column] = ((a != b) | (c != d)) & ((a != c) | (b != d))
        for column in range(shape[1]):
            columns[found] = column
            found += np.uintp(is_corner[column])
        for column in columns[:found]:
            a, b, c, d = above[column], above[column + 1], below[column], below[column + 1]
            vertex = (first_vertex + row * stride + column) << KIND_BITS
            north, south = row > 0, row < shape[0] - 1
            west, east = column > 0, column < shape[1] - 1
            for own, is_within, (exists, kind) in (
                (a, north & west, _corner(a, b, c, d, 0, 0)),
                (c, south & west, _corner(c, d, a, b, 0, 1)),
                (b, north & east, _corner(b, a, d, c, 1, 0)),
                (d, south & east, _corner(d, c, b, a, 1, 1)),
            ):
                units[count], corners[count] = own, vertex | kind
                count += np.uintp(exists & is_within)
    return count


@kernel
def decode_corners(
    corners: np.ndarray, stride: int, rows: np.ndarray, columns: np.ndarray, twins: np.ndarray
) -> None:
    """The place of each sorted corner, and the step to its unit's other corner there, or 0."""
    for index in range(corners.size):
        vertex = (corners[index] & ((1 << UNIT_SHIFT) - 1)) >> KIND_BITS
        row = np.int64((vertex + 0.5) / stride)
        rows[index], columns[index], twins[index] = row, vertex - row * stride, 0
    for index in range(corners.size - 1):
        if corners[index] >> KIND_BITS == corners[index + 1] >> KIND_BITS:
            twins[index], twins[index + 1] = 1, -1


@kernel
def link_corners(
    corners: np.ndarray, stride: int, columns: np.ndarray, twins: np.ndarray, following: np.ndarray
) -> None:
    """Find the corner that follows each along its ring.

    A corner that leaves southward first gets a wrong one, which the corner below then mends. That
    way no branch depends on the shape.
    """
    above = np.zeros(stride, INDEX)
    for index in range(corners.size):
        # At a pinch, the edge from above ends before the edge below begins.
        twin = twins[index]
        this = np.uintp(index + (twin if corners[np.uintp(index + min(twin, 0))] & _SOUTH else 0))
        kind, upper = corners[this], np.uintp(above[columns[this]])
        arrives_from_above = kind & (_SOUTH | _LEAVES_ALONG_ROW) == _LEAVES_ALONG_ROW
        following[upper if arrives_from_above else this] = this
        following[this] = this ^ np.uintp(1) if kind & _LEAVES_ALONG_ROW else upper
        above[columns[this]] = this


@kernel
def trace_rings(
    twins: np.ndarray, following: np.ndarray, path: np.ndarray, starts: np.ndarray
) -> int:
    """Write the rings to `path`, ragged by `starts`, and return how many there are.

    A walk that comes back to a vertex closes a ring there, as a ring may not touch itself.
    """
    unseen, done = -1, -2
    place, walk = np.full(twins.size, unseen, np.int32), np.empty(twins.size, INDEX)
    rings = end = 0
    for first in range(twins.size):
        corner, depth = INDEX(first), 0
        while place[first] == unseen or depth:
            back_at_start = place[corner] != unseen
            cut = place[np.uintp(corner + twins[corner])]
            if back_at_start or cut >= 0:
                cut = 0 if back_at_start else cut
                for step in range(np.uintp(cut), np.uintp(depth)):
                    path[np.uintp(end)], place[walk[step]] = walk[step], done
                    end += 1
                rings, depth = rings + 1, cut
                starts[rings] = end
            if not back_at_start:
                walk[np.uintp(depth)], place[corner] = corner, depth
                depth += 1
                corner = following[corner]
    return rings


@kernel
def find_shells(
    rows: np.ndarray, columns: np.ndarray, starts: np.ndarray, units: np.ndarray, boxes: np.ndarray
) -> np.ndarray:
    """For each ring, itself if it is a shell, or the smallest shell around it if it is a hole.

    `rows` and `columns` are in ring order. `boxes` gets each ring's top, left, bottom and right.
    """
    areas, shells = np.zeros(units.size, np.int64), np.empty(units.size, np.int64)
    marks = np.empty(units.size, np.int64)  # the first vertex in row-major order
    for ring in range(units.size):
        y, x = rows[starts[ring] : starts[ring + 1]], columns[starts[ring] : starts[ring + 1]]
        top, left, bottom, right, previous = y[0], x[0], y[0], x[0], y[-1]
        marks[ring] = 1 << 62
        for index in range(y.size):
            top, left = min(top, y[index]), min(left, x[index])
            bottom, right = max(bottom, y[index]), max(right, x[index])
            marks[ring] = min(marks[ring], np.int64(y[index]) << 32 | np.int64(x[index]))
            areas[ring] += (np.int64(previous) - np.int64(y[index])) * np.int64(x[index])
            previous = y[index]
        boxes[ring, 0], boxes[ring, 1], boxes[ring, 2], boxes[ring, 3] = top, left, bottom, right
        shells[ring] = ring

    first = 0
    while first < units.size:
        last = largest = first
        while last < units.size and units[last] == units[first]:
            largest, last = last if areas[last] > areas[largest] else largest, last + 1
        for hole in range(first, last):
            if areas[hole] < 0:
                # The cell above a hole's first vertex belongs to the polygon that has the hole.
                row, column, best = (marks[hole] >> 32) - 1, marks[hole] & 0xFFFFFFFF, largest
                for ring in range(first, last):
                    top, left, bottom, right = boxes[ring]
                    is_smaller = ring != largest and 0 < areas[ring] <= areas[best]
                    if is_smaller and top <= row < bottom and left <= column < right:
                        inside, previous = False, rows[starts[ring + 1] - 1]
                        for index in range(starts[ring], starts[ring + 1]):
                            crosses = (rows[index] > row) != (previous > row)
                            inside ^= crosses and columns[index] > column
                            previous = rows[index]
                        best = ring if inside else best
                shells[hole] = best
        first = last
    return shells


@inline
def _put(out: np.ndarray, at: int, value: int, size: int) -> int:
    for byte in range(size):
        out[np.uintp(at) + np.uintp(byte)] = np.int64(value) >> 8 * byte
    return at + size


@kernel
def write_wkb(
    x_bits: np.ndarray,
    y_bits: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    rings: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write little-endian multipolygons.

    Each row of `rings` has a ring's start and end, the number of polygons if it opens a unit, and
    the number of rings if it opens a polygon.
    """
    at = 0
    for ring in range(rings.shape[0]):
        start, end, polygons, members = rings[ring]
        if polygons:
            at = _put(out, _put(out, at, 1 | _MULTIPOLYGON << 8, 5), polygons, 4)
        if members:
            at = _put(out, _put(out, at, 1 | _POLYGON << 8, 5), members, 4)
        at = _put(out, at, end - start + 1, 4)
        for step in range(start, end + 1):
            index = np.uintp(step if step < end else start)
            x, y = x_bits[columns[index]], y_bits[rows[index]]
            at = _put(out, _put(out, at, x, 8), y, 8)
