"""The work that variables share, done once for a block that fits in cache."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lsscloud.kernels import aspect
from lsscloud.kernels.curvature import window_curvatures
from lsscloud.kernels.exponentials import logarithm
from lsscloud.kernels.windows import place, window_counts, window_extremes, window_moments
from lsscloud.terrain.latitude import sine_of_latitude
from lsscloud.terrain.neighbourhoods import Neighbourhood
from lsscloud.terrain.patches import Patch
from lsscloud.terrain.table import Basis
from lsscloud.terrain.variables import Variable
from lsscloud.tiling.grid import Grid, Window

_TINY = np.finfo(np.float32).tiny


def fill(
    patch: Patch,
    variables: Sequence[Variable],
    part: Window,
    out: Sequence[np.ndarray],
    extent: Window,
) -> None:
    """Write each variable over `part` into its array of `out`, which covers `extent`."""
    land = patch.land(part)
    if land != part:
        for plane in out:
            plane[part.within(extent)] = np.nan
    if land is None:
        return
    block = Block(patch, land, variables)
    missing = np.ascontiguousarray(patch.missing[land.within(patch.extent)])
    with np.errstate(all="ignore"):  # of what is worked out on missing cells, and then dropped
        for variable, plane in zip(variables, out, strict=True):
            values = np.ascontiguousarray(
                variable.definition.compute(block, variable.window), np.float32
            )
            place(values, missing, land.top - extent.top, land.left - extent.left, plane)


class Fit(NamedTuple):
    """The planes of `window_curvatures`."""

    longitudinal: np.ndarray
    cross_sectional: np.ndarray
    total: np.ndarray
    eastward_tilt: np.ndarray
    northward_tilt: np.ndarray
    profile: np.ndarray
    plan: np.ndarray


def _once(
    method: Callable[["Block", Neighbourhood], Any],
) -> Callable[["Block", Neighbourhood], Any]:
    """Remember a block's result for each window."""

    def remembered(block: "Block", window: Neighbourhood) -> Any:
        if (method, window) not in block.results:
            block.results[method, window] = method(block, window)
        return block.results[method, window]

    return remembered


class Block:
    """The terms that the table's formulas are written in. Missing cells hold anything."""

    def __init__(self, patch: Patch, window: Window, variables: Sequence[Variable]) -> None:
        self.grid: Grid = patch.grid
        self.results: dict[Any, Any] = {}
        self._patch, self._window = patch, window
        # The variance comes with the mean, at twice the cost, so it has to be known beforehand.
        self._variances = {
            (v.definition.basis, v.window) for v in variables if v.definition.variance
        }
        self.elevation: np.ndarray = patch.elevation[window.within(patch.extent)]

    def layer(self, name: str) -> np.ndarray:
        return self._patch.layers[name][self._window.within(self._patch.window)]

    @staticmethod
    def log(values: np.ndarray) -> np.ndarray:
        return logarithm(values)

    @property
    def specific_area(self) -> np.ndarray:
        """Drainage area for each metre of contour."""
        return self.layer("drainage_area") / self.grid.cell_area_m2**0.5

    @property
    def slope(self) -> np.ndarray:
        return self._patch.zeroed_slope[self._window.within(self._patch.extent.grown(-1))]

    @cached_property
    def _downhill(self) -> np.ndarray:
        vectors = np.empty((3, *self._window.grown(1).shape))
        corner = self._corner(self._window.grown(1))
        aspect.downhill(self._patch.elevation, *corner, self.grid.dx, self.grid.dy, vectors)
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

    def mean_slope(self, window: Neighbourhood) -> np.ndarray:
        return self._slope_moments(window)[0]

    def slope_variance(self, window: Neighbourhood) -> np.ndarray:
        return self._slope_moments(window)[2]

    def texture(self, window: Neighbourhood) -> np.ndarray:
        return self._moments(self._patch.unevenness, 1, window, variance=False)[0]

    def above_mean(self, window: Neighbourhood) -> np.ndarray:
        return self._elevation_moments(window)[1]

    def variance(self, window: Neighbourhood) -> np.ndarray:
        return self._elevation_moments(window)[2]

    def relief(self, window: Neighbourhood) -> np.ndarray:
        return self._extremes(window)[1] - self._extremes(window)[0]

    @_once
    def nonzero_relief(self, window: Neighbourhood) -> np.ndarray:
        """A divisor that makes a ratio 0 on a flat."""
        return np.maximum(self.relief(window), _TINY)

    @_once
    def above_lowest(self, window: Neighbourhood) -> np.ndarray:
        return self.elevation - self._extremes(window)[0]

    def below_highest(self, window: Neighbourhood) -> np.ndarray:
        return self._extremes(window)[1] - self.elevation

    @_once
    def fit(self, window: Neighbourhood) -> Fit:
        near_gaps = self._near_gaps(window)
        if 2 * sum(part.size for part in near_gaps) > self._window.size:
            return Fit(*self._fitted(self._window, window, gaps=True))
        out = self._fitted(self._window, window, gaps=False)
        for part in near_gaps:
            out[:, *part.within(self._window)] = self._fitted(part, window, gaps=True)
        return Fit(*out)

    def _fitted(self, part: Window, window: Neighbourhood, gaps: bool) -> np.ndarray:
        (top, left), across, down = self._corner(part), window.across, window.down
        around = Window(top - down, left - across, part.height + 2 * down, part.width + 2 * across)
        elevation = self._patch.elevation[around.slices]
        return window_curvatures(elevation, across, down, self.grid.dx, self.grid.dy, gaps)

    @_once
    def _extremes(self, window: Neighbourhood) -> np.ndarray:
        out, corner = self._planes(2), self._corner(self._window)
        window_extremes(self._patch.elevation, *corner, np.array(window.heights), out)
        return out

    @_once
    def _elevation_moments(self, window: Neighbourhood) -> np.ndarray:
        variance = (Basis.ELEVATIONS, window) in self._variances
        return self._moments(self._patch.zeroed_elevation, 0, window, variance)

    @_once
    def _slope_moments(self, window: Neighbourhood) -> np.ndarray:
        variance = (Basis.SLOPES, window) in self._variances
        return self._moments(self._patch.zeroed_slope, 1, window, variance)

    def _moments(
        self, values: np.ndarray, inset: int, window: Neighbourhood, variance: bool
    ) -> np.ndarray:
        """`window_moments` of `values`, which start `inset` cells inside the patch's extent."""
        out, corner = self._planes(2 + variance), self._corner(self._window.grown(inset))
        window_moments(values, self._counts(window), *corner, np.array(window.heights), out)
        return out

    @_once
    def _counts(self, window: Neighbourhood) -> np.ndarray:
        """The valid cells in each window; just one row of them if all windows are whole."""
        near_gaps, (height, width) = self._near_gaps(window), self._window.shape
        counts = np.full((height if near_gaps else 1, width), float(window.cells))
        for part in near_gaps:
            some = np.empty(part.shape)
            window_counts(self._patch.valid, *self._corner(part), np.array(window.heights), some)
            counts[part.within(self._window)] = some
        return counts

    def _near_gaps(self, window: Neighbourhood) -> list[Window]:
        return self._patch.near_gaps(self._window, max(window.across, window.down))

    def _corner(self, part: Window) -> tuple[int, int]:
        return part.top - self._patch.extent.top, part.left - self._patch.extent.left

    def _planes(self, count: int) -> np.ndarray:
        return np.empty((count, *self._window.shape), np.float32)
