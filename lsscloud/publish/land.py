"""The land that a run speaks for: ground in the area asked for that no water covers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lsscloud.layers.classes import NO_LAND, class_codes
from lsscloud.tiling.grid import Window
from lsscloud.tiling.rasters import Raster


@dataclass(frozen=True)
class Blank:
    """A `Raster` that is true where nothing is published, though the DEM may have a value."""

    #: The layers whose role is "cover".
    covers: Sequence[Raster]
    #: True in the area asked for, if one was.
    area: Raster | None

    def outside(self, window: Window) -> np.ndarray:
        return np.zeros(window.shape, bool) if self.area is None else ~self.area.read(window)

    def covered(self, window: Window) -> np.ndarray:
        covered = np.zeros(window.shape, bool)
        for cover in self.covers:
            covered |= cover.read(window) == 1
        return covered

    def read(self, window: Window) -> np.ndarray:
        return self.outside(window) | self.covered(window)


@dataclass(frozen=True)
class Blanked:
    """`source` with `fill` where `blank` is true."""

    source: Raster
    blank: Raster
    fill: float = np.nan

    def read(self, window: Window) -> np.ndarray:
        return blanked(self.source.read(window), self.blank.read(window), self.fill)


@dataclass(frozen=True)
class Classes:
    """The class layer of `scores`, worked out as it is read. `land` is NaN off the land."""

    scores: Raster
    breaks: list[float]
    land: Raster
    fill = NO_LAND

    def read(self, window: Window) -> np.ndarray:
        return class_codes(self.scores.read(window), self.breaks, ~np.isnan(self.land.read(window)))


def blanked(cells: np.ndarray, blank: np.ndarray, fill: float) -> np.ndarray:
    return np.where(blank, cells.dtype.type(fill), cells) if blank.any() else cells
