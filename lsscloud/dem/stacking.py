"""STAC items as one lazy stack on their own grid. This is the one module that uses stackstac.

It is told each item's place from the file's header, as catalogs get that wrong, and never
reprojects. Its reader is ours, which signs late and lets no failure pass for a void.
"""

from collections import defaultdict
from functools import lru_cache
from typing import Any

import dask.array as da
import numpy as np

from lsscloud.dem.chunks import At, Chunks
from lsscloud.dem.mosaics import Mosaic, Placed, relative
from lsscloud.dem.projections import crs_of
from lsscloud.dem.source_rasters import SourceRaster
from lsscloud.tiling.grid import Window
from lsscloud.tiling.rasters import paste

#: A stack has a task for each of its items in each chunk, so it spans only so many chunks a side.
_SPAN = 8
#: Those tasks wait for small items one by one. Where there are more, a chunk fetches its own.
_FEW_ITEMS = 9


def stacked(
    mosaic: Mosaic,
    rasters: list[SourceRaster],
    chunks: Chunks,
    wanted: list[At],
) -> tuple[dict[At, dict[Placed, Any]], dict[Any, Any]]:
    """For the `wanted` chunks, the Dask key of each item that shows there; and their graph.

    Both are empty unless these are items on a grid that stackstac can state: upright, with a code.
    """
    lattice, graph = mosaic.footprint, dict[Any, Any]()
    keys: dict[At, dict[Placed, Any]] = defaultdict(dict)
    if (
        not rasters[0].item_id
        or lattice.transform.b
        or lattice.transform.d
        or not _code(lattice.wkt)
    ):
        return keys, graph
    sheets: dict[At, list[tuple[At, Placed]]] = defaultdict(list)
    for i, j in wanted:
        shown = mosaic.first_choices(chunks.window((i, j)))[0]
        for raster in shown if len(shown) == 1 or len(mosaic.places) <= _FEW_ITEMS else ():
            sheets[i - i % _SPAN, j - j % _SPAN].append(((i, j), raster))
    for (top, left), pairs in sheets.items():
        chosen = list(dict.fromkeys(raster for _, raster in pairs))
        edges = chunks.rows[top:][: _SPAN + 1], chunks.columns[left:][: _SPAN + 1]
        stack = _stack(mosaic, chosen, rasters, edges)
        own = [(stack.name, chosen.index(raster), 0, i - top, j - left) for (i, j), raster in pairs]
        for (at, raster), key in zip(pairs, own, strict=True):
            keys[at][raster[0], chunks.window(at)] = key
        graph.update(stack.dask.cull(set(own)))
    return keys, graph


def _stack(
    mosaic: Mosaic,
    chosen: list[Placed],
    rasters: list[SourceRaster],
    edges: tuple[list[int], list[int]],
) -> da.Array:
    """The `chosen` rasters on (item, band, y, x), in chunks between these rows and columns."""
    import stackstac

    (rows, columns), lattice = edges, mosaic.footprint
    window = Window(rows[0], columns[0], rows[-1] - rows[0], columns[-1] - columns[0])
    items = []
    for index, place in chosen:
        href = _Href(rasters[index].name)
        href.source = rasters[index], relative(place, window)
        properties = {
            "datetime": None,  # they are in order already
            "proj:epsg": _code(lattice.wkt),
            "proj:bbox": lattice.bounds_of(place),
        }
        assets = {"elevation": {"href": href}}
        items.append({"id": rasters[index].item_id, "properties": properties, "assets": assets})
    return stackstac.stack(
        items,
        assets=["elevation"],
        epsg=_code(lattice.wkt),
        resolution=(lattice.transform.a, -lattice.transform.e),
        bounds=lattice.bounds_of(window),
        snap_bounds=False,
        chunksize=(1, 1, *(tuple(np.diff(cuts).tolist()) for cuts in edges)),
        dtype=np.dtype(mosaic.dtype),
        fill_value=mosaic.dtype("nan"),
        rescale=False,
        sortby_date=False,
        xy_coords=False,
        properties=False,
        band_coords=False,
        errors_as_nodata=(),
        reader=_Reader,
    ).data


@lru_cache(64)
def _code(wkt: str) -> int | None:
    return crs_of(wkt).to_epsg()


class _Href(str):
    """An asset's address without its token, which takes the opened file along to the reader."""

    source: tuple[SourceRaster, Window]


class _Reader:
    def __init__(self, *, url: _Href, **ignored: Any) -> None:
        self.raster, self.place = url.source

    def read(self, asked: Any) -> np.ndarray:
        window = Window(asked.row_off, asked.col_off, asked.height, asked.width)
        part = window.overlap(self.place)
        cells = self.raster.read(relative(part, self.place))
        return cells if part == window else paste(window, [(part, cells)], cells.dtype, np.nan)
