from dataclasses import replace

import numpy as np
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from lsscloud.models.pretrained.variables import NAMES, Terrain
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.lattices import Bell, Lattice
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import ArrayRaster
from lsscloud.tiling.scratch import MemoryScratch

CELL_SIZES = [(1, 1), (2.5, 2.5), (6, 8), (10, 10), (8.78, 9.01), (30, 30), (100, 100), (5, 500)]


def terrain_of(heights, dx, dy=None, west=500_000.0, north=4_000_000.0):
    grid = Grid("made up", west, north, dx, dy or dx, *heights.shape)
    return Terrain(ArrayRaster(heights.astype(np.float32), np.nan), grid)


def variables_of(heights, dx):
    terrain = terrain_of(heights, dx)
    return dict(zip(NAMES, terrain.read(terrain.grid.window), strict=True))


def hills(cell_m, side=120, seed=0):
    """Made-up hills with a lake, a void and scattered holes, from whole numbers alone."""
    random = np.random.default_rng(seed)
    heights = random.integers(-9, 10, (side, side)).cumsum(0).cumsum(1) * cell_m / 128
    heights[10:30, 60:90] = 0
    heights[70:100, 20:60] = np.nan
    heights[85, 40] = 0
    heights[random.integers(100, size=heights.shape) < 2] = np.nan
    return heights


def test_a_bell_is_the_triweight_filter_at_every_step():
    values = np.random.default_rng(0).random((1, 40, 50), np.float32)
    expected = values[0].astype(float)
    for axis, radius in enumerate((3.5, 6)):
        taps = np.clip(1 - (np.arange(-6, 7) / radius) ** 2, 0, None) ** 3
        expected = ndimage.correlate1d(expected, taps / taps.sum(), axis)
    sums = Bell((3.5, 6)).sums(values, Window(0, 0, 40, 50), Window(7, 6, 9, 10), (3, 4))
    np.testing.assert_allclose(sums[0], expected[7:34:3, 6:46:4], rtol=1e-5)


def test_a_lattice_spreads_its_nodes_as_cubic_b_splines():
    lattice, cells = Lattice.of(Grid("", 70, 130, 10, 20, 30, 40), 60), Window(2, 5, 20, 30)
    nodes = lattice.nodes_for(cells)
    values = np.random.default_rng(0).random((1, *nodes.shape), np.float32)
    y, x = 130 - 20 * (np.arange(2, 22) + 0.5), 70 + 10 * (np.arange(5, 35) + 0.5)
    rows, columns = (lattice.grid.y[0] - y) / 60, (x - lattice.grid.x[0]) / 60
    places = np.meshgrid(rows - nodes.top, columns - nodes.left, indexing="ij")
    expected = ndimage.map_coordinates(values[0], places, order=3, prefilter=False)
    np.testing.assert_allclose(lattice.spread(values, nodes, cells)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("cell_m", [10, 30, 100])
def test_a_plane_is_even_up_to_its_edges(cell_m):
    side = 3200 // cell_m + 1
    rows, columns = np.indices((side, side)) * cell_m
    found = variables_of(0.3 * rows + 0.4 * columns, cell_m)
    degrees = np.degrees(np.arctan(0.5))
    np.testing.assert_allclose(found["slope"][1:-1], degrees, rtol=0.15)
    np.testing.assert_allclose(found["hollow"], 0, atol=1e-4)
    np.testing.assert_allclose(found["roughness_ratio"], 1, atol=0.01)
    middle = {name: values[side // 2, side // 2] for name, values in found.items()}
    assert middle["mean_slope"] == pytest.approx(degrees, rel=1e-4)
    for name in "drop_near", "drop_hillside", "rise_valley":
        assert middle[name] == pytest.approx(0.0025 * degrees, rel=0.01)


def test_a_bowl_is_a_hollow_with_ground_above_and_a_dome_has_ground_below():
    rows, columns = np.indices((101, 101)) * 30.0 - 1500
    heights = (rows**2 + columns**2) / 3000
    bowl, dome = variables_of(heights, 30), variables_of(-heights, 30)
    # The four nearest neighbours stand 0.3 m higher, and the other four 0.6 m, at half the weight.
    assert bowl["hollow"][50, 50] == pytest.approx(0.4 / 30, rel=1e-4)
    assert dome["hollow"][50, 50] == 0
    assert bowl["rise_valley"][50, 50] > 3 * dome["rise_valley"][50, 50]
    assert dome["drop_hillside"][50, 50] > 3 * bowl["drop_hillside"][50, 50]


@given(st.sampled_from(CELL_SIZES), st.lists(st.integers(0, 59), min_size=4, max_size=4))
def test_every_window_has_the_same_bits_and_all_land_has_values(sizes, corner):
    heights = hills(min(sizes))
    terrain = terrain_of(heights, *sizes)
    whole = terrain.read(terrain.grid.window)
    assert (np.isfinite(whole) == np.isfinite(heights)).all()
    assert np.nanmin(whole) >= 0
    window = Window(corner[0], corner[1], corner[2] + 1, corner[3] + 1)
    np.testing.assert_array_equal(terrain.read(window), whole[:, *window.slices])


@pytest.mark.parametrize("cell_m", [1, 30])
def test_points_and_a_stored_terrain_have_the_bits_of_the_window(cell_m):
    terrain = terrain_of(hills(cell_m, 400), cell_m)
    whole = terrain.read(terrain.grid.window)
    rows, columns = np.array([[3, 399, 200, -1], [390, 0, 201, 5]])
    at = terrain.at(rows, columns)
    np.testing.assert_array_equal(at[:, :3], whole[:, rows[:3], columns[:3]])
    assert np.isnan(at[:, 3]).all()
    stored = terrain.stored(Workspace(Tiling(terrain.grid, 64), MemoryScratch()), "averaged")
    np.testing.assert_array_equal(stored.read(terrain.grid.window), whole)


@pytest.mark.parametrize("cell_m", [2, 30])
def test_map_coordinates_anchor_the_lattices(cell_m):
    heights = hills(cell_m, 200)
    heights[:13], heights[:, :7] = np.nan, np.nan
    whole = terrain_of(heights, cell_m, west=500_000 + cell_m / 2)
    grid = whole.grid
    part = terrain_of(
        heights[13:, 7:], cell_m, west=grid.west + 7 * cell_m, north=grid.north - 13 * cell_m
    )
    np.testing.assert_array_equal(part.read(part.grid.window), whole.read(grid.window)[:, 13:, 7:])


def test_a_level_sea_counts_as_nodata_does():
    island = np.maximum(300 - 12 * np.hypot(*np.indices((90, 90)) - 45), 0)
    level, blank = (variables_of(np.where(island > 0, island, sea), 30) for sea in (0, np.nan))
    inland = island > 100
    for name in "drop_hillside", "rise_valley":
        np.testing.assert_allclose(level[name][inland], blank[name][inland], atol=0.01)


@pytest.mark.parametrize("cell_m", [0.5, 10, 100])
def test_no_read_is_much_wider_than_a_block_or_passes_the_halo(cell_m):
    reads = []

    class Watched:
        def read(self, window):
            reads.append(window)
            return np.zeros(window.shape, np.float32)

    grid, tile = Grid("", 0, 0, cell_m, cell_m, 3000, 3000), Window(1500, 1500, 50, 50)
    terrain = Terrain(Watched(), grid)
    terrain.read(tile)
    assert max(window.size for window in reads) < 1100**2
    reads.clear()
    replace(terrain, averaged=ArrayRaster(np.zeros((1, 1), "float32"), np.nan)).read(tile)
    assert all(window.overlap(tile.grown(Terrain.halo(grid))) == window for window in reads)


def test_the_variables_have_the_bits_that_published_runs_rest_on():
    digest = xxhash.xxh3_64()
    for dx, dy in CELL_SIZES:
        terrain = terrain_of(hills(min(dx, dy)), dx, dy)
        digest.update(np.nan_to_num(terrain.read(terrain.grid.window), nan=-1).tobytes())
    assert digest.hexdigest() == "69bbefc0836d7c79"


@pytest.mark.parametrize("west", range(10))
def test_the_edge_of_a_fine_dem_is_not_taken_for_rough_ground(west):
    terrain = terrain_of(np.indices((60, 90))[1] * 0.6, 1, west=west)
    found = dict(zip(NAMES, terrain.read(terrain.grid.window), strict=True))
    assert found["hollow"].max() < 0.01
    assert found["roughness_ratio"].max() < 1.3


def test_a_stored_terrain_keeps_the_ground_around_the_tiles_of_its_pass():
    terrain, tile = terrain_of(hills(5, 300), 5), Window(0, 0, 64, 64)
    work = Workspace(Tiling(terrain.grid, 64), MemoryScratch()).only([tile])
    np.testing.assert_array_equal(terrain.stored(work, "averaged").read(tile), terrain.read(tile))
