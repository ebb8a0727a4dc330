"""How well scores tell landslides from other ground.

Every metric reads a `Tally`: how many landslides and how much other ground lie at each score.
Tallies of tiles add up, so the same code serves a sample table and a cube of any size.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

EMD_BINS = 100
BOOTSTRAP_REPLICATES = 2000
THRESHOLD = 0.5
#: Scores are pooled into about this many levels for the bootstrap, whose cost they set.
_BOOTSTRAP_LEVELS = 200


@dataclass(frozen=True)
class Tally:
    """Counts of landslides and of other cells or rows at each of the ascending `scores`.

    Examples
    --------
    >>> Tally.of([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1]).auc
    0.75
    """

    scores: np.ndarray
    landslides: np.ndarray
    others: np.ndarray

    @classmethod
    def of(cls, scores: Any, landslides: Any, others: Any = None) -> "Tally":
        """Tally rows with 0/1 labels, or with counts of `landslides` and `others` for each."""
        if np.isnan(scores).any():
            raise ValueError("A missing score has no rank; leave its row out or give it one.")
        landslides = np.asarray(landslides, float)
        others = 1 - landslides if others is None else others
        levels, level = np.unique(scores, return_inverse=True)
        return cls(levels, np.bincount(level, landslides), np.bincount(level, others))

    @property
    def auc(self) -> float:
        """Area under the ROC curve: how often a landslide outscores other ground, ties half."""
        return float(_auc(self.landslides, self.others))

    def interval(self, seed: int = 0) -> tuple[float, float]:
        """The AUC's 95% interval, from a bootstrap that resamples each class by itself."""
        counts = self.landslides, self.others
        if self.scores.size > _BOOTSTRAP_LEVELS:
            middle = _share_below(self.landslides) + _share_below(self.others)
            pool = (middle * (_BOOTSTRAP_LEVELS / 2)).astype(np.intp)
            counts = np.bincount(pool, self.landslides), np.bincount(pool, self.others)
        rng = np.random.default_rng(seed)
        draws = [
            rng.multinomial(round(count.sum()), count / count.sum(), BOOTSTRAP_REPLICATES)
            for count in counts
        ]
        # Pooling makes ties, which move the AUC a little; the interval is moved back.
        low, high = np.quantile(_auc(*draws), [0.025, 0.975]) + self.auc - _auc(*counts)
        return max(float(low), 0.0), min(float(high), 1.0)

    def interval_over_folds(self, fold_auc: list[float], seed: int = 0) -> tuple[float, float]:
        """The 95% interval of a cross-validated AUC, and never less than `interval`.

        Neighbouring landslides are alike, so the folds are the independent trials, not the rows.
        """
        from scipy.special import stdtrit

        (low, high), folds, reach = self.interval(seed), len(fold_auc), 1.0
        if folds > 1:
            reach = float(stdtrit(folds - 1, 0.975) * np.std(fold_auc, ddof=1) / math.sqrt(folds))
        return max(min(low, self.auc - reach), 0.0), min(max(high, self.auc + reach), 1.0)

    @property
    def precision_recall_area(self) -> float:
        """Area under the precision-recall curve, interpolated as in R's PRROC."""
        hits, misses = self.landslides[::-1], self.others[::-1]
        step = hits > 0
        true, false = (np.cumsum(hits) - hits)[step], (np.cumsum(misses) - misses)[step]
        hits, misses = hits[step], misses[step]
        ratio, flagged = misses / hits, true + false
        growth = np.log1p((hits + misses) / np.where(flagged > 0, flagged, np.inf))
        areas = (hits - (false - ratio * true) / (1 + ratio) * growth) / (1 + ratio)
        return float(areas.sum() / hits.sum())

    def at_threshold(self, threshold: float = THRESHOLD) -> dict[str, float | None]:
        """Metrics of calling every score above `threshold` a landslide."""
        above = self.scores > threshold
        hit, missed = self.landslides[above].sum(), self.landslides[~above].sum()
        alarm, clear = self.others[above].sum(), self.others[~above].sum()
        by_chance = (hit + alarm) * (alarm + clear) + (hit + missed) * (missed + clear)
        ratios = {
            "accuracy": (hit + clear, hit + clear + alarm + missed),
            "kappa": (2 * (hit * clear - alarm * missed), by_chance),
            "precision": (hit, hit + alarm),
            "recall": (hit, hit + missed),
            "specificity": (clear, clear + alarm),
            "f1": (2 * hit, 2 * hit + alarm + missed),
        }
        return {name: float(top / low) if low else None for name, (top, low) in ratios.items()}

    @property
    def brier(self) -> float:
        """Mean squared difference between score and outcome."""
        scores = self.scores.astype(float)
        squares = self.landslides * (1 - scores) ** 2 + self.others * scores**2
        return float(squares.sum() / (self.landslides.sum() + self.others.sum()))

    def histograms(self) -> tuple[np.ndarray, np.ndarray]:
        """Shares of all the ground, and of the landslides, in each hundredth of the score."""
        bins = np.searchsorted(emd_edges().astype(self.scores.dtype), self.scores, "right")
        area = np.bincount(bins, self.landslides + self.others, EMD_BINS)
        landslides = np.bincount(bins, self.landslides, EMD_BINS)
        return area / area.sum(), landslides / landslides.sum()

    @property
    def emd(self) -> float:
        """The signed earth mover's distance of Woodard & Mirus (2025), from -1 to 1."""
        area, landslides = self.histograms()
        return float(np.cumsum(area - landslides).sum() / EMD_BINS)

    def success_rate(self) -> list[float]:
        """The share of landslides in the highest-scoring 0%, 1%, ... 100% of all the ground."""
        return self._caught_by(self.landslides + self.others)

    def roc(self) -> list[float]:
        """The same by shares of the others alone, which stand for the ground in a sample."""
        return self._caught_by(self.others)

    def _caught_by(self, ground: np.ndarray) -> list[float]:
        area, caught = (np.cumsum(np.r_[0, counts[::-1]]) for counts in (ground, self.landslides))
        curve = np.interp(np.linspace(0, 1, 101), area / area[-1], caught / caught[-1])
        return curve.round(4).tolist()

    def balanced(self) -> "Tally":
        """The tally that a sample with as many others as landslides has on average."""
        return replace(self, others=self.others * (self.landslides.sum() / self.others.sum()))

    def ranked(self) -> "Tally":
        """Each score replaced by the share of the ground that scores lower."""
        return replace(self, scores=_share_below(self.landslides + self.others))

    def placements(self, landslides: np.ndarray, others: np.ndarray) -> "Placements":
        """DeLong's components for these scores of landslides and of other ground."""
        levels = [np.searchsorted(self.scores, side, "right") - 1 for side in (landslides, others)]
        return Placements(
            _share_below(self.others)[levels[0]], 1 - _share_below(self.landslides)[levels[1]]
        )


@dataclass(frozen=True)
class Placements:
    """The share of the other class that each landslide beats, and that beats each other row."""

    landslides: np.ndarray
    others: np.ndarray

    def __sub__(self, other: "Placements") -> "Placements":
        return Placements(self.landslides - other.landslides, self.others - other.others)

    def variance(self, weights: np.ndarray | None = None) -> float:
        """DeLong's variance of the AUC. Each of `others` stands for its weight in rows."""
        weights = np.ones(self.others.size) if weights is None else weights
        if self.landslides.size < 2 or weights.sum() < 2:
            return math.inf
        squares = (self.others - np.average(self.others, weights=weights)) ** 2
        of_others = np.average(squares, weights=weights) / (weights.sum() - 1)
        return float(self.landslides.var(ddof=1) / self.landslides.size + of_others)

    def test(self, weights: np.ndarray | None = None) -> dict[str, float | None]:
        """DeLong's paired test, on the difference of two models' placements."""
        difference, variance = float(self.landslides.mean()), self.variance(weights)
        if variance == 0:
            return {"difference": difference, "z": None, "p": float(difference == 0)}
        z = difference / math.sqrt(variance)
        return {"difference": difference, "z": z, "p": math.erfc(abs(z) / math.sqrt(2))}


def emd_edges() -> np.ndarray:
    """The scores at which the second to the last of the EMD's bins begin."""
    return np.arange(1, EMD_BINS) / EMD_BINS


def roc_auc(labels: Any, scores: Any) -> float:
    """Area under the ROC curve of `scores`, where true `labels` mark the landslides."""
    return Tally.of(scores, labels).auc


def placements(labels: Any, scores: Any) -> Placements:
    """DeLong's components for labelled rows."""
    labels, scores = np.asarray(labels, bool), np.asarray(scores)
    return Tally.of(scores, labels).placements(scores[labels], scores[~labels])


def _share_below(counts: np.ndarray) -> np.ndarray:
    """The share of `counts` under each level, with half of the level itself."""
    return (np.cumsum(counts, axis=-1) - counts / 2) / counts.sum(axis=-1, keepdims=True)


def _auc(landslides: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (landslides * _share_below(others)).sum(axis=-1) / landslides.sum(axis=-1)
