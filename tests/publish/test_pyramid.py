import subprocess
import sys

import numpy as np
import pytest
import rioxarray  # noqa: F401
import xarray as xr

from lsscloud.layers.protocol import Layer
from lsscloud.publish.cube import Cube
from lsscloud.publish.pyramid import add_overviews
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.scratch import MemoryScratch
from tests.terrains import as_dem

SCORE = "susceptibility_morphometric"
VALUES = np.random.default_rng(0).random((70, 2101), "float32")
VALUES[VALUES < 0.7] = np.nan


def write_cube(path, chunk):
    work = Workspace(Tiling(Grid.of(as_dem(VALUES)), chunk), MemoryScratch())
    layers = [Layer(SCORE, "scores", role="score")]
    cube = Cube.create(str(path), work.tiling, layers, {})
    for tile in work.tiling.tiles:
        cube.write(tile, {SCORE: VALUES[tile.slices]})
    add_overviews(work, cube, layers)
    return path


@pytest.mark.parametrize("chunk", [61, 1024])
def test_levels_average_the_known_cells_and_the_root_stays_whole(chunk, tmp_path):
    path = write_cube(tmp_path / "cube.zarr", chunk)
    root = xr.open_zarr(path)
    np.testing.assert_array_equal(root[SCORE], VALUES)
    assets = [level["asset"] for level in root.attrs["multiscales"]["layout"]]
    assert assets == [SCORE, f"4/{SCORE}", f"16/{SCORE}"]
    expected = xr.DataArray(VALUES, dims=("y", "x"))
    for factor in (4, 16):
        expected = expected.coarsen(y=4, x=4, boundary="pad").mean()
        level = xr.open_zarr(path, group=str(factor))[SCORE]
        np.testing.assert_allclose(level, expected, rtol=1e-6)
        assert level.rio.crs == root.rio.crs
        assert level.rio.transform()[:6] == (10 * factor, 0, 500_000, 0, -10 * factor, 5_000_000)


def test_the_geozarr_validator_accepts_the_pyramid(tmp_path):
    pytest.importorskip("geozarr_toolkit")
    command = [sys.executable, "-m", "geozarr_toolkit", "validate", write_cube(tmp_path / "c", 512)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "multiscales" in done.stdout
