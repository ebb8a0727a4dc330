import gc
import json

import numpy as np
import pandas as pd
import pytest
import shapely
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.features import rasterize
from scipy.ndimage import binary_dilation

import lsscloud
from lsscloud.pipeline.plan import Plan
from tests.hydrology import twins
from tests.terrains import as_dem, hills

SCORE = "susceptibility_morphometric"


def assert_same_bits(one, other):
    assert list(one.cube) == list(other.cube)
    for name in one.cube:
        assert one.cube[name].values.tobytes() == other.cube[name].values.tobytes(), name
    for name in ("slope_units.parquet", "quicklook.png"):
        with open(f"{one.url}/{name}", "rb") as first, open(f"{other.url}/{name}", "rb") as second:
            assert first.read() == second.read(), name


@pytest.fixture(scope="module")
def coast():
    """Made-up mountains of 2,000 km², large enough for nested basins, with a sea and plateaus."""
    z = np.round(hills(210, 240, relief=6000) / 20) * 20
    return as_dem(np.where(z < 1800, np.nan, z), 200.0)


@pytest.fixture(scope="module")
def run(coast):
    return lsscloud.map_susceptibility(coast, layers="all")


@settings(max_examples=12)
@given(twins.hard_terrain(), st.integers(5, 20), st.sampled_from(["catchments", "half-basins"]))
def test_the_chunk_changes_no_bit(z, chunk, units):
    options = {"layers": "all", "stream_area": 2500, "stream_buffer": 15, "units": units}
    runs = (lsscloud.map_susceptibility(as_dem(z), chunk=c, **options) for c in (chunk, 64))
    assert_same_bits(*runs)


def test_the_chunk_changes_no_bit_with_nested_basins_and_sampled_bins(coast, run):
    facts = run.item["properties"]["lsscloud:models"]["morphometric"]
    assert len(facts["domains_by_level"]) == 3
    assert facts["hillslope_cells"] > 2**14
    assert_same_bits(run, lsscloud.map_susceptibility(coast.chunk(50), layers="all", chunk=37))


def test_further_layers_change_no_score(coast, run):
    plain = lsscloud.map_susceptibility(coast)
    assert plain.cube[SCORE].values.tobytes() == run.cube[SCORE].values.tobytes()
    assert ((run.cube.upslope_slope > 0) & (run.cube.upslope_slope < 15)).any()


def test_a_cluster_of_processes_gives_the_same_bits_as_threads(coast, run):
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        assert_same_bits(run, lsscloud.map_susceptibility(coast.chunk(50), layers="all", chunk=90))


def test_unit_polygons_are_valid_and_tile_the_land(run):
    units, ids = run.units, run.cube.slope_unit.values
    assert units.is_valid.all()
    assert shapely.coverage_is_valid(shapely.segmentize(units.geometry.values, 200))
    shapes = zip(units.geometry, units.slope_unit, strict=True)
    np.testing.assert_array_equal(rasterize(shapes, ids.shape, transform=run.grid.transform), ids)
    np.testing.assert_allclose(units.area, units.area_m2)
    np.testing.assert_array_equal(ids > 0, run.cube.elevation.notnull())


def test_the_table_agrees_with_the_cube(run):
    cube = run.cube.drop_vars("spatial_ref").compute()
    missing = np.pad(cube.elevation.isnull(), 1, constant_values=True)
    cube["edge"] = ("y", "x"), binary_dilation(missing, np.ones((3, 3)))[1:-1, 1:-1]
    groups = cube.to_dataframe().query("slope_unit > 0").groupby("slope_unit")
    expected = pd.DataFrame(
        {
            "mean_slope": groups.slope.mean(),
            "assessed_fraction": groups[SCORE].count() / groups.size(),
            "truncated": groups.edge.any(),
            SCORE: groups[SCORE].max(),
        }
    )
    assert expected[SCORE].isna().any()
    table = pd.DataFrame(run.units.set_index("slope_unit")[expected.columns])
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-4)
    np.testing.assert_array_equal(table[SCORE], expected[SCORE])


def test_a_lazy_cube_outlives_its_run():
    dem = as_dem(hills(30, 30))
    cube = lsscloud.map_susceptibility(dem).cube
    gc.collect()
    np.testing.assert_array_equal(cube.elevation, dem)


def test_a_published_run_opens_whole_and_a_newer_format_is_refused(run, tmp_path):
    assert_same_bits(run, run.publish(tmp_path / "run"))
    item = json.loads((tmp_path / "run/item.json").read_text())
    item["properties"]["lsscloud:format_version"] = 3
    (tmp_path / "run/item.json").write_text(json.dumps(item))
    with pytest.raises(lsscloud.InputError, match="format version 3"):
        lsscloud.open_run(tmp_path / "run")


def test_the_fingerprint_follows_content_and_parameters_but_not_computing(tmp_path):
    dem, streams = lsscloud.open_dem(as_dem(hills(20, 20))), tmp_path / "streams.shp"
    for suffix in (".shp", ".dbf"):
        streams.with_suffix(suffix).write_text("one")

    def fingerprint(source=dem, **options):
        return Plan.of(source, {"streams": streams} | options).fingerprint

    first = fingerprint()
    assert first == fingerprint(chunk=7, workers=1)
    assert first != fingerprint(min_slope=16)
    assert first != fingerprint(dem.copy(data=dem.values * 2))
    streams.with_suffix(".dbf").write_text("other")
    assert first != fingerprint()


def test_a_misspelt_option_is_named_with_the_nearest():
    with pytest.raises(lsscloud.InputError, match=r"stream_bufer.*stream_buffer"):
        lsscloud.map_susceptibility(as_dem(hills(9, 9)), stream_bufer=3)
