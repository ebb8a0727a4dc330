"""Made-up sample tables and inventories."""

import geopandas as gpd
import numpy as np
import pandas as pd

import lsscloud

#: A forest that is quick to fit.
SMALL = {"trees": 20, "split_variables": 2}
ROCKS = {"shale": 2.0, "granite": -2.0, "chalk": 0.5, "basalt": -0.5}


def table(rows=400, seed=0):
    """Failure grows with slope and depends on the rock; noise plays no part."""
    rng = np.random.default_rng(seed)
    slope, rock = rng.uniform(0, 50, rows), rng.choice(list(ROCKS), rows)
    odds = (slope - 25) / 6 + pd.Series(rock).map(ROCKS).to_numpy()
    columns = {"slope": slope, "noise": rng.normal(size=rows), "rock": rock}
    return pd.DataFrame(columns | {"landslide": odds + rng.logistic(size=rows) > 0})


def landslides(dem, count=120, seed=0, cause="slope"):
    """Points on cells that are drawn the more readily, the higher `cause` ranks there."""
    cells = lsscloud.terrain_variables(dem, cause).to_dataframe()[cause].dropna()
    drawn = cells.sample(count, weights=cells.rank(pct=True) ** 6, random_state=seed, replace=True)
    y, x = zip(*drawn.index.unique(), strict=True)
    return gpd.GeoDataFrame(geometry=gpd.points_from_xy(x, y), crs=dem.spatial_ref.crs_wkt)
