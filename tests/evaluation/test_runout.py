"""Runout through `map` and `evaluate`, with made-up landslides."""

import json

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from rasterio.features import rasterize
from scipy.stats import mannwhitneyu

import lsscloud
from lsscloud.errors import InputError
from lsscloud.tiling.grid import Grid
from tests.test_docs import examples, follow

CRS, CELL, SIDE = "EPSG:32633", 20, 130
GRID = Grid(pyproj.CRS(CRS).to_wkt(), 500_000, 5_000_000, CELL, CELL, SIDE, SIDE)
EVERYWHERE = gpd.GeoSeries([shapely.box(*GRID.bounds)], crs=CRS)


@pytest.fixture(scope="module")
def dem():
    """A steep face above a long apron of 11°, both cut by twelve gullies."""
    rows, columns = np.indices(GRID.shape)
    profile = 14 * np.clip(40 - rows, 0, 25) + 4 * np.clip(120 - rows, 0, 105)
    heights = 300 + profile + 6 * np.cos(columns / 10 * 2 * np.pi) + 0.01 * columns
    return GRID.label({"elevation": (heights.astype("float32"), {})})["elevation"]


def tracks(bottom_row):
    """Outlines down the gullies, from the top of the face."""
    north, south = GRID.north - 17 * CELL, GRID.north - bottom_row * CELL
    wests = GRID.west + CELL * np.arange(4, 120, 10)
    return gpd.GeoDataFrame(geometry=shapely.box(wests, south, wests + 3 * CELL, north), crs=CRS)


@pytest.fixture(scope="module")
def run(dem):
    return lsscloud.map_susceptibility(dem, model="pretrained")


def test_a_map_has_runout_from_its_leading_model_or_the_one_named(dem, run):
    assert run.contents.facts["runout"]["source"] == "pretrained"
    assert set(np.unique(run.cube["class_runout"])) >= {1, 3, 4, 5, 6}
    models = {"first": "slope", "second": "pretrained"}
    named = lsscloud.map_susceptibility(dem, model=models, runout="second", chunk=47)
    np.testing.assert_array_equal(named.cube["runout"], run.cube["runout"])
    assert "runout" not in lsscloud.map_susceptibility(dem, model="slope", runout="none").cube


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runout": "pretraned"}, "names no model.*pretrained"),
        ({"runout": "none", "runout_friction": 11}, "--runout-friction has no effect"),
        ({"runout_friction": 0.1}, "runout_friction"),
        ({"runout_fit": tracks(50).centroid}, "0 polygons within the DEM, among 12 features"),
    ],
)
def test_wrong_options_are_refused(dem, options, message):
    with pytest.raises(InputError, match=message):
        lsscloud.map_susceptibility(dem, **options)


def test_evaluate_agrees_with_ranks_of_the_whole_rasters(dem, run):
    outlines = tracks(62)
    found = lsscloud.evaluate(run, outlines, mapped_area=EVERYWHERE, chunk=41)
    inside = rasterize(outlines.geometry, GRID.shape, transform=GRID.transform) > 0
    parts = {"whole": inside, "toes": inside & (np.arange(SIDE) >= 47)[:, None]}
    for name, layer in (("runout", "runout"), ("pretrained", "susceptibility_pretrained")):
        scores = np.nan_to_num(run.cube[layer].values)
        for part, cells in parts.items():
            wins = mannwhitneyu(scores[cells], scores[~inside]).statistic
            expected = wins / cells.sum() / (~inside).sum()
            assert found["runout"]["auc"][part][name] == pytest.approx(expected, abs=0.002)
    toes = found["runout"]["auc"]["toes"]
    assert toes["runout"] > toes["slope"] + 0.1
    assert "On 12 whole landslides, runout has AUC" in repr(found)


def test_points_give_runout_no_score(run):
    assert "runout" not in lsscloud.evaluate(run, tracks(62).centroid)


def test_landslides_that_trained_the_source_are_left_out(dem):
    outlines, mapped = tracks(62), {"mapped_area": EVERYWHERE}
    known = gpd.GeoSeries([*outlines.geometry[:7], *outlines.translate(100).centroid], crs=CRS)
    model = lsscloud.train(dem, known, kind="slope-relief", **mapped)
    trained = lsscloud.map_susceptibility(dem, model=model)
    found = lsscloud.evaluate(trained, outlines, model=model, **mapped)["runout"]
    assert found["landslides"]["whole"] == 5
    spent = lsscloud.evaluate(trained, outlines[:7], model=model, **mapped)["runout"]
    assert not spent["auc"]
    assert "no score" in spent["finding"]


def test_long_tracks_fit_more_mobile_debris_than_short_ones(dem):
    runs = [
        lsscloud.map_susceptibility(dem, model="slope", runout_fit=tracks(end), runout_spread=15)
        for end in (24, 110)
    ]
    short, long = (one.contents.facts["runout"] for one in runs)
    assert short["parameters"]["distance"] < 40 < long["parameters"]["distance"]
    assert (long["parameters"]["spread"], long["fitted_to"]) == (15, 12)
    assert "POLYGON" not in json.dumps(runs[1].item)
    assert "only if --runout-fit" in lsscloud.evaluate(runs[1], tracks(110))["runout"]["finding"]


def test_the_manuals_examples_run(dem, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dem.rio.write_crs(CRS).rio.to_raster("dem.tif")
    tracks(110)[::2].to_file("outlines.gpkg")
    tracks(110)[1::2].to_file("other-outlines.gpkg")
    names = follow(examples("docs/runout.md"))
    assert names["run"].contents.facts["runout"]["parameters"]["distance"] == 160
    assert lsscloud.open_run("fitted").contents.facts["runout"]["fitted_to"] == 6
