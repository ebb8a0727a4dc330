"""`terrain_variables`: predictors as a lazy Dataset."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lsscloud import __version__
from lsscloud.dem.opening import open_dem, require_unchanged
from lsscloud.dem.water_rules import refuse_collar
from lsscloud.dem.water_survey import survey
from lsscloud.errors import InputError, redact
from lsscloud.layers.protocol import Layer
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.signatures import takes
from lsscloud.options.terrain import AncillaryOptions, TerrainOptions
from lsscloud.storage.folders import Folder
from lsscloud.storage.identity import Inputs
from lsscloud.terrain.declarations import declarations
from lsscloud.terrain.predictors import Predictors, halo_of, prepare
from lsscloud.terrain.table import Basis
from lsscloud.terrain.variables import Variable, resolve
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.halos import LoadedTiles, Surroundings
from lsscloud.tiling.passes import Workspace, workspace
from lsscloud.tiling.rasters import Raster

_GROUPS = TerrainOptions, AncillaryOptions, DemOptions, ComputeOptions
# Stands in for the elevation until each task is handed its own part.
_UNREAD = LoadedTiles([])
#: The root attribute of a store that `write_terrain` wrote. It lists the ``variables``.
_MARK = "lsscloud_terrain"


@takes(*_GROUPS)
def terrain_variables(
    dem: Any, variables: str | Sequence[str] = "default", **options: Any
) -> xr.Dataset:
    """Terrain variables and ancillary layers on the DEM's metric grid.

    Window variables are lazy: nothing is read until they are computed. Flow variables and
    ancillary layers depend on the whole grid, so their passes run when this is called, and the
    result reads their tiles lazily. An ancillary layer is given in a mapping of names to files,
    GeoDataFrames or DataArrays.

    Parameters
    ----------
    dem
        Anything that `open_dem` takes.
    variables
        Names such as ``"slope"``, ``"roughness_r7"`` (cells) or ``"roughness_r30m"`` (metres);
        families such as ``"roughness"``, which come once for each radius; and the sets
        ``"default"``, ``"maxwell"`` and ``"woodard"``.
    **options
        Those of ``lsscloud terrain``, with underscores.

    Returns
    -------
    xarray.Dataset
        Float32 variables with ``units`` and ``long_name``, NaN off the land. A categorical one
        holds indices into its ``categories`` attribute.

    Examples
    --------
    A made-up ramp of 10 m cells that falls to the east:

    >>> import rioxarray
    >>> x, y = 500_005 + 10 * np.arange(4), 5_000_005 - 10 * np.arange(3)
    >>> ramp = xr.DataArray(np.tile([40.0, 30, 20, 10], (3, 1)), {"y": y, "x": x})
    >>> terrain = terrain_variables(ramp.rio.write_crs(32633), ["slope", "relief_r1"])
    >>> terrain.slope.values[1]
    array([45., 45., 45., 45.], dtype=float32)
    >>> terrain.relief_r1.values[1]
    array([10., 20., 20., 10.], dtype=float32)
    """
    chosen, layers, reading, computing = _parse(options | {"variables": variables})
    dem = open_dem(dem, chunk=computing.chunk, **reading.given())
    grid, source = Grid.of(dem), dem.data
    names = resolve(chosen.variables, chosen.radii, grid)
    wanted = tuple(Variable.named(name, grid) for name in names)
    predictors = Predictors(grid, wanted, _UNREAD, {})
    if any(variable.definition.reads for variable in wanted) or any(declarations(layers)):
        with workspace(grid, computing, isinstance(source, np.ndarray)) as work:
            elevation = _ingested(work, source, names)
            predictors = prepare(work, elevation, names, layers, stream_area_m2=chosen.stream_area)
        source = source if isinstance(source, np.ndarray) else predictors.elevation

    surroundings = Surroundings(Tiling.of(grid, computing.chunk), source, predictors.halo)
    predictors = replace(predictors, elevation=_UNREAD)
    arrays: dict[str, Any] = {}
    for group in _sharing_work(predictors.variables):
        planes = surroundings.map(partial(_planes, predictors.only(group)), group)
        arrays.update(zip(group, planes, strict=True))
    return grid.label({v.name: (arrays[v.name], v.attrs) for v in predictors.variables})


def write_terrain(dem: Any, out: Any, *, overwrite: bool = False, **options: Any) -> dict[str, Any]:
    """Write what `terrain_variables` gives to a Zarr store, a tile at a time, and describe it."""
    from lsscloud.publish import cube
    from lsscloud.publish.ownership import ZARR_ROOT, Output, publishing, zarr_paths

    terrain = Output(
        "a store of terrain variables",
        ZARR_ROOT,
        lambda root: zarr_paths(root["attributes"][_MARK]["variables"]),
    )
    (chosen, layers, reading, computing), folder = _parse(options), Folder(out)
    inputs = Inputs.of([[layer.source] for layer in declarations(layers)])
    dem = open_dem(dem, chunk=computing.chunk, **reading.given())
    grid = Grid.of(dem)
    names = resolve(chosen.variables, chosen.radii, grid)
    with publishing(terrain, folder, overwrite) as staged, ExitStack() as stack:
        stack.enter_context(cluster.computing(computing))
        # Threads that write to a store are far quicker with scratch on their own disk.
        beside = staged.url if folder.is_local or not cluster.shares_memory() else None
        where = {"scratch": computing.scratch or beside, "scheduler": None}
        work = stack.enter_context(workspace(grid, computing.model_copy(update=where)))
        stack.callback(work.scratch.discard)
        elevation = _ingested(work, dem.data, names)
        refuse_collar(survey(work, elevation), takes_water=False)
        predictors = prepare(work, elevation, names, layers, stream_area_m2=chosen.stream_area)
        record = {
            "version": __version__,
            "variables": predictors.names,
            "dem": json.loads(dem.attrs["provenance"]),
            "stream_area": chosen.stream_area,
            "layers": [layer.provenance() for layer in declarations(layers)],
        }
        stored = [
            Layer(v.name, v.attrs["long_name"], units=v.attrs.get("units"), attrs=v.attrs)
            for v in predictors.variables
        ]
        store = cube.Cube.create(staged.url, work.tiling, stored, {_MARK: record})
        work.whole.each_tile("write-variables", partial(_write, predictors, store))
        inputs.require_unchanged()
        require_unchanged(dem)
    place = {"shape": list(grid.shape), "cell_size_m": [grid.dx, grid.dy]}
    return {"store": redact(folder.url), "variables": predictors.names} | place


def _parse(options: dict[str, Any]) -> tuple[Any, ...]:
    groups = split_options(options, *_GROUPS)
    if not groups[0].variables and not any(declarations(groups[1])):
        raise InputError("No variable was asked for. Name some, or a set such as maxwell.")
    return groups


def _ingested(work: Workspace, cells: Any, names: list[str]) -> Raster:
    return work.ingest("elevation", cells, np.nan, rim=max(halo_of(names, work.grid), 3))


def _write(predictors: Predictors, store: Any, tile: Window) -> None:
    store.write(tile, dict(zip(predictors.names, predictors.planes(tile), strict=True)))


def _sharing_work(variables: Sequence[Variable]) -> list[list[str]]:
    """Groups that each get a task, so that picking one variable from the result costs little."""
    groups: dict[Any, list[str]] = {}
    for variable in variables:
        definition = variable.definition
        window = None if definition.basis is Basis.SLOPES else variable.window
        groups.setdefault((definition.basis, window, definition.reads), []).append(variable.name)
    return list(groups.values())


def _planes(predictors: Predictors, tile: Window, elevation: Raster) -> list[np.ndarray]:
    return replace(predictors, elevation=elevation).planes(tile)
