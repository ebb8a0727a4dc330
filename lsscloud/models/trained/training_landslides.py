"""Where a model's training landslides lie, in a form small enough for a run's provenance."""

import base64
import zlib
from typing import Any

import numpy as np

_WORD_BYTES = 8


def pack_points(points: np.ndarray, crs: str | None) -> dict[str, Any]:
    """The rows ``(x, y)`` of `points`, packed. `crs` is None where a table did not state one."""
    # Like bytes of all coordinates together compress far better.
    planes = np.ascontiguousarray(points.T, "<f8").view(np.uint8).reshape(-1, _WORD_BYTES).T
    packed = base64.b64encode(zlib.compress(planes.tobytes())).decode()
    return {"crs": crs, "count": len(points), "xy": packed}


def training_points(provenance: dict[str, Any]) -> tuple[str | None, np.ndarray] | None:
    """The CRS and the rows ``(x, y)`` of a model's training landslides, if it knows them."""
    if not (packed := provenance.get("training_landslides")):
        return None
    planes = np.frombuffer(zlib.decompress(base64.b64decode(packed["xy"])), np.uint8)
    return packed["crs"], planes.reshape(_WORD_BYTES, -1).T.copy().view("<f8").reshape(2, -1).T
