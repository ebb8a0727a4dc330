"""Where a model's training landslides lie. Only its own file says so: a run never does."""

import base64
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyproj

from lsscloud.tiling.grid import Grid

KEY = "training_landslides"
#: On an array of a model's scores, this names the model.
DIGEST_ATTRIBUTE = "model_digest"
_WORD_BYTES = 8

#: By digest, the models that this process has mapped with: each one's file, or else itself.
mapped: dict[str, Any] = {}


def pack_points(points: np.ndarray, crs: str | None) -> dict[str, Any]:
    """The rows ``(x, y)`` of `points`, packed. `crs` is None where a table did not state one."""
    # Like bytes of all coordinates together compress far better.
    planes = np.ascontiguousarray(points.T, "<f8").view(np.uint8).reshape(-1, _WORD_BYTES).T
    packed = base64.b64encode(zlib.compress(planes.tobytes())).decode()
    return {"crs": crs, "count": len(points), "xy": packed}


def training_points(summary: Mapping[str, Any], grid: Grid) -> np.ndarray | None:
    """The rows ``(x, y)`` of a model's training landslides in the grid's CRS, if it knows them.

    Coordinates of no stated CRS are read as an inventory's are: in the grid's CRS or in WGS 84,
    whichever puts them on the grid. If neither does, they could be anywhere.
    """
    if not (packed := summary.get(KEY)):
        return None
    planes = np.frombuffer(zlib.decompress(base64.b64decode(packed["xy"])), np.uint8)
    stored = planes.reshape(_WORD_BYTES, -1).T.copy().view("<f8").reshape(2, -1)
    west, south, east, north = grid.bounds
    for crs in [packed["crs"]] if packed["crs"] else [grid.crs, "EPSG:4326"]:
        x, y = pyproj.Transformer.from_crs(crs, grid.crs, always_xy=True).transform(*stored)
        if packed["crs"] or ((x >= west) & (x <= east) & (y >= south) & (y <= north)).any():
            return np.column_stack([x, y])[np.isfinite(x + y)]
    return None
