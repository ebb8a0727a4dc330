import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.features import shapes

from lsscloud.kernels.outlines import UNIT_SHIFT
from lsscloud.publish.polygons import assemble, corners_of
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.tiling.rasters import ArrayRaster
from tests.terrains import as_dem


def traced(labels, chunk):
    grid, raster = Grid.of(as_dem(labels, dy=7.0)), ArrayRaster(labels.astype("int32"), 0)
    found = [corners_of(grid, t, raster.read(t.grown(1))) for t in Tiling(grid, chunk).tiles]
    corners = np.concatenate([ids.astype("int64") << UNIT_SHIFT | codes for ids, codes in found])
    wkb, boxes = assemble(grid, np.sort(corners))
    return grid, shapely.from_wkb(wkb.to_pylist()), [tuple(b.values()) for b in boxes.to_pylist()]


def check_against_gdal(labels, chunk):
    grid, polygons, boxes = traced(labels, chunk)
    pieces = list(shapes(labels.astype("int32"), transform=grid.transform))
    assert shapely.is_valid(polygons).all()
    assert boxes == [polygon.bounds for polygon in polygons]
    for polygon, label in zip(polygons, np.unique(labels[labels > 0]), strict=True):
        own = [shapely.geometry.shape(piece) for piece, value in pieces if value == label]
        assert polygon.equals(shapely.union_all(shapely.make_valid(own)))
        assert polygon.equals_exact(shapely.orient_polygons(polygon), 0)


@settings(max_examples=150)
@given(st.integers(0, 999), st.integers(1, 16), st.integers(1, 16), st.integers(1, 9))
def test_outlines_are_valid_and_equal_gdals(seed, height, width, chunk):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, (height, width), p=rng.dirichlet([1, 3, 1]))
    labels[0, 0] = 1
    check_against_gdal(labels, chunk)


def test_each_hole_goes_to_the_innermost_shell_around_it():
    rings = np.abs(np.indices((15, 15)) - 7).max(axis=0)
    check_against_gdal(np.hstack([rings % 2, rings[:, :9] * 0 + 2, rings % 2]), 4)
