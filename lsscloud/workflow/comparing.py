"""`evaluate --compare`: the comparison of Woodard & Mirus (2025), on a run's slope units."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from lsscloud.errors import InputError
from lsscloud.evaluation.runs import survey
from lsscloud.evaluation.transfer import compare_transfer, require_foldable
from lsscloud.evaluation.unit_columns import unit_columns
from lsscloud.hydrology.producers import hydrology
from lsscloud.inventory.landslides import Inventory
from lsscloud.models.morphometric.model import Morphometric
from lsscloud.models.protocol import score_layer
from lsscloud.models.trained.unit_means import unit_means
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.mapping import MapOptions
from lsscloud.terrain.predictors import prepare
from lsscloud.terrain.variables import resolve
from lsscloud.tiling import cluster
from lsscloud.tiling.passes import workspace
from lsscloud.workflow.mapping import map_susceptibility
from lsscloud.workflow.runs import Run

#: What decides the morphometric scores of given units, besides the weights.
_PARAMETERS = ("stream_area", "stream_buffer", "min_slope", "domains", "streams", "routing_dem")


def compare(
    run: Run, inventory: Inventory, seed: int, computing: ComputeOptions, folders: Sequence[Path]
) -> dict[str, Any]:
    """Both weightings beside logistic regression. The run's files are looked for in `folders`."""
    names = resolve(["woodard"], None, run.grid)
    with workspace(run.grid, computing) as work:
        units = survey(run.rasters, run.unit_batches, {}, inventory)[1][["landslides", "others"]]
        require_foldable(units)
        predictors = prepare(work, run.rasters["elevation"], names)
        means = unit_means(work, predictors, run.rasters["slope_unit"])
    weightings = _weightings(run, units.index, computing, folders)
    with cluster.computing(computing):
        table = units.assign(**weightings).join(means).dropna()
        return compare_transfer(table, names, list(weightings), seed)


def _weightings(
    run: Run, ids: pd.Index, computing: ComputeOptions, folders: Sequence[Path]
) -> dict[str, pd.Series]:
    """The units' scores under each weighting, both mapped now, and so from the same inputs."""

    def scores(mapped: Run, name: str = Morphometric.kind) -> pd.Series:
        return unit_columns(mapped.unit_batches, [score_layer(name)], ids.to_numpy()).iloc[:, 0]

    parameters = run.item["properties"]["lsscloud:parameters"]
    same = {name: parameters[name] for name in _PARAMETERS if name in parameters}
    producers = hydrology(MapOptions.parse(same))
    files = {name: _found(name, folders) for producer in producers for name in producer.inputs}
    for option, value in same.items():
        is_list = isinstance(value, list)
        same[option] = (
            [files.get(one, one) for one in value] if is_list else files.get(value, value)
        )
    same |= {"units": run.cube["slope_unit"], "water": run.cube.get("water", "none")}
    same |= {"model": Morphometric.kind, "runout": "none", **computing.given()}
    found = {
        weights: scores(map_susceptibility(run.cube["elevation"], weights=weights, **same))
        for weights in ("area", "unit")
    }
    own = [
        name for name, one in run.contents.models.items() if one.facts["kind"] == Morphometric.kind
    ]
    if files and own and not scores(run, own[0]).equals(found[parameters["weights"]]):
        raise InputError(
            f"--compare maps the area again, and {' or '.join(files)} no longer gives the run's "
            "scores. Put back the file as it was, or make the run again."
        )
    return {f"Morph-{weights.capitalize()}": one.fillna(0) for weights, one in found.items()}


def _found(name: str, folders: Sequence[Path]) -> str:
    """The file that a run names without its folder."""
    paths = (folder / name for folder in folders)
    if path := name if "://" in name else next(filter(Path.exists, paths), None):
        return str(path)
    raise InputError(
        f"--compare maps the area again, and needs the run's input {name}. Put that file in the "
        "working folder, or beside the run. A layer that came from memory must be saved first, "
        "and the run made from its file."
    )
