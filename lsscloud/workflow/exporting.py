"""`export`: a run as files that desktop GIS opens, and a sheet to print."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from lsscloud.errors import DestinationError, public_name
from lsscloud.layers.classes import NAMES
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.exporting import ExportOptions
from lsscloud.options.signatures import takes
from lsscloud.products.exports import class_style, style_of, write_cog, write_geopackage
from lsscloud.products.sheet import Layout, write_sheet
from lsscloud.products.verdict import verdict_of
from lsscloud.products.zones import least_cells, zone_batches
from lsscloud.publish.contents import ScoredMap
from lsscloud.publish.layout import ITEM, TERMS
from lsscloud.publish.overview import read_overview
from lsscloud.publish.ownership import publishing_files
from lsscloud.storage.folders import Folder
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.scheduling import in_order
from lsscloud.workflow.runs import Run, open_run

OPTIONS = ExportOptions, ComputeOptions
_UNITS, _ZONES, _SHEET = "slope_units", "zones", "sheet.pdf"

Writer = Callable[[Path], None]


@takes(*OPTIONS)
def export(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    **options: Any,
) -> list[str]:
    """Write a run as COGs, GeoPackages of zones and slope units, QGIS styles and a map sheet.

    Parameters
    ----------
    run
        A `Run`, or its folder or URL.
    out
        Folder or URL for the files. Others that are there already stay.
    overwrite
        Replace an earlier export.

    Returns
    -------
    list of str
        The files written.

    Examples
    --------
    >>> import lsscloud
    >>> files = export(lsscloud.demo(model="slope", runout="none"), getfixture("tmp_path"))
    >>> [os.path.basename(file) for file in files if file.endswith((".gpkg", ".pdf"))]
    ['sheet.pdf', 'slope_units.gpkg', 'zones.gpkg']
    """
    chosen, computing = split_options(options, *OPTIONS)
    run, folder = open_run(run), Folder(out)
    if folder.read(ITEM) is not None:
        raise DestinationError(
            f"{folder.url} holds a run, which stays as it is. Give another folder."
        )
    contents, grid = run.contents, run.grid
    scored = contents.named(chosen.model or verdict_of(run.item).model)
    layout, overlays = Layout.of(grid, chosen.paper, chosen.scale), _overlays(run, chosen.overlay)
    overview_of = partial(read_overview, grid, contents.layers.values(), run.rasters)
    zoned = [scored, *(m for m in contents.maps.values() if not m.is_model and m is not scored)]
    writers: dict[str, Writer] = {
        f"{_ZONES}.gpkg": partial(_write_zones, run, zoned, least_cells(grid, chosen.zone_area)),
        f"{_UNITS}.gpkg": partial(_write_units, run),
        **_rasters(run, Tiling.of(grid, computing.chunk)),
    }
    styles = _styles(run, scored)
    names = sorted([*writers, *styles, _SHEET])

    with (
        cluster.computing(computing),
        publishing_files("export", folder, overwrite, names) as draft,
    ):
        list(in_order("export", [partial(write, draft / name) for name, write in writers.items()]))
        write_sheet(draft / _SHEET, run.item, scored, grid, layout, overview_of, overlays)
        for name, style in styles.items():
            (draft / name).write_text(style, "utf-8")
    return [f"{folder.url}/{name}" for name in names]


def _rasters(run: Run, tiling: Tiling) -> dict[str, Writer]:
    properties, contents, writers = run.item["properties"], run.contents, {}
    about = {
        "title": properties["title"],
        "note": properties["description"],
        "run": run.item["id"],
        **{f"elevation_{key}": properties["lsscloud:dem"].get(key) for key in TERMS},
    }
    key = ", ".join(f"{code} {name}" for code, name in enumerate(NAMES, 1))
    own = {m.scores: {"model_digest": m.facts.get("digest")} for m in contents.maps.values()}
    own |= {m.classes: {"description": key, "breaks": m.breaks} for m in contents.maps.values()}
    for name, layer in contents.layers.items():
        facts = about | {"description": layer.long_name} | own.get(name, {})
        raster, tags = run.rasters[name], {k: str(value) for k, value in facts.items() if value}
        # Format version 1 declared no types.
        layer = replace(layer, dtype=str(getattr(raster, "dtype", layer.dtype)), fill=raster.fill)
        writers[f"{name}.tif"] = partial(write_cog, layer, raster, tiling, tags)
    return dict(writers)


def _styles(run: Run, scored: ScoredMap) -> dict[str, str]:
    breaks = {one.scores: one.breaks for one in run.contents.maps.values()}
    styles = {
        f"{name}.qml": style
        for name, layer in run.contents.layers.items()
        if (style := style_of(layer, breaks.get(name, ())))
    }
    styles[f"{_ZONES}.qml"] = class_style("class")
    return styles | {f"{_UNITS}.qml": class_style(scored.classes)}


def _write_units(run: Run, path: Path) -> None:
    batches = (table.drop_columns("bbox") for table in run.unit_batches())
    write_geopackage(path, {_UNITS: batches}, run.grid.wkt)


def _write_zones(run: Run, maps: Iterable[ScoredMap], least: int, path: Path) -> None:
    layers = {
        f"{_ZONES}_{scored.name}" if number else _ZONES: zone_batches(
            run.grid, run.rasters[scored.classes], run.rasters[scored.scores], least
        )
        for number, scored in enumerate(maps)
    }
    write_geopackage(path, layers, run.grid.wkt)


def _overlays(run: Run, sources: list[Any]) -> dict[str, Any]:
    """The shapes of each overlay, under the name of its file."""
    overlays = {}
    for number, source in enumerate(sources, 1):
        from lsscloud.inventory.features import Placement, name_of, on_grid, open_features

        is_file = isinstance(source, str | os.PathLike)
        label = PurePath(public_name(source)).stem if is_file else f"overlay {number}"
        features = open_features(source, run.grid, "overlay", Placement(None, None, [], "overlay"))
        shapes = on_grid(features, run.grid, name_of(source, "overlay"), "overlay")
        overlays[label.replace("_", " ").strip().capitalize()] = shapes
    return overlays
