"""From a plan to every file of a run."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from lsscloud.dem.areas import asked_area
from lsscloud.dem.opening import require_unchanged
from lsscloud.layers.classes import M2_PER_KM2, NAMES, NOT_ASSESSED
from lsscloud.layers.protocol import Producer
from lsscloud.layers.schedule import Produced
from lsscloud.models.protocol import Model
from lsscloud.pipeline.plan import Plan
from lsscloud.products.quicklook import draw_quicklook
from lsscloud.products.report import render_report
from lsscloud.publish.contents import declared_layers
from lsscloud.publish.item import make_item, record_sizes
from lsscloud.publish.layout import FORMAT_VERSION, ITEM, QUICKLOOK, REPORT, TERMS, UNITS
from lsscloud.publish.run_folder import Maps, Written, class_breaks, write_maps
from lsscloud.publish.unit_table import read_batches
from lsscloud.storage.folders import Folder, failing_to
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.tiling.holding import held
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.scheduling import in_order
from lsscloud.tiling.scratch import StoredScratch

_OF_A_MODEL = ("kind", "colour", "record", "gain_elsewhere")


def build_run(plan: Plan, scratch: Folder, folder: Folder) -> None:
    """Compute the run, and write all its files to `folder`, the STAC item last."""
    stored = StoredScratch(scratch.url)
    cluster.check_workers(stored)
    with held(stored, plan.grid, plan.dem_provenance["file_count"]) as records:
        _build(plan, Workspace(Tiling.of(plan.grid, plan.computing.chunk), records), folder)


def _build(plan: Plan, work: Workspace, folder: Folder) -> None:
    fingerprint = plan.fingerprint
    produced = plan.schedule.run(work)
    maps = Maps.of(plan.producers, produced, asked_area(plan.dem))
    inventory = cells = None
    if plan.options.inventory is not None:
        from lsscloud.inventory.landslides import read_inventory

        inventory = read_inventory(plan.options.inventory, work.tiling, maps.land, plan.landslides)
        rows, columns = np.repeat([inventory.rows, inventory.columns], inventory.per_cell, axis=1)
        # A run that resumes reads the rasters again, to place the landslides.
        cells, produced = (rows, columns), replace(produced, scratch=set())
    classes, land_cells = class_breaks(produced, maps, cells)
    breaks = {name: limits for name, (limits, _) in classes.items()}
    written = write_maps(produced, maps, breaks, land_cells, folder.url, _cube_attrs(plan))

    batches = partial(read_batches, f"{folder.url}/{UNITS}")
    facts = _facts(plan, produced, maps, written, classes)
    if inventory is not None:
        from lsscloud.evaluation.runs import evaluate_maps

        rasters, models = written.cube.rasters, facts["models"]
        facts["evaluation"] = evaluate_maps(
            rasters, batches, models, inventory, breaks, runout=produced.facts.get("runout")
        )
    plan.inputs.require_unchanged()
    require_unchanged(plan.dem)

    item = make_item(plan.grid, written, plan.title, fingerprint, facts)
    shown = inventory if plan.options.show_landslides else None
    explaining = written.cube.rasters, {model.name: model for model in plan.models}
    jobs: dict[str, Callable[[], bytes]] = {
        QUICKLOOK: partial(draw_quicklook, item, written.overview),
        REPORT: lambda: render_report(item, written.overview, batches, shown, *explaining).encode(),
    }
    pictures = list(in_order("draw", list(jobs.values())))
    with failing_to(f"write to {folder.url}"):
        for name, content in zip(jobs, pictures, strict=True):
            folder.write(name, content)
        record_sizes(item, folder)
        folder.write(ITEM, json.dumps(item, indent=1, allow_nan=False).encode())


def _cube_attrs(plan: Plan) -> dict[str, Any]:
    attrs = {"title": plan.title, "Conventions": "CF-1.11"}
    dem = plan.dem_provenance
    terms = {f"elevation_{key}": dem[key] for key in TERMS if dem.get(key)}
    return attrs | {"lsscloud_format_version": FORMAT_VERSION} | terms


def _facts(
    plan: Plan,
    produced: Produced,
    maps: Maps,
    written: Written,
    classes: dict[str, tuple[list[float], str]],
) -> dict[str, Any]:
    """The item's ``lsscloud:`` properties."""
    grid, land, marked = plan.grid, written.land_cells, written.marked_cells
    km2_a_cell = grid.cell_area_m2 / M2_PER_KM2
    told = {
        p.name: dict(produced.facts[p.name]) | _self_description(p, grid) for p in plan.producers
    }
    models = {model.name: told.pop(model.name) for model in plan.models}
    return {
        "dem": plan.dem_provenance,
        "parameters": plan.parameters,
        "models": models,
        "producers": {name: facts for name, facts in told.items() if name in maps.declared},
        "layers": declared_layers(maps.declared),
        "overviews": written.levels,
        "classes": {
            name: {
                "names": list(NAMES),
                "basis": basis,
                "breaks": breaks,
                "area_km2": (written.class_cells[name] * km2_a_cell).tolist(),
            }
            for name, (breaks, basis) in classes.items()
        },
        "summary": {
            "shape": list(grid.shape),
            "cell_size_m": [grid.dx, grid.dy],
            "crs": grid.code or grid.crs.name,
            "land_km2": land * grid.cell_area_m2 / M2_PER_KM2,
            "slope_units": written.unit_count,
            "assessed_fraction": {
                name: int(cells[:NOT_ASSESSED].sum()) / land
                for name, cells in written.class_cells.items()
            },
            "outside_applicability": {
                name: marked[layer.name] / land for name, layer in maps.applicability.items()
            },
            "cautions": {
                layer.name: marked[layer.name] / land
                for layer in maps.layers
                if layer.role == "caution"
            },
        },
    }


def _self_description(producer: Producer, grid: Grid) -> dict[str, Any]:
    told: dict[str, Any] = {"label": producer.label, "description": producer.description}
    if isinstance(producer, Model):
        told |= {name: getattr(producer, name, None) for name in _OF_A_MODEL}
        told["curves"] = [asdict(curve) for curve in producer.curves(grid)]
    return told
