import json
import os

import dask
import geopandas as gpd
import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray
import shapely
import stackstac
import xarray as xr
from affine import Affine
from odc.geo.geobox import GeoBox
from odc.geo.xr import wrap_xr
from rasterio.enums import ColorInterp

from lsscloud import open_dem
from lsscloud.errors import InputError, SourceError
from lsscloud.tiling.grid import Grid
from tests.rasters import four_tiles, stac_item, write_raster
from tests.terrains import as_dem, hills

CELLS = hills(40, 50)
NORTH_UP = Affine(10, 0, 500_000, 0, -10, 5_000_000)
IN_FEET = {"crs": "EPSG:2264", "transform": Affine(20, 0, 1_000_000, 0, -20, 600_000)}
US_FOOT = 1200 / 3937


def assert_is_cells(dem, atol=0):
    assert (dem.dims, dem.dtype, dem.name) == (("y", "x"), "float32", "elevation")
    assert Grid.of(dem).transform == NORTH_UP
    np.testing.assert_allclose(dem, CELLS, rtol=0, atol=atol)


def digest_of(dem):
    return json.loads(dem.provenance)["digest"]


@pytest.mark.parametrize(
    ("cells", "profile", "options"),
    [
        (CELLS[::-1], {"transform": Affine(10, 0, 500_000, 0, 10, 4_999_600)}, {}),
        (CELLS[:, ::-1], {"transform": Affine(-10, 0, 500_500, 0, -10, 5_000_000)}, {}),
        (
            ((CELLS - 90) * 100).round().astype("uint16"),
            {"attributes": {"scales": [0.01], "offsets": [90]}},
            {},
        ),
        (CELLS / 0.3048, {"attributes": {"units": ["feet"]}}, {}),
        (CELLS * 100, {}, {"z_unit": "cm"}),
        (CELLS / US_FOOT, {"crs": "EPSG:32633+6360"}, {}),
        (CELLS, {"crs": "+proj=tmerc +lon_0=15.5 +x_0=500000 +ellps=GRS80"}, {}),
        (CELLS, {"crs": None}, {"source_crs": 32633}),
        (CELLS, {"driver": "AAIGrid"}, {}),
    ],
)
def test_a_projected_file_keeps_its_cells_however_it_stores_them(cells, profile, options, tmp_path):
    path = write_raster(tmp_path / "dem.img", cells, **profile)
    assert_is_cells(open_dem(path, chunk=17, **options), atol=0.006)


def test_distances_in_feet_become_metres_without_moving_a_cell(tmp_path):
    dem = open_dem(write_raster(tmp_path / "dem.tif", CELLS, **IN_FEET), z_unit="us-ft")
    grid = Grid.of(dem)
    np.testing.assert_allclose(dem, CELLS * US_FOOT, rtol=1e-6)
    assert grid.dx == pytest.approx(20 * US_FOOT)
    corner = pyproj.Transformer.from_crs(grid.crs, 2264).transform(grid.west, grid.north)
    assert corner == pytest.approx((1_000_000, 600_000), abs=0.001)


def test_nodata_masks_and_the_sea_floor_are_not_land(tmp_path, caplog):
    cells = CELLS.copy()
    cells[0, :4] = -1, 32767, -9999, -501
    path = write_raster(tmp_path / "dem.tif", cells, nodata=-1)
    with rasterio.open(path, "r+") as file:
        file.write_mask(np.arange(cells.size).reshape(cells.shape) != 4)
    missing = open_dem(path, nodata=32767, chunk=16).isnull().values
    assert missing.sum() == missing[0, :5].sum() == 5
    assert [message[:7] for message in caplog.messages] == ["2 cells"]


def test_opening_reads_no_cells(tmp_path):
    four_tiles(tmp_path)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        dem = open_dem(tmp_path, chunk=100)
        assert open_dem(dem) is dem
        assert open_dem(dem + 1, resolution=45).chunks


def test_there_is_about_one_task_for_each_tile_however_many_files(tmp_path):
    four_tiles(tmp_path)
    for chunk in (20, 100):
        cells = open_dem(tmp_path, chunk=chunk).data
        assert len(cells.dask) <= cells.npartitions + 3


def test_an_array_in_memory_is_not_copied():
    array = as_dem(CELLS)
    dem = open_dem(array)
    assert np.shares_memory(dem.data, array.data)
    assert open_dem(dem).identical(dem)


def from_stackstac(path, **options):
    item = stac_item(path, str(path))
    bounds = 500_000, 4_999_600, 500_500, 5_000_000
    return stackstac.stack([item], epsg=32633, resolution=10, bounds=bounds, **options)


def through_zarr(path):
    as_dem(CELLS).to_dataset(name="z").to_zarr(path.with_suffix(".zarr"), consolidated=False)
    return path.with_suffix(".zarr")


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "opened",
    [
        lambda path: rioxarray.open_rasterio(path).load(),
        lambda path: rioxarray.open_rasterio(path, chunks=16, masked=True).transpose("x", "y", ...),
        lambda path: as_dem(CELLS).sortby("y").chunk(7),
        lambda path: wrap_xr(CELLS, GeoBox(CELLS.shape, NORTH_UP, 32633)),
        from_stackstac,
        lambda path: from_stackstac(path, xy_coords="center"),
        lambda path: from_stackstac(path).max("time", keep_attrs=False),
        through_zarr,
        lambda path: [path],
    ],
)
def test_arrays_from_other_libraries_land_on_the_same_cells(opened, tmp_path):
    assert_is_cells(open_dem(opened(write_raster(tmp_path / "dem.tif", CELLS)), chunk=19))


def test_time_steps_are_mosaicked_latest_first():
    latest = as_dem(np.where(CELLS > 250, CELLS, np.nan))
    earlier = as_dem(np.where(CELLS > 250, 0, CELLS))
    times = xr.DataArray(np.array(["2010", "2020"], "datetime64[ns]"), dims="time", name="time")
    assert_is_cells(open_dem(xr.concat([earlier, latest], times).chunk(13), chunk=21))


def test_a_lazy_array_resamples_to_the_same_bits_as_its_file(tmp_path):
    _, (path, *_) = four_tiles(tmp_path)
    with rioxarray.open_rasterio(path, chunks=50) as array:
        assert open_dem(array, chunk=60).values.tobytes() == open_dem(path).values.tobytes()


def test_an_edited_dem_is_not_taken_for_its_source(tmp_path):
    path = write_raster(tmp_path / "dem.tif", CELLS)
    dem = open_dem(path)
    assert digest_of(open_dem(path)) == digest_of(dem) != digest_of(open_dem(dem * 2))
    assert Grid.of(open_dem(dem[::2, ::2])).transform == Affine(20, 0, 499_995, 0, -20, 5_000_005)
    write_raster(path, CELLS + 1)
    assert digest_of(open_dem(path)) != digest_of(dem)


def test_an_area_is_read_with_its_margin(tmp_path):
    path = write_raster(tmp_path / "dem.tif", hills(300, 300))
    disc = gpd.GeoSeries([shapely.Point(501_500, 4_998_500).buffer(300)], crs=32633)
    disc.to_crs(4326).to_file(tmp_path / "area.geojson")
    dem = open_dem(path, aoi=tmp_path / "area.geojson", margin=200, chunk=30)
    reach = np.hypot(dem.y - 4_998_500, dem.x - 501_500).values
    assert dem.shape == (100, 100)
    assert dem.notnull().values[reach < 495].all()
    assert dem.isnull().values[reach > 510].all()
    box = open_dem(path, aoi=",".join(map(str, disc.to_crs(4326).total_bounds)), margin=200)
    assert box.equals(open_dem(path).sel(x=box.x, y=box.y))
    assert np.abs(np.subtract(box.shape, 100)).max() <= 2


RGB = {"attributes": {"colorinterp": [ColorInterp.red, ColorInterp.green, ColorInterp.blue]}}
DEGREES = {"crs": "EPSG:4326", "transform": Affine(0.001, 0, 15, 0, -0.001, 45)}


@pytest.mark.parametrize(
    ("cells", "profile", "options", "message"),
    [
        (CELLS, {"crs": None}, {}, "dem.tif has no CRS.*--source-crs"),
        (CELLS, {}, {"aoi": (45, 15, 46, 16)}, "No tile.*covers.*longitude first"),
        (CELLS, {}, {"aoi": (15.1, 45, 15, 45.2)}, "swapped"),
        (CELLS, {}, {"aoi": (15, 45.2, 15.1, 45)}, "swapped"),
        (CELLS, {}, {"aoi": "500000,4999000,501000,5000000"}, "in degrees"),
        (CELLS, IN_FEET, {}, "feet.*--z-unit"),
        (CELLS, {"attributes": {"units": ["degree"]}}, {}, "'degree'.*--z-unit"),
        (np.full((9, 9), 32767, "int16"), {}, {}, "32767 m.*--nodata 32767"),
        (np.zeros((3, 9, 9), "uint8"), RGB, {}, "RGB"),
        (np.zeros((5, 9, 9), "float32"), {}, {}, "5 bands"),
        (CELLS, DEGREES | {"transform": Affine(2, 0, 0, 0, -2, 45)}, {}, "too wide.*--aoi"),
        (CELLS, {}, {"resolution": 0.0001}, r"10\^12.*--resolution"),
        (CELLS, DEGREES, {"source_crs": 32633}, "do not fit the units"),
        (CELLS, {}, {"source_crs": 4326}, "do not fit the units"),
        (CELLS, {}, {"crs": 3857}, "--crs.*slopes would be wrong"),
        (CELLS, {}, {"crs": 4326}, "--crs.*slopes would be wrong"),
        (CELLS, {}, {"crs": "utm"}, "not a known CRS"),
        (CELLS, {}, {"resolutoin": 5}, "Did you mean resolution"),
    ],
)
def test_bad_input_names_its_cause_and_remedy(cells, profile, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        open_dem(write_raster(tmp_path / "dem.tif", cells, **profile), **options).compute()


@pytest.mark.parametrize("driver", ["GTiff", "COG", "ENVI", "AAIGrid"])
def test_a_truncated_file_is_an_error_and_never_a_hole(driver, tmp_path):
    path = write_raster(tmp_path / "dem.img", hills(200, 200), driver=driver)
    os.truncate(path, int(path.stat().st_size * 0.9))
    with pytest.raises(SourceError, match=r"dem\.img is truncated"):
        open_dem(path).compute()


def test_what_is_no_dem_is_refused_by_name(tmp_path):
    for name in ("dem.tif", "geology.tif"):
        write_raster(tmp_path / name, CELLS)
    for source, message in [
        (tmp_path, "cover the same ground"),
        (tmp_path / "*.asc", "no raster file"),
        (tmp_path / "absent.tif", "does not exist"),
        ("cop-dem-glo30", "Did you mean cop-dem-glo-30"),
        ("cop-dem-glo-30", "--aoi"),
        (CELLS, "does not say where it lies"),
        (as_dem(CELLS).isel(x=[0, 1, 5]), "evenly spaced"),
    ]:
        with pytest.raises(InputError, match=message):
            open_dem(source)


def test_an_array_that_was_scaled_by_hand_is_not_scaled_again():
    packed = as_dem(hills(9, 9)).astype("int16").assign_attrs(scale_factor=0.1)
    np.testing.assert_allclose(open_dem(packed), packed.values * 0.1, rtol=1e-6)
    with pytest.raises(InputError, match="scale_factor"):
        open_dem(packed.copy(data=packed.values * 0.1))
