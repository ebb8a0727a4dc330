"""What every kind of data-driven model does, and the table of kinds."""

from typing import Any, Protocol, Self

import numpy as np

from lsscloud.models.forest.learner import Forest
from lsscloud.models.logistic import Logistic
from lsscloud.models.slope_relief import SlopeRelief
from lsscloud.models.training.samples import Sample
from lsscloud.options.training import ModelOptions


class Learner(Protocol):
    """A fitted rule from values to scores, made of plain arrays."""

    @classmethod
    def fit(cls, sample: Sample, recipe: ModelOptions, final: bool = True) -> Self:
        """Learn from an ordered sample. Unless `final`, only the score is wanted, and soon."""

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray], category_counts: list[int]) -> Self:
        """Undo `arrays`, or raise `ValueError`. A variable that is no category has count 0."""

    def arrays(self) -> dict[str, np.ndarray]: ...

    def scores(self, values: np.ndarray) -> np.ndarray:
        """From finite ``values[variable, row]``, a row of scores, then one for each member."""

    def settings(self, names: list[str]) -> dict[str, Any]:
        """What was fitted, for the training summary."""

    def design(self, values: np.ndarray) -> np.ndarray:
        """``values[variable, row]`` as the ``[column, row]`` that the estimator takes."""

    def estimator(self) -> Any:
        """The same rule as a scikit-learn estimator."""


#: By the name that a kind has in a cube and in a model file.
LEARNERS: dict[str, type[Learner]] = {
    "forest": Forest,
    "logistic": Logistic,
    "slope_relief": SlopeRelief,
}


def kind_of(recipe: ModelOptions) -> str:
    return recipe.kind.replace("-", "_")


def scores_where_known(learner: Learner, values: np.ndarray) -> np.ndarray:
    """`Learner.scores`, with NaN for each row that lacks a value."""
    known = np.isfinite(values).all(axis=0)
    if known.all():
        return learner.scores(values)
    some = learner.scores(values.compress(known, axis=1))
    scores = np.full((len(some), known.size), np.nan)
    scores[:, known] = some
    return scores
