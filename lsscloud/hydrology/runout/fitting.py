"""Fitting the mobility of debris to the outlines of a user's own landslides."""

from collections.abc import Collection
from dataclasses import astuple, replace
from functools import partial
from typing import Any

import numpy as np
import shapely

from lsscloud.errors import InputError
from lsscloud.hydrology.runout.exposure import Exposure
from lsscloud.hydrology.runout.footprints import Footprints
from lsscloud.hydrology.runout.hillsides import Hillsides
from lsscloud.hydrology.runout.mobility import Mobility
from lsscloud.hydrology.runout.tracing import tracks_from
from lsscloud.storage.vectors import read_features
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.scratch import Record
from lsscloud.tiling.streaming import by_tile

#: The values that are tried, for one parameter after another.
TRIALS = {
    "distance": (10.0, 20.0, 40.0, 80.0, 160.0),
    "friction": (2.0, 3.0, 6.0, 11.0, 18.0, 25.0),
    "mass_to_drag": (40.0, 60.0, 100.0, 160.0, 300.0),
    "spread": (5.0, 10.0, 20.0, 30.0),
}
LEAST_OUTLINES = 5
#: A parameter keeps its default unless another value gains this much AUC.
_LEAST_GAIN = 0.005
#: The fit is made on the squares that hold most landslides, with the slopes above them.
_SQUARE_CELLS, _MOST_SQUARES, _ABOVE_CELLS = 128, 16, 48


def read_outlines(source: Any, grid: Grid) -> np.ndarray:
    """The polygons of the option ``runout_fit`` that touch the grid."""
    shapes = read_features(source, grid.crs, what="landslide outlines").geometry.to_numpy()
    outlines = shapes[shapely.get_dimensions(shapes) == 2]
    outlines = outlines[shapely.intersects(outlines, shapely.box(*grid.bounds))]
    _require_enough(outlines.size, f"polygons within the DEM, among {shapes.size:,} features")
    return outlines


def fit(
    work: Workspace, hillsides: Hillsides, source: Any, start: Mobility, fixed: Collection[str]
) -> tuple[Mobility, int]:
    """The mobility that best ranks whole landslides and their toes, and how many were used."""
    # The answer is kept, as a run that resumes may have freed the rasters that the search reads.
    found: Record = {}
    if not work.scratch.keys("runout-searched"):
        best, used = _search(work, hillsides, source, start, fixed)
        found = {"mobility": np.array(astuple(best)), "used": np.array([used])}
    kept = work.run("runout-fitted", {"all": partial(dict, found)})["all"]
    work.scratch.put("runout-searched/all", {})
    return Mobility(*kept["mobility"].tolist()), int(kept["used"][0])


def _search(
    work: Workspace, hillsides: Hillsides, source: Any, start: Mobility, fixed: Collection[str]
) -> tuple[Mobility, int]:
    hillsides, grid = replace(hillsides, lattice=None), hillsides.tiling.grid
    squares = Tiling(grid, _SQUARE_CELLS)
    covered = Footprints.of(read_outlines(source, work.grid), squares, hillsides.surface)
    boxes = np.column_stack([covered.rows, covered.columns, covered.rows + 1, covered.columns + 1])
    groups = sorted(by_tile(squares, boxes), key=lambda group: -group[1].size)[:_MOST_SQUARES]
    parts = {next(squares.touching(window)): covered.taken(at) for window, at in groups}
    used = len({owner for part in parts.values() for owner in part.owners[part.is_toe].tolist()})
    _require_enough(used, "outlines that cover six cells or more")

    best = start
    for name in (name for name in TRIALS if name not in fixed):
        trials = [best, *(replace(best, **{name: value}) for value in TRIALS[name])]
        judge = partial(_judge, hillsides, trials)
        jobs = {square.name: partial(judge, square, part) for square, part in parts.items()}
        found = list(work.run(f"runout-fit-{name}", jobs).values())
        wins, pairs = (gather(found, key).sum(axis=0) for key in ("wins", "pairs"))
        auc = (wins / np.maximum(pairs, 1)).mean(axis=1)
        if auc.max() >= auc[0] + _LEAST_GAIN:
            best = trials[auc.argmax()]
    return best, used


def _judge(
    hillsides: Hillsides, trials: list[Mobility], square: Window, covered: Footprints
) -> Record:
    """How often a landslide's cell, and a toe's, outranks another cell of the square."""
    at = covered.rows - square.top, covered.columns - square.left
    is_other = ~np.isnan(hillsides.surface.read(square))
    is_other[at] = False
    wins = []
    for mobility in trials:
        tracks = tracks_from(hillsides, mobility, square.grown(_ABOVE_CELLS))
        runout = Exposure(hillsides, hillsides.sources, mobility).of_tracks(square, tracks)
        np.nan_to_num(runout, copy=False)
        others = np.sort(runout[is_other])
        twice = np.searchsorted(others, runout[at]) + np.searchsorted(others, runout[at], "right")
        wins.append([twice.sum(), twice[covered.is_toe].sum()])
    pairs = 2 * is_other.sum() * np.array([covered.is_toe.size, covered.is_toe.sum()])
    return {"wins": np.array([wins]), "pairs": pairs[None]}


def _require_enough(count: int, what: str) -> None:
    if count < LEAST_OUTLINES:
        raise InputError(
            f"--runout-fit has {count} {what}, and needs {LEAST_OUTLINES}. Give outlines of whole "
            "landslides in the DEM's area, or leave the option out to use the defaults."
        )
