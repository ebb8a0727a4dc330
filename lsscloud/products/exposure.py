"""Which of the user's roads, villages or parcels come first."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lsscloud.layers.classes import HIGH, NOT_ASSESSED

#: What a cell counts for at a score of 0, at each class break, and at 1. It triples from class to
#: class, so that a long safe road does not outrank a gully.
_WORTH = np.array([0, 1 / 81, 1 / 27, 1 / 9, 1 / 3, 1])
#: The least that ground which was not assessed counts for: the middle of the high class.
_UNKNOWN = _WORTH[HIGH : HIGH + 2].mean()


def mean_exposure(weights: np.ndarray, sums: np.ndarray, breaks: Sequence[float]) -> np.ndarray:
    """From 0 to 1 for each feature, and NaN for one of which nothing was assessed.

    ``weights[feature, class]`` is its ground in each class, and `sums` is that times the mean score
    there. Within a class the worth is linear in the score, so these are enough.
    """
    knots, known = np.array([0, *breaks, 1]), weights[:, :NOT_ASSESSED]
    widths = np.diff(knots)
    rates = np.diff(_WORTH) / np.where(widths > 0, widths, np.inf)
    total = (known * _WORTH[:-1] + (sums - known * knots[:-1]) * rates).sum(axis=1)
    assessed, unknown = known.sum(axis=1), weights[:, NOT_ASSESSED]
    assessed[assessed == 0] = np.nan
    return (total + unknown * np.maximum(total / assessed, _UNKNOWN)) / (assessed + unknown)


def ranked(exposure: np.ndarray, weights: np.ndarray | float) -> dict[str, np.ndarray]:
    """The columns ``exposure`` and ``rank``. Equals share a rank, and the unknown have none.

    Examples
    --------
    >>> ranked(np.array([0.1, 0.5, np.nan, 0.5]), np.array([90, 10, 10, 10]))["rank"].tolist()
    [1, 2, <NA>, 2]
    """
    # Single precision, so that no rounding in a sum tells equals apart.
    weighted = (exposure * weights).astype(np.float32)
    rank = pd.Series(weighted).rank(method="min", ascending=False)
    return {"exposure": weighted, "rank": rank.astype("Int64").array}
