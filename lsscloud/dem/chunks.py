"""A mosaic cut into chunks along the edges of its rasters and their blocks.

Tiles that read only their own windows would fetch and decode Copernicus's blocks three times over.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from lsscloud.dem.mosaics import Mosaic
from lsscloud.dem.source_rasters import SourceRaster
from lsscloud.tiling.grid import Window

#: A chunk's row and column.
At = tuple[int, int]

#: Cells along a chunk's side. Each remote one costs a wait, so they are larger.
LOCAL_SIDE, _REMOTE_SIDE = 1024, 2048


@dataclass(frozen=True)
class Chunks:
    #: Where the cuts are, the outer edges included.
    rows: list[int]
    columns: list[int]

    @classmethod
    def of(cls, mosaic: Mosaic, rasters: list[SourceRaster], windows: list[Window]) -> "Chunks":
        """Those of the part of a mosaic that holds `windows`."""
        side = _REMOTE_SIDE if rasters[0].is_remote else LOCAL_SIDE
        edges = []
        for axis in (0, 1):
            places = mosaic.places[:, [0, 1 + axis, 3 + axis]].tolist()
            spans = dict.fromkeys(
                (start, end, rasters[index].block[axis] * rasters[index].footprint.steps[axis])
                for index, start, end in places
            )
            first = min(window[axis] for window in windows)
            last = max(window[axis] + window[axis + 2] for window in windows)
            edges.append(_cuts(list(spans), first, last, side))
        return cls(*edges)

    def window(self, at: At) -> Window:
        (top, bottom), (left, right) = self.rows[at[0] :][:2], self.columns[at[1] :][:2]
        return Window(top, left, bottom - top, right - left)

    def under(self, window: Window) -> list[At]:
        rows, columns = self.rows, self.columns
        down = range(bisect_right(rows, window.top) - 1, bisect_left(rows, window.bottom))
        across = range(bisect_right(columns, window.left) - 1, bisect_left(columns, window.right))
        return list(product(down, across))


def _cuts(spans: list[tuple[int, int, int]], first: int, last: int, side: int) -> list[int]:
    """Cuts about `side` apart along one axis, so that few blocks lie in two chunks.

    Each span is a raster's start, end and block, which is negative if it is stored end first.
    """
    starts, ends, _ = np.array(spans).T
    found = set()
    for rank, (start, end, block) in enumerate(spans):
        step = -(-side // abs(block)) * block
        inner = range(start, end, step) if step > 0 else range(end, start, step)
        own = np.array([cut for cut in (start, *inner, end) if first < cut < last])[:, None]
        is_hidden = ((starts[:rank] < own) & (own < ends[:rank])).any(axis=1)
        found.update(own[~is_hidden, 0].tolist())
    cuts = [first]
    for cut, following in pairwise([*sorted(found), last]):
        if following - cuts[-1] > 1.25 * side:
            cuts.append(cut)
    return [*cuts, last]
