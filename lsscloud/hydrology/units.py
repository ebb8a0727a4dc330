"""Slope units: every cell on land lies in exactly one."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from lsscloud.hydrology.links import Links, Patches, read_regions, trace_links
from lsscloud.hydrology.routing import Flow
from lsscloud.kernels.directions import offsets
from lsscloud.kernels.drainage import INDEX
from lsscloud.kernels.grouping import starts_of
from lsscloud.kernels.links import join_slivers
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.scratch import Record, Scratch

#: A unit under this share of the stream area joins a neighbour.
SLIVER_SHARE = 0.1
#: The weight of a shared side, for each bit, outweighs any number of shared corners.
_BORDER_WEIGHTS = np.array([2**20, 1] * 4)


@dataclass(frozen=True)
class SlopeUnits:
    """The unit id of each cell, 0 where it has none, and the ids that occur, ascending."""

    raster: Raster
    ids: np.ndarray

    def read(self, window: Window) -> np.ndarray:
        return self.raster.read(window)


def catchments(work: Workspace, flow: Flow, links: Links | None = None) -> SlopeUnits:
    """The catchments of stream links, numbered in the row-major order of their outlets."""
    links = links or trace_links(work, flow, flow.stream_cells)
    return from_regions(
        work, flow, links.patches, np.arange(links.size.size, dtype=np.int32), links.size
    )


def from_regions(
    work: Workspace, flow: Flow, patches: Patches, region: np.ndarray, sizes: np.ndarray
) -> SlopeUnits:
    """Units from the `region` of each patch and the regions' `sizes`, once slivers have joined."""
    least = math.ceil(SLIVER_SHARE * flow.stream_cells)
    signed = np.where((sizes < least)[region], -region, region)
    task = partial(_sliver_borders, work.scratch, patches.name)
    borders = work.each_tile("find-slivers", task, patches.regions(signed))

    # Sorted by both regions, so that ties fall the same way however tiles cut a border.
    pairs = gather(borders, "pairs")
    order = np.argsort(pairs)
    starts = starts_of(np.bincount(pairs >> 32, minlength=sizes.size))
    parent = np.arange(sizes.size, dtype=INDEX)
    neighbours, weights = pairs[order].astype(INDEX), gather(borders, "weights")[order]
    join_slivers(starts, neighbours, weights, sizes.copy(), least, parent)

    kept = (parent == np.arange(sizes.size)) & (sizes > 0)
    ids = np.cumsum(kept, dtype=np.int32)[parent]
    raster = patches.paint(work.raster("units", np.int32, 0, rim=1), ids[region])
    return SlopeUnits(raster, np.arange(1, kept.sum() + 1, dtype=np.int32))


def _sliver_borders(scratch: Scratch, name: str, tile: Window, table: np.ndarray) -> Record:
    """The regions that each sliver touches, and by how much. Slivers are negative in `table`."""
    regions = read_regions(scratch, name, tile, table)
    in_sliver = regions < 0
    in_sliver[[0, -1]] = in_sliver[:, [0, -1]] = False
    cells, regions = np.flatnonzero(in_sliver), regions.ravel()
    own = -regions[cells, None].astype(np.int64)
    others = np.abs(regions[cells[:, None] + offsets(tile.width + 2)])
    touching = (others != own) & (others != 0)
    pairs, index = np.unique((own << 32 | others)[touching], return_inverse=True)
    weights = np.broadcast_to(_BORDER_WEIGHTS, touching.shape)[touching]
    return {"pairs": pairs, "weights": np.bincount(index, weights, pairs.size).astype(np.int64)}
