"""A tile's inputs, and the whole-tile arrays that its blocks share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lsscloud.dem.slopes import slope_of
from lsscloud.kernels.windows import unevenness
from lsscloud.tiling.grid import Grid, Window

_BLOCK_CELLS, _BLOCK_WIDTH = 2**16, 1024
#: Columns without a gap that save more time than another call of a kernel costs.
_WORTH_SKIPPING = 64


@dataclass(frozen=True)
class Patch:
    """What was read for `window`: elevation with `halo` more cells around it, and other layers."""

    grid: Grid
    window: Window
    halo: int
    elevation: np.ndarray
    layers: Mapping[str, np.ndarray]

    @cached_property
    def extent(self) -> Window:
        """What `elevation` covers."""
        return self.window.grown(self.halo)

    def cropped(self, window: Window) -> "Patch":
        around = window.grown(self.halo).within(self.extent)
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

    @cached_property
    def missing(self) -> np.ndarray:
        return np.isnan(self.elevation)

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.missing.any())

    @cached_property
    def valid(self) -> np.ndarray:
        return np.logical_not(self.missing).astype(np.float32)

    @cached_property
    def zeroed_elevation(self) -> np.ndarray:
        if not self.has_gaps:
            return self.elevation
        zeroed = self.elevation.copy()
        np.copyto(zeroed, 0, where=self.missing)
        return zeroed

    @cached_property
    def zeroed_slope(self) -> np.ndarray:
        """One cell less on every side than `elevation`."""
        slope = slope_of(self.elevation, self.grid)
        np.copyto(slope, 0, where=self.missing[1:-1, 1:-1])
        return slope

    @cached_property
    def unevenness(self) -> np.ndarray:
        """Of the same cells as `zeroed_slope`, and 0 on missing ones too."""
        out = np.empty([size - 2 for size in self.elevation.shape], np.float32)
        unevenness(self.elevation, out)
        return out

    def land(self, part: Window) -> Window | None:
        """The smallest window that holds all the valid cells of `part`."""
        missing = self.missing[part.within(self.extent)]
        if not (self.has_gaps and missing.any()):
            return part
        boxes = _boxes(~missing, part, apart=part.width)
        return boxes[0] if boxes else None

    def near_gaps(self, part: Window, reach: int) -> list[Window]:
        """Pieces of `part` that hold every cell with a missing one within `reach`."""
        if not self.has_gaps:
            return []
        around = part.grown(reach)
        gaps = _boxes(self.missing[around.within(self.extent)], around, 4 * reach + _WORTH_SKIPPING)
        return [box.grown(reach).overlap(part) for box in gaps]


def _boxes(marked: np.ndarray, extent: Window, apart: int) -> list[Window]:
    """Windows around the `marked` cells of `extent`, split at gaps of over `apart` columns."""
    columns, boxes = marked.any(axis=0).nonzero()[0], []
    breaks = columns[1:] - columns[:-1] > apart
    lefts = columns[:1].tolist() + columns[1:][breaks].tolist()
    for left, right in zip(
        lefts, columns[:-1][breaks].tolist() + columns[-1:].tolist(), strict=True
    ):
        rows = marked[:, left : right + 1].any(axis=1).nonzero()[0]
        top, height = int(rows[0]), int(rows[-1] - rows[0]) + 1
        boxes.append(Window(extent.top + top, extent.left + left, height, right - left + 1))
    return boxes
