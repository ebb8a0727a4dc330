"""The pass that finds what may be water: exactly level patches, and lowlands at or under 0 m."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from lsscloud.kernels import shores
from lsscloud.kernels.shores import CELLS, CORES, COUNTS, DEEP, DEEP_M, HALO
from lsscloud.tiling.bodies import Bodies, Parts, perimeter
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.rasters import Raster, read_shrunk, shrunk
from lsscloud.tiling.scratch import Record

#: The folder in scratch with each tile's labels.
LABELS = "water-labels"
#: A smaller level patch is never water on its own.
_LEAST_PATCH_M2 = 10_000
#: A bank rises by this gradient, or by a metre from one cell to the next.
_BANK_GRADIENT = 0.05
_NOWHERE = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Survey:
    """The patches and lowlands of a DEM. Counts have a row for each of `shores.COUNTS`."""

    grid: Grid
    patches: Bodies
    patch_counts: np.ndarray
    #: The lowland in which each patch lies, or −1.
    lowland_of: np.ndarray
    lowlands: Bodies
    lowland_counts: np.ndarray
    lowest: np.ndarray
    #: The row-major index of each lowland's first deep cell.
    first_deep: np.ndarray

    @property
    def is_patch(self) -> np.ndarray:
        """Which patches any tiling would have reported."""
        return (self.patch_counts[CORES] > 0) & (self.patch_counts[CELLS] >= _least(self.grid))


def survey(work: Workspace, dem: Raster) -> Survey:
    found = work.each_tile("water-survey", partial(_survey_tile, work, dem))
    patches = Bodies.join(work.tiling, found, "patch-")
    lowlands = Bodies.join(work.tiling, found, "lowland-")
    tables = lowlands.by_tile(np.arange(lowlands.values.size))
    within = [np.append(-1, table)[s["within"]] for table, s in zip(tables, found, strict=True)]
    return Survey(
        work.grid,
        patches,
        patches.reduce(np.add, gather(found, "patch-counts")).T,
        patches.reduce(np.maximum, np.concatenate(within)),
        lowlands,
        lowlands.reduce(np.add, gather(found, "lowland-counts")).T,
        lowlands.reduce(np.minimum, gather(found, "lowest")),
        lowlands.reduce(np.minimum, gather(found, "first_deep")),
    )


def _least(grid: Grid) -> int:
    return int(_LEAST_PATCH_M2 / grid.cell_area_m2)


def _survey_tile(work: Workspace, dem: Raster, tile: Window) -> Record:
    padded = read_shrunk(dem, window := tile.grown(HALO))
    if padded.size == 1 and padded.item() >= DEEP_M:
        summary, labels = _survey_level(work.grid, tile.shape, padded.tobytes())
    else:
        padded = np.full(window.shape, padded) if padded.size == 1 else padded
        summary, labels = _survey_cells(work.grid, tile, padded)
    if labels:
        work.scratch.put(f"{LABELS}/{tile.name}", labels)
    return summary


@lru_cache(maxsize=8)
def _survey_level(grid: Grid, shape: tuple[int, int], height: bytes) -> tuple[Record, Record]:
    """Tiles far out at sea are all alike."""
    tile = Window(0, 0, *shape)
    return _survey_cells(grid, tile, np.full(tile.grown(HALO).shape, np.frombuffer(height, "f4")))


def _survey_cells(grid: Grid, tile: Window, padded: np.ndarray) -> tuple[Record, Record]:
    """A tile's summary, and its labels if it has any."""
    window, core = tile.grown(HALO), np.zeros(padded.shape, bool)
    own, inner = padded[HALO:-HALO, HALO:-HALO], 0
    corner = own[0, 0]
    if min(tile.shape) > 2 and corner == own[-1, -1] and shrunk(own).size == 1:
        # Open sea: only the outermost cells can have anything to report.
        cells = perimeter(window.shape, HALO).astype(np.uint32)
        patches = Parts(
            np.ones((1, 1), np.int32), own[0, :1].copy(), cells, np.array([0, cells.size])
        )
        lowlands = _NO_PARTS if corner > 0 else Parts(patches.labels, _ZERO, cells, patches.starts)
        inner = tile.size - cells.size
    else:
        shores.mark_cores(padded, core)
        patches = Parts.find(padded, HALO, _run_starts(core), _least(grid))
        lowlands, is_low = _NO_PARTS, padded <= 0
        if is_low.any():
            low = np.where(is_low, np.float32(0), np.float32(np.nan))
            lowlands = Parts.find(low, HALO, _run_starts(is_low))

    summary: Record = {}
    elevation = padded.reshape(-1)
    bank_m = min(1.0, _BANK_GRADIENT * min(grid.dx, grid.dy))
    for prefix, parts in (("patch-", patches), ("lowland-", lowlands)):
        counts = np.zeros((parts.values.size, len(COUNTS)), np.int64)
        counts[:, [CELLS, CORES, DEEP]] = inner, inner, inner * (corner < DEEP_M)
        shores.survey(
            elevation, core.ravel(), window.width, bank_m, parts.cells, parts.starts, counts
        )
        summary |= parts.summary(prefix) | {f"{prefix}counts": counts}
    labels = {"patches": patches.labels, "lowlands": lowlands.labels}

    rows, columns = np.divmod(patches.cells[patches.starts[:-1]], window.width)
    within = np.broadcast_to(lowlands.labels, tile.shape)[rows - HALO, columns - HALO]
    heights, firsts = elevation[lowlands.cells], lowlands.starts[:-1]
    deep = np.minimum.reduceat(lowlands.cells | (heights >= DEEP_M) * np.uint32(2**31), firsts)
    rows, columns = np.divmod(deep.astype(np.int64), window.width)
    places = (rows + window.top) * grid.width + columns + window.left
    summary |= {
        "within": within.astype(np.int32),
        "lowest": np.minimum.reduceat(heights, firsts),
        "first_deep": np.where(deep < 2**31, places, _NOWHERE),
    }
    return summary, labels if patches.values.size or lowlands.values.size else {}


def _run_starts(marked: np.ndarray) -> np.ndarray:
    """The first marked cell of each run, which is seed enough."""
    return np.flatnonzero(marked.ravel()[1:] > marked.ravel()[:-1]) + 1


_ZERO = np.zeros(1, np.float32)
_NO_PARTS = Parts(
    np.zeros((1, 1), np.int32), _ZERO[:0], np.zeros(0, np.uint32), np.zeros(1, np.int64)
)
