"""Five classes from very low to very high, and a sixth for ground that was not assessed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

NAMES = ("very low", "low", "moderate", "high", "very high", "not assessed")
NOT_ASSESSED = len(NAMES) - 1
#: The share of the landslides in each class from "low", together with the classes above it.
LANDSLIDE_SHARES = (0.98, 0.9, 0.75, 0.5)
#: The same of the ground that scores above 0. With plains counted, adding some to a map would
#: raise the class of every hill, until the least score were "very high".
AREA_SHARES = (0.75, 0.5, 0.25, 0.1)

#: Breaks that are chosen after mapping are multiples of this, which a float32 holds exactly.
_STEP = 1 / 1024
M2_PER_KM2 = 1e6


@dataclass(frozen=True)
class ClassRule:
    """How the four breaks of a map are found: by shares of its ground, each within bounds."""

    #: What the breaks rest on, for the report.
    basis: str
    #: The share of the ground that scores above 0 which is to reach each break.
    shares: tuple[float, ...] = AREA_SHARES
    lowest: tuple[float, ...] = (_STEP,) * 4
    highest: tuple[float, ...] = (1.0,) * 4
    #: Whether a run's inventory, if it has one, sets the breaks in place of `shares`.
    follows_inventory: bool = False

    @classmethod
    def fixed(cls, breaks: Any, basis: str) -> "ClassRule":
        """The same breaks on every map."""
        return cls(basis, lowest=tuple(breaks), highest=tuple(breaks))


BY_AREA = ClassRule("area", follows_inventory=True)


def classify(scores: np.ndarray, breaks: Any) -> np.ndarray:
    """Each score's index in `NAMES`. A score on a break is in the class above.

    Examples
    --------
    >>> classify(np.array([0, 0.2, 0.9, np.nan], "float32"), [0.2, 0.4, 0.6, 0.8])
    array([0, 1, 4, 5], dtype=uint8)
    """
    classes = np.isnan(scores) * np.uint8(NOT_ASSESSED)
    for limit in np.asarray(breaks, np.float32):
        classes += scores >= limit
    return classes


def trained_breaks(provenance: Mapping[str, Any]) -> list[float] | None:
    """The breaks that a model brings with it."""
    return (provenance.get("class_breaks") or {}).get("scores")


def breaks_at_landslides(scores: np.ndarray) -> list[float] | None:
    """Breaks above which the set shares of these landslides lie, of those that were assessed."""
    assessed = scores[~np.isnan(scores)]
    if not assessed.size:
        return None
    limits = np.quantile(assessed, 1 - np.array(LANDSLIDE_SHARES), method="lower")
    return (np.maximum(limits // _STEP, 1) * _STEP).astype(float).tolist()


def count_scores(scores: np.ndarray, provenance: Mapping[str, Any]) -> np.ndarray:
    """How many cells are assessed, then how many reach each score that may become a break."""
    positive = np.sort(scores[scores > 0])
    assessed, cuts = np.count_nonzero(scores >= 0), _candidates(provenance)
    reaching = positive.size - np.searchsorted(positive, cuts)
    return np.append(assessed, np.where(cuts > 0, reaching, assessed))


def class_tables(
    counts: Mapping[str, np.ndarray],
    land_cells: int,
    cell_area_m2: float,
    models: Mapping[str, Mapping[str, Any]],
    evaluation: Mapping[str, Any] | None = None,
) -> dict[str, dict[str, Any]]:
    """For each model, its `breaks`, their `basis`, and the `area_km2` of each class in `names`.

    `counts` are each model's `count_scores`, summed over the whole map.
    """
    tables = {}
    for kind, provenance in models.items():
        assessed, reaching, cuts = counts[kind][0], counts[kind][1:], _candidates(provenance)
        by_landslides = evaluation and evaluation["models"][kind]["classes"]
        if breaks := trained_breaks(provenance):
            held_out = provenance["class_breaks"].get("landslide_shares")
            basis = "held-out landslides" if held_out else "equal steps"
        elif by_landslides:
            breaks, basis = by_landslides["breaks"], "landslides"
        else:
            first = np.searchsorted(-reaching, -reaching[0] * np.array(AREA_SHARES))
            breaks, basis = cuts[np.minimum(first, cuts.size - 1)].tolist(), "area"
        above = reaching[np.searchsorted(cuts, np.asarray(breaks, np.float32))]
        cells = np.append(-np.diff([assessed, *above, 0]), land_cells - assessed)
        tables[kind] = {
            "names": list(NAMES),
            "basis": basis,
            "breaks": list(breaks),
            "area_km2": (cells * cell_area_m2 / M2_PER_KM2).tolist(),
        }
    return tables


def _candidates(provenance: Mapping[str, Any]) -> np.ndarray:
    # Never 0, so that flat ground is very low however much of it there is.
    return np.asarray(trained_breaks(provenance) or np.arange(1, 1 / _STEP + 1) * _STEP, np.float32)
