"""Why a model gives a cell its score, and how it responds to each variable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

#: The groups of terrain variables. Each of the user's layers is a group too, under its own name.
STEEPNESS = "steepness"
RELIEF = "relief above and below"
HOLLOWS = "hollows and wetness"
ROUGHNESS = "roughness"

#: What the contributions add up to: the score itself, or its ``ln(score / (1 - score))``.
Scale = Literal["log-odds", "score"]


@dataclass(frozen=True)
class Reasons:
    """The scores of some cells, each as a base plus one signed contribution from each group.

    Examples
    --------
    >>> parts = {STEEPNESS: np.array([0.5]), ROUGHNESS: np.array([-1.0])}
    >>> reasons = Reasons("log-odds", 0.5, parts)
    >>> reasons.scores()
    array([0.5])
    >>> [(reason["group"], reason["contribution"]) for reason in reasons.of_cell(0)]
    [('roughness', -1.0), ('steepness', 0.5)]
    """

    scale: Scale
    #: What the model gives typical ground, on that scale.
    base: float
    #: By group, a value for each cell. They are NaN on a cell that has no score.
    contributions: Mapping[str, np.ndarray]

    def scores(self) -> np.ndarray:
        """What the base and the contributions come to, from 0 to 1."""
        from lsscloud.kernels.exponentials import logistic

        total = self.base + np.sum(list(self.contributions.values()), axis=0, dtype=float)
        return logistic(total) if self.scale == "log-odds" else total

    def of_cell(self, index: int) -> list[dict[str, Any]]:
        """One cell's reasons as JSON, the weightiest first; none if it has no score."""
        parts = [(group, float(values[index])) for group, values in self.contributions.items()]
        if any(np.isnan(value) for _, value in parts):
            return []
        parts.sort(key=lambda part: -abs(part[1]))
        return [{"group": group, "contribution": value} for group, value in parts]


@dataclass(frozen=True)
class Curve:
    """A model's response to one variable. `dataclasses.asdict` makes JSON of it."""

    variable: str
    #: The variable in plain words.
    label: str
    group: str
    units: str | None
    #: Rising numbers, or the names of categories.
    values: Sequence[float] | Sequence[str]
    #: What each value adds on `scale`, against typical ground.
    contributions: Sequence[float]
    scale: Scale = "log-odds"
    #: For categories, each one's share of the landslides over its share of the ground.
    frequency_ratios: Sequence[float] | None = None
