"""Lazy arrays whose tiles need the cells around them, for a halo of any width."""

import operator
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.memory import prepare_worker
from lsscloud.tiling.rasters import Raster, paste


@dataclass(frozen=True)
class LoadedTiles:
    """A raster of some tiles, with NaN beyond them."""

    pieces: list[tuple[Window, np.ndarray]]

    def read(self, window: Window) -> np.ndarray:
        return paste(window, self.pieces, np.float32, np.nan)


class Surroundings:
    """A float32 `source` that a task on any tile can read, with up to `halo` cells around it."""

    def __init__(self, tiling: Tiling, source: np.ndarray | da.Array | Raster, halo: int) -> None:
        tiling = tiling.whole
        self._tiling, self._name = tiling, f"surroundings-{uuid.uuid4().hex}"
        self._indices = dict(zip(tiling.tiles, np.ndindex(tiling.shape), strict=True))
        needs = [source.rechunk(tiling.chunks)] if isinstance(source, da.Array) else []
        tasks: list[Any] = []
        for tile, index in self._indices.items():
            key = (self._name, *index)
            if isinstance(source, da.Array):
                near = list(tiling.touching(tile.grown(halo)))
                blocks = (TaskRef((needs[0].name, *self._indices[other])) for other in near)
                tasks.append(Task(key, partial(_loaded, near), *blocks))
            elif isinstance(source, np.ndarray):
                part = tile.grown(halo).overlap(tiling.grid.window)
                tasks.append(DataNode(key, LoadedTiles([(part, source[part.slices])])))
            else:
                tasks.append(DataNode(key, source))
        self._graph = HighLevelGraph.from_collections(self._name, _by_key(tasks), needs)

    def map(
        self, function: Callable[[Window, Raster], list[np.ndarray]], names: Sequence[str]
    ) -> list[da.Array]:
        """One lazy array for each of the float32 planes that ``function(tile, source)`` returns."""
        token = uuid.uuid4().hex
        shared = f"variables-{token}"
        tasks = [
            Task((shared, *index), partial(_apply, function, tile), TaskRef((self._name, *index)))
            for tile, index in self._indices.items()
        ]
        graph = _stacked(self._graph, self._name, shared, tasks)
        arrays = []
        for plane, name in enumerate(f"{name}-{token}" for name in names):
            picks = [
                Task((name, *index), operator.itemgetter(plane), TaskRef((shared, *index)))
                for index in self._indices.values()
            ]
            layers, meta = _stacked(graph, shared, name, picks), np.empty((0, 0), np.float32)
            arrays.append(da.Array(layers, name, self._tiling.chunks, meta=meta))
        return arrays


def _apply(function: Callable[[Window, Raster], Any], tile: Window, source: Raster) -> Any:
    prepare_worker()
    return function(tile, source)


def _loaded(tiles: list[Window], *blocks: np.ndarray) -> LoadedTiles:
    return LoadedTiles(list(zip(tiles, blocks, strict=True)))


def _by_key(tasks: list[Any]) -> dict[Any, Any]:
    return {task.key: task for task in tasks}


def _stacked(graph: HighLevelGraph, below: str, name: str, tasks: list[Task]) -> HighLevelGraph:
    return HighLevelGraph(
        {**graph.layers, name: _by_key(tasks)}, {**graph.dependencies, name: {below}}
    )
