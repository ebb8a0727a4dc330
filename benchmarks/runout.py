"""The speed of runout beside Flow-Py, and how it grows. `runout_skill` says how to install that."""

import os
import tempfile
import time

import dask
import numpy as np

from benchmarks.runout_skill import trials
from benchmarks.timing import Row, best_of
from lsscloud.hydrology.runout.producer import Runout
from lsscloud.layers.protocol import Site
from lsscloud.options.runout import RunoutOptions
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.scratch import StoredScratch

#: The larger size of `scaling`. 480 M cells need some GB of scratch.
LARGE_CELLS = int(float(os.environ.get("RUNOUT_CELLS", "48e6")))


def mirrored(cells: np.ndarray, window: Window) -> np.ndarray:
    """A window of `cells` as they go on for ever, back and forth."""
    rows, columns = (
        np.minimum(at := np.arange(part.start, part.stop) % (2 * size), 2 * size - 1 - at)
        for part, size in zip(window.slices, cells.shape, strict=True)
    )
    return cells[np.ix_(rows, columns)]


def seconds(grid: Grid, heights: np.ndarray, scores: np.ndarray, runs: int) -> float:
    """From elevation and scores in stored scratch to runout in it, as in a map."""
    runout = Runout("pretrained", "scores", RunoutOptions())
    with tempfile.TemporaryDirectory() as folder:
        work = Workspace(Tiling.of(grid), StoredScratch(f"{folder}/inputs"))
        needed: dict[str, Raster] = {"water": work.only([]).raster("water", np.uint8, 0)}
        for name, cells in (("elevation", heights), ("scores", scores)):
            needed[name] = raster = work.raster(name, np.float32, np.nan, runout.needs(grid)[name])
            for tile in work.tiling.tiles:
                raster.write(tile, mirrored(cells, tile))

        def job() -> None:
            fresh = Workspace(work.tiling, StoredScratch(tempfile.mkdtemp(dir=folder)))
            runout.produce(Site(fresh, needed, {}))

        return best_of(job, runs)


def beside_flow_py():
    balakot = trials()[0]
    with dask.config.set(num_workers=1):
        ours = seconds(balakot.region.grid, balakot.region.dem.values, balakot.scores, 5)
    trials()[3].flow_py()  # a small region, to compile it
    start = time.perf_counter()
    balakot.flow_py()
    return Row("Runout on Balakot, one thread", ours, "Flow-Py", time.perf_counter() - start, 100)


def scaling():
    balakot, times = trials()[0], []
    for cells, runs in ((LARGE_CELLS / 10, 2), (LARGE_CELLS, 1)):
        side = round(cells**0.5)
        grid = Grid("", 0, 0, balakot.region.grid.dx, balakot.region.grid.dy, side, side)
        times.append(seconds(grid, balakot.region.dem.values, balakot.scores, runs))
    job = f"Runout on Balakot mirrored to {LARGE_CELLS / 1e6:.0f} M cells"
    return Row(job, times[1], "Ten times a tenth of it", 10 * times[0], 0.8)


JOBS = [beside_flow_py, scaling]
