import csv

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from hypothesis import given
from hypothesis import strategies as st

import lsscloud
from lsscloud.cli import main
from tests.runs import GRID, layer, made_up_run, points

SHARES = ["very_low", "low", "moderate", "high", "very_high", "not_assessed"]


def random_lines(seed):
    """Some leave the map or cross its gap."""
    rng = np.random.default_rng(seed)
    starts = rng.uniform(GRID.bounds[:2], GRID.bounds[2:], (12, 1, 2))
    return shapely.linestrings(
        starts + rng.normal(0, 120, (12, 6, 2)).cumsum(axis=1) * (np.arange(6) > 0)[:, None]
    )


@given(st.integers(0, 999), st.integers(40, 220), st.sampled_from([0, 2, 45]))
def test_lines_and_polygons_agree_with_exactextract(seed, chunk, buffer):
    run, lines = made_up_run(), random_lines(seed)
    lines[0] = shapely.multilinestrings(lines[1:3])
    found = lsscloud.summarize(run, layer(lines), buffer=buffer, chunk=chunk)

    shapes = layer(shapely.buffer(lines, buffer) if buffer else lines)
    scores = run.rasters["susceptibility_morphometric"].read(GRID.window)
    very_high = (scores >= run.class_breaks["morphometric"][3]).astype("f4")
    outside = (run.rasters["applicability_forest"].read(GRID.window) == 0).astype("f4")

    def peer(values, operations):
        source = NumPyRasterSource(np.ma.masked_invalid(values), *GRID.bounds)
        return exact_extract(source, shapes, operations, output="pandas")

    expected = peer(scores, ["max", "mean", "count"])
    whole = shapes.area / GRID.cell_area_m2 if buffer else shapes.length
    pairs = {
        "morphometric_max": expected["max"],
        "morphometric_mean": expected["mean"],
        "morphometric_share_not_assessed": 1 - expected["count"] / whole,
        "morphometric_share_very_high": peer(very_high, ["sum"])["sum"] / whole,
        "forest_share_outside_applicability": peer(outside, ["sum"])["sum"] / whole,
    }
    for name, values in pairs.items():
        np.testing.assert_allclose(found[name], values.astype(float), atol=2e-6, err_msg=name)
    shares = found[[f"forest_share_{name}" for name in SHARES]]
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-6)


def test_slope_units_get_the_maximum_that_their_table_has():
    units = made_up_run().units
    found = lsscloud.summarize(made_up_run(), units, chunk=50)
    for kind in ("morphometric", "forest"):
        np.testing.assert_array_equal(found[f"{kind}_max"], units[f"susceptibility_{kind}"])


def test_a_point_takes_its_cell_and_one_off_the_land_is_not_assessed():
    places = pd.concat([points([7, 140], [9, 3]).geometry, points([7], [9]).translate(-5e4)])
    found = lsscloud.summarize(made_up_run(), places.to_crs(4326))
    assert found.crs == 4326
    assert found["forest_mean"].iloc[0] == made_up_run().cube.susceptibility_forest[7, 9]
    assert found["forest_max"].iloc[1:].isna().all()
    assert found["forest_max_class"].tolist()[1:] == ["not assessed"] * 2
    assert found["forest_share_not_assessed"].tolist() == [0, 1, 1]


@pytest.mark.parametrize("suffix", ["parquet", "gpkg"])
def test_the_users_attributes_come_back_in_the_file(tmp_path, suffix):
    roads = layer(random_lines(1)[:2], fid=["a", "a"], forest_max=[7, 8])
    found = lsscloud.summarize(made_up_run(), roads, out := tmp_path / f"roads.{suffix}")
    saved = gpd.read_parquet(out) if suffix == "parquet" else gpd.read_file(out)
    assert (saved["fid"].tolist(), saved["forest_max_input"].tolist()) == (["a", "a"], [7, 8])
    assert saved["forest_mean"].equals(found["forest_mean"])
    assert saved.geometry.geom_equals(roads.geometry).all()


def test_a_formula_stays_text_and_a_code_keeps_its_zeros_in_a_csv(tmp_path, capsys):
    columns = {
        "name": ["=1+1", "@SUM(A1)", "A-road"],
        "=sum": [-1.5, 2, 3],
        "code": ["007", "10", "11"],
    }
    points([5, 6, 7], [5, 6, 7]).get_coordinates().assign(**columns).to_csv(tmp_path / "in.csv")
    main(["summarize", made_up_run().url, f"{tmp_path}/in.csv", f"{tmp_path}/out.csv"])
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["name"] for row in rows] == ["'=1+1", "'@SUM(A1)", "A-road"]
    assert (rows[0]["'=sum"], rows[0]["code"]) == ("-1.5", "007")
    assert "Summarised 3 features" in capsys.readouterr().out


def test_a_bad_request_leaves_an_earlier_file_alone(tmp_path):
    (out := tmp_path / "out.csv").write_text("mine")
    with pytest.raises(lsscloud.LsscloudError, match="--overwrite"):
        lsscloud.summarize(made_up_run(), points([1], [1]), out)
    with pytest.raises(lsscloud.InputError, match="nothing inside the area"):
        lsscloud.summarize(made_up_run(), points([1], [1]).translate(5e4), out, overwrite=True)
    with pytest.raises(lsscloud.InputError, match="End it in"):
        lsscloud.summarize(made_up_run(), points([1], [1]), tmp_path / "out.doc")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_mixed_collections_and_far_features_get_a_row():
    square = points([60], [90]).buffer(40, cap_style="square").iloc[0]
    mixed = shapely.GeometryCollection([square, random_lines(0)[0]])
    features = layer([square, mixed]).to_crs(4326)
    features.loc[2, "geometry"] = shapely.box(104, 0, 106, 1)
    found = lsscloud.summarize(made_up_run(), features.set_crs(4326))
    assert found["forest_mean"][0] == found["forest_mean"][1]
    assert found["forest_share_not_assessed"].tolist() == [0, 0, 1]
