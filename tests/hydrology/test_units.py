import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import lsscloud
from lsscloud.hydrology import domains
from lsscloud.hydrology.half_basins import half_basins
from lsscloud.hydrology.links import trace_links
from lsscloud.hydrology.routing import route
from lsscloud.hydrology.units import catchments
from lsscloud.options.computing import ComputeOptions
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.passes import workspace
from tests.hydrology import twins
from tests.terrains import as_dem, hills


def routed(z, chunk, stream_cells, cell=10.0):
    grid = Grid.of(as_dem(z, cell))
    with workspace(grid, ComputeOptions(chunk=chunk), in_memory=True) as work:
        elevation = work.ingest("elevation", z.astype("float32"), np.nan)
        return work, route(work, elevation, stream_area_m2=stream_cells * cell**2)


def units_of(method, z, chunk, stream_cells):
    work, flow = routed(z, chunk, stream_cells)
    units = method(work, flow)
    cells = units.read(work.grid.window)
    np.testing.assert_array_equal(units.ids, np.unique(cells[cells > 0]))
    return cells


def aspect_variance(z, units, cell):
    """The area-weighted mean of the circular variance of aspect within units."""
    south, east = np.gradient(z.astype(float), cell)
    length = np.hypot(east, south)
    sloping = length > 0
    ids = units[sloping]
    sums = (np.bincount(ids, part[sloping] / length[sloping]) for part in (east, south))
    return 1 - np.hypot(*sums).sum() / ids.size


@given(twins.hard_terrain(), st.integers(3, 30), st.integers(2, 10))
def test_catchments_are_what_drains_to_each_link(z, chunk, stream_cells):
    work, flow = routed(z, chunk, stream_cells)
    codes, stream = (raster.read(work.grid.window) for raster in (flow.direction, flow.stream))
    paths = {cell: twins.path(codes, cell) for cell in twins.land(z)}
    feeders = Counter(path[1] for cell, path in paths.items() if stream[cell] and codes[cell])
    ends = [c for c, path in paths.items() if not codes[c] or (stream[c] and feeders[path[1]] > 1)]
    expected = np.zeros(z.shape, int)
    for cell, path in paths.items():
        expected[cell] = 1 + ends.index(next(step for step in path if step in ends))
    np.testing.assert_array_equal(catchments(work, flow).read(work.grid.window), expected)


@settings(max_examples=60)
@given(
    st.sampled_from([catchments, half_basins]),
    twins.hard_terrain(),
    st.integers(3, 20),
    st.integers(11, 120),
)
def test_units_cover_the_land_without_slivers_for_any_chunk(method, z, chunk, stream_cells):
    units = units_of(method, z, chunk, stream_cells)
    np.testing.assert_array_equal(units, units_of(method, z, 64, stream_cells))
    np.testing.assert_array_equal(units > 0, ~np.isnan(z))
    islands, _ = ndimage.label(units > 0, np.ones((3, 3)))
    for unit, size in enumerate(np.bincount(units.ravel())[1:], 1):
        if size < math.ceil(stream_cells / 10):
            assert size == (islands == islands[units == unit][0]).sum()


def test_half_basins_part_a_valley_along_its_stream():
    rows, columns = np.indices((60, 41))
    z = 500 - 1.0 * rows + 6.0 * np.abs(columns - 20)
    units = units_of(half_basins, z, 17, 100)
    assert np.unique(units_of(catchments, z, 17, 100)).size == 1
    west, east = np.unique(units[10:, :20]), np.unique(units[10:, 21:])
    assert west.size == east.size == 1
    assert west != east


def test_half_basins_face_one_way_more_than_catchments_on_balakot(data):
    dem = lsscloud.open_dem(data / "pakistan-balakot/dem.tif").load()
    z, cell = dem.values, Grid.of(dem).dx
    stream_cells = math.ceil(100_000 / cell**2)
    halves, whole = (units_of(m, z, 400, stream_cells) for m in (half_basins, catchments))
    assert aspect_variance(z, halves, cell) < 0.7 * aspect_variance(z, whole, cell)


@pytest.fixture(scope="module")
def basins():
    def levels(chunk):
        work, flow = routed(hills(400, 400, relief=2000), chunk, 20, cell=250.0)
        zoning, whole = domains.nested_basins(work, trace_links(work, flow, 20))
        assert whole is domains.WHOLE_AREA
        return zoning.domains[:, zoning.zones.read(work.grid.window)]

    return levels(400), levels(77)


def test_basins_do_not_depend_on_the_chunk(basins):
    np.testing.assert_array_equal(*basins)


def test_basins_nest_and_are_of_about_their_levels_area(basins):
    levels = basins[0]
    assert len(levels) == 3  # 10,000 km² holds no two basins of 25,000
    for level, area_km2 in zip(levels, domains.BASIN_AREAS_KM2, strict=False):
        typical = np.median(np.bincount(level[level >= 0])[level[level >= 0]]) * 0.25**2
        assert 0.6 * area_km2 < typical < 1.7 * area_km2
    for finer, coarser in pairwise(levels):
        pairs = np.unique(np.stack([finer, coarser])[:, finer >= 0], axis=1)
        assert pairs.shape[1] == np.unique(pairs[0]).size
