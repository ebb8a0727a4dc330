import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import lsscloud
from lsscloud.evaluation.importance import association


def test_association_is_one_minus_the_p_of_pearsons_test():
    rng = np.random.default_rng(0)
    bins = np.array([rng.integers(size, size=80) for size in (2, 3, 5, 1)])
    bins[1] = np.where(rng.random(80) < 0.2, bins[0], bins[1])
    for first, second in np.ndindex(4, 4):
        p = chi2_contingency(pd.crosstab(bins[first], bins[second]), correction=False).pvalue
        assert association(bins)[first, second] == pytest.approx(1 - p, abs=1e-9)


def test_conditional_importance_ranks_a_cause_well_above_its_correlated_copy():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1500, 4)), columns=["copy", "cause", "weak", "noise"])
    rows["copy"] = 0.9 * rows.cause + 0.44 * rows["copy"]
    rows["landslide"] = 2 * rows.cause + 0.7 * rows.weak + rng.logistic(size=1500) > 0
    table = lsscloud.study(rows, experiments="importance", trees=30)["importance"]
    assert table.index[:2].tolist() == ["cause", "weak"]
    assert table.conditional["cause"] > 8 * table.conditional["copy"]
    assert table.plain["copy"] > table.plain["weak"], "the bias that conditioning removes"
    assert (table.conditional_std > 0).all()
