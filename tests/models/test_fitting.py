import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lsscloud
from lsscloud import InputError
from tests.models.made_up import SMALL, table

KINDS = [SMALL, {"kind": "logistic"}]


@pytest.mark.parametrize("recipe", KINDS)
@pytest.mark.parametrize(
    "names",
    [
        {"shale": 1, "granite": 2, "chalk": 3, "basalt": 4},
        {"shale": 70.0, "granite": -3.0, "chalk": 2**40, "basalt": 0.0},
        {"shale": "Z", "granite": "z", "chalk": "=é", "basalt": "a b"},
    ],
)
def test_scores_do_not_depend_on_how_categories_are_numbered_or_spelled(recipe, names):
    def renamed(rows):
        return rows.assign(rock=rows.rock.map(names))

    first = lsscloud.fit(table(), **recipe)
    second = lsscloud.fit(renamed(table()), categorical=["rock"], **recipe)
    np.testing.assert_array_equal(
        first.predict(table(seed=1)), second.predict(renamed(table(seed=1)))
    )
    assert first.skill == second.skill
    assert first.categories["rock"] == ["granite", "basalt", "chalk", "shale"]


@pytest.mark.parametrize("recipe", KINDS)
def test_an_unseen_category_or_a_missing_value_is_not_assessed(recipe):
    rows = table()
    rows["rock"] = pd.Categorical(rows.rock, ["gneiss", *rows.rock.unique()])
    asked = pd.DataFrame(
        {"rock": ["shale", "gneiss", None, "shale", "shale"], "slope": [9, 9, 9, -9999, np.inf]}
    )
    scores = lsscloud.fit(rows, **recipe).predict(asked.assign(noise=0))
    assert np.isnan(scores).tolist() == [False, True, True, True, True]


def test_a_seed_fixes_the_result_on_any_number_of_threads():
    rows = table(4000)
    digests = [
        lsscloud.fit(rows, seed=seed, workers=workers, trees=5, split_variables=1).digest
        for seed, workers in ((1, 1), (1, 2), (2, 2))
    ]
    assert digests[0] == digests[1] != digests[2]


def test_spatial_folds_expose_a_model_that_only_knows_where_it_is():
    rng = np.random.default_rng(0)
    patch = np.repeat(np.arange(60), 8)
    centre, tag, failed = rng.random((60, 2)) * 1e4, rng.random((60, 3)), np.arange(60) % 2
    rows = pd.DataFrame(tag[patch] + rng.normal(0, 1e-3, (480, 3)), columns=list("abc"))
    rows["landslide"] = failed[patch]
    placed = rows.assign(x=centre[patch, 0], y=centre[patch, 1])
    at_random, by_place = lsscloud.fit(rows, **SMALL), lsscloud.fit(placed, **SMALL)
    assert (at_random.skill["validation"], by_place.skill["validation"]) == ("random", "spatial")
    assert at_random.skill["auc"] > 0.95
    assert by_place.skill["auc"] < 0.7
    assert by_place.variables == list("abc")


def test_class_breaks_capture_their_shares_of_new_landslides():
    model, new = lsscloud.fit(table(2000), kind="logistic"), table(8000, seed=1).query("landslide")
    breaks = model.provenance()["class_breaks"]
    captured = [(model.predict(new) >= score).mean() for score in breaks["scores"]]
    np.testing.assert_allclose(captured, breaks["landslide_shares"], atol=0.03)


def test_a_table_as_people_save_it_gives_the_same_model(tmp_path):
    rows = table().round(3).sort_values("landslide")
    saved = rows.assign(
        landslide=np.where(rows.landslide, "Slide", "stable "), ID=range(400), by="GPS"
    )
    saved.rename(columns={"landslide": "Class"}).to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    plain, read = lsscloud.fit(rows, **SMALL), lsscloud.fit(tmp_path / "a.csv", **SMALL)
    assert read.variables == ["slope", "noise", "rock"]
    np.testing.assert_array_equal(read.predict(tmp_path / "a.csv"), plain.predict(rows))


def test_rows_that_lack_a_value_are_left_out_and_counted(caplog):
    rows = table().astype({"landslide": object})
    rows.loc[:4, "slope"], rows.loc[5:6, "landslide"] = [np.nan] * 4 + [-9999], None
    assert len(lsscloud.fit(rows, **SMALL).samples) == 393
    assert "Left out 7 of 400 rows" in caplog.text


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (table(15), {}, "too few landslides"),
        (table(60), {"folds": 50}, "for 50 folds"),
        (table().assign(landslide=1), {}, "too few absences"),
        (table(), {"label": "slid"}, "no column 'slid'"),
        (table(), {"label": "rock", "positive": "shale"}, "4 values"),
        (table(), {"positive": "slopeD"}, "Say which value"),
        (table().assign(landslide=[1, 2] * 200), {}, "Say which value"),
        (table(), {"variables": "slope,landslide"}, "cannot predict itself"),
        (table().assign(name=[f"n{n}" for n in range(400)]), {}, "too many to learn from"),
        (table().assign(rain=["12 mm", *range(399)]), {}, "'12 mm' in column 'rain'"),
        (table().assign(rain=np.nan), {}, "most often in rain"),
        (table(), {"kind": "slope-relief"}, "no column 'relief'"),
        (table(), {"kind": "logistic", "trees": 9}, "applies only to --kind forest"),
        (table(), {"tres": 9}, "Did you mean trees"),
    ],
)
def test_a_table_that_cannot_be_fitted_is_refused_by_its_cause(rows, options, message):
    with pytest.raises(InputError, match=message):
        lsscloud.fit(rows, **options)


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert lsscloud.open_model("rock.model").categories["rock"][-1] == "2"


def test_a_notebook_shows_skill_and_keeps_markup_as_text():
    model = lsscloud.fit(table().rename(columns={"noise": "<script>x</script>"}), **SMALL)
    page = model._repr_html_()
    assert f"AUC {model.skill['auc']:.3f}" in page
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_categories_that_differ_only_in_spelling_are_named(caplog):
    rocks = ["shale"] * 20 + ["Shale.", "granite"] * 10
    made_up = pd.DataFrame({"slope": range(40), "rock": rocks, "landslide": [0, 1, 1, 0] * 10})
    lsscloud.fit(made_up, kind="logistic")
    assert "'Shale.'" in caplog.text
    assert "'granite'" not in caplog.text
