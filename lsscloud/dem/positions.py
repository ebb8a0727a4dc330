"""Where the cells of the grid lie in a source's lattice."""

from functools import cached_property
from typing import Any

import numpy as np
import pyproj

from lsscloud.dem.mosaics import place_on
from lsscloud.dem.projections import DEGREES, crs_of, pinned_pipeline, same_crs, transformer
from lsscloud.dem.source_rasters import Footprint
from lsscloud.kernels.resampling import REACH
from lsscloud.tiling.grid import Grid, Window

#: How far, in source cells, an interpolated position may be from the exact one.
TOLERANCE_CELLS = 0.001
_WIDEST_SPACING = 64


class Positions:
    """Positions are arrays of (row, column) in the source, with cell centres at whole numbers.

    They are converted exactly at nodes on every `spacing`-th cell of the grid, as close together
    as the tolerance demands, and interpolated in between.
    """

    def __init__(self, grid: Grid, source: Footprint) -> None:
        self.grid, self.source = grid, source
        #: The grid as a window of the source, if their cells coincide.
        self.aligned = place_on(source, Footprint(grid.wkt, grid.transform, grid.window))
        self.pipeline, self.meridian, self.spacing = None, None, _WIDEST_SPACING
        if not same_crs(grid.wkt, source.wkt):
            centre = grid.transform @ (grid.width / 2, grid.height / 2)
            self.pipeline = pinned_pipeline(grid.wkt, source.wkt, *centre)
            if crs_of(source.wkt).is_geographic:
                self.meridian = (source.bounds[0] + source.bounds[2]) / 2
            while self.spacing > 1 and self._interpolation_error() > TOLERANCE_CELLS:
                self.spacing //= 2

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_converter"}

    def of_cells(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The exact positions of grid cells."""
        grid = self.grid
        x, y = grid.west + (columns + 0.5) * grid.dx, grid.north - (rows + 0.5) * grid.dy
        x, y = np.broadcast_arrays(x, y)
        return self._of_source_points(
            *(self._converter.transform(x, y) if self.pipeline else (x, y))
        )

    def of_source_cells(
        self, other: "Positions", rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """The exact positions of another source's cells."""
        if same_crs(self.source.wkt, other.source.wkt):
            return self._of_source_points(*other.source.transform @ (columns + 0.5, rows + 0.5))
        return self.of_cells(*other.in_grid(rows, columns))

    def in_grid(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The other way: the exact positions in the grid of source cells."""
        x, y = self.source.transform @ (columns + 0.5, rows + 0.5)
        if self.pipeline:
            x, y = self._converter.transform(x, y, direction="INVERSE")
        return (
            np.array([(self.grid.north - y) / self.grid.dy, (x - self.grid.west) / self.grid.dx])
            - 0.5
        )

    def nodes(self, window: Window) -> tuple[np.ndarray, tuple[int, int]]:
        """The positions of the nodes around `window`, and its corner counted from the first."""
        step = self.spacing
        rows = np.arange(window.top // step, (window.bottom - 1) // step + 2) * step
        columns = np.arange(window.left // step, (window.right - 1) // step + 2) * step
        return self.of_cells(rows[:, None], columns), (window.top % step, window.left % step)

    def source_window(self, window: Window) -> Window:
        """The source cells that sampling `window` may look at; empty if there are none."""
        if self.aligned:
            moved = Window(
                window.top + self.aligned.top, window.left + self.aligned.left, *window.shape
            )
            return moved if 0 not in moved.overlap(self.source.window).shape else Window(0, 0, 0, 0)
        count = max(window.shape) if self.spacing == 1 else 9
        rows = np.linspace(window.top, window.bottom - 1, count)
        columns = np.linspace(window.left, window.right - 1, count)
        return self.around(self.of_cells(rows[:, None], columns))

    def around(self, positions: np.ndarray) -> Window:
        """The source cells within reach of `positions`, with room for edges that bend."""
        positions = positions.reshape(2, -1)
        positions = positions[:, np.isfinite(positions).all(axis=0)]
        if not positions.size:
            return Window(0, 0, 0, 0)
        (top, left), (bottom, right) = np.floor(positions.min(1)), np.ceil(positions.max(1))
        window = Window(int(top), int(left), int(bottom - top) + 1, int(right - left) + 1)
        bend = (
            int(TOLERANCE_CELLS * (max(window.shape) / 8 / self.spacing) ** 2)
            if self.pipeline
            else 0
        )
        return window.grown(REACH + 2 + bend).overlap(self.source.window.grown(REACH))

    @property
    def shrink(self) -> float:
        """How many source cells span one grid cell at the centre, along the axis with fewer."""
        steps = np.array([[0, 1, 0], [0, 0, 1]]) + np.array(self.grid.shape)[:, None] // 2
        positions = self.of_cells(*steps)
        return float(np.nan_to_num(np.hypot(*(positions[:, 1:] - positions[:, :1])).min(), nan=1))

    @cached_property
    def _converter(self) -> pyproj.Transformer:
        return pyproj.Transformer.from_pipeline(self.pipeline or "")

    def _of_source_points(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            if self.meridian is not None:
                x = x - 360 * np.rint((x - self.meridian) / 360)
            return np.array((~self.source.transform @ (x, y))[::-1]) - 0.5

    def _interpolation_error(self) -> float:
        """The worst error between nodes, among samples that include the cells nearest the poles."""
        grid, half = self.grid, self.spacing / 2
        rows, columns = np.meshgrid(*(np.linspace(0, size, 5) for size in grid.shape))
        x, y = transformer(DEGREES, grid.wkt).transform(np.zeros(2), np.array([-90.0, 90.0]))
        rows = np.append(rows, np.clip((grid.north - y) / grid.dy, 0, grid.height))
        columns = np.append(columns, np.clip((x - grid.west) / grid.dx, 0, grid.width))
        down, across = np.array([[0, -1, 1, 0, 0], [0, 0, 0, -1, 1]])[..., None] * half
        centre, *sides = np.moveaxis(self.of_cells(rows + down, columns + across), 1, 0)
        bows = abs(sides[0] + sides[1] - 2 * centre) + abs(sides[2] + sides[3] - 2 * centre)
        return float(bows[np.isfinite(bows)].max(initial=0)) / 2
