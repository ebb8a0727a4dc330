"""A model is a producer that scores ground, under a name of the user's choice."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from lsscloud.layers.classes import BY_AREA, ClassRule
from lsscloud.layers.protocol import Layer, Producer
from lsscloud.models.reasons import Curve, Reasons
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.rasters import Raster


class Model(Producer):
    """A susceptibility model. Its `produce` gives a raster for each of its `layers`."""

    #: The same for every model of one method, and the default of its `name`.
    kind: str
    on_land = True
    class_rule: ClassRule = BY_AREA
    #: Whether it says where its scores rest on experience, and how far its members disagree.
    has_applicability = False
    has_spread = False
    #: The colour of its curves in charts.
    colour = "#4a4f57"
    #: A sentence on how it has done on ground that it had not seen, for a run with no inventory.
    record = "Its skill has not been measured."
    #: Its mean AUC less that of slope alone, on public inventories that it had not seen.
    gain_elsewhere: float | None = None

    _name: str | None = None

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._name or self.kind

    def named(self, name: str) -> Self:
        """The same model under another name."""
        twin = copy.copy(self)
        object.__setattr__(twin, "_name", name)
        return twin

    def restored(self, facts: Mapping[str, Any]) -> Self:
        """The model as it was in the run that recorded these `facts`."""
        return self

    @property
    def label(self) -> str:
        return f"{self.name.replace('_', '-')} model"

    @property
    def layers(self) -> Sequence[Layer]:
        """``susceptibility_<name>``, then any ``applicability_<name>`` and ``spread_<name>``."""
        about = f"relative landslide susceptibility, {self.label}; NaN is not assessed"
        score = Layer(
            score_layer(self.name), about, units="1", role="score", by_unit="max",
            classes=self.class_rule,
        )  # fmt: skip
        about = f"1 where the ground is like the {self.label}'s training data, else 0"
        applicability = Layer(
            f"applicability_{self.name}", about, units="1", role="applicability", by_unit="mean"
        )
        about = f"spread of the score between the {self.label}'s members"
        spread = Layer(f"spread_{self.name}", about, units="1", by_unit="mean")
        return [score, *[applicability] * self.has_applicability, *[spread] * self.has_spread]

    def resolution(self, grid: Grid, dem: Mapping[str, Any]) -> float | None:
        """The cell size at which to read a DEM of this grid and provenance, if not its own."""
        return None

    def reasons(
        self, elevation: Raster, grid: Grid, rows: np.ndarray, columns: np.ndarray
    ) -> Reasons | None:
        """Why these cells have their scores, or None if the model cannot say."""
        return None

    def curves(self, grid: Grid) -> Sequence[Curve]:
        """How it responds to each of its variables on such a grid, if it can say."""
        return ()


def score_layer(model: str) -> str:
    """The name in the cube of a model's scores."""
    return f"susceptibility_{model}"
