"""A resampled source as a Dask array: one task a tile, all sharing one reader."""

import uuid
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from lsscloud.sources.arrays import ArrayPiece
from lsscloud.sources.blocks import Blocks
from lsscloud.sources.decoding import Tally
from lsscloud.sources.pieces import Piece
from lsscloud.sources.resampling import Resampler
from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.rasters import Raster, paste

_SOURCE_CELLS_A_SIDE = 1024
_TILES_AHEAD = 4


class TileReader:
    """What the tasks share. A worker gets one copy, and with it one store of decoded blocks."""

    def __init__(
        self,
        resampler: Resampler,
        pieces: list[Any],
        tally: Tally,
        tiling: Tiling,
        mask: Raster | None,
    ) -> None:
        self.resampler, self.tally, self.mask, self.tiles = resampler, tally, mask, tiling.tiles
        is_array = isinstance(pieces[0], ArrayPiece)
        self.blocks = None if is_array else Blocks(pieces, tally)
        #: The cells of arrays in memory. Those of Dask arrays come to each task as chunks.
        self.arrays = [
            (piece.footprint.window, piece.cells)
            for piece in pieces
            if is_array and isinstance(piece.cells, np.ndarray)
        ]
        self.reads_ahead = not is_array and any(piece.is_remote for piece in pieces)
        self._requested: set[int] = set()
        self._done: set[int] = set()

    def __getstate__(self) -> dict[str, Any]:
        # On a cluster the next tile may well go to another worker.
        return vars(self) | {"reads_ahead": False, "_requested": set(), "_done": set()}

    def read(self, number: int, places: list[tuple[int, ...]], *chunks: np.ndarray) -> np.ndarray:
        """One tile. `places` has the piece and the window of each of `chunks`."""

        def load(index: int, window: Window) -> np.ndarray:
            if self.blocks is not None:
                once = self.resampler.is_copy and len(self.resampler.mosaics) == 1
                return (self.blocks.read_once if once else self.blocks.read)(index, window)
            pairs = zip(places, chunks, strict=True)
            held = [(Window(*place), cells) for (owner, *place), cells in pairs if owner == index]
            for extent, cells in held or [self.arrays[index]]:
                if extent.overlap(window) == window:
                    return cells[window.within(extent)]
            return paste(window, held, self.resampler.dtype, np.nan)

        tile, is_sweeping = self.tiles[number], len(self._requested) > 1
        if self.reads_ahead:
            # A third tile shows that this is no glance at one corner. Dask goes either way.
            steps = range(1, _TILES_AHEAD + 1) if is_sweeping else ()
            for other in (number, *(number + way * step for step in steps for way in (1, -1))):
                self._request(other)
        inside = None if self.mask is None else self.mask.read(tile)
        if inside is None or inside.any():
            cells = self.resampler.read(tile, load)
            cells = cells if inside is None else np.where(inside, cells, np.float32("nan"))
        else:
            cells = np.full(tile.shape, np.nan, np.float32)

        self._done.add(number)
        if len(self._done) == len(self.tiles):
            self._done, self._requested = set(), set()
            self.tally.report()
            if self.blocks is not None:
                self.blocks.clear()
        return cells

    def _request(self, number: int) -> None:
        if number in self._requested or not 0 <= number < len(self.tiles) or self.blocks is None:
            return
        self._requested.add(number)
        if self.mask is None or self.mask.read(self.tiles[number]).any():
            for index, window in self.resampler.needs(self.tiles[number], fallbacks=False):
                self.blocks.request(index, window)


def lazy_cells(
    name: str,
    resampler: Resampler,
    pieces: list[Piece],
    tally: Tally,
    tiling: Tiling,
    mask: Raster | None = None,
) -> da.Array:
    """The resampled cells on `tiling`, NaN outside `mask`, under a name that begins with `name`."""
    # Memory must follow the chunk, so the tasks of a much finer source make smaller tiles.
    step = tiling.chunk
    if resampler.shrink >= 2:
        step = min(step, max(1, int(_SOURCE_CELLS_A_SIDE / resampler.shrink)))
    steps = Tiling(tiling.grid, step)
    name = f"{name}-{uuid.uuid4().hex}"
    reader, shared = TileReader(resampler, pieces, tally, steps, mask), f"reader-{name}"
    inputs: dict[int, Any] = {
        index: piece.cells
        for index, piece in enumerate(pieces)
        if isinstance(piece, ArrayPiece) and isinstance(piece.cells, da.Array)
    }
    graph: dict[Any, Any] = {shared: DataNode(shared, reader)}
    for number, (position, tile) in enumerate(
        zip(np.ndindex(steps.shape), reader.tiles, strict=True)
    ):
        chunks = {
            (index, *block): TaskRef((inputs[index].name, block.top // height, block.left // width))
            for index, window in (resampler.needs(tile, fallbacks=True) if inputs else ())
            for height, width in [pieces[index].block]
            for row in pieces[index].blocks(window)
            for block in row
        }
        key = (name, *position)
        graph[key] = Task(
            key, TileReader.read, TaskRef(shared), number, list(chunks), *chunks.values()
        )
    layers = HighLevelGraph.from_collections(name, graph, list(inputs.values()))
    cells = da.Array(layers, name, steps.chunks, meta=np.empty((0, 0), resampler.dtype))
    return cells.rechunk(tiling.chunks)


def eager_cells(
    resampler: Resampler, pieces: list[Piece], tally: Tally, mask: Raster | None
) -> np.ndarray:
    """The same at once, for arrays in memory."""
    whole = Tiling(resampler.grid, max(resampler.grid.shape))
    return TileReader(resampler, pieces, tally, whole, mask).read(0, [])
