"""Each cell's height above, and distance along the flow to, the stream that it drains to."""

from functools import partial

import numpy as np

from lsscloud.hydrology.routing import Flow
from lsscloud.kernels.directions import STEPS, by_code, downstream
from lsscloud.kernels.drainage import measure_to_roots, take
from lsscloud.tiling import seams
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster, ScratchRaster
from lsscloud.tiling.scratch import Record

#: Lengths add up as integers, so that the sum does not depend on where a seam cuts the path.
_STEPS_PER_METRE = 2**20


def stream_relation(work: Workspace, elevation: Raster, flow: Flow) -> tuple[Raster, Raster]:
    """Height above the stream and flow distance to it, in metres.

    Flow that leaves the land before it meets a stream is measured to its outlet. The height is
    negative in a depression that lies below the stream.
    """
    tiling, suffix = work.tiling, f"{flow.tag}{flow.stream_cells}"
    found = work.each_tile(f"seek-streams-{suffix}", partial(_to_seams, work, elevation, flow))
    down, length = seams.drainage(tiling, found), seams.join(tiling, found, "on")
    measure_to_roots(down, length)
    length += seams.join(tiling, found, "rest")[down]
    base = seams.join(tiling, found, "base")[down]

    height = work.raster(f"height-above-stream-{suffix}", np.float32, np.nan)
    distance = work.raster(f"distance-to-stream-{suffix}", np.float32, np.nan)
    rings = (seams.ring(tiling, tile).nodes for tile in tiling.tiles)
    beyond = ((base[nodes], length[nodes]) for nodes in rings)
    task = partial(_measure, work, elevation, flow, height, distance)
    work.each_tile(f"measure-to-streams-{suffix}", task, beyond)
    return height, distance


def _paths(flow: Flow, tile: Window) -> tuple[np.ndarray, np.ndarray]:
    """Where each cell of the padded tile meets a stream or leaves the tile, and how far that is."""
    direction = np.where(flow.stream.read(tile), np.uint8(0), flow.land_direction.read(tile))
    metres = np.hypot(*(STEPS * (flow.grid.dy, flow.grid.dx)).T)
    steps = by_code(np.rint(metres * _STEPS_PER_METRE).astype(np.int64))
    roots, length = downstream(direction), steps[np.pad(direction, 1).reshape(-1)]
    measure_to_roots(roots, length)
    return roots, length


def _to_seams(work: Workspace, elevation: Raster, flow: Flow, tile: Window) -> Record:
    roots, length = _paths(flow, tile)
    cells, nodes = seams.perimeter(work.tiling, tile)
    following = seams.next_nodes(work.tiling, tile, roots)
    goes_on = following != nodes
    return {
        "next": following,
        "on": length[cells] * goes_on,
        "rest": length[cells] * ~goes_on,
        "base": elevation.read(tile.grown(1)).reshape(-1)[roots[cells]],
    }


def _measure(
    work: Workspace,
    elevation: Raster,
    flow: Flow,
    height: ScratchRaster,
    distance: ScratchRaster,
    tile: Window,
    beyond: tuple[np.ndarray, np.ndarray],
) -> None:
    roots, length = _paths(flow, tile)
    ring, padded = seams.ring(work.tiling, tile), elevation.read(tile.grown(1))
    base, further = padded.flatten(), np.zeros(length.size, np.int64)
    base[ring.cells], further[ring.cells] = beyond
    above = (padded - take(base, roots).reshape(padded.shape))[1:-1, 1:-1]
    metres = ((length + further[roots]) / _STEPS_PER_METRE).reshape(padded.shape)[1:-1, 1:-1]
    height.write(tile, above)
    distance.write(tile, np.where(np.isnan(above), np.nan, metres))
