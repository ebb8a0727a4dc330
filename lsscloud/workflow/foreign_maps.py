"""Anybody's raster of scores, opened so that `evaluate` and `summarize` can read it like a run."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import xarray as xr

from lsscloud.dem.aligned import is_raster, open_aligned
from lsscloud.dem.opening import open_dem
from lsscloud.errors import InputError, public_name
from lsscloud.layers.classes import BY_AREA, NAMES, NOT_ASSESSED, count_scores
from lsscloud.layers.protocol import Layer
from lsscloud.options.computing import ComputeOptions
from lsscloud.publish.contents import Contents, ScoredMap, class_layer
from lsscloud.publish.land import Classes
from lsscloud.publish.run_folder import total
from lsscloud.storage.fetching import Access, absolute, suffix_of
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import gather, workspace
from lsscloud.tiling.rasters import Derived, Raster
from lsscloud.tiling.scratch import Record
from lsscloud.workflow.runs import Run, open_run

_NAME = "map"
_CLASS_STEP = 1 / (NOT_ASSESSED - 1)


@dataclass(frozen=True)
class ForeignMap:
    """Has the `grid`, `contents` and `rasters` of a `Run`, with one model and no slope units.

    Its scores run from 0 to 1. The raster's own values are ``offset + scale * score``.
    """

    grid: Grid
    contents: Contents
    rasters: dict[str, Raster]
    #: NaN off the land: the DEM if there is one, or else the scores.
    land: Raster
    offset: float
    scale: float

    @property
    def class_breaks(self) -> dict[str, list[float]]:
        return {name: scored.breaks for name, scored in self.contents.maps.items()}


def open_map(source: Any, computing: ComputeOptions, dem: Any = None) -> Run | ForeignMap:
    """A run, or else a raster or DataArray in which a higher value means more prone to fail.

    Whole numbers from 1 to 5 are taken as the five classes. With a `dem`, the raster is read on
    its grid, and ``elevation`` is among the rasters.
    """
    is_path = isinstance(source, str | os.PathLike)
    if not (isinstance(source, xr.DataArray) or (is_path and _is_raster_file(source))):
        if dem is not None:
            raise InputError("A run holds its own elevations. Leave out --dem.")
        return open_run(source)
    heights = open_dem(source if dem is None else dem, chunk=computing.chunk)
    grid, rasters = Grid.of(heights), {}
    with workspace(grid, computing) as work:
        cells = open_aligned(source, grid, work.tiling.chunk, what="map", categorical=True)
        values = work.ingest("values", cells, np.nan)
        if dem is not None:
            rasters["elevation"] = work.ingest("elevation", heights.data, np.nan, rim=1)
        found = work.each_tile("find-range", partial(_range, values))
        if not (extremes := gather(found, "extremes")).size:
            raise InputError(f"The map {public_name(source)} holds no score. Check its nodata.")
        low, high = float(extremes.min()), float(extremes.max())
        is_classes = gather(found, "whole").all() and low >= 1 and high == NOT_ASSESSED
        offset, scale = (0.0, 1.0) if low >= 0 and high <= 1 else (low, high - low or 1.0)
        if is_classes:
            offset, scale = 1.0, high - 1
        scores = Derived(partial(_scaled, offset, scale), values)
        if is_classes:
            breaks, basis = [(n + 0.5) * _CLASS_STEP for n in range(4)], "its own classes"
        else:
            counts = work.each_tile("count-scores", partial(_count, scores))
            breaks, basis = BY_AREA.breaks(total(counts, "counts"))

    name = str(getattr(source, "name", "") or "") if not is_path else ""
    name = name.removeprefix("susceptibility_") if name.startswith("susceptibility_") else _NAME
    layers = [Layer(f"susceptibility_{name}", "scores", role="score"), class_layer(name, name)]
    land = rasters.get("elevation", scores)
    rasters |= {layers[0].name: scores, layers[1].name: Classes(scores, breaks, land)}
    facts = {"source": public_name(source)} | _tags(source)
    names = layers[0].name, layers[1].name, None
    scored = ScoredMap(name, name, *names, breaks, basis, [0.0] * len(NAMES), True, facts)
    by_name = {layer.name: layer for layer in layers}
    contents = Contents(by_name, {name: scored}, dict.fromkeys(by_name, name), {name: facts})
    return ForeignMap(grid, contents, rasters, land, offset, scale)


def _is_raster_file(path: Any) -> bool:
    """A run's folder may be called anything, so a folder of tiles is given as a pattern."""
    return is_raster(path) and (suffix_of(os.fspath(path)) == ".zarr" or not os.path.isdir(path))


def _tags(source: Any) -> dict[str, Any]:
    """They say which trained model made the scores, if one of ours did."""
    if isinstance(source, xr.DataArray):
        return dict(source.attrs)
    if suffix_of(url := os.fspath(source)) not in (".tif", ".tiff"):
        return {}
    with Access().local_copy(absolute(url)) as path, rasterio.open(Path(path)) as file:
        return file.tags()


def _range(values: Raster, tile: Window) -> Record:
    cells = values.read(tile)
    cells = cells[np.isfinite(cells)]
    extremes = [cells.min(), cells.max()] if cells.size else []
    return {"extremes": np.array(extremes), "whole": np.array([(cells == cells.round()).all()])}


def _scaled(offset: float, scale: float, values: np.ndarray) -> np.ndarray:
    return ((values - offset) / scale).astype(np.float32).clip(0, 1)


def _count(scores: Raster, tile: Window) -> Record:
    return {"counts": count_scores(scores.read(tile))}
