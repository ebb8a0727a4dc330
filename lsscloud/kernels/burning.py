"""Points, lines and polygons to cells.

Coordinates are in cells of the whole grid, and no arithmetic on them involves the window's
position. So a cell's value cannot depend on the window that asks for it.
"""

import math

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

LINE, POLYGON = 1, 2


@inline
def _clamped(value: float, low: int, high: int) -> int:
    return int(min(max(value, low), high))


@inline
def _touch(
    out: np.ndarray, top: int, left: int, x0: float, y0: float, x1: float, y1: float, value: float
) -> None:
    """Burn every cell that a segment passes through."""
    if y0 > y1:
        x0, y0, x1, y1 = x1, y1, x0, y0
    bottom, right = top + out.shape[0], left + out.shape[1]
    last = max(np.ceil(y1), np.floor(y0) + 1)
    for row in range(_clamped(np.floor(y0), top, bottom), _clamped(last, top, bottom)):
        enters = x0 if row <= y0 else x0 + (row - y0) * (x1 - x0) / (y1 - y0)
        leaves = x1 if row + 1 >= y1 else x0 + (row + 1 - y0) * (x1 - x0) / (y1 - y0)
        first = np.floor(min(enters, leaves))
        end = max(np.ceil(max(enters, leaves)), first + 1)
        for column in range(_clamped(first, left, right), _clamped(end, left, right)):
            out[row - top, column - left] = value


@inline
def _step(
    out: np.ndarray, top: int, left: int, x0: float, y0: float, x1: float, y1: float, value: float
) -> None:
    """Burn Bresenham's line, one cell thick. It runs backwards, to break ties as GDAL does."""
    row0, column0 = math.floor(y1), math.floor(x1)
    down, across = math.floor(y0) - row0, math.floor(x0) - column0
    steps = max(abs(down), abs(across), 1)
    start, size = (
        (row0 - top, out.shape[0]) if abs(down) == steps else (column0 - left, out.shape[1])
    )
    for step in range(max(0, -start, start - size) - 1, min(steps, abs(start) + size) + 1):
        row = row0 - top + np.sign(down) * ((2 * abs(down) * step + steps - 1) // (2 * steps))
        column = column0 - left
        column += np.sign(across) * ((2 * abs(across) * step + steps - 1) // (2 * steps))
        if step >= 0 and 0 <= row < out.shape[0] and 0 <= column < out.shape[1]:
            out[row, column] = value


@inline
def _cross(
    parity: np.ndarray, top: int, left: int, x0: float, y0: float, x1: float, y1: float
) -> None:
    """In each row whose centre line an edge crosses, flip the first cell east of the crossing."""
    if y0 > y1:  # so that two polygons agree on an edge that they share
        x0, y0, x1, y1 = x1, y1, x0, y0
    bottom, right = top + parity.shape[0], left + parity.shape[1] - 1
    first, end = _clamped(np.ceil(y0 - 0.5), top, bottom), _clamped(np.ceil(y1 - 0.5), top, bottom)
    for row in range(first, end):
        x = x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0)
        parity[row - top, _clamped(np.floor(x + 0.5), left, right) - left] ^= 1


@kernel
def burn(
    out: np.ndarray,
    parity: np.ndarray,
    top: int,
    left: int,
    points: np.ndarray,
    paths: np.ndarray,
    parts: np.ndarray,
    dimensions: np.ndarray,
    boxes: np.ndarray,
    all_touched: bool,
) -> None:
    """Write each part's index into the cells of `out` that it covers; the last part wins.

    `parts` are offsets into `paths`, which are offsets into `points`. `boxes` holds each part's
    top, left, bottom and right within `out`. `parity` is zero and one column wider than `out`.
    """
    for part in range(dimensions.size):
        kind = dimensions[part]
        for path in range(parts[part], parts[part + 1]):
            for end in range(min(paths[path] + 1, paths[path + 1] - 1), paths[path + 1]):
                start = max(end - 1, paths[path])
                x0, y0, x1, y1 = points[start, 0], points[start, 1], points[end, 0], points[end, 1]
                if kind == POLYGON:
                    _cross(parity, top, left, x0, y0, x1, y1)
                    # An edge along a cell border touches neither side; the inside is filled.
                    on_border = (x0 == x1 == np.floor(x0)) or (y0 == y1 == np.floor(y0))
                    if on_border or not all_touched:
                        continue
                if kind == LINE and not all_touched:
                    _step(out, top, left, x0, y0, x1, y1, part)
                else:
                    _touch(out, top, left, x0, y0, x1, y1, part)
        if kind == POLYGON:
            for row in range(boxes[part, 0], boxes[part, 2]):
                inside = 0
                for column in range(boxes[part, 1], boxes[part, 3]):
                    inside ^= parity[row, column]
                    parity[row, column] = 0
                    if inside:
                        out[row, column] = part
                parity[row, boxes[part, 3]] = 0
