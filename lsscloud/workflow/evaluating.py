"""`evaluate`: a run's models against an inventory, beside slope alone."""

import os
from functools import partial
from typing import Any

import numpy as np

from lsscloud.errors import InputError
from lsscloud.evaluation.ground_counts import UNIT
from lsscloud.evaluation.results import Evaluation
from lsscloud.evaluation.runs import evaluate_maps
from lsscloud.inventory.landslides import read_inventory
from lsscloud.models.registry import split_name
from lsscloud.models.trained.files import digest_in, find_model, folders_near, open_model
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.inventory import InventoryOptions
from lsscloud.options.products import EvaluationOptions
from lsscloud.options.signatures import takes
from lsscloud.storage.files import drafting_file, require_free
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.rasters import Derived
from lsscloud.workflow.foreign_maps import open_map
from lsscloud.workflow.runs import Run

#: Slope needs a halo, which costs whole chunks of the cube: larger tiles waste fewer of them.
_CHUNK = 2048
OPTIONS = EvaluationOptions, InventoryOptions, ComputeOptions


@takes(*OPTIONS)
def evaluate(run: Any, inventory: Any, *, overwrite: bool = False, **options: Any) -> Evaluation:
    """Score every model of a run, and slope alone, on cells and on slope units.

    A trained model is scored only on landslides that it was not trained on. Cells that a model
    did not assess rank lowest, so the landslides on them count as missed.

    Parameters
    ----------
    run
        A `Run`, or its folder or URL. It is not changed. Or anybody's raster or DataArray in
        which a higher value means more prone to fail.
    inventory
        Landslides: a vector file, a GeoDataFrame, or a table with coordinates.
    overwrite
        Replace the file that the option ``report`` names.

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
    {'pretrained': 50, 'morphometric': 50, 'slope': 50}
    >>> result["models"]["slope"]["units"]["auc"] > 0.9
    True
    """
    chosen, reading, computing = split_options(options, *OPTIONS)
    if chosen.report is not None:
        require_free(chosen.report, overwrite)
    elif chosen.show_landslides:
        raise InputError(
            "--show-landslides is for the map in a --report. Add one, or leave it out."
        )
    scored = open_map(run, computing, chosen.dem)
    if not isinstance(scored, Run) and (chosen.compare or chosen.report):
        raise InputError("--compare and --report need a run of lsscloud. Leave them out.")
    models = {name: model.facts for name, model in scored.contents.models.items()}
    folders = folders_near(getattr(scored, "url", run), inventory)
    given = _given_models(chosen.model, models)
    find = partial(find_model, folders=folders, given=given)
    rasters, batches, land = scored.rasters, getattr(scored, "unit_batches", None), scored.land
    if UNIT not in rasters:
        rasters = rasters | {UNIT: Derived(np.isfinite, land)}
    if "elevation" not in rasters:
        # An outline's highest cell would otherwise be its highest score.
        land = Derived(partial(np.multiply, 0), land)

    with cluster.computing(computing):
        tiling = Tiling.of(scored.grid, computing.chunk or _CHUNK)
        landslides = read_inventory(inventory, tiling, land, reading)
        result = evaluate_maps(
            rasters, batches, models, landslides, scored.class_breaks, chosen.seed,
            find=find, independent=chosen.independent,
            runout=scored.contents.facts.get("runout") if isinstance(scored, Run) else None,
        )  # fmt: skip
    if not isinstance(scored, Run):
        for name in (name for name, facts in models.items() if digest_in(facts) is None):
            result["models"][name] |= {"subject": "The map", "training_landslides": None}
        return result
    if chosen.compare:
        from lsscloud.workflow.comparing import compare

        result["cross_validation"] = compare(scored, landslides, chosen.seed, computing, folders)
    if chosen.report is not None:
        from lsscloud.products.report import render_report

        properties = scored.item["properties"] | {"lsscloud:evaluation": result}
        item, shown = scored.item | {"properties": properties}, chosen.show_landslides
        drawn = scored.overview(), scored.unit_batches, landslides if shown else None
        page = render_report(item, *drawn, scored.rasters, scored.open_models(given))
        with drafting_file(os.fspath(chosen.report)) as draft:
            draft.write_text(page, "utf-8")
    return result


def _given_models(sources: list[Any], models: dict[str, Any]) -> list[Any]:
    given = [open_model(split_name(source)[1]) for source in sources]
    for model in given:
        if model.digest not in map(digest_in, models.values()):
            raise InputError(
                f"The model {model.location or model.kind} is none of those that made this map. "
                "Give the file as it was when the map was made."
            )
    return given
