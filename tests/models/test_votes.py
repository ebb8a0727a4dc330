import os
import subprocess
import sys

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier

from lsscloud.models.forest.votes import Trees, VoteCounter


def assert_votes_like_scikit_learn(seed, rows, variables, trees, groups, levels, queries):
    rng = np.random.default_rng(seed)
    scales = 10.0 ** rng.integers(-4, 9, variables)
    values = (rng.integers(-levels, levels, (rows, variables)) / levels * scales).astype("f4")
    failed = np.r_[0, 1, values[2:, 0] / scales[0] + rng.normal(size=rows - 2) > 0]
    forest = RandomForestClassifier(trees, random_state=seed).fit(values, failed)
    nodes = Trees.of(forest.estimators_)

    # Each value lies on one of the forest's thresholds, or one float32 to either side.
    asked = np.empty((variables, queries), np.float32)
    for variable, row in enumerate(asked):
        row[:] = rng.choice(np.r_[nodes.threshold[nodes.variable == variable], 0, -3e38], queries)
        row[:] = np.nextafter(row, row + rng.choice([-3e37, 0, 3e37], queries).astype("f4"))
    each = np.array([tree.predict(asked.T) for tree in forest])
    ends = np.arange(1, groups) * trees // groups
    expected = [votes.sum(axis=0) for votes in np.split(each, ends)]
    np.testing.assert_array_equal(VoteCounter(nodes, variables).votes(asked, groups), expected)


@settings(max_examples=80)
@given(
    seed=st.integers(0, 1000),
    rows=st.sampled_from([2, 5, 60, 900]),
    variables=st.integers(1, 5),
    trees=st.integers(3, 9),
    groups=st.integers(1, 3),
    levels=st.sampled_from([1, 3, 10**7]),
    queries=st.sampled_from([1, 7, 511, 512, 513, 1300]),
)
def test_votes_equal_scikit_learns_on_and_beside_thresholds(**case):
    """A few queries reach few splits and descend every tree; many go from the leaves."""
    assert_votes_like_scikit_learn(**case)


def test_counts_carry_past_255_trees():
    assert_votes_like_scikit_learn(0, 30, 2, 600, 1, 100, 100)


def test_votes_are_the_same_on_a_processor_without_wide_vectors(tmp_path):
    script = (
        "from tests.models.test_votes import assert_votes_like_scikit_learn as check;"
        "check(1, 500, 3, 8, 2, 10**6, 1000)"
    )
    plain = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    root = {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | plain | root)
    assert done.returncode == 0
