"""What a trained model remembers, keeps to itself, and refuses."""

import re
import shutil
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rioxarray  # noqa: F401
import shapely
from scipy.stats import t as student

import lsscloud
from lsscloud import InputError
from lsscloud.errors import DestinationError
from lsscloud.models.trained.remembered_layers import remember
from lsscloud.terrain.declarations import Declaration
from tests.models.made_up import SMALL, landslides, table
from tests.runs import layer
from tests.terrains import as_dem, hills

make_map = partial(lsscloud.map_susceptibility, runout="none")
DEM = as_dem(hills(70, 83))
LOGISTIC = {"kind": "logistic", "folds": 2}


def scores(run, name="logistic"):
    return run.cube[f"susceptibility_{name}"].values


def test_a_run_holds_no_position_sample_or_folder(tmp_path):
    DEM.rio.to_raster(tmp_path / "dem.tif")
    DEM.rio.to_raster(tmp_path / "rain.tif")
    landslides(DEM).to_file(tmp_path / "slides.gpkg")
    inputs = (tmp_path / name for name in ("dem.tif", "slides.gpkg", "a.model"))
    options = {"variables": "slope", "continuous": str(tmp_path / "rain.tif")}
    packed = lsscloud.train(*inputs, **options, **LOGISTIC).summary["training_landslides"]["xy"]
    make_map(DEM, tmp_path / "run", model=tmp_path / "a.model")
    for file in filter(Path.is_file, (tmp_path / "run").rglob("*")):
        for secret in (packed[:40], "training_landslides", tmp_path.name):
            assert secret.encode() not in file.read_bytes(), file


def test_an_old_model_is_published_without_its_positions_or_folders(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "formats" / "version-1.zip") as archive:
        model = lsscloud.open_model(archive.extract("forest.model", tmp_path))
    model.summary["sources"]["inventory"]["source"] = "/home/me/my clients/slides.gpkg"
    model.summary["sources"]["dem"]["files"] = ["my clients/dem.tif", "https://TOKEN@host/a.tif"]
    assert not re.search("training_landslides|clients|TOKEN", repr(model.provenance()))


def test_layers_are_remembered_when_the_folder_moves(tmp_path, monkeypatch):
    (tmp_path / "old").mkdir()
    monkeypatch.chdir(tmp_path / "old")
    halves = [shapely.box(x, 4_999_000, x + 420, 5e6) for x in (500_000, 500_420)]
    layer(halves, rock=["shale", "chalk"]).to_file("geology.gpkg")
    layers = {"categories": "rock=geology.gpkg#rock", "distance_to": "geology.gpkg#rock=shale"}
    model = lsscloud.train(DEM, landslides(DEM), "models/a.model", **layers, **LOGISTIC)
    expected = scores(make_map(DEM, model=model, **layers))
    monkeypatch.chdir(tmp_path)
    shutil.move("old", "new")
    moved = make_map(DEM, model="new/models/a.model")
    np.testing.assert_array_equal(scores(moved), expected)

    elsewhere = DEM.assign_coords(x=DEM.x + 200_000)
    with pytest.raises(InputError, match=r"geology.*far from this map"):
        make_map(elsewhere, model="new/models/a.model")
    Path("new/geology.gpkg").unlink()
    with pytest.raises(InputError, match=r"geology\.gpkg has gone\. Add --distance-to"):
        make_map(DEM, model="new/models/a.model")


def test_a_layers_secret_is_not_remembered():
    signed = Declaration("continuous", "rain", "https://me:SECRET@host/rain.tif?sig=SECRET")
    assert remember(signed)["source"] == "https://host/rain.tif"


def test_two_models_keep_their_own_layers_of_one_name(tmp_path):
    models = {}
    for name, rain in (("wet", DEM), ("dry", DEM.copy(data=DEM.values[::-1]))):
        rain.rio.to_raster(tmp_path / f"{name}.tif")
        options = {"variables": "slope", "continuous": f"rain={tmp_path / name}.tif"}
        models[name] = lsscloud.train(DEM, landslides(DEM), **options, **LOGISTIC)
    both = make_map(DEM, model=models)
    for name, model in models.items():
        alone = make_map(DEM, model=model)
        np.testing.assert_array_equal(scores(both, name), scores(alone))


def test_a_map_takes_its_models_cell_size():
    model = lsscloud.train(DEM, landslides(DEM), resolution=20, **LOGISTIC)
    assert make_map(DEM, model=model).summary["cell_size_m"] == [20, 20]


def test_a_tables_model_maps_only_at_its_stated_cell_size():
    rows = table()[["slope", "landslide"]]
    for size, message in ((None, "cell_size=2"), (2, "trained at a cell size of 2 m")):
        with pytest.raises(InputError, match=message):
            make_map(DEM, model=lsscloud.fit(rows, cell_size=size, **LOGISTIC))


def test_units_unlike_those_of_training_are_refused():
    model = lsscloud.train(DEM, landslides(DEM, 40), by="unit", stream_area=3000, **LOGISTIC)
    for options in ({}, {"stream_area": 9000}, {"stream_area": 3000, "units": "half-basins"}):
        with pytest.raises(InputError, match="--stream-area 3000"):
            make_map(DEM, model=model, **options)


def test_water_gives_no_absences():
    coast = DEM.copy(data=np.where(DEM.x < 500_300, 0, DEM.values).astype("f4"))
    everywhere, sea = (layer([shapely.box(5e5, 4_999_000, x, 5e6)]) for x in (501_000, 500_300))
    options = {"mapped_area": everywhere, "water": sea, "sampling": "all"}
    assert lsscloud.train(coast, landslides(DEM), **options, **LOGISTIC).samples.x.min() > 500_300


def test_the_interval_of_a_cross_validated_score_spans_its_folds():
    rows, rng = table(6000), np.random.default_rng(1)
    rows["x"], rows["y"] = rng.uniform(0, 5, len(rows)), rng.uniform(0, 1, len(rows))
    rows.loc[rows.x < 2, "slope"] = rng.uniform(0, 50, (rows.x < 2).sum())
    skill = lsscloud.fit(rows, kind="logistic", variables="slope").skill
    folds = np.array(skill["fold_auc"])
    assert np.ptp(folds) > 0.25
    expected = student.interval(0.95, 4, skill["auc"], folds.std(ddof=1) / 5**0.5)
    assert (skill["auc_low"], skill["auc_high"]) == pytest.approx(expected)


def test_separation_is_flagged_and_coefficients_are_labelled(caplog):
    rows = table()
    assert "Separation" not in repr(lsscloud.fit(rows, **LOGISTIC))
    rows.loc[rows.index[~rows.landslide][:30], "rock"] = "gravel"
    model = lsscloud.fit(rows, **LOGISTIC)
    fitted = model.summary["fitted"]
    assert fitted["separated"] == ["rock = gravel"]
    assert "rock = gravel" in repr(model)
    assert "rock = gravel" in caplog.text
    assert list(fitted["coefficients"]["rock"]) == model.categories["rock"]
    parted = lsscloud.fit(table().eval("landslide = slope + 9 * noise > 25"), **LOGISTIC)
    assert parted.summary["fitted"]["separated"] == ["the variables together"]


@pytest.mark.parametrize(
    "options",
    [
        {"radii": "3", "variables": "slope"},
        {"stream_area": 5000, "variables": "slope"},
        {"absence_distance": 50, "absences": landslides(DEM, seed=1)},
        {"curve": "10,0.01"},
    ],
)
def test_an_option_that_nothing_uses_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", "-")):
        lsscloud.train(DEM, landslides(DEM), **options)


def test_a_categorical_column_that_is_no_variable_is_refused():
    with pytest.raises(InputError, match="--categorical"):
        lsscloud.fit(table(), variables="slope", categorical="rock")


def test_each_model_has_a_sample_table_of_its_own(tmp_path):
    lsscloud.fit(table(), **SMALL).save(tmp_path / "a.forest")
    model = lsscloud.fit(table(300), **LOGISTIC)
    model.save(tmp_path / "a.logistic")
    sizes = [len(pd.read_parquet(file)) for file in sorted(tmp_path.glob("*.samples.parquet"))]
    assert sizes == [400, 300]
    table().to_parquet(tmp_path / "b.samples.parquet")
    with pytest.raises(DestinationError, match="left alone"):
        model.save(tmp_path / "b.model", overwrite=True)
