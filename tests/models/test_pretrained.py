import dataclasses
import json

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import lsscloud
from lsscloud.kernels.exponentials import logistic
from lsscloud.layers.classes import HIGH
from lsscloud.models.pretrained.coefficients import Coefficients
from lsscloud.models.pretrained.model import Pretrained
from lsscloud.models.pretrained.variables import NAMES, Terrain
from lsscloud.models.reasons import HOLLOWS, RELIEF, ROUGHNESS, STEEPNESS
from lsscloud.models.slope import SlopeAlone
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.rasters import ArrayRaster
from tests.terrains import as_dem, hills

SHIPPED = Coefficients.shipped()
MOST = np.array([SHIPPED.familiar_up_to[name] for name in NAMES])


def mapped(dem, model="pretrained", **options):
    return lsscloud.map_susceptibility(dem, model=model, runout="none", **options)


def ramp(degrees, cell_m=30):
    return np.indices((60, 60))[0] * cell_m * np.tan(np.radians(degrees)) + 100


@pytest.mark.parametrize("cell_m", [2, 30])
def test_all_land_is_scored_the_same_in_every_chunk_and_its_reasons_add_up(cell_m):
    heights = hills(130, 150, relief=20 * cell_m)
    heights[40:60, :30] = np.nan
    run, tiled = (mapped(as_dem(heights, cell_m), chunk=chunk) for chunk in (None, 64))
    scores = run.cube.susceptibility_pretrained.values
    np.testing.assert_array_equal(np.isnan(scores), np.isnan(heights))
    for name in "susceptibility_pretrained", "applicability_pretrained", "class_pretrained":
        np.testing.assert_array_equal(run.cube[name], tiled.cube[name])

    rows, columns = np.indices(heights.shape)[:, ::7, ::7].reshape(2, -1)
    refitted = Pretrained(SHIPPED.model_copy(update={"terms": ()}))
    as_run = refitted.restored(run.contents.leading.facts)
    reasons = as_run.reasons(run.rasters["elevation"], run.grid, rows, columns)
    np.testing.assert_allclose(reasons.scores(), scores[rows, columns], atol=1e-6)


def test_two_abutting_areas_agree_with_one_run_over_both():
    dem = as_dem(hills(100, 260, relief=900), 30)
    whole, grid = mapped(dem).cube.susceptibility_pretrained, Grid.of(dem)
    west, south, east, north = grid.bounds
    for left, right in (west, west + 3930), (west + 3930, east):
        area = gpd.GeoSeries([shapely.box(left, south, right, north)], crs=grid.crs)
        part = mapped(dem, aoi=area).cube.susceptibility_pretrained.sel(x=slice(left, right))
        assert abs(part - whole).max(skipna=False) < 0.001


@given(st.lists(st.floats(0, 3), min_size=len(NAMES), max_size=len(NAMES)), st.floats(1, 300))
def test_the_contributions_sum_to_the_score(shares, cell_m):
    values = (MOST * shares)[:, None]
    reasons = SHIPPED.reasons(values, cell_m)
    assert list(reasons.contributions) == [STEEPNESS, RELIEF, HOLLOWS, ROUGHNESS]
    assert reasons.scores() == pytest.approx(logistic(SHIPPED.logit(values, cell_m)), abs=1e-6)


def test_the_logit_is_the_formula_of_its_file():
    values = np.random.default_rng(0).uniform(0, 1.2, (3000, len(NAMES))) * MOST
    for cell_m, end in (10, 0), (100, 1):
        expected = sum(
            term.weights[end]
            * (values[:, NAMES.index(term.variable)].clip(*term.limits) ** 0.5 - term.typical**0.5)
            for term in SHIPPED.terms
        )
        np.testing.assert_allclose(SHIPPED.logit(values.T, cell_m), expected, atol=1e-5)


def test_the_curves_rise_and_add_up_to_the_logit():
    curves = Pretrained().curves(Grid.of(as_dem(ramp(0), 30)))
    json.dumps([dataclasses.asdict(curve) for curve in curves], allow_nan=False)
    values, added = (
        np.array([getattr(curve, part) for curve in curves]) for part in ("values", "contributions")
    )
    assert (np.diff(added) >= 0).all()
    np.testing.assert_allclose(added.sum(axis=0), SHIPPED.logit(values, 30), atol=0.01)


@pytest.mark.parametrize("model", [Pretrained(), SlopeAlone()])
def test_an_even_steep_slope_has_steepness_as_its_first_reason(model):
    heights, cells = ramp(45), np.array([30, 99])
    elevation = ArrayRaster(heights.astype("float32"), np.nan)
    reasons = model.reasons(elevation, Grid.of(as_dem(heights, 30)), cells, cells)
    assert reasons.of_cell(0)[0]["group"] == STEEPNESS
    assert reasons.of_cell(0)[0]["contribution"] > 0
    assert reasons.of_cell(1) == []


def test_a_stored_copy_is_equal_and_a_damaged_one_is_refused():
    document = json.loads(json.dumps(SHIPPED.model_dump(mode="json")))
    assert Coefficients.model_validate(document) == SHIPPED
    for damage in {"variable": "aspect"}, {"weights": [np.nan, 1]}, {"limits": [-1, 1]}:
        with pytest.raises(ValueError, match="terms"):
            Coefficients.model_validate(document | {"terms": [document["terms"][0] | damage]})


@given(st.sampled_from([1, 10, 30, 100]), st.integers(0, 99), st.floats(3, 60), st.booleans())
def test_no_slope_of_25_degrees_is_very_low(cell_m, seed, relief, is_sliver):
    heights = np.maximum(hills(60, 60, seed, relief * cell_m), 100 + relief * cell_m / 3)
    heights[2 if is_sliver else 60 :] = np.nan
    grid = Grid("", 0, 4 * cell_m, cell_m, cell_m, 60, 60)
    terrain = Terrain(ArrayRaster(heights, np.nan), grid)
    values = terrain.read(grid.window)
    steep = logistic(SHIPPED.logit(values, terrain.cell_m))[values[0] >= 25]
    assert (steep > Pretrained.class_rule.highest[0]).all()


@pytest.mark.parametrize("model", ["pretrained", "slope"])
def test_a_mountainside_is_never_low_and_a_plain_never_high(model):
    bumps = hills(60, 60, relief=8)
    steep, plain = (mapped(as_dem(ramp(angle) + bumps, 30), model) for angle in (35, 1))
    assert steep.cube[f"class_{model}"].min() == HIGH  # the code of "moderate"
    assert (steep.cube[f"class_{model}"] > HIGH).mean() <= 0.2
    assert plain.cube[f"class_{model}"].max() < HIGH


def test_cliffs_and_coarse_cells_are_scored_but_marked_unfamiliar(caplog):
    heights = ramp(10)
    heights[30:] += 400
    cube = mapped(as_dem(heights, 30)).cube
    assert (cube.applicability_pretrained[29:31] == 0).all()
    assert (cube.applicability_pretrained[:5] == 1).all()
    assert "coarser" not in caplog.text

    cube = mapped(as_dem(hills(40, 40, relief=900), 250)).cube
    assert (cube.applicability_pretrained == 0).all()
    assert cube.susceptibility_pretrained.notnull().all()
    assert "Cells of 250 m are coarser" in caplog.text


def test_the_shipped_file_is_what_the_inventories_give(data):
    from benchmarks.pretraining import fit_without

    rebuilt = fit_without()
    assert rebuilt.regions == SHIPPED.regions
    values = np.random.default_rng(0).random((len(NAMES), 100)) * MOST[:, None]
    np.testing.assert_allclose(rebuilt.logit(values, 30), SHIPPED.logit(values, 30), atol=0.02)
