"""The morphometric map on inputs that are hard in other ways than size, against the peer chain."""

from functools import cache

import geopandas as gpd
import numpy as np
import rasterio
import shapely

import lsscloud
from benchmarks.inputs import FOLDER, highlands, written
from benchmarks.mapping import CHAIN, MORPHOMETRIC, chain, command
from benchmarks.production import copernicus_tiles
from benchmarks.timing import DATA, Row

SIDE = 4096


def against_chain(name, path, *options):
    seconds, memory = command(path, *MORPHOMETRIC, *options)
    return Row(f"`map`, {name}", seconds, CHAIN, chain(path)[0], note=f"{memory:.2f} GiB")


def mirrored(path, height, width):
    with rasterio.open(path) as source:
        cells = source.read(1, masked=True).astype("float32").filled(np.nan)
    return np.pad(cells, [(0, height - cells.shape[0]), (0, width - cells.shape[1])], "symmetric")


@cache
def highlands_file():
    return written("highlands", highlands())


def lattice(across):
    """A file of made-up square polygons over the highlands."""
    side, path = SIDE * 50 / across, FOLDER / f"lattice-{across}.parquet"
    row, column = np.divmod(np.arange(across**2), across)
    west, north = 400_000 - SIDE * 25 + column * side, 900_000 - row * side
    boxes = shapely.box(west, north - side, west + side, north)
    gpd.GeoDataFrame(geometry=boxes, crs=27700).to_parquet(path)
    return path


def tiny():
    return against_chain("300² cells", written("tiny", highlands(300)))


def lidar():
    cells = mirrored(DATA / "lidar-gabilan/dem.tif", SIDE, SIDE)
    return against_chain("4096² at 1 m", written("lidar", cells, 1.0))


def whole_metres():
    cells = np.nan_to_num(np.round(highlands() * 1.8), nan=-9999).astype("int16")
    return against_chain("4096² of integers at 90 m", written("integers", cells, 90.0))


def geographic_tiles():
    (folder := FOLDER / "degrees").mkdir()
    copernicus_tiles(folder)
    projected = written("projected", lsscloud.open_dem(folder).values, 30.0)
    seconds, memory = command(folder, *MORPHOMETRIC)
    note = f"{memory:.2f} GiB; the peer is handed the DEM ready projected"
    return Row(
        "`map`, four geographic tiles, 23 M cells", seconds, CHAIN, chain(projected)[0], 2, note
    )


def mostly_sea():
    cells = highlands()
    return against_chain("4096², 90% sea", written("sea", np.where(cells > 560, cells, np.nan)))


def one_flat():
    cells = np.pad(np.zeros((SIDE - 2, SIDE - 2), "float32"), 1, constant_values=9)
    cells[0, 0] = -1
    return against_chain(
        "4096², one flat with one way out", written("flat", cells), "--water", "none"
    )


def long_and_thin():
    cells = np.vstack(
        [strip[:: 1 - n % 2 * 2] for n, strip in enumerate(np.hsplit(highlands(), 32))]
    )
    return against_chain("128 × 131,072 cells", written("thin", cells, 10.0))


def many_domains():
    path = highlands_file()
    return against_chain("4096², 10,000 domains", path, "--domains", lattice(100))


def many_units():
    path = highlands_file()
    return against_chain("4096², a million unit polygons", path, "--units", lattice(1000))


JOBS = [
    tiny,
    lidar,
    whole_metres,
    geographic_tiles,
    mostly_sea,
    one_flat,
    long_and_thin,
    many_domains,
    many_units,
]
