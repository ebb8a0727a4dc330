"""The variables of the pretrained model. Each depends only on the ground within about 1 km.

A run is explained from its recorded coefficients, so a variable must keep its meaning.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from lsscloud.dem.slopes import slope_of
from lsscloud.kernels.landforms import HEIGHT, WEIGHT, landform_variables, weighted_planes
from lsscloud.models.reasons import HOLLOWS, RELIEF, ROUGHNESS, STEEPNESS
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.lattices import Bell, Lattice
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster, ScratchRaster
from lsscloud.tiling.streaming import by_tile, stream


class Variable(NamedTuple):
    name: str
    group: str
    label: str
    units: str


VARIABLES = (
    Variable("slope", STEEPNESS, "slope", "degree"),
    Variable("mean_slope", STEEPNESS, "mean slope of the nearest cells", "degree"),
    Variable("drop_near", RELIEF, "drop below, within 150 m", "m/m"),
    Variable("drop_hillside", RELIEF, "drop below, within 400 m", "m/m"),
    Variable("rise_valley", RELIEF, "rise above, within 800 m", "m/m"),
    Variable("hollow", HOLLOWS, "depth below the neighbouring cells", "m/m"),
    Variable("roughness_ratio", ROUGHNESS, "roughness against that of the surroundings", "1"),
    Variable("texture_ratio", ROUGHNESS, "roughness against the relief of the hills", "1"),
)
NAMES = tuple(variable.name for variable in VARIABLES)

#: No inventory has finer cells, so a finer DEM is averaged to about this.
FINEST_CELL_M = 10.0
#: The spacing of the lattice for the wide windows.
_WIDE_SPACING_M = 100.0
#: The radii of the windows, and of the bells on the lattice that make up the wide ones.
_NEAR_M, _HILLSIDE_M, _VALLEY_M = 150.0, 400.0, 800.0
_HILLSIDE_BELL_M, _VALLEY_BELL_M, _HILLS_BELL_M = 300.0, 750.0, 500.0
#: The nearest cells, in cells. On a fine DEM, slope is a mean within this many metres instead.
_CLOSE_CELLS, _SLOPE_M = 2.75, 5.0
#: A node of the averaged DEM is void if less than this share of its ground has data. The mean
#: of a part would lie off the node, and so draw a rough rim along every edge.
_LEAST_COVER = 0.95
#: A sliver too thin for any node counts as an even slope: each variable, and its gain a degree.
_EVEN_SLOPE = np.array([[0, 1], [0, 1], *[[0, 0.0025]] * 3, [0, 0], [1, 0], [0.5, 0]], np.float32)
#: The most cells along a side that are read at once, and the cells worked on at once, in cache.
_BLOCK, _STRIP_CELLS = 1024, 2**16

Strips = Iterator[tuple[Window, np.ndarray]]


@dataclass(frozen=True)
class Terrain:
    """The variables of a DEM, with the same bits in every window, and NaN only off the land."""

    elevation: Raster
    grid: Grid
    #: The DEM at about `FINEST_CELL_M`, if it is finer and `stored` has kept that.
    averaged: Raster | None = None

    @cached_property
    def cell_m(self) -> float:
        return self.cell_size_m(self.grid)

    @staticmethod
    def cell_size_m(grid: Grid) -> float:
        """The cell size that the variables describe."""
        return math.sqrt(Lattice.of(grid, FINEST_CELL_M).grid.cell_area_m2)

    @staticmethod
    def halo(grid: Grid) -> int:
        """The widest halo of elevation that a `stored` terrain reads."""
        lattice, cell = Lattice.of(grid, FINEST_CELL_M), Window(0, 0, 1, 1)
        if lattice.steps != (1, 1):
            return 2 * max(lattice.steps)
        wide = Lattice.of(grid, _WIDE_SPACING_M)
        return max(_WideMeans(wide).extent(cell).shape) // 2 + max(wide.steps) + 1

    def stored(self, work: Workspace, name: str) -> "Terrain":
        """The same terrain, for a pass over all tiles: a fine DEM is averaged once, to ``name``."""
        lattice = self._lattice
        if lattice.steps == (1, 1):
            return self
        tiling = Tiling(lattice.grid, max(work.tiling.chunk // max(lattice.steps), 32))
        halo = self.halo(lattice.grid)
        near = (tiling.touching(lattice.nodes_for(tile).grown(halo)) for tile in work.tiling.tiles)
        coarse = replace(work, tiling=tiling.only(set(chain.from_iterable(near))))
        raster = coarse.raster(name, np.float32, np.nan)
        coarse.each_tile(name, partial(_copy, _Averaged(self.elevation, lattice), raster))
        return replace(self, averaged=raster)

    def read(self, window: Window) -> np.ndarray:
        """``[variable, row, column]``, as float32."""
        out = np.empty((len(VARIABLES), *window.shape), np.float32)
        for strip, planes in self.strips(window):
            out[:, *strip.within(window)] = planes
        return out

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """``[variable, cell]``, NaN off the grid. Only the ground around the cells is read."""
        boxes = np.column_stack([rows, columns, rows + 1, columns + 1])
        groups = by_tile(Tiling(self.grid, _BLOCK), boxes)
        jobs = (partial(self._pick, window, rows[at], columns[at]) for window, at in groups)
        values = np.full((len(VARIABLES), rows.size), np.nan, np.float32)
        for found, (_, at) in zip(stream("read-terrain", jobs, len(groups)), groups, strict=True):
            values[:, at] = found
        return values

    def strips(self, window: Window) -> Strips:
        """Parts of `window` that fit in cache, with their variables."""
        for block in _blocks(window, _BLOCK, _BLOCK):
            if self._lattice.steps == (1, 1):
                yield from _strips(self.elevation, self.grid, block)
            else:
                yield from self._fine_strips(block)

    @cached_property
    def _lattice(self) -> Lattice:
        return Lattice.of(self.grid, FINEST_CELL_M)

    def _pick(self, window: Window, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.read(window)[:, rows - window.top, columns - window.left]

    def _fine_strips(self, block: Window) -> Strips:
        """Slope keeps the DEM's detail, so that banks and cuts show. The rest is interpolated."""
        lattice, bell = self._lattice, Bell.of(self.grid, _SLOPE_M, 1)
        nodes, extent = lattice.nodes_for(block), block.grown(bell.halo)
        averaged = self.averaged or _Averaged(self.elevation, lattice)
        coarse = Terrain(averaged, lattice.grid).read(nodes)
        coarse[0] = coarse[0] >= 0
        np.nan_to_num(coarse, copy=False)
        slope = slope_of(self.elevation.read(extent.grown(1)), self.grid)
        slopes = _with_cover(slope)
        for strip in _in_cache(block):
            planes = lattice.spread(coarse, nodes, strip)
            planes[1:] = _ratio(planes[1:], planes[0])
            alone = planes[0] == 0
            planes[0] = _ratio(*bell.sums(slopes, extent, strip))
            planes[:, alone] = _EVEN_SLOPE[:, :1] + _EVEN_SLOPE[:, 1:] * planes[0, alone]
            yield strip, _on_land(planes, slope[strip.within(extent)])


@dataclass(frozen=True)
class _Averaged:
    """A `Raster` of the mean elevation around each node. It reads the DEM a block at a time."""

    elevation: Raster
    lattice: Lattice

    def read(self, window: Window) -> np.ndarray:
        out, bell = np.full(window.shape, np.nan, np.float32), Bell(self.lattice.steps)
        side = max(_BLOCK // max(self.lattice.steps), 1)
        for nodes in _blocks(window.overlap(self.lattice.grid.window), side, side):
            extent = self.lattice.cells_of(nodes).grown(bell.halo)
            planes = _with_cover(self.elevation.read(extent))
            total, cover = self.lattice.gather(planes, extent, nodes, bell)
            np.divide(total, cover, out=out[nodes.within(window)], where=cover >= _LEAST_COVER)
        return out


@dataclass(frozen=True)
class _WideMeans:
    """The means over the hillside and the valley, which are taken on a lattice."""

    lattice: Lattice

    @cached_property
    def _bells(self) -> tuple[Bell, ...]:
        # A node's bell spans its spline, so no cell of land draws on a node that saw no land.
        down, across = self.lattice.steps
        radii = _HILLSIDE_BELL_M, _VALLEY_BELL_M, _HILLS_BELL_M
        return Bell((2 * down, 2 * across)), *(Bell.of(self.lattice.grid, r) for r in radii)

    def extent(self, window: Window) -> Window:
        """The cells that the means in `window` rest on."""
        own, _, valley, hills = self._bells
        nodes = self.lattice.nodes_for(window).grown(valley.halo + hills.halo)
        return self.lattice.cells_of(nodes).grown(own.halo)

    def at_nodes(self, planes: np.ndarray, window: Window) -> np.ndarray:
        """The `far` planes of the kernel, from weighted `planes` on the `extent` of `window`."""
        own, hillside, valley, hills = self._bells
        inner = self.lattice.nodes_for(window)
        middle = inner.grown(hills.halo)
        outer = middle.grown(valley.halo)
        sums = self.lattice.gather(planes, self.extent(window), outer, own)
        weight, *on_hillside = hillside.sums(sums[WEIGHT:], outer, inner)
        in_valley = valley.sums(sums, outer, middle)
        in_valley = _ratio(in_valley, in_valley[WEIGHT])
        # Hilliness is how far heights stray from their mean in the valley, in radii.
        here = sums[:, *middle.within(outer)]
        strays = np.stack([np.abs(here[HEIGHT] - here[WEIGHT] * in_valley[HEIGHT]), here[WEIGHT]])
        hilliness = _ratio(*hills.sums(strays, middle, inner)) * np.float32(1.5 / _VALLEY_M)
        bending, _, slope, height = in_valley[:, *inner.within(middle)]
        return np.stack(
            [*(_ratio(s, weight) for s in on_hillside), bending, slope, height, hilliness]
        )


def _strips(elevation: Raster, grid: Grid, block: Window) -> Strips:
    wide = _WideMeans(Lattice.of(grid, _WIDE_SPACING_M))
    close, near = Bell((_CLOSE_CELLS, _CLOSE_CELLS)), Bell.of(grid, _NEAR_M, _CLOSE_CELLS)
    extent, nodes, cell_m = (
        wide.extent(block),
        wide.lattice.nodes_for(block),
        math.sqrt(grid.cell_area_m2),
    )
    padded = elevation.read(extent.grown(1))
    slope = slope_of(padded, grid)
    concavity, planes = np.empty_like(slope), np.empty((4, *extent.shape), np.float32)
    weighted_planes(padded, slope, cell_m, concavity, planes)
    far = wide.at_nodes(planes, block)
    radii_m = max(_NEAR_M, _CLOSE_CELLS * cell_m), _HILLSIDE_M, _VALLEY_M
    for strip in _in_cache(block):
        out = np.empty((len(VARIABLES), *strip.shape), np.float32)
        own = (padded[1:-1, 1:-1], slope, concavity)
        heights, slopes, hollows = (plane[strip.within(extent)].copy() for plane in own)
        sums = close.sums(planes[:HEIGHT], extent, strip), near.sums(planes[WEIGHT:], extent, strip)
        means = wide.lattice.spread(far, nodes, strip)
        landform_variables(heights, slopes, hollows, *sums, means, radii_m, out)
        yield strip, _on_land(out, slopes)


def _blocks(window: Window, height: int, width: int) -> Iterator[Window]:
    for top in range(window.top, window.bottom, height):
        for left in range(window.left, window.right, width):
            yield Window(top, left, height, width).overlap(window)


def _in_cache(block: Window) -> Iterator[Window]:
    return _blocks(block, _STRIP_CELLS // block.width, block.width)


def _with_cover(values: np.ndarray) -> np.ndarray:
    """Two planes: the values with 0 for NaN, and 1 where there is a value."""
    known = values == values
    return np.stack([np.where(known, values, 0), known], dtype=np.float32)


def _ratio(total: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return total / np.maximum(weight, np.finfo(np.float32).tiny)


def _on_land(planes: np.ndarray, slope: np.ndarray) -> np.ndarray:
    if np.isnan(slope).any():
        planes += slope - slope
    return planes


def _copy(source: Raster, target: ScratchRaster, tile: Window) -> None:
    target.write(tile, source.read(tile))
