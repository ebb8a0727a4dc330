"""Dividing a sample into folds for cross-validation."""

import warnings

import numpy as np

from lsscloud.errors import InputError


def spatial_folds(
    points: np.ndarray, count: int, seed: int, anchors: np.ndarray | None = None
) -> np.ndarray:
    """The fold, from 0, of each ``(x, y)`` row of `points`: k-means clusters of the coordinates.

    With the mask `anchors`, only those points are clustered and the others join the nearest
    centre. Anchoring on the landslides puts some in every fold.
    """
    from scipy.cluster.vq import kmeans2, vq

    points = points - points.mean(axis=0)
    clustered = points if anchors is None else points[anchors]
    places = len(np.unique(clustered, axis=0))
    if places < count:
        raise InputError(
            f"{count} spatial folds need at least {count} distinct places, but there are only "
            f"{places}. Use fewer --folds, or a larger inventory."
        )
    with warnings.catch_warnings(action="ignore"):  # of an empty cluster, which is dropped below
        centres, _ = kmeans2(clustered, count, 30, minit="++", seed=np.random.default_rng(seed))
    return np.unique(vq(points, centres)[0], return_inverse=True)[1]


def random_folds(failed: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The fold of each row, drawn so that all folds have the same share of each class."""
    order = np.lexsort((np.random.default_rng(seed).random(failed.size), failed))
    return np.argsort(order) % count
