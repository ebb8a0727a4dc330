import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import lsscloud
from lsscloud.dem.voids import find_voids
from lsscloud.options.computing import ComputeOptions
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.passes import workspace
from tests.terrains import as_dem, hills

ROWS, COLUMNS = np.indices((150, 170))


def marked(dem, chunk=None):
    with workspace(Grid.of(dem), ComputeOptions(chunk=chunk), in_memory=True) as work:
        water = work.ingest("water", np.zeros(dem.shape, "uint8"), 0)
        raster = find_voids(work, work.ingest("dem", dem.values, np.nan), water)
    return raster.read(work.grid.window)


def test_an_interpolated_void_is_marked_alike_for_any_chunk():
    radius = np.hypot(ROWS - 70, COLUMNS - 80)
    real = hills(*ROWS.shape) + 6 * COLUMNS + np.random.default_rng(0).normal(0, 1, ROWS.shape)
    dem = as_dem(np.where(radius < 40, gaussian_filter(real, 12), real))
    marks = marked(dem)
    assert marks[radius < 30].mean() > 0.95
    assert not marks[radius > 42].any()
    assert not marked(as_dem(real)).any()
    for chunk in (23, 64):
        np.testing.assert_array_equal(marked(dem, chunk), marks)


def test_a_dem_that_is_smooth_everywhere_is_not_marked():
    assert not marked(as_dem(260 * np.sin(COLUMNS / 17) * np.cos(ROWS / 21), 30.0)).any()


@pytest.mark.parametrize(
    ("area", "least", "most"),
    [("srtm-wenchuan", 0.33, 0.45), ("pakistan-balakot", 0, 0.001), ("ecuador-rbsf", 0, 0.001)],
)
def test_real_void_fill_is_marked_and_real_ground_is_not(data, area, least, most):
    dem = lsscloud.open_dem(data / area / "dem.tif").load()
    assert least <= marked(dem).sum() / np.isfinite(dem.values).sum() <= most
