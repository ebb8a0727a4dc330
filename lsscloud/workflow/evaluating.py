"""`evaluate`: a run's models against an inventory, beside slope alone."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from lsscloud.errors import InputError, public_name
from lsscloud.evaluation.results import Evaluation
from lsscloud.evaluation.runs import evaluate_maps, survey
from lsscloud.evaluation.unit_columns import unit_columns
from lsscloud.inventory.landslides import Inventory, read_inventory
from lsscloud.models.trained.files import note_mapped, open_model
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.inventory import InventoryOptions
from lsscloud.options.products import EvaluationOptions
from lsscloud.storage.files import drafting_file, require_free
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.passes import workspace
from lsscloud.workflow.runs import Run, open_run

#: Slope needs a halo, which costs whole chunks of the cube: larger tiles waste fewer of them.
_CHUNK = 2048
#: What decides the morphometric scores and the units, besides the weights.
_MORPHOMETRIC_PARAMETERS = (
    "crs",
    "stream_area",
    "stream_buffer",
    "min_slope",
    "domains",
    "units",
    "streams",
    "routing_dem",
)


def evaluate(run: Any, inventory: Any, *, overwrite: bool = False, **options: Any) -> Evaluation:
    """Score every model of a run, and slope alone, on cells and on slope units.

    A trained model is scored only on landslides that it was not trained on. Cells that a model
    did not assess rank lowest, so the landslides on them count as missed.

    Parameters
    ----------
    run
        A `Run`, or its folder or URL. It is not changed.
    inventory
        Landslides: a vector file, a GeoDataFrame, or a table with coordinates.
    overwrite
        Replace the file that the option ``report`` names.
    **options
        ``mapped_area``, ``where`` and the other options for reading an inventory; ``model``,
        ``independent``, ``seed``, ``compare`` and ``report``; and the options for computing.

    Returns
    -------
    Evaluation
        A dict of JSON values that prints as a report. ``.table("cells")`` and ``.table("units")``
        give DataFrames.

    Examples
    --------
    With made-up landslides, one in each of the steepest units:

    >>> import lsscloud
    >>> run = lsscloud.demo()
    >>> result = evaluate(run, run.units.nlargest(50, "mean_slope").representative_point())
    >>> result.table("units").landslides.to_dict()
    {'morphometric': 50, 'slope': 50}
    >>> result["models"]["slope"]["units"]["auc"] > 0.9
    True
    """
    chosen, reading, computing = split_options(
        options, EvaluationOptions, InventoryOptions, ComputeOptions
    )
    if chosen.report is not None:
        require_free(chosen.report, overwrite)
    run = open_run(run)
    models = run.item["properties"]["lsscloud:models"]
    for source in chosen.model:
        if (model := open_model(source)).digest not in [
            one.get("digest") for one in models.values()
        ]:
            raise InputError(
                f"The model {public_name(source)} is none of those that made the run. "
                "Give the file as it was when the map was made."
            )
        note_mapped(model)
    files = [path for path in (run.url, inventory) if isinstance(path, str | os.PathLike)]
    folders = [Path(), *(Path(path).parent for path in files)]
    with cluster.computing(computing):
        tiling = Tiling.of(run.grid, computing.chunk or _CHUNK)
        landslides = read_inventory(inventory, tiling, run.rasters["elevation"], reading)
        result = evaluate_maps(
            run.rasters, run.unit_batches, models, landslides, chosen.seed, run.class_breaks,
            folders=folders, independent=chosen.independent,
        )  # fmt: skip
    if chosen.compare:
        result["cross_validation"] = _compare(run, landslides, chosen.seed, computing)
    if chosen.report is not None:
        from lsscloud.products.report import render_report

        item = run.item | {"properties": run.item["properties"] | {"lsscloud:evaluation": result}}
        page = render_report(item, run.overview(), run.unit_batches, landslides)
        with drafting_file(os.fspath(chosen.report)) as draft:
            draft.write_text(page, "utf-8")
    return result


def _compare(run: Run, inventory: Inventory, seed: int, computing: ComputeOptions) -> Any:
    """The morphometric paper's comparison, on the run's units within the mapped area."""
    from lsscloud.evaluation.transfer import compare_transfer, require_foldable
    from lsscloud.models.trained.unit_means import unit_means
    from lsscloud.terrain.predictors import prepare
    from lsscloud.terrain.variables import resolve

    names = resolve(["woodard"], None, run.grid)
    with workspace(run.grid, computing) as work:
        units = survey(run.rasters, run.unit_batches, {}, inventory)[1][["landslides", "others"]]
        require_foldable(units)
        predictors = prepare(work, run.rasters["elevation"], names)
        means = unit_means(work, predictors, run.rasters["slope_unit"])
    weightings = {
        f"Morph-{weights.capitalize()}": _morphometric(run, weights, units.index, computing)
        for weights in ("area", "unit")
    }
    with cluster.computing(computing):
        table = units.assign(**weightings).join(means).dropna()
        return compare_transfer(table, names, list(weightings), seed)


def _morphometric(run: Run, weights: str, ids: pd.Index, computing: ComputeOptions) -> pd.Series:
    """The units' morphometric scores under a weighting, mapped again if the run lacks them."""
    from lsscloud.workflow.mapping import map_susceptibility

    parameters, column = (
        run.item["properties"]["lsscloud:parameters"],
        "susceptibility_morphometric",
    )
    if column not in run.rasters or parameters["weights"] != weights:
        same = {name: parameters[name] for name in _MORPHOMETRIC_PARAMETERS if name in parameters}
        if lost := [name for name, value in same.items() if "'<" in repr(value)]:
            raise InputError(
                f"--compare maps the area again, but the run's {' and '.join(lost)} came from "
                "memory. Save that layer to a file, and make the run from the file."
            )
        run = map_susceptibility(
            run.cube["elevation"], weights=weights, **same, **computing.given()
        )
    return unit_columns(run.unit_batches, [column], ids.to_numpy())[column].fillna(0)
