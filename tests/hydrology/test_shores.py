"""Flow, slope units and whole maps where there is sea and lakes."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import lsscloud
from lsscloud.dem.water import find_waters
from lsscloud.dem.water_rules import LAKE, LAND, SEA
from lsscloud.hydrology.half_basins import half_basins
from lsscloud.hydrology.links import trace_links
from lsscloud.hydrology.routing import route
from lsscloud.hydrology.units import catchments
from lsscloud.options.computing import ComputeOptions
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.tiling.passes import Workspace, workspace
from lsscloud.tiling.scratch import MemoryScratch
from tests.hydrology import twins
from tests.terrains import as_dem, hills

ROWS, COLUMNS = np.indices((120, 90))


def glen():
    """A river that runs south through a lake to the sea, past a crater. Cells are 30 m."""
    z = 5 * abs(COLUMNS - 30) + 2 * (95 - ROWS) + hills(*ROWS.shape, relief=8) - 100
    z = np.where(np.hypot((ROWS - 40) / 2, COLUMNS - 30) < 8, 60, z)
    z -= np.maximum(0, 150 - 15 * np.hypot(ROWS - 40, COLUMNS - 64))
    z = np.minimum(z, 20 * (95 - ROWS))
    return as_dem(np.maximum(z, 0), 30.0)


def units_and_flow(z, kinds, chunk):
    with workspace(Grid.of(as_dem(z)), ComputeOptions(chunk=chunk), in_memory=True) as work:
        elevation, water = work.ingest("dem", z, np.nan), work.ingest("water", kinds, LAND)
        held = [tile for tile in work.tiling.tiles if (kinds[tile.slices] != SEA).any()]
        work = work.only(held or work.tiling.tiles)
        flow = route(work, elevation, water=water, stream_area_m2=2000)
        found = [raster.read(work.grid.window) for raster in (flow.direction, flow.cells)]
        links = trace_links(work, flow, flow.stream_cells)
        found.append(catchments(work, flow, links).read(work.grid.window))
        for spent in ("done/find-slivers", "done/paint-units"):
            work.scratch.discard(spent)
        return [*found, half_basins(work, flow).read(work.grid.window), links.onward]


@settings(max_examples=25)
@given(twins.hard_terrain(), st.integers(3, 14), st.integers(0, 99))
def test_any_water_leaves_every_land_cell_in_one_unit_for_any_chunk(z, chunk, seed):
    blobs = hills(*z.shape, seed, 10) - 100
    kinds = (np.select([blobs < 3, blobs > 7], [SEA, LAKE], LAND) * ~np.isnan(z)).astype("uint8")
    whole = direction, cells, *units, _ = units_and_flow(z, kinds, 64)
    for ours, theirs in zip(units_and_flow(z, kinds, chunk), whole, strict=True):
        np.testing.assert_array_equal(ours, theirs)

    is_land = (kinds == LAND) & ~np.isnan(z)
    through = twins.accumulate(direction, np.where(kinds == SEA, np.nan, z * 0 + 1))
    np.testing.assert_array_equal(cells, np.where(is_land, through, 0))
    assert (direction[is_land & ndimage.binary_dilation(kinds == SEA, np.ones((3, 3)))] == 0).all()
    for ids in units:
        np.testing.assert_array_equal(ids > 0, is_land)
    for unit in range(1, units[0].max() + 1):
        assert ndimage.label(units[0] == unit, np.ones((3, 3)))[1] == 1


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    options = {"model": "morphometric", "layers": "all"}
    return [
        lsscloud.map_susceptibility(glen(), tmp_path_factory.mktemp("run"), chunk=chunk, **options)
        for chunk in (128, 32)
    ]


def test_water_has_no_score_class_unit_stream_or_share_of_the_land(runs):
    cube, z = runs[0].cube.load(), glen().values
    is_water = (z == 0) | (z == 60) & (ROWS < 60)
    np.testing.assert_array_equal(cube.water, is_water)
    np.testing.assert_array_equal(cube.slope_unit == 0, is_water)
    np.testing.assert_array_equal(cube.class_morphometric == 0, is_water)
    assert np.isnan(cube.susceptibility_morphometric.values[is_water]).all()
    assert not cube.stream.values[is_water].any()
    assert runs[0].summary["land_km2"] == pytest.approx((~is_water).sum() * 900 / 1e6)


def test_maps_have_the_same_bits_with_a_lake_a_coast_and_a_crater_on_the_seams(runs):
    whole, tiled = (run.cube.load() for run in runs)
    for name in whole:
        assert whole[name].values.tobytes() == tiled[name].values.tobytes(), name
    assert whole.flow_direction[40, 64] == 0


def test_a_river_leaves_a_lake_with_all_that_entered_it():
    z = np.maximum(5 * abs(COLUMNS - 45) + 2 * (220 - ROWS), 0.0)
    z = np.where(np.hypot((ROWS - 40) / 2, COLUMNS - 45) < 8, z[56, 45], z)
    flow = lsscloud.route_flow(as_dem(z, 30.0), chunk=45).compute()
    assert np.isnan(flow.drainage_area[40, 45])
    assert flow.drainage_area[70, 45] >= 69 * 90 * 900
    assert twins.path(flow.flow_direction.values, (0, 45))[-1] == (119, 45)


def test_work_that_stops_after_any_pass_resumes_to_the_same_flow(monkeypatch):
    dem, run = glen(), Workspace.run
    scratch, done = MemoryScratch(), set()

    def flow_cells(store):
        work = Workspace(Tiling(Grid.of(dem), 64), store)
        waters = find_waters(work, work.ingest("dem", dem.values, np.nan), is_resampled=True)
        return route(work, waters.elevation, water=waters.kinds).cells.read(work.grid.window)

    def run_once(work, name, jobs):
        summaries = run(work, name, jobs)
        if name not in done:
            done.add(name)
            raise InterruptedError
        return summaries

    expected, resumed = flow_cells(MemoryScratch()), None
    monkeypatch.setattr(Workspace, "run", run_once)
    while resumed is None:
        with suppress(InterruptedError):
            resumed = flow_cells(scratch)
    assert {"paint-shores", "closed-basin-accumulate"} < done
    np.testing.assert_array_equal(resumed, expected)
