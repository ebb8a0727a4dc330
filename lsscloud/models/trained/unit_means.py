"""The mean of each variable over each slope unit, the same however tiles cut the unit."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from lsscloud.terrain.predictors import Predictors
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.streaming import stream

#: A value is summed as two integers: its whole part, and its fraction in steps of this.
_STEP = 2.0**-30
_COUNTS = ("cells", "known", "marked", "rows", "columns")

Sums = tuple[np.ndarray, np.ndarray]


def unit_means(
    work: Workspace,
    predictors: Predictors,
    units: Raster,
    marked: Callable[[Window], Raster] | None = None,
) -> pd.DataFrame:
    """By unit id: the variables, the centroid `x` and `y`, and the number of `cells`.

    A unit in which most cells lack a value has NaN. With `marked`, which gives a Boolean raster
    for each tile, the column `marked` counts its true cells.
    """
    return means_of(work, predictors, tile_sums(work, predictors, units, marked))


def tile_sums(
    work: Workspace,
    predictors: Predictors,
    units: Raster,
    marked: Callable[[Window], Raster] | None = None,
) -> list[Sums]:
    """For each tile, the ids of its units and their integer sums."""
    tiles = work.tiling.tiles
    jobs = (partial(_sum, predictors, units, marked and marked(tile), tile) for tile in tiles)
    return list(stream("average-over-units", jobs, len(tiles)))


def means_of(work: Workspace, predictors: Predictors, sums: list[Sums]) -> pd.DataFrame:
    """The table of `unit_means`, from `tile_sums`."""
    ids, columns = (np.concatenate(part, axis=-1) for part in zip(*sums, strict=True))
    totals = pd.DataFrame(columns.T, ids).groupby(level=0).sum().drop(0, errors="ignore")
    counts, (cells, known, marked, rows, across) = len(_COUNTS), totals.to_numpy().T[: len(_COUNTS)]
    whole, fraction = np.split(totals.to_numpy()[:, counts:], 2, axis=1)
    means = (whole + fraction * _STEP) / np.where(2 * known >= cells, known, np.nan)[:, None]
    grid = work.grid
    return pd.DataFrame(means.astype(np.float32), totals.index, predictors.names).assign(
        x=grid.west + (across / cells + 0.5) * grid.dx,
        y=grid.north - (rows / cells + 0.5) * grid.dy,
        cells=cells,
        marked=marked,
    )


def _sum(predictors: Predictors, units: Raster, marked: Raster | None, tile: Window) -> Sums:
    codes, ids = pd.factorize(units.read(tile).ravel())
    codes, variables = codes.reshape(tile.shape), len(predictors.names)
    marks = np.zeros(tile.shape, bool) if marked is None else marked.read(tile)
    sums = np.zeros((len(_COUNTS) + 2 * variables, ids.size), np.int64)
    for part, values in predictors.blocks(tile):
        known = np.isfinite(values).all(axis=0)
        values = np.where(known, values, 0).astype(float)
        whole = np.floor(values)
        counts = (np.ones(part.shape), known, marks[part.within(tile)], *np.mgrid[part.slices])
        # Units come in runs along a row, so most of the adding needs no scattering.
        own = codes[part.within(tile)].ravel()
        runs = np.flatnonzero(np.diff(own, prepend=-1))
        terms = (*counts, *whole, *np.rint((values - whole) / _STEP))
        for total, term in zip(sums, terms, strict=True):
            np.add.at(total, own[runs], np.add.reduceat(term.ravel().astype(np.int64), runs))
    return ids.astype(np.int64), sums
