"""What a pipeline would read, write and need, worked out from headers alone."""

from typing import Any

import numpy as np
from dask.system import CPU_COUNT

from lsscloud.hydrology.routing import stream_threshold
from lsscloud.pipeline.plan import Plan
from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.seams import node_count

# Rough figures for the default map; docs/architecture.md explains the global solves.
_TRAINED_BYTES_A_CELL, _SCRATCH_BYTES_A_CELL = 13, 20
_PROCESS_BYTES, _THREAD_BYTES_A_CELL = 500 * 2**20, 150
_BYTES_A_SEAM_CELL, _BYTES_A_LINK, _HALF_BASIN_BYTES_A_LINK = 80, 100, 900


def dry_run_of(plan: Plan, untrained: list[str], is_local: bool) -> dict[str, Any]:
    """The figures for a map, with the models of these files still to be trained."""
    grid, dem = plan.grid, plan.dem_provenance
    tiling, cells = Tiling.of(grid, plan.computing.chunk), grid.height * grid.width
    declared = [layer for producer in plan.producers for layer in producer.layers]
    cube_bytes = sum(np.dtype(one.dtype).itemsize + (one.role == "score") for one in declared)
    cube_bytes += _TRAINED_BYTES_A_CELL * len(untrained)
    thread = _THREAD_BYTES_A_CELL * min(tiling.chunk**2, cells)
    threads = plan.computing.workers or CPU_COUNT
    links = round(cells / (2 * stream_threshold(grid, plan.options.stream_area)))
    a_link = _HALF_BASIN_BYTES_A_LINK if plan.options.units == "half-basins" else _BYTES_A_LINK
    solves = _PROCESS_BYTES + max(_BYTES_A_SEAM_CELL * node_count(tiling), a_link * links)
    return {
        "items": dem["files"],
        "item_count": dem["file_count"],
        "crs": grid.code or grid.crs.name,
        "shape": list(grid.shape),
        "cell_size_m": [grid.dx, grid.dy],
        "resampling": dem["resampling"],
        "tiles": tiling.shape[0] * tiling.shape[1],
        "seam_cells": node_count(tiling),
        "stream_links": links,
        "models_to_train": [name.rpartition("-")[0] for name in untrained],
        "bytes_to_read": dem["bytes_to_read"],
        "bytes_to_write": cube_bytes * cells,
        "scratch_bytes": _SCRATCH_BYTES_A_CELL * cells,
        "memory_bytes": solves + thread * threads * is_local,
        "worker_memory_bytes": None if is_local else _PROCESS_BYTES + thread,
    }
