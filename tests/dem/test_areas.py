"""The area that was asked for, apart from the margin that is read around it."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine

from lsscloud import open_dem
from lsscloud.dem.areas import asked_area
from lsscloud.tiling.grid import Grid
from tests.rasters import write_raster

DISTRICT = shapely.Polygon([(502_003, 4_998_001), (504_507, 4_997_502), (503_001, 4_995_003)])


@pytest.fixture
def path(tmp_path):
    transform = Affine(20, 0, 500_000, 0, -20, 5_000_000)
    return write_raster(tmp_path / "dem.tif", np.ones((350, 350), "float32"), transform)


def cells_of(dem):
    return asked_area(dem).read(Grid.of(dem).window)


def test_a_whole_dem_has_no_area(path):
    assert asked_area(open_dem(path)) is None


@pytest.mark.parametrize("box", [(15.02, 45.11, 15.06, 45.14), (-100, -60, 15.06, 45.14)])
def test_a_box_holds_the_cells_whose_centres_lie_in_it(path, box):
    dem = open_dem(path, aoi=box)
    to_degrees = pyproj.Transformer.from_crs(32633, 4326, always_xy=True)
    x, y = to_degrees.transform(*np.meshgrid(dem.x, dem.y))
    inside = (box[0] < x) & (x < box[2]) & (box[1] < y) & (y < box[3])
    assert 0.1 < inside.mean() < 0.9
    assert (cells_of(dem) != inside).sum() <= 1


@pytest.mark.parametrize(
    "passed_on",
    [
        lambda dem: dem,
        lambda dem: open_dem(dem, chunk=64),
        lambda dem: open_dem(dem.compute()[20:, 30:]),
        lambda dem: open_dem(dem, resolution=40),
    ],
)
def test_polygons_stay_with_a_dem_that_is_passed_on(path, passed_on):
    dem = passed_on(open_dem(path, aoi=gpd.GeoSeries([DISTRICT], crs=32633)))
    assert np.array_equal(cells_of(dem), shapely.contains_xy(DISTRICT, *np.meshgrid(dem.x, dem.y)))


def test_a_road_has_its_margin_for_an_area(path):
    road = shapely.LineString([(502_000, 4_997_000), (504_000, 4_997_000)])
    dem = open_dem(path, aoi=gpd.GeoSeries([road], crs=32633), margin=300)
    assert cells_of(dem).sum() * 400 == pytest.approx(2000 * 600 + np.pi * 300**2, rel=0.01)
