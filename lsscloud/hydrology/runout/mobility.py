"""How debris moves: four parameters, and what they make of one step on a given grid."""

import math
from dataclasses import dataclass

import numpy as np

from lsscloud.kernels.parcels import PLACES, Motion
from lsscloud.tiling.grid import Grid

#: A step is as long as a cell, within these limits.
_STEP_M = 15.0, 45.0
#: A speed of 1 is the steady speed on ground whose gradient exceeds the friction by this much.
_USUAL_GRADIENT = 0.5
#: `Mobility.spread` is the turn over this distance.
_SPREAD_M = 20.0


@dataclass(frozen=True)
class Mobility:
    """The defaults come from ``python -m benchmarks.runout_skill --calibrate``: docs/runout.md."""

    #: The gentlest slope on which debris keeps moving, in degrees.
    friction: float = 2.0
    #: Perla's ratio of mass to drag, in metres. Half of it is the distance in which debris forgets
    #: its speed.
    mass_to_drag: float = 60.0
    #: The distance in which half of the debris stops on a slope of about 30°, in metres.
    distance: float = 40.0
    #: The standard deviation of the chance turn in every 20 m, in degrees.
    spread: float = 20.0

    def motion(self, grid: Grid) -> Motion:
        step_m, memory_m = step_length_m(grid), self.mass_to_drag / 2
        kept = _rounded(math.exp(-step_m / memory_m))
        terms = (
            step_m,
            step_m / grid.dx * 2**PLACES,
            step_m / grid.dy * 2**PLACES,
            _rounded(math.tan(math.radians(self.friction))),
            kept,
            memory_m * (1 - kept),
            1 / (memory_m * _USUAL_GRADIENT),
            step_m / self.distance,
            # An even draw between ±√3 has a standard deviation of 1.
            math.radians(self.spread) * math.sqrt(3 * step_m / _SPREAD_M),
        )
        return Motion(*map(np.float32, terms))


def step_length_m(grid: Grid) -> float:
    return float(np.clip(math.sqrt(grid.cell_area_m2), *_STEP_M))


def _rounded(value: float) -> float:
    """Without the last bits, in which C libraries differ."""
    return round(value, 6)
