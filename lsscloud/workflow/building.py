"""From a plan to every file of a run."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lsscloud.layers.classes import M2_PER_KM2, class_tables
from lsscloud.pipeline.plan import Plan
from lsscloud.products.quicklook import draw_quicklook
from lsscloud.products.report import render_report
from lsscloud.publish.cube import open_rasters
from lsscloud.publish.item import make_item, record_sizes
from lsscloud.publish.layout import CUBE, ITEM, QUICKLOOK, REPORT, UNITS
from lsscloud.publish.run_folder import Maps, Written, write_maps
from lsscloud.publish.unit_table import read_batches
from lsscloud.storage.folders import Folder, failing_to
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.scheduling import in_order
from lsscloud.tiling.scratch import StoredScratch
from lsscloud.workflow.assessing import assess


def build_run(plan: Plan, scratch: Folder, folder: Folder) -> None:
    """Compute the run, and write all its files to `folder`, the STAC item last."""
    work = Workspace(Tiling.of(plan.grid, plan.computing.chunk), StoredScratch(scratch.url))
    cluster.check_workers(work.scratch)
    halos = (model.halo(plan.grid) for model in plan.models.values() if model is not None)
    elevation = work.ingest("elevation", plan.dem.data, np.nan, rim=max([1, *halos]))
    inventory = evaluation = None
    if plan.options.inventory is not None:
        from lsscloud.inventory.landslides import read_inventory

        inventory = read_inventory(plan.options.inventory, work.tiling, elevation, plan.landslides)

    maps = assess(work, plan, elevation)
    written = write_maps(work, folder.url, maps, plan.title)
    batches = partial(read_batches, f"{folder.url}/{UNITS}")
    facts = {"dem": plan.dem_provenance, "parameters": plan.parameters, "models": maps.models}
    if inventory is not None:
        from lsscloud.evaluation.runs import evaluate_maps

        rasters = open_rasters(f"{folder.url}/{CUBE}")
        evaluation = facts["evaluation"] = evaluate_maps(rasters, batches, maps.models, inventory)
    counts = written.score_counts, written.land_cells, plan.grid.cell_area_m2
    facts["classes"] = class_tables(*counts, maps.models, evaluation)
    facts["summary"] = _summary(plan, maps, written)

    item = make_item(plan.grid, written, plan.title, plan.fingerprint, facts)
    jobs: dict[str, Callable[[], bytes]] = {
        QUICKLOOK: partial(draw_quicklook, written.overview, plan.title, *_captions(plan)),
        REPORT: lambda: render_report(item, written.overview, batches, inventory).encode(),
    }
    pictures = list(in_order("draw", list(jobs.values())))
    with failing_to(f"write to {folder.url}"):
        for name, content in zip(jobs, pictures, strict=True):
            folder.write(name, content)
        record_sizes(item, folder)
        folder.write(ITEM, json.dumps(item, indent=1, allow_nan=False).encode())


def _summary(plan: Plan, maps: Maps, written: Written) -> dict[str, Any]:
    grid, land = plan.grid, written.land_cells
    return {
        "shape": list(grid.shape),
        "cell_size_m": [grid.dx, grid.dy],
        "crs": grid.code or grid.crs.name,
        "land_km2": land * grid.cell_area_m2 / M2_PER_KM2,
        "slope_units": maps.units.ids.size,
        "assessed_fraction": {k: int(n[0]) / land for k, n in written.score_counts.items()},
        "outside_applicability": {k: n / land for k, n in written.unfamiliar_cells.items()},
    }


def _captions(plan: Plan) -> tuple[str, str]:
    grid, dem = plan.grid, plan.dem_provenance
    cells = " × ".join(dict.fromkeys(f"{size:.3g}" for size in (grid.dx, grid.dy)))
    extent = " × ".join(f"{m / 1000:,.1f}" for m in (grid.width * grid.dx, grid.height * grid.dy))
    credit = f"Elevation: {dem['credit']}. " if dem.get("credit") else ""
    return f"{extent} km in cells of {cells} m · {grid.crs.name}", f"{credit}Made with lsscloud."
