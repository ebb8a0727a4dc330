"""The latitude of every cell, without projecting each one."""

from functools import lru_cache

import numpy as np
import pyproj

from lsscloud.tiling.grid import Grid, Window

# Between nodes this far apart, interpolation is good to a metre of latitude.
_SPACING_M = 2000.0


def sine_of_latitude(grid: Grid, window: Window) -> np.ndarray:
    """Interpolated between nodes that are fixed to the grid, so the same in every window."""
    step = max(int(_SPACING_M / max(grid.dx, grid.dy)), 1)
    rows, below = _between_nodes(window.top, window.bottom, step)
    columns, right = _between_nodes(window.left, window.right, step)
    x = grid.west + (np.arange(columns[0], columns[-1] + 2) * step + 0.5) * grid.dx
    y = grid.north - (np.arange(rows[0], rows[-1] + 2) * step + 0.5) * grid.dy
    nodes = np.sin(np.radians(_to_degrees(grid.wkt).transform(*np.meshgrid(x, y))[1]))

    rows, columns = rows - rows[0], columns - columns[0]
    lines = nodes[:, columns] + np.diff(nodes, axis=1)[:, columns] * right
    sines = np.diff(lines, axis=0).take(rows, axis=0)
    sines *= below[:, None]
    sines += lines[rows]
    return sines


def _between_nodes(start: int, stop: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    node, past = np.divmod(np.arange(start, stop), step)
    return node, past / step


@lru_cache(maxsize=8)
def _to_degrees(wkt: str) -> pyproj.Transformer:
    crs = pyproj.CRS.from_wkt(wkt)
    # On the grid's own ellipsoid and in degrees, so that no datum grid is ever looked for.
    geographic = pyproj.crs.GeographicCRS(datum=crs.geodetic_crs.datum)  # type: ignore[union-attr]
    return pyproj.Transformer.from_crs(crs, geographic, always_xy=True)
