"""The work that variables share, done once for a block that fits in cache."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lsscloud.kernels import aspect
from lsscloud.kernels.curvature import window_curvatures
from lsscloud.kernels.slope import slope_degrees
from lsscloud.kernels.windows import place, window_extremes, window_moments
from lsscloud.terrain.footprints import Footprint
from lsscloud.terrain.latitude import sine_of_latitude
from lsscloud.terrain.variables import Variable
from lsscloud.tiling.grid import Grid, Window

_BLOCK_CELLS, _BLOCK_WIDTH = 2**16, 512
_NO_GAPS = np.empty((0, 0), np.float32)
_TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True)
class Patch:
    """What was read for `window`: elevation with `halo` more cells around it, and other layers."""

    grid: Grid
    window: Window
    halo: int
    elevation: np.ndarray
    layers: Mapping[str, np.ndarray]

    def cropped(self, window: Window) -> "Patch":
        around = window.grown(self.halo).within(self.window.grown(self.halo))
        elevation = np.ascontiguousarray(self.elevation[around])
        layers = {name: cells[window.within(self.window)] for name, cells in self.layers.items()}
        return Patch(self.grid, window, self.halo, elevation, layers)

    def blocks(self) -> Iterator[Window]:
        """Its window in pieces, wide ones, since the kernels vectorise along rows."""
        window = self.window
        width = -(-window.width // -(-window.width // _BLOCK_WIDTH))
        height = _BLOCK_CELLS // width
        for top in range(window.top, window.bottom, height):
            for left in range(window.left, window.right, width):
                yield Window(top, left, height, width).overlap(window)

    def fill(
        self, variables: Sequence[Variable], part: Window, out: Sequence[np.ndarray], extent: Window
    ) -> None:
        """Write each variable over `part` into its array of `out`, which covers `extent`."""
        land = self._land(part)
        if land != part:
            for plane in out:
                plane[part.within(extent)] = np.nan
        if land is None:
            return
        block = Block(self, land, variables)
        for variable, plane in zip(variables, out, strict=True):
            values = np.ascontiguousarray(variable.kind.compute(block, variable.window), np.float32)
            place(values, block.elevation, land.top - extent.top, land.left - extent.left, plane)

    @cached_property
    def missing(self) -> np.ndarray:
        return np.isnan(self.elevation)

    @cached_property
    def valid(self) -> np.ndarray:
        return np.logical_not(self.missing).astype(np.float32)

    @cached_property
    def zeroed_elevation(self) -> np.ndarray:
        return self._zeroed(self.elevation.copy()) if self.missing.any() else self.elevation

    @cached_property
    def zeroed_slope(self) -> np.ndarray:
        """One cell less on every side than `elevation`."""
        slope = np.empty([size - 2 for size in self.elevation.shape], np.float32)
        slope_degrees(self.elevation, self.grid.dx, self.grid.dy, slope)
        np.copyto(slope, 0, where=self.missing[1:-1, 1:-1])
        return slope

    @cached_property
    def valid_slope(self) -> np.ndarray:
        return np.ascontiguousarray(self.valid[1:-1, 1:-1])

    def _zeroed(self, cells: np.ndarray) -> np.ndarray:
        np.copyto(cells, 0, where=self.missing)
        return cells

    def _land(self, part: Window) -> Window | None:
        """The smallest window that holds every valid cell of `part`."""
        missing = self.missing[part.within(self.window.grown(self.halo))]
        if not missing.any():
            return part
        rows, columns = (np.flatnonzero(~missing.all(axis=axis)).tolist() for axis in (1, 0))
        if not rows:
            return None
        height, width = rows[-1] - rows[0] + 1, columns[-1] - columns[0] + 1
        return Window(part.top + rows[0], part.left + columns[0], height, width)


class Fit(NamedTuple):
    """The planes of `window_curvatures`."""

    longitudinal: np.ndarray
    cross_sectional: np.ndarray
    total: np.ndarray
    gradient: np.ndarray

    def profile(self) -> np.ndarray:
        stretch = 1 + self.gradient**2
        return self.longitudinal / (stretch * np.sqrt(stretch))


def _once(method: Callable[["Block", Footprint], Any]) -> Callable[["Block", Footprint], Any]:
    """Remember a block's result for each window."""

    def remembered(block: "Block", window: Footprint) -> Any:
        if (method, window) not in block.results:
            block.results[method, window] = method(block, window)
        return block.results[method, window]

    return remembered


class Block:
    """The terms that the table's formulas are written in. Missing cells hold anything."""

    def __init__(self, patch: Patch, window: Window, variables: Sequence[Variable]) -> None:
        self.grid, self.results = patch.grid, dict[Any, Any]()
        self._patch, self._window = patch, window
        self._extent = patch.window.grown(patch.halo)
        self._top, self._left = window.top - self._extent.top, window.left - self._extent.left
        # The variance comes with the mean, at twice the cost, so it has to be known beforehand.
        self._variances = {(v.kind.basis.name, v.window) for v in variables if v.kind.variance}
        self.elevation = np.ascontiguousarray(patch.elevation[window.within(self._extent)])

    def layer(self, name: str) -> np.ndarray:
        return self._patch.layers[name][self._window.within(self._patch.window)]

    @staticmethod
    def log(values: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(values, dtype=np.float64)

    @property
    def specific_area(self) -> np.ndarray:
        """Drainage area for each metre of contour."""
        return self.layer("drainage_area") / self.grid.cell_area_m2**0.5

    @property
    def slope(self) -> np.ndarray:
        return self._patch.zeroed_slope[self._window.within(self._extent.grown(-1))]

    @cached_property
    def _downhill(self) -> np.ndarray:
        vectors = np.empty((3, *self._window.grown(1).shape))
        top, left, grid = self._top - 1, self._left - 1, self.grid
        aspect.downhill(self._patch.elevation, top, left, grid.dx, grid.dy, vectors)
        return vectors

    @property
    def eastness(self) -> np.ndarray:
        return self._downhill[0, 1:-1, 1:-1]

    @property
    def northness(self) -> np.ndarray:
        return self._downhill[1, 1:-1, 1:-1]

    @property
    def gradient(self) -> np.ndarray:
        return self._downhill[2, 1:-1, 1:-1]

    def bearing(self, reach: int) -> np.ndarray:
        out = self._planes(1)[0]
        aspect.compass_bearing(self._downhill, reach, out)
        return out

    def heat_load(self) -> np.ndarray:
        out = self._planes(1)[0]
        aspect.heat_load(self._downhill, sine_of_latitude(self.grid, self._window), out)
        return out

    def mean_slope(self, window: Footprint) -> np.ndarray:
        return self._slope_moments(window)[0]

    def slope_variance(self, window: Footprint) -> np.ndarray:
        return self._slope_moments(window)[2]

    def above_mean(self, window: Footprint) -> np.ndarray:
        return self._elevation_moments(window)[1]

    def variance(self, window: Footprint) -> np.ndarray:
        return self._elevation_moments(window)[2]

    def relief(self, window: Footprint) -> np.ndarray:
        return self._extremes(window)[1] - self._extremes(window)[0]

    @_once
    def nonzero_relief(self, window: Footprint) -> np.ndarray:
        """A divisor that makes a ratio 0 on a flat."""
        return np.maximum(self.relief(window), _TINY)

    @_once
    def above_lowest(self, window: Footprint) -> np.ndarray:
        return self.elevation - self._extremes(window)[0]

    @_once
    def fit(self, window: Footprint) -> Fit:
        out, patch, grid = self._planes(4), self._patch, self.grid
        valid = patch.valid if self._has_gaps(window) else _NO_GAPS
        corner, reach = (self._top, self._left), (window.across, window.down)
        window_curvatures(patch.zeroed_elevation, valid, *corner, *reach, grid.dx, grid.dy, out)
        return Fit(*out)

    @_once
    def _extremes(self, window: Footprint) -> np.ndarray:
        out = self._planes(2)
        window_extremes(self._patch.elevation, self._top, self._left, np.array(window.heights), out)
        return out

    @_once
    def _elevation_moments(self, window: Footprint) -> np.ndarray:
        out = self._planes(2 + (("ELEVATIONS", window) in self._variances))
        valid = self._patch.valid if self._has_gaps(window) else _NO_GAPS
        heights = np.array(window.heights)
        window_moments(self._patch.zeroed_elevation, valid, self._top, self._left, heights, out)
        return out

    @_once
    def _slope_moments(self, window: Footprint) -> np.ndarray:
        out = self._planes(2 + (("SLOPES", window) in self._variances))
        valid = self._patch.valid_slope if self._has_gaps(window) else _NO_GAPS
        heights = np.array(window.heights)
        window_moments(self._patch.zeroed_slope, valid, self._top - 1, self._left - 1, heights, out)
        return out

    def _has_gaps(self, window: Footprint) -> bool:
        around = self._window.grown(max(window.across, window.down))
        return bool(self._patch.missing[around.within(self._extent)].any())

    def _planes(self, count: int) -> np.ndarray:
        return np.empty((count, *self._window.shape), np.float32)
