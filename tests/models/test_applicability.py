import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import lsscloud
from lsscloud.models.trained.applicability import Applicability
from tests.models.made_up import landslides
from tests.terrains import as_dem, hills


@given(st.integers(0, 99), st.sampled_from([20, 65, 1500]), st.sampled_from([1, 3, 4, 9]))
def test_inside_means_a_training_row_within_the_outlier_limit(seed, rows, variables):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.integers(-3, 4, (variables, 1))
    values, asked = (rng.normal(size=(variables, n)) * units for n in (rows, 400))
    asked *= rng.uniform(0.5, 3, 400)
    weights, folds = rng.random(variables), np.arange(rows) % 4

    def placed(points):
        return (points.T - values.mean(axis=1)) / values.std(axis=1) * weights

    between = np.where(folds[:, None] != folds, cdist(placed(values), placed(values)), np.inf)
    lower, upper = np.quantile(between.min(axis=1), [0.25, 0.75])
    index = cdist(placed(asked), placed(values)).min(axis=1) / (upper + 1.5 * (upper - lower))

    area = Applicability.fit(values.astype(np.float32), weights, folds, seed)
    inside, clear = area.inside(asked), abs(index - 1) > 1e-3
    np.testing.assert_array_equal(inside[clear], index[clear] <= 1)
    np.testing.assert_array_equal(area.inside(asked[:, ::-1])[::-1], inside)


@pytest.mark.parametrize("cause", ["slope", "northness"])
def test_a_forest_of_gentle_ground_marks_another_areas_steep_ground_as_outside(cause):
    gentle, steep = as_dem(hills(120, 120, relief=40)), as_dem(hills(90, 90, seed=1, relief=500))
    # At the same height, so that only its shape sets the steep ground apart.
    steep = steep.copy(data=steep.data - steep.data.mean() + gentle.data.mean())
    model = lsscloud.train(gentle, landslides(gentle, cause=cause), trees=50, split_variables=5)
    home = lsscloud.map_susceptibility(gentle, model=model).cube
    away = lsscloud.map_susceptibility(steep, model=model, layers="slope").cube.compute()
    assert home.applicability_forest.mean() > 0.85
    assert away.applicability_forest.where(away.slope > 25).mean() < 0.02
