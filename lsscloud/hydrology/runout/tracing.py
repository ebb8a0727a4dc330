"""Following the debris that starts in one tile to wherever it stops.

Most of it stops within a margin. The rest is followed on patches of the DEM around it, so no tile
waits for another, and none is worked twice.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lsscloud.hydrology.runout.hillsides import Hillsides
from lsscloud.hydrology.runout.mobility import Mobility, step_length_m
from lsscloud.kernels import parcels as p
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.lattices import Bell
from lsscloud.tiling.rasters import Raster

#: A window, and the planes of integer tracks on it.
Tracks = tuple[Window, np.ndarray]

#: Large parcels feel the ground smoothed by this standard deviation, so they overrun embankments.
_LARGE_FLOW_M = 40.0
#: Cells release a parcel for every so many metres of their side. Those in between release one.
_FINE_SPACING_M, _COARSE_SPACING_M, _MOST_PER_CELL = 20.0, 29.0, 4
#: A landslide covers its own source as if it ran this far on it.
_SCAR_M = 30.0
#: Cells around a tile that are traced with it, and rows that release their parcels together.
_MARGIN, _BAND = 24, 16

#: A gap that fills less of a cell's surroundings than this can hide no slope.
_LEAST_GAP = 0.15
#: Level ground this near to 0 m is a shore, and a gap beside it is the sea.
_SHORE_M = 10.0
#: Debris from beyond the data has the speed of a long slope of this gradient.
_HIDDEN_GRADIENT = 0.7
_LEVEL_GRADIENT = 0.05
#: So many parcels enter by each cell on an edge.
_DRAWS = 6


def halo(grid: Grid) -> int:
    """How far around a tile `tracks_from` always reads the surface."""
    return _MARGIN + _guard(grid) + _large_flow(grid).halo + 1


def tracks_from(hillsides: Hillsides, mobility: Mobility, tile: Window) -> Iterator[Tracks]:
    """The tracks of all debris that starts in `tile`, on windows that may overlap."""
    grid = hillsides.tiling.grid
    patch = _Patch(hillsides.surface, grid, mobility.motion(grid), tile.grown(_MARGIN))
    sources, head_m = hillsides.sources.read(tile), _HIDDEN_GRADIENT * mobility.mass_to_drag / 2
    entering = _from_beyond(patch, tile, sources == sources, head_m)
    tracks, scar = patch.blank(entering), _SCAR_M / step_length_m(grid)
    margin = tile.top - patch.extent.top
    loads = p.weigh(sources, patch.sharp, halo(grid) - 1, scar, tracks[p.NARROW], margin)
    per_cell = _parcels_per_cell(grid)
    table = np.empty((_BAND * tile.width * math.ceil(per_cell), p.FIELDS))
    strays = [patch.trace(entering, tracks)]
    for row in range(0, tile.height, _BAND):
        count = p.release(loads[row : row + _BAND], tile.top + row, tile.left, per_cell, table)
        strays.append(patch.trace(table[:count], tracks))
    yield patch.extent, tracks

    moving = np.concatenate(strays)
    while len(moving):
        # Those to one side of the tile lie in a strip, so one patch serves them all.
        cells = _cells(moving)
        sides = (cells - tile[:2]) // max(*tile.shape, 4 * _MARGIN)
        together = (sides == sides[0]).all(axis=1)
        first, last = cells[together].min(axis=0), cells[together].max(axis=0)
        area = Window(*first.tolist(), *(last - first + 1).tolist()).grown(2 * _MARGIN)
        patch = _Patch(hillsides.surface, grid, patch.motion, area)
        tracks = patch.blank(moving[together])
        moving = np.concatenate([moving[~together], patch.trace(moving[together], tracks)])
        yield patch.extent, tracks


@dataclass(frozen=True)
class _Patch:
    """A part of the DEM, on which parcels move until they leave `area`."""

    surface: Raster
    grid: Grid
    motion: p.Motion
    area: Window

    @cached_property
    def extent(self) -> Window:
        return self.area.grown(_guard(self.grid))

    @cached_property
    def outer(self) -> Window:
        return self.extent.grown(_large_flow(self.grid).halo + 1)

    @cached_property
    def heights(self) -> np.ndarray:
        """The surface on `outer`."""
        return self.surface.read(self.outer)

    @cached_property
    def sharp(self) -> np.ndarray:
        """The gradients of the surface, which lack its outermost cells."""
        sharp = np.empty((2, *self.outer.grown(-1).shape), np.float32)
        p.gradients(self.heights, float(self.grid.dx), float(self.grid.dy), sharp)
        return sharp

    @cached_property
    def ground(self) -> np.ndarray:
        bell, ground = _large_flow(self.grid), np.empty((*self.extent.shape, 4), np.float32)
        smooth = bell.sums(self.sharp, self.outer.grown(-1), self.extent)
        p.interleave(self.sharp, bell.halo, smooth, ground)
        return ground

    def blank(self, parcels: np.ndarray) -> np.ndarray:
        """Tracks with a plane for doubtful parcels, if any of these is."""
        planes = p.UNKNOWN + (parcels[:, p.KIND] >= p.DOUBTFUL).any()
        return np.zeros((planes, *self.extent.shape), np.int32)

    def trace(self, parcels: np.ndarray, tracks: np.ndarray) -> np.ndarray:
        """Add the tracks of `parcels`, and return those that left the area."""
        corner, guard = self.extent[:2], _guard(self.grid)
        return parcels[: p.trace(parcels, self.motion, self.ground, corner, guard, tracks)].copy()


def _from_beyond(patch: _Patch, tile: Window, is_dry: np.ndarray, head_m: float) -> np.ndarray:
    """Doubtful parcels, entering at speed wherever the data may end below a slope."""
    around = tile.grown(1)
    gaps = np.isnan(patch.heights)
    near = gaps[around.within(patch.outer)]
    if not near.any():
        return np.empty((0, p.FIELDS))
    beside = near[:-2, 1:-1] | near[2:, 1:-1] | near[1:-1, :-2] | near[1:-1, 2:]
    is_edge = beside & ~near[1:-1, 1:-1] & is_dry
    bell = Bell.of(patch.grid, 3 * _LARGE_FLOW_M)
    hidden = bell.sums(gaps[None].astype(np.float32), patch.outer, around)[0]

    rows, columns = np.divmod(np.flatnonzero(is_edge), tile.width)
    inward_x = hidden[rows + 1, columns] - hidden[rows + 1, columns + 2]
    inward_y = hidden[rows, columns + 1] - hidden[rows + 2, columns + 1]
    length = np.sqrt(inward_x * inward_x + inward_y * inward_y) + np.float32(1e-6)
    inward_x, inward_y = inward_x / length, inward_y / length
    ground = patch.ground[tile.within(patch.extent)][rows, columns]
    rise = ground[:, 2] * inward_x + ground[:, 3] * inward_y
    is_low = np.abs(patch.heights[tile.within(patch.outer)][rows, columns]) <= _SHORE_M
    is_open = rise < np.where(is_low, -_LEVEL_GRADIENT, _LEVEL_GRADIENT)
    is_open &= hidden[rows + 1, columns + 1] >= _LEAST_GAP

    rows, columns = rows[is_open] + tile.top, columns[is_open] + tile.left
    table, draws = np.zeros((_DRAWS, rows.size, p.FIELDS)), np.arange(_DRAWS)[:, None]
    table[..., [p.Y, p.X]] = (np.column_stack([rows, columns]) + 0.5) * 2**p.PLACES
    table[..., p.HEADING_X], table[..., p.HEADING_Y] = inward_x[is_open], inward_y[is_open]
    table[..., [p.HEAD, p.AGE, p.LIFE, p.LOAD]] = head_m, 1, p.OLDEST_AGE, p.UNIT
    table[..., p.SEED] = (((rows << 16) + columns) * _DRAWS + draws).astype(np.int32) * 48271
    table[..., p.KIND] = p.DOUBTFUL + (draws & p.LARGE)
    return table.reshape(-1, p.FIELDS)


def _cells(parcels: np.ndarray) -> np.ndarray:
    """The row and column of each parcel."""
    return parcels[:, [p.Y, p.X]].astype(np.int64) >> p.PLACES


def _parcels_per_cell(grid: Grid) -> float:
    side_m = math.sqrt(grid.cell_area_m2)
    return float(
        min(side_m // _COARSE_SPACING_M, _MOST_PER_CELL) or min(side_m / _FINE_SPACING_M, 1)
    )


def _guard(grid: Grid) -> int:
    return math.ceil(p.BURST * step_length_m(grid) / min(grid.dx, grid.dy)) + 1


def _large_flow(grid: Grid) -> Bell:
    # A gradient across a cell is smooth already, with 5/12 of the cell's area as its variance.
    variance = max(_LARGE_FLOW_M * _LARGE_FLOW_M - 5 / 12 * grid.cell_area_m2, 0)
    return Bell.of(grid, 3 * math.sqrt(variance), least_cells=1)
