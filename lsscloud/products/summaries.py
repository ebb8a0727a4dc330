"""A run's scores under the user's parcels, roads or points."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
import shapely

from lsscloud.kernels import coverage
from lsscloud.layers.classes import NAMES, NOT_ASSESSED, classify
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.outlines import Outlines
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.streaming import by_tile, stream

_STATISTICS = coverage.FIRST_CLASS + len(NAMES)


def summarize_shapes(
    shapes: np.ndarray,
    rasters: Mapping[str, Raster],
    breaks: Mapping[str, list[float]],
    tiling: Tiling,
) -> pd.DataFrame:
    """A row for each of `shapes`, with the maximum, mean and class shares of each model.

    Cells count by the area or length of the shape within them. Shares are of the whole shape, so
    any part of it at sea or off the map is not assessed.
    """
    grid, dimensions = tiling.grid, shapely.get_dimensions(shapes)
    shapes = shapely.orient_polygons(_uniform(shapes))
    outlines = Outlines.of(shapes, grid)
    groups = by_tile(tiling, outlines.boxes)
    job = partial(_cover, rasters, breaks, grid)
    jobs = (partial(job, part, outlines.taken(at, part), dimensions[at]) for part, at in groups)
    totals = np.zeros((shapes.size, len(breaks), _STATISTICS))
    for found, (_, at) in zip(stream("summarize", jobs, len(groups)), groups, strict=True):
        highest = np.maximum(totals[at, :, coverage.MAXIMUM], found[..., coverage.MAXIMUM])
        totals[at] += found
        totals[at, :, coverage.MAXIMUM] = highest

    whole = totals[:, 0, coverage.FIRST_CLASS :].sum(axis=1)
    beyond = (outlines.boxes != np.clip(outlines.boxes, 0, grid.shape * 2)).any(axis=1)
    whole[beyond] = np.maximum(_measure(shapes[beyond], grid), whole[beyond])
    whole[whole == 0] = 1
    columns = {}
    for layer, (kind, limits) in enumerate(breaks.items()):
        own = totals[:, layer]
        weights = own[:, coverage.FIRST_CLASS :]
        assessed = weights[:, :NOT_ASSESSED].sum(axis=1)
        weights[:, NOT_ASSESSED] = whole - assessed
        assessed[assessed == 0] = np.nan
        highest = np.where(assessed > 0, own[:, coverage.MAXIMUM], np.nan).astype(np.float32)
        values = {"mean": own[:, coverage.WEIGHTED_SUM] / assessed}
        for name, weight in zip(NAMES, weights.T, strict=True):
            values[f"share_{name.replace(' ', '_')}"] = weight / whole
        if f"applicability_{kind}" in rasters:
            values["share_outside_applicability"] = own[:, coverage.FLAGGED] / whole
        columns[f"{kind}_max"] = highest
        columns[f"{kind}_max_class"] = np.array(NAMES, object)[classify(highest, limits)]
        columns |= {f"{kind}_{name}": value.astype(np.float32) for name, value in values.items()}
    return pd.DataFrame(columns)


def _uniform(shapes: np.ndarray) -> np.ndarray:
    """Each collection of mixed parts cut down to those of its highest dimension."""
    shapes = shapes.copy()
    for at in np.flatnonzero(
        shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    ):
        parts = shapely.get_parts(shapes[at])
        dimensions = shapely.get_dimensions(parts)
        shapes[at] = shapely.union_all(parts[dimensions == dimensions.max()])
    return shapes


def _measure(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """The coverage that each of `shapes` would have on an endless grid."""
    sizes = [
        shapely.get_num_geometries(shapes),
        shapely.length(shapes) / grid.dx,
        shapely.area(shapes) / grid.cell_area_m2,
    ]
    return np.choose(shapely.get_dimensions(shapes), sizes) * coverage.WHOLE


def _cover(
    rasters: Mapping[str, Raster],
    breaks: Mapping[str, list[float]],
    grid: Grid,
    window: Window,
    outlines: Outlines,
    dimensions: np.ndarray,
) -> np.ndarray:
    scores = np.stack([rasters[f"susceptibility_{kind}"].read(window) for kind in breaks])
    classes = np.stack([*map(classify, scores, breaks.values())])
    for codes, kind in zip(classes, breaks, strict=True):
        if (applicability := rasters.get(f"applicability_{kind}")) is not None:
            codes += (applicability.read(window) == 0) * np.uint8(coverage.FLAG)
    out = np.zeros((dimensions.size, len(breaks), _STATISTICS))
    coverage.cover(
        scores,
        classes,
        window.top,
        window.left,
        grid.dy / grid.dx,
        outlines.points,
        outlines.joined,
        outlines.starts,
        outlines.boxes,
        dimensions,
        np.zeros((window.height, window.width + 1), np.int64),
        np.zeros((window.height, window.width // coverage.BLOCK + 1), bool),
        out,
    )
    return out
