"""One small run of made-up terrain and landslides, for tests of what reads a run."""

from functools import cache

import geopandas as gpd
import numpy as np
import shapely

import lsscloud
from lsscloud.tiling.grid import Grid
from tests.terrains import as_dem, hills

TITLE = '</title></script><img src=x onerror="alert(1)"> $x_{$ & co'

_heights = hills(150, 210, seed=4, relief=500)
_heights[:, 140:] *= 3  # steeper and higher than the ground that the forest is trained on
_heights[120:, :30] = np.nan
DEM = as_dem(_heights, dx=10.0, dy=12.0)
GRID = Grid.of(DEM)


def layer(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=GRID.crs)


def points(rows, columns):
    return layer(shapely.points(GRID.x[columns], GRID.y[rows]))


MAPPED = layer([shapely.box(GRID.west, GRID.bounds[1], GRID.west + 1300, GRID.north)])


@cache
def landslides():
    """Rows and columns, three cells apart or more, mostly on steep ground."""
    slope = np.nan_to_num(lsscloud.terrain_variables(DEM, "slope").slope.values[::3, :130:3])
    weights = slope.ravel().astype(float) ** 4
    picks = np.random.default_rng(0).choice(slope.size, 160, False, weights / weights.sum())
    return 3 * np.array(np.divmod(picks, slope.shape[1]))


@cache
def forest():
    """Trained on the first 60 landslides."""
    variables = "slope,elevation,relief_r2"
    options = {"variables": variables, "trees": 50, "split_variables": 1, "mapped_area": MAPPED}
    return lsscloud.train(DEM, points(*landslides()[:, :60]), kind="forest", **options)


@cache
def made_up_run():
    return lsscloud.map_susceptibility(
        DEM,
        model=["morphometric", forest()],
        layers="slope",
        stream_area=5000,
        stream_buffer=15,
        inventory=points(*landslides()),
        mapped_area=MAPPED,
        show_landslides=True,
        title=TITLE,
        chunk=64,
    )
