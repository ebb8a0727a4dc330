"""A map's layers under the user's parcels, roads or points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from lsscloud.inventory.features import leading_parts
from lsscloud.kernels import coverage
from lsscloud.layers.classes import HIGH, NAMES, NOT_ASSESSED, classify
from lsscloud.products.exposure import mean_exposure
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.outlines import Outlines
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.streaming import by_tile, stream


class _Source(NamedTuple):
    values: Raster
    breaks: Sequence[float] = ()
    applicability: Raster | None = None


@dataclass(frozen=True)
class Summary:
    """A row for each feature."""

    columns: dict[str, np.ndarray]
    #: On the map that ranks them: the mean exposure, and the share that is high or very high.
    exposure: np.ndarray
    high_share: np.ndarray


def ranking_map(contents: Contents) -> ScoredMap:
    """What debris reaches says more about a road or a house than where it starts."""
    return contents.maps.get("runout", contents.leading)


def summarize_shapes(
    shapes: np.ndarray, contents: Contents, rasters: Mapping[str, Raster], tiling: Tiling
) -> Summary:
    """The maximum, mean and class shares of each scored map, and a figure for each other layer.

    Cells count by the area or length of the shape within them. Shares are of the whole shape, so
    any part of it on water or off the map is not assessed.
    """
    sources = {
        name: _Source(rasters[own.scores], own.breaks, rasters.get(own.applicability or ""))
        for name, own in contents.maps.items()
    }
    others = [layer for layer in contents.layers.values() if layer.by_unit and not layer.role]
    covers = contents.with_role("cover")
    plain = [_Source(rasters[layer.name]) for layer in others + covers]
    totals, whole = _totals(shapes, [*sources.values(), *plain], tiling)
    weights = totals[..., coverage.FIRST_CLASS : coverage.FIRST_SUM]
    sums, assessed = totals[..., coverage.FIRST_SUM :], weights[..., :NOT_ASSESSED].sum(axis=2)
    weights[..., NOT_ASSESSED] = whole - assessed
    shares = weights / whole[:, None]
    assessed[assessed == 0] = np.nan
    figures = {
        "max": np.where(assessed > 0, totals[..., coverage.MAXIMUM], np.nan).astype(np.float32),
        "mean": (sums.sum(axis=2) / assessed).astype(np.float32),
    }

    columns = {}
    for at, (name, source) in enumerate(sources.items()):
        highest = columns[f"{name}_max"] = figures["max"][at]
        columns[f"{name}_max_class"] = np.array(NAMES, object)[classify(highest, source.breaks)]
        columns[f"{name}_mean"] = figures["mean"][at]
        own = dict(zip(NAMES, shares[at].T, strict=True))
        if source.applicability is not None:
            own["outside applicability"] = totals[at, :, coverage.FLAGGED] / whole
        for part, share in own.items():
            columns[f"{name}_share_{part.replace(' ', '_')}"] = share.astype(np.float32)
    for at, layer in enumerate(others, len(sources)):
        columns[f"{layer.name}_{layer.by_unit}"] = figures[str(layer.by_unit)][at]

    ranking = ranking_map(contents)
    at = list(sources).index(ranking.name)
    # Water is known to be no ground at all, so a lake does not count against its shore.
    covered = sums[len(sums) - len(covers) :].sum(axis=(0, 2))
    weights[at, :, NOT_ASSESSED] = np.maximum(weights[at, :, NOT_ASSESSED] - covered, 0)
    exposure = mean_exposure(weights[at], sums[at], ranking.breaks)
    high_share = np.where(assessed[at] > 0, shares[at, :, HIGH:NOT_ASSESSED].sum(axis=1), np.nan)
    return Summary(columns, exposure, high_share)


def _totals(
    shapes: np.ndarray, sources: Sequence[_Source], tiling: Tiling
) -> tuple[np.ndarray, np.ndarray]:
    """The statistics of `coverage` as ``[source, shape]``, and the weight of each whole shape."""
    grid, dimensions = tiling.grid, shapely.get_dimensions(shapes)
    shapes = shapely.orient_polygons(leading_parts(shapes, dimension=2))
    outlines = Outlines.of(shapes, grid)
    groups = by_tile(tiling, outlines.boxes)
    job = partial(_cover, sources, grid)
    jobs = (partial(job, part, outlines.taken(at, part), dimensions[at]) for part, at in groups)
    totals = _nothing(shapes.size, len(sources))
    for found, (_, at) in zip(stream("summarize", jobs, len(groups)), groups, strict=True):
        highest = np.maximum(totals[at, :, coverage.MAXIMUM], found[..., coverage.MAXIMUM])
        totals[at] += found
        totals[at, :, coverage.MAXIMUM] = highest

    whole = totals[:, 0, coverage.FIRST_CLASS : coverage.FIRST_SUM].sum(axis=1)
    beyond = (outlines.boxes != np.clip(outlines.boxes, 0, grid.shape * 2)).any(axis=1)
    whole[beyond] = np.maximum(_measure(shapes[beyond], grid), whole[beyond])
    whole[whole == 0] = 1
    return totals.swapaxes(0, 1), whole


def _nothing(shapes: int, sources: int) -> np.ndarray:
    totals = np.zeros((shapes, sources, coverage.STATISTICS))
    totals[..., coverage.MAXIMUM] = -np.inf
    return totals


def _measure(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """The coverage that each of `shapes` would have on an endless grid."""
    sizes = [
        shapely.get_num_geometries(shapes),
        shapely.length(shapes) / grid.dx,
        shapely.area(shapes) / grid.cell_area_m2,
    ]
    return np.choose(shapely.get_dimensions(shapes), sizes) * coverage.WHOLE


def _cover(
    sources: Sequence[_Source],
    grid: Grid,
    window: Window,
    outlines: Outlines,
    dimensions: np.ndarray,
) -> np.ndarray:
    scores = np.empty((len(sources), *window.shape), np.float32)
    classes = np.empty(scores.shape, np.uint8)
    for values, codes, source in zip(scores, classes, sources, strict=True):
        values[:] = source.values.read(window)
        codes[:] = classify(values, source.breaks)
        if source.applicability is not None:
            codes += (source.applicability.read(window) == 0) * np.uint8(coverage.FLAG)
    out = _nothing(dimensions.size, len(sources))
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
