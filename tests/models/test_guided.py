"""The default forest, and the reasons of every trained model."""

import json
from dataclasses import asdict
from functools import partial

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import spearmanr

import lsscloud
from lsscloud.kernels.curves import follow_line
from lsscloud.models.forest.guided import GuidedForest
from lsscloud.models.pretrained.coefficients import Coefficients
from lsscloud.models.reasons import HOLLOWS, RELIEF, ROUGHNESS, STEEPNESS
from lsscloud.models.trained.explaining import group_of
from lsscloud.models.trained.producer import Trained
from lsscloud.terrain.table import DEFINITIONS
from tests.models.made_up import SMALL, landslides, table
from tests.runs import DEM, GRID, points

make_map = partial(lsscloud.map_susceptibility, runout="none")
QUICK = {"trees": 50, "folds": 2}
_rows, _columns = np.indices(GRID.shape)
LAYERS = {
    "categories": {"rock": DEM.copy(data=((_rows // 9 + _columns // 13) % 4).astype("f4"))},
    "continuous": {"rain": DEM.copy(data=np.sin(_rows / 7 + _columns / 5).astype("f4"))},
}


@pytest.fixture(scope="module")
def terrain():
    return lsscloud.terrain_variables(DEM, **LAYERS).load()


@pytest.fixture(scope="module")
def few():
    return lsscloud.train(DEM, landslides(DEM, 25), folds=2)


def caused_by(values, count=200):
    """Landslides on the highest fifth of `values`."""
    cells = np.flatnonzero((values >= np.nanquantile(values, 0.8)) & np.isfinite(DEM.values))
    return points(*np.divmod(np.random.default_rng(0).choice(cells, count), GRID.width))


def test_a_line_is_numpys_and_level_beyond_its_ends():
    knots, levels = np.float32([0, 1, 1, 4, 9]), np.float32([-2, 0, 0, 0.5, 3])
    values, out = np.linspace(-3, 12, 999, dtype="f4"), np.empty(999, "f4")
    follow_line(values, knots, levels, out)
    np.testing.assert_allclose(out, np.interp(values, knots, levels), atol=1e-6)


def test_it_starts_as_the_pretrained_model_and_follows_a_large_inventory(terrain, monkeypatch):
    pretrained = make_map(DEM, model="pretrained").cube.susceptibility_pretrained
    land, anywhere = np.isfinite(DEM.values), 0 * DEM.values

    def likeness(inventory):
        scores = lsscloud.train(DEM, inventory, **QUICK).predict(terrain)
        return spearmanr(scores.values[land], pretrained.values[land])[0]

    assert likeness(caused_by(-terrain.slope.values, 500)) < -0.5
    guided = likeness(caused_by(anywhere, 12))
    monkeypatch.setattr(GuidedForest, "prior", lambda *_: None)
    assert guided > likeness(caused_by(anywhere, 12)) + 0.5


def test_only_the_default_set_builds_on_it(few):
    paper = lsscloud.train(DEM, landslides(DEM), variables="maxwell", **SMALL, folds=2)
    refitted = lsscloud.fit(few.samples, **SMALL, folds=2)
    assert {model.kind for model in (few, paper, refitted)} == {"forest"}
    assert "pretrained" in repr(few)
    for model in (paper, refitted):
        votes = 20 * model.predict(model.samples)
        np.testing.assert_allclose(votes, votes.round())


def test_its_file_does_not_depend_on_the_pretrained_model(few, terrain, tmp_path, monkeypatch):
    few.save(tmp_path / "a.model")
    monkeypatch.setattr(Coefficients, "shipped", None)
    opened, rows = lsscloud.open_model(tmp_path / "a.model"), few.samples
    np.testing.assert_array_equal(opened.predict(terrain), few.predict(terrain))
    estimated = opened.estimator.predict_proba(opened.encode(rows))[:, 1]
    np.testing.assert_array_equal(estimated, few.predict(rows))


def test_another_seed_does_not_redraw_the_map(few):
    other = lsscloud.train(DEM, landslides(DEM, 25), folds=2, seed=1)
    cube = make_map(DEM, model={"a": few, "b": other}).cube
    assert 0 < (cube.class_a != cube.class_b).mean() < 0.1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("recipe", [SMALL, {"kind": "logistic"}, {"kind": "slope-relief"}])
def test_contributions_add_up_to_the_score(recipe, seed):
    rows, new = (table(seed=n).assign(relief=lambda t: 50 + 9 * t.noise) for n in (seed, 9))
    new.loc[0, "slope"] = np.nan
    model = lsscloud.fit(rows, seed=seed, folds=2, **recipe)
    reasons = model.reasons(new)
    total = reasons.base + sum(reasons.contributions.values())
    scores = expit(total) if reasons.scale == "log-odds" else total
    np.testing.assert_allclose(scores, model.predict(new), atol=1e-9)
    assert reasons.of_cell(0) == []


@pytest.mark.parametrize(
    "recipe",
    [{"trees": 20}, SMALL | {"variables": "slope,wetness_index"}, {"kind": "slope-relief"}],
)
def test_the_reasons_of_a_runs_cells_add_up_to_its_scores(recipe):
    model = lsscloud.train(DEM, landslides(DEM), folds=2, **recipe)
    run = make_map(DEM, model={"mine": model})
    rows, columns = np.random.default_rng(0).integers(0, GRID.shape, (60, 2)).T
    rows[:2], columns[:2] = (120, 149), (29, 209)  # beside the land, and in a cut block
    found = Trained.found(run.contents.facts["mine"], [])
    reasons = found.reasons(run.rasters["elevation"], GRID, rows, columns)
    expected = run.cube.susceptibility_mine.values[rows, columns]
    np.testing.assert_allclose(reasons.scores(), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("cause", "sign", "group"),
    [
        ("slope", 1, STEEPNESS),
        ("slope_position_r21", -1, RELIEF),
        ("cross_sectional_curvature_r3", -1, HOLLOWS),
        ("texture_r3", 1, ROUGHNESS),
        ("rock", 1, "rock"),
        ("rain", 1, "rain"),
    ],
)
def test_one_true_cause_comes_first(terrain, cause, sign, group):
    model = lsscloud.train(DEM, caused_by(sign * terrain[cause].values), **QUICK, **LAYERS)
    parts = model.reasons(model.samples.query("landslide == 1")).contributions
    assert max(parts, key=lambda name: parts[name].mean()) == group
    curve = next(curve for curve in model.curves() if curve.variable == cause)
    assert sign * (curve.contributions[-1] - curve.contributions[0]) > 0


def test_curves_are_a_regressions_lines_with_a_frequency_ratio_for_each_category():
    rows = table(2000)
    model = lsscloud.fit(rows, kind="logistic")
    slope, _, rock = model.curves()
    rise = np.polyfit(slope.values, slope.contributions, 1)[0]
    assert rise == pytest.approx(model.summary["fitted"]["coefficients"]["slope"], rel=1e-3)
    shares = rows.groupby("landslide").rock.value_counts(normalize=True)
    expected = (shares[True] / shares[False])[rock.values]
    np.testing.assert_allclose(rock.frequency_ratios, expected, atol=1e-4)
    assert json.loads(json.dumps(asdict(rock)))["values"][-1] == "shale"


def test_every_terrain_variable_has_a_plain_group():
    assert set(map(group_of, DEFINITIONS)) == {STEEPNESS, RELIEF, HOLLOWS, ROUGHNESS, "aspect"}
