"""Scoring every model of a run, and slope alone, on cells and on slope units."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import shapely

from lsscloud.errors import InputError
from lsscloud.evaluation.ground_counts import UNIT, GroundCounts, count_ground
from lsscloud.evaluation.metrics import Placements, Tally
from lsscloud.evaluation.results import LEAST_LANDSLIDES, SLOPE, Evaluation, verdict
from lsscloud.evaluation.runout import score_runout
from lsscloud.evaluation.unit_columns import UnitBatches, unit_columns
from lsscloud.inventory.landslides import Inventory
from lsscloud.layers import classes
from lsscloud.models.protocol import score_layer
from lsscloud.models.trained.files import digest_in, find_model
from lsscloud.models.trained.model import TrainedModel
from lsscloud.models.trained.training_landslides import KEY, training_points
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.streaming import sample

#: A landslide this near a training landslide is taken to be it, read on a slightly different grid.
_SAME_LANDSLIDE_CELLS = 1.5


@dataclass(frozen=True)
class _Cells:
    """Landslide cells against every other mapped cell."""

    counted: GroundCounts
    #: For each model, the landslides that it was not trained on.
    unseen: dict[str, np.ndarray]

    def tally(self, name: str, chosen: np.ndarray) -> Tally:
        return self.counted.tally(name, chosen)

    def placements(self, name: str, chosen: np.ndarray) -> tuple[Placements, np.ndarray]:
        landslides = np.nan_to_num(self.counted.at_landslides[name][chosen])
        others = self.counted.on_lattice[name]
        if not others.size:  # the lattice missed a thin area; one cell adds no variance
            others = landslides[:1]
        weights = np.full(others.size, self.counted.others[name].sum() / others.size)
        return self.tally(name, chosen).placements(landslides, others), weights

    def brier(self, name: str, tally: Tally) -> float:
        return tally.balanced().brier


@dataclass(frozen=True)
class _Units:
    """Each unit's landslides against its other mapped cells, so that size alone earns nothing."""

    #: Scores by model, with the columns ``landslides`` and ``others``.
    table: pd.DataFrame
    #: For each model, the units that hold none of its training landslides.
    unseen: dict[str, np.ndarray]

    def tally(self, name: str, chosen: np.ndarray) -> Tally:
        units = self.table[chosen]
        return Tally.of(units[name].to_numpy(), units["landslides"], units["others"])

    def placements(self, name: str, chosen: np.ndarray) -> tuple[Placements, np.ndarray]:
        units = self.table[chosen]
        scores = units[name].to_numpy()
        at_landslides = np.repeat(scores, units["landslides"])
        found = self.tally(name, chosen).placements(at_landslides, scores)
        return found, units["others"].to_numpy()

    def brier(self, name: str, tally: Tally) -> float:
        units = self.table[self.unseen[name]]
        scores = tally.scores[np.unique(units[name], return_inverse=True)[1]]
        return float(np.mean((scores - (units["landslides"] > 0)) ** 2))


def evaluate_maps(
    rasters: Mapping[str, Raster],
    unit_batches: UnitBatches | None,
    models: Mapping[str, Mapping[str, Any]],
    inventory: Inventory,
    breaks: Mapping[str, list[float]],
    seed: int = 0,
    *,
    find: Callable[[Mapping[str, Any]], TrainedModel | None] = find_model,
    independent: bool = False,
    runout: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Score the cube of `rasters`, whose `models` have these facts and `breaks`, on `inventory`.

    A trained model that `find` cannot give gets no score, unless the inventory is said to be
    `independent` of its training. Without `unit_batches` only cells are scored. `runout` is what
    the run's runout recorded, if it has one.
    """
    counted, table = survey(
        rasters, unit_batches, {name: breaks[name] for name in models}, inventory
    )
    cells, units, entries = _Cells(counted, {}), _Units(table, {}), {}
    for name in sorted(counted.levels, key=lambda name: name == SLOPE):
        facts, points = _training(models.get(name, {}), inventory, find)
        seen, seen_units = _trained_on(points, inventory, rasters[UNIT])
        cells.unseen[name], units.unseen[name] = ~seen, ~table.index.isin(seen_units)
        scores = counted.at_landslides[name]
        # Those that training passed over for a missing value are no test set.
        is_spent = seen.any() and np.count_nonzero(~seen & ~np.isnan(scores)) < LEAST_LANDSLIDES
        if is_spent or (points is None and not independent):
            cells.unseen[name][:] = units.unseen[name][:] = False
        unseen, on_cells = cells.unseen[name], _metrics(cells, name, seed)
        entries[name] = {
            "training_landslides": None if points is None else int(seen.sum()),
            "cross_validation": facts.get("skill"),
            "landslides_not_assessed": int(np.isnan(scores).sum()),
            "area_not_assessed": counted.unassessed[name] / counted.cells,
            "cells": on_cells and on_cells | {"auc_assessed": _assessed_auc(counted, name, unseen)},
            "units": _metrics(units, name, seed),
            "classes": _by_class(counted, name, unseen, breaks[name], inventory)
            if name in models
            else None,
        }

    comparisons = [
        {"on": on, "first": first, "second": second} | test
        for on, support in (("cells", cells), ("units", units))
        for first, second in combinations(entries, 2)
        if (test := _compare(support, first, second))
    ]
    mapped_cells = counted.cells + inventory.rows.size
    km2_a_cell = inventory.tiling.grid.cell_area_m2 / classes.M2_PER_KM2
    ground = {"mapped_km2": mapped_cells * km2_a_cell, "mapped_units": len(table)}
    found = Evaluation(inventory=inventory.counts | ground, models=entries, comparisons=comparisons)
    if runout and (one := score_runout(rasters, runout, inventory, cells.unseen[runout["source"]])):
        found["runout"] = one
    return found


def survey(
    rasters: Mapping[str, Raster],
    unit_batches: UnitBatches | None,
    breaks: Mapping[str, list[float]],
    inventory: Inventory,
) -> tuple[GroundCounts, pd.DataFrame]:
    """The counts of the cells, and the mapped units' scores, ``landslides`` and ``others``."""
    if inventory.rows.size < LEAST_LANDSLIDES:
        raise InputError(
            f"The inventory has too few landslides to judge a map by: {inventory.describe()} "
            f"At least {LEAST_LANDSLIDES} are needed."
        )
    counted = count_ground(rasters, breaks, inventory)
    if unit_batches is None:
        return counted, pd.DataFrame(columns=["landslides", "others", *counted.levels], dtype=int)
    landslides = pd.Series(counted.landslide_units).value_counts()
    table = pd.DataFrame({"landslides": landslides, "others": counted.unit_cells})
    table = table.fillna(0).astype(np.int64).sort_index()
    # Of a unit, slope alone is always the mean slope.
    names = {score_layer(name): name for name in breaks if name != SLOPE} | {"mean_slope": SLOPE}
    scores = unit_columns(unit_batches, list(names), table.index.to_numpy()).rename(columns=names)
    return counted, table.join(scores.fillna(0), how="inner")


def _training(
    facts: Mapping[str, Any], inventory: Inventory, find: Callable[..., TrainedModel | None]
) -> tuple[Mapping[str, Any], np.ndarray | None]:
    """All that is known of a model, and where its training landslides lie: None if that is not."""
    if digest_in(facts) is None:
        return facts, np.empty((0, 2))
    # A run of format 1 holds them itself.
    if KEY not in facts and (model := find(facts)):
        facts = model.summary
    return facts, training_points(facts, inventory.tiling.grid)


def _trained_on(
    points: np.ndarray | None, inventory: Inventory, units: Raster
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the inventory's landslides are at training `points`, and the units of all those."""
    if points is None or not points.size:
        return np.zeros(inventory.per_cell.sum(), bool), np.empty(0)
    from scipy.spatial import KDTree

    grid = inventory.tiling.grid
    landslides = np.column_stack([grid.x[inventory.columns], grid.y[inventory.rows]])
    reach = _SAME_LANDSLIDE_CELLS * max(grid.dx, grid.dy)
    seen = np.isfinite(KDTree(points).query(landslides, distance_upper_bound=reach)[0])
    elsewhere = KDTree(landslides).query(points)[0] > reach
    # A table may have placed a landslide at its centre, far from the head that counts here.
    outlines = inventory.shapes[shapely.get_dimensions(inventory.shapes) > 0]
    holding = shapely.STRtree(shapely.points(points[elsewhere])).query(outlines, "intersects")[0]
    heads = shapely.STRtree(shapely.points(landslides))
    seen[heads.query(outlines[np.unique(holding)], "dwithin", reach / 2)[1]] = True
    rows, columns = grid.cells_at(*np.vstack([points, landslides[seen]]).T)
    return np.repeat(seen, inventory.per_cell), sample(inventory.tiling, units, rows, columns)


def _enough(tally: Tally) -> bool:
    return tally.landslides.sum() >= LEAST_LANDSLIDES and tally.others.sum() > 1


def _metrics(support: _Cells | _Units, name: str, seed: int) -> dict[str, Any] | None:
    tally = support.tally(name, support.unseen[name])
    if not _enough(tally):
        return None
    if name == SLOPE:
        tally = tally.ranked()
    (low, high), (area, landslides) = tally.interval(seed), tally.histograms()
    return {
        "landslides": int(tally.landslides.sum()),
        "auc": tally.auc,
        "auc_low": low,
        "auc_high": high,
        "emd": tally.emd,
        "brier": support.brier(name, tally),
        "precision_recall_area": tally.balanced().precision_recall_area,
        **tally.balanced().at_threshold(),
        "area_histogram": area.round(6).tolist(),
        "landslide_histogram": landslides.round(6).tolist(),
        "success_rate": tally.success_rate(),
    }


def _assessed_auc(counted: GroundCounts, name: str, unseen: np.ndarray) -> float | None:
    """The AUC on just the cells that the model assessed."""
    tally = counted.tally(name, unseen & ~np.isnan(counted.at_landslides[name]))
    tally = replace(
        tally, others=np.r_[tally.others[0] - counted.unassessed[name], tally.others[1:]]
    )
    return tally.auc if _enough(tally) else None


def _compare(support: _Cells | _Units, first: str, second: str) -> dict[str, Any] | None:
    """DeLong's test, on the landslides that trained neither model."""
    chosen = support.unseen[first] & support.unseen[second]
    if not _enough(support.tally(first, chosen)):
        return None
    (one, weights), (other, _) = (support.placements(name, chosen) for name in (first, second))
    test: dict[str, Any] = {
        "landslides": one.landslides.size,
        "first_auc": float(one.landslides.mean()),
        "second_auc": float(other.landslides.mean()),
        **(one - other).test(weights),
    }
    leader = one if test["difference"] > 0 else other
    over_chance = Placements(leader.landslides - 0.5, leader.others).test(weights)
    return test | {"verdict": verdict(test, over_chance)}


def _by_class(
    counted: GroundCounts, name: str, unseen: np.ndarray, breaks: list[float], inventory: Inventory
) -> dict[str, Any]:
    """The mapped area of each class, and the landslides in it that the model has not seen."""
    at_landslides, size = classes.classify(counted.at_landslides[name], breaks), len(classes.NAMES)
    cells = np.bincount(classes.classify(counted.levels[name], breaks), counted.others[name], size)
    cells[classes.classify(counted.levels[name][:1], breaks)] -= counted.unassessed[name]
    cells[classes.NOT_ASSESSED] = counted.unassessed[name]
    cells += np.bincount(at_landslides[np.cumsum(inventory.per_cell) - 1], minlength=size)
    area_km2 = cells * inventory.tiling.grid.cell_area_m2 / classes.M2_PER_KM2
    table = {"breaks": list(breaks), "area_km2": area_km2.tolist(), "landslides": None}
    if unseen.sum() >= LEAST_LANDSLIDES:
        table["landslides"] = np.bincount(at_landslides[unseen], minlength=size).tolist()
    return table
