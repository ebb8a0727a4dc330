"""The rows that a model learns from, and how categories become numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lsscloud.storage.tables import label_text

Categories = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Sample:
    """Landslides and absences, with no missing value."""

    names: Sequence[str]
    #: Float32, ``[variable, row]``. A category is its place in `categories`.
    values: np.ndarray
    failed: np.ndarray
    categories: Categories = field(default_factory=dict)
    #: ``[row, (x, y)]``, where known.
    points: np.ndarray | None = None
    #: How many cells of the mapped ground each absence stands for, where all of it counts.
    absence_weight: float = 1.0
    #: Of the `points`, where known.
    crs: str | None = None
    #: The pretrained model's log-odds for each row, for a learner that starts from them.
    prior: np.ndarray | None = None

    @property
    def landslides(self) -> int:
        return int(self.failed.sum())

    @property
    def absences(self) -> int:
        return self.failed.size - self.landslides

    @property
    def category_counts(self) -> list[int]:
        """The number of categories of each variable; 0 for a quantity."""
        return [len(self.categories.get(name, ())) for name in self.names]

    def take(self, rows: np.ndarray) -> "Sample":
        points, prior = (None if one is None else one[rows] for one in (self.points, self.prior))
        values, failed = self.values[:, rows], self.failed[rows]
        return replace(self, values=values, failed=failed, points=points, prior=prior)

    def frequency_ratios(self, name: str, more: float = 0) -> np.ndarray:
        """Each category's share of the landslides over its share of the absences.

        With `more`, as if each had that many more landslides at the average rate.
        """
        codes, size = (
            self.values[self.names.index(name)].astype(np.intp),
            len(self.categories[name]),
        )
        slid, stable = (np.bincount(codes, side, size) for side in (self.failed, ~self.failed))
        # Half an absence stands for a category that is too small for the draw to have met.
        return (slid + more) / (np.maximum(stable, 0.5) * self.landslides / self.absences + more)

    def select(self, names: Sequence[str]) -> "Sample":
        values = self.values[[self.names.index(name) for name in names]]
        categories = {name: self.categories[name] for name in names if name in self.categories}
        return replace(self, names=list(names), values=values, categories=categories)

    def ordered(self) -> "Sample":
        """The same rows, with the categories that occur numbered by their share of landslides.

        For two classes the best split of a set lies along that order (Breiman et al. 1984). Ties
        go by first row, so neither the codes nor the spelling of categories can matter.
        """
        categories = {}
        for name, labels in self.categories.items():
            codes = self.values[self.names.index(name)].astype(np.intp)
            present, first, rows = np.unique(codes, return_index=True, return_counts=True)
            # One average row more keeps a rare category from either end of the order.
            share = (np.bincount(codes, self.failed)[present] + self.failed.mean()) / (rows + 1)
            categories[name] = [labels[code] for code in present[np.lexsort((first, share))]]
        values = recode(self.values, self.names, self.categories, categories)
        return replace(self, values=values, categories=categories)

    def balanced_sets(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Rows of `count` 1:1 samples, which share none of the larger class while it lasts."""
        classes = [rng.permutation(np.flatnonzero(side)) for side in (self.failed, ~self.failed)]
        size = min(self.landslides, self.absences)
        for index in range(count):
            places = np.arange(index * size, (index + 1) * size)
            yield np.sort(np.concatenate([rows.take(places, mode="wrap") for rows in classes]))

    def table(self) -> pd.DataFrame:
        """The sample as `lsscloud.fit` and `lsscloud.study` read it."""
        label = "label" if "landslide" in self.names else "landslide"
        columns: dict[str, Any] = {label: self.failed.astype(np.int8)}
        if self.points is not None:
            columns["x"], columns["y"] = self.points.T
        for name, values in zip(self.names, self.values, strict=True):
            labels = self.categories.get(name)
            columns[name] = (
                pd.Categorical.from_codes(values.astype(int), labels) if labels else values
            )
        return pd.DataFrame(columns)


def recode(
    values: np.ndarray, names: Sequence[str], source: Categories, target: Categories
) -> np.ndarray:
    """`values` with places in `source` turned into places in `target`, or NaN where it has none."""
    if target:
        values = values.copy()
    for name, labels in target.items():
        codes = values[names.index(name)]
        codes[:] = places_in(labels, source[name])[np.nan_to_num(codes, nan=-1).astype(np.intp)]
    return values


def places_in(known: Sequence[str], labels: Sequence[Any]) -> np.ndarray:
    """Where each of `labels` stands in `known`, else NaN; and a last NaN, for the code -1."""
    place = {label_text(label): index for index, label in enumerate(known)}
    return np.array([*(place.get(label_text(label), np.nan) for label in labels), np.nan], "f4")
