"""Slope alone as a model: the yardstick that every other must beat."""

from collections.abc import Mapping

import numpy as np

from lsscloud.dem.slopes import Slope
from lsscloud.layers.classes import ClassRule
from lsscloud.layers.protocol import Result, Site
from lsscloud.models.protocol import Model, score_layer
from lsscloud.models.reasons import STEEPNESS, Reasons
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.tiling.rasters import Derived, Raster
from lsscloud.tiling.streaming import sample


class SlopeAlone(Model):
    kind = "slope"
    # Over 3° is never very low, nor over 20° low; high takes at least 15°, and very high 25°.
    class_rule = ClassRule(
        "area",
        lowest=(3 / 90, 8 / 90, 15 / 90, 25 / 90),
        highest=(3 / 90, 20 / 90, 1, 1),
        follows_inventory=True,
    )
    description = (
        "Scores a cell by its slope in degrees, divided by 90. It calls steeper ground worse, and "
        "knows nothing else."
    )
    record = "It is the yardstick that the other models are measured against."
    gain_elsewhere = 0.0

    def needs(self, grid: Grid) -> Mapping[str, int]:
        return {"elevation": 1}

    def produce(self, site: Site) -> Result:
        degrees = Slope(site["elevation"], site.work.grid)
        return Result({score_layer(self.name): Derived(_share_of_right_angle, degrees)})

    def reasons(
        self, elevation: Raster, grid: Grid, rows: np.ndarray, columns: np.ndarray
    ) -> Reasons:
        degrees = sample(Tiling.of(grid), Slope(elevation, grid), rows, columns)
        return Reasons("score", 0.0, {STEEPNESS: _share_of_right_angle(degrees)})


def _share_of_right_angle(degrees: np.ndarray) -> np.ndarray:
    return degrees / np.float32(90)
