"""The last pass of a run, which writes the cube and the slope-unit table together."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from lsscloud.dem.slopes import slope_of
from lsscloud.hydrology.units import SlopeUnits
from lsscloud.layers.classes import count_scores
from lsscloud.publish.cube import Cube, Variable
from lsscloud.publish.layout import CUBE, FORMAT_VERSION, UNITS
from lsscloud.publish.overview import Overview, decimate
from lsscloud.publish.pyramid import add_overviews
from lsscloud.publish.unit_table import SCORE, UnitTable
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.scratch import Record

_APPLICABILITY = "applicability_"
_ALWAYS = {
    "elevation": Variable(np.float32, {"units": "m", "long_name": "elevation"}),
    "slope_unit": Variable(np.int32, {"long_name": "slope unit; 0 where there is no land"}, 0),
}
_MODEL_LAYERS = {
    "susceptibility": "relative landslide susceptibility, {} model; NaN is not assessed",
    "applicability": "1 where the ground is like the {} model's training data, else 0",
    "spread": "spread of the score between the {} model's members",
}


@dataclass(frozen=True)
class Maps:
    """Everything that goes into the cube."""

    elevation: Raster
    units: SlopeUnits
    #: Each model's provenance, by kind.
    models: Mapping[str, Mapping[str, Any]]
    #: The models' float32 layers, by their names in the cube.
    scores: Mapping[str, Raster]
    extras: Mapping[str, tuple[Raster, Variable]]
    #: Scratch that nothing reads once the cube is written, not even a run that resumes.
    spent: list[str]


@dataclass(frozen=True)
class Written:
    """What the last pass learned."""

    variables: Mapping[str, Variable]
    unit_schema: pa.Schema
    overview: Overview
    land_cells: int
    #: Each model's `count_scores` over the whole map.
    score_counts: dict[str, np.ndarray]
    #: For each trained model, the cells that are unlike its training data.
    unfamiliar_cells: dict[str, int]


def write_maps(work: Workspace, url: str, maps: Maps, title: str) -> Written:
    """Write the cube and the table into the folder `url`."""
    variables = {name: _model_variable(name) for name in maps.scores} | _ALWAYS
    variables |= {name: variable for name, (_, variable) in maps.extras.items()}
    attrs = {"title": title, "Conventions": "CF-1.11", "lsscloud_format_version": FORMAT_VERSION}
    cube = Cube.create(f"{url}/{CUBE}", work.tiling, variables, attrs)
    table = UnitTable.of(work, list(maps.scores), maps.units.ids)

    # Every task carries these, so it gets neither all the ids nor all the provenance.
    rasters = {**maps.scores, **{name: raster for name, (raster, _) in maps.extras.items()}}
    breaks = {
        kind: {"class_breaks": model.get("class_breaks")} for kind, model in maps.models.items()
    }
    task = partial(_write_tile, cube, table, maps.elevation, maps.units.raster, rasters, breaks)
    tiles = work.each_tile("write-cube", task)
    work.discard(*maps.spent)
    schema = table.write(f"{url}/{UNITS}", tiles)
    work.each_tile("verify-cube", cube.verify, (tile["checksums"] for tile in tiles), again=True)
    add_overviews(work, cube)
    return Written(
        variables,
        schema,
        Overview.join(work.tiling, tiles),
        sum(int(tile["land"]) for tile in tiles),
        {kind: np.sum([tile[kind] for tile in tiles], axis=0) for kind in maps.models},
        {
            name.removeprefix(_APPLICABILITY): sum(int(tile[name]) for tile in tiles)
            for name in maps.scores
            if name.startswith(_APPLICABILITY)
        },
    )


def _model_variable(name: str) -> Variable:
    surface, _, kind = name.partition("_")
    description = _MODEL_LAYERS[surface].format(kind.replace("_", "-"))
    return Variable(np.float32, {"units": "1", "long_name": description})


def _write_tile(
    cube: Cube,
    table: UnitTable,
    elevation: Raster,
    units: Raster,
    rasters: Mapping[str, Raster],
    models: Mapping[str, Mapping[str, Any]],
    tile: Window,
) -> Record:
    grid = table.work.grid
    heights, ids = elevation.read(tile.grown(1)), units.read(tile.grown(1))
    layers = {name: raster.read(tile) for name, raster in rasters.items()}
    layers |= {"elevation": heights[1:-1, 1:-1], "slope_unit": ids[1:-1, 1:-1]}

    missing = np.isnan(heights)
    near_gap = missing[:-2] | missing[1:-1] | missing[2:]
    near_gap = near_gap[:, :-2] | near_gap[:, 1:-1] | near_gap[:, 2:]
    values = [slope_of(heights, grid), *(layers[name] for name in table.layers)]
    return (
        table.add_tile(tile, ids, near_gap & (layers["slope_unit"] > 0), values)
        | decimate(grid, tile, {name: layers[name] for name in (*table.layers, *_ALWAYS)})
        | {kind: count_scores(layers[SCORE + kind], model) for kind, model in models.items()}
        | {n: np.sum(layers[n] == 0) for n in table.layers if n.startswith(_APPLICABILITY)}
        | {"land": np.array(np.count_nonzero(~missing[1:-1, 1:-1]))}
        | {"checksums": cube.write(tile, layers)}
    )
