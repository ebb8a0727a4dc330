"""A trained model as a step of a map."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lsscloud.errors import InputError, public_name
from lsscloud.hydrology.routing import stream_threshold
from lsscloud.layers.classes import ClassRule
from lsscloud.layers.protocol import Layer, Result, Site
from lsscloud.models.protocol import Model
from lsscloud.models.reasons import Curve, Reasons
from lsscloud.models.trained import scoring
from lsscloud.models.trained.files import digest_in, find_model, open_model
from lsscloud.models.trained.model import TrainedModel
from lsscloud.models.trained.training_landslides import DIGEST_ATTRIBUTE
from lsscloud.options.mapping import MapOptions
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.terrain.declarations import declarations
from lsscloud.terrain.variables import is_built_in
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.rasters import Raster

#: A DEM whose cells are up to this many times the model's still shows the terrain that it knows.
_MOST_REFINING = 1.25


@dataclass(frozen=True)
class Trained(Model):
    model: TrainedModel
    options: MapOptions
    given: AncillaryOptions
    has_applicability = True

    @classmethod
    def of(cls, source: Any, options: MapOptions, ancillary: AncillaryOptions) -> "Trained":
        return cls(open_model(source), options, ancillary)

    @classmethod
    def found(
        cls, facts: Mapping[str, Any], folders: Sequence[Path], files: Sequence[Any] = ()
    ) -> "Trained | None":
        """The model of which a run holds these `facts`, if `find_model` can find it."""
        model = find_model(facts, folders, files) if digest_in(facts) else None
        return cls(model, MapOptions.parse({}), AncillaryOptions.parse({})) if model else None

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.model.kind

    @property
    def colour(self) -> str:  # type: ignore[override]
        return self.model.learner.colour

    @property
    def description(self) -> str:  # type: ignore[override]
        own = self.model.learner.description
        return f"{own} It inherits whatever its inventory missed or favoured."

    @property
    def has_spread(self) -> bool:  # type: ignore[override]
        return self.model.has_spread

    @property
    def class_rule(self) -> ClassRule:  # type: ignore[override]
        return class_rule(self.model.summary["class_breaks"])

    @property
    def layers(self) -> Sequence[Layer]:
        scores, *others = super().layers
        return [replace(scores, attrs={DIGEST_ATTRIBUTE: self.model.digest}), *others]

    @property
    def ancillary(self) -> Collection[str]:
        return [name for name in self.model.variables if not is_built_in(name)]

    @property
    def inputs(self) -> Sequence[Any]:
        return [layer.source for layer in declarations(self.model.ancillary(self.given))]

    @property
    def settings(self) -> Any:
        return self.model.digest, self._layers_used

    @property
    def _layers_used(self) -> list[dict[str, Any]]:
        return [layer.provenance() for layer in declarations(self.model.ancillary(self.given))]

    def resolution(self, grid: Grid, dem: Mapping[str, Any]) -> float | None:
        """The cell size to read a DEM at, given its own `grid` and its provenance."""
        summary = self.model.summary
        if summary["cell_size_m"] is None or self.model.suits(grid):
            return None
        size = math.sqrt(math.prod(summary["cell_size_m"]))
        trained_on = summary["sources"].get("dem", {})
        is_the_same = dem["files"] and dem["source"] == trained_on.get("source")
        was_resampled = is_the_same and "resolution" in trained_on["options"]
        return size if was_resampled or grid.cell_area_m2 <= (_MOST_REFINING * size) ** 2 else None

    def needs(self, grid: Grid) -> Mapping[str, int]:
        self.model.check(grid, self.given)
        needs = {"elevation": max(self.model.halo(grid), 1)}
        if self.model.reads_flow:
            needs["filled_flow" if self.model.is_format_1 else "flow"] = 0
        if self.model.summary["by"] == "unit":
            self._check_units(grid)
            needs["slope_unit"] = 0
        return needs

    def _check_units(self, grid: Grid) -> None:
        units, area = self.options.units, self.model.summary["stream_area_m2"]
        if not (
            isinstance(units, str)
            and units.lower() == "catchments"
            and stream_threshold(grid, area) == stream_threshold(grid, self.options.stream_area)
        ):
            remedy = f"give --stream-area {area:.10g}" if area else "--stream-area"
            raise InputError(
                f"The {self.label} was trained on the means of catchments, which differ for units "
                f"of another kind or size. Leave out --units, and {remedy}."
            )

    def produce(self, site: Site) -> Result:
        self.model.note_mapped()
        flow = site.needed.get("flow", site.needed.get("filled_flow"))
        predictors = scoring.predictors_of(
            self.model, site.work, site["elevation"], flow, self.given, self.name
        )
        out = {layer.name: site.raster(layer.name) for layer in self.layers}
        units = site.needed.get("slope_unit")
        scoring.score(self.model, site.work, predictors, units, list(out.values()))
        file = self.model.location and public_name(self.model.location)
        return Result(out, self.model.provenance() | {"file": file, "layers": self._layers_used})

    def reasons(
        self, elevation: Raster, grid: Grid, rows: np.ndarray, columns: np.ndarray
    ) -> Reasons | None:
        """None for a model whose score is that of a whole slope unit."""
        if self.model.summary["by"] == "unit":
            return None
        return scoring.reasons_at(self.model, elevation, grid, self.given, rows, columns)

    def curves(self, grid: Grid) -> Sequence[Curve]:
        return self.model.curves()


def class_rule(breaks: Mapping[str, Any]) -> ClassRule:
    """A learner's breaks. The upper classes keep to their shares of a map, however steep it is."""
    own = tuple(breaks["scores"])
    if not breaks["landslide_shares"]:
        return ClassRule.fixed(own, "equal steps")
    return ClassRule("training landslides", lowest=own, highest=(*own[:2], 1, 1))
