"""What every kind of trained model does. All that differs between kinds is a method here."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from lsscloud.kernels.exponentials import logarithm
from lsscloud.layers.classes import LANDSLIDE_SHARES
from lsscloud.models.reasons import Scale
from lsscloud.models.training.samples import Sample
from lsscloud.options.training import ModelOptions
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster

Arrays = dict[str, np.ndarray]


class Learner(ABC):
    """A fitted rule from values to scores, made of plain arrays."""

    #: Its name in a model file, and by default in a cube.
    kind: ClassVar[str]
    #: Set if it is not the usual learner of its kind: its own name in a model file.
    method: ClassVar[str | None] = None
    title: ClassVar[str]
    #: For the report: what its score means.
    description: ClassVar[str]
    colour: ClassVar[str]
    #: The options that only it uses.
    options: ClassVar[tuple[str, ...]]
    #: What `train` gives it unless told otherwise.
    default_variables: ClassVar[tuple[str, ...]]
    #: Whether it takes further columns of a table, and ancillary layers.
    takes_any_variable: ClassVar[bool] = True
    #: Cells along the side of the blocks that `on_map` needs whole.
    block: ClassVar[int] = 1
    #: What its `contributions` add up to.
    scale: ClassVar[Scale] = "log-odds"

    @classmethod
    def check(cls, names: list[str], categorical: list[str]) -> None:
        """Refuse variables that it cannot learn from."""
        return

    @classmethod
    def absences_wanted(cls, recipe: ModelOptions, landslides: int) -> float:
        """How many absences to draw. With infinity, they stand for all the mapped ground."""
        return recipe.forests * landslides

    @classmethod
    def prior(
        cls, work: Workspace, elevation: Raster, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray | None:
        """The log-odds that it starts from at these cells, if any."""
        return None

    @classmethod
    def tuned(cls, sample: Sample, folds: np.ndarray, recipe: ModelOptions) -> ModelOptions:
        """The recipe with the settings that it leaves to the data."""
        return recipe

    @classmethod
    @abstractmethod
    def fit(cls, sample: Sample, recipe: ModelOptions, final: bool = True) -> Self:
        """Learn from an ordered sample. Unless `final`, only the score is wanted, and soon."""

    @classmethod
    @abstractmethod
    def restore(cls, arrays: Arrays, category_counts: list[int]) -> Self:
        """Undo `arrays`, or raise `ValueError`. A variable that is no category has count 0."""

    @abstractmethod
    def arrays(self) -> Arrays: ...

    @abstractmethod
    def scores(self, values: np.ndarray) -> np.ndarray:
        """From finite ``values[variable, row]``, a row of scores, then one for each member."""

    def scores_where_known(self, values: np.ndarray) -> np.ndarray:
        """`scores`, with NaN for each row that lacks a value."""
        known = np.isfinite(values).all(axis=0)
        if known.all():
            return self.scores(values)
        some = self.scores(values.compress(known, axis=1))
        scores = np.full((len(some), known.size), np.nan)
        scores[:, known] = some
        return scores

    @abstractmethod
    def contributions(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """A base, and the parts ``[variable, row]`` that add up with it to `on_scale`."""

    def on_scale(self, values: np.ndarray) -> np.ndarray:
        """The score of each row, or its log-odds if they are its `scale`."""
        scores = self.scores(values)[0]
        if self.scale == "score":
            return scores
        scores = scores.clip(1e-12, 1 - 1e-12)
        return logarithm(scores / (1 - scores))

    def on_map(self, scores: np.ndarray) -> np.ndarray:
        """What a map shows for ``scores[..., y, x]``, which start at the corner of a block."""
        return scores

    def class_breaks(self, sample: Sample, held_out: np.ndarray) -> dict[str, Any]:
        """The four ``scores`` that part the classes, and the ``landslide_shares`` above each."""
        breaks = np.nanquantile(
            held_out[sample.failed], 1 - np.array(LANDSLIDE_SHARES), method="lower"
        )
        return {"scores": breaks.tolist(), "landslide_shares": list(LANDSLIDE_SHARES)}

    @abstractmethod
    def settings(self, sample: Sample, recipe: ModelOptions) -> dict[str, Any]:
        """What was fitted, as JSON for the training summary."""

    @staticmethod
    @abstractmethod
    def facts(settings: dict[str, Any]) -> dict[str, str]:
        """The `settings` in words, by heading."""

    def design(self, values: np.ndarray) -> np.ndarray:
        """``values[variable, row]`` as the ``[column, row]`` that the estimator takes."""
        return values

    def estimator(self) -> Any:
        """The same rule as a scikit-learn estimator."""
        from lsscloud.models.classifier import LearnerClassifier

        return LearnerClassifier(self)
