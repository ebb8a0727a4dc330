"""The area of applicability (Meyer & Pebesma 2021): the ground that is like some training row.

Variables are standardised and weighted by importance. A cell is inside when its nearest training
row is no farther than is usual between the folds of the cross-validation, where skill was measured.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from lsscloud.kernels.neighbours import LANES, LEAF, STRIDE, has_neighbour
from lsscloud.kernels.simd import aligned_zeros

#: A random part of a larger sample stands in for it, both for the limit and for the map.
REFERENCE_ROWS = 2048


@dataclass(frozen=True)
class Applicability:
    centres: np.ndarray
    scales: np.ndarray
    #: Training rows, ``[row, variable]``, centred and scaled.
    reference: np.ndarray
    #: The greatest distance that counts as inside.
    limit: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, importance: np.ndarray, folds: np.ndarray, seed: int) -> Self:
        from scipy.spatial.distance import cdist

        weights = importance / importance.max() if importance.any() else np.ones(importance.size)
        deviations = values.std(axis=1, dtype=float)
        scales = (weights / np.where(deviations > 0, deviations, np.inf)).astype(np.float32)
        centres = values.mean(axis=1, dtype=float).astype(np.float32)
        rows = np.random.default_rng(seed).permutation(folds.size)[:REFERENCE_ROWS]
        reference, folds = (values.T[rows] - centres) * scales, folds[rows]
        nearest = np.concatenate(
            [
                cdist(reference[folds == fold], reference[folds != fold]).min(axis=1)
                for fold in np.unique(folds)
            ]
        )
        lower, upper = np.quantile(nearest, [0.25, 0.75])
        return cls(centres, scales, reference, np.array([upper + 1.5 * (upper - lower)]))

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray], variables: int) -> Self:
        """Undo `arrays`, or raise `ValueError`."""
        shapes = (variables, variables, (-1, variables), 1)
        named = zip(fields(cls), shapes, strict=True)
        return cls(*(arrays[field.name].reshape(shape) for field, shape in named))

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def rows(self) -> np.ndarray:
        """The training rows that it keeps, ``[variable, row]``, in random order.

        A variable that the scores do not rely on at all has its mean.
        """
        scales = np.where(self.scales > 0, self.scales, np.float32(np.inf))
        return (self.reference / scales + self.centres).T

    def inside(self, values: np.ndarray) -> np.ndarray:
        """Whether each row of ``values[variable, row]`` is inside. One with a NaN is not."""
        order, leaves, boxes, width = self._index
        found = np.empty(values.shape[1], bool)
        has_neighbour(
            np.require(values, np.float32, ["C", "W"]),
            order,
            self.centres[order],
            self.scales[order],
            leaves,
            boxes,
            np.float32(self.limit[0] ** 2),
            np.zeros(width, np.float32),
            found,
        )
        return found

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """The layout that the kernel describes, with the weightiest variables first."""
        order = np.argsort(-self.reference.std(axis=0), kind="stable")
        parts = [np.pad(self.reference[:, order], ((0, 0), (0, -order.size % STRIDE)))]
        while max(map(len, parts)) > LEAF:
            parts = [half for part in parts for half in _halves(part)]
        leaves = np.array([np.resize(part, (LEAF, part.shape[1])).T for part in parts])
        corners = np.stack([leaves.min(axis=2), leaves.max(axis=2)], axis=-1)
        # A box at infinity is near nothing.
        padded = np.pad(corners, ((0, -len(parts) % LANES), (0, 0), (0, 0)), constant_values=np.inf)
        boxes = padded.reshape(-1, LANES, *corners.shape[1:]).transpose(0, 2, 3, 1)
        return order, _aligned(leaves), _aligned(boxes), leaves.shape[1]


def _halves(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows[np.argsort(rows[:, rows.std(axis=0).argmax()])], 2)


def _aligned(array: np.ndarray) -> np.ndarray:
    flat = aligned_zeros(array.size, np.float32)
    flat[:] = array.ravel()
    return flat
