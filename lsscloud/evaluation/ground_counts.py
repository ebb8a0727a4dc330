"""Counting a cube's mapped ground against an inventory, tile by tile.

A first sweep reads the scores at the landslides. The second sorts each tile and counts its cells
below and at each of those scores, which is all that an exact rank metric needs.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import shapely

from lsscloud.dem.slopes import Slope
from lsscloud.errors import InputError
from lsscloud.evaluation.metrics import Tally, emd_edges
from lsscloud.evaluation.results import SLOPE
from lsscloud.inventory.ground import Ground
from lsscloud.inventory.landslides import Inventory
from lsscloud.models.protocol import score_layer
from lsscloud.tiling.grid import Window
from lsscloud.tiling.outlines import Outlines
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.streaming import by_tile, sample, stream

UNIT = "slope_unit"

#: Between two cuts the scores of other ground are pooled, which moves a Brier score by 0.0002.
_EVEN_CUTS = np.arange(8193) / 8192
_RIGHT_ANGLE = 90
#: About as many cells are kept whole, for the share of DeLong's variance that is theirs.
_LATTICE_CELLS = 100_000


@dataclass(frozen=True)
class GroundCounts:
    """Scores by the name of their model. `SLOPE` is in degrees, unless it is a model."""

    #: At each landslide, NaN where it was not assessed.
    at_landslides: dict[str, np.ndarray]
    landslide_units: np.ndarray
    #: Ascending scores, and the other mapped cells at each; those not assessed are at 0.
    levels: dict[str, np.ndarray]
    others: dict[str, np.ndarray]
    unassessed: dict[str, int]
    #: At a regular lattice of the other mapped cells.
    on_lattice: dict[str, np.ndarray]
    #: How many other mapped cells each unit has, by its id.
    unit_cells: pd.Series

    @property
    def cells(self) -> int:
        """How many mapped cells hold no landslide."""
        return int(next(iter(self.others.values())).sum())

    def tally(self, name: str, chosen: np.ndarray) -> Tally:
        """The `chosen` landslides against all other mapped ground."""
        scores = np.nan_to_num(self.at_landslides[name][chosen])
        return Tally.of(
            np.concatenate([scores, self.levels[name]]),
            np.repeat([1, 0], [scores.size, self.levels[name].size]),
            np.concatenate([np.zeros(scores.size), self.others[name]]),
        )


def count_ground(
    rasters: Mapping[str, Raster], breaks: Mapping[str, list[float]], inventory: Inventory
) -> GroundCounts:
    """Count the cube of `rasters`, for each model in `breaks` and exactly at its breaks."""
    tiling, rows, columns = inventory.tiling, inventory.rows, inventory.columns
    grid = tiling.grid
    scores = {name: rasters[score_layer(name)] for name in breaks}
    fixed = {name: np.r_[_EVEN_CUTS, emd_edges(), limits] for name, limits in breaks.items()}
    if SLOPE not in scores and "elevation" in rasters:
        scores[SLOPE], fixed[SLOPE] = Slope(rasters["elevation"], grid), _EVEN_CUTS * _RIGHT_ANGLE

    layers = scores | {UNIT: rasters[UNIT]}
    cells = np.column_stack([rows, columns, rows + 1, columns + 1])
    picked = {
        name: sample(tiling, layer, rows, columns).repeat(inventory.per_cell)
        for name, layer in layers.items()
    }
    at_landslides = {name: picked[name].astype(np.float32) for name in scores}

    cuts = {
        name: np.unique(np.r_[even, np.nan_to_num(at_landslides[name])].astype(np.float32))
        for name, even in fixed.items()
    }
    area_cells = min(
        shapely.area(inventory.mapped_area).sum() / grid.cell_area_m2, math.prod(grid.shape)
    )
    spacing = max(math.isqrt(int(area_cells / _LATTICE_CELLS)), 1)
    boxes = np.vstack([cells, Outlines.of(inventory.mapped_area, grid).boxes])
    groups = [(window, at[at < rows.size]) for window, at in by_tile(tiling, boxes)]
    count = partial(_count, layers, cuts, spacing)
    jobs = (
        partial(count, window, inventory.ground.clipped(window), rows[at], columns[at])
        for window, at in groups
    )
    totals = {name: np.zeros(2 * cuts[name].size + 1, np.int64) for name in cuts}
    lattices, units = [], []
    for counts, lattice, unit_cells in stream("count-ground", jobs, len(groups)):
        for name, tile_counts in counts.items():
            totals[name] += tile_counts
        lattices.append(lattice)
        units.append(unit_cells)
    if min(map(np.sum, totals.values())) < 2:
        raise InputError(
            "The mapped area has no ground without landslides to compare them with. "
            "Check --mapped-area and --exclude."
        )

    unassessed = {name: int(total[-1]) for name, total in totals.items()}
    for total in totals.values():
        total[0] += total[-1]
    return GroundCounts(
        at_landslides,
        picked[UNIT].astype(np.int64),
        {
            name: np.column_stack([at, np.nextafter(at, np.inf)]).ravel()
            for name, at in cuts.items()
        },
        {name: total[:-1] for name, total in totals.items()},
        unassessed,
        {name: np.nan_to_num(np.concatenate([one[name] for one in lattices])) for name in cuts},
        pd.concat(units).groupby(level=0).sum(),
    )


def _count(
    layers: dict[str, Raster],
    cuts: dict[str, np.ndarray],
    spacing: int,
    window: Window,
    ground: Ground,
    rows: np.ndarray,
    columns: np.ndarray,
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], pd.Series]:
    """Cells at each cut and just above it, then unassessed; the lattice; and cells by unit."""
    units = layers[UNIT].read(window)
    others = ground.read(window) & (units > 0)
    others[rows - window.top, columns - window.left] = False
    lattice = np.s_[-window.top % spacing :: spacing, -window.left % spacing :: spacing]
    counts, on_lattice = {}, {}
    for name in cuts:
        scores = layers[name].read(window)
        on_lattice[name], ordered = scores[lattice][others[lattice]], scores[others]
        ordered.sort()
        sides = [np.searchsorted(ordered, cuts[name], side) for side in ("left", "right")]
        assessed = np.searchsorted(ordered, np.float32(np.nan))
        counts[name] = np.diff(np.r_[np.column_stack(sides).ravel(), assessed, ordered.size])
    ids, cells = np.unique(units[others], return_counts=True)
    return counts, on_lattice, pd.Series(cells, ids)
