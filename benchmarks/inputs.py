"""Elevation files for the timings, cut or made from real DEMs."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.transform import from_origin

from benchmarks.timing import DATA

SCOTLAND = DATA / "scotland-50m" / "dem.tif"
_FOLDER = TemporaryDirectory(prefix="lsscloud-benchmarks-")
FOLDER = Path(_FOLDER.name)


@cache
def scotland() -> np.ndarray:
    with rasterio.open(SCOTLAND) as source:
        stored = source.read(1, masked=True).astype("float32").filled(np.nan)
        return stored * np.float32(source.scales[0])


def highlands(side: int = 4096) -> np.ndarray:
    """A square that is nearly all land."""
    return scotland()[2900 : 2900 + side, 1500 : 1500 + side].copy()


def written(name: str, elevation: np.ndarray, cell: float = 50.0) -> Path:
    """A tiled, deflated GeoTIFF on the British grid."""
    path, (height, width) = FOLDER / f"{name}.tif", elevation.shape
    origin = from_origin(400_000 - width * cell / 2, 900_000, cell, cell)
    layout = "GTiff", width, height, 1, "EPSG:27700", origin, elevation.dtype, -9999
    options = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with rasterio.open(path, "w", *layout, **options) as file:
        file.write(np.nan_to_num(elevation, nan=-9999), 1)
    return path


@cache
def mountains(height: int, width: int) -> Path:
    """Balakot at 10 m, mirrored to this size, as one uncompressed GeoTIFF in strips of a row."""
    with rasterio.open(DATA / "pakistan-balakot" / "dem.tif") as source:
        shape = tuple(round(size * source.res[0] / 10) for size in source.shape)
        cells = source.read(1, out_shape=shape, resampling=Resampling.cubic, out_dtype="float32")
    rows, columns = (
        np.pad(np.arange(have), (0, want - have), "symmetric")
        for have, want in zip(shape, (height, width), strict=True)
    )
    path, origin = FOLDER / f"mountains-{height}.tif", from_origin(380_000, 3_900_000, 10, 10)
    layout = "GTiff", width, height, 1, "EPSG:32643", origin, "float32"
    with rasterio.open(path, "w", *layout) as file:
        for top in range(0, height, 512):
            strip = cells[rows[top : top + 512]][:, columns]
            file.write(strip, 1, window=((top, top + len(strip)), (0, width)))
    return path
