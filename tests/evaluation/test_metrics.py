import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from lsscloud.evaluation.metrics import Tally, placements, roc_auc


def delong(labels, first, second):
    return (placements(labels, first) - placements(labels, second)).test()


def tied_sample(seed, size=60):
    rng = np.random.default_rng(seed)
    labels = np.r_[True, True, False, False, rng.random(size) < 0.4]
    return labels, *np.round(rng.random((2, labels.size)) * 0.8 + 0.2 * labels, 1)


@pytest.fixture(scope="module")
def asah(data):
    table = pd.read_csv(data / "proc-asah" / "aSAH.csv")
    return table["outcome"] == "Poor", table


@pytest.mark.parametrize(
    ("marker", "auc", "variance"),
    [
        ("wfns", 0.8236788618, 0.00146991470882),
        ("s100b", 0.7313685637, 0.00266868245717),
        ("ndka", 0.6119579946, 0.00319081054939),
    ],
)
def test_auc_and_its_variance_equal_procs(asah, marker, auc, variance):
    poor, table = asah
    assert roc_auc(poor, table[marker]) == pytest.approx(auc, abs=1e-10)
    assert placements(poor, table[marker]).variance() == pytest.approx(variance, abs=1e-13)


@pytest.mark.parametrize(
    ("first", "second", "z", "p"),
    [
        ("wfns", "s100b", 2.20898359144, 0.02717578223),
        ("wfns", "ndka", 2.79777591869, 0.00514557971),
        ("ndka", "s100b", -1.39077002574, 0.16429517522),
    ],
)
def test_delong_equals_procs(asah, first, second, z, p):
    poor, table = asah
    result = delong(poor, table[first], table[second])
    assert (result["z"], result["p"]) == pytest.approx((z, p), abs=1e-10)


def test_precision_recall_area_equals_prrocs(asah):
    poor, table = asah
    assert Tally.of(table["wfns"], poor).precision_recall_area == pytest.approx(0.7087641, abs=1e-8)


@pytest.mark.parametrize(
    ("scores", "area"), [([1, 1, 1, 1], 0.5), ([0, 1, 2, 3], 0.3068528194), ([3, 2, 1, 0], 1)]
)
def test_precision_recall_area_has_its_closed_forms(scores, area):
    assert Tally.of(scores, [1, 1, 0, 0]).precision_recall_area == pytest.approx(area, abs=1e-10)


@given(st.integers(0, 999))
def test_delong_equals_the_table_of_all_pairs(seed):
    labels, first, second = tied_sample(seed)
    wins = [(np.sign(s[labels][:, None] - s[~labels]) + 1) / 2 for s in (first, second)]
    gain = wins[0] - wins[1]
    variance = sum(gain.mean(axis).var(ddof=1) / gain.shape[1 - axis] for axis in (0, 1))
    assert delong(labels, first, second)["z"] == pytest.approx(gain.mean() / variance**0.5)


def test_a_model_does_not_differ_from_itself():
    labels, scores, _ = tied_sample(0)
    assert delong(labels, scores, scores) == {"difference": 0, "z": None, "p": 1}


@given(st.integers(0, 999))
def test_skill_equals_scikit_learns(seed):
    labels, scores, _ = tied_sample(seed)
    called = scores > 0.5
    expected = {
        "auc": reference.roc_auc_score(labels, scores),
        "brier": reference.brier_score_loss(labels, scores),
        "accuracy": reference.accuracy_score(labels, called),
        "kappa": reference.cohen_kappa_score(labels, called),
        "precision": reference.precision_score(labels, called),
        "recall": reference.recall_score(labels, called),
        "specificity": reference.recall_score(~labels, ~called),
        "f1": reference.f1_score(labels, called),
    }
    tally = Tally.of(scores, labels)
    found = {"auc": tally.auc, "brier": tally.brier} | tally.at_threshold()
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("at_landslides", "elsewhere", "emd"), [(1, 0, 1), (0.4, 0.4, 0), (0, 1, -1)]
)
def test_emd_spans_the_papers_three_cases(at_landslides, elsewhere, emd):
    tally = Tally.of(np.array([at_landslides, elsewhere], float), [50, 0], [0, 100_000])
    assert tally.emd == pytest.approx(emd, abs=0.011)


def test_emd_is_the_mean_binned_score_at_landslides_less_that_of_the_area():
    rng = np.random.default_rng(0)
    scores = rng.random(5000)
    labels, binned = rng.random(5000) < scores / 5, np.floor(scores * 100) / 100
    assert Tally.of(scores, labels).emd == pytest.approx(binned[labels].mean() - binned.mean())


@pytest.mark.parametrize("size", [150, 20_000])
def test_the_bootstrap_interval_agrees_with_delongs_variance(size):
    rng = np.random.default_rng(1)
    labels = rng.random(size) < 0.4
    scores = rng.normal(size=size) + labels
    tally, error = Tally.of(scores, labels), placements(labels, scores).variance() ** 0.5
    expected = tally.auc - 1.96 * error, tally.auc + 1.96 * error
    assert tally.interval(seed=3) == pytest.approx(expected, abs=0.25 * error)
    assert tally.interval(seed=3) == tally.interval(seed=3)


def test_the_success_rate_weights_by_area():
    # Nine of ten landslides lie in the top-scoring fifth of the ground.
    curve = np.array(Tally.of([0.2, 0.9], [1, 9], [799, 191]).success_rate())
    assert curve[[0, 10, 20, 60, 100]] == pytest.approx([0, 0.45, 0.9, 0.95, 1])
