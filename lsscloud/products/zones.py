"""Zones: a map's classes as polygons of a least area, which never hide high ground."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product

import numpy as np
import pyarrow as pa

from lsscloud.errors import InputError
from lsscloud.kernels.sieve import label_patches, sieve
from lsscloud.layers.classes import HIGH, NAMES, NOT_ASSESSED
from lsscloud.publish.coarsening import BY_SEVERITY, class_severity
from lsscloud.publish.polygons import polygons_of
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.scheduling import in_order

#: Zones are made in blocks of at most this many cells a side, whatever the run's tiles. No zone
#: crosses a block's edge, so none is too large to hold, or for a GIS to draw.
BLOCK = 2048
MOST_CELLS = BLOCK**2 // 16
#: By severity: high, very high and not assessed are never generalised into anything lower.
_PROTECTED = np.isin(BY_SEVERITY - 1, (HIGH, HIGH + 1, NOT_ASSESSED))


def least_cells(grid: Grid, least_area_m2: float) -> int:
    """The cells of the smallest zone."""
    cells = math.ceil(least_area_m2 / grid.cell_area_m2 - 1e-9)
    if cells > MOST_CELLS:
        raise InputError(
            f"A zone of {least_area_m2:g} m² is {cells:,} cells, past the limit of {MOST_CELLS:,}. "
            "Lower --zone-area, or map with a coarser --resolution."
        )
    return cells


def zone_batches(grid: Grid, classes: Raster, scores: Raster, least: int) -> Iterator[pa.Table]:
    """The zones of each block in turn, from the north-west."""
    rows, columns = (
        pairwise(np.linspace(0, size, -(-size // BLOCK) + 1).astype(int).tolist())
        for size in grid.shape
    )
    blocks = (
        Window(top, left, bottom - top, right - left)
        for (top, bottom), (left, right) in product(rows, columns)
    )
    return in_order("zones", [partial(_zones, grid, classes, scores, least, b) for b in blocks])


def _zones(grid: Grid, classes: Raster, scores: Raster, least: int, block: Window) -> pa.Table:
    levels = np.pad(class_severity(classes.read(block)), 1)
    if least > 1 and levels.any():
        sieve(levels, np.pad(scores.read(block), 1), least, _PROTECTED)
    labels = np.zeros(levels.shape, np.int32)
    count = label_patches(levels, labels)
    codes = np.zeros(count + 1, np.uint8)
    codes[labels] = levels
    codes = BY_SEVERITY[codes[1:]]
    return pa.table(
        {
            "class": codes,
            "name": pa.array(NAMES).take(pa.array(codes - 1)),
            "area_m2": np.bincount(labels.ravel())[1:] * float(grid.cell_area_m2),
            "geometry": polygons_of(grid, block, labels[1:-1, 1:-1]),
        }
    )
