"""``lsscloud evaluate``."""

from typing import Annotated

from lsscloud.cli.printing import Json, Overwrite, flat, given, report
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.inventory import InventoryOptions
from lsscloud.options.products import EvaluationOptions


def command(
    run: str,
    inventory: str,
    /,
    *,
    judging: Annotated[EvaluationOptions | None, flat("Evaluating")] = None,
    landslides: Annotated[InventoryOptions | None, flat("Reading the inventory")] = None,
    computing: Annotated[ComputeOptions | None, flat("Computing")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Score every model of a run against known landslides, beside slope alone.

    Parameters
    ----------
    run
        Folder or URL of a finished run, or any raster in which higher means more prone to fail.
    inventory
        Landslides: points or polygons, or a table with coordinates.
    """
    from lsscloud.workflow.evaluating import evaluate

    result = evaluate(run, inventory, overwrite=overwrite, **given(judging, landslides, computing))
    report(result, str(result), json)
