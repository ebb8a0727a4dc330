"""The default forest: trees that correct a trend which starts as the pretrained model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lsscloud.kernels.exponentials import logistic
from lsscloud.layers.classes import LANDSLIDE_SHARES
from lsscloud.models.forest.growing import grow_extra_trees
from lsscloud.models.forest.learner import Forest
from lsscloud.models.forest.trend import Trend
from lsscloud.models.forest.votes import Trees
from lsscloud.models.learner import Arrays, Learner
from lsscloud.models.pretrained.coefficients import Coefficients
from lsscloud.models.pretrained.variables import Terrain
from lsscloud.models.training.samples import Sample
from lsscloud.options.training import ModelOptions
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster

#: So many absences that another draw of them hardly moves a score.
_LEAST_ABSENCES, _ABSENCES_A_LANDSLIDE = 10_000, 5
#: Tuning this is mostly noise, and redraws the map with each seed.
_SPLIT_VARIABLES = 6
#: The landslides that a tree draws, with as many absences.
_TREE_LANDSLIDES = 1000
_TRIAL_TREES = 60
#: The trees' weight nears the first with many landslides, and is half of it at the second.
_MOST_TREE_WEIGHT, _HALF_WEIGHT_LANDSLIDES = 0.45, 100
#: The slope of the log-odds at an even vote. Unlike them, a straight line has no infinite ends.
_LOGITS_A_VOTE = 4
#: Ground steeper than this many degrees is very low in at most one cell in a hundred.
_STEEP = 25


@dataclass(frozen=True)
class GuidedForest(Learner):
    kind, colour, options = Forest.kind, Forest.colour, Forest.options
    method = "guided_forest"
    title = "Random forest, built on the pretrained model"
    description = (
        "Starts from the pretrained model, and moves toward the training landslides as far as "
        "their number justifies: with a smooth curve for each variable, and with a random forest."
    )
    default_variables = Forest.default_variables

    trend: Trend
    forest: Forest
    tree_weight: float

    @classmethod
    def absences_wanted(cls, recipe: ModelOptions, landslides: int) -> float:
        return max(_ABSENCES_A_LANDSLIDE * landslides, _LEAST_ABSENCES)

    @classmethod
    def prior(
        cls, work: Workspace, elevation: Raster, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        terrain = Terrain(elevation, work.grid).stored(work, "averaged")
        return Coefficients.shipped().logit(terrain.at(rows, columns), terrain.cell_m)

    @classmethod
    def fit(cls, sample: Sample, recipe: ModelOptions, final: bool = True) -> Self:
        rng, variables = np.random.default_rng(recipe.seed), len(sample.names)
        count = recipe.trees if final else min(recipe.trees, _TRIAL_TREES)
        forests = min(recipe.forests, count) if final else 1
        tried = min(recipe.split_variables or _SPLIT_VARIABLES, variables)
        drawn = min(sample.landslides, sample.absences)
        drawn = drawn if recipe.full_bootstrap else min(drawn, _TREE_LANDSLIDES)
        trees = Trees.of(grow_extra_trees(sample, count, tried, drawn, rng))
        share = sample.landslides / (sample.landslides + _HALF_WEIGHT_LANDSLIDES)
        trend = Trend.fit(sample, forests if final else 0, rng)
        return cls(trend, Forest(trees, forests, tried, variables), _MOST_TREE_WEIGHT * share)

    @classmethod
    def restore(cls, arrays: Arrays, category_counts: list[int]) -> Self:
        trend = Trend.restore(arrays, category_counts)
        forest = Forest.restore(arrays, category_counts)
        if trend.intercepts.size != 1 + forest.forests:
            raise ValueError("its curves and its forests do not pair up")
        return cls(trend, forest, arrays["tree_weight"].item())

    def arrays(self) -> Arrays:
        return (
            self.trend.arrays()
            | self.forest.arrays()
            | {"tree_weight": np.array([self.tree_weight])}
        )

    def scores(self, values: np.ndarray) -> np.ndarray:
        logits = self.trend.logits(values)
        return logistic(self._blend(logits, self.forest.scores(values)[: len(logits)] - 0.5))

    def contributions(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        share, by_trees = self.forest.contributions(values)
        base = self._blend(float(self.trend.intercepts[0]), share - 0.5)
        return base, self._blend(self.trend.terms(values), by_trees)

    def _blend(self, logits: Any, votes: Any) -> Any:
        return (1 - self.tree_weight) * logits + self.tree_weight * _LOGITS_A_VOTE * votes

    def class_breaks(self, sample: Sample, held_out: np.ndarray) -> dict[str, Any]:
        """Where the model itself expects the set shares of landslides, since its odds are their
        density. The quantiles of a few held-out landslides would move with every new one.
        """
        ground = sample.take(~sample.failed)
        scores = self.scores(ground.values)[0]
        odds, below = scores / np.maximum(1 - scores, 1e-3), 1 - np.array(LANDSLIDE_SHARES)
        breaks = np.quantile(scores, below, weights=odds, method="inverted_cdf")
        if (steep := scores[ground.values[sample.names.index("slope")] > _STEEP]).size:
            breaks[0] = min(breaks[0], np.quantile(steep, 0.01))
        shares = (held_out[sample.failed & ~np.isnan(held_out)] >= breaks[:, None]).mean(axis=1)
        return {"scores": breaks.tolist(), "landslide_shares": shares.round(4).tolist()}

    def settings(self, sample: Sample, recipe: ModelOptions) -> dict[str, Any]:
        return self.forest.settings(sample, recipe) | {"tree_weight": round(self.tree_weight, 4)}

    @staticmethod
    def facts(settings: dict[str, Any]) -> dict[str, str]:
        weight = settings["tree_weight"]
        return {"Trees": f"{settings['trees']:,}, which carry {weight:.0%} of the weight"}
