"""The passes that give every cell of a surface its flow direction."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lsscloud.dem.water_rules import SEA
from lsscloud.hydrology import drowned, filling, flats
from lsscloud.kernels.directions import steepest_descent
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster, ScratchRaster
from lsscloud.tiling.scratch import Record


class Seams(NamedTuple):
    """What one tile needs to know of the others."""

    #: The key in scratch of its part of the shared flats.
    flats: str | None
    #: The cells at which the overflow of their pits enters.
    inlets: np.ndarray = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Directions:
    """Flow directions on `surface`, which drains off the grid, into nodata, −∞ and the sea."""

    work: Workspace
    surface: Raster
    #: Begins the names of its passes and folders.
    tag: str
    #: Whether drowned hillslopes follow the real surface, or else the filled one.
    follows_surface: bool
    #: Where to store the filled surface.
    filled: ScratchRaster | None = None
    #: Whether to describe the depressions, for `drowned.Closed`.
    surveys: bool = False
    #: `Waters.kinds`.
    water: Raster | None = None

    @property
    def folder(self) -> str:
        """The scratch that `read` and `depressions` need."""
        return f"{self.tag}flats"

    def solve(self) -> tuple[dict[Window, Seams], list[Record]]:
        """Run the passes. Returns what `read` needs for each tile, and the tiles' summaries."""
        work, tiles = self.work, self.work.tiling.tiles
        levels = filling.seam_levels(work, self._heights, self.tag)
        found = work.each_tile(f"{self.tag}fill", self._direct, levels)
        work.discard(f"{self.tag}pits")
        around = [Seams(key) for key in flats.drain_shared(work, self.folder, found)]
        if self.follows_surface and any(seams.flats for seams in around):
            leaving = work.each_tile(f"{self.tag}overflow", self._overflows, around)
            inlets = drowned.inlets(work.tiling, leaving)
            around = [
                Seams(seams.flats, cells) for seams, cells in zip(around, inlets, strict=True)
            ]
        return dict(zip(tiles, around, strict=True)), found

    def read(self, tile: Window, seams: Seams) -> tuple[np.ndarray, np.ndarray | None]:
        """The directions of a tile and its kinds of water, both padded by one cell."""
        stored = self._on_filled(tile, seams)
        if self.follows_surface:
            drowned.follow_surface(stored, seams.inlets)
        return stored["direction"], stored.get("kinds")

    def depressions(self, tile: Window) -> Record:
        return self.work.scratch.get(f"{self.folder}/{tile.name}.depressions")

    def _ground(self, tile: Window) -> tuple[np.ndarray, np.ndarray | None]:
        """The padded surface, with −∞ on the sea so that every shore drains, and the kinds."""
        heights = self.surface.read(tile.grown(1))
        if self.water is None:
            return heights, None
        kinds = self.water.read(tile.grown(1))
        at_sea = kinds == SEA
        return np.where(at_sea, np.float32(-np.inf), heights) if at_sea.any() else heights, kinds

    def _heights(self, tile: Window) -> np.ndarray:
        return self._ground(tile)[0]

    def _direct(self, tile: Window, levels: np.ndarray) -> Record:
        work, grid = self.work, self.work.grid
        elevation, kinds = self._ground(tile)
        filled = filling.flood(work, self.tag, tile, elevation, levels)
        if self.filled is not None:
            self.filled.write(tile, filled[1:-1, 1:-1])
        direction, level_bits = np.zeros(filled.shape, np.uint8), np.zeros(filled.shape, np.uint8)
        steepest_descent(filled, float(grid.dx), float(grid.dy), direction, level_bits)
        summary = flats.drain_locally(work, self.folder, tile, direction, level_bits)
        stored = {"direction": direction} | ({} if kinds is None else {"kinds": kinds})
        if self.follows_surface:
            stored["levels"] = level_bits
            stored |= drowned.descents(grid, elevation, filled, direction, level_bits)
        if self.surveys:
            groups, more = drowned.depressions(
                grid, tile, elevation, filled, stored["cells"], kinds
            )
            work.scratch.put(f"{self.folder}/{tile.name}.depressions", groups)
            summary |= more
        work.scratch.put(f"{self.folder}/{tile.name}.direction", stored)
        return summary

    def _on_filled(self, tile: Window, seams: Seams) -> Record:
        stored = self.work.scratch.get(f"{self.folder}/{tile.name}.direction")
        direction = stored["direction"].copy()
        flats.apply_shared(self.work, seams.flats, direction)
        return stored | {"direction": direction}

    def _overflows(self, tile: Window, seams: Seams) -> Record:
        return drowned.overflows(self.work.tiling, tile, self._on_filled(tile, seams))
