"""Numbers for the cells along tile edges: the nodes of every global solve."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.scratch import Record


class Frame(NamedTuple):
    """Seam cells of one tile, as ascending flat indices into the tile padded by one cell."""

    cells: np.ndarray
    nodes: np.ndarray

    def find(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each of `cells` stands in this frame, and whether it is there at all."""
        slots = np.searchsorted(self.cells, cells).clip(max=self.cells.size - 1)
        return slots, self.cells[slots] == cells


def node_count(tiling: Tiling) -> int:
    """How many node numbers there are. A few of them name no cell."""
    down, across = tiling.shape
    return 2 * (down - 1) * tiling.grid.width + 2 * (across - 1) * tiling.grid.height


def perimeter(tiling: Tiling, tile: Window) -> Frame:
    """The tile's own cells that touch another tile."""
    return _frame(tiling, tile, tile)


def ring(tiling: Tiling, tile: Window) -> Frame:
    """The cells of other tiles that touch this one, corners included."""
    return _frame(tiling, tile, tile.grown(1))


def next_nodes(tiling: Tiling, tile: Window, roots: np.ndarray) -> np.ndarray:
    """For each perimeter cell, the ring node that is its root, or else its own node."""
    own, around = perimeter(tiling, tile), ring(tiling, tile)
    slots, found = around.find(roots[own.cells])
    return np.where(found, around.nodes[slots], own.nodes)


def join(tiling: Tiling, summaries: list[Record], name: str) -> np.ndarray:
    """One value for each node, from each tile's values for its perimeter cells."""
    values = np.zeros(node_count(tiling), summaries[0][name].dtype)
    for tile, summary in zip(tiling.tiles, summaries, strict=True):
        values[perimeter(tiling, tile).nodes] = summary[name]
    return values


def drainage(tiling: Tiling, summaries: list[Record]) -> np.ndarray:
    """The drainage forest of the seam nodes, from each tile's `next_nodes` under ``"next"``."""
    down = np.arange(node_count(tiling), dtype=np.uint32)
    for tile, summary in zip(tiling.tiles, summaries, strict=True):
        down[perimeter(tiling, tile).nodes] = summary["next"]
    return down


@lru_cache(maxsize=1024)
def _frame(tiling: Tiling, tile: Window, outline: Window) -> Frame:
    height, width = tiling.grid.shape
    end_rows = np.unique([outline.top, outline.bottom - 1])
    end_columns = np.unique([outline.left, outline.right - 1])
    across, down = (
        np.arange(outline.left, outline.right),
        np.arange(outline.top + 1, outline.bottom - 1),
    )
    rows = np.concatenate([np.repeat(end_rows, across.size), np.tile(down, end_columns.size)])
    columns = np.concatenate([np.tile(across, end_rows.size), np.repeat(end_columns, down.size)])

    row_line, column_line = _line(rows, height, tiling.chunk), _line(columns, width, tiling.chunk)
    first_column_node = 2 * (tiling.shape[0] - 1) * width
    nodes = np.where(
        row_line >= 0, row_line * width + columns, first_column_node + column_line * height + rows
    )
    on_grid = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    keep = on_grid & ((row_line >= 0) | (column_line >= 0))
    cells = (rows - tile.top + 1) * (tile.width + 2) + columns - tile.left + 1
    order = np.argsort(cells[keep], kind="stable")
    return Frame(cells[keep][order], nodes[keep][order])


def _line(index: np.ndarray, size: int, chunk: int) -> np.ndarray:
    """Number the rows (or columns) on either side of each seam; -1 for any other."""
    block, offset = np.divmod(index, chunk)
    before_seam = (offset == chunk - 1) & (index < size - 1)
    return np.where(
        (offset == 0) & (block > 0), 2 * block - 1, np.where(before_seam, 2 * block, -1)
    )
