"""Scoring runout on the outlines of landslides, beside its source model and slope alone."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import shapely

from lsscloud.dem.slopes import Slope
from lsscloud.evaluation.ground_counts import UNIT
from lsscloud.evaluation.metrics import roc_auc
from lsscloud.evaluation.results import LEAST_LANDSLIDES, SLOPE, label_of
from lsscloud.hydrology.runout.footprints import Footprints, spaced, spacing_for
from lsscloud.hydrology.runout.producer import RUNOUT
from lsscloud.inventory.ground import Ground
from lsscloud.inventory.landslides import Inventory
from lsscloud.models.protocol import score_layer
from lsscloud.tiling.burning import Burned
from lsscloud.tiling.grid import Window
from lsscloud.tiling.outlines import Outlines
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.streaming import by_tile, stream

#: The cell where a landslide began may lie this far outside its outline.
_HEAD_CELLS = 0.75


def score_runout(
    rasters: Mapping[str, Raster],
    facts: Mapping[str, Any],
    inventory: Inventory,
    unseen: np.ndarray,
) -> dict[str, Any] | None:
    """The AUC of each layer on ``whole`` landslides and on their ``toes``, and a ``finding``.

    `facts` are what the runout recorded, and `unseen` says which of the inventory's landslides
    did not train its source model. An inventory without outlines gives None.
    """
    grid, source = inventory.tiling.grid, facts["source"]
    outlines = inventory.shapes[shapely.get_dimensions(inventory.shapes) == 2]
    if outlines.size < LEAST_LANDSLIDES:
        return None
    # An outline counts if its head is on mapped land, and trained no model.
    heads = shapely.points(grid.x[inventory.columns], grid.y[inventory.rows])
    heads, reach = heads.repeat(inventory.per_cell), _HEAD_CELLS * max(grid.dx, grid.dy)
    head, outline = shapely.STRtree(outlines).query(heads, "dwithin", reach)
    usable = np.setdiff1d(outline, outline[~unseen[head]])
    covered = Footprints.of(outlines[usable], inventory.tiling, rasters["elevation"])
    counts = {
        "whole": np.unique(covered.owners).size,
        "toes": np.unique(covered.owners[covered.is_toe]).size,
    }
    layers = {RUNOUT.name: rasters[RUNOUT.name], source: rasters[score_layer(source)]}
    layers.setdefault(SLOPE, Slope(rasters["elevation"], grid))
    at_cells, others = _samples(layers, rasters[UNIT], inventory, outlines, covered)

    auc: dict[str, dict[str, float]] = {}
    for part, chosen in (("whole", np.s_[:]), ("toes", covered.is_toe)):
        if counts[part] >= LEAST_LANDSLIDES and others.size:
            scores = np.nan_to_num(np.hstack([others, at_cells[:, chosen]]))
            labels = np.arange(scores.shape[1]) >= others.shape[1]
            auc[part] = {
                name: roc_auc(labels, row) for name, row in zip(layers, scores, strict=True)
            }
    finding = _finding(facts, auc, counts, bool(unseen.all()))
    return {"source": source, "landslides": counts, "auc": auc, "finding": finding}


def _samples(
    layers: dict[str, Raster],
    units: Raster,
    inventory: Inventory,
    outlines: np.ndarray,
    covered: Footprints,
) -> tuple[np.ndarray, np.ndarray]:
    """A row for each layer: at the `covered` cells, and on mapped land outside every outline."""
    tiling, rows, columns = inventory.tiling, covered.rows, covered.columns
    cells = np.column_stack([rows, columns, rows + 1, columns + 1])
    boxes = np.vstack([cells, Outlines.of(inventory.mapped_area, tiling.grid).boxes])
    groups = [(window, at[at < rows.size]) for window, at in by_tile(tiling, boxes)]
    left_out = np.concatenate([inventory.excluded, outlines])
    ground = Ground(inventory.ground.mapped, Burned(left_out, True, tiling.grid, False))
    read = partial(_read, list(layers.values()), units, spacing_for(inventory.mapped_area, tiling))
    jobs = (
        partial(read, window, ground.clipped(window), rows[at], columns[at])
        for window, at in groups
    )
    at_cells, others = np.empty((len(layers), rows.size), np.float32), []
    for (own, other), (_, at) in zip(
        stream("score-runout", jobs, len(groups)), groups, strict=True
    ):
        at_cells[:, at] = own
        others.append(other)
    return at_cells, np.hstack(others)


def _read(
    layers: list[Raster],
    units: Raster,
    spacing: int,
    window: Window,
    ground: Ground,
    rows: np.ndarray,
    columns: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    taken, values = spaced(window, spacing), np.stack([layer.read(window) for layer in layers])
    is_other = (ground.read(window) & (units.read(window) > 0))[taken]
    return values[:, rows - window.top, columns - window.left], values[:, *taken][:, is_other]


def _finding(
    facts: Mapping[str, Any], auc: dict[str, dict[str, float]], counts: dict[str, int], is_new: bool
) -> str:
    source = f"the {label_of(facts['source'])} model"
    if not auc:
        reason = "cover a cell" if is_new else f"are known not to have trained {source}"
        return f"Runout gets no score, since fewer than {LEAST_LANDSLIDES} outlines {reason}."
    sentences = []
    for part, found in auc.items():
        what = "whole landslides" if part == "whole" else "landslides' lowest thirds"
        text = f"On {counts[part]:,} {what}, runout has AUC {found[RUNOUT.name]:.3f}, against "
        if facts["source"] != SLOPE:
            text += f"{found[facts['source']]:.3f} for {source} and "
        sentences.append(f"{text}{found[SLOPE]:.3f} for slope alone.")
    if not is_new:
        sentences.append(f"That leaves out the landslides that trained {source}.")
    if facts.get("fitted_to"):
        sentences.append("That is its skill only if --runout-fit was given other landslides.")
    return " ".join(sentences)
