"""`export`: a run as files that desktop GIS opens."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lsscloud.errors import DestinationError
from lsscloud.layers.classes import NAMES
from lsscloud.options.computing import ComputeOptions
from lsscloud.products.exports import Classes, style_of, unit_style, write_cog, write_geopackage
from lsscloud.publish.layout import ITEM
from lsscloud.storage.files import drafting
from lsscloud.storage.folders import Folder, failing_to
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
        Replace files of the same names.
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
    properties, stored = run.item["properties"], run.rasters
    about = {
        "title": properties["title"],
        "note": properties["description"],
        "run": run.item["id"],
        **{
            f"elevation_{key}": properties["lsscloud:dem"].get(key) for key in ("credit", "license")
        },
    }
    layers: dict[str, tuple[Any, Any, dict[str, Any]]] = {
        name: (raster, raster.fill, {"description": run.cube[name].attrs["long_name"]})
        for name, raster in stored.items()
    }
    for kind, breaks in run.class_breaks.items():
        key = ", ".join(f"{code} {name}" for code, name in enumerate(NAMES, 1))
        classes = Classes(stored[f"susceptibility_{kind}"], stored["slope_unit"], breaks)
        layers[f"class_{kind}"] = classes, 0, {"description": key, "breaks": breaks}
    styles = {f"{name}.qml": style for name in layers if (style := style_of(name))}
    styles[f"{_UNITS}.qml"] = unit_style(f"susceptibility_{next(iter(run.class_breaks))}")
    names = sorted([*(f"{name}.tif" for name in layers), f"{_UNITS}.gpkg", *styles])
    _require_free(folder, names, overwrite)

    with cluster.computing(computing), drafting(folder) as draft:
        tiling = Tiling.of(run.grid, computing.chunk)
        units = partial(
            write_geopackage, draft / f"{_UNITS}.gpkg", run.unit_batches(), run.grid.wkt
        )
        jobs: list[Callable[[], None]] = [units]
        for name, (raster, nodata, tags) in layers.items():
            tags = {key: str(value) for key, value in (about | tags).items() if value}
            averaged = np.isnan(nodata) and not name.startswith("applicability")
            path = draft / f"{name}.tif"
            jobs.append(partial(write_cog, path, raster, tiling, nodata, tags, averaged))
        list(in_order("export", jobs))
        for name, style in styles.items():
            (draft / name).write_text(style, "utf-8")
    return [f"{folder.url}/{name}" for name in names]


def _require_free(folder: Folder, names: list[str], overwrite: bool) -> None:
    with failing_to(f"write to {folder.url}"):
        if folder.fs.isfile(folder.path):
            raise DestinationError(f"{folder.url} is a file. Give a folder.")
        present = folder.names()
    if ITEM in present:
        raise DestinationError(
            f"{folder.url} holds a run, which stays as it is. Give another folder."
        )
    if (taken := sorted(present.intersection(names))) and not overwrite:
        raise DestinationError(
            f"{folder.url} has {', '.join(taken[:3])} already. "
            "Replace such files with --overwrite, or choose another folder."
        )
