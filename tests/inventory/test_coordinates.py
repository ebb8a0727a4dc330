"""A sample table's rows are placed as an inventory's are."""

import numpy as np
import pyproj
import pytest

from lsscloud.models.training.tables import read_sample
from lsscloud.options.training import TableOptions
from lsscloud.storage.tables import read_table
from tests.inventory.test_landslides import LONLAT, XY, points

ROWS = {"landslide": np.arange(40) % 2, "east": np.arange(40.0), "north": np.arange(40.0)}


def sample_of(table, **options):
    return read_sample(read_table(table), TableOptions.parse(options))


def test_longitude_and_latitude_are_wgs_84_and_no_coordinate_is_a_variable():
    sample = sample_of(XY.assign(**ROWS, **{"Long (deg)": LONLAT.x, "LAT_DD": LONLAT.y}))
    assert pyproj.CRS(sample.crs) == 4326
    assert sample.names == ["east", "north"]
    np.testing.assert_array_equal(sample.points, LONLAT)


@pytest.mark.parametrize("names", [["x", "y"], ["lon", "lat"]])
def test_metres_have_no_crs_until_it_is_given(names):
    table = XY.set_axis(names, axis=1).assign(**ROWS)
    assert sample_of(table).crs is None
    assert pyproj.CRS(sample_of(table, table_crs=32633).crs) == 32633


def test_geoparquet_gives_its_points_and_crs(tmp_path):
    points(**ROWS).rename_geometry("shape").to_parquet(tmp_path / "a.parquet")
    sample = sample_of(tmp_path / "a.parquet")
    assert (pyproj.CRS(sample.crs), sample.names) == (32633, ["east", "north"])
    np.testing.assert_array_equal(sample.points, XY)
