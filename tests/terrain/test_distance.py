"""Euclidean and cost distance against whole-array references."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.features import rasterize
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from lsscloud import InputError, terrain_variables
from lsscloud.tiling.grid import Grid
from tests.terrain import twins
from tests.terrains import as_dem, hills

CELLS = st.sampled_from([(10.0, 10.0), (8.78, 9.01), (30.0, 10.0), (28.55, 28.55)])
SHAPES = st.tuples(st.integers(1, 36), st.integers(1, 36))
SEEDS = st.integers(0, 10**6)


def points_at(dem, rows, columns):
    grid = Grid.of(dem)
    x, y = grid.west + (columns + 0.5) * grid.dx, grid.north - (rows + 0.5) * grid.dy
    return gpd.GeoSeries(shapely.points(x, y), crs=grid.crs)


def distance(dem, features, **options):
    return terrain_variables(dem, [], distance_to={"a": features}, **options).distance_to_a.values


def cost(dem, features, **options):
    terrain = terrain_variables(dem, [], cost_distance_to={"a": features}, **options)
    return terrain.cost_distance_to_a.values


@settings(max_examples=60)
@given(SHAPES, CELLS, SEEDS, st.integers(3, 20), st.sampled_from([0, 5, 40, 20_000]))
def test_distance_is_that_to_the_nearest_cell_however_far(shape, cell, seed, chunk, beyond):
    rng, dem = np.random.default_rng(seed), as_dem(np.zeros(shape), *cell)
    sites = rng.integers(-beyond, np.add(shape, beyond), (rng.choice([1, 3, 12, 150]), 2))
    cells = np.indices(shape).reshape(2, -1).T
    expected = KDTree(sites * cell[::-1]).query(cells * cell[::-1])[0].reshape(shape)
    whole = distance(dem, points_at(dem, *sites.T))
    assert_allclose(whole, expected, 2e-7)
    assert distance(dem, points_at(dem, *sites.T), chunk=chunk).tobytes() == whole.tobytes()


@pytest.mark.parametrize("chunk", [17, 64, 1024])
def test_distance_to_lines_and_polygons_in_another_crs_matches_scipy(chunk):
    dem, margin = as_dem(hills(90, 120), 8.0, 11.0), 200
    grid = Grid.of(dem)
    shapes = [
        shapely.LineString([(-403.0, 301.0), (502.0, 93.0), (1503.0, -702.0)]),
        shapely.LineString([(-95.0, 2.0), (-97.0, -1500.0)]),
        shapely.Point(601, -803).buffer(330).difference(shapely.Point(581, -783).buffer(101)),
    ]
    features = gpd.GeoSeries(shapes, crs=grid.crs).translate(grid.west, grid.north)
    wide = grid.window.grown(margin)
    transform = grid.transform @ grid.transform.translation(-margin, -margin)
    burned = rasterize(features, wide.shape, transform=transform, all_touched=True)
    expected = distance_transform_edt(burned == 0, (11.0, 8.0))[grid.window.within(wide)]
    assert_allclose(distance(dem, features.to_crs(4326), chunk=chunk), expected, 2e-7)


@pytest.mark.parametrize("chunk", [7, 100])
@pytest.mark.parametrize("on_the_grid", [True, False])
def test_distance_to_a_raster_counts_its_cells_beyond_the_dem(chunk, on_the_grid):
    marked = np.random.default_rng(1).random((70, 90)) < 0.004
    inside = np.s_[20:45, 30:52]
    marked[inside] = False
    marked[40, 40] = on_the_grid
    features = as_dem(marked)
    found = distance(features[inside], features, chunk=chunk)
    assert_allclose(found, distance_transform_edt(~marked, 10)[inside], 2e-7)


def test_a_thin_line_in_a_finer_raster_is_not_lost():
    line = np.zeros((100, 100))
    line[:, 41] = 1
    found = distance(as_dem(np.zeros((10, 10))), as_dem(line, 1.0))
    assert_array_equal(found[3], 10 * abs(np.arange(10) - 4))


@given(SHAPES, CELLS, SEEDS, st.integers(4, 20), st.sampled_from([0, 0.1, 0.5]))
def test_cost_distance_is_a_whole_array_dijkstra(shape, cell, seed, chunk, holes):
    rng = np.random.default_rng(seed)
    z = np.maximum(hills(*shape, seed=seed), rng.choice([0, 250]))
    sites = rng.integers(0, shape, (rng.choice([1, 5]), 2)).T
    sources = np.zeros(shape, bool)
    sources[*sites] = True
    z[(rng.random(shape) < holes) & ~sources] = np.nan
    dem = as_dem(z, *cell)
    slope = np.degrees(np.arctan(np.hypot(*twins.gradient(z, *cell))))
    whole = cost(dem, points_at(dem, *sites))
    assert_allclose(whole, twins.dijkstra(slope, sources, *cell), 1e-6)
    assert cost(dem, points_at(dem, *sites), chunk=chunk).tobytes() == whole.tobytes()


def test_cost_distance_follows_a_corridor_that_winds_across_a_seam():
    z = np.tile(10 * np.arange(12.0), (23, 1))
    z[1::4, :-1] = z[3::4, 1:] = np.nan
    dem = as_dem(z)
    start = points_at(dem, np.array([0]), np.array([0]))
    found = cost(dem.chunk(6), start, chunk=6)
    assert found.tobytes() == cost(dem, start).tobytes()
    slope = np.degrees(np.arctan(np.hypot(*twins.gradient(z, 10, 10))))
    assert_allclose(
        found, twins.dijkstra(slope, np.indices(z.shape).sum(axis=0) == 0, 10, 10), 1e-6
    )


def test_land_that_nodata_cuts_off_has_no_cost_and_is_counted(caplog):
    z = hills(10, 10)
    z[:, 6] = np.nan
    dem = as_dem(z)
    found = cost(dem, points_at(dem, np.array([2]), np.array([2])))
    assert np.isfinite(found[:, :6]).all()
    assert np.isnan(found[:, 6:]).all()
    assert "cuts 30 cells off" in caplog.text


def test_cost_distance_to_features_beyond_the_dem_is_refused():
    dem = as_dem(hills(10, 10))
    with pytest.raises(InputError, match=r"layer 'a' has no feature on the DEM.*--distance-to"):
        cost(dem, points_at(dem, np.array([-5]), np.array([2])))
