"""Smooth means, and coarser copies of a grid on which wide ones are cheap."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lsscloud.kernels.smoothing import filter_planes, spline_planes
from lsscloud.tiling.grid import Grid, Window

#: Edges often lie on whole and half cells, where rounding noise could tip `floor` either way.
_OFF_CENTRE = 1 / math.pi


@dataclass(frozen=True)
class Bell:
    """Weights that fall smoothly to 0 at a radius. A third of that is their standard deviation."""

    #: In cells, down and across.
    radii: tuple[float, float]

    @classmethod
    def of(cls, grid: Grid, radius_m: float, least_cells: float = 2) -> "Bell":
        return cls((max(radius_m / grid.dy, least_cells), max(radius_m / grid.dx, least_cells)))

    @property
    def halo(self) -> int:
        return math.ceil(max(self.radii)) - 1

    def sums(
        self, planes: np.ndarray, extent: Window, window: Window, steps: tuple[int, int] = (1, 1)
    ) -> np.ndarray:
        """Weighted sums of `planes`, which cover `extent`, around cells from `window`'s corner."""
        out = np.empty((len(planes), *window.shape), np.float32)
        corner = window.top - extent.top, window.left - extent.left
        filter_planes(planes, corner, self._taps, steps, out)
        return out

    @cached_property
    def _taps(self) -> tuple[np.ndarray, ...]:
        """The triweight kernel: close to a Gaussian, with no tail and no call to `exp`."""
        taps = []
        for radius in self.radii:
            offsets = np.arange(math.ceil(radius)) / radius
            weights = 1 - offsets * offsets
            weights *= weights * weights
            taps.append((weights / (2 * math.fsum(weights) - 1)).astype(np.float32))
        return tuple(taps)


@dataclass(frozen=True)
class Lattice:
    """Every so many cells of a grid. Map coordinates choose them, so abutting grids share them."""

    #: The nodes, as a grid of their own.
    grid: Grid
    #: Cells from node to node, down and across.
    steps: tuple[int, int]
    #: The row and column of the first node, at or before the grid's corner.
    first: tuple[int, int]

    @classmethod
    def of(cls, grid: Grid, spacing_m: float) -> "Lattice":
        down, across = (max(round(spacing_m / size), 1) for size in (grid.dy, grid.dx))
        top = -(math.floor(_OFF_CENTRE - grid.north / grid.dy) % down)
        left = -(math.floor(_OFF_CENTRE + grid.west / grid.dx) % across)
        west = grid.west + (left + (1 - across) / 2) * grid.dx
        north = grid.north - (top + (1 - down) / 2) * grid.dy
        shape = (grid.height - top) // down + 2, (grid.width - left) // across + 2
        nodes = Grid(grid.wkt, west, north, grid.dx * across, grid.dy * down, *shape)
        return cls(nodes, (down, across), (top, left))

    def nodes_for(self, cells: Window) -> Window:
        """The nodes that `spread` needs for these cells."""
        (down, across), (top, left) = self.steps, self.first
        north, west = (cells.top - top) // down, (cells.left - left) // across
        south, east = (cells.bottom - 1 - top) // down, (cells.right - 1 - left) // across
        return Window(north - 1, west - 1, south - north + 4, east - west + 4)

    def cells_of(self, nodes: Window) -> Window:
        """The cells from the first of these nodes to the last."""
        (down, across), (top, left) = self.steps, self.first
        shape = (nodes.height - 1) * down + 1, (nodes.width - 1) * across + 1
        return Window(top + nodes.top * down, left + nodes.left * across, *shape)

    def gather(self, planes: np.ndarray, extent: Window, nodes: Window, bell: Bell) -> np.ndarray:
        """Weighted sums around `nodes`, from `planes` on the cells of `extent`."""
        return bell.sums(
            planes, extent, Window(*self.cells_of(nodes)[:2], *nodes.shape), self.steps
        )

    def spread(self, planes: np.ndarray, nodes: Window, cells: Window) -> np.ndarray:
        """Smooth surfaces on `cells`, from `planes` on `nodes`."""
        out = np.empty((len(planes), *cells.shape), np.float32)
        second = self.cells_of(nodes.grown(-1))
        spline_planes(planes, (cells.top - second.top, cells.left - second.left), self._spline, out)
        return out

    @cached_property
    def _spline(self) -> tuple[np.ndarray, ...]:
        weights = []
        for step in self.steps:
            past = np.arange(step) / step
            to_go = 1 - past
            inner = [4 - 3 * t * t * (2 - t) for t in (past, to_go)]
            weights.append(np.column_stack([to_go * to_go * to_go, *inner, past * past * past]) / 6)
        return tuple(axis.astype(np.float32) for axis in weights)
