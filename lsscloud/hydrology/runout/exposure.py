"""From the tracks of every tile to the runout score of each."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lsscloud.hydrology.runout.hillsides import Hillsides
from lsscloud.hydrology.runout.mobility import Mobility, step_length_m
from lsscloud.hydrology.runout.tracing import Tracks, tracks_from
from lsscloud.kernels.parcels import NARROW, UNIT, UNKNOWN, WIDE, add_tracks
from lsscloud.layers.classes import ClassRule
from lsscloud.tiling.grid import Window
from lsscloud.tiling.lattices import Bell
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster, ScratchRaster
from lsscloud.tiling.scratch import Record

#: The lower classes mean the same on every map, and the upper ones also rank within it.
CLASSES = ClassRule(
    "area", lowest=(1 / 64, 1 / 16, 5 / 32, 9 / 32), highest=(1 / 64, 1 / 16, 1 / 2, 11 / 16)
)

#: The load, in m² of source for each metre of width, that scores a half.
_MIDDLE_LOAD_M = 25.0
#: A track fades out this many cells to either side of a parcel's path, within these limits.
_NARROW_CELLS, _NARROW_M, _WIDE_M = 1.5, (33.0, 110.0), 130.0
_TRACKS = "runout-tracks"


@dataclass(frozen=True)
class Exposure:
    """The runout of the `scores` from which the sources of `hillsides` come."""

    hillsides: Hillsides
    scores: Raster
    mobility: Mobility

    def write(self, work: Workspace, out: ScratchRaster) -> None:
        """Two passes: each tile traces its own debris, then adds up what reached it."""
        starts = replace(work, tiling=self.hillsides.tiling)
        sent = starts.each_tile("runout-trace", partial(self._send, work))
        keys = defaultdict(list)
        for start, summary in zip(starts.tiling.tiles, sent, strict=True):
            for number in summary["reached"].tolist():
                keys[number].append(f"{_TRACKS}/{number}-{start.name}")
        each = (keys[work.tiling.number(tile)] for tile in work.tiling.tiles)
        work.each_tile("runout-score", partial(self._receive, out), each)
        work.discard(_TRACKS)

    def of_tracks(self, tile: Window, tracks: Iterable[Tracks]) -> np.ndarray:
        """The scores of a window of the map, from all the `tracks` that reach it."""
        extent, tracks = self.extent(tile), list(tracks)
        planes = max((len(cells) for _, cells in tracks), default=UNKNOWN)
        total = np.zeros((planes, *extent.shape), np.int32)
        for window, cells in tracks:
            add_tracks(cells, window.top - extent.top, window.left - extent.left, total)

        root = self._spread(total, NARROW, tile)
        root += self._spread(total, WIDE, tile)
        root *= np.float32(step_length_m(self.hillsides.tiling.grid) / UNIT / _MIDDLE_LOAD_M)
        np.sqrt(root, out=root)
        runout = np.divide(root, root + 1, out=root)
        is_unknown = np.isnan(self.scores.read(tile))
        if planes > UNKNOWN:
            is_unknown |= self._spread(total, UNKNOWN, tile) > 0
        np.copyto(runout, np.nan, where=is_unknown & (runout < CLASSES.highest[1]))
        return runout

    def _spread(self, total: np.ndarray, plane: int, tile: Window) -> np.ndarray:
        """A plane of the tracks on the `extent` of `tile`, with its width, on the map's cells."""
        extent, lattice = self.extent(tile), self.hillsides.lattice
        nodes = extent.grown(-self._bell(WIDE).halo)
        loads = self._bell(plane).sums(total[plane, None].astype(np.float32), extent, nodes)
        return (lattice.spread(loads, nodes, tile) if lattice else loads)[0]

    def extent(self, tile: Window) -> Window:
        """The cells of `hillsides` whose tracks count for a window of the map."""
        lattice = self.hillsides.lattice
        return (lattice.nodes_for(tile) if lattice else tile).grown(self._bell(WIDE).halo)

    def _bell(self, plane: int) -> Bell:
        grid = self.hillsides.tiling.grid
        narrow_m = float(np.clip(_NARROW_CELLS * math.sqrt(grid.cell_area_m2), *_NARROW_M))
        return Bell.of(grid, _WIDE_M if plane == WIDE else narrow_m, least_cells=1)

    def _send(self, work: Workspace, start: Window) -> Record:
        """Store a tile's tracks, cut up for the tiles of the map that they reach."""
        lattice = self.hillsides.lattice
        records: dict[int, Record] = defaultdict(dict)
        for index, (window, tracks) in enumerate(tracks_from(self.hillsides, self.mobility, start)):
            near = window.grown(self._bell(WIDE).halo + 2)
            for tile in work.tiling.touching(lattice.cells_of(near) if lattice else near):
                part = window.overlap(self.extent(tile))
                cells = tracks[:, *part.within(window)]
                if cells.any():
                    records[work.tiling.number(tile)][f"{part.name}_{index}"] = cells
        for number, record in records.items():
            work.scratch.put(f"{_TRACKS}/{number}-{start.name}", record)
        return {"reached": np.array(list(records), np.int64)}

    def _receive(self, out: ScratchRaster, tile: Window, keys: list[str]) -> None:
        tracks = (
            (Window(*map(int, name.split("_")[:2]), *cells.shape[1:]), cells)
            for record in out.scratch.get_many(keys)
            for name, cells in record.items()
        )
        out.write(tile, self.of_tracks(tile, tracks))
