import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rioxarray  # noqa: F401
import shapely
from scipy.spatial.distance import cdist

import lsscloud
from lsscloud import InputError
from lsscloud.cli import main
from lsscloud.models.trained.training_landslides import training_points
from lsscloud.tiling.grid import Grid
from lsscloud.workflow import training
from tests.models.made_up import SMALL, landslides
from tests.terrains import as_dem, hills

WEST = shapely.box(500_000, 4_999_000, 500_600, 5_000_000)


@pytest.fixture(scope="module")
def dem():
    return as_dem(hills(100, 110))


@pytest.fixture(scope="module")
def files(dem, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    dem.rio.to_raster(folder / "dem.tif")
    landslides(dem).to_file(folder / "slides.gpkg")
    gpd.GeoSeries([WEST], crs=32633).to_file(folder / "west.gpkg")
    return folder


def test_the_command_saves_a_skilful_model_and_its_samples(dem, files, tmp_path, capsys):
    inputs = [
        "train",
        str(files / "dem.tif"),
        str(files / "slides.gpkg"),
        str(tmp_path / "a.model"),
    ]
    main([*inputs, "--trees", "30", "--variables", "woodard", "--seed", "3", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["skill"]["validation"] == "spatial"
    assert result["skill"]["auc"] > 0.75
    assert lsscloud.open_model(result["model"]).summary["cell_size_m"] == [10, 10]

    samples = pd.read_parquet(result["samples"])
    slope = lsscloud.terrain_variables(dem, "slope").slope.to_series()
    np.testing.assert_array_equal(samples.slope, slope[zip(samples.y, samples.x, strict=True)])
    assert lsscloud.fit(samples, kind="logistic").summary["cell_size_m"] == [10, 10]
    with pytest.raises(SystemExit, match="4"):
        main(inputs)
    assert "--overwrite" in capsys.readouterr().err


def test_absences_come_from_mapped_ground_clear_of_landslides(dem, files):
    options = SMALL | {"mapped_area": files / "west.gpkg", "variables": "woodard"}
    model = lsscloud.train(dem, landslides(dem), **options)
    stable, slid = (rows[["x", "y"]] for _, rows in model.samples.groupby("landslide"))
    assert len(stable) == 5 * len(slid)
    assert model.samples.x.max() < 500_600
    assert cdist(stable, slid).min() > 30
    np.testing.assert_array_equal(training_points(model.summary, Grid.of(dem)), slid)


def test_training_does_not_depend_on_chunks(dem):
    whole, tiled = (lsscloud.train(dem, landslides(dem), chunk=n, **SMALL) for n in (200, 37))
    assert whole.digest == tiled.digest


def test_a_weighted_sample_stands_for_all_the_ground(dem, monkeypatch):
    options = {"kind": "logistic", "sampling": "all"}
    ground = lsscloud.train(dem, landslides(dem), **options).summary["sample"]["absences"]
    monkeypatch.setattr(training, "MOST_ABSENCES", 2000)
    model = lsscloud.train(dem, landslides(dem), **options)
    stable, slid = (model.predict(rows) for _, rows in model.samples.groupby("landslide"))
    assert stable.size == 2000 < ground / 2
    # At the maximum likelihood, the scores of all the ground add up to its landslides.
    assert ground * stable.mean() + slid.sum() == pytest.approx(slid.size, rel=1e-4)


def test_slope_alone_is_reported_though_it_is_no_variable(dem):
    model = lsscloud.train(dem, landslides(dem), kind="logistic", variables="northness")
    assert model.variables == ["northness"]
    assert model.skill["slope_auc"] > 0.8 > model.skill["auc"]
    assert "does not beat" in repr(model)


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (6, {}, "too few landslides to train on: 6"),
        (20, {"folds": 30}, "for 30 folds"),
        (50, {"by": "unit"}, "--kind logistic"),
        (50, {"by": "unit", "kind": "logistic"}, "too few .*slope units"),
        (50, {"kind": "slope-relief", "variables": "woodard"}, "takes two variables"),
    ],
)
def test_what_cannot_be_trained_is_refused_by_its_cause(dem, count, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        lsscloud.train(dem, landslides(dem, count), tmp_path / "a.model", **options)
    assert not list(tmp_path.iterdir())


def test_a_forest_beats_slope_on_real_landslides(data):
    area = data / "ecuador-rbsf"
    options = {"mapped_area": area / "study_area.gpkg", "trees": 100, "split_variables": 5}
    skill = lsscloud.train(area / "dem.tif", area / "landslides.gpkg", **options).skill
    assert skill["auc"] > skill["slope_auc"] + 0.03
