"""Domains: the nested areas within which hillslopes are ranked against each other."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lsscloud.hydrology.links import Links
from lsscloud.kernels.drainage import INDEX, find_roots, take, upstream_first
from lsscloud.kernels.links import cut_basins
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster

#: Typical areas of the United States' hydrologic units, from HUC 12 to HUC 4.
BASIN_AREAS_KM2 = (100, 600, 4_000, 25_000, 40_000)
#: Tributaries join in steps, so cutting a little early gives basins of about the area wanted.
_CUT_SHARE = 0.75
#: A domain under this share of its level's area is too small to rank against.
_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Zoning:
    """A raster of zones, and the domain of each zone at one or more levels."""

    #: Without a raster, every cell is in zone 0.
    zones: Raster | None
    #: Shape (levels, zones). Each level numbers its domains from 0; −1 is no domain.
    domains: np.ndarray


WHOLE_AREA = Zoning(None, np.zeros((1, 1), np.int32))


def nested_basins(work: Workspace, links: Links) -> list[Zoning]:
    """Basins cut from the drainage network at each of `BASIN_AREAS_KM2`, and the whole area.

    What reaches an edge or coast before it is large enough is grouped with the like around it.
    A level is left out where the whole area is not at least two of its basins.
    """
    grid = work.grid
    down, size, outlet = links.onward, links.size, links.last_cell
    zone_of_link, of_zone, levels = None, None, []
    for area_km2 in BASIN_AREAS_KM2:
        target = area_km2 * 1e6 / grid.cell_area_m2
        if size.sum() < 2 * target:
            break
        square_of = partial(_squares, grid, math.sqrt(area_km2 * 1e6), outlet)
        basin, first = _cut(down, size, square_of, math.ceil(_CUT_SHARE * target))
        down, outlet = basin[down[first]].astype(INDEX), outlet[first]
        size = np.bincount(basin, size).astype(np.int64)
        if of_zone is None:
            zone_of_link, of_zone = basin, np.arange(size.size)
        else:
            of_zone = basin[of_zone]
        levels.append(np.where(size[of_zone] >= _LEAST_SHARE * target, of_zone, -1))
    if zone_of_link is None:
        return [WHOLE_AREA]
    zones = links.patches.paint(work.raster("basins", np.int32, 0), zone_of_link)
    return [Zoning(zones, np.array(levels, np.int32)), WHOLE_AREA]


def _cut(
    down: np.ndarray, size: np.ndarray, square_of: Callable[[np.ndarray], np.ndarray], least: int
) -> tuple[np.ndarray, np.ndarray]:
    """The basin of each node, and for each basin a node at its mouth.

    Basins under `least` cells become one where their mouths lie in the same square.
    """
    roots, uncut = down.copy(), size.copy()
    cut_basins(roots, upstream_first(down), uncut, least)
    find_roots(roots)
    mouths = np.flatnonzero(roots == np.arange(roots.size, dtype=INDEX))
    short = np.flatnonzero((uncut[mouths] < least) & (size[mouths] > 0))
    _, first, group = np.unique(square_of(mouths[short]), return_index=True, return_inverse=True)
    leader = mouths.copy()
    leader[short] = mouths[short[first][group]]
    number = np.empty(roots.size, np.int32)
    leaders, number[mouths] = np.unique(leader, return_inverse=True)
    return take(number, roots), leaders


def _squares(grid: Grid, side_m: float, cells: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """A number for the square of `side_m` in which each of the `chosen` of `cells` lies."""
    rows, columns = np.divmod(cells[chosen], grid.width)
    down, across = rows * grid.dy // side_m, columns * grid.dx // side_m
    return down * (across.max(initial=0) + 1) + across
