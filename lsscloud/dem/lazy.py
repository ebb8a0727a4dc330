"""A resampled source as a Dask array: one task a tile, all sharing one reader."""

import uuid
from collections import ChainMap, defaultdict
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import DataNode, Task, TaskRef

from lsscloud.dem.arrays import SourceArray
from lsscloud.dem.blocks import Block, Blocks
from lsscloud.dem.decoding import LowCells
from lsscloud.dem.resampling import Resampler
from lsscloud.dem.source_rasters import SourceRaster
from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.rasters import paste

if TYPE_CHECKING:
    from lsscloud.tiling.burning import Burned

#: A `Block` as plain numbers, which is all that Dask keeps of a named tuple.
Place = tuple[int, ...]

_SOURCE_CELLS_A_SIDE = 1024
#: Tiles share downloads within a strip this many blocks wide. Only the blocks on its edges come
#: twice, and only a row or two of it is in memory.
_BLOCKS_A_STRIP = 10


class TileReader:
    """What the tasks share. A worker gets one copy, and with it one store of decoded blocks."""

    def __init__(
        self,
        resampler: Resampler,
        rasters: list[Any],
        low_cells: LowCells,
        tiling: Tiling,
        mask: "Burned | None",
    ) -> None:
        self.resampler, self.low_cells, self.mask, self.tiles = (
            resampler,
            low_cells,
            mask,
            tiling.tiles,
        )
        is_array = isinstance(rasters[0], SourceArray)
        self.blocks = None if is_array else Blocks(rasters, low_cells)
        #: The cells of arrays in memory. Those of Dask arrays come to each task as chunks.
        self.arrays: dict[Block, np.ndarray] = {
            (index, raster.footprint.window): raster.cells
            for index, raster in enumerate(rasters)
            if is_array and isinstance(raster.cells, np.ndarray)
        }
        self._done: set[int] = set()

    def read(self, number: int, given: dict[Block, np.ndarray]) -> np.ndarray:
        """One tile, from the blocks that are `given` and any others that it turns out to need."""
        at_hand = self.arrays | given

        def load(index: int, window: Window) -> np.ndarray:
            held = [(extent, cells) for (owner, extent), cells in at_hand.items() if owner == index]
            for extent, cells in held:
                if extent.overlap(window) == window:
                    return cells[window.within(extent)]
            if self.blocks is None or sum(e.overlap(window).size for e, _ in held) == window.size:
                return paste(window, held, self.resampler.dtype, np.nan)
            once = self.resampler.is_copy and len(self.resampler.mosaics) == 1
            return (self.blocks.read_once if once else self.blocks.read)(index, window)

        tile = self.tiles[number]
        inside = None if self.mask is None else self.mask.read(tile)
        if inside is None or inside.any():
            cells = self.resampler.read(tile, load)
            cells = cells if inside is None else np.where(inside, cells, np.float32("nan"))
        else:
            cells = np.full(tile.shape, np.nan, np.float32)
        self._done.add(number)
        if len(self._done) == len(self.tiles):
            self._done = set()
            self.low_cells.report()
            if self.blocks is not None:
                self.blocks.clear()
        return cells


class _TileLayer(MaterializedLayer):
    """The tasks of the tiles, which download remote blocks together.

    When Dask says which tiles it wants, each row of a strip of them gets one more task, which
    fetches all at once the blocks that the rows above did not. So a block is fetched once however
    the tiles fall to workers, and a glance at one corner fetches only that.
    """

    def __init__(self, name: str, reader: TileReader, rasters: list[Any], tiling: Tiling) -> None:
        self.name, self.reader, self.rasters, self.tiling = name, reader, rasters, tiling
        self.shared = f"reader-{name}"
        self.numbers = {(name, *at): number for number, at in enumerate(np.ndindex(tiling.shape))}
        tasks = {key: self._from_chunks(key) for key in self.numbers}
        super().__init__(tasks | {self.shared: DataNode(self.shared, reader)})

    def cull(self, keys: set[Any], all_hlg_keys: Any) -> Any:
        remote = [raster for raster in self.rasters if raster.is_remote]
        if not remote:
            return super().cull(keys, all_hlg_keys)
        tile_cells = self.tiling.chunk * self.reader.resampler.shrink
        block_cells = max(_SOURCE_CELLS_A_SIDE, *(raster.block[1] for raster in remote))
        across = int(-(-_BLOCKS_A_STRIP * block_cells // tile_cells))
        down = int(-(-_SOURCE_CELLS_A_SIDE // tile_cells))
        strips: dict[int, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for key in sorted(keys & self.numbers.keys()):
            strips[key[2] // across][key[1] // down].append(key)
        tasks = [self[self.shared]]
        for rows in strips.values():
            tasks += self._from_downloads(list(rows.values()))
        culled = MaterializedLayer({task.key: task for task in tasks}, self.annotations)
        return culled.cull(keys, all_hlg_keys)

    def _blocks_of(self, key: Any, fallbacks: bool) -> list[Block]:
        needs = self.reader.resampler.needs(self.reader.tiles[self.numbers[key]], fallbacks)
        return [(i, block) for i, window in needs for block in self.rasters[i].blocks(window)]

    def _from_chunks(self, key: Any) -> Task:
        """A tile's task, with the chunks that it needs of any Dask arrays."""
        chunks = {}
        if isinstance(getattr(self.rasters[0], "cells", None), da.Array):
            for index, block in self._blocks_of(key, fallbacks=True):
                (height, width), name = self.rasters[index].block, self.rasters[index].cells.name
                chunks[index, *block] = TaskRef((name, block.top // height, block.left // width))
        arguments = TaskRef(self.shared), self.numbers[key], list(chunks), *chunks.values()
        return Task(key, _read_chunks, *arguments)

    def _from_downloads(self, rows: list[list[Any]]) -> list[Task]:
        reader, mask, tasks = TaskRef(self.shared), self.reader.mask, []
        download_of: dict[Block, str] = {}
        for row in rows:
            needs = {
                key: [b for b in self._blocks_of(key, False) if self.rasters[b[0]].is_remote]
                if mask is None or mask.touches(self.reader.tiles[self.numbers[key]])
                else []
                for key in row
            }
            if new := sorted({b for blocks in needs.values() for b in blocks} - download_of.keys()):
                places = [(index, *block) for index, block in new]
                name = f"download-{tokenize(self.name, repr(places))}"
                download_of |= dict.fromkeys(new, name)
                tasks.append(Task(name, _download, reader, places))
            for key, blocks in needs.items():
                downloads = map(TaskRef, sorted({download_of[block] for block in blocks}))
                tasks.append(Task(key, _read_downloads, reader, self.numbers[key], *downloads))
        return tasks


def _as_blocks(places: list[Place]) -> list[Block]:
    return [(index, Window(*window)) for index, *window in places]


def _download(reader: Any, places: list[Place]) -> dict[Place, np.ndarray]:
    return dict(zip(places, reader.blocks.download(_as_blocks(places)), strict=True))


def _read_downloads(reader: TileReader, number: int, *downloads: Any) -> np.ndarray:
    found = ChainMap(*downloads)
    return _read_chunks(reader, number, list(found), *found.values())


def _read_chunks(reader: TileReader, number: int, places: list[Place], *chunks: Any) -> np.ndarray:
    return reader.read(number, dict(zip(_as_blocks(places), chunks, strict=True)))


def lazy_cells(
    name: str,
    resampler: Resampler,
    rasters: list[SourceRaster],
    low_cells: LowCells,
    tiling: Tiling,
    mask: "Burned | None" = None,
) -> da.Array:
    """The resampled cells on `tiling`, NaN outside `mask`, under a name that begins with `name`."""
    # Memory must follow the chunk, so the tasks of a much finer source make smaller tiles.
    step = tiling.chunk
    if resampler.shrink >= 2:
        step = min(step, max(1, int(_SOURCE_CELLS_A_SIDE / resampler.shrink)))
    steps, name = Tiling(tiling.grid, step), f"{name}-{uuid.uuid4().hex}"
    layer = _TileLayer(name, TileReader(resampler, rasters, low_cells, steps, mask), rasters, steps)
    inputs: list[Any] = [getattr(raster, "cells", None) for raster in rasters]
    inputs = [cells for cells in inputs if isinstance(cells, da.Array)]
    graph = HighLevelGraph.from_collections(name, layer, inputs)
    cells = da.Array(graph, name, steps.chunks, meta=np.empty((0, 0), resampler.dtype))
    return cells.rechunk(tiling.chunks)


def eager_cells(
    resampler: Resampler, rasters: list[SourceRaster], low_cells: LowCells, mask: "Burned | None"
) -> np.ndarray:
    """The same at once, for arrays in memory."""
    whole = Tiling(resampler.grid, max(resampler.grid.shape))
    return TileReader(resampler, rasters, low_cells, whole, mask).read(0, {})
