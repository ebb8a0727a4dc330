"""What a pipeline would read, write and need, worked out from headers alone."""

import os
from typing import Any

from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.seams import node_count
from lsscloud.workflow.pipeline_steps import Steps

# Fitted to measured runs of the morphometric model; docs/operations.md has the method.
_CUBE_BYTES_A_VALUE, _SCRATCH_BYTES_A_CELL = 4, 20
_PROCESS_BYTES, _THREAD_BYTES_A_CELL, _SOLVE_BYTES_A_NODE = 600 * 2**20, 150, 120


def forecast(steps: Steps) -> dict[str, Any]:
    plan, untrained = steps.plan, steps.untrained
    grid, dem = plan.grid, plan.dem_provenance
    tiling, cells = Tiling.of(grid, plan.computing.chunk), grid.height * grid.width
    trained = sum(model is not None for model in plan.models.values()) + len(untrained)
    layers = 2 + len(plan.models) + len(untrained) + 2 * trained + len(plan.options.layers)
    thread = _THREAD_BYTES_A_CELL * min(tiling.chunk**2, cells)
    threads = plan.computing.workers or os.cpu_count() or 1
    is_local = not (steps.computing.scheduler or "gateway" in steps.pipeline.table("cluster"))
    solves = _PROCESS_BYTES + _SOLVE_BYTES_A_NODE * node_count(tiling)
    return {
        "area": steps.area or None,
        "status": "planned",
        "fingerprint": None if untrained else steps.fingerprint,
        "items": dem["files"],
        "item_count": dem["file_count"],
        "crs": grid.code or grid.crs.name,
        "shape": list(grid.shape),
        "cell_size_m": [grid.dx, grid.dy],
        "resampling": dem["resampling"],
        "tiles": tiling.shape[0] * tiling.shape[1],
        "seam_cells": node_count(tiling),
        "models_to_train": [name.rpartition("-")[0] for name in untrained],
        "bytes_to_read": dem["bytes_to_read"],
        "bytes_to_write": _CUBE_BYTES_A_VALUE * layers * cells,
        "scratch_bytes": _SCRATCH_BYTES_A_CELL * cells,
        "memory_bytes": solves + thread * threads * is_local,
        "worker_memory_bytes": None if is_local else _PROCESS_BYTES + thread,
    }
