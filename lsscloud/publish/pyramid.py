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
from lsscloud.publish.coarsening import of_severity, takes_worst, worst
from lsscloud.publish.cube import Cube, StoredRaster
from lsscloud.storage.folders import failing_to
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.passes import Workspace

_CHUNK, _SMALL_ENOUGH = 512, 256


def coarsened(grid: Grid, layers: Sequence[Layer]) -> list[Layer]:
    """The layers that have overviews: scores and elevation by their mean, others by the worst."""
    kept = [layer for layer in layers if layer.role or layer.name == "elevation"]
    return kept if max(grid.shape) > _SMALL_ENOUGH else []


def add_overviews(work: Workspace, cube: Cube, layers: Sequence[Layer]) -> list[str]:
    """Add levels to the finished cube until one fits a small screen, and name their groups."""
    if not (layers := coarsened(work.grid, layers)):
        return []
    first, finer, grid, factor = layers[0].name, cube, work.grid, 1
    url = cube.rasters[first].folder.url
    # The convention cannot name the root as a level, so it follows the first score's arrays.
    layout: list[Any] = [_level(first, grid)]
    while max(grid.shape) > _SMALL_ENOUGH:
        height, width, factor = -(-grid.height // FACTOR), -(-grid.width // FACTOR), factor * FACTOR
        grid = replace(grid, dx=grid.dx * FACTOR, dy=grid.dy * FACTOR, height=height, width=width)
        level, rasters = Workspace(Tiling(grid, _CHUNK), work.scratch), finer.rasters
        finer = Cube.create(f"{url}/{factor}", level.tiling, layers, {})
        level.each_tile(f"overview-{factor}", partial(_write, finer, layers, rasters), again=True)
        step = {"scale": [float(FACTOR)] * 2, "translation": [0.0, 0.0]}
        derived = {"derived_from": layout[-1]["asset"], "transform": step}
        layout.append(_level(f"{factor}/{first}", grid) | derived)
    with failing_to(f"write to {url}"), warnings.catch_warnings(action="ignore"):
        root = zarr.open_group(url, mode="r+", use_consolidated=False)
        pyramid = zarr_cm.multiscales.create(layout=layout, resampling_method="average")
        root.update_attributes(zarr_cm.multiscales.insert(dict(root.attrs), pyramid))
        zarr.consolidate_metadata(root.store)
    return [level["asset"].partition("/")[0] for level in layout[1:]]


def _level(asset: str, grid: Grid) -> dict[str, Any]:
    place = {"spatial:shape": list(grid.shape), "spatial:transform": list(grid.transform[:6])}
    return {"asset": asset, **place}


def _write(level: Cube, layers: list[Layer], finer: dict[str, StoredRaster], tile: Window) -> None:
    window = Window(*(FACTOR * cells for cells in tile))
    for layer in layers:
        # Chunk by chunk, so that those of one value cost nothing.
        side = finer[layer.name].chunks
        is_aligned = not any(size % FACTOR for size in side)
        raster = finer[layer.name]
        pieces = raster.pieces(window) if is_aligned else [(window, raster.read(window))]
        first = pieces[0][1]
        if all(cells.size == 1 and cells.tobytes() == first.tobytes() for _, cells in pieces):
            level.write(tile, {layer.name: first})
            continue
        out = np.full(tile.shape, layer.fill, layer.dtype)
        for extent, cells in pieces:
            place = Window(*(at // FACTOR for at in extent))
            part, coarse = place.overlap(tile), _coarse(layer, cells, extent)
            out[part.within(tile)] = coarse if cells.size == 1 else coarse[part.within(place)]
        level.write(tile, {layer.name: out})


def _coarse(layer: Layer, cells: np.ndarray, extent: Window) -> np.ndarray:
    if cells.size == 1:
        return cells
    if takes_worst(layer):
        return of_severity(layer, worst(layer, cells, extent, FACTOR))
    out = np.empty([size // FACTOR for size in cells.shape], np.float32)
    shrink(cells, out)
    return out
