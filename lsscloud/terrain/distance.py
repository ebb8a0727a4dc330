"""Euclidean distance to features, exact across tiles however far the nearest one is.

A first pass reduces each tile that holds features, on the grid or off it, to its outline: the
first and last feature cell of each row and column. From outside a tile, its nearest feature is
always one of those. A second pass gives each tile the outlines of the tiles within reach.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from lsscloud.kernels.distance import distance_to_sites, nearest_to_segment
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster, ScratchRaster
from lsscloud.tiling.scratch import Record, Scratch

_SAMPLES_OF_OUTLINE = 32
_PROBES_A_SIDE = 9


def euclidean_distance(
    work: Workspace, name: str, features: Mapping[Window, Raster]
) -> Raster | None:
    """Metres to the nearest feature cell; None if there is no such cell.

    `features` has a Boolean raster for each tile that may hold some. Those off the grid must not
    overlap it or one another.
    """
    jobs = {
        tile.name: partial(_find_sites, work.scratch, name, tile, raster)
        for tile, raster in features.items()
    }
    summaries = work.run(f"find-{name}", jobs).values()
    samples = {tile: s["sample"] for tile, s in zip(features, summaries, strict=True) if s}
    if not samples:
        return None
    out = work.raster(name, np.float32, np.nan)
    work.each_tile(f"measure-{name}", partial(_measure, out), *_within_reach(work, samples))
    return out


def _find_sites(scratch: Scratch, name: str, tile: Window, features: Raster) -> Record:
    covered = features.read(tile)
    if not covered.any():
        return {}
    # A cell among four others is nearest to nothing but itself.
    exposed = covered.copy()
    exposed[1:-1, 1:-1] &= ~(
        covered[:-2, 1:-1] & covered[2:, 1:-1] & covered[1:-1, :-2] & covered[1:-1, 2:]
    )
    rows, columns = np.divmod(np.flatnonzero(exposed), tile.width)
    by_column = np.argsort(columns.astype(np.uint16), kind="stable")
    ends = _ends_of_runs(rows)
    ends[by_column] |= _ends_of_runs(columns[by_column])
    sites = np.stack([rows + tile.top, columns + tile.left])
    outline = sites[:, ends]
    scratch.put(f"{name}-sites/{tile.name}", {"sites": sites, "covered": np.packbits(covered)})
    scratch.put(f"{name}-outline/{tile.name}", {"sites": outline})
    return {"sample": outline[:, :: -(-outline.shape[1] // _SAMPLES_OF_OUTLINE)].copy()}


def _ends_of_runs(values: np.ndarray) -> np.ndarray:
    changes = np.concatenate([[True], values[1:] != values[:-1], [True]])
    return changes[1:] | changes[:-1]


def _within_reach(
    work: Workspace, samples: dict[Window, np.ndarray]
) -> tuple[list[float], list[list[Window]]]:
    """For each tile, a distance that no nearest feature lies beyond, and the tiles within it."""
    metres, holders = np.array([work.grid.dy, work.grid.dx]), list(samples)
    boxes, tiles = np.array(holders), np.array(work.tiling.tiles)
    along, ends = np.linspace(0, 1, _PROBES_A_SIDE), (0.0, 1.0)
    outline = np.array([pair for t in along for end in ends for pair in ((t, end), (end, t))])
    probes = tiles[:, None, :2] + outline * (tiles[:, None, 2:] - 1)
    found = KDTree(np.hstack(list(samples.values())).T * metres).query(probes * metres)[0]
    diagonal = work.tiling.chunk * np.hypot(*metres)
    reaches = found.max(axis=1) + diagonal / (2 * (_PROBES_A_SIDE - 1))

    corners, near = KDTree(boxes[:, :2] * metres), []
    for tile, reach in zip(tiles, reaches, strict=True):
        maybe = np.array(corners.query_ball_point(tile[:2] * metres, reach + diagonal))
        first, last = boxes[maybe, :2], boxes[maybe, :2] + boxes[maybe, 2:] - 1
        gaps = np.maximum(first - (tile[:2] + tile[2:] - 1), tile[:2] - last).clip(0) * metres
        near.append([holders[index] for index in maybe[np.hypot(*gaps.T) <= reach]])
    return reaches.tolist(), near


def _measure(out: ScratchRaster, tile: Window, reach: float, near: list[Window]) -> None:
    grid, corner = out.tiling.grid, np.array([[tile.top], [tile.left]])
    # Rounded so that squared distances are exact in float64, and ties are ties in every tile.
    stretch = float(np.float32((grid.dy / grid.dx) ** 2))
    keys = [f"{out.name}-outline/{other.name}" for other in near if other != tile]
    sites = [np.empty((2, 0), np.int64), *(r["sites"] - corner for r in out.scratch.get_many(keys))]
    sites = [_nearest_to_outline(np.hstack(sites), tile, stretch, reach / grid.dx)]
    own = out.scratch.get(f"{out.name}-sites/{tile.name}") if tile in near else None
    if own:
        sites.append(own["sites"] - corner)

    rows, columns = np.hstack(sites)
    distance = distance_to_sites(rows, columns, tile.shape, stretch, grid.dx)
    if own:
        covered = np.unpackbits(own["covered"], count=distance.size).view(bool)
        np.copyto(distance, 0, where=covered.reshape(tile.shape))
    out.write(tile, distance)


def _nearest_to_outline(
    sites: np.ndarray, tile: Window, stretch: float, reach: float
) -> np.ndarray:
    """Those of the `sites` outside a tile that are nearest somewhere on its edge.

    No other can be nearest inside it, as the line to it would cross the edge.
    """
    last = np.array([[tile.height - 1], [tile.width - 1]])
    gaps = np.maximum(-sites, sites - last).clip(0).astype(float)
    sites = sites[:, stretch * gaps[0] ** 2 + gaps[1] ** 2 <= reach**2]
    needed = np.zeros(sites.shape[1], bool)
    for axis, weight in ((0, stretch), (1, 1 / stretch)):
        for outward in (-sites[axis], sites[axis] - last[axis]):
            beyond = np.flatnonzero(outward > 0)
            if not beyond.size:
                continue
            away, places = outward[beyond], sites[1 - axis, beyond]
            order = np.argsort(places * (away.max() + 1) + away)
            order = order[np.unique(places[order], return_index=True)[1]]
            squares, length = weight * away[order].astype(float) ** 2, float(last[1 - axis, 0])
            kept = nearest_to_segment(places[order].astype(float), squares, length)
            needed[beyond[order[kept]]] = True
    return sites[:, needed]
