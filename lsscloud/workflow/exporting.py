"""`export`: a run as files that desktop GIS opens."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from lsscloud.errors import DestinationError
from lsscloud.layers.classes import NAMES
from lsscloud.layers.protocol import Layer
from lsscloud.options.computing import ComputeOptions
from lsscloud.products.exports import style_of, unit_style, write_cog, write_geopackage
from lsscloud.publish.layout import ITEM, TERMS
from lsscloud.publish.ownership import publishing_files
from lsscloud.storage.folders import Folder
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.scheduling import in_order
from lsscloud.workflow.runs import open_run

_UNITS = "slope_units"


def export(run: Any, out: Any, *, overwrite: bool = False, **options: Any) -> list[str]:
    """Write a run's layers and classes as COGs and its units as a GeoPackage, with QGIS styles.

    Parameters
    ----------
    run
        A `Run`, or its folder or URL.
    out
        Folder or URL for the files. Others that are there already stay.
    overwrite
        Replace an earlier export.
    **options
        Those for computing.

    Returns
    -------
    list of str
        The files written.

    Examples
    --------
    >>> import os, lsscloud
    >>> files = export(lsscloud.demo(), getfixture("tmp_path"))
    >>> [os.path.basename(file) for file in files if not file.endswith(".qml")]
    ... # doctest: +NORMALIZE_WHITESPACE
    ['class_morphometric.tif', 'elevation.tif', 'slope_unit.tif', 'slope_units.gpkg',
     'susceptibility_morphometric.tif']
    """
    computing, run, folder = ComputeOptions.parse(options), open_run(run), Folder(out)
    properties, contents, rasters = run.item["properties"], run.contents, run.rasters
    layers = contents.layers
    about = {
        "title": properties["title"],
        "note": properties["description"],
        "run": run.item["id"],
        **{f"elevation_{key}": properties["lsscloud:dem"].get(key) for key in TERMS},
    }
    tags = {name: about | {"description": layer.long_name} for name, layer in layers.items()}
    for scored in contents.maps.values():
        key = ", ".join(f"{code} {name}" for code, name in enumerate(NAMES, 1))
        tags[scored.classes] |= {"description": key, "breaks": scored.breaks}
    styles = {f"{name}.qml": style for name in layers if (style := style_of(layers[name]))}
    styles[f"{_UNITS}.qml"] = unit_style(contents.leading.scores)
    names = sorted([*(f"{name}.tif" for name in layers), f"{_UNITS}.gpkg", *styles])
    if folder.read(ITEM) is not None:
        raise DestinationError(
            f"{folder.url} holds a run, which stays as it is. Give another folder."
        )

    with (
        cluster.computing(computing),
        publishing_files("export", folder, overwrite, names) as draft,
    ):
        tiling = Tiling.of(run.grid, computing.chunk)
        units = partial(
            write_geopackage, draft / f"{_UNITS}.gpkg", run.unit_batches(), run.grid.wkt
        )
        jobs: list[Callable[[], None]] = [units]
        for name, layer in layers.items():
            own = {key: str(value) for key, value in tags[name].items() if value}
            path, layer = draft / f"{name}.tif", _as_stored(layer, rasters[name])
            jobs.append(partial(write_cog, path, layer, rasters[name], tiling, own))
        list(in_order("export", jobs))
        for name, style in styles.items():
            (draft / name).write_text(style, "utf-8")
    return [f"{folder.url}/{name}" for name in names]


def _as_stored(layer: Layer, raster: Any) -> Layer:
    """Format version 1 declared no types."""
    return replace(layer, dtype=str(getattr(raster, "dtype", layer.dtype)), fill=raster.fill)
