"""From the tracks of every tile to the runout score of each."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lsscloud.hydrology.runout.hillsides import Hillsides
from lsscloud.hydrology.runout.mobility import Mobility, step_length_m
from lsscloud.hydrology.runout.tracing import Tracks, tracks_from
from lsscloud.kernels.parcels import NARROW, UNIT, UNKNOWN, WIDE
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
#: How far to either side of a parcel's path its track fades out: in metres, and at least in cells.
_WIDTHS = {NARROW: (33.0, 1.5), WIDE: (130.0, 1.5), UNKNOWN: (33.0, 1.5)}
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
        extent, lattice = self.extent(tile), self.hillsides.lattice
        total, planes = np.zeros((len(_WIDTHS), *extent.shape), np.int64), UNKNOWN
        for window, cells in tracks:
            if (part := window.overlap(extent)).size:
                total[: len(cells), *part.within(extent)] += cells[:, *part.within(window)]
                planes = max(planes, len(cells))
        nodes = extent.grown(-self._bell(WIDE).halo)
        passed, wide, *unknown = (
            self._bell(plane).sums(total[plane, None].astype(np.float32), extent, nodes)
            for plane in range(planes)
        )
        loads = [passed + wide, *unknown]
        if lattice:
            loads = [lattice.spread(plane, nodes, tile) for plane in loads]

        per_unit = step_length_m(self.hillsides.tiling.grid) / UNIT / _MIDDLE_LOAD_M
        root = np.sqrt(loads[0][0] * np.float32(per_unit))
        runout = root / (root + 1)
        is_unknown = np.isnan(self.scores.read(tile))
        if unknown:
            is_unknown |= loads[1][0] > 0
        np.copyto(runout, np.nan, where=is_unknown & (runout < CLASSES.highest[1]))
        return runout

    def extent(self, tile: Window) -> Window:
        """The cells of `hillsides` whose tracks count for a window of the map."""
        lattice = self.hillsides.lattice
        return (lattice.nodes_for(tile) if lattice else tile).grown(self._bell(WIDE).halo)

    def _bell(self, plane: int) -> Bell:
        return Bell.of(self.hillsides.tiling.grid, *_WIDTHS[plane])

    def _send(self, work: Workspace, start: Window) -> Record:
        """Store a tile's tracks, cut up for the tiles of the map that they reach."""
        lattice, records = self.hillsides.lattice, defaultdict(dict)
        for index, (window, tracks) in enumerate(tracks_from(self.hillsides, self.mobility, start)):
            near = window.grown(self._bell(WIDE).halo + 2)
            for tile in work.tiling.touching(lattice.cells_of(near) if lattice else near):
                part = window.overlap(self.extent(tile))
                cells = tracks[:, *part.within(window)]
                if part.size and (most := cells.max()):
                    small = cells.astype(np.int32 if most < 2**31 else np.int64)
                    records[work.tiling.number(tile)][f"{part.name}_{index}"] = small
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
