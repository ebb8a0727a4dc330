"""Half-basin slope units (after Alvioli et al. 2016, r.slopeunits).

The catchment of each stream link is split into its left bank, right bank and head. A unit that
faces too many ways is split again in the same manner along smaller streams. All of this is decided
on the links of the smallest streams, so the cells are visited only once.
"""

from functools import partial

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
    streams, down = _streams(links, thresholds), links.down
    patches, is_present, sums, entry = _split_banks(work, flow, links, thresholds[-1])
    del links  # there are millions, so whatever has served goes at once
    present = np.flatnonzero(is_present).astype(INDEX)

    unit = _ranks(_half_basin(down, streams[0], entry, present))
    for threshold, finer in zip(thresholds, streams[1:], strict=False):
        east, north, length, size = (np.bincount(unit, values) for values in sums)
        mixed = np.hypot(east, north) < (1 - VARIANCE_LIMIT) * length
        split = (mixed & (size >= threshold))[unit]
        pairs = unit[split].astype(np.uint64) << 32
        pairs |= _half_basin(down, finer, entry, present[split])
        order = np.argsort(pairs)
        pairs.sort()
        renamed = np.empty(order.size, INDEX)
        renamed[order] = np.cumsum(np.append(True, pairs[1:] != pairs[:-1]), dtype=INDEX)
        unit[split] = size.size + renamed
        del pairs, order

    # Numbered by their first patches, units run from north to south as the links do.
    first = np.full(unit.max(initial=0) + 1, unit.size, INDEX)
    np.minimum.at(first, unit, np.arange(unit.size, dtype=INDEX))
    region = np.zeros(is_present.size, np.int32)
    region[is_present] = unit = _ranks(first[unit]) + 1
    return patches, region, np.bincount(unit, sums[3], minlength=1).astype(np.int64)


def _streams(links: Links, thresholds: list[int]) -> list[np.ndarray]:
    """For each threshold, which links drain at least that many cells."""
    area = np.stack([links.size, links.size], axis=1)
    accumulate(links.onward, upstream_first(links.onward), area)
    return [area[:, 0] >= threshold for threshold in thresholds]


def _ranks(values: np.ndarray) -> np.ndarray:
    """The place of each of `values` among the distinct ones, without sorting."""
    occurs = np.zeros(values.max(initial=0) + 1, bool)
    occurs[values] = True
    return take(np.cumsum(occurs, dtype=INDEX), values) - INDEX(1)


def _half_basin(
    down: np.ndarray, is_stream: np.ndarray, entry: np.ndarray, patches: np.ndarray
) -> np.ndarray:
    """The half-basin of each patch when only the links in `is_stream` count as streams."""
    itself = np.arange(down.size, dtype=INDEX)
    feeders = np.bincount(down[is_stream & (down != itself)], minlength=down.size).astype(np.uint8)
    whole_link = np.where(is_stream & (feeders[down] == 1), down, itself)
    last_gully = np.where(is_stream[down], itself, down)
    find_roots(whole_link)
    find_roots(last_gully)
    met = np.where(is_stream, itself, take(down, last_gully))
    gully_bank = np.where(feeders[met] > 0, entry[last_gully], np.uint8(HEAD))
    link, bank = np.divmod(patches, INDEX(_BANKS))
    return _BANKS * take(whole_link[met], link) + np.where(is_stream[link], bank, gully_bank[link])


def _split_banks(
    work: Workspace, flow: Flow, links: Links, threshold: int
) -> tuple[Patches, np.ndarray, np.ndarray, np.ndarray]:
    """A patch for each bank of each link, which have cells, their sums, and each link's entry.

    The entry is the bank on which a link joins the next.
    """
    task = partial(_label_banks, work, flow, links.patches.name, threshold)
    found = work.each_tile("split-banks", task)
    roots = seams.drainage(work.tiling, found)
    find_roots(roots)
    seam_bank = seams.join(work.tiling, found, "bank")[roots]
    entry = gather(found, "entry").astype(np.uint8)[np.argsort(gather(found, "last_cells"))]
    tables, is_present = [], np.zeros(_BANKS * links.size.size, bool)
    for tile, link_of, summary in zip(work.tiling.tiles, links.patches.tables, found, strict=True):
        banks = np.tile(np.arange(_BANKS, dtype=INDEX), (link_of.size, 1))
        nodes = seams.ring(work.tiling, tile).nodes
        banks[1 : 1 + nodes.size, UPSTREAM] = seam_bank[nodes]
        tables.append(((_BANKS * link_of[:, None] + banks) * (link_of[:, None] > 0)).ravel())
        is_present[tables[-1][summary["labels"]]] = True
    is_present[0] = False
    # Place 0 takes what has no land. The sums are whole numbers, which a float adds exactly.
    place = np.cumsum(is_present, dtype=INDEX)
    sums = np.zeros((4, place[-1] + 1))
    for table in reversed(tables):
        summary = found.pop()
        own = place[table[summary["labels"]]]
        for total, part in zip(sums, summary["sums"].T.astype(float), strict=True):
            np.add.at(total, own, part)
    return Patches(work, "banks", tables), is_present, sums[:, 1:], np.insert(entry, 0, HEAD)


def _label_banks(work: Workspace, flow: Flow, name: str, threshold: int, tile: Window) -> Record:
    direction, cells = flow.land_direction.read(tile.grown(2)), flow.cells.read(tile.grown(2))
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
