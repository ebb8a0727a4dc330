"""Polygons along the edges of cells, from the corners that tiles list."""

import numpy as np
import pyarrow as pa

from lsscloud.kernels import outlines
from lsscloud.kernels.drainage import INDEX, take
from lsscloud.kernels.grouping import starts_of
from lsscloud.tiling.grid import Grid, Window

#: A polygon's number among those that are assembled together must fit in a corner's code.
MOST_AT_ONCE = 2**19
_HEADER_BYTES, _COUNT_BYTES, _POINT_BYTES = 9, 4, 16


def corners_of(grid: Grid, tile: Window, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unit and code of each corner in a tile, given its `units` with a halo of one cell.

    A tile lists the corners of its own cells, as the tile beside it may hold no land and not run.
    """
    stride, most = grid.width + 1, 4 * tile.size + 1
    owners, corners = np.empty(most, np.int32), np.empty(most, np.int64)
    count = outlines.find_corners(units, tile.top * stride + tile.left, stride, owners, corners)
    return owners[:count], corners[:count]


def polygons_of(grid: Grid, window: Window, labels: np.ndarray) -> pa.Array:
    """A WKB multipolygon for each label from 1 that `window` holds, whatever lies around it."""
    owners, corners = corners_of(grid, window, np.pad(labels.astype(np.int32, copy=False), 1))
    parts = []
    for first in range(1, int(labels.max()) + 1, MOST_AT_ONCE):
        own = (owners >= first) & (owners < first + MOST_AT_ONCE)
        codes = (owners[own] - first).astype(np.int64) << outlines.UNIT_SHIFT | corners[own]
        parts.append(assemble(grid, np.sort(codes))[0])
    return pa.concat_arrays(parts) if parts else pa.array([], pa.binary())


def assemble(grid: Grid, corners: np.ndarray) -> tuple[pa.Array, pa.StructArray]:
    """A WKB multipolygon and a bounding box for each unit, given all its sorted `corners`."""
    rows, columns, following, path = (np.empty(corners.size, INDEX) for _ in range(4))
    twins = np.empty(corners.size, np.int8)
    outlines.decode_corners(corners, grid.width + 1, rows, columns, twins)
    outlines.link_corners(corners, grid.width + 1, columns, twins, following)
    starts = np.zeros(corners.size // 4 + 1, np.int64)
    starts = starts[: outlines.trace_rings(twins, following, path, starts) + 1]
    rows, columns = take(rows, path), take(columns, path)
    units = corners[path[starts[:-1]]] >> outlines.UNIT_SHIFT
    boxes = np.empty((units.size, 4), np.int64)
    shells = outlines.find_shells(rows, columns, starts, units, boxes)

    is_shell = shells == np.arange(shells.size)
    order = np.argsort(2 * shells + ~is_shell, kind="stable")
    firsts = np.flatnonzero(np.diff(units, prepend=-1))
    polygons = np.zeros(units.size, np.int64)
    polygons[firsts] = np.add.reduceat(is_shell, firsts, dtype=np.int64)
    members = np.bincount(shells, minlength=shells.size)[order]
    rings = np.column_stack([starts[order], starts[order + 1], polygons, members])
    sizes = _COUNT_BYTES + _POINT_BYTES * (np.diff(starts) + 1) + _HEADER_BYTES * is_shell
    offsets = starts_of(np.add.reduceat(sizes, firsts) + _HEADER_BYTES)

    x = grid.west + np.arange(grid.width + 1) * float(grid.dx)
    y = grid.north - np.arange(grid.height + 1) * float(grid.dy)
    wkb = np.empty(offsets[-1], np.uint8)
    outlines.write_wkb(x.view(np.int64), y.view(np.int64), rows, columns, rings, wkb)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(wkb)]
    top, left = np.minimum.reduceat(boxes[:, :2], firsts).T
    bottom, right = np.maximum.reduceat(boxes[:, 2:], firsts).T
    return (
        pa.Array.from_buffers(pa.large_binary(), firsts.size, buffers).cast(pa.binary()),
        pa.StructArray.from_arrays(
            [x[left], y[bottom], x[right], y[top]], ["xmin", "ymin", "xmax", "ymax"]
        ),
    )
