"""The way that a slope faces, and the sun that it gets."""

import math

import numpy as np

from lsscloud.kernels.compiling import inline, kernel
from lsscloud.kernels.slope import DEGREES, arctan, horn_gradient

FLAT = -1.0
#: A sum of unit vectors that is shorter than this is rounding, and points nowhere.
_CANCELLED = 1e-9
_DIAGONAL = math.sqrt(0.5)


@kernel
def downhill(
    elevation: np.ndarray, top: int, left: int, dx: float, dy: float, out: np.ndarray
) -> None:
    """Fill `out` with the east and north parts of the downhill unit vector, and the gradient.

    All three are 0 on flat and on missing cells.
    """
    for row in range(out.shape[1]):
        above = elevation[top + row - 1, left - 1 :]
        here = elevation[top + row, left - 1 :]
        below = elevation[top + row + 1, left - 1 :]
        easts, norths, gradients = out[0, row], out[1, row], out[2, row]
        for x in range(easts.size):
            east, north = horn_gradient(above, here, below, x, dx, dy)
            gradient = math.sqrt(east * east + north * north)
            scale = -1 / gradient
            sloping = gradient > 0
            easts[x] = east * scale if sloping else 0.0
            norths[x] = north * scale if sloping else 0.0
            gradients[x] = gradient if sloping else 0.0


@kernel
def compass_bearing(vectors: np.ndarray, reach: int, out: np.ndarray) -> None:
    """Degrees from north of the sum of `downhill`'s `vectors` within `reach` cells, 0 or 1.

    `vectors` has a halo of one cell. The bearing is `FLAT` where they are all flat, or cancel.
    """
    sums = np.empty((2, out.shape[1]))
    easts, norths = sums[0], sums[1]
    for row in range(out.shape[0]):
        for part in range(2):
            total = sums[part]
            for x in range(total.size):
                total[x] = 0.0
            for i in range(1 - reach, 2 + reach):
                line = vectors[part, row + i]
                for x in range(total.size):
                    total[x] += line[x] + line[x + 1] + line[x + 2] if reach else line[x + 1]
        bearings = out[row]
        for x in range(bearings.size):
            angle = arctan(abs(easts[x]), abs(norths[x])) * DEGREES
            angle = 180 - angle if norths[x] < 0 else angle
            bearing = np.float32(360 - angle if easts[x] < 0 else angle)
            facing = abs(easts[x]) + abs(norths[x]) > _CANCELLED
            bearings[x] = (bearing if bearing < 360 else 0.0) if facing else FLAT


@inline
def _exp(x: float) -> float:
    """Within 1e-8 from -4 to 1. Unlike the C library's, it vectorises."""
    t = x / 16
    tail = 1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040)))
    power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * tail)))
    for _ in range(4):
        power *= power
    return power


@kernel
def heat_load(vectors: np.ndarray, sine_latitude: np.ndarray, out: np.ndarray) -> None:
    """Equation 1 of McCune and Keon (2002), from `downhill`'s `vectors` with a halo of one cell."""
    for row in range(out.shape[0]):
        easts, norths = vectors[0, row + 1, 1:], vectors[1, row + 1, 1:]
        gradients, sines, loads = vectors[2, row + 1, 1:], sine_latitude[row], out[row]
        for x in range(loads.size):
            sin_l = abs(sines[x])
            cos_l = math.sqrt(1 - sin_l * sin_l)
            cos_s = 1 / math.sqrt(1 + gradients[x] * gradients[x])
            sin_s = gradients[x] * cos_s
            # The folded aspect F is 0 toward the pole and the east, the coolest way to face.
            poleward = norths[x] if sines[x] >= 0 else -norths[x]
            cos_f = (poleward + easts[x]) * _DIAGONAL
            sin_f = abs(poleward - easts[x]) * _DIAGONAL
            tilted = 0.607 * sin_f - (1.5 * cos_f + 0.262) * sin_l
            loads[x] = _exp(-1.467 + 1.582 * cos_l * cos_s + tilted * sin_s)
