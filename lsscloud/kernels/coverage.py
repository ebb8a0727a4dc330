"""Statistics of rasters under features, with each cell weighted by how much of it they cover.

Each edge adds to a row of cells the change in coverage that it causes there, as a font rasteriser
does, so a running sum along the row is the exact coverage. The changes are integers: they cancel
exactly, whatever the window, and leave no residue outside a polygon.
"""

import math

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

#: The coverage of a whole cell, of a line one cell long, or of a point.
WHOLE = 2**26
#: Rows are scanned in blocks of this many cells, and those that no edge touches are skipped.
BLOCK = 32
POINT, LINE, POLYGON = 0, 1, 2
#: The statistics of one layer: the covered weight of the flagged cells and of each of six classes,
#: and the weighted sum of the scores in each class but the last, which has none.
MAXIMUM, FLAGGED, FIRST_CLASS, FIRST_SUM, STATISTICS = 0, 1, 2, 8, 13
#: Added to a cell's class to have it counted under `FLAGGED` too.
FLAG = 8


@inline
def _add_span(
    changes: np.ndarray,
    touched: np.ndarray,
    west: float,
    east: float,
    amount: int,
    first: int,
    end: int,
    left: int,
    dimension: int,
) -> None:
    """Spread `amount` evenly from `west` to `east` in one row, over columns `first` to `end`."""
    opening, closing = math.floor(west) - left, math.floor(east) - left
    rate = amount / (east - west) if east > west else 0.0
    done = 0
    if opening < first:
        done = amount if closing < first else round(rate * (first + left - west))
        if dimension == POLYGON:
            changes[first] += done
            touched[first // BLOCK] = True
    for column in range(max(opening, first), min(closing + 1, end)):
        edge = column + left
        piece = (amount if column == closing else round(rate * (edge + 1 - west))) - done
        done += piece
        if dimension == POLYGON:
            inside = round(piece * (1 - (max(west - edge, 0.0) + min(east - edge, 1.0)) / 2))
            changes[column] += inside
            changes[column + 1] += piece - inside
        else:
            changes[column] += piece
            changes[column + 1] -= piece
        touched[column // BLOCK] = touched[(column + 1) // BLOCK] = True


@kernel
def cover(
    scores: np.ndarray,
    classes: np.ndarray,
    top: int,
    left: int,
    aspect: float,
    points: np.ndarray,
    joined: np.ndarray,
    starts: np.ndarray,
    boxes: np.ndarray,
    dimensions: np.ndarray,
    changes: np.ndarray,
    touched: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to ``out[feature, layer]`` the statistics of ``scores[layer]`` in one window.

    Shells run anticlockwise on the map, and holes clockwise. `aspect` is a cell's height over its
    width. `changes` and `touched` are zeroed scratch, by cell and by block, each one wider than
    the window.
    """
    for feature in range(out.shape[0]):
        first_row, first, end_row = boxes[feature, 0], boxes[feature, 1], boxes[feature, 2]
        end, dimension = boxes[feature, 3], dimensions[feature]
        for vertex in range(starts[feature], starts[feature + 1]):
            if dimension != POINT and not joined[vertex]:
                continue
            ahead = vertex if dimension == POINT else vertex + 1
            upper, lower = (
                (vertex, ahead) if points[vertex, 1] < points[ahead, 1] else (ahead, vertex)
            )
            x0, y0, x1, y1 = points[upper, 0], points[upper, 1], points[lower, 0], points[lower, 1]
            for row in range(
                max(math.floor(y0) - top, first_row), min(math.floor(y1) - top + 1, end_row)
            ):
                above, below = max(y0, row + top), min(y1, row + top + 1)
                entering = x0 if above == y0 else x0 + (above - y0) * (x1 - x0) / (y1 - y0)
                leaving = x1 if below == y1 else x0 + (below - y0) * (x1 - x0) / (y1 - y0)
                if dimension == POLYGON:
                    amount = round(below * WHOLE) - round(above * WHOLE)
                    amount = amount if upper == vertex else -amount
                elif dimension == LINE:
                    amount = round(math.hypot(leaving - entering, (below - above) * aspect) * WHOLE)
                else:
                    amount = WHOLE
                west, east = min(entering, leaving), max(entering, leaving)
                _add_span(
                    changes[row], touched[row], west, east, amount, first, end, left, dimension
                )

        for row in range(first_row, end_row):
            coverage = 0
            for block in range(first // BLOCK, end // BLOCK + 1):
                if coverage == 0 and not touched[row, block]:
                    continue
                touched[row, block] = False
                for column in range(max(block * BLOCK, first), min((block + 1) * BLOCK, end)):
                    coverage += changes[row, column]
                    changes[row, column] = 0
                    if coverage <= 0:
                        continue
                    for layer in range(out.shape[1]):
                        score, code = scores[layer, row, column], classes[layer, row, column]
                        out[feature, layer, FIRST_CLASS + code % FLAG] += coverage
                        if code >= FLAG:
                            out[feature, layer, FLAGGED] += coverage
                        if score == score:
                            out[feature, layer, MAXIMUM] = max(out[feature, layer, MAXIMUM], score)
                            weighted = coverage * np.float64(score)
                            out[feature, layer, FIRST_SUM + code % FLAG] += weighted
            changes[row, end] = 0
