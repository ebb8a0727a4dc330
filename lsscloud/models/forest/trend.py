"""A smooth curve for each variable. Together they start as the pretrained model.

Each variable is replaced by its normal score on the training ground, and gets a parabola in that.
The parabolas are first fitted to the pretrained model's log-odds, which takes no landslides. A
penalised regression then bends them toward the inventory: a little for few landslides, and much for
many. So a model file holds no pretrained model, and a later one cannot change its scores.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from lsscloud.kernels.curves import add_parabolas, follow_line
from lsscloud.kernels.exponentials import logarithm, logistic
from lsscloud.models.learner import Arrays
from lsscloud.models.logistic import one_thread
from lsscloud.models.training.samples import Sample
from lsscloud.terrain.variables import is_built_in

#: The shares of the ground under each knot.
_SHARES = np.r_[0.01, (np.arange(9) + 0.5) / 9, 0.99]
#: What is expected of a variable's (linear, square) weights beyond the pretrained model, and the
#: penalties for leaving that. Slides grow rarer at either extreme of a terrain variable, as on
#: cliffs that hold no soil, and toward the top of a region, away from the rivers that undercut it.
_TERRAIN = (0.0, -0.02), (50, 400)
_ELEVATION = (-0.25, -0.07), (50, 400)
#: The user chose a layer for a reason, so fewer landslides move its curve.
_QUANTITY = (0.0, 0.0), (10, 80)
_CATEGORY = (0.5, 0.0), (20, 1e9)
#: The penalty on scaling the whole pretrained model.
_SCALE_PENALTY = 20
#: Neighbouring landslides repeat each other, so each adds this to every penalty.
_PENALTY_A_LANDSLIDE = 0.1
#: Landslides that each category is taken to hold at the average rate, besides its own.
_CATEGORY_LANDSLIDES = 3
#: The absences together weigh this many times the landslides, as they stand for all the ground.
_GROUND_WEIGHT = 20
_MOST_STEPS = 30


@dataclass(frozen=True)
class Trend:
    """Log-odds that are 0 where landslides are as dense as on the average training ground."""

    #: ``[variable, knot]``: quantiles of the ground, and their normal scores.
    knots: np.ndarray
    levels: np.ndarray
    #: In place of those, the logarithm of each category's frequency ratio, variable after variable.
    category_levels: np.ndarray
    #: ``[fit, variable, (linear, square)]`` and ``[fit]``. The first fit is the model's own.
    parabolas: np.ndarray
    intercepts: np.ndarray
    category_counts: list[int]

    @classmethod
    def fit(cls, sample: Sample, refits: int, rng: np.random.Generator) -> Self:
        """With `refits` more, to Bayesian bootstraps of the landslides."""
        unfitted, failed = cls._shaped(sample), sample.failed
        # The intercept, the pretrained model, then each variable's level and its square.
        design = np.ones((2 + 2 * len(sample.names), failed.size))
        terms = design[2:]
        for variable, values in enumerate(sample.values):
            terms[2 * variable] = unfitted._levels(variable, values)
            terms[2 * variable + 1] = terms[2 * variable] ** 2
        centres = terms.mean(axis=1, where=~failed)
        terms -= centres[:, None]
        expected, penalties = np.array(
            [_expectation(sample, name) for name in sample.names]
        ).swapaxes(0, 1)
        is_terrain = np.repeat([is_built_in(name) for name in sample.names], 2)
        with one_thread():
            pretrained = np.zeros(len(terms))
            if sample.prior is not None:
                pretrained[is_terrain] = _projection(
                    terms[np.ix_(is_terrain, ~failed)], sample.prior[~failed]
                )
            design[1] = pretrained @ terms
            penalties = penalties.ravel() + _PENALTY_A_LANDSLIDE * sample.landslides
            start, penalties = np.r_[0, 1, expected.ravel()], np.r_[1e-6, _SCALE_PENALTY, penalties]
            fits = []
            for draw in (1.0, *rng.exponential(size=(refits, sample.landslides))):
                weights = np.full(
                    failed.size,
                    _GROUND_WEIGHT * np.mean(draw) * sample.landslides / sample.absences,
                )
                weights[failed] = draw
                fits.append(_regress(design, failed, weights, start, penalties))
        found = np.array(fits)
        parabolas = found[:, 1:2] * pretrained + found[:, 2:]
        intercepts = found[:, 0] - (parabolas * centres).sum(axis=1)
        parabolas = parabolas.reshape(len(fits), -1, 2).astype(np.float32)
        return replace(unfitted, parabolas=parabolas, intercepts=intercepts.astype(np.float32))

    @classmethod
    def _shaped(cls, sample: Sample) -> Self:
        knots = np.quantile(sample.values[:, ~sample.failed], _SHARES, axis=1).T.astype("f4", "C")
        tied = knots[:, :, None] == knots[:, None]
        levels = (tied * [NormalDist().inv_cdf(share) for share in _SHARES]).sum(2) / tied.sum(2)
        ratios = [
            logarithm(sample.frequency_ratios(name, _CATEGORY_LANDSLIDES))
            for name in sample.names
            if name in sample.categories
        ]
        by_category, unfitted = np.concatenate([[], *ratios], dtype="f4"), np.empty(0)
        return cls(
            knots, levels.astype("f4"), by_category, unfitted, unfitted, sample.category_counts
        )

    @classmethod
    def restore(cls, arrays: Arrays, counts: list[int]) -> Self:
        """Undo `arrays`, or raise `ValueError`."""
        lines = len(counts), arrays["knots"].shape[1] or 1
        fits = arrays["intercepts"].size
        shapes: tuple[Any, ...] = lines, lines, sum(counts), (fits, len(counts), 2), fits
        named = zip(fields(cls), shapes, strict=False)
        stored = [arrays[field.name].reshape(shape).astype("f4", "C") for field, shape in named]
        return cls(*stored, counts)  # type: ignore[call-arg, arg-type]

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)[:-1]}

    def logits(self, values: np.ndarray) -> np.ndarray:
        """``[fit, row]`` from finite ``values[variable, row]``."""
        totals = np.repeat(self.intercepts[:, None], values.shape[1], axis=1)
        for variable, row in enumerate(values):
            add_parabolas(self._levels(variable, row), self.parabolas[:, variable].copy(), totals)
        return totals

    def terms(self, values: np.ndarray) -> np.ndarray:
        """``[variable, row]``: what each variable adds to the first intercept."""
        levels = np.array([self._levels(*each) for each in enumerate(values)], float)
        linear, square = self.parabolas[0].T[..., None]
        return (linear + square * levels) * levels

    def _levels(self, variable: int, values: np.ndarray) -> np.ndarray:
        if self.category_counts[variable]:
            return self._by_category[variable].take(values.astype(np.intp))
        levels, values = np.empty(values.size, "f4"), np.require(values, "f4", ["C", "W"])
        follow_line(values, self.knots[variable], self.levels[variable], levels)
        return levels

    @cached_property
    def _by_category(self) -> list[np.ndarray]:
        return np.split(self.category_levels, np.cumsum(self.category_counts))


def _expectation(sample: Sample, name: str) -> tuple[tuple[float, float], tuple[float, float]]:
    if name in sample.categories:
        return _CATEGORY
    return _ELEVATION if name == "elevation" else _TERRAIN if is_built_in(name) else _QUANTITY


def _projection(terms: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The weights of centred ``terms[term, row]`` that come nearest to `logits`."""
    # The ridge shares a weight out among variables that say the same.
    ridge = 0.003 * logits.size * np.eye(len(terms))
    return np.linalg.solve(terms @ terms.T + ridge, terms @ logits)


def _regress(
    design: np.ndarray,
    failed: np.ndarray,
    weights: np.ndarray,
    start: np.ndarray,
    penalties: np.ndarray,
) -> np.ndarray:
    """Logistic regression by Newton's method, with each coefficient pulled toward its `start`.

    scikit-learn's has neither an offset nor a penalty for each coefficient.
    """
    found, offset = start.copy(), logarithm(_GROUND_WEIGHT)
    for _ in range(_MOST_STEPS):
        chance = logistic(found @ design - offset)
        gradient = design @ (weights * (failed - chance)) - penalties * (found - start)
        scaled = design * np.sqrt(weights * chance * (1 - chance))
        step = np.linalg.solve(scaled @ scaled.T + np.diag(penalties), gradient)
        # A full step can overshoot where one variable tells nearly all.
        change = np.sqrt(np.mean((step @ design) ** 2))
        found += step / max(change, 1)
        if change < 1e-3:
            break
    return found
