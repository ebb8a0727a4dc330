"""Which of the user's roads, villages or parcels come first."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lsscloud.layers.classes import HIGH, NOT_ASSESSED

#: What a cell counts for at a score of 0, at each class break, and at 1. It triples from class to
#: class, so that a long safe road does not outrank a gully.
_WORTH = np.array([0, 1 / 81, 1 / 27, 1 / 9, 1 / 3, 1])
#: The least that ground which was not assessed counts for: the middle of the high class.
_UNKNOWN = _WORTH[HIGH : HIGH + 2].mean()
_FIRST = 10
#: What a column that names its rows may be called, the best first.
_NAMING = ("name", "nom", "ref", "road", "route", "village", "id")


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


def most_exposed(table: Any) -> list[dict[str, Any]]:
    """The first few rows of a summary, each with its number, its place and any name."""
    scored, table = table.attrs["ranked_by"], table.reset_index(drop=True)
    own = [name for name in table.columns[: table.columns.get_loc("rank")] if name != "geometry"]
    chainage = [name for name in own if name in ("chainage_from_m", "chainage_to_m")]
    naming = [name for word in _NAMING for name in own if str(name).lower().startswith(word)]
    first = table.loc[table["rank"].dropna().sort_values(kind="stable").index[:_FIRST]]
    shown = first[["rank"]].assign(row=first.index + 1)
    for name in [*naming, *(name for name in own if name not in chainage)][:1]:
        shown["name"] = first[name].astype("string")
    places = first.representative_point().to_crs(4326)
    figures = first.filter([*chainage, "exposure", "exposed_length_m"]).assign(
        highest_class=first[f"{scored}_max_class"],
        share_not_assessed=first[f"{scored}_share_not_assessed"],
        longitude=places.x,
        latitude=places.y,
    )
    return json.loads(shown.join(figures).to_json(orient="records", double_precision=6))
