import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

import lsscloud
from lsscloud.models.forest.tuning import candidates
from lsscloud.models.slope_relief import block_shares
from lsscloud.models.training.folds import random_folds, spatial_folds
from lsscloud.models.training.samples import Sample
from tests.models.made_up import SMALL, table


def test_a_forests_score_is_the_share_of_its_estimators_trees_that_vote():
    model, rows = lsscloud.fit(table(), **SMALL), table(seed=1)
    assert isinstance(model.estimator, RandomForestClassifier)
    encoded = model.encode(rows)
    votes = np.mean([tree.predict(encoded) for tree in model.estimator], axis=0)
    np.testing.assert_array_equal(model.predict(rows), votes)
    np.testing.assert_allclose(model.estimator.predict_proba(encoded)[:, 1], votes)
    assert model.estimator.feature_importances_.argmax() == 0


def test_merged_forests_are_balanced_on_disjoint_absences():
    failed = np.arange(700) < 100
    sample = Sample(["a"], np.zeros((1, 700), np.float32), failed)
    sets = list(sample.balanced_sets(5, np.random.default_rng(0)))
    assert all(failed[rows].sum() == 100 == (~failed[rows]).sum() for rows in sets)
    assert np.unique(sets).size == 100 + 5 * 100


def test_trees_of_a_large_sample_draw_fewer_rows_unless_told_otherwise():
    rows = pd.DataFrame({"a": np.arange(12_000), "landslide": np.arange(12_000) >= 6000})
    for full, drawn in ((False, 6000), (True, 12_000)):
        model = lsscloud.fit(rows, trees=1, folds=2, full_bootstrap=full)
        assert model.estimator[0].tree_.weighted_n_node_samples[0] == drawn


def test_a_rare_class_still_scores_a_half_where_nothing_tells_it_apart():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.random(2000), "landslide": rng.random(2000) < 0.05})
    model = lsscloud.fit(rows, trees=50)
    assert model.predict({"a": rng.random(2000)}).mean() == pytest.approx(0.5, abs=0.06)
    assert model.skill["auc"] == pytest.approx(0.5, abs=0.1)


def test_tuning_tries_many_variables_when_one_in_many_matters():
    assert candidates(43).tolist() == [1, 2, 3, 4, 5, 8, 12, 19, 28, 43]
    assert candidates(3).tolist() == [1, 2, 3]
    rows = pd.DataFrame(np.random.default_rng(0).random((150, 25))).add_prefix("v")
    model = lsscloud.fit(rows.assign(landslide=rows.v3 > 0.5), trees=10, folds=2)
    assert model.summary["fitted"]["split_variables"] > 10


def test_logistic_regression_finds_the_unpenalised_maximum_likelihood():
    rows = table().drop(columns="rock").assign(slope=lambda rows: 5000 + 100 * rows.slope)
    model = lsscloud.fit(rows, kind="logistic", sampling="all")
    design = np.c_[np.ones(len(rows)), (rows.slope - 7500) / 1000, rows.noise]
    signs = np.where(rows.landslide, -1, 1)
    best = minimize(lambda beta: np.logaddexp(0, signs * (design @ beta)).sum(), np.zeros(3)).x
    np.testing.assert_allclose(model.predict(rows), expit(design @ best), atol=1e-5)
    assert model.summary["fitted"]["coefficients"]["slope"] == pytest.approx(best[1] / 1000, 1e-4)


def test_logistic_sampling_sets_the_mean_score():
    rows = table(3000).query("not landslide or noise > 1.2")
    everything = lsscloud.fit(rows, kind="logistic", sampling="all", variables="slope,rock")
    balanced = lsscloud.fit(rows, kind="logistic", variables="slope,rock")
    assert everything.predict(rows).mean() == pytest.approx(rows.landslide.mean(), abs=1e-6)
    by_class = pd.Series(balanced.predict(rows), rows.index).groupby(rows.landslide).mean()
    assert by_class.mean() == pytest.approx(0.5, abs=0.03)
    estimated = balanced.estimator.predict_proba(balanced.encode(rows))[:, 1]
    np.testing.assert_allclose(balanced.predict(rows), estimated)


@pytest.fixture(scope="module")
def slopes():
    rng = np.random.default_rng(0)
    relief, failed = rng.uniform(5, 120, 3000), np.arange(3000) < 2000
    # A tenth of the factors lie under 1.
    factor = np.where(failed, rng.uniform(0.9, 1.9, 3000), rng.uniform(0, 1.5, 3000))
    slope = 8 * np.exp(0.012 * relief) * factor
    return pd.DataFrame({"relief": relief, "slope": slope, "landslide": failed})


def test_a_tenth_of_landslides_fall_under_the_slope_relief_curve(slopes):
    model = lsscloud.fit(slopes, kind="slope-relief")
    assert 1 - model.predict(slopes[slopes.landslide]).mean() == pytest.approx(0.1, abs=0.01)
    assert model.summary["fitted"]["a"] == pytest.approx(8, rel=0.05)
    assert model.summary["fitted"]["b"] == pytest.approx(0.012, rel=0.05)
    np.testing.assert_array_equal(
        model.estimator.predict(model.encode(slopes)), model.predict(slopes)
    )
    assert model.predict({"slope": [70], "relief": [400]}) == 1, "a high cliff is not safe"


def test_a_given_slope_relief_curve_is_used_as_it_is(slopes):
    model = lsscloud.fit(slopes, kind="slope_relief", curve="10,0.01")
    assert model.predict({"slope": [27.1, 27.3], "relief": [100, 100]}).tolist() == [0, 1]


def test_block_shares_count_only_assessed_cells():
    cells = np.random.default_rng(0).choice([0, 1, np.nan], (20, 13))
    expected = [
        [np.nanmean(cells[y // 9 * 9 :, x // 9 * 9 :][:9, :9]) + 0 * cells[y, x] for x in range(13)]
        for y in range(20)
    ]
    np.testing.assert_array_equal(block_shares(cells), expected)


def test_spatial_folds_are_the_clusters_and_random_folds_are_stratified():
    rng = np.random.default_rng(0)
    cluster = rng.integers(3, size=300)
    points = 5e6 + 1e4 * np.c_[cluster, cluster % 2] + rng.normal(0, 100, (300, 2))
    assert pd.crosstab(cluster, spatial_folds(points, 3, 0)).astype(bool).sum().tolist() == [1] * 3
    failed = np.arange(100) < 20
    assert np.bincount(random_folds(failed, 5, 0), failed).tolist() == [4] * 5
    with pytest.raises(lsscloud.InputError, match="distinct places"):
        spatial_folds(np.zeros((9, 2)), 3, 0)
