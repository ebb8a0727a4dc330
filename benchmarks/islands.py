"""Time follows the land: two made-up islands, far apart in a wide box or close in a narrow one."""

import uuid
from functools import partial

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.transform import from_origin
from rasterio.windows import Window

from benchmarks.inputs import FOLDER
from benchmarks.timing import LSSCLOUD, Row, whole_process

ISLAND_M, WIDE_M, NARROW_M = 3_000, 180_000, 20_000
WEST, NORTH, CRS = 410_000, 5_100_000, "EPSG:32633"
_BLOCK = 512
RESTS = {"nodata": "nodata", "sea": "sea at 0 m", "aoi": "land outside `--aoi`"}


def hills(size, cell):
    y, x = np.ogrid[:size, :size]
    waves = np.sin(x * cell / 170) * np.cos(y * cell / 230) + np.sin((x + y) * cell / 410)
    return (200 + 70 * waves).astype("float32")


def write_box(folder, side_m, cell, rest):
    """The arguments of `map` for a tiled, deflated GeoTIFF with an island near two corners."""
    side, size = round(side_m / cell), round(ISLAND_M / cell)
    dome = np.sin(np.linspace(0.01, np.pi - 0.01, size, dtype="float32"))
    island = hills(size, cell) * np.outer(dome, dome) + 1
    around = {"nodata": -9999, "sea": 0, "aoi": hills(_BLOCK, cell).round()}[rest]
    strip = np.tile(np.broadcast_to(np.float32(around), (_BLOCK, _BLOCK)), side // _BLOCK + 1)
    path = folder / f"{rest}-{side_m}-{cell}.tif"
    layout = "GTiff", side, side, 1, CRS, from_origin(WEST, NORTH, cell, cell), "float32", -9999
    options = {"tiled": True, "blockxsize": _BLOCK, "blockysize": _BLOCK, "compress": "deflate"}
    corners = size, side - 2 * size
    with rasterio.open(path, "w+", *layout, zlevel=1, **options) as file:
        for top in range(0, side, _BLOCK):
            rows = strip[: side - top, :side]
            file.write(rows, 1, window=Window(0, top, side, len(rows)))
        for corner in corners:
            file.write(island, 1, window=Window(corner, corner, size, size))
    if rest != "aoi":
        return [path]
    x, y = WEST + np.multiply(corners, cell), NORTH - np.multiply(corners, cell)
    squares = shapely.box(x, y - ISLAND_M, x + ISLAND_M, y)
    gpd.GeoSeries(squares, crs=CRS).to_file(path.with_suffix(".gpkg"))
    return [path, "--aoi", path.with_suffix(".gpkg")]


def seconds(dem, *options):
    runs = ([*LSSCLOUD, "map", dem, FOLDER / uuid.uuid4().hex, *options] for _ in range(3))
    return min(whole_process(command)[0] for command in runs)


def compare(rest, cell):
    wide, narrow = (seconds(*write_box(FOLDER, side, cell, rest)) for side in (WIDE_M, NARROW_M))
    job = f"`map`, two 3 km islands in 180 km of {RESTS[rest]}, {cell} m cells"
    return Row(job, wide, "the same in 20 km", narrow, target=0.5)


def _job(rest, cell):
    job = partial(compare, rest, cell)
    job.__name__ = f"{rest}_{cell}m"
    return job


JOBS = [_job(rest, cell) for cell in (30, 10) for rest in RESTS]
