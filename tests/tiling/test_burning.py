import pickle

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.features import rasterize

from lsscloud.tiling.burning import Burned
from lsscloud.tiling.grid import Grid, Window

GRID = Grid("", 500_000.3, 4_000_000.7, 8.7, 9.1, 60, 70)


def scattered_shapes(seed):
    rng = np.random.default_rng(seed)
    west, south, east, north = GRID.bounds

    def points(count):
        return rng.uniform((west - 90, south - 90), (east + 90, north + 90), (count, 2))

    ring = (
        shapely.Point(points(1)[0]).buffer(150).difference(shapely.Point(points(1)[0]).buffer(99))
    )
    return [
        ring,
        shapely.make_valid(shapely.Polygon(points(6))),
        shapely.LineString(points(5)),
        shapely.MultiPoint(points(9)),
        shapely.MultiLineString([points(2), points(3)]),
    ]


@pytest.mark.parametrize("all_touched", [False, True])
@given(seed=st.integers(0, 10**6))
def test_burning_matches_gdal(seed, all_touched):
    shapes, values = scattered_shapes(seed), np.arange(1, 6, dtype="int16")
    expected = rasterize(
        zip(shapes, values, strict=True),
        GRID.shape,
        transform=GRID.transform,
        all_touched=all_touched,
    )
    burned = Burned(shapes, values, GRID, 0, all_touched).read(GRID.window)
    assert burned.dtype == "int16"
    np.testing.assert_array_equal(burned, expected)


@given(
    st.integers(0, 10**6), st.booleans(), st.tuples(*[st.integers(-20, 50)] * 2), st.integers(1, 30)
)
def test_any_window_reads_the_same_cells_on_and_off_the_grid(seed, all_touched, corner, size):
    # Corners on cell borders and centres are where rounding would show.
    shapes = shapely.transform(
        scattered_shapes(seed),
        lambda xy: np.round((xy - GRID.bounds[:2]) / (4.35, 4.55)) * (4.35, 4.55) + GRID.bounds[:2],
    )
    burned = Burned(shapes, np.arange(5.0), GRID, np.nan, all_touched)
    whole, window = GRID.window.grown(25), Window(*corner, size, size)
    sent = pickle.loads(pickle.dumps(burned.clipped(window)))
    np.testing.assert_array_equal(sent.read(window), burned.read(whole)[window.within(whole)])


def test_a_box_on_cell_borders_touches_only_its_own_cells():
    grid = Grid("", 0.0, 100.0, 10.0, 10.0, 10, 10)
    cells = Burned([shapely.box(20, 30, 50, 70)], True, grid, False, True).read(grid.window)
    assert cells.sum() == cells[3:7, 2:5].sum() == 12
