"""A list of variables, ready to be read by block or at points."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from lsscloud.errors import InputError
from lsscloud.hydrology.heights import stream_relation
from lsscloud.hydrology.routing import Flow, route, stream_threshold
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.terrain.blocks import fill
from lsscloud.terrain.declarations import declarations
from lsscloud.terrain.patches import Patch
from lsscloud.terrain.table import DEFINITIONS, Definition, stored
from lsscloud.terrain.variables import Variable, is_built_in
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.streaming import stream

#: Points in one square of this side are computed together. Smaller ones would save few cells and
#: pay Python's overhead more often.
_CLUSTER_CELLS = 64
#: The rasters that depend on where streams start.
STREAM_LAYERS = {"height_above_stream", "flow_distance_to_stream"}


@dataclass(frozen=True)
class Predictors:
    """Variables on one grid, with the rasters that they read. It is small, and it pickles."""

    grid: Grid
    variables: tuple[Variable, ...]
    elevation: Raster
    layers: Mapping[str, Raster]

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def categories(self) -> dict[str, list[str]]:
        """The labels of each categorical variable, whose values are indices into them."""
        return {v.name: v.attrs["categories"] for v in self.variables if "categories" in v.attrs}

    @property
    def halo(self) -> int:
        return max((variable.halo for variable in self.variables), default=0)

    def only(self, names: Sequence[str]) -> "Predictors":
        """Some of the variables, in the order of `names`."""
        by_name = dict(zip(self.names, self.variables, strict=True))
        variables = tuple(by_name[name] for name in names)
        layers = {name: self.layers[name] for v in variables for name in v.definition.reads}
        return replace(self, variables=variables, layers=layers)

    def blocks(self, window: Window, multiple: int = 1) -> Iterator[tuple[Window, np.ndarray]]:
        """Pieces of `window` that fit in cache, with values by variable, row and column.

        Each starts a `multiple` of cells from the window's corner.
        """
        patch = self._patch(window)
        for piece in patch.blocks():
            top, bottom = (row + (window.top - row) % multiple for row in (piece.top, piece.bottom))
            left, right = (x + (window.left - x) % multiple for x in (piece.left, piece.right))
            if 0 in (part := Window(top, left, bottom - top, right - left).overlap(window)).shape:
                continue
            values = np.empty((len(self.variables), *part.shape), np.float32)
            fill(patch, self.variables, part, list(values), part)
            yield part, values

    def planes(self, window: Window) -> list[np.ndarray]:
        """Each variable over the whole of `window`."""
        patch = self._patch(window)
        stored = [patch.layers[v.name] for v in self.variables if v.family is None]
        if len(stored) == len(self.variables) and not any(
            np.isnan(cells).any() for cells in (patch.elevation, *stored)
        ):
            return stored  # with nothing to mask, a copy would only cost time
        # One allocation is large enough for huge pages, which are much quicker to touch first.
        planes = list(np.empty((len(self.variables), *window.shape), np.float32))
        for part in patch.blocks():
            fill(patch, self.variables, part, planes, window)
        return planes

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Values by point and variable, for cells that lie within about one tile."""
        patch = self._patch(_around(rows, columns))
        out = np.empty((rows.size, len(self.variables)), np.float32)
        for points in _by_square(rows, columns, _CLUSTER_CELLS):
            part = _around(rows[points], columns[points])
            values = np.empty((len(self.variables), *part.shape), np.float32)
            fill(patch.cropped(part), self.variables, part, list(values), part)
            out[points] = values[:, rows[points] - part.top, columns[points] - part.left].T
        return out

    def _patch(self, window: Window) -> Patch:
        layers = {name: raster.read(window) for name, raster in self.layers.items()}
        halo = self.halo
        return Patch(self.grid, window, halo, self.elevation.read(window.grown(halo)), layers)


def definition_of(name: str) -> Definition:
    """The table's entry for a variable's full name, or that of an ancillary layer."""
    return DEFINITIONS[re.sub(r"_r\d[\d.]*m?$", "", name)] if is_built_in(name) else stored(name)


def halo_of(names: Sequence[str], grid: Grid) -> int:
    """The cells of elevation that the variables read around a tile."""
    return max((Variable.named(name, grid).halo for name in names if is_built_in(name)), default=0)


def prepare(
    work: Workspace,
    elevation: Raster,
    names: Sequence[str],
    layers: AncillaryOptions | None = None,
    flow: Flow | None = None,
    stream_area_m2: float | None = None,
    every_layer: bool = True,
    owner: str | None = None,
) -> Predictors:
    """Run the passes that the variables need: flow routing, distances and the like.

    `names` are full names. With `every_layer`, the variables of `layers` that they leave out are
    added at the end. Window variables need no pass, so for those alone nothing is read.
    `owner` keeps the scratch of these layers apart from that of others with the same names.
    """
    variables = {name: Variable.named(name, work.grid) for name in names if is_built_in(name)}
    reads = {name for variable in variables.values() for name in variable.definition.reads}
    opened, rasters = {}, {}
    declared = [replace(layer, owner=owner) for layer in declarations(layers)] if layers else []
    if declared:
        # It brings geopandas and SciPy, which are slow to load.
        from lsscloud.terrain.ancillary import build, open_layers

        opened = open_layers(declared, work.grid)
    names = list(dict.fromkeys([*names, *(opened if every_layer else ())]))
    if missing := [name for name in names if name not in variables and name not in opened]:
        raise InputError(
            f"No layer was given for {', '.join(missing)}. Give each under the name it had in "
            "training, with --distance-to, --cost-distance-to, --categories or --continuous."
        )
    for name in names:
        if name in opened:
            rasters[name], attrs = build(work, elevation, opened[name])
            variables[name] = Variable(name, None, attrs)
    if reads:
        rasters |= _flow_rasters(work, elevation, reads, flow, stream_area_m2)
    return Predictors(work.grid, tuple(variables[name] for name in names), elevation, rasters)


def values_at(
    work: Workspace, predictors: Predictors, rows: np.ndarray, columns: np.ndarray
) -> pd.DataFrame:
    """A row of values for each cell, computing only what lies around them; NaN off the land."""
    rows, columns = np.asarray(rows, np.int64), np.asarray(columns, np.int64)
    height, width = work.grid.shape
    inside = np.flatnonzero((rows >= 0) & (rows < height) & (columns >= 0) & (columns < width))
    groups = [
        inside[group] for group in _by_square(rows[inside], columns[inside], work.tiling.chunk)
    ]
    jobs = (partial(predictors.at, rows[group], columns[group]) for group in groups)
    out = np.full((rows.size, len(predictors.variables)), np.nan, np.float32)
    for group, values in zip(groups, stream("sample-variables", jobs, len(groups)), strict=True):
        out[group] = values
    return pd.DataFrame(out, columns=predictors.names)


def _flow_rasters(
    work: Workspace, elevation: Raster, reads: set[str], flow: Flow | None, area_m2: float | None
) -> dict[str, Raster]:
    if flow is None:
        flow = route(work, elevation, stream_area_m2=area_m2, keep_filled=False)
    rasters = {"drainage_area": flow.drainage_area, "upslope_slope": flow.upslope_slope}
    if reads & STREAM_LAYERS:
        # A model's streams are those that it was trained with, whatever the map's are.
        flow = replace(flow, stream_cells=stream_threshold(work.grid, area_m2))
        height, distance = stream_relation(work, elevation, flow)
        rasters |= {"height_above_stream": height, "flow_distance_to_stream": distance}
    return {name: rasters[name] for name in reads}


def _around(rows: np.ndarray, columns: np.ndarray) -> Window:
    top, left = int(rows.min()), int(columns.min())
    return Window(top, left, int(rows.max()) - top + 1, int(columns.max()) - left + 1)


def _by_square(rows: np.ndarray, columns: np.ndarray, side: int) -> list[np.ndarray]:
    """The indices of the points in each square of `side` cells that has any."""
    if not rows.size:
        return []
    squares = (rows // side << 32) + columns // side
    order = np.argsort(squares, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(squares[order])) + 1)
