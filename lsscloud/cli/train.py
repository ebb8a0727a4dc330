"""``lsscloud train``."""

from typing import Annotated

from lsscloud.cli.printing import Json, Overwrite, flat, given, report
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.inventory import InventoryOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.terrain import AncillaryOptions, TerrainOptions
from lsscloud.options.training import ModelOptions, TrainOptions


def command(
    dem: str,
    inventory: str,
    model: str,
    /,
    *,
    recipe: Annotated[ModelOptions | None, flat("Model")] = None,
    training: Annotated[TrainOptions | None, flat("Model")] = None,
    terrain: Annotated[TerrainOptions | None, flat("Variables")] = None,
    layers: Annotated[AncillaryOptions | None, flat("Variables")] = None,
    listing: Annotated[InventoryOptions | None, flat("Reading an inventory")] = None,
    reading: Annotated[DemOptions | None, flat("Reading a DEM")] = None,
    computing: Annotated[ComputeOptions | None, flat("Computing")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a model on a landslide inventory, and measure its skill.

    Without --variables, a forest takes the set default, and a logistic model the set woodard.

    Parameters
    ----------
    dem
        A catalog name, STAC address, raster, folder of tiles or Zarr store.
    inventory
        Landslides: points or polygons, or a table with coordinates.
    model
        The file to write. Its sample table goes beside it, as NAME.samples.parquet.
    """
    from lsscloud.errors import without_secret
    from lsscloud.inventory.landslides import describe_counts
    from lsscloud.models.trained.archive import samples_location
    from lsscloud.workflow.training import train

    options = given(recipe, training, terrain, layers, listing, reading, computing)
    trained = train(dem, inventory, model, overwrite=overwrite, **options)
    files = {"model": without_secret(model), "samples": without_secret(samples_location(model))}
    result = files | trained.provenance()
    counts = describe_counts(trained.summary["sources"]["inventory"])
    report(result, f"{counts}\n{trained}\nSaved {' and '.join(files.values())}", as_json)
