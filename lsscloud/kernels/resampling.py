"""Sampling a source at the cells of another grid.

A position is a (row, column) of the source's whole lattice, with cell centres at whole numbers.
Positions come from nodes on every `spacing`-th cell of the whole grid, and the corner of the
source window is subtracted only from whole numbers. So no result depends on the tiling.
"""

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

#: Source cells beyond a position that sampling may look at.
REACH = 4
# Settles a position that lies on a cell border, whichever way it was rounded.
_HALF = 0.5 + 1e-7


@inline
def _at(cells: np.ndarray, row: int, column: int) -> float:
    inside = 0 <= row < cells.shape[0] and 0 <= column < cells.shape[1]
    return np.float64(cells[np.uintp(row), np.uintp(column)]) if inside else np.nan


@kernel
def _bilinear(
    out: np.ndarray, positions: np.ndarray, cells: np.ndarray, top: int, left: int
) -> int:
    """Fill the NaNs of `out` where all four cells around the position are known; count the rest."""
    flat, width, one = cells.reshape(-1), np.uintp(cells.shape[1]), np.uintp(1)
    last_row, last_column, gaps = cells.shape[0] - 1, cells.shape[1] - 1, 0
    if last_row < 1 or last_column < 1:
        return out.size
    for index in range(out.size):
        y, x = positions[0, index], positions[1, index]
        north, west = np.floor(y), np.floor(x)
        row, column = north - top, west - left
        inside = (row >= 0) & (row < last_row) & (column >= 0) & (column < last_column)
        at = np.uintp(np.int64(row * (last_column + 1) + column if inside else 0.0))
        above, below = np.float64(flat[at]), np.float64(flat[at + width])
        above += (x - west) * (flat[at + one] - above)
        below += (x - west) * (flat[at + width + one] - below)
        value = np.float32(above + (y - north) * (below - above) if inside else np.nan)
        value = out[index] if out[index] == out[index] else value
        out[index] = value
        gaps += value != value
    return gaps


@inline
def _milder(one: float, other: float) -> float:
    """The one nearer zero, or zero unless both are known and agree in sign."""
    return (one if abs(one) < abs(other) else other) if one * other > 0 else 0.0


@inline
def _toward(
    share: float, ahead: float, here: float, first: float, second: float, third: float
) -> float:
    """The value a `share` of the way to the next cell, from the cells behind if that is missing.

    Only what those cells agree on is carried on: a smooth slope is, and a sea cliff is not.
    """
    last, before = here - first, first - second
    bend = _milder(last - before, before - (second - third))
    rise = ahead - here if ahead == ahead else _milder(last + bend, before + 2 * bend)
    return here + share * rise


@kernel
def _along_row(cells: np.ndarray, row: int, column: int, offset: float) -> float:
    step = 1 if offset > 0 else -1
    return _toward(
        abs(offset),
        _at(cells, row, column + step),
        _at(cells, row, column),
        _at(cells, row, column - step),
        _at(cells, row, column - 2 * step),
        _at(cells, row, column - 3 * step),
    )


@kernel
def _beside_gaps(
    out: np.ndarray, positions: np.ndarray, cells: np.ndarray, top: int, left: int
) -> None:
    """Fill the NaNs of `out` that lie in a known cell, guessing its missing neighbours."""
    for index in range(out.size):
        y, x = positions[0, index], positions[1, index]
        near_y, near_x = np.floor(y + _HALF), np.floor(x + _HALF)
        inside = 0 <= near_y - top < cells.shape[0] and 0 <= near_x - left < cells.shape[1]
        if out[index] == out[index] or not inside:
            continue
        row, column, step = int(near_y) - top, int(near_x) - left, 1 if y > near_y else -1
        if not np.isnan(cells[row, column]):
            out[index] = _toward(
                abs(y - near_y),
                _along_row(cells, row + step, column, x - near_x),
                _along_row(cells, row, column, x - near_x),
                _along_row(cells, row - step, column, x - near_x),
                _along_row(cells, row - 2 * step, column, x - near_x),
                _along_row(cells, row - 3 * step, column, x - near_x),
            )


@kernel
def interpolate_points(
    out: np.ndarray, positions: np.ndarray, cells: np.ndarray, top: int, left: int, to_edge: bool
) -> None:
    """Fill the NaNs of `out` bilinearly; with `to_edge`, in the data's outer half cell too."""
    if _bilinear(out, positions, cells, top, left) and to_edge:
        _beside_gaps(out, positions, cells, top, left)


@inline
def _row_positions(
    nodes: np.ndarray, spacing: int, row: int, left: int, positions: np.ndarray
) -> None:
    """Fill `positions` for one row of cells. `row` and `left` count from the first node."""
    above, down = row // spacing, (row % spacing) / spacing
    for axis in range(2):
        upper, lower, line = nodes[axis, above], nodes[axis, above + 1], positions[axis]
        for node in range(upper.size - 1):
            start = upper[node] + down * (lower[node] - upper[node])
            end = upper[node + 1] + down * (lower[node + 1] - upper[node + 1])
            step, first = (end - start) / spacing, node * spacing - left
            for column in range(max(first, 0), min(first + spacing, line.size)):
                line[np.uintp(column)] = start + (column - first) * step


@kernel
def interpolate(
    out: np.ndarray,
    positions: np.ndarray,
    nodes: np.ndarray,
    spacing: int,
    corner: tuple[int, int],
    cells: np.ndarray,
    top: int,
    left: int,
    to_edge: bool,
) -> None:
    """`interpolate_points` on a window whose `corner` counts from the first of the `nodes`.

    `positions` is room for one row of them.
    """
    for row in range(out.shape[0]):
        _row_positions(nodes, spacing, corner[0] + row, corner[1], positions)
        interpolate_points(out[row], positions, cells, top, left, to_edge)


@kernel
def pick(
    out: np.ndarray,
    doubtful: np.ndarray,
    positions: np.ndarray,
    nodes: np.ndarray,
    spacing: int,
    corner: tuple[int, int],
    cells: np.ndarray,
    top: int,
    left: int,
    tolerance: float,
) -> None:
    """Fill the NaN cells of `out` from the source cell that holds them.

    Those within `tolerance` of a source cell's border are only marked `doubtful`.
    """
    for row in range(out.shape[0]):
        _row_positions(nodes, spacing, corner[0] + row, corner[1], positions)
        for column in range(out.shape[1]):
            y, x = positions[0, column] + _HALF, positions[1, column] + _HALF
            if out[row, column] == out[row, column] or not abs(y) + abs(x) < 1e15:
                continue
            if min(abs(y - np.rint(y)), abs(x - np.rint(x))) < tolerance:
                doubtful[row, column] = True
            else:
                out[row, column] = _at(cells, int(np.floor(y)) - top, int(np.floor(x)) - left)


@kernel
def average(fine: np.ndarray, factor: int, out: np.ndarray) -> None:
    """The mean of each `factor` × `factor` block.

    A sample counts only with the one opposite it, so that the mean of a block which is cut by a
    coast still belongs to its centre, and slopes stay true there.
    """
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            top, left, total, count = row * factor, column * factor, 0.0, 0
            for i in range(factor):
                near, far = fine[np.uintp(top + i)], fine[np.uintp(top + factor - 1 - i)]
                for j in range(factor):
                    pair = (
                        np.float64(near[np.uintp(left + j)]) + far[np.uintp(left + factor - 1 - j)]
                    )
                    total += pair if pair == pair else 0.0
                    count += 2 * (pair == pair)
            out[row, column] = total / count
