"""Five classes from very low to very high, and a sixth for ground that was not assessed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

NAMES = ("very low", "low", "moderate", "high", "very high", "not assessed")
NOT_ASSESSED = len(NAMES) - 1
HIGH = NAMES.index("high")
#: In a class layer a class is its index in `NAMES` plus one, and this is no land.
NO_LAND = 0
#: The share of the landslides in each class from "low", together with the classes above it.
LANDSLIDE_SHARES = (0.98, 0.9, 0.75, 0.5)
#: The same of the ground that scores above 0. With plains counted, adding some to a map would
#: raise the class of every hill, until the least score were "very high".
AREA_SHARES = (0.75, 0.5, 0.2, 0.05)

#: Breaks that are chosen after mapping are multiples of one step, which a float32 holds exactly.
STEPS = 1024
_STEP = 1 / STEPS
M2_PER_KM2 = 1e6


@dataclass(frozen=True)
class ClassRule:
    """How the four breaks of a map are found: by shares of its ground, each within bounds.

    Shares alone would call a quarter of a mountain range very low, and the top of a plain very
    high. Breaks from landslides alone make most of a mountain range high, which zones nothing.

    Examples
    --------
    >>> rule = ClassRule("area", lowest=(0.1, 0.2, 0.4, 0.5), highest=(0.1, 0.4, 1, 1))
    >>> plain = np.linspace(0.01, 0.15, 1000, dtype="float32")
    >>> rule.breaks(count_scores(plain))
    ([0.1, 0.2, 0.4, 0.5], 'area')
    """

    #: What the breaks rest on, for the report.
    basis: str
    #: The share of the ground that scores above 0 which is to reach each break.
    shares: tuple[float, ...] = AREA_SHARES
    lowest: tuple[float, ...] = (_STEP,) * 4
    highest: tuple[float, ...] = (1.0,) * 4
    #: Whether a run's inventory, if it has one, may move ground up out of very low and low.
    follows_inventory: bool = False

    @classmethod
    def fixed(cls, breaks: Any, basis: str) -> "ClassRule":
        """The same breaks on every map."""
        return cls(basis, lowest=tuple(breaks), highest=tuple(breaks))

    def breaks(
        self, counts: np.ndarray, at_landslides: np.ndarray | None = None
    ) -> tuple[list[float], str]:
        """The breaks and their basis, from the map's `count_scores` and any landslides' scores."""
        reaching = np.cumsum(counts[:0:-1])[::-1]
        steps = 1 + np.searchsorted(-reaching, -reaching[0] * np.array(self.shares))
        found = np.clip(steps * _STEP, self.lowest, self.highest)
        holding = None if at_landslides is None else breaks_at_landslides(at_landslides)
        if not (self.follows_inventory and holding):
            return found.tolist(), self.basis
        # Only ever down: a few landslides cannot show that other ground is safe.
        found[: HIGH - 1] = np.minimum(found, holding)[: HIGH - 1]
        return found.tolist(), f"{self.basis} and inventory"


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


def class_codes(scores: np.ndarray, breaks: Any, land: np.ndarray) -> np.ndarray:
    """The cells of a class layer."""
    return (classify(scores, breaks) + 1) * land


def count_scores(scores: np.ndarray) -> np.ndarray:
    """How many scores lie in each step from 0, the last of which holds those of 1."""
    from lsscloud.kernels.zonal import count_steps

    counts = np.zeros(STEPS + 2, np.int64)
    count_steps(scores.reshape(-1), STEPS, counts)
    return counts[:-1]


def breaks_at_landslides(scores: np.ndarray) -> list[float] | None:
    """Breaks above which the set shares of these landslides lie, of those that were assessed."""
    assessed = scores[~np.isnan(scores)]
    if not assessed.size:
        return None
    limits = np.quantile(assessed, 1 - np.array(LANDSLIDE_SHARES), method="lower")
    return (np.maximum(limits // _STEP, 1) * _STEP).astype(float).tolist()


def class_of_units(cells: np.ndarray) -> np.ndarray:
    """The class code of each unit, from its ``cells[unit, index in NAMES]``.

    It is the highest class that a quarter of the assessed cells reach, as one steep cell should
    not condemn a hillside. A unit that is mostly unknown is never low or very low.

    Examples
    --------
    >>> class_of_units(np.array([[7, 0, 0, 0, 1, 0], [5, 1, 0, 1, 1, 0], [1, 0, 0, 0, 0, 7]]))
    array([1, 4, 6], dtype=uint8)
    """
    reaching = np.cumsum(cells[:, NOT_ASSESSED - 1 :: -1], axis=1)[:, ::-1]
    assessed = reaching[:, :1]
    index = (4 * reaching[:, 1:] >= np.maximum(assessed, 1)).sum(axis=1)
    unknown = (index < NAMES.index("moderate")) & (cells[:, NOT_ASSESSED] > assessed[:, 0])
    return np.where(unknown, NOT_ASSESSED, index).astype(np.uint8) + 1
