"""Slope by Horn's method (Horn 1981, Hill shading and the reflectance map)."""

import math

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

DEGREES = 180 / math.pi
_TAN_EIGHTH_TURN = math.tan(math.pi / 8)


@inline
def _or_mirrored(neighbour: float, opposite: float) -> float:
    """A neighbour's height above the centre; where it is missing, the plane is carried on."""
    mirrored = -opposite if opposite == opposite else 0.0
    return neighbour if neighbour == neighbour else mirrored


@inline
def _across(ahead: float, behind: float) -> float:
    return _or_mirrored(ahead, behind) - _or_mirrored(behind, ahead)


@inline
def horn_gradient(
    above: np.ndarray, here: np.ndarray, below: np.ndarray, left: int, dx: float, dy: float
) -> tuple[float, float]:
    """Eastward and northward gradient at ``here[left + 1]``, from three rows of elevations."""
    centre = np.float64(here[left + 1])
    rising = _across(above[left + 2] - centre, below[left] - centre)
    falling = _across(above[left] - centre, below[left + 2] - centre)
    east = _across(here[left + 2] - centre, here[left] - centre)
    north = _across(above[left + 1] - centre, below[left + 1] - centre)
    blank = centre - centre  # NaN on a missing cell, else 0
    return (
        (rising - falling + 2 * east) * (0.125 / dx) + blank,
        (rising + falling + 2 * north) * (0.125 / dy) + blank,
    )


@inline
def arctan(rise: float, run: float) -> float:
    """The angle of two non-negative sides in radians, within 1e-9; 0 where both are 0.

    Unlike the C library's, this vectorises, and gives the same bits on every machine.
    """
    low, high = (run, rise) if rise > run else (rise, run)
    folded = low > _TAN_EIGHTH_TURN * high
    top, bottom = (low - high, low + high) if folded else (low, high)
    t = top / (bottom if bottom != 0 else 1.0)
    s = t * t
    series = 1 / 9 - s * (1 / 11 - s * (1 / 13 - s * (1 / 15 - s * (1 / 17 - s * (1 / 19)))))
    angle = t * (1 - s * (1 / 3 - s * (1 / 5 - s * (1 / 7 - s * series))))
    angle += math.pi / 4 if folded else 0.0
    return math.pi / 2 - angle if rise > run else angle


@kernel
def slope_degrees(elevation: np.ndarray, dx: float, dy: float, out: np.ndarray) -> None:
    """Slope of every cell of `out`, from `elevation` with a halo of one cell and NaN for nodata."""
    gradients = np.empty(out.shape[1])
    for row in range(out.shape[0]):
        above, here, below, slopes = (
            elevation[row],
            elevation[row + 1],
            elevation[row + 2],
            out[row],
        )
        # Without the mirroring, which is needed only beside nodata, and in two short loops, this
        # runs twice as fast. The sums are those of `horn_gradient`.
        for column in range(slopes.size):
            centre = np.float64(here[column + 1])
            rising = (above[column + 2] - centre) - (below[column] - centre)
            falling = (above[column] - centre) - (below[column + 2] - centre)
            east = rising - falling + 2 * ((here[column + 2] - centre) - (here[column] - centre))
            north = (above[column + 1] - centre) - (below[column + 1] - centre)
            east, north = east * (0.125 / dx), (rising + falling + 2 * north) * (0.125 / dy)
            gradients[column] = math.sqrt(east * east + north * north)
        beside_nodata = 0
        for column in range(slopes.size):
            is_known = here[column + 1] == here[column + 1]
            beside_nodata += (gradients[column] != gradients[column]) & is_known
        for column in range(slopes.size if beside_nodata else 0):
            if gradients[column] != gradients[column] and here[column + 1] == here[column + 1]:
                east, north = horn_gradient(above, here, below, column, dx, dy)
                gradients[column] = math.sqrt(east * east + north * north)
        for column in range(slopes.size):
            slopes[column] = arctan(gradients[column], 1.0) * DEGREES
