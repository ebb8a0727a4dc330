"""A resampled source as a Dask array.

A chunk of a mosaic that several tiles need is a task of its own, so Dask sees to it that each block
of a file is fetched and decoded once, however the tiles fall to workers.
"""

import uuid
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import DataNode, Task, TaskRef

from lsscloud.dem.arrays import SourceArray
from lsscloud.dem.chunks import LOCAL_SIDE, Chunks
from lsscloud.dem.decoding import LowCells
from lsscloud.dem.mosaics import Mosaic, Placed, relative
from lsscloud.dem.resampling import Resampler
from lsscloud.dem.source_rasters import SourceRaster
from lsscloud.dem.stacking import stacked
from lsscloud.storage.fetching import concurrently
from lsscloud.storage.identity import Inputs
from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.rasters import paste

if TYPE_CHECKING:
    from lsscloud.tiling.burning import Burned

#: An index and a window as plain numbers, which is all that Dask keeps of a named tuple.
Place = tuple[int, ...]


class TileReader:
    """What the tasks share. A worker gets one copy."""

    def __init__(
        self,
        resampler: Resampler,
        rasters: list[SourceRaster],
        low_cells: LowCells,
        mask: "Burned | None",
        count: int = 1,
    ) -> None:
        self.resampler, self.low_cells, self.mask, self.count = resampler, low_cells, mask, count
        #: The cells of Dask arrays come to each task as arguments.
        self.rasters = [None if _is_lazy(raster) else raster for raster in rasters]
        self._done: set[Window] = set()

    def chunk(
        self, mosaic: Mosaic, window: Window, given: list[tuple[Placed, np.ndarray]]
    ) -> np.ndarray:
        """A window of a mosaic, from `given` parts of its rasters and whatever else it needs."""

        def load(raster: Placed, part: Window) -> np.ndarray:
            index, place = raster
            for extent, cells in (held := at_hand[index]):
                if extent.overlap(part) == part:
                    return cells[part.within(extent)]
            if (source := self.rasters[index]) is None:
                return paste(part, held, mosaic.dtype, np.nan)
            return source.read(relative(part, place))

        def fetch(raster: Placed) -> None:
            part = window.overlap(raster[1])
            at_hand[raster[0]].append((part, load(raster, part)))

        at_hand: dict[int, list[tuple[Window, np.ndarray]]] = defaultdict(list)
        for (index, extent), cells in given:
            at_hand[index].append((extent, cells.reshape(extent.shape)))
        if not given and getattr(self.rasters[0], "is_remote", False):
            concurrently(fetch, mosaic.first_choices(window)[0])
        return mosaic.read(window, load)

    def tile(self, tile: Window, chunks: list[tuple[Placed, Any]]) -> np.ndarray:
        """One tile, from the chunks of mosaics under it. It reads those without cells itself."""

        def load(mosaic: Mosaic, window: Window) -> np.ndarray:
            rank = self.resampler.mosaics.index(mosaic)
            own = [
                (at, cells) for (of, at), cells in chunks if of == rank and at.overlap(window).size
            ]
            is_covered = sum(at.overlap(window).size for at, _ in own) == window.size
            if self.rasters[0] and (not is_covered or all(cells is None for _, cells in own)):
                return self.chunk(mosaic, window, [])
            for number, (at, cells) in enumerate(own):
                if cells is None:
                    own[number] = at.overlap(window), self.chunk(mosaic, at.overlap(window), [])
            return paste(window, own, mosaic.dtype, np.nan)

        cells = self.resampler.read(tile, load)
        if self.mask is not None:
            cells = np.where(self.mask.read(tile), cells, np.float32("nan"))
        self._done.add(tile)
        if len(self._done) == self.count:
            self._done = set()
            self.low_cells.report()
        return cells


def lazy_cells(
    name: str,
    resampler: Resampler,
    rasters: list[SourceRaster],
    low_cells: LowCells,
    tiling: Tiling,
    mask: "Burned | None" = None,
    inputs: Inputs | None = None,
) -> da.Array:
    """The resampled cells on `tiling`, NaN outside `mask`, under a name that begins with `name`."""
    # Memory must follow the chunk, so the tasks of a much finer source make smaller tiles.
    step = tiling.chunk
    if resampler.shrink >= 2:
        step = min(step, max(1, int(LOCAL_SIDE / resampler.shrink)))
    steps, name = Tiling(tiling.grid, step), f"{name}-{uuid.uuid4().hex}"
    tiles = [tile for tile in steps.tiles if mask is None or mask.touches(tile.grown(1))]
    needs = {tile: dict(resampler.needs(tile)) for tile in tiles}
    reader, graph = TaskRef(f"reader-{name}"), dict[Any, Any]()
    under: dict[Window, dict[Place, TaskRef | None]] = defaultdict(dict)
    for rank, mosaic in enumerate(resampler.mosaics):
        if not (windows := {tile: own[mosaic] for tile, own in needs.items() if mosaic in own}):
            continue
        chunks = Chunks.of(mosaic, rasters, list(windows.values()))
        wanted = {tile: chunks.under(window) for tile, window in windows.items()}
        users = Counter(at for each in wanted.values() for at in each)
        items, stacks = stacked(mosaic, rasters, chunks, list(users))
        graph |= stacks
        shared = {}
        for at, count in users.items():
            window, key = chunks.window(at), (f"chunk-{name}", rank, *at)
            parts = items[at] or _array_parts(mosaic, rasters, window)
            is_in_files = mosaic.touching(window) and not isinstance(rasters[0], SourceArray)
            if parts or (count > 1 and is_in_files):
                places = [(index, *extent) for index, extent in parts]
                refs = map(TaskRef, parts.values())
                graph[key] = Task(key, _chunk, reader, (rank, *window), places, *refs)
                shared[at] = TaskRef(key)
        for tile, each in wanted.items():
            under[tile] |= {(rank, *chunks.window(at)): shared.get(at) for at in each}

    for index, tile in zip(np.ndindex(steps.shape), steps.tiles, strict=True):
        own, last = under.get(tile), (name, *index)
        if own is None:
            graph[last] = Task(last, np.full, tile.shape, np.nan, resampler.dtype)
        else:
            graph[last] = Task(last, _tile, reader, tuple(tile), list(own), *own.values())
    graph[reader.key] = DataNode(
        reader.key, TileReader(resampler, rasters, low_cells, mask, len(under))
    )
    graph[f"inputs-{name}"] = DataNode(f"inputs-{name}", inputs)
    arrays = [raster.cells for raster in rasters if _is_lazy(raster)]  # type: ignore[attr-defined]
    layers = HighLevelGraph.from_collections(name, graph, arrays)
    cells = da.Array(layers, name, steps.chunks, meta=np.empty((0, 0), resampler.dtype))
    return cells.rechunk(tiling.chunks)


def eager_cells(
    resampler: Resampler, rasters: list[SourceRaster], low_cells: LowCells, mask: "Burned | None"
) -> np.ndarray:
    """The same at once, for arrays in memory."""
    return TileReader(resampler, rasters, low_cells, mask).tile(resampler.grid.window, [])


def inputs_behind(cells: Any) -> list[Inputs]:
    """The identities of the files that `lazy_cells`, or anything made of them, will read."""
    layers = cells.dask.layers.items() if isinstance(cells, da.Array) else ()
    nodes = (
        layer.get(f"inputs-{name}")
        for name, layer in layers
        if isinstance(layer, MaterializedLayer)
    )
    return [node.value for node in nodes if node is not None and node.value]


def _array_parts(mosaic: Mosaic, rasters: list[Any], window: Window) -> dict[Placed, Any]:
    """The key of each chunk of a Dask array that a window of their mosaic touches."""
    return {
        (index, Window(place.top + block.top, place.left + block.left, *block.shape)): key
        for index, place in (mosaic.touching(window) if _is_lazy(rasters[0]) else ())
        for block, key in rasters[index].keys_under(relative(window.overlap(place), place))
    }


def _is_lazy(raster: SourceRaster) -> bool:
    return isinstance(getattr(raster, "cells", None), da.Array)


def _placed(places: list[Place], arrays: tuple[Any, ...]) -> list[tuple[Placed, Any]]:
    pairs = zip(places, arrays, strict=True)
    return [((index, Window(*window)), cells) for (index, *window), cells in pairs]


def _chunk(reader: Any, place: Place, places: list[Place], *parts: Any) -> np.ndarray:
    mosaic = reader.resampler.mosaics[place[0]]
    return reader.chunk(mosaic, Window(*place[1:]), _placed(places, parts))


def _tile(reader: Any, tile: Place, places: list[Place], *chunks: Any) -> np.ndarray:
    return reader.tile(Window(*tile), _placed(places, chunks))
