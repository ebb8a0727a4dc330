"""The network of stream links, and the link that each cell drains to.

A link runs from a source or junction down to the next junction. Every outlet ends a link too,
however little drains to it, and so does every shore, so every cell on land has one. Links are
numbered from 1 in the row-major order of their last cells, which no tiling changes; 0 is no land.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lsscloud.hydrology.routing import Flow
from lsscloud.kernels import links as kernels
from lsscloud.kernels.directions import NO_LAND, OUTLET, downstream, offsets
from lsscloud.kernels.drainage import INDEX, find_roots, take
from lsscloud.tiling import seams
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import ScratchRaster
from lsscloud.tiling.scratch import Record, Scratch


@dataclass(frozen=True)
class Patches:
    """Each tile's own labels in scratch, with the global patch that each label stands for."""

    work: Workspace
    name: str
    tables: list[np.ndarray]

    def regions(self, of_patch: np.ndarray) -> Iterator[np.ndarray]:
        """Each tile's table from its labels to regions, given the region of each patch."""
        regions = of_patch.astype(np.int32, copy=False)
        return (take(regions, table) for table in self.tables)

    def paint(self, raster: ScratchRaster, of_patch: np.ndarray) -> ScratchRaster:
        """Write the region of each cell to `raster`."""
        task = partial(_paint, self.work.scratch, self.name, raster)
        self.work.each_tile(f"paint-{raster.name}", task, self.regions(of_patch))
        return raster


@dataclass(frozen=True)
class Links:
    """The links as a drainage forest. Each patch is one link's own catchment."""

    patches: Patches
    #: On land, so a link that ends at a lake is a root.
    down: np.ndarray
    #: The same through lakes, to the link that leaves each.
    onward: np.ndarray
    #: Row-major index of each link's last cell.
    last_cell: np.ndarray
    #: Cells in each link's own catchment.
    size: np.ndarray


def trace_links(work: Workspace, flow: Flow, threshold: int) -> Links:
    """Find the links of the streams that start where `threshold` cells drain."""
    name = f"{flow.tag}links-{threshold}"
    found = work.each_tile(f"trace-{name}", partial(_label, work, flow, name, threshold))
    last_cell = np.concatenate([[0], *(summary["last_cells"] for summary in found)])
    # A stable sort keeps "no land" first, and is quick where each tile's part is in order.
    order = np.argsort(last_cell, kind="stable").astype(INDEX)
    last_cell = last_cell[order]

    # One forest holds no land, the links and the seam nodes, so that each node finds its link.
    number = np.empty_like(order)
    number[order] = np.arange(order.size, dtype=INDEX)
    forest = np.zeros(order.size + seams.node_count(work.tiling), INDEX)
    forest[: order.size] = np.arange(order.size)
    owned = np.split(number[1:], np.cumsum([summary["last_cells"].size for summary in found]))[:-1]
    tables = []
    for tile, summary, own in zip(work.tiling.tiles, found, owned, strict=True):
        around = order.size + seams.ring(work.tiling, tile).nodes
        tables.append(np.concatenate([[0], around, own]).astype(INDEX))
        perimeter = order.size + seams.perimeter(work.tiling, tile).nodes
        forest[perimeter] = take(tables[-1], summary["perimeter"])
    find_roots(forest)

    down, onward = np.zeros((2, order.size), INDEX)
    size = np.zeros(order.size, np.int64)
    for table, summary, own in zip(tables, found, owned, strict=True):
        table[:] = take(forest, table)
        np.add.at(size, table[1:], summary["sizes"][1:])
        below = take(table, summary["below"])
        down[own], onward[own] = np.where(summary["ends"], own, below), np.where(below, below, own)
    return Links(Patches(work, name, tables), down, onward, last_cell, size)


def read_regions(scratch: Scratch, name: str, tile: Window, table: np.ndarray) -> np.ndarray:
    """The region of each cell of the tile padded by one, from one of `Patches.regions`."""
    return take(table, scratch.get(f"{name}/{tile.name}")["labels"])


def ends_of_links(
    direction: np.ndarray, cells: np.ndarray, threshold: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns in the tile of the links' last cells, given a halo of two cells."""
    wanted = (cells >= threshold) | (direction == OUTLET)
    wanted[:2] = wanted[-2:] = wanted[:, :2] = wanted[:, -2:] = False
    candidates, width = np.flatnonzero(wanted), cells.shape[1]
    ends = kernels.link_ends(
        candidates, direction.ravel(), cells.ravel(), offsets(width), threshold
    )
    rows, columns = np.divmod(candidates[ends], width)
    return rows - 2, columns - 2


def _label(work: Workspace, flow: Flow, name: str, threshold: int, tile: Window) -> Record:
    """Label each cell with 0, the ring cell at which it leaves the tile, or its link."""
    direction = flow.land_direction.read(tile.grown(2))
    rows, columns = ends_of_links(direction, flow.cells.read(tile.grown(2)), threshold)
    ends = (rows + 1) * (tile.width + 2) + columns + 1
    has_lakes = flow.land_direction is not flow.direction
    roots = downstream(flow.direction.read(tile) if has_lakes else direction[2:-2, 2:-2].copy())
    below, roots[ends] = roots[ends], ends
    find_roots(roots)

    marked = np.concatenate([seams.ring(work.tiling, tile).cells, ends])
    number = np.zeros(roots.size, INDEX)
    number[marked] = np.arange(1, marked.size + 1)
    labels = take(number, roots)
    leads = {"below": labels[below], "perimeter": labels[seams.perimeter(work.tiling, tile).cells]}
    if has_lakes:
        labels *= (direction[1:-1, 1:-1] != NO_LAND).reshape(-1)
    sizes = np.zeros(marked.size + 1, np.int64)
    kernels.count_labels(labels.reshape(tile.grown(1).shape), sizes)
    work.scratch.put(f"{name}/{tile.name}", {"labels": labels.reshape(tile.grown(1).shape)})
    return leads | {
        "last_cells": (rows + tile.top) * work.grid.width + columns + tile.left,
        "ends": direction[rows + 2, columns + 2] == OUTLET,
        "sizes": sizes,
    }


def _paint(
    scratch: Scratch, name: str, raster: ScratchRaster, tile: Window, table: np.ndarray
) -> None:
    raster.write(tile, read_regions(scratch, name, tile, table)[1:-1, 1:-1])
