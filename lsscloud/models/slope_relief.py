"""The slope-relief threshold of Mirus et al. (2024): ground above a curve is susceptible."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lsscloud.errors import InputError
from lsscloud.kernels.exponentials import exponential
from lsscloud.models.learner import Learner
from lsscloud.models.logistic import REFITS
from lsscloud.models.training.samples import Sample
from lsscloud.options.training import ModelOptions

#: The share of landslides under the curve.
QUANTILE = 0.10
#: Cells along the side of the blocks whose susceptible share is the score on a map.
BLOCK = 9
#: The most that the curve's logarithm may change across the landslides' range of relief.
_STEEPEST = 12.0


def fit_curve(slope: np.ndarray, relief: np.ndarray, weights: Any = 1.0) -> list[float]:
    """`a`, `b` and the greatest relief, for the curve ``a exp(b relief)`` of least pinball loss.

    For each `b` the best `a` is a weighted quantile, which leaves a search along one line.
    """
    from scipy.optimize import minimize_scalar

    low, span = float(relief.min()), float(np.ptp(relief)) or 1.0
    along = (relief.astype(float) - low) / span

    def best(rise: float) -> tuple[float, float]:
        shape = exponential(rise * along)
        scale = np.quantile(slope / shape, QUANTILE, weights=weights * shape, method="inverted_cdf")
        excess = slope - scale * shape
        return float((weights * excess * (QUANTILE - (excess < 0))).sum()), float(scale)

    rises = np.linspace(-_STEEPEST, _STEEPEST, 25) * np.ptp(along)
    near = min(rises, key=lambda rise: best(rise)[0])
    found = minimize_scalar(lambda rise: best(rise)[0], bounds=near + np.ptp(along) * np.r_[-1, 1])
    rate = float(found.x) / span
    return [best(found.x)[1] * float(exponential(-rate * low)), rate, float(relief.max())]


def block_shares(scores: np.ndarray) -> np.ndarray:
    """Each cell of ``scores[..., y, x]`` as the susceptible share of its block's known cells."""
    *others, height, width = scores.shape
    margins = [(0, 0)] * len(others) + [(0, -height % BLOCK), (0, -width % BLOCK)]
    padded = np.pad(scores, margins, constant_values=np.nan)
    blocks = padded.reshape(*others, padded.shape[-2] // BLOCK, BLOCK, -1, BLOCK)
    assessed = ~np.isnan(blocks)
    susceptible, cells = (
        mask.sum(axis=-3, keepdims=True, dtype=np.uint8).sum(axis=-1, keepdims=True)
        for mask in (blocks == 1, assessed)
    )
    shares = np.where(assessed, susceptible / np.maximum(cells, 1), np.nan)
    return shares.reshape(padded.shape)[..., :height, :width]


@dataclass(frozen=True)
class SlopeRelief(Learner):
    kind, title, colour = "slope_relief", "Slope-relief threshold", "#b8599a"
    description = (
        "A cell is susceptible where its slope lies above a curve of slope against relief. "
        "The score is the susceptible share of a block of 9 by 9 cells."
    )
    options = ("curve",)
    default_variables, takes_any_variable = ("slope", "relief"), False
    block, scale = BLOCK, "score"

    #: ``[fit, (a, b, greatest relief)]``. The first fit is the model, the others refits.
    curves: np.ndarray

    @classmethod
    def check(cls, names: list[str], categorical: list[str]) -> None:
        if len(names) != len(cls.default_variables) or categorical:
            raise InputError(
                "The slope-relief threshold takes two variables, both numbers: slope in degrees, "
                f"then relief in metres. Name just those in --variables, not {', '.join(names)}."
            )

    @classmethod
    def fit(cls, sample: Sample, recipe: ModelOptions, final: bool = True) -> Self:
        if recipe.curve:
            return cls(np.array([[*recipe.curve, np.inf]]))
        slope, relief = sample.values[:, sample.failed]
        rng = np.random.default_rng(recipe.seed)
        draws = [1.0, *rng.exponential(size=(REFITS if final else 0, slope.size))]
        return cls(np.array([fit_curve(slope, relief, draw) for draw in draws]))

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray], category_counts: list[int]) -> Self:
        return cls(arrays["curves"].reshape(-1, 3))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"curves": self.curves}

    def scores(self, values: np.ndarray) -> np.ndarray:
        slope, relief = values
        scale, rate, greatest = self.curves.T[..., None]
        # Carried past the landslides' relief, the curve would soon call every cliff safe.
        with np.errstate(over="ignore"):
            return (slope > scale * exponential(rate * np.minimum(relief, greatest))).astype(float)

    def contributions(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """Slope's part is the score against the curve's start, and relief's is the rest."""
        by_slope = self.scores(values * [[1], [0]])[0]
        return 0.0, np.array([by_slope, self.scores(values)[0] - by_slope])

    def on_map(self, scores: np.ndarray) -> np.ndarray:
        return block_shares(scores)

    def class_breaks(self, sample: Sample, held_out: np.ndarray) -> dict[str, Any]:
        # The score is a share of a block, which a landslide's own cell does not give.
        return {"scores": [0.2, 0.4, 0.6, 0.8], "landslide_shares": None}

    def settings(self, sample: Sample, recipe: ModelOptions) -> dict[str, Any]:
        scale, rate, greatest = self.curves[0].tolist()
        return {
            "a": scale,
            "b": rate,
            "level_past_relief_m": greatest if greatest < np.inf else None,
        }

    @staticmethod
    def facts(settings: dict[str, Any]) -> dict[str, str]:
        return {"Curve": "slope = {a:.4g}° exp({b:.4g} relief in m)".format(**settings)}
