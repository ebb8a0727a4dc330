"""GeoZarr overviews: coarser copies in groups of the cube, whose root stays the full resolution."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import zarr
import zarr_cm

from lsscloud.kernels.shrinking import FACTOR, shrink
from lsscloud.layers.protocol import Layer
from lsscloud.publish.cube import Cube, StoredRaster
from lsscloud.storage.folders import failing_to
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.passes import Workspace

_CHUNK, _SMALL_ENOUGH = 512, 256


def add_overviews(work: Workspace, cube: Cube, layers: Sequence[Layer]) -> list[str]:
    """Add levels of the finished cube's scores and elevation, until one fits a small screen.

    Returns the names of their groups.
    """
    layers = [layer for layer in layers if layer.role == "score" or layer.name == "elevation"]
    names, url = [layer.name for layer in layers], cube.rasters[layers[0].name].folder.url
    finer, grid, factor = cube, work.grid, 1
    # The convention cannot name the root as a level, so it follows the first score's arrays.
    layout: list[Any] = [_level(names[0], grid)]
    while max(grid.shape) > _SMALL_ENOUGH:
        rasters = {name: finer.rasters[name] for name in names}
        height, width, factor = -(-grid.height // FACTOR), -(-grid.width // FACTOR), factor * FACTOR
        grid = replace(grid, dx=grid.dx * FACTOR, dy=grid.dy * FACTOR, height=height, width=width)
        level = Workspace(Tiling(grid, _CHUNK), work.scratch)
        finer = Cube.create(f"{url}/{factor}", level.tiling, layers, {})
        level.each_tile(f"overview-{factor}", partial(_write_tile, finer, rasters), again=True)
        step = {"scale": [float(FACTOR)] * 2, "translation": [0.0, 0.0]}
        derived = {"derived_from": layout[-1]["asset"], "transform": step}
        layout.append(_level(f"{factor}/{names[0]}", grid) | derived)
    if factor == 1:
        return []
    with failing_to(f"write to {url}"), warnings.catch_warnings(action="ignore"):
        root = zarr.open_group(url, mode="r+", use_consolidated=False)
        pyramid = zarr_cm.multiscales.create(layout=layout, resampling_method="average")
        root.update_attributes(zarr_cm.multiscales.insert(dict(root.attrs), pyramid))
        zarr.consolidate_metadata(root.store)
    return [level["asset"].partition("/")[0] for level in layout[1:]]


def _level(asset: str, grid: Grid) -> dict[str, Any]:
    place = {"spatial:shape": list(grid.shape), "spatial:transform": list(grid.transform[:6])}
    return {"asset": asset, **place}


def _write_tile(level: Cube, finer: dict[str, StoredRaster], tile: Window) -> None:
    layers = {name: np.empty(tile.shape, np.float32) for name in finer}
    for name, raster in finer.items():
        shrink(raster.read(Window(*(FACTOR * cells for cells in tile))), layers[name])
    level.write(tile, layers)
