"""The highest cell of each polygon."""

import math

import numpy as np

from lsscloud.kernels.compiling import kernel


@kernel
def find_summits(
    elevation: np.ndarray,
    slope: np.ndarray,
    top: int,
    left: int,
    points: np.ndarray,
    joined: np.ndarray,
    starts: np.ndarray,
    boxes: np.ndarray,
    crossings: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the elevation, slope, row and column of each polygon's highest cell in a window.

    Ties go to the steepest cell, then to the first. A cell is inside when an odd number of edges
    cross its row to the west of its centre. `crossings` is zeroed scratch, one column wider than
    the window, and `out` starts at minus infinity.
    """
    for polygon in range(out.shape[0]):
        first_row, first_column = boxes[polygon, 0], boxes[polygon, 1]
        end_row, end_column = boxes[polygon, 2], boxes[polygon, 3]
        for vertex in range(starts[polygon], starts[polygon + 1]):
            if not joined[vertex]:
                continue
            x0, y0 = points[vertex, 0], points[vertex, 1]
            x1, y1 = points[vertex + 1, 0], points[vertex + 1, 1]
            upper, lower = math.ceil(min(y0, y1) - 0.5) - top, math.ceil(max(y0, y1) - 0.5) - top
            for row in range(max(upper, first_row), min(lower, end_row)):
                x = x0 + (row + top + 0.5 - y0) * (x1 - x0) / (y1 - y0)
                crossings[row, min(max(math.ceil(x - 0.5) - left, first_column), end_column)] ^= 1

        best = out[polygon]
        for row in range(first_row, end_row):
            inside = 0
            for column in range(first_column, end_column):
                inside ^= crossings[row, column]
                crossings[row, column] = 0
                height, steepness = elevation[row, column], slope[row, column]
                if inside and (height > best[0] or (height == best[0] and steepness > best[1])):
                    best[0], best[1], best[2], best[3] = height, steepness, row + top, column + left
            crossings[row, end_column] = 0
