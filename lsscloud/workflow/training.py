"""`train`: a tested model from a DEM and a landslide inventory."""

import json
import logging
import math
import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lsscloud.dem.areas import asked_area
from lsscloud.dem.opening import open_ground
from lsscloud.dem.water import find_waters, was_resampled
from lsscloud.errors import InputError
from lsscloud.hydrology.routing import route
from lsscloud.hydrology.units import catchments
from lsscloud.inventory.landslides import Inventory, read_inventory
from lsscloud.kernels.shores import HALO
from lsscloud.models.learner import Learner
from lsscloud.models.trained import archive
from lsscloud.models.trained.learners import for_terrain, learner_for
from lsscloud.models.trained.model import TrainedModel
from lsscloud.models.trained.remembered_layers import remember
from lsscloud.models.trained.unit_means import unit_means
from lsscloud.models.training.samples import Sample
from lsscloud.models.training.tables import complete_rows
from lsscloud.models.training.validation import require_enough
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.inventory import InventoryOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.signatures import takes
from lsscloud.options.terrain import AncillaryOptions, TerrainOptions
from lsscloud.options.training import ModelOptions, TrainOptions
from lsscloud.publish.land import Blank, Blanked
from lsscloud.terrain.declarations import declarations
from lsscloud.terrain.predictors import (
    STREAM_LAYERS,
    Predictors,
    definition_of,
    halo_of,
    prepare,
    values_at,
)
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace, workspace
from lsscloud.tiling.rasters import Derived, Raster
from lsscloud.tiling.streaming import sample as cells_of
from lsscloud.workflow.fitting import build, source_name

log = logging.getLogger(__name__)

OPTIONS = (
    ModelOptions,
    TrainOptions,
    TerrainOptions,
    AncillaryOptions,
    InventoryOptions,
    DemOptions,
    ComputeOptions,
)
#: Past this many absences the forests of a large inventory share them, and a logistic model of
#: all the ground weights a sample of it. More would change the result by next to nothing.
MOST_ABSENCES = 100_000
#: The same of landslides, of which a larger inventory is thinned at random.
MOST_LANDSLIDES = 50_000


@takes(*OPTIONS)
def train(
    dem: Any,
    inventory: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> TrainedModel:
    """Train a model on a DEM and an inventory, and measure its skill on spatial folds.

    Parameters
    ----------
    dem
        Anything that `open_dem` takes.
    inventory
        Landslides as points or polygons: a vector file, a GeoDataFrame, or a table with
        coordinate columns.
    output, overwrite
        Where to save the model, with its sample table beside it, and whether to replace one.

    Examples
    --------
    Made-up hills of 10 m cells, with a landslide on every tenth of the steepest cells:

    >>> import geopandas as gpd, lsscloud, rioxarray, xarray as xr
    >>> along = 10.0 * np.arange(100)
    >>> heights = 500 + 40 * np.outer(np.sin(along / 70), np.sin(along / 90))
    >>> dem = xr.DataArray(heights, {"y": 5e6 - along, "x": 5e5 + along}).rio.write_crs(32633)
    >>> steep = lsscloud.terrain_variables(dem, "slope").to_dataframe().query("slope > 27")[::10]
    >>> y, x = zip(*steep.index)
    >>> landslides = gpd.GeoDataFrame(geometry=gpd.points_from_xy(x, y), crs=32633)
    >>> train(dem, landslides, kind="logistic").skill["auc"] > 0.95
    True
    """
    recipe, training, terrain, layers, listing, reading, computing = split_options(
        options, *OPTIONS
    )
    method = learner_for(recipe, training)
    variables = _variables(method, training, terrain, layers)
    if output is not None:
        archive.check_free(os.fspath(output), overwrite)
    dem = open_ground(dem, reading, computing.chunk, training.water)
    grid = Grid.of(dem)
    method, names = for_terrain(method, variables, terrain.radii, grid)
    method.check(names, [])
    _refuse_unused(names, training, terrain)

    with workspace(grid, computing, isinstance(dem.data, np.ndarray)) as work:
        heights = work.ingest("elevation", dem.data, np.nan, rim=max(halo_of(names, grid), HALO, 3))
        waters = find_waters(work, heights, training.water, was_resampled(dem))
        elevation, land = waters.elevation, Blanked(waters.land, Blank([], asked_area(dem)))
        landslides = read_inventory(inventory, work.tiling, land, listing)
        require_enough(landslides.rows.size, "landslides", recipe.folds, landslides.describe())
        if "absence_distance" in listing.given() and (landslides.absences or training.by == "unit"):
            raise InputError(
                "--absence-distance is for absences that are drawn, and none are. Leave it out."
            )
        flow, area = None, terrain.stream_area
        if training.by == "unit" or any(definition_of(name).reads for name in names):
            flow = route(
                work, elevation, water=waters.kinds, stream_area_m2=area, keep_filled=False
            )
        # Slope always comes along, as the yardstick.
        predictors = prepare(work, elevation, [*names, "slope"], layers, flow, area)
        used = [name for name in predictors.names if name != "slope" or name in names]
        if flow is None or training.by == "cell":
            sample = _cell_sample(work, predictors, landslides, method, recipe)
        else:
            sample = _unit_sample(work, predictors, landslides, land, catchments(work, flow))

        ground = {
            "cell_size_m": [grid.dx, grid.dy],
            "crs": grid.wkt,
            "stream_area_m2": terrain.stream_area,
            "by": training.by,
        }
        sources = {
            "dem": json.loads(dem.attrs["provenance"]),
            "inventory": {"source": source_name(inventory), **landslides.counts},
        }
        points = np.column_stack([grid.x[landslides.columns], grid.y[landslides.rows]])
        del landslides  # a million shapes take a third of a gigabyte
        slope = sample.select(["slope"]).values[0]
        model = build(method, sample.select(used), recipe, ground, points, sources, slope)
    model = replace(model, layers=tuple(filter(None, map(remember, declarations(layers)))))
    if output is not None:
        model.save(output, overwrite)
    return model


def _variables(
    method: type[Learner], training: TrainOptions, terrain: TerrainOptions, layers: AncillaryOptions
) -> list[str]:
    """The variables asked for, or the kind's own, once the layers are seen to suit it."""
    if training.by == "unit" and layers.categories:
        raise InputError("--by unit takes no --categories, which have no mean. Leave one out.")
    given, has_layers = terrain.given().get("variables"), any(layers.given().values())
    if has_layers and not method.takes_any_variable:
        raise InputError(f"The {method.title.lower()} takes no layers. Use another --kind.")
    if given == [] and not has_layers:
        raise InputError("No variable was asked for. Name some, or a set such as default.")
    return list(method.default_variables) if given is None else given


def _refuse_unused(names: list[str], training: TrainOptions, terrain: TerrainOptions) -> None:
    if terrain.radii and not any(name.endswith(f"_r{terrain.radii[0]}") for name in names):
        raise InputError("None of the variables takes its radius from --radii. Leave that out.")
    reads = {layer for name in names for layer in definition_of(name).reads}
    if terrain.stream_area and training.by == "cell" and not reads & STREAM_LAYERS:
        raise InputError(
            "--stream-area serves --by unit and variables such as height_above_stream, and this "
            "model has neither. Leave it out."
        )


def _cell_sample(
    work: Workspace,
    predictors: Predictors,
    landslides: Inventory,
    method: type[Learner],
    recipe: ModelOptions,
) -> Sample:
    """The initiation cells, and the publisher's absences or else random ones."""
    slid, weight = np.array([landslides.rows, landslides.columns]), 1.0
    if landslides.rows.size > MOST_LANDSLIDES and not recipe.full_bootstrap:
        log.info("Training on a random %s of the landslides.", f"{MOST_LANDSLIDES:,}")
        slid = np.random.default_rng(recipe.seed).choice(slid, MOST_LANDSLIDES, False, axis=1)
    count = slid.shape[1]
    absences = landslides.absences
    if absences is None:
        wanted = method.absences_wanted(recipe, count)
        drawn = max(int(min(wanted, MOST_ABSENCES)), count)
        absences = landslides.draw_absences(drawn, recipe.seed)
        if wanted == math.inf and absences[0].size >= MOST_ABSENCES:
            weight = max(landslides.count_clear_cells() / absences[0].size, 1.0)
            weight *= count / landslides.rows.size
    rows, columns = np.concatenate([slid, absences], axis=1)
    table = values_at(work, predictors, rows, columns)
    table = table.assign(x=work.grid.x[columns], y=work.grid.y[rows])
    prior = method.prior(work, predictors.elevation, rows, columns)
    return _sample(
        table, predictors, np.arange(rows.size) < count, absence_weight=weight, prior=prior
    )


def _unit_sample(
    work: Workspace, predictors: Predictors, landslides: Inventory, land: Raster, units: Raster
) -> Sample:
    """The units that hold a landslide, and those without that are mostly mapped ground."""

    def mapped(tile: Window) -> Raster:
        return Blanked(landslides.ground.clipped(tile), Derived(np.isnan, land), False)

    table = unit_means(work, predictors, units, mapped)
    failed = table.index.isin(cells_of(work.tiling, units, landslides.rows, landslides.columns))
    kept = failed | (2 * table["marked"] > table["cells"]).to_numpy()
    advice = "A smaller --stream-area makes more units."
    require_enough(int(failed.sum()), "slope units with a landslide", 2, advice)
    require_enough(int((kept & ~failed).sum()), "mapped slope units without one", 2, advice)
    return _sample(table[kept], predictors, failed[kept])


def _sample(table: pd.DataFrame, predictors: Predictors, failed: np.ndarray, **more: Any) -> Sample:
    names, points = predictors.names, table[["x", "y"]].to_numpy()
    values = table[names].to_numpy().T
    sample = Sample(names, values, failed, predictors.categories, points, **more)
    return sample.take(complete_rows(dict(zip(names, ~np.isfinite(values), strict=True)), failed))
