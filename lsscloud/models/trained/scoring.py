"""Mapping with a trained model. Variables are scored block by block, and never stored."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from lsscloud.dem.water import find_waters
from lsscloud.errors import InputError
from lsscloud.hydrology.routing import Flow, route
from lsscloud.models.reasons import Reasons
from lsscloud.models.trained.explaining import reasons
from lsscloud.models.trained.model import TrainedModel
from lsscloud.models.trained.unit_means import means_of, tile_sums
from lsscloud.models.training.samples import recode
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.terrain.predictors import Predictors, prepare, values_at
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace, workspace
from lsscloud.tiling.rasters import Raster, ScratchRaster
from lsscloud.tiling.scratch import Scratch

#: In the order of `TrainedModel.assess`.
SURFACES = ("susceptibility", "applicability", "spread")

_fetching = threading.Lock()


def predictors_of(
    model: TrainedModel,
    work: Workspace,
    elevation: Raster,
    flow: Flow | None,
    given: AncillaryOptions,
    owner: str | None = None,
) -> Predictors:
    """The model's variables, from the layers that were `given` or that it remembers."""
    layers, stream_area = model.ancillary(given), model.summary["stream_area_m2"]
    predictors = prepare(work, elevation, model.variables, layers, flow, stream_area, False, owner)
    for name in set(predictors.categories) ^ set(model.categories):
        option = "--categories" if name in model.categories else "--continuous"
        raise InputError(
            f"The {model.kind} model was trained with {name} under {option}. Use that."
        )
    return predictors


def reasons_at(
    model: TrainedModel,
    elevation: Raster,
    grid: Grid,
    given: AncillaryOptions,
    rows: np.ndarray,
    columns: np.ndarray,
) -> Reasons:
    """The reasons for the scores of these cells. Those of a block are the mean of its cells'."""
    side = model.learner.block
    own = np.arange(rows.size), rows % side * side + columns % side
    down, across = np.indices((side, side)).reshape(2, 1, -1)
    rows, columns = (
        (rows - rows % side)[:, None] + down,
        (columns - columns % side)[:, None] + across,
    )
    with workspace(grid, ComputeOptions.parse({})) as work:
        flow = None
        if model.reads_flow:
            water = None if model.is_format_1 else find_waters(work, elevation).kinds
            flow = route(
                work, elevation, water=water, on_filled=model.is_format_1, keep_filled=False
            )
        predictors = predictors_of(model, work, elevation, flow, given)
        values = values_at(work, predictors, rows.ravel(), columns.ravel()).to_numpy().T
    found = reasons(model, recode(values, model.variables, predictors.categories, model.categories))
    by_cell = {}
    for group, parts in found.contributions.items():
        blocks = np.ma.masked_invalid(parts.reshape(rows.shape))
        by_cell[group] = (blocks.mean(axis=1) + 0 * blocks[own]).filled(np.nan)
    return replace(found, contributions=by_cell)


def score(
    model: TrainedModel,
    work: Workspace,
    predictors: Predictors,
    units: Any,
    out: list[ScratchRaster],
) -> None:
    """Fill `out` with the first of the `SURFACES`, NaN where the model assesses nothing."""
    name = f"compute-{out[0].name}"
    if model.summary["by"] == "unit":
        sums = tile_sums(work, predictors, units)
        means = means_of(work, predictors, sums)[model.variables]
        assessed = means[[]].assign(
            **dict(zip(SURFACES, model.assess(means.to_numpy().T), strict=True))
        )
        tables = (assessed.reindex(np.sort(ids)) for ids, _ in sums)
        rows = ((table.index.to_numpy(), table.to_numpy(np.float32).T) for table in tables)
        work.each_tile(name, partial(_paint_units, units, out), rows)
    else:
        work.each_tile(name, partial(_score_cells, _shared(model, work.scratch), predictors, out))


def _score_cells(
    fetch: Callable[[], TrainedModel],
    predictors: Predictors,
    out: list[ScratchRaster],
    tile: Window,
) -> None:
    model, surfaces = fetch(), np.empty((len(SURFACES), *tile.shape), np.float32)
    # A learner's blocks start at the grid's corner, and so straddle tiles.
    side = model.learner.block
    top, left = tile.top - tile.top % side, tile.left - tile.left % side
    height, width = -((top - tile.bottom) // side) * side, -((left - tile.right) // side) * side
    whole = Window(top, left, height, width).overlap(predictors.grid.window)
    for part, values in predictors.blocks(whole, side):
        values = recode(values, model.variables, predictors.categories, model.categories)
        own = part.overlap(tile)
        surfaces[:, *own.within(tile)] = model.assess(values)[:, *own.within(part)]
    _write(out, tile, surfaces)


def _paint_units(
    units: Raster, out: list[ScratchRaster], tile: Window, table: tuple[np.ndarray, np.ndarray]
) -> None:
    ids, assessed = table
    _write(out, tile, assessed[:, np.searchsorted(ids, units.read(tile))])


def _write(out: list[ScratchRaster], tile: Window, surfaces: np.ndarray) -> None:
    for layer, cells in zip(out, surfaces, strict=False):
        layer.write(tile, cells)


def _shared(model: TrainedModel, scratch: Scratch) -> Callable[[], TrainedModel]:
    """What a task calls for the model. Another process reads it from scratch, once."""
    if cluster.shares_memory():
        return lambda: model
    summary = np.frombuffer(json.dumps(model.summary).encode(), np.uint8)
    stored = _Stored(f"models/{model.digest}", scratch)
    scratch.put(stored.key, model.arrays() | {"summary": summary})
    return stored


@dataclass(frozen=True)
class _Stored:
    key: str
    scratch: Scratch = field(compare=False)

    def __call__(self) -> TrainedModel:
        with _fetching:
            return _fetch(self)


# Models are scored one after another, so a worker need keep only the latest.
@lru_cache(maxsize=1)
def _fetch(stored: _Stored) -> TrainedModel:
    arrays = stored.scratch.get(stored.key)
    return TrainedModel.restore(json.loads(arrays["summary"].tobytes()), arrays)
