"""`evaluate` on any map, with no score that it cannot stand behind."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import rioxarray  # noqa: F401
import shapely
from sklearn.metrics import roc_auc_score

import lsscloud
from lsscloud import InputError
from lsscloud.models.trained.training_landslides import mapped
from tests.models.made_up import SMALL
from tests.runs import DEM, GRID, MAPPED, forest, landslides, layer, made_up_run, points

make_map = partial(lsscloud.map_susceptibility, runout="none")
INVENTORY = points(*landslides())


def evaluate(scored, inventory=INVENTORY, **options):
    return lsscloud.evaluate(scored, inventory, mapped_area=MAPPED, **options)


@pytest.fixture(scope="module")
def slope():
    return lsscloud.terrain_variables(DEM, "slope").slope.load()


def test_training_landslides_come_from_the_model_file(tmp_path, monkeypatch):
    forest().save(tmp_path / "models" / "a.model")
    models = [f"{name}={tmp_path}/models/a.model" for name in ("wet", "dry")]
    run = make_map(DEM, tmp_path / "run", model=models).url
    monkeypatch.delitem(mapped, forest().digest)  # as in another process
    held_out = evaluate(run)
    assert held_out.table().landslides.to_dict() == {"wet": 100, "dry": 100, "slope": 160}
    assert [held_out["comparisons"][0][side] for side in ("first", "second")] == ["wet", "dry"]

    (tmp_path / "models" / "a.model").rename(tmp_path / "b.model")
    other = lsscloud.train(DEM, INVENTORY, tmp_path / "a.model", kind="slope-relief")
    unchecked = evaluate(run)
    assert list(unchecked.table().index) == list(unchecked.table("units").index) == ["slope"]
    assert unchecked["models"]["wet"]["classes"]["landslides"] is None
    assert "--model" in str(unchecked)
    assert evaluate(run, model=tmp_path / "b.model") == held_out
    assert evaluate(run, independent=True).table().landslides["wet"] == 160
    with pytest.raises(InputError, match="none of those"):
        evaluate(run, model=other)


def test_a_model_in_memory_is_still_known_once_a_file_of_it_is_gone(tmp_path):
    run = make_map(DEM, model=forest())
    forest().save(tmp_path / "a.model")
    make_map(DEM, model=tmp_path / "a.model")
    (tmp_path / "a.model").unlink()
    assert evaluate(run)["models"]["forest"]["training_landslides"] == 60


def test_a_run_of_format_1_needs_no_model_file(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "version-1.zip", tmp_path)
    for file in tmp_path.glob("*.model"):
        file.unlink()
    run = lsscloud.open_run(tmp_path / "run")
    result = lsscloud.evaluate(run, run.units.representative_point())
    assert result["models"]["forest"]["training_landslides"] is not None


@pytest.mark.parametrize(
    ("columns", "crs", "seen"),
    [
        (["lon", "lat"], 4326, 160),
        (["x", "y"], 32633, 160),
        (["x", "y"], 3857, None),
        ([], 4326, None),
    ],
)
def test_a_table_of_random_labels_shows_no_skill(slope, columns, crs, seen):
    rows, across = np.hstack([landslides(), np.add(landslides(), [[0], [2]])])
    table = points(rows, across).to_crs(crs).get_coordinates().iloc[:, : len(columns)]
    table = table.set_axis(columns, axis=1).assign(slope=slope.values[rows, across])
    model = lsscloud.fit(table.assign(landslide=np.arange(320) < 160), cell_size=11, **SMALL)
    model.summary["cell_size_m"] = [GRID.dx, GRID.dy]
    entry = evaluate(make_map(DEM, model=model))["models"]["forest"]
    assert (entry["training_landslides"], entry["cells"], entry["units"]) == (seen, None, None)


def test_a_training_landslide_is_known_by_its_outline():
    outlines = points(*landslides()[:, :60:4]).buffer(45)
    assert evaluate(made_up_run(), outlines)["models"]["forest"]["training_landslides"] == 15


def test_a_models_own_arrays_are_not_scored_on_its_training_landslides():
    expected = evaluate(made_up_run())["models"]["forest"]["cells"]
    predicted = forest().predict(lsscloud.terrain_variables(DEM, forest().variables))
    for array in (predicted, made_up_run().cube.susceptibility_forest):
        found = evaluate(array, dem=DEM)["models"]["forest"]["cells"]
        assert (found["landslides"], found["auc"]) == (100, pytest.approx(expected["auc"]))


@pytest.mark.parametrize("change", [lambda s: 100 * s - 4000, lambda s: (s // 12).clip(0, 4) + 1])
def test_anybodys_raster_is_scored(slope, change, tmp_path):
    scores, failed = change(slope), np.zeros(GRID.shape, bool)
    scores.rio.write_crs(GRID.crs).rio.to_raster(tmp_path / "official.tif")
    failed[*landslides()] = True
    mapped_land = np.isfinite(scores.values) & (np.arange(GRID.width) < 130)
    expected = roc_auc_score(failed[mapped_land], scores.values[mapped_land])
    alone, beside = (evaluate(tmp_path / "official.tif", dem=dem) for dem in (None, DEM))
    assert [one.table().auc["map"] for one in (alone, beside)] == pytest.approx([expected] * 2)
    assert list(alone["models"]) == ["map"]
    assert "--dem" in str(alone)
    assert "slope alone: AUC" in str(beside)


def test_without_a_dem_an_outline_does_not_take_its_best_score():
    noise = DEM.copy(data=np.random.default_rng(0).random(GRID.shape, "f4"))
    assert evaluate(noise, INVENTORY.buffer(25)).table().auc["map"] == pytest.approx(0.5, abs=0.08)


def test_a_model_called_slope_is_the_yardstick():
    result = evaluate(make_map(DEM, model=["slope", forest()], stream_area=5000))
    assert list(result["models"]) == ["forest", "slope"]
    expected = evaluate(made_up_run())
    for on in ("cells", "units"):
        assert result.table(on).auc["slope"] == pytest.approx(expected.table(on).auc["slope"])
    assert sum(result["models"]["slope"]["classes"]["landslides"]) == 160


def test_few_landslides_or_scores_under_chance_give_no_verdict(slope):
    gentle = np.argwhere(slope.values[:, :130] < 6)[::3].T
    noisy = slope + np.random.default_rng(0).normal(0, 30, GRID.shape)
    for scores, cells, verdict in (
        (noisy, gentle, "chance"),
        (-slope, gentle[:, ::4][:, :8], "too few"),
    ):
        result = evaluate(scores.rio.write_crs(GRID.crs), points(*cells), dem=DEM)
        (test,) = result["comparisons"]
        assert test["difference"] > 0
        assert test["p"] < 0.05
        assert test["verdict"] == verdict
        assert "better" not in str(result)


def test_the_comparison_refuses_streams_that_have_changed(tmp_path):
    def write_stream(x):
        layer([shapely.LineString([(x, GRID.north), (x, GRID.bounds[1])])]).to_file(streams)

    streams = tmp_path / "streams.gpkg"
    write_stream(500_400)
    options = {"model": "morphometric", "streams": streams, "stream_area": 5000}
    run = make_map(DEM, tmp_path / "run", **options)
    assert "Morph-Unit" in evaluate(run, compare=True)["cross_validation"]["models"]
    write_stream(500_900)
    with pytest.raises(InputError, match=r"streams\.gpkg no longer gives"):
        evaluate(run, compare=True)
    streams.unlink()
    with pytest.raises(InputError, match=r"needs the run's input streams\.gpkg"):
        evaluate(run, compare=True)
