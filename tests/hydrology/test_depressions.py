import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsscloud.errors import InputError
from lsscloud.hydrology import drowned
from lsscloud.hydrology.routing import route
from lsscloud.kernels.directions import EAST
from lsscloud.options.computing import ComputeOptions
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.passes import workspace
from tests.hydrology import twins
from tests.terrains import as_dem

ROWS, COLUMNS = np.indices((90, 90))


def routed(z, chunk=None, dy=10.0, **options):
    """Directions, cells drained and the filled surface."""
    dem = as_dem(z, dy=dy)
    with workspace(Grid.of(dem), ComputeOptions(chunk=chunk), in_memory=True) as work:
        flow = route(work, work.ingest("dem", dem.values, np.nan), **options)
    return [raster.read(work.grid.window) for raster in (flow.direction, flow.cells, flow.filled)]


def rise(z, codes):
    """How far each cell's flow climbs in its next step."""
    steps = np.array([(0, 0), *twins.STEPS])[np.frexp(codes)[1]]
    return z[ROWS + steps[..., 0], COLUMNS + steps[..., 1]] - z


@settings(max_examples=60)
@given(twins.hard_terrain(), st.integers(3, 30), st.sampled_from([0.05, 2.0]))
def test_flow_in_depressions_equals_its_slow_twin_for_any_chunk(z, chunk, runoff_m):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drowned, "RUNOFF_M", runoff_m)
        patch.setattr(drowned, "LEAST_CELLS", 3)
        codes, cells, filled = routed(z, chunk, dy=7.0)
    np.testing.assert_array_equal(filled, twins.priority_flood(z))
    np.testing.assert_array_equal(codes, twins.with_closed_basins(z, 10.0, 7.0, runoff_m, 3))
    np.testing.assert_array_equal(cells, np.nan_to_num(twins.accumulate(codes, z * 0 + 1)))


@pytest.mark.parametrize("chunk", [None, 45, 16])
@pytest.mark.parametrize("floor", [0, 12], ids=["doline", "crater"])
def test_no_flow_climbs_out_of_a_crater_or_a_doline(chunk, floor):
    radius = np.hypot(ROWS - 45, COLUMNS - 45)
    z = (
        500
        + np.minimum(6 * np.maximum(radius - floor, 0), 200 - 2 * radius)
        + 0.01 * ROWS * (radius > 20)
    )
    codes, cells, filled = routed(z, chunk)
    assert rise(z, codes).max() == 0
    assert np.count_nonzero(codes[radius < 22] == 0) == 1
    assert cells[radius <= floor].max() > np.count_nonzero(radius < 22)
    assert filled[45, 45] > 600


@pytest.mark.parametrize("chunk", [None, 20])
def test_a_river_passes_an_embankment_and_the_slopes_behind_it_drain_downhill(chunk):
    valley = 100 + 3 * abs(COLUMNS - 45) + 0.5 * (90 - ROWS)
    z = np.where(ROWS == 70, np.maximum(valley, 128 + 0.01 * abs(COLUMNS - 45)), valley)
    codes, cells, _ = routed(z, chunk)
    assert cells[80, 45] > 70 * 88
    assert np.argwhere(rise(z, codes) > 0).tolist() == [[69, 45]]
    assert (codes[50:69, :45] == EAST).all()
    assert (routed(z, chunk, on_filled=True)[0][50:69, :45] != EAST).sum() > 20


def test_the_pits_of_a_noisy_valley_cut_no_river():
    noise = np.random.default_rng(0).normal(0, 2, ROWS.shape)
    codes, cells, _ = routed(100 + 0.8 * abs(COLUMNS - 45) + 0.2 * (90 - ROWS) + noise, 32)
    assert (codes[1:-1, 1:-1] != 0).all()
    assert cells[-1].max() > 0.6 * codes.size


def test_an_absurd_stream_area_is_refused():
    with pytest.raises(InputError, match="Lower --stream-area"):
        routed(ROWS + 0.0, stream_area_m2=1e300)
