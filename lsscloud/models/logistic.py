"""Unpenalised logistic regression, as in Woodard & Mirus (2025)."""

import logging
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from lsscloud.kernels.exponentials import logistic
from lsscloud.models.learner import Learner
from lsscloud.models.training.samples import Sample
from lsscloud.options.training import ModelOptions

log = logging.getLogger(__name__)

#: Fits to bootstrap samples, whose spread shows how well the data settle a score.
REFITS = 8


def regress(
    values: np.ndarray, failed: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """Maximum-likelihood coefficients and intercept for ``values[row, variable]``."""
    values = np.asarray(values, float)
    centre, scale = values.mean(axis=0), values.std(axis=0)
    varies = scale > 0
    coefficients = np.zeros(centre.size)
    # A column of zeros stands in where nothing varies, as the solver needs one.
    standard = (values - centre)[:, varies] / scale[varies] if varies.any() else 0 * values[:, :1]
    solver = _unpenalised(solver="newton-cholesky", tol=1e-8, max_iter=200)
    # Separable classes and repeated columns have no single optimum. The scores still converge.
    with warnings.catch_warnings(action="ignore"), one_thread():
        solver.fit(standard, failed, sample_weight=weights)
    coefficients[varies] = solver.coef_[0] / scale[varies]
    return coefficients, float(solver.intercept_[0] - (coefficients * centre).sum())


def _unpenalised(**settings: Any) -> Any:
    from sklearn.linear_model import LogisticRegression

    regression = LogisticRegression(**settings)
    # scikit-learn 1.10 put alpha in the place of C.
    return regression.set_params(
        **{"alpha": 0.0} if hasattr(regression, "alpha") else {"C": np.inf}
    )


def one_thread() -> Any:
    """With more than one thread, the last digits of a fit would depend on the machine's cores."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (a controller knows only the libraries that are loaded)

    return ThreadpoolController()


def terms(values: np.ndarray, category_counts: list[int]) -> np.ndarray:
    """``[term, row]``: each quantity, and 0 or 1 for each category but a variable's first."""
    return np.vstack(
        [
            (row == np.arange(1, count)[:, None]) + 0 * row if count else row
            for row, count in zip(values, category_counts, strict=True)
        ],
        dtype=float,
    )


@dataclass(frozen=True)
class Logistic(Learner):
    kind, title, colour = "logistic", "Logistic regression", "#0072b2"
    description = (
        "A regression on known landslides. The score is its fitted probability that a cell is "
        "one of the landslides, not one of the absences that it was shown."
    )
    options = ("sampling", "by")
    default_variables = ("woodard",)

    #: ``[fit, term]`` with the intercept last. The first fit is the model, the others refits.
    coefficients: np.ndarray
    category_counts: list[int]

    @classmethod
    def absences_wanted(cls, recipe: ModelOptions, landslides: int) -> float:
        return math.inf if recipe.sampling == "all" else landslides

    @classmethod
    def fit(cls, sample: Sample, recipe: ModelOptions, final: bool = True) -> Self:
        rng, counts = np.random.default_rng(recipe.seed), sample.category_counts
        sample = _sampled(sample, recipe, rng)
        weights = np.where(sample.failed, 1.0, sample.absence_weight)
        design = terms(sample.values, counts).T
        # Rubin's Bayesian bootstrap, which unlike the plain one never loses a class or category.
        draws = [1, *rng.exponential(size=(REFITS if final else 0, weights.size))]
        fits = [np.append(*regress(design, sample.failed, weights * draw)) for draw in draws]
        return cls(np.array(fits), counts)

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray], category_counts: list[int]) -> Self:
        width = 1 + sum(count - 1 if count else 1 for count in category_counts)
        return cls(arrays["coefficients"].reshape(1 + REFITS, width), category_counts)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"coefficients": self.coefficients}

    def scores(self, values: np.ndarray) -> np.ndarray:
        # Term by term, since a matrix product rounds a row by where it stands among the others.
        logits = np.repeat(self.coefficients[:, -1:], values.shape[1], axis=1)
        for term in self._terms(values):
            logits += term
        return logistic(logits)

    def contributions(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        return self.coefficients[0, -1], np.array([term[0] for term in self._terms(values)])

    def _terms(self, values: np.ndarray) -> Iterator[np.ndarray]:
        for row, count, own in zip(values, self.category_counts, self._by_variable(), strict=True):
            yield own.take(row.astype(np.intp), axis=1) if count else own * row

    def _by_variable(self) -> list[np.ndarray]:
        """Each variable's coefficients ``[fit, category]``, with 0 for the first category."""
        counts = self.category_counts
        ends = np.cumsum([count - 1 if count else 1 for count in counts])
        return [
            np.pad(own, ((0, 0), (1, 0))) if count else own
            for own, count in zip(np.split(self.coefficients, ends, axis=1), counts, strict=False)
        ]

    def settings(self, sample: Sample, recipe: ModelOptions) -> dict[str, Any]:
        coefficients = {
            name: dict(zip(sample.categories[name], own[0].tolist(), strict=True))
            if name in sample.categories
            else own[0].item()
            for name, own in zip(sample.names, self._by_variable(), strict=True)
        }
        settings = {
            "intercept": float(self.coefficients[0, -1]),
            "coefficients": coefficients,
            "sampling": recipe.sampling,
            "separated": self._separated(
                _sampled(sample, recipe, np.random.default_rng(recipe.seed))
            ),
        }
        if settings["separated"]:
            log.warning("Separation: %s", self.facts(settings)["Separation"])
        return settings

    def _separated(self, sample: Sample) -> list[str]:
        """What parts landslides from absences without an exception, and so has no best fit."""
        found = []
        for name, values in zip(sample.names, sample.values, strict=True):
            slid, stable = values[sample.failed], values[~sample.failed]
            if name in sample.categories:
                codes = np.setxor1d(slid, stable).astype(int)
                found += [f"{name} = {sample.categories[name][code]}" for code in codes]
            elif np.ptp(values) and (slid.min() >= stable.max() or slid.max() <= stable.min()):
                found.append(name)
        scores = self.scores(sample.values)[0]
        is_parted = scores[sample.failed].min() > scores[~sample.failed].max()
        return found or ["the variables together"] * int(is_parted)

    @staticmethod
    def facts(settings: dict[str, Any]) -> dict[str, str]:
        if not (separated := settings.get("separated")):
            return {}
        return {
            "Separation": f"the sample holds only landslides or only absences for "
            f"{', '.join(separated)}. The scores of 0 or 1 there are too sure, and the "
            "coefficients are arbitrarily large. Merge rare categories, or train a forest."
        }

    def design(self, values: np.ndarray) -> np.ndarray:
        return terms(values, self.category_counts)

    def estimator(self) -> Any:
        regression, (*slopes, intercept) = _unpenalised(), self.coefficients[0]
        regression.coef_, regression.intercept_ = np.array([slopes]), np.array([intercept])
        regression.classes_, regression.n_features_in_ = np.arange(2), len(slopes)
        return regression


def _sampled(sample: Sample, recipe: ModelOptions, rng: np.random.Generator) -> Sample:
    """The rows that the regression sees."""
    if recipe.sampling == "all":
        return sample
    rows = next(sample.balanced_sets(1, rng))
    # A category that the draw missed would take the coefficient of the safest one.
    for codes in sample.values[np.array(sample.category_counts) > 0]:
        present, first = np.unique(codes, return_index=True)
        rows = np.append(rows, first[~np.isin(present, codes[rows])])
    return sample.take(rows)
