import numpy as np
import pytest

from lsscloud.layers.classes import class_tables, count_scores


def table_of(scores, provenance):
    counts = sum(count_scores(part, provenance) for part in np.array_split(scores.astype("f4"), 3))
    return class_tables({"any": counts}, scores.size, 1e6, {"any": provenance})["any"]


def test_without_an_inventory_classes_are_shares_of_the_ground_that_scores():
    table = table_of(
        np.r_[np.linspace(0.05, 1, 10_000) ** 2, np.zeros(90_000), np.full(700, np.nan)], {}
    )
    assert table["basis"] == "area"
    assert table["area_km2"] == pytest.approx([92_500, 2500, 2500, 1500, 1000, 700], abs=20)


def test_flat_ground_is_very_low_however_much_there_is():
    assert table_of(np.zeros(50), {})["area_km2"] == [50, 0, 0, 0, 0, 0]


def test_a_trained_models_breaks_are_kept_even_when_tied_or_zero():
    breaks = {"scores": [0, 0.1, 0.1, 0.7], "landslide_shares": [0.98, 0.9, 0.75, 0.5]}
    table = table_of(np.array([0, 0.05, 0.1, 0.7, 1, np.nan]), {"class_breaks": breaks})
    assert (table["basis"], table["area_km2"]) == ("held-out landslides", [0, 2, 0, 1, 2, 1])
