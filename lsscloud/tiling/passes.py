"""Passes: one Dask task for each tile, with a small summary coming back from each.

An algorithm that no halo can make exact alternates passes with global solves on their summaries.
Rasters stay in scratch. A task's summary is stored last, so it also marks the task as done, and a
run that starts again on the same scratch repeats only what is missing.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any

import dask.array as da
import numpy as np

from lsscloud.errors import ScratchError
from lsscloud.options.computing import ComputeOptions
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.progress import stage
from lsscloud.tiling.rasters import ArrayRaster, Raster, ScratchRaster, shrunk
from lsscloud.tiling.scheduling import compute
from lsscloud.tiling.scratch import MemoryScratch, Record, Scratch, StoredScratch

#: The folder in scratch with the summary of every finished task.
DONE = "done"

Job = Callable[..., Record | None]


@dataclass(frozen=True)
class Workspace:
    """A tiling and the scratch store that its passes share."""

    tiling: Tiling
    scratch: Scratch
    _spent: list[str] = field(default_factory=list, compare=False, repr=False)

    @property
    def grid(self) -> Grid:
        return self.tiling.grid

    @property
    def whole(self) -> "Workspace":
        """The workspace with every tile, for what also lies off the land, such as a road."""
        return replace(self, tiling=self.tiling.whole)

    def only(self, tiles: Iterable[Window]) -> "Workspace":
        """The workspace whose passes and rasters know only `tiles`."""
        return replace(self, tiling=self.tiling.only(tiles))

    def around(self, raster: Raster) -> "Workspace":
        """The workspace narrowed to the tiles in which an ingested `raster` holds anything."""
        return replace(self, tiling=raster.tiling) if isinstance(raster, ScratchRaster) else self

    def raster(self, name: str, dtype: Any, fill: float, rim: int = 0) -> ScratchRaster:
        """A raster for a pass to write. `rim` is the halo that later passes will want."""
        return ScratchRaster(self.scratch, self.tiling, name, dtype, fill, rim)

    def each_tile(self, name: str, task: Job, *per_tile: Any, again: bool = False) -> list[Record]:
        """Run ``task(tile, *arguments)`` on every tile, and return the summaries in tile order.

        Each of `per_tile` is an iterable with one argument for each tile. Bind what all tiles
        share with `functools.partial`. With `again`, tiles that an earlier run did are repeated.
        """
        if again:
            self.scratch.discard(f"{DONE}/{name}")
        rows = zip(self.tiling.tiles, *per_tile, strict=True)
        return list(self.run(name, {row[0].name: partial(task, *row) for row in rows}).values())

    def run(
        self, name: str, jobs: Mapping[str, Job], blocks: da.Array | None = None
    ) -> dict[str, Record]:
        """Run the `jobs` of the pass `name` that are not done, and return all their summaries.

        With `blocks`, a Dask array on this tiling, each job in turn receives its tile's block.
        """
        folder = f"{DONE}/{name}"
        stored = self.scratch.keys(folder)
        summaries = {}
        for label in jobs:
            if f"{folder}/{label}" in stored:
                with suppress(ScratchError):  # cut short by a kill: the job runs again
                    summaries[label] = self.scratch.get(f"{folder}/{label}")

        steps = {}
        numbers = range(len(jobs)) if blocks is None else map(self.tiling.number, self.tiling.tiles)
        for index, (label, job) in zip(numbers, jobs.items(), strict=True):
            if label not in summaries:
                key, spent = f"{folder}/{label}", self._spent.copy()
                steps[index] = partial(_run_and_record, job, self.scratch, key, spent)
                self._spent.clear()
        with stage(name, len(jobs), len(summaries)) as advance:
            results = compute(name, steps, blocks, advance)
        summaries.update(
            zip([label for label in jobs if label not in summaries], results, strict=True)
        )
        return {label: summaries[label] for label in jobs}

    def discard(self, *folders: str) -> None:
        """Free scratch that no later pass reads. The next task does it, so that no worker waits."""
        self._spent.extend(folders)

    def ingest(self, name: str, array: np.ndarray | da.Array, fill: float, rim: int = 0) -> Raster:
        """Compute `array` once, so that passes can read windows of it.

        A tile that holds only `fill` is left out of the raster's tiling.
        """
        if isinstance(array, np.ndarray) and isinstance(self.scratch, MemoryScratch):
            return ArrayRaster(array, fill)
        raster, tiles = self.raster(name, array.dtype, fill, rim), self.tiling.tiles
        if isinstance(array, np.ndarray):
            blocks = (array[tile.slices] for tile in tiles)
            found = self.each_tile(f"read-{name}", partial(_keep, raster), blocks)
        else:
            jobs = {tile.name: partial(_keep, raster, tile) for tile in tiles}
            found = list(self.run(f"read-{name}", jobs, array.rechunk(self.tiling.chunks)).values())
        # With nothing at all, one tile goes through the passes, so that none needs a special case.
        kept = list(compress(tiles, found)) or tiles[:1]
        if not any(found):
            raster.write(kept[0], np.full((1, 1), fill))
        zeros = list(compress(tiles, ("zero" in summary for summary in found)))
        narrowed = self.tiling.only
        return replace(raster, tiling=narrowed(kept), zeros=narrowed(zeros) if zeros else None)


@contextmanager
def workspace(grid: Grid, options: ComputeOptions, in_memory: bool = False) -> Iterator[Workspace]:
    """A workspace for one call, whose scratch lasts as long as anything refers to it.

    `in_memory` says that the input is in memory already, so that its products may be too.
    """
    with cluster.computing(options):
        scratch: Scratch
        if in_memory and not options.scratch and cluster.shares_memory():
            scratch = MemoryScratch()
        else:
            scratch = StoredScratch.temporary(options.scratch)
            cluster.check_workers(scratch)
        yield Workspace(Tiling.of(grid, options.chunk), scratch)


def gather(summaries: list[Record], name: str) -> np.ndarray:
    """One array of every summary, end to end."""
    return np.concatenate([summary[name] for summary in summaries])


def _keep(raster: ScratchRaster, tile: Window, cells: np.ndarray) -> Record:
    """Store a tile unless it is all 0 or blank. The summary is empty if it is blank."""
    cells = shrunk(cells)
    if cells.size == 1 and np.array_equal(cells.ravel(), [raster.fill], equal_nan=True):
        return {}
    if cells.size == 1 and not any(cells.tobytes()):
        return {"zero": np.ones(1, bool)}
    raster.write(tile, cells)
    return {"stored": np.ones(1, bool)}


def _run_and_record(
    job: Job, scratch: Scratch, key: str, spent: list[str], *inputs: np.ndarray
) -> Record:
    for folder in spent:
        scratch.discard(folder)
    summary = job(*inputs) or {}
    scratch.put(key, summary)
    return summary
