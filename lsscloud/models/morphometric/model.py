"""The morphometric model as a step of a map."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from lsscloud.layers.classes import ClassRule
from lsscloud.layers.protocol import Result, Site
from lsscloud.models.morphometric.ranking import HILLSLOPES, Ranking, buffer_halo
from lsscloud.models.protocol import Model, score_layer
from lsscloud.options.mapping import MapOptions
from lsscloud.tiling.grid import Grid

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Morphometric(Model):
    options: MapOptions
    kind = "morphometric"
    obeys = ("stream_buffer", "min_slope", "weights")
    colour = "#d55e00"
    # Only ground that scores 0 is very low: any hillslope that is ranked is at least low.
    class_rule = ClassRule(
        "area",
        shares=(0.75, 0.5, 0.2, 0.05),
        lowest=(1 / 1024,) * 4,
        highest=(1 / 1024, 1, 1, 1),
        follows_inventory=True,
    )
    description = (
        "Scores a cell by how large and steep the hillslope above it is, compared with the other "
        "hillslopes of its region. It uses no landslide records. It marks the steepest slopes even "
        "in a landscape that seldom fails, and knows nothing of weak rock or soil. Ground beside "
        "streams is not assessed."
    )
    gain_elsewhere = -0.063
    record = "On most inventories that we tried, it ranked the ground worse than slope alone."

    def needs(self, grid: Grid) -> Mapping[str, int]:
        halo = buffer_halo(grid, self.options.stream_buffer)
        return {"drainage": 0, "stream": halo, "zonings": 0}

    def produce(self, site: Site) -> Result:
        work, flow = site.work, site["drainage"]
        ranking, facts = Ranking.fit(work, flow, site["stream"], site["zonings"], self.options)
        if not facts["hillslope_cells"]:
            log.warning(
                "The terrain is too flat for the morphometric model: no hillslope outside the "
                "stream buffer is steeper than %g°, so every assessed cell scores 0.",
                self.options.min_slope,
            )
        scores = site.stored(score_layer(self.name), ranking.read)
        work.discard(HILLSLOPES)
        stream_area_m2 = flow.stream_cells * work.grid.cell_area_m2
        return Result({scores.name: scores}, {"stream_area_m2": stream_area_m2, **facts})
