"""A run in the formats of desktop GIS: COGs, a GeoPackage, and their QGIS styles."""

from collections.abc import Iterable
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyogrio
import rasterio
import rasterio.shutil

from lsscloud.layers.classes import NAMES, classify
from lsscloud.products import legend
from lsscloud.products.report import render
from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.rasters import Raster

_BLOCK, _CACHE_MEGABYTES = 512, 256


class Classes:
    """A `Raster` of classes from 1, with 0 where there is no land."""

    def __init__(self, scores: Raster, units: Raster, breaks: list[float]) -> None:
        self._scores, self._units, self._breaks = scores, units, breaks

    def read(self, window: Window) -> np.ndarray:
        classes = classify(self._scores.read(window), self._breaks)
        return (classes + 1) * (self._units.read(window) > 0)


def write_cog(
    path: Path, raster: Raster, tiling: Tiling, nodata: Any, tags: dict[str, str], averaged: bool
) -> None:
    """Write a cloud-optimised GeoTIFF whose overviews are `averaged`, or else take one cell."""
    grid, plain = tiling.grid, path.with_suffix(".plain")
    profile = {
        "driver": "GTiff",
        "height": grid.height,
        "width": grid.width,
        "count": 1,
        "dtype": raster.read(Window(0, 0, 1, 1)).dtype,
        "crs": grid.wkt,
        "transform": grid.transform,
        "nodata": nodata,
    }
    layout = {"tiled": True, "blockxsize": _BLOCK, "blockysize": _BLOCK, "sparse_ok": True}
    # GDAL's COG driver can only copy, so the tiles go to a plain file first.
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_MEGABYTES * 2**20, GDAL_NUM_THREADS="ALL_CPUS"):
        with rasterio.open(plain, "w", bigtiff="if_safer", **profile, **layout) as file:
            file.update_tags(**tags)
            if isinstance(raster, Classes):
                file.write_colormap(1, dict(enumerate(map(_channels, legend.CLASS_COLOURS), 1)))
            for tile in tiling.tiles:
                file.write(
                    raster.read(tile), 1, window=((tile.top, tile.bottom), (tile.left, tile.right))
                )
        rasterio.shutil.copy(
            plain,
            path,
            driver="COG",
            compress="deflate",
            level=1,
            blocksize=_BLOCK,
            bigtiff="if_safer",
            overview_resampling="average" if averaged else "nearest",
        )
    plain.unlink()


def write_geopackage(path: Path, batches: Iterable[pa.Table], wkt: str) -> None:
    """Write the slope-unit table as it streams by."""
    tables = (table.drop_columns("bbox").replace_schema_metadata() for table in batches)
    first = next(tables)
    parts = (part for table in chain([first], tables) for part in table.to_batches())
    pyogrio.write_arrow(
        pa.RecordBatchReader.from_batches(first.schema, parts),
        path,
        layer=path.stem,
        driver="GPKG",
        geometry_name="geometry",
        geometry_type="MultiPolygon",
        crs=wkt,
        # GDAL before 3.7 warns of the later version.
        dataset_options={"VERSION": "1.3"},
    )


def style_of(name: str) -> str | None:
    """The QGIS style of an exported raster, if it has one."""
    surface = name.partition("_")[0]
    entries: list[tuple[float, str, int, str]]
    if surface == "susceptibility":
        stops = np.linspace(0, 1, len(legend.SCORE_COLOURS))
        entries = [(v, c, 255, f"{v:g}") for v, c in zip(stops, legend.SCORE_COLOURS, strict=True)]
    elif surface == "class":
        classes = enumerate(zip(legend.CLASS_COLOURS, NAMES, strict=True), 1)
        entries = [(code, colour, 255, label.capitalize()) for code, (colour, label) in classes]
    elif surface == "applicability":
        entries = [(0, "#20242a", 190, "Unlike the training ground"), (1, "#ffffff", 0, "Like it")]
    else:
        return None
    is_score = surface == "susceptibility"
    return render(
        "raster.qml",
        entries=entries,
        highest=entries[-1][0],
        ramp="INTERPOLATED" if is_score else "EXACT",
        # Left clear, ground that was not assessed would look like the safest of all.
        nodata=_rgba(legend.NOT_ASSESSED_COLOUR) if is_score else None,
    )


def unit_style(column: str) -> str:
    """The QGIS style that shades slope units by a score."""
    steps = [round(float(edge), 3) for edge in np.linspace(0, 1, len(legend.SCORE_COLOURS) + 1)]
    rules = [
        (
            f'"{column}" >= {low}' + f' AND "{column}" < {high}' * (high < 1),
            _rgba(colour),
            f"{low:g} – {high:g}",
        )
        for (low, high), colour in zip(pairwise(steps), legend.SCORE_COLOURS, strict=True)
    ]
    rules.append(("ELSE", _rgba(legend.NOT_ASSESSED_COLOUR), NAMES[-1].capitalize()))
    return render("units.qml", rules=rules)


def _channels(colour: str) -> tuple[int, ...]:
    return (*bytes.fromhex(colour[1:]), 255)


def _rgba(colour: str) -> str:
    return ",".join(map(str, _channels(colour)))
