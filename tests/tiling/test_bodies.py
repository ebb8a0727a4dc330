import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from lsscloud.tiling.bodies import Bodies, Parts, painted
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.tiling.rasters import ArrayRaster
from tests.hydrology.twins import hard_terrain
from tests.terrains import as_dem


@settings(max_examples=100)
@given(hard_terrain(), st.integers(1, 30))
def test_bodies_are_scipys_for_any_chunk(z, chunk):
    z = np.floor(z / np.nanmax(z + 1) * 3)
    tiling, raster = Tiling(Grid.of(as_dem(z)), chunk), ArrayRaster(z, np.nan)
    padded = [raster.read(tile.grown(1)) for tile in tiling.tiles]
    parts = [Parts.find(cells, 1, np.arange(cells.size)) for cells in padded]
    bodies = Bodies.join(tiling, [part.summary() for part in parts])
    found = np.empty(z.shape, int)
    tables = bodies.by_tile(np.arange(bodies.values.size))
    for tile, part, table in zip(tiling.tiles, parts, tables, strict=True):
        found[tile.slices] = painted(part.labels, table, -1)

    sizes = bodies.reduce(np.add, np.concatenate([np.diff(part.starts) for part in parts]))
    assert ((found < 0) == np.isnan(z)).all()
    for value in range(3):
        labels, count = ndimage.label(z == value, np.ones((3, 3)))
        for inside in (labels == label for label in range(1, count + 1)):
            (body,) = np.unique(found[inside])
            assert (sizes[body], bodies.values[body]) == (inside.sum(), value)
