"""`terrain_variables`: predictors as a lazy Dataset."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lsscloud.errors import InputError
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.terrain import LayerOptions, TerrainOptions
from lsscloud.sources.dem import open_dem
from lsscloud.terrain.predictors import Predictors, halo_of, prepare
from lsscloud.terrain.table import Basis
from lsscloud.terrain.variables import Variable, resolve
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.halos import Mosaic, Surroundings
from lsscloud.tiling.passes import workspace
from lsscloud.tiling.rasters import Raster


def terrain_variables(
    dem: Any, variables: str | Sequence[str] = "default", **options: Any
) -> xr.Dataset:
    """Terrain variables and ancillary layers on the DEM's metric grid.

    Window variables are lazy: nothing is read until they are computed. Flow variables and
    ancillary layers depend on the whole grid, so their passes run when this is called, and the
    result reads their tiles lazily.

    Parameters
    ----------
    dem
        Anything that `open_dem` takes.
    variables
        Names such as ``"slope"``, ``"roughness_r7"`` (cells) or ``"roughness_r30m"`` (metres);
        families such as ``"roughness"``, which come once for each radius; and the sets
        ``"default"``, ``"maxwell"`` and ``"woodard"``.
    **options
        ``radii``, as in ``[3, 5]`` or ``["30m", "90m"]``; ``stream_area``; the ancillary layers
        ``distance_to``, ``cost_distance_to``, ``categories`` and ``continuous``, each a mapping of
        names to files, GeoDataFrames or DataArrays; and the options for reading and computing.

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
    chosen, layers, reading, computing = split_options(
        options | {"variables": variables}, TerrainOptions, LayerOptions, DemOptions, ComputeOptions
    )
    dem = open_dem(dem, chunk=computing.chunk, **reading.given())
    grid, source = Grid.of(dem), dem.data
    names = resolve(chosen.variables, chosen.radii, grid)
    wanted = tuple(Variable.named(name, grid) for name in names)
    predictors = Predictors(grid, wanted, Mosaic([]), {})
    if any(variable.kind.reads for variable in wanted) or any(layers.given().values()):
        with workspace(grid, computing, isinstance(source, np.ndarray)) as work:
            stored = work.ingest("elevation", source, np.nan, rim=max(halo_of(names, grid), 3))
            predictors = prepare(work, stored, names, layers, stream_area_m2=chosen.stream_area)
        source = source if isinstance(source, np.ndarray) else stored

    if not predictors.variables:
        raise InputError("No variable was asked for. Name some, or a set such as maxwell.")
    surroundings = Surroundings(Tiling.of(grid, computing.chunk), source, predictors.halo)
    predictors, arrays = replace(predictors, elevation=Mosaic([])), {}
    for group in _sharing_work(predictors.variables):
        planes = surroundings.map(partial(_planes, predictors.only(group)), group)
        arrays.update(zip(group, planes, strict=True))
    return grid.label({v.name: (arrays[v.name], v.attrs) for v in predictors.variables})


def _sharing_work(variables: Sequence[Variable]) -> list[list[str]]:
    """Groups that each get a task, so that picking one variable from the result costs little."""
    groups: dict[Any, list[str]] = {}
    for variable in variables:
        kind = variable.kind
        window = None if kind.basis is Basis.SLOPES else variable.window
        groups.setdefault((kind.basis, window, kind.reads), []).append(variable.name)
    return list(groups.values())


def _planes(predictors: Predictors, tile: Window, elevation: Raster) -> list[np.ndarray]:
    return replace(predictors, elevation=elevation).planes(tile)
