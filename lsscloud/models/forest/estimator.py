"""Stored trees as a scikit-learn forest, built anew for the installed version.

scikit-learn has no public way to make a tree from its nodes. This is the one place that uses its
private state, and `random_forest` checks the result against the package's own votes.
"""

import copy

import numpy as np
import sklearn
from sklearn.ensemble import RandomForestClassifier

from lsscloud.errors import LsscloudError
from lsscloud.models.forest.votes import Trees, VoteCounter

_CLASSES = np.array([0, 1])


def random_forest(trees: Trees, variables: int, split_variables: int) -> RandomForestClassifier:
    """The forest with these very trees."""
    # Rows on the trees' own thresholds show any change in how the nodes are read.
    rows = np.resize(trees.threshold[trees.left >= 0], (variables, 64)).astype(np.float32)
    try:
        forest = _rebuilt(trees, variables, split_variables)
        votes = np.sum([tree.predict(rows.T) for tree in forest], axis=0)
        if (votes != VoteCounter(trees, variables).votes(rows)[0]).any():
            raise ValueError("its trees vote differently")
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise LsscloudError(
            f"scikit-learn {sklearn.__version__} cannot rebuild this forest ({error}). "
            "Use model.predict, which does not need it, or upgrade lsscloud."
        ) from error
    return forest


def _rebuilt(trees: Trees, variables: int, split_variables: int) -> RandomForestClassifier:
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
