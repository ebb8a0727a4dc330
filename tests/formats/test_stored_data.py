"""Each archive holds a run, models and a pipeline file of one format version, on made-up hills.

The release that brought the version wrote them. They are never written again.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import lsscloud


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def test_an_old_run_opens_whole(stored):
    run = lsscloud.open_run(stored / "run")
    units = run.units.set_index("slope_unit")
    assert len(units) == run.summary["slope_units"]
    for kind in run.class_breaks:
        name = f"susceptibility_{kind}"
        highest = run.cube[[name, "slope_unit"]].to_dataframe().groupby("slope_unit")[name].max()
        np.testing.assert_array_equal(units[name], highest)
    summary = lsscloud.summarize(run, units[["geometry"]])
    np.testing.assert_array_equal(summary["forest_max"], units["susceptibility_forest"])
    assert all(map(Path.exists, map(Path, lsscloud.export(run, stored / "gis"))))


@pytest.mark.parametrize("routes_as_then", [True, False])
def test_an_old_pipeline_with_old_models_gives_the_old_scores(stored, monkeypatch, routes_as_then):
    """Version 1 routed closed basins over their fill, as its trained models still are."""
    is_first = lsscloud.open_run(stored / "run").item["properties"]["lsscloud:format_version"] == 1
    follows_surface = is_first != routes_as_then
    monkeypatch.setattr("lsscloud.hydrology.routing.FOLLOW_SURFACE", follows_surface)
    (area,) = lsscloud.run_pipeline(stored / "pipeline.toml")["areas"]
    new, old = lsscloud.open_run(area["run"]).cube, lsscloud.open_run(stored / "run").cube
    trained = [name for name in old if name.endswith(("forest", "logistic", "relief"))]
    trained = [name for name in trained if not name.startswith("class_")]
    assert len(old) > 10
    assert len(trained) == 9
    for name in old if routes_as_then else trained:
        np.testing.assert_allclose(new[name], old[name], atol=1e-6, err_msg=name)
