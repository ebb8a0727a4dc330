"""A model's arrays as scikit-learn estimators, built anew for the installed version."""

import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from lsscloud.models.forest.votes import Trees
from lsscloud.models.slope_relief import SlopeRelief, fit_curve

_CLASSES = np.array([0, 1])


def random_forest(trees: Trees, variables: int, split_variables: int) -> RandomForestClassifier:
    """The forest with these very trees."""
    # A forest of one split supplies every attribute and node field that this version expects.
    forest = RandomForestClassifier(1, bootstrap=False, random_state=0)
    forest.fit(np.repeat(_CLASSES[:, None], variables, axis=1), _CLASSES)
    forest.set_params(n_estimators=trees.count, max_features=split_variables, bootstrap=True)
    blank = forest.estimators_.pop().set_params(max_features=split_variables)
    new_tree, arguments, state = blank.tree_.__reduce__()

    total = trees.weights.sum(axis=1)
    shares = trees.weights / total[:, None]
    nodes = state["nodes"][(trees.left < 0).astype(np.intp)]
    for name, column in {
        "left_child": trees.left,
        "right_child": trees.right,
        "feature": trees.variable,
        "threshold": trees.threshold,
        "impurity": 2 * shares[:, 0] * shares[:, 1],
        "n_node_samples": trees.rows,
        "weighted_n_node_samples": total,
    }.items():
        nodes[name] = column

    for start, stop in zip(trees.starts[:-1], trees.starts[1:], strict=True):
        tree = copy.copy(blank)
        tree.tree_ = new_tree(*arguments)
        own = state | {"node_count": stop - start, "nodes": nodes[start:stop]}
        tree.tree_.__setstate__(own | {"values": shares[start:stop].reshape(-1, 1, 2)})
        tree.tree_.max_depth = tree.tree_.compute_node_depths().max() - 1
        forest.estimators_.append(tree)
    return forest


def logistic_regression(coefficients: np.ndarray) -> LogisticRegression:
    """The regression with these coefficients, of which the intercept is last."""
    regression = LogisticRegression(C=np.inf)
    regression.coef_, regression.intercept_ = coefficients[None, :-1].copy(), coefficients[-1:] + 0
    regression.classes_, regression.n_features_in_ = _CLASSES, coefficients.size - 1
    return regression


class SlopeReliefClassifier(ClassifierMixin, BaseEstimator):
    """The threshold, on rows of slope in degrees and relief in metres."""

    classes_ = _CLASSES
    n_features_in_ = 2
    curve_: np.ndarray

    @classmethod
    def of(cls, threshold: SlopeRelief) -> Self:
        classifier = cls()
        classifier.curve_ = threshold.curves[0]
        return classifier

    def fit(self, rows: Any, failed: Any) -> Self:
        self.curve_ = np.array(fit_curve(*np.asarray(rows)[np.asarray(failed, bool)].T))
        return self

    def predict(self, rows: Any) -> np.ndarray:
        return SlopeRelief(self.curve_[None]).scores(np.asarray(rows).T)[0].astype(int)

    def predict_proba(self, rows: Any) -> np.ndarray:
        return np.eye(2)[self.predict(rows)]
