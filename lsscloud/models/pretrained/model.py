"""The pretrained model as a part of a map."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from lsscloud.kernels.exponentials import logistic
from lsscloud.layers.classes import ClassRule
from lsscloud.layers.protocol import Result, Site
from lsscloud.models.pretrained.coefficients import Coefficients, is_too_coarse
from lsscloud.models.pretrained.variables import Terrain
from lsscloud.models.protocol import Model, score_layer
from lsscloud.models.reasons import Curve, Reasons
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.rasters import Raster, ScratchRaster

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pretrained(Model):
    """Its score is 0.5 on the typical ground of the regions that it learned from."""

    coefficients: Coefficients = field(default_factory=Coefficients.shipped)

    kind = "pretrained"
    has_applicability = True
    description = (
        "Scores a cell by its steepness, the relief above and below it, hollows and roughness, as "
        "learned from 14 public inventories. It knows nothing of geology, rain or land use."
    )
    record = (
        "On 14 inventories, each left out of its fit, its mean AUC was 0.664, against 0.645 for "
        "slope alone. It gained most on fine cells, and was near chance after a great earthquake."
    )
    gain_elsewhere = 0.018
    # Real ground scores 0.1 at about 3°, 0.2 at 8°, 0.35 at 17° and 0.5 at 25°.
    class_rule = ClassRule(
        "area",
        lowest=(0.1, 0.2, 0.35, 0.5),
        highest=(0.1, 0.35, 1.0, 1.0),
        follows_inventory=True,
    )

    @property
    def settings(self) -> Any:
        return self.coefficients.model_dump(mode="json")

    def restored(self, facts: Mapping[str, Any]) -> Self:
        return type(self)(Coefficients.model_validate(facts["coefficients"])).named(self.name)

    def needs(self, grid: Grid) -> Mapping[str, int]:
        return {"elevation": Terrain.halo(grid)}

    def produce(self, site: Site) -> Result:
        work, names = site.work, (score_layer(self.name), f"applicability_{self.name}")
        averaged = f"{self.name}-averaged"
        terrain = Terrain(site["elevation"], work.grid).stored(work, averaged)
        if is_too_coarse(terrain.cell_m):
            log.warning(
                "Cells of %.0f m are coarser than any that the pretrained model learned from, and "
                "hide steep slopes. Its whole map is marked as unfamiliar; use a finer DEM.",
                terrain.cell_m,
            )
        scores, familiar = site.raster(names[0]), site.raster(names[1], np.uint8, 0)
        task = partial(_score, self.coefficients, terrain, scores, familiar)
        work.each_tile(f"{self.name}-score", task)
        work.discard(averaged)
        facts = {"coefficients": self.settings}
        return Result(dict(zip(names, (scores, familiar), strict=True)), facts)

    def reasons(
        self, elevation: Raster, grid: Grid, rows: np.ndarray, columns: np.ndarray
    ) -> Reasons:
        terrain = Terrain(elevation, grid)
        return self.coefficients.reasons(terrain.at(rows, columns), terrain.cell_m)

    def curves(self, grid: Grid) -> Sequence[Curve]:
        return self.coefficients.curves(Terrain.cell_size_m(grid))


def _score(
    fit: Coefficients, terrain: Terrain, scores: ScratchRaster, flags: ScratchRaster, tile: Window
) -> None:
    score, familiar = np.empty(tile.shape, np.float32), np.empty(tile.shape, bool)
    for strip, values in terrain.strips(tile):
        score[strip.within(tile)] = logistic(fit.logit(values, terrain.cell_m))
        familiar[strip.within(tile)] = fit.is_familiar(values, terrain.cell_m)
    scores.write(tile, score)
    flags.write(tile, familiar)
