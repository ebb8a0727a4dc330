"""A trained model as a step of a map."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lsscloud.layers.classes import ClassRule
from lsscloud.layers.protocol import Product, Site
from lsscloud.models.protocol import Model
from lsscloud.models.trained.files import open_model
from lsscloud.models.trained.model import TrainedModel
from lsscloud.options.mapping import MapOptions
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.terrain.declarations import declarations
from lsscloud.terrain.variables import Variable, is_built_in
from lsscloud.tiling.grid import Grid

_ABOUT = {
    "forest": (
        "#008a63",
        "Scores a cell by the share of a random forest’s trees that find it more like the training "
        "landslides than like other ground.",
    ),
    "logistic": (
        "#0072b2",
        "Scores ground by a logistic regression of the training landslides on its terrain.",
    ),
    "slope_relief": (
        "#b8599a",
        "Scores a block of cells by the share of them that are steeper than a threshold, which "
        "rises with the local relief.",
    ),
}


@dataclass(frozen=True)
class Trained(Model):
    model: TrainedModel
    options: MapOptions
    given: AncillaryOptions
    has_applicability = True

    @classmethod
    def of(cls, source: Any, options: MapOptions, ancillary: AncillaryOptions) -> "Trained":
        return cls(open_model(source), options, ancillary)

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.model.kind

    @property
    def colour(self) -> str:  # type: ignore[override]
        return _ABOUT[self.kind][0]

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"{_ABOUT[self.kind][1]} It inherits whatever its inventory missed or favoured."

    @property
    def has_spread(self) -> bool:  # type: ignore[override]
        return self.model.has_spread

    @property
    def class_rule(self) -> ClassRule:  # type: ignore[override]
        breaks = self.model.summary["class_breaks"]
        basis = "held-out landslides" if breaks["landslide_shares"] else "equal steps"
        return ClassRule.fixed(breaks["scores"], basis)

    @property
    def ancillary(self) -> Collection[str]:
        return [name for name in self.model.variables if not is_built_in(name)]

    @property
    def inputs(self) -> Sequence[Any]:
        return [layer.source for layer in declarations(self.model.ancillary(self.given))]

    @property
    def settings(self) -> Any:
        return self.model.digest

    def needs(self, grid: Grid) -> Mapping[str, int]:
        self.model.check(grid, self.given)
        built_in = filter(is_built_in, self.model.variables)
        needs = {"elevation": max(self.model.halo(grid), 1)}
        if any(Variable.named(name, grid).definition.reads for name in built_in):
            needs["flow"] = 0
        return needs | ({"slope_unit": 0} if self.model.summary["by"] == "unit" else {})

    def produce(self, site: Site) -> Product:
        from lsscloud.models.trained.scoring import score

        flow, units = (site.needed.get(name) for name in ("flow", "slope_unit"))
        rasters = score(self.model, site.work, site["elevation"], flow, units, self.given)  # type: ignore
        names = [layer.name for layer in self.layers]
        return Product(dict(zip(names, rasters.values(), strict=True)), self.model.provenance())
