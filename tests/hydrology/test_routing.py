import logging
import shutil
import subprocess

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

import lsscloud
from lsscloud.dem.slopes import slope_of
from lsscloud.hydrology import drowned
from lsscloud.hydrology.heights import stream_relation
from lsscloud.hydrology.routing import route
from lsscloud.kernels.flats import UNREACHED, shorten
from lsscloud.options.computing import ComputeOptions
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.passes import workspace
from tests.hydrology import twins
from tests.terrains import as_dem, hills


def slope(dem):
    return slope_of(np.pad(dem.values, 1, constant_values=np.nan), Grid.of(dem))


@settings(max_examples=60)
@given(twins.hard_terrain(), st.integers(3, 30), st.sampled_from([10.0, 7.0]))
def test_routing_equals_its_slow_twin_for_any_chunk(z, chunk, dy):
    dem = as_dem(z, dy=dy)
    flow = lsscloud.route_flow(dem, chunk=chunk, water="none").compute()
    filled = twins.priority_flood(z)
    codes = twins.with_closed_basins(z, 10.0, dy, drowned.RUNOFF_M, drowned.LEAST_CELLS)
    cells = twins.accumulate(codes, z * 0 + 1)
    np.testing.assert_array_equal(flow.filled, filled)
    np.testing.assert_array_equal(flow.flow_direction, codes)
    np.testing.assert_array_equal(flow.drainage_area, cells * 10 * dy)
    mean_slope = twins.accumulate(codes, slope(dem)) / cells
    np.testing.assert_allclose(flow.upslope_slope, mean_slope, atol=2e-5)


@given(twins.hard_terrain(largest=10), st.integers(1, 4))
def test_the_smallest_chunks_give_the_same_bits(z, chunk):
    whole, tiled = (lsscloud.route_flow(as_dem(z), chunk=size) for size in (64, chunk))
    for name in whole:
        assert whole[name].values.tobytes() == tiled[name].values.tobytes()


@pytest.mark.parametrize("gap", [1, 3])
def test_a_winding_flat_takes_few_rounds_however_often_it_crosses_seams(gap, caplog):
    z = twins.winding_flat(121, 60, gap)
    with caplog.at_level(logging.DEBUG, "lsscloud"):
        flow = lsscloud.route_flow(as_dem(z), chunk=20)
    np.testing.assert_array_equal(flow.flow_direction, twins.directions(z, 10, 10))
    assert 1 <= sum("drain-flats" in message for message in caplog.messages) <= 6


def test_paths_that_come_in_rounds_give_the_distances_of_dijkstra():
    rng, nodes = np.random.default_rng(0), 60
    starts, ends, lengths = rng.integers([[0], [0], [1]], [[nodes], [nodes], [50]], (3, 900))
    distance = np.append(0, np.full(nodes - 1, UNREACHED))
    for known in (70, 200, 900):
        shorten(starts[:known], ends[:known], lengths[:known], distance)
        graph = np.full((nodes, nodes), np.inf)
        np.minimum.at(graph, (starts[:known], ends[:known]), lengths[:known])
        found = np.where(distance == UNREACHED, np.inf, distance)
        np.testing.assert_array_equal(found, dijkstra(graph, indices=0))


def test_tiles_in_storage_give_the_same_bits_as_in_memory():
    dem = as_dem(np.round(hills(150, 170) / 5))
    assert lsscloud.route_flow(dem.chunk(41), chunk=50).equals(lsscloud.route_flow(dem))


@given(twins.hard_terrain(), st.integers(4, 30))
def test_height_and_distance_to_the_stream_follow_the_flow(z, chunk):
    dem = as_dem(z, dy=7.0)
    with workspace(Grid.of(dem), ComputeOptions(chunk=chunk), in_memory=True) as work:
        elevation = work.ingest("elevation", z, np.nan)
        flow = route(work, elevation, stream_area_m2=12 * 70)
        rasters = flow.direction, flow.stream, *stream_relation(work, elevation, flow)
    codes, stream, height, distance = (raster.read(work.grid.window) for raster in rasters)
    assert (np.isnan(distance) == np.isnan(z)).all()
    for cell in twins.land(z):
        path = twins.path(codes, cell)
        path = path[: next((n + 1 for n, step in enumerate(path) if stream[step]), len(path))]
        assert height[cell] == z[cell] - z[path[-1]]
        length = np.hypot(*(np.diff(path, axis=0) * (7, 10)).T).sum()
        assert distance[cell] == pytest.approx(length, abs=1e-3)


def test_a_plane_keeps_its_slope_beside_edges_and_holes():
    rows, columns = np.indices((9, 9))
    z = 3.0 * columns + 2.8 * rows
    z[4, 4] = np.nan
    expected = np.degrees(np.arctan(0.5)) + z * 0
    # At a corner both ends of one diagonal are missing, so the plane is not fully known.
    expected[::8, ::8] = slope(as_dem(z, dy=7.0))[::8, ::8]
    np.testing.assert_allclose(slope(as_dem(z, dy=7.0)), expected, atol=1e-4)


@pytest.mark.parametrize("chunk", [200, 2048])
def test_the_fill_equals_taudems(data, chunk):
    with rasterio.open(data / "nc-eno-taudem/dem.tif") as source:
        z = source.read(1, masked=True).astype("float32").filled(np.nan)
    with rasterio.open(data / "nc-eno-taudem/taudem/fel.tif") as source:
        expected = source.read(1, masked=True).filled(np.nan)
    np.testing.assert_array_equal(lsscloud.route_flow(as_dem(z), chunk=chunk).filled, expected)


@pytest.mark.skipif(not shutil.which("gdaldem"), reason="needs gdaldem")
@pytest.mark.parametrize("area", ["nc-coweeta", "ecuador-rbsf"])
def test_slope_matches_gdaldem(data, tmp_path, area):
    path = data / area / "dem.tif"
    subprocess.run(["gdaldem", "slope", "-q", path, tmp_path / "slope.tif"], check=True)
    with rasterio.open(tmp_path / "slope.tif") as result, rasterio.open(path) as source:
        expected = result.read(1, masked=True)
        z = source.read(1, masked=True).astype("float32").filled(np.nan)
        ours = slope(as_dem(z, *source.res))
    # gdaldem adds elevations in single precision.
    assert np.abs(ours - expected).max() < 0.005
