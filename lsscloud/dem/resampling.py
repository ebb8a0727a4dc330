"""From mosaics to the grid: first assembled on their own lattices, then sampled once."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from lsscloud.dem.mosaics import Mosaic
from lsscloud.dem.positions import TOLERANCE_CELLS, Positions
from lsscloud.errors import InputError
from lsscloud.kernels import resampling as kernels
from lsscloud.tiling.grid import Grid, Window

#: "presence" is "nearest", except that no non-zero cell of a finer source is passed over.
Method = Literal["bilinear", "nearest", "presence"]

#: Gives the cells in a window of a mosaic.
Load = Callable[[Mosaic, Window], np.ndarray]

MAX_SHRINK = 2000


class Resampler:
    """Reads windows of the grid. Each cell comes from the first mosaic that has a value for it."""

    def __init__(self, mosaics: list[Mosaic], grid: Grid, method: Method) -> None:
        self.mosaics, self.grid, self.method = mosaics, grid, method
        self.dtype = mosaics[0].dtype
        self.positions = [Positions(grid, mosaic.footprint) for mosaic in mosaics]
        self.shrink = max(positions.shrink for positions in self.positions)
        if self.shrink > MAX_SHRINK:
            raise InputError(
                f"Cells of {grid.dx:g} m are more than {MAX_SHRINK} times as wide as the source's. "
                "Give a smaller --resolution, or a coarser source."
            )
        #: Each cell is the mean of this many samples a side, about one for each source cell.
        self.factor = max(1, math.floor(self.shrink + 0.3)) if method == "bilinear" else 1
        if self.factor > 1:
            height, width = grid.height * self.factor, grid.width * self.factor
            dx, dy = grid.dx / self.factor, grid.dy / self.factor
            fine = replace(grid, dx=dx, dy=dy, height=height, width=width)
            self.positions = [Positions(fine, mosaic.footprint) for mosaic in mosaics]

    @property
    def is_copy(self) -> bool:
        return self.factor == 1 and all(positions.aligned for positions in self.positions)

    @property
    def description(self) -> str:
        if self.factor > 1:
            return f"mean of {self.factor}x{self.factor} bilinear samples"
        return "none" if self.is_copy else self.method

    def read(self, window: Window, load: Load) -> np.ndarray:
        if self.factor == 1:
            return self._sampled(window, load)
        out = np.empty(window.shape, np.float32)
        kernels.average(self._sampled(self.fine(window), load), self.factor, out)
        return out

    def needs(self, window: Window) -> Iterator[tuple[Mosaic, Window]]:
        """The windows of mosaics that `read` loads, unless it has voids to fill from others."""
        for mosaic, _, source in self.sources(self.fine(window)):
            yield mosaic, source
            if mosaic is not self.mosaics[-1] and mosaic.first_choices(source)[1]:
                return

    def fine(self, window: Window) -> Window:
        """The samples of a window's cells."""
        return Window(*(self.factor * cells for cells in window))

    def sources(self, window: Window) -> list[tuple[Mosaic, Positions, Window]]:
        """The mosaics near a window of samples, each with the cells of it that are in reach."""
        pairs = zip(self.mosaics, self.positions, strict=True)
        sources = [(mosaic, at, at.source_window(window)) for mosaic, at in pairs]
        return [source for source in sources if 0 not in source[2].shape]

    def _sampled(self, window: Window, load: Load) -> np.ndarray:
        sources, edges = self.sources(window), []
        if len(self.mosaics) == len(sources) == 1 and sources[0][1].aligned:
            return load(sources[0][0], sources[0][2])
        out: np.ndarray = np.full(window.shape, np.nan, self.dtype)
        row = np.empty((2, window.width))
        for rank, (mosaic, positions, source) in enumerate(sources):
            if rank and not np.isnan(out).any():
                return out
            cells = load(mosaic, source)
            if positions.aligned:
                np.copyto(out, cells, where=np.isnan(out))
            elif self.method != "bilinear":
                self._pick(out, window, positions, cells, source)
            else:
                if len(self.mosaics) > 1:
                    cells = self._stitched(cells, source, positions, load)
                nodes, corner = positions.nodes(window)
                arguments = out, row, nodes, positions.spacing, corner, cells, *source[:2]
                kernels.interpolate(*arguments, len(self.mosaics) == 1)
                edges.append(arguments)
        # Only where no mosaic has data all round is any of them carried on to its edge.
        for arguments in edges if len(self.mosaics) > 1 else ():
            kernels.interpolate(*arguments, True)
        return out

    def _stitched(
        self, cells: np.ndarray, source: Window, own: Positions, load: Load
    ) -> np.ndarray:
        """`cells` with one more ring of values from the other mosaics, so that seams are smooth."""
        known = ~np.isnan(cells)
        if known.all():
            return cells
        beside = known[:-2] | known[1:-1] | known[2:]
        beside = beside[:, :-2] | beside[:, 1:-1] | beside[:, 2:]
        rows, columns = np.array(np.nonzero(beside & ~known[1:-1, 1:-1])) + 1
        cells = cells.copy()
        for mosaic, other in zip(self.mosaics, self.positions, strict=True):
            if other is own or not rows.size:
                continue
            points = other.of_source_cells(own, rows + source.top, columns + source.left)
            if 0 not in (near := other.around(points)).shape:
                values = np.full(rows.size, np.nan, np.float32)
                kernels.interpolate_points(values, points, load(mosaic, near), *near[:2], True)
                cells[rows, columns] = values
                rows, columns = rows[np.isnan(values)], columns[np.isnan(values)]
        return cells

    def _pick(
        self,
        out: np.ndarray,
        window: Window,
        positions: Positions,
        cells: np.ndarray,
        source: Window,
    ) -> None:
        doubtful, row = np.zeros(window.shape, bool), np.empty((2, window.width))
        nodes, corner = positions.nodes(window)
        tolerance = 2 * TOLERANCE_CELLS if positions.pipeline else 0.0
        kernels.pick(
            out, doubtful, row, nodes, positions.spacing, corner, cells, *source[:2], tolerance
        )
        rows, columns = np.nonzero(doubtful)
        held, inside = _holding(
            positions.of_cells(rows + window.top, columns + window.left), source
        )
        out[rows[inside], columns[inside]] = cells[held]
        if self.method == "presence" and self.shrink > 1.001:
            rows, columns = np.nonzero(np.abs(cells) > 0)
            out[
                _holding(positions.in_grid(rows + source.top, columns + source.left), window)[0]
            ] = 1


def _holding(positions: np.ndarray, window: Window) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Indices into `window` of the cells that hold positions, and which positions it holds."""
    cells = np.floor(positions + 0.5) - [[window.top], [window.left]]
    inside = ((cells >= 0) & (cells < [[window.height], [window.width]])).all(axis=0)
    return tuple(cells[:, inside].astype(np.int64)), inside
