import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from lsscloud.kernels import growing
from lsscloud.models.forest.learner import Forest
from lsscloud.models.training.samples import Sample
from lsscloud.options.training import ModelOptions


def test_every_split_is_as_pure_as_scikit_learns_and_every_leaf_is_final():
    rng = np.random.default_rng(0)
    bins = rng.integers(0, [[256], [256], [5], [1]], (4, 300)).astype(np.uint8)
    failed, nodes = (
        (bins[0] + rng.normal(0, 80, 300) > 128).astype(np.uint8),
        np.empty((800, 7), "i4"),
    )
    drawn = rng.integers(300, size=400, dtype=np.uint32)
    size = growing.grow_tree(bins, failed, drawn.copy(), 4, 0, nodes)
    reaching = {0: drawn}
    for at, (left, right, variable, cut, stable, slid, _) in enumerate(nodes[:size]):
        rows = reaching.pop(at)
        assert (stable, slid) == tuple(np.bincount(failed[rows], minlength=2))
        stump = DecisionTreeClassifier(max_depth=1).fit(bins.T[rows], failed[rows]).tree_
        assert (left < 0) == (stump.node_count == 1)
        if left >= 0:
            goes_left = bins[variable, rows] <= cut
            reaching[left], reaching[right] = sides = rows[goes_left], rows[~goes_left]
            impurity = sum(2 * failed[side].var() * side.size for side in sides)
            assert np.isclose(impurity, stump.impurity[1:] @ stump.n_node_samples[1:])
    assert size > 50
    assert not reaching


def test_a_binned_forest_scores_as_scikit_learns_does():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(9, 4000)).astype(np.float32)
    failed = values[0] + values[1] * values[2] + rng.normal(size=4000) > 0
    sample = Sample(list("abcdefghi"), values[:, :1000], failed[:1000])
    ours = Forest.fit(sample, ModelOptions(trees=100), binned=True)
    ours.trees.verify(9)
    theirs = RandomForestClassifier(100, random_state=0).fit(values.T[:1000], failed[:1000])
    both = ours.scores(values[:, 1000:])[0], theirs.predict_proba(values.T[1000:])[:, 1]
    assert np.corrcoef(both)[0, 1] > 0.95
    assert np.ptp([roc_auc_score(failed[1000:], scores) for scores in both]) < 0.01
