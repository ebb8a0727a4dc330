import numpy as np
import pytest

from lsscloud.layers.classes import BY_AREA, ClassRule, classify, count_scores


def table_of(scores, rule=BY_AREA, at_landslides=None):
    scores = scores.astype("f4")
    breaks, basis = rule.breaks(sum(map(count_scores, np.array_split(scores, 3))), at_landslides)
    return {"basis": basis, "area_km2": np.bincount(classify(scores, breaks), None, 6).tolist()}


def test_without_an_inventory_classes_are_shares_of_the_ground_that_scores():
    table = table_of(
        np.r_[np.linspace(0.05, 1, 10_000) ** 2, np.zeros(90_000), np.full(700, np.nan)]
    )
    assert table["basis"] == "area"
    assert table["area_km2"] == pytest.approx([92_500, 2500, 3000, 1500, 500, 700], abs=20)


def test_flat_ground_is_very_low_however_much_there_is():
    assert table_of(np.zeros(50))["area_km2"] == [50, 0, 0, 0, 0, 0]


def test_a_trained_models_breaks_are_kept_even_when_tied_or_zero():
    rule = ClassRule.fixed([0, 0.1, 0.1, 0.7], "held-out landslides")
    table = table_of(np.array([0, 0.05, 0.1, 0.7, 1, np.nan]), rule)
    assert (table["basis"], table["area_km2"]) == ("held-out landslides", [0, 2, 0, 1, 2, 1])


def test_an_inventory_cannot_paint_a_map_red():
    scores = np.linspace(0.001, 1, 1000)
    table = table_of(scores, at_landslides=scores)  # landslides all over, as after an earthquake
    assert table["basis"] == "area and inventory"
    assert table["area_km2"] == pytest.approx([20, 80, 700, 150, 50, 0], abs=2)


def test_a_few_landslides_on_the_worst_ground_make_no_other_ground_safer():
    scores = np.linspace(0.001, 1, 1000)
    few = table_of(scores, at_landslides=np.array([0.99, 0.995, np.nan]))
    assert few["area_km2"] == table_of(scores)["area_km2"]
