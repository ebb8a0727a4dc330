"""How much of the real DEMs is found to be water and void fill: `python -m benchmarks.water`."""

import os
from pathlib import Path

import numpy as np
import pyproj

import lsscloud
from lsscloud.dem.aligned import open_aligned
from lsscloud.dem.elevation import ground
from lsscloud.layers.schedule import Schedule
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.water import WaterOptions
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.passes import workspace

COASTS = ("scotland-50m", "china-hongkong", "newzealand-waitakere")
#: A point on each of Scotland's ten largest lochs, as longitude and latitude.
LOCHS = {
    "Lomond": (-4.60, 56.08),
    "Ness": (-4.46, 57.29),
    "Awe": (-5.09, 56.375),
    "Maree": (-5.40, 57.665),
    "Morar": (-5.70, 56.955),
    "Tay": (-4.10, 56.545),
    "Shin": (-4.53, 58.10),
    "Shiel": (-5.58, 56.80),
    "Rannoch": (-4.30, 56.69),
    "Ericht": (-4.35, 56.845),
}


def measure(path):
    """Shares in percent, and for Scotland the lochs that were found."""
    dem = lsscloud.open_dem(path)
    grid = Grid.of(dem)
    with workspace(grid, ComputeOptions()) as work:
        values = Schedule.of(ground(dem, WaterOptions()), grid).run(work).values
        z, water, voids = (values[n].read(grid.window) for n in ("elevation", "water", "void_fill"))
    found = {"water above 5 m": 100 * water[z > 5].mean(), "void fill": 100 * voids[z > 5].mean()}
    if path.parent.name in COASTS:
        source = open_aligned(path, grid, None, what="DEM", categorical=True).compute()
        # The sea is 0 in the file, except in Scotland, where it lies at low tide.
        is_sea = source <= 0 if path.parent.name == COASTS[0] else source == 0
        found["sea found"] = 100 * water[is_sea].mean()
    if path.parent.name == COASTS[0]:
        to_grid = pyproj.Transformer.from_crs(4326, grid.crs, always_xy=True)
        cells = zip(
            *grid.cells_at(*to_grid.transform(*np.transpose([*LOCHS.values()]))), strict=True
        )
        # The points are good to a kilometre, and no pond has a square kilometre within that.
        near = (water[row - 20 : row + 20, column - 20 : column + 20] for row, column in cells)
        found |= {f"km² of Loch {n}": w.sum() / 400 for n, w in zip(LOCHS, near, strict=True)}
    return found


if __name__ == "__main__":
    for path in sorted(Path(os.environ["LSSCLOUD_DATA"]).glob("*/dem.tif")):
        print(path.parent.name, *(f"{k}: {v:.2f}" for k, v in measure(path).items()), sep="; ")
