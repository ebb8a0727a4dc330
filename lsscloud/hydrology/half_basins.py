"""Half-basin slope units (after Alvioli et al. 2016, r.slopeunits).

The catchment of each stream link is split into its left bank, right bank and head. A unit that
faces too many ways is split again in the same manner along smaller streams. All of this is decided
on the links of the smallest streams, so the cells are visited only once.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from lsscloud.hydrology.links import Links, Patches, ends_of_links, trace_links
from lsscloud.hydrology.routing import Flow
from lsscloud.hydrology.units import SlopeUnits, from_regions
from lsscloud.kernels import links as kernels
from lsscloud.kernels.directions import OUTLET, downstream, offsets
from lsscloud.kernels.drainage import INDEX, accumulate, find_roots, take, upstream_first
from lsscloud.kernels.links import HEAD, LEFT, UPSTREAM
from lsscloud.tiling import seams
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.scratch import Record

#: A unit is split while the circular variance of its aspect is above this.
VARIANCE_LIMIT = 0.25
#: The stream area is divided by each of these in turn.
_REFINEMENTS = (1, 2, 4)
#: Smaller streams than this follow the grid more than the terrain.
_LEAST_CELLS = 10
_BANKS = 4


def half_basins(work: Workspace, flow: Flow) -> SlopeUnits:
    """Hillslopes between ridge and stream, refined until they face one way."""
    return from_regions(work, flow, *_regions(work, flow))


def _regions(work: Workspace, flow: Flow) -> tuple[Patches, np.ndarray, np.ndarray]:
    """The patches, the half-basin of each, and the half-basins' sizes."""
    floor = min(_LEAST_CELLS, flow.stream_cells)
    thresholds = [max(flow.stream_cells // divisor, floor) for divisor in _REFINEMENTS]
    links = trace_links(work, flow, thresholds[-1])
    patches, sums, entry = _split_banks(work, flow, links, thresholds[-1])

    area = np.stack([links.size, links.size], axis=1)
    accumulate(links.down, upstream_first(links.down), area)
    present = np.flatnonzero(sums[:, 3])
    link, bank, sums = present // _BANKS, present % _BANKS, sums[present].T.astype(float, order="C")
    unit = _half_basin(links.down, area[:, 0] >= thresholds[0], entry, link, bank)
    for threshold, finer in pairwise(thresholds):
        east, north, length, size = (np.bincount(unit, values) for values in sums)
        mixed = np.hypot(east, north) < (1 - VARIANCE_LIMIT) * length
        split = np.flatnonzero((mixed & (size >= threshold))[unit])
        parts = _half_basin(links.down, area[:, 0] >= finer, entry, link[split], bank[split])
        unit[split] = size.size + np.unique(unit[split] << 33 | parts, return_inverse=True)[1]

    # Numbered by their first patches, units run from north to south as the links do.
    first = np.full(unit.max(initial=0) + 1, unit.size)
    np.minimum.at(first, unit, np.arange(unit.size))
    region = np.zeros(_BANKS * links.size.size, np.int64)
    region[present] = np.cumsum(first[unit] == np.arange(unit.size))[first[unit]]
    sizes = np.bincount(region[present], sums[3], minlength=1).astype(np.int64)
    return patches, region, sizes


def _half_basin(
    down: np.ndarray, is_stream: np.ndarray, entry: np.ndarray, link: np.ndarray, bank: np.ndarray
) -> np.ndarray:
    """The half-basin of each patch when only the links in `is_stream` count as streams."""
    itself = np.arange(down.size, dtype=INDEX)
    feeders = np.bincount(down[is_stream & (down != itself)], minlength=down.size)
    whole_link = np.where(is_stream & (feeders[down] == 1), down, itself)
    last_gully = np.where(is_stream[down], itself, down)
    find_roots(whole_link)
    find_roots(last_gully)
    gully = last_gully[link]
    met = np.where(is_stream[link], link, down[gully])
    gully_bank = np.where(feeders[met] > 0, entry[gully], HEAD)
    return _BANKS * whole_link[met].astype(np.int64) + np.where(is_stream[link], bank, gully_bank)


def _split_banks(
    work: Workspace, flow: Flow, links: Links, threshold: int
) -> tuple[Patches, np.ndarray, np.ndarray]:
    """A patch for each bank of each link, its sums, and the bank on which each link joins."""
    task = partial(_label_banks, work, flow, links.patches.name, threshold)
    found = work.each_tile("split-banks", task)
    roots = seams.drainage(work.tiling, found)
    find_roots(roots)
    seam_bank = seams.join(work.tiling, found, "bank")[roots]

    tables, sums = [], np.zeros((_BANKS * links.size.size, 4), np.int64)
    for tile, link_of, summary in zip(work.tiling.tiles, links.patches.tables, found, strict=True):
        banks = np.tile(np.arange(_BANKS, dtype=INDEX), (link_of.size, 1))
        nodes = seams.ring(work.tiling, tile).nodes
        banks[1 : 1 + nodes.size, UPSTREAM] = seam_bank[nodes]
        tables.append(((_BANKS * link_of[:, None] + banks) * (link_of[:, None] > 0)).ravel())
        np.add.at(sums, tables[-1][summary["labels"]], summary["sums"])
    sums[0] = 0
    entry = gather(found, "entry")[np.argsort(gather(found, "last_cells"))]
    return Patches(work, "banks", tables), sums, np.insert(entry, 0, HEAD)


def _label_banks(work: Workspace, flow: Flow, name: str, threshold: int, tile: Window) -> Record:
    direction, cells = flow.direction.read(tile.grown(2)), flow.cells.read(tile.grown(2))
    stream = cells >= threshold
    stream[[0, -1]] = stream[:, [0, -1]] = False
    bank = np.where(direction == OUTLET, INDEX(HEAD), INDEX(UPSTREAM))
    arrays = direction.ravel(), cells.ravel(), offsets(tile.width + 4), threshold, bank.ravel()
    kernels.mark_banks(np.flatnonzero(stream), *arrays)
    rows, columns = ends_of_links(direction, cells, threshold)
    entry = bank[rows + 2, columns + 2]

    bank[stream] = LEFT
    own = bank[2:-2, 2:-2]
    roots = downstream(np.where(own == UPSTREAM, direction[2:-2, 2:-2], np.uint8(OUTLET)))
    find_roots(roots)
    banks = take(np.pad(own, 1, constant_values=UPSTREAM).ravel(), roots)
    labels = work.scratch.get(f"{name}/{tile.name}")["labels"]
    labels = _BANKS * labels + banks.reshape(labels.shape)
    work.scratch.put(f"banks/{tile.name}", {"labels": labels})

    sums, sizes = np.zeros((labels.max() + 1, 3), np.int64), np.zeros(labels.max() + 1, np.int64)
    elevation = flow.slope.elevation.read(tile.grown(1))
    kernels.sum_aspects(elevation, labels, float(work.grid.dx), float(work.grid.dy), sums)
    kernels.count_labels(labels, sizes)
    return {
        "labels": np.flatnonzero(sizes),
        "sums": np.column_stack([sums, sizes])[sizes > 0],
        "next": seams.next_nodes(work.tiling, tile, roots),
        "bank": banks[seams.perimeter(work.tiling, tile).cells],
        "entry": entry,
        "last_cells": (rows + tile.top) * work.grid.width + columns + tile.left,
    }
