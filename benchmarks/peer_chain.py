"""The main job from the fastest ready-made parts, all in memory: ``peer_chain.py DEM OUT``.

It does less than lsscloud: one domain, no joining of slivers, no picture and no report.
"""

import sys
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import rasterio.features
import shapely.geometry
import topotoolbox
import xarray as xr

BINS = 512


def as_grid(elevation, cell):
    grid = topotoolbox.GridObject()
    grid.z, grid.cellsize = elevation, cell
    return grid


def slope_degrees(elevation, cell):
    east, north = (cv2.Sobel(elevation, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    return np.nan_to_num(np.degrees(np.arctan(np.hypot(east, north) / np.float32(8 * cell))))


def joint_distribution(area, slope):
    quantiles = np.linspace(0, 1, BINS + 1)[1:]
    rows, columns = (np.searchsorted(np.quantile(v, quantiles), v) for v in (area, slope))
    counts = np.bincount(rows * BINS + columns, minlength=BINS**2).reshape(BINS, BINS)
    return (counts.cumsum(0).cumsum(1) / area.size)[rows, columns]


def link_catchments(flow, stream, land):
    source, target = flow.source, flow.target
    feeders = np.bincount(target[stream.ravel()[source]], minlength=stream.size)
    ends = np.ones(stream.size, bool)
    ends[source] = stream.ravel()[source] & (feeders[target] > 1)
    # Basins must not nest, so the network is cut below each link.
    flow.source, flow.target = source[~ends[source]], target[~ends[source]]
    outlets = np.flatnonzero(ends & land.ravel())
    return flow.drainagebasins(outlets).z.astype("int32")


def main(dem, out):
    with rasterio.open(dem) as source:
        elevation = source.read(1, masked=True).astype("float32").filled(np.nan)
        elevation *= np.float32(source.scales[0])
        transform, crs, cell = source.transform, source.crs, source.res[0]
    land, slope = ~np.isnan(elevation), slope_degrees(elevation, cell)
    flow = topotoolbox.FlowObject(as_grid(elevation, cell))
    cells = flow.flow_accumulation().z
    upslope = flow.flow_accumulation(slope).z / cells

    stream = cells >= max(100_000 / cell**2, 20)
    distance = cv2.distanceTransform((~stream).view("uint8"), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    assessed = land & (distance * cell > 60)
    sample = assessed & (upslope > 15)
    score = np.where(assessed, np.float32(0), np.float32("nan"))
    if sample.any():
        score[sample] = joint_distribution(cells[sample], upslope[sample])

    units = link_catchments(flow, stream, land)
    table = pd.DataFrame({"unit": units[land], "slope": slope[land], "score": score[land]})
    table = table.groupby("unit").agg(mean_slope=("slope", "mean"), score=("score", "max"))
    shapes = rasterio.features.shapes(units, units > 0, connectivity=8, transform=transform)
    polygons, ids = zip(*((shapely.geometry.shape(s), int(v)) for s, v in shapes), strict=True)

    Path(out).mkdir()
    layers = {"susceptibility": score, "slope_unit": units, "elevation": elevation}
    cube = xr.Dataset({name: (("y", "x"), layer) for name, layer in layers.items()})
    chunks = {name: {"chunks": (1024, 1024)} for name in layers}
    cube.to_zarr(f"{out}/cube.zarr", encoding=chunks, consolidated=False)
    rows = gpd.GeoDataFrame(table.loc[list(ids)], geometry=list(polygons), crs=crs)
    rows.to_parquet(f"{out}/units.parquet", compression="zstd", write_covering_bbox=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
