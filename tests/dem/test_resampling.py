import numpy as np
import pyproj
import pytest
import rioxarray
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import binary_fill_holes, map_coordinates

from lsscloud import open_dem
from lsscloud.dem.aligned import open_aligned, open_presence, window_of
from lsscloud.tiling.grid import Grid
from tests.rasters import SECOND, Waves, four_tiles, write_raster
from tests.terrains import as_dem, hills


def assert_true_to(waves, dem, degrees=0.5):
    known = dem.notnull().values
    assert known.mean() > 0.4
    assert (binary_fill_holes(known) == known).all()
    assert np.nanmax(waves.slope_error(dem)) < degrees


@pytest.mark.parametrize(
    ("longitude", "latitude", "south_dx", "north_dx"),
    [(10, 46, 1, 1), (10, 50, 1, 1.5), (-71, -50, 1.5, 1), (20, 70, 2, 3), (180, -17, 1, 1)],
)
def test_slope_is_true_across_copernicus_seams(longitude, latitude, south_dx, north_dx, tmp_path):
    waves, _ = four_tiles(tmp_path, longitude, latitude, south_dx * SECOND, north_dx * SECOND)
    aoi = longitude - 0.03, latitude - 0.03, (longitude + 180.03) % 360 - 180, latitude + 0.03
    dem = open_dem(tmp_path, aoi=aoi, margin=100)
    assert float(dem.x[1] - dem.x[0]) == 30
    assert dem.notnull().all()
    assert_true_to(waves, dem, 0.25)
    assert_true_to(waves, open_dem(tmp_path), 0.25)
    assert_true_to(waves, open_dem(tmp_path, resolution=60), 1)


@pytest.mark.parametrize("fine_side", [-1, 0])
def test_a_change_of_resolution_leaves_no_gap(fine_side, tmp_path):
    waves = Waves(43, 40.5)
    for side in (-1, 0):
        size = SECOND * (1 if side == fine_side else 3)
        waves.write_tile(tmp_path / f"{side}.tif", 43 + side * 0.05, 40.55, size, size)
    dem = open_dem(tmp_path, aoi=(42.98, 40.51, 43.02, 40.54), margin=0)
    assert dem.notnull().all()
    assert np.abs(dem - waves.on(dem)).max() < 3


def test_tiles_half_a_cell_apart_or_in_two_zones_join_smoothly(tmp_path):
    waves = Waves(12, 46)
    waves.write_tile(tmp_path / "offset/a.tif", 11.95, 46.05)
    waves.write(tmp_path / "offset/b.tif", Affine(SECOND, 0, 12, 0, -SECOND, 46.05), (180, 180))
    for epsg, west in ((32632, 729_000), (32633, 267_500)):
        transform = Affine(20, 0, west, 0, -20, 5_098_000)
        waves.write(tmp_path / f"zones/{epsg}.tif", transform, (150, 180), f"EPSG:{epsg}")
    for name in ("offset", "zones"):
        assert_true_to(waves, open_dem(tmp_path / name), 0.25)


def test_values_are_bilinear_at_exact_coordinates(tmp_path):
    transform = Affine(SECOND, 0, 12.9, 0, -SECOND, 67.1)
    cells = hills(300, 500)
    dem = open_dem(write_raster(tmp_path / "dem.tif", cells, transform, "EPSG:4326"))
    to_degrees = pyproj.Transformer.from_crs(dem.spatial_ref.crs_wkt, 4326, always_xy=True)
    columns, rows = ~transform @ to_degrees.transform(*np.meshgrid(dem.x, dem.y))
    expected = map_coordinates(cells, [rows - 0.5, columns - 0.5], order=1, cval=np.nan)
    assert np.nanmax(np.abs(dem.values - expected)) < 0.02
    inside = (rows > 0) & (rows < 300) & (columns > 0) & (columns < 500)
    assert (dem.notnull() != inside).sum() <= 2


@pytest.fixture(scope="module")
def patchwork(tmp_path_factory):
    """Three lattices in two CRSs, with voids."""
    folder = tmp_path_factory.mktemp("patchwork")
    four_tiles(folder, 10, 50, SECOND, 1.5 * SECOND, span=0.01)
    cells = hills(30, 30)
    cells[10:14, 5:20] = np.nan
    write_raster(
        folder / "lidar.tif", cells, Affine(20, 0, 571_700, 0, -20, 5_539_000), "EPSG:32632"
    )
    return folder


@settings(max_examples=12)
@given(st.integers(9, 70), st.sampled_from([{}, {"resolution": 70}, {"crs": 3035}]))
def test_chunk_size_changes_no_bit(patchwork, chunk, options):
    whole, tiled = open_dem(patchwork, **options), open_dem(patchwork, chunk=chunk, **options)
    assert max(tiled.chunks[0]) == min(chunk, tiled.shape[0])
    assert tiled.values.tobytes() == whole.values.tobytes()
    assert tiled.attrs == whole.attrs


def test_shrinking_averages():
    cells = hills(60, 90)
    dem = open_dem(as_dem(cells), resolution=30)
    np.testing.assert_allclose(dem, cells.reshape(20, 3, 30, 3).mean((1, 3)), rtol=1e-6)


def test_averaging_beside_a_coast_keeps_a_plane_flat():
    rows, columns = np.indices((60, 60))
    plane = np.where(rows + columns < 71, 100.0 + 4 * columns, np.nan)
    dem = open_dem(as_dem(plane), resolution=50)
    assert np.nanmax(np.abs(dem.values - (108 + 20 * np.arange(12)))) == 0


def test_a_sea_cliff_is_not_carried_below_the_sea(tmp_path):
    cells = np.tile(np.float32([100] * 20 + [2] + [np.nan] * 9), (40, 1))
    path = write_raster(
        tmp_path / "cliff.tif", cells, Affine(SECOND, 0, 9, 0, -SECOND, 1), "EPSG:4326"
    )
    assert open_dem(path).min() >= 2


@pytest.mark.parametrize(
    ("crs", "transform", "size"),
    [
        ("EPSG:3857", Affine(60, 0, 1_108_000, 0, -60, 8_405_000), 30),
        ("EPSG:32632", Affine(20, 0, 554_000, 0, -20, 6_653_000) @ Affine.rotation(20), 20),
        ("EPSG:4326", Affine(2 * SECOND, 0, 9.95, 0, SECOND, 59.98), 30),
    ],
    ids=["web mercator", "rotated", "south-up degrees"],
)
def test_grids_that_do_not_measure_metres_are_resampled(crs, transform, size, tmp_path):
    waves = Waves(10, 60)
    dem = open_dem(waves.write(tmp_path / "dem.tif", transform, (150, 150), crs))
    assert (Grid.of(dem).crs.to_epsg(), Grid.of(dem).dx) == (32632, size)
    assert_true_to(waves, dem)


@pytest.mark.parametrize("west", [-180, 0])
@pytest.mark.parametrize("aoi", [(179, 10, -179, 12), (-1, 10, 1, 12), (10, 88, 40, 89.5)])
def test_a_raster_of_the_globe_has_no_cut(west, aoi, tmp_path):
    cells = np.tile(1000 + 500 * np.sin(np.radians(west + np.arange(720) / 2 + 0.25)), (360, 1))
    path = write_raster(
        tmp_path / "globe.tif", cells, Affine(0.5, 0, west, 0, -0.5, 90), "EPSG:4326"
    )
    dem = open_dem(path, aoi=aoi, resolution=5000)
    to_degrees = pyproj.Transformer.from_crs(dem.spatial_ref.crs_wkt, 4326, always_xy=True)
    longitude, _ = to_degrees.transform(*np.meshgrid(dem.x, dem.y))
    assert max(dem.shape) < 60
    np.testing.assert_allclose(dem, 1000 + 500 * np.sin(np.radians(longitude)), atol=0.05)


def test_a_continent_gets_a_projection_that_is_true_to_scale(tmp_path):
    cells = np.ones((24, 58), "float32")
    path = write_raster(tmp_path / "wide.tif", cells, Affine(1, 0, -125, 0, -1, 49), "EPSG:4326")
    projection = pyproj.Proj(Grid.of(open_dem(path)).crs)
    factors = projection.get_factors([-125, -96, -67, -96], [49, 37, 25, 25])
    np.testing.assert_allclose([factors.parallel_scale, factors.meridional_scale], 1, atol=0.02)


@pytest.mark.parametrize("chunk", [37, 500])
def test_categories_come_exactly_from_the_cell_that_holds_the_centre(chunk, tmp_path):
    codes = 10**15 + np.arange(200 * 300).reshape(200, 300)
    transform = Affine(SECOND, 0, 14.99, 0, -SECOND, 45.16)
    path = write_raster(tmp_path / "codes.tif", codes, transform, "EPSG:4326")
    grid = Grid.of(as_dem(np.zeros((150, 150)), dx=25))
    to_degrees = pyproj.Transformer.from_crs(grid.crs, 4326, always_xy=True)
    columns, rows = ~transform @ to_degrees.transform(*np.meshgrid(grid.x, grid.y))
    aligned = open_aligned(path, grid, chunk, what="layer", categorical=True).compute()
    assert (aligned.astype("int64") == codes[rows.astype(int), columns.astype(int)]).all()


def test_a_thin_line_in_a_finer_raster_survives():
    grid = Grid.of(as_dem(np.zeros((10, 10)), dx=50))
    line = np.zeros((50, 80))
    line[11] = 7
    present = open_presence(as_dem(line), grid, 4, what="layer").compute()
    assert present.sum() == present[2].sum() == 10
    assert window_of(as_dem(line), grid, what="layer") == (0, 0, 10, 16)


@pytest.mark.parametrize(
    ("tiles", "whole"),
    [("cop-glo30/tiles", "cop-glo30/dem.tif"), ("srtm-wenchuan/tiles", "srtm-wenchuan/dem.tif")],
)
def test_real_tiles_read_as_their_mosaic(tiles, whole, data):
    np.testing.assert_allclose(open_dem(data / tiles), open_dem(data / whole), atol=1e-3)


def test_real_projected_dems_keep_their_cells(data):
    for name in (
        "nc-coweeta/dem.tif",
        "swiss-vaud/dem.tif",
        "oregon-scottsburg/original/elev_scottsburg.flt",
    ):
        with rioxarray.open_rasterio(data / name, masked=True) as expected:
            dem = open_dem(data / name)
            np.testing.assert_array_equal(dem, expected[0])
            np.testing.assert_allclose(dem.x, expected.x, rtol=0, atol=1e-6)
