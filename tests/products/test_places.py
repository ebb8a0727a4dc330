import json

import numpy as np
import pyproj
import pytest

import lsscloud
from lsscloud.cli import main
from lsscloud.layers.classes import NAMES
from lsscloud.products.verdict import verdict_of
from tests.runs import DEM, GRID, made_up_run

TO_DEGREES = pyproj.Transformer.from_crs(GRID.crs, 4326, always_xy=True)


@pytest.fixture(scope="module")
def run():
    return lsscloud.map_susceptibility(DEM, chunk=80)


def place(row, column):
    return TO_DEGREES.transform(GRID.x[column] + 3, GRID.y[row] - 4)


def test_the_answer_is_the_cubes_and_its_reasons_add_up(run):
    cube = run.cube.compute()
    for row, column in np.random.default_rng(0).integers((120, 210), size=(12, 2)):
        answer, cell = run.explain(place(row, column)), cube.isel(y=row, x=column)
        assert answer["slope_unit"] == cell.slope_unit
        for name, found in answer["models"].items():
            assert found["class"] == NAMES[int(cell[f"class_{name}"]) - 1]
            np.testing.assert_equal(
                np.float32(found["score"]), cell[f"susceptibility_{name}"].item()
            )
        found = answer["models"]["pretrained"]
        odds = np.exp(found["base"] + sum(reason["contribution"] for reason in found["reasons"]))
        assert odds / (1 + odds) == pytest.approx(found["score"], abs=1e-5)


def test_the_command_gives_the_same_as_json_and_in_words(run, capsys):
    at = "{:.7f},{:.7f}".format(*place(40, 50))
    main(["explain", run.url, "--at", at, "--json"])
    assert json.loads(capsys.readouterr().out) == run.explain(at)
    main(["explain", run.url, "--at", at])
    assert "Pretrained model, the map to use" in (text := capsys.readouterr().out)
    assert "Steepness: " in text


@pytest.mark.parametrize(
    "typed", ["15.01,45.145", "(15.01, 45.145)", "45°08'42\"N 15°00'36\"E", "15,01; 45,145"]
)
def test_a_place_is_read_as_people_type_it(run, typed):
    assert run.explain(typed) == run.explain(15.01, 45.145)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("45.145,15.01", "Longitude comes first"),
        ("0,0", "lies around 15.01"),
        ("here", "Cannot read"),
    ],
)
def test_a_place_that_is_not_on_the_map_is_refused_with_the_cause(run, typed, message):
    with pytest.raises(lsscloud.InputError, match=message):
        run.explain(typed)


def test_ground_without_data_is_not_called_safe(run):
    answer = run.explain(place(140, 5))
    assert (answer["slope_unit"], answer["models"]["pretrained"]["class"]) == (None, None)
    assert "does not make it safe" in str(answer)


def test_without_an_inventory_the_verdict_rests_on_the_record_elsewhere(run):
    verdict = verdict_of(run.item)
    assert (verdict.model, verdict.sentences[0]) == (
        "pretrained",
        run.contents.leading.facts["record"],
    )
    assert "not been tested on this area" in verdict.headline


def test_with_one_the_verdict_follows_the_evidence_and_not_the_order():
    item = json.loads(json.dumps(made_up_run().item))
    tests = item["properties"]["lsscloud:evaluation"]["comparisons"]
    by_model = {t["first"]: t for t in tests if (t["on"], t["second"]) == ("cells", "slope")}
    by_model["morphometric"] |= {"verdict": "worse", "difference": -0.1}
    by_model["forest"] |= {"verdict": "better", "difference": 0.1}
    assert verdict_of(item).headline == "Use the forest model."
    by_model["forest"] |= {"verdict": "unclear", "difference": -0.01}
    assert "No model here is clearly better than slope alone" in verdict_of(item).headline
