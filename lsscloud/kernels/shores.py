"""Level ground, and what lies around it. Elevations have a halo of `HALO` cells."""

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

HALO = 3
#: What is counted for a body. First its cells: all, those in a level 3×3, and the deep ones. Then
#: the sides of its cells by what they face: nodata or the grid's edge; other ground; ground that
#: falls away; a bank; an uneven slope; a step up or down that the slope behind does not explain;
#: and a very high such step.
COUNTS = CELLS, CORES, DEEP, OPEN, SHORE, FALLING, BANK, UNEVEN, STEP, WALL = range(10)
#: No polder lies so low.
DEEP_M = -8.0
STEP_M, WALL_M = 10.0, 100.0
#: Two sheets of a survey may give one lake levels that are this far apart.
_SHEET_M = 0.5


@kernel
def mark_cores(elevation: np.ndarray, core: np.ndarray) -> None:
    """Mark the tile's cells that are level with all eight neighbours."""
    for row in range(HALO, elevation.shape[0] - HALO):
        above, here = elevation[row - 1, HALO - 1 :], elevation[row, HALO - 1 :]
        below, out = elevation[row + 1, HALO - 1 :], core[row, HALO:]
        for left in range(elevation.shape[1] - 2 * HALO):
            z = here[left + 1]
            out[left] = (
                ((above[left] == z) & (above[left + 1] == z) & (above[left + 2] == z))
                & ((here[left] == z) & (here[left + 2] == z))
                & ((below[left] == z) & (below[left + 1] == z) & (below[left + 2] == z))
            )


@inline
def _count_side(
    elevation: np.ndarray, cell: int, step: int, bank_m: float, out: np.ndarray
) -> None:
    level = np.float64(elevation[cell])
    first = elevation[cell + step] - level
    if first != first:
        out[OPEN] += 1
    elif first != 0:
        second, third = elevation[cell + 2 * step] - level, elevation[cell + 3 * step] - level
        out[SHORE] += 1
        out[FALLING] += first < 0 and (third != first or first < -_SHEET_M)
        # A level in whole metres may be rounded, and a rise of one metre then tells nothing.
        out[BANK] += first > (1.0 if level == np.floor(level) else bank_m)
        out[UNEVEN] += 25 * abs(first + third - 2 * second) > abs(third - first)
        # Resampling smears a step over the first cell, so it is measured from the next two.
        behind = second - 2 * (third - second)
        height = max(min(second, behind), -max(second, behind))
        out[STEP] += height > STEP_M
        out[WALL] += height > WALL_M


@kernel
def survey(
    elevation: np.ndarray,
    core: np.ndarray,
    width: int,
    bank_m: float,
    cells: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add to a row of `COUNTS` for each group of `cells`. The rasters are flattened."""
    for body in range(starts.size - 1):
        out, cores, deep = counts[body], 0, 0
        for cell in cells[starts[body] : starts[body + 1]]:
            cores += core[cell]
            deep += elevation[cell] < DEEP_M
            if not core[cell]:
                for step in (1, width, -1, -width):
                    _count_side(elevation, np.int64(cell), step, bank_m, out)
        out[CELLS] += starts[body + 1] - starts[body]
        out[CORES] += cores
        out[DEEP] += deep


@kernel
def take_shores(elevation: np.ndarray, sea: np.ndarray, out: np.ndarray) -> None:
    """Mark the cells beside the `sea` that resampling made mostly of sea.

    A cell halfway between the sea and a steadily rising shore stands a third as high as the next
    one inland. Both inputs are padded by one cell.
    """
    for row in range(out.shape[0]):
        above, here, below = sea[row], sea[row + 1], sea[row + 2]
        for left in range(out.shape[1]):
            if (
                here[left + 1]
                or not above[left + 1] | below[left + 1] | here[left] | here[left + 2]
            ):
                continue
            level, top = np.inf, -np.inf
            for near in range(row, row + 3):
                for across in range(left, left + 3):
                    height = np.float64(elevation[near, across])
                    level = height if sea[near, across] and height < level else level
                    top = height if height > top else top
            out[row, left] = 3 * abs(elevation[row + 1, left + 1] - level) < top - level
