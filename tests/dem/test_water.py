import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.water import measure
from lsscloud.dem.opening import open_ground
from lsscloud.dem.water import find_waters
from lsscloud.dem.water_rules import LAKE, LAND, SEA
from lsscloud.errors import InputError
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.reading import DemOptions
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.passes import workspace
from lsscloud.workflow.terrain import write_terrain
from tests.terrains import as_dem, hills

ROWS, COLUMNS = np.indices((80, 80))
RADIUS = np.hypot(ROWS - 40, COLUMNS - 40)
ROUGH = hills(80, 80, relief=20) - 100


def found(z, source="auto", chunk=32, is_resampled=False, **place):
    """The kinds and the elevation of made-up ground in cells of 30 m."""
    dem = as_dem(z, 30.0, **place)
    with workspace(Grid.of(dem), ComputeOptions(chunk=chunk), in_memory=True) as work:
        waters = find_waters(work, work.ingest("dem", dem.values, np.nan), source, is_resampled)
    kinds = waters.kinds.read(work.grid.window) if waters.kinds else np.zeros(z.shape, int)
    return kinds, waters.elevation.read(work.grid.window)


def test_a_sea_of_several_levels_is_sea_with_its_foreshore():
    sheets = np.where(ROWS < 40, -1.4, -1.7)
    z = np.maximum(sheets, 0.5 * (COLUMNS - 40) + ROUGH / 100)
    kinds, elevation = found(z)
    np.testing.assert_array_equal(kinds, SEA * (z <= 0))
    np.testing.assert_array_equal(elevation, z.astype("float32"))


def test_a_lake_is_water_also_where_the_edge_cuts_it():
    z = np.maximum(412.3, 320 + 5 * RADIUS + ROUGH)
    z += np.random.default_rng(0).uniform(0, 3, z.shape) * (z > 412.3)
    for part in (np.s_[:], np.s_[:40], np.s_[:40, :40]):
        np.testing.assert_array_equal(found(z[part])[0], LAKE * (z[part] == 412.3))


@pytest.mark.parametrize(
    "z",
    [
        np.zeros(ROWS.shape),
        3.0 * COLUMNS,
        np.maximum(100, 10.0 * COLUMNS - 300),
        np.maximum(100, 400 - 15 * RADIUS),
        np.minimum(300, 500 - 10 * RADIUS),
        np.round(40 + 0.05 * np.maximum(RADIUS - 15, 0) ** 2),
        np.where(ROWS < 60, 200, 260 - ROWS) + 9.0 * np.maximum(abs(COLUMNS - 40) - 15, 0),
        200 + 9.0 * np.maximum(abs(COLUMNS - 40) - 8, 0),
    ],
    ids=[
        "flat",
        "plane",
        "plain",
        "cone",
        "plateau",
        "floor from contours",
        "valley step",
        "valley",
    ],
)
def test_level_ground_is_land(z):
    assert not found(z)[0].any()


def test_a_british_sheet_has_its_sea_at_a_low_tide_of_whole_metres():
    z = np.maximum(-2, 3.0 * (COLUMNS - 60) - 2)
    kinds, _ = found(z, epsg=27700, west=130_000, north=830_000)
    np.testing.assert_array_equal(kinds, SEA * (z == -2))


def test_level_polders_are_land_with_no_sea_in_sight():
    assert not found(np.maximum(-2, 3.0 * (COLUMNS - 60) - 2))[0].any()
    assert not found(np.round(-2 + ROUGH / 20 + np.maximum(COLUMNS - 60, 0)))[0].any()


@pytest.mark.parametrize(
    "polder", [-2 + 0 * ROUGH, -1.5 + 0 * ROUGH, -4.5 + 0 * ROUGH, -5 + ROUGH / 10]
)
def test_a_polder_is_land_beside_the_sea(polder):
    z = np.select([COLUMNS < 30, COLUMNS < 32, COLUMNS < 70], [0, 5, polder], COLUMNS - 69)
    np.testing.assert_array_equal(found(z)[0], SEA * (COLUMNS < 30))


def test_a_polder_is_land_where_its_dike_does_not_show():
    z = np.where(COLUMNS < 30, 0, -5 + ROUGH / 10)
    np.testing.assert_array_equal(found(z)[0], SEA * (COLUMNS < 30))


def test_the_shores_of_an_inland_sea_are_land():
    z = np.maximum(-430, 12 * (COLUMNS - 20) - 430 + ROUGH)
    kinds, elevation = found(z)
    np.testing.assert_array_equal(kinds, LAKE * (z == -430))
    assert not np.isnan(elevation).any()


def test_deep_ground_is_land_by_the_jordan_and_in_a_mine():
    west, north = pyproj.Transformer.from_crs(4326, 32636, always_xy=True).transform(35.5, 32.0)
    assert not found(6 * COLUMNS - 350 + ROUGH, epsg=32636, west=west, north=north)[0].any()
    assert not found(8 * RADIUS - 250 + ROUGH)[0].any()


def test_sea_floor_is_asked_about_and_then_has_no_elevation():
    z = np.where(COLUMNS < 40, -300, 50) + ROUGH
    with pytest.raises(InputError, match=r"Is that low ground sea\? If so, give --water sea-floor"):
        found(z)
    kinds, elevation = found(z, "sea-floor")
    np.testing.assert_array_equal(kinds, SEA * (COLUMNS < 40))
    np.testing.assert_array_equal(np.isnan(elevation), COLUMNS < 40)
    assert not found(z, "none")[0].any()


@pytest.mark.parametrize(
    ("height", "collar"), [(900, 0), (40, 0), (900, -99), (900, 255), (40, 255)]
)
def test_a_collar_is_refused_with_its_value(height, collar):
    with pytest.raises(InputError, match=f"--nodata {collar}\\."):
        found(np.where(RADIUS < 30, height + ROUGH, collar))


@pytest.mark.parametrize("chunk", [7, 100])
@pytest.mark.parametrize(
    ("height", "collar"),
    [
        (900, COLUMNS == 0),
        (40, ROWS > 77),
        (900, (ROWS % 30 == 9) & (COLUMNS % 30 == 9)),
        (40, abs(ROWS - 40) + abs(COLUMNS - 40) > 60),
    ],
    ids=["one column", "two rows", "specks", "wedges"],
)
def test_zeros_of_any_shape_are_refused(height, collar, chunk):
    with pytest.raises(InputError, match="--nodata 0"):
        found(np.where(collar, 0, height + ROUGH), chunk=chunk)


def test_terrain_refuses_a_collar_too(tmp_path):
    dem = as_dem(np.where(RADIUS < 30, 900 + ROUGH, 0), 30.0)
    with pytest.raises(InputError, match="--nodata 0"):
        write_terrain(dem, tmp_path / "t.zarr", variables=["slope"])
    write_terrain(dem, tmp_path / "t.zarr", variables=["slope"], nodata=0)


def test_a_small_bay_with_bathymetry_is_asked_about():
    with pytest.raises(InputError, match="--water sea-floor"):
        found(6.0 * (ROWS + COLUMNS - 25))


def test_the_deepest_sea_floor_is_sea_too():
    z = np.where(COLUMNS < 40, 100 * (COLUMNS - 40), 50 + ROUGH)
    z[5, 60] = -9999
    dem = open_ground(as_dem(z, 30.0), DemOptions(), None, "sea-floor")
    kinds, elevation = found(dem.values, "sea-floor")
    np.testing.assert_array_equal(kinds, SEA * (COLUMNS < 40))
    np.testing.assert_array_equal(np.isnan(elevation), z < 0)


def test_a_collar_that_joins_the_sea_is_refused_too():
    z = np.where(RADIUS < 30, np.maximum(0, 15 * (COLUMNS - 30) + ROUGH), 0)
    with pytest.raises(InputError, match="--nodata 0"):
        found(z)
    np.testing.assert_array_equal(found(z, "sea-floor")[0], SEA * (z == 0))


def test_sea_cliffs_and_steep_islands_are_no_collar():
    for z in (np.where(COLUMNS < 30, 0, 60 + ROUGH), np.maximum(0, 25 * (30 - RADIUS))):
        np.testing.assert_array_equal(found(z)[0], SEA * (z == 0))


def test_a_resampled_shore_lies_where_the_source_had_it():
    # The source's cells are 0, 0, 10, 20 ..., and each row is shifted a little further.
    shift = (ROWS + 0.5) / 80
    z = 10 * np.maximum(COLUMNS - 30 + shift, 0)
    is_sea = found(z, is_resampled=True)[0] == SEA
    assert (is_sea != (np.round(COLUMNS + shift) <= 30)).sum() <= 2


def test_the_users_polygons_or_mask_are_the_water():
    z = np.where(COLUMNS < 20, -60, 30) + ROUGH
    dem = as_dem(z, 30.0)
    west, _, _, north = Grid.of(dem).bounds
    boxes = [(0, -2400, 600, 0), (1200, -900, 1500, -300)]
    shapes = [shapely.box(*np.add(box, (west, north) * 2)) for box in boxes]
    expected = np.where(COLUMNS < 20, SEA, LAND)
    expected[10:30, 40:50] = LAKE
    polygons = gpd.GeoDataFrame(geometry=shapes, crs=32633).to_crs(4326)
    for source in (polygons, as_dem(expected > 0, 30.0)):
        kinds, elevation = found(z, source)
        np.testing.assert_array_equal(kinds, expected)
        np.testing.assert_array_equal(np.isnan(elevation), COLUMNS < 20)
    with pytest.raises(InputError, match="no polygon within the DEM"):
        found(z, polygons.translate(1, 1))


@given(st.integers(0, 999), st.integers(3, 40), st.booleans(), st.sampled_from([0, -1.3]))
def test_any_chunk_finds_the_same_water(seed, chunk, is_resampled, tide):
    z = hills(60, 70, seed, 400) - 220
    z = np.where((z > 60) & (z < 130), 60, np.maximum(z, tide))
    z[np.random.default_rng(seed).random(z.shape) < 0.002] = np.nan
    whole, tiled = (found(z, "sea-floor", size, is_resampled)[0] for size in (100, chunk))
    np.testing.assert_array_equal(tiled, whole)


@pytest.mark.parametrize(
    ("area", "most_above_5_m"),
    [
        ("china-hongkong", 3),
        ("newzealand-waitakere", 1),
        ("srilanka-central", 0.5),
        ("swiss-vaud", 0.5),
    ],
)
def test_real_seas_are_found_and_real_valley_floors_are_not(data, area, most_above_5_m):
    percent = measure(data / area / "dem.tif")
    assert percent.get("sea found", 100) > 98
    assert percent["water above 5 m"] < most_above_5_m
