"""Ancillary layers as rasters on the grid: distances, categories and continuous quantities."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from lsscloud.dem.aligned import is_raster, open_aligned
from lsscloud.errors import InputError, nearest
from lsscloud.storage.tables import label_text
from lsscloud.storage.vectors import read_features
from lsscloud.terrain.cost import cost_distance
from lsscloud.terrain.declarations import Declaration
from lsscloud.terrain.distance import euclidean_distance
from lsscloud.terrain.features import raster_tiles, vector_tiles
from lsscloud.terrain.variables import is_built_in
from lsscloud.tiling.burning import Burned
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.rasters import Derived, Raster
from lsscloud.tiling.scratch import Record

if TYPE_CHECKING:
    import geopandas as gpd

log = logging.getLogger(__name__)

MAX_CATEGORIES = 10_000
MAX_DISTANCE_CLASSES = 32
#: A remembered layer with no feature this near a map is taken to be that of another region.
_NEAR_M = 20_000


class Opened(NamedTuple):
    """The layer of one variable. `features` is None for a raster."""

    layer: Declaration
    features: "gpd.GeoDataFrame | None"


class Built(NamedTuple):
    raster: Raster
    attrs: dict[str, Any]


def open_layers(layers: list[Declaration], grid: Grid) -> dict[str, Opened]:
    """Read and check the layers, by the name of each variable that they give."""
    opened: dict[str, Opened] = {}
    for one in (one for layer in layers for one in _open(layer, grid)):
        name = one.layer.variable
        if name in opened or is_built_in(name) or name in ("x", "y", "spatial_ref"):
            raise InputError(
                f"The {one.layer.what} would be the variable {name}, and that name is taken. "
                "Give it another, as NAME=FILE."
            )
        opened[name] = one
    return opened


def build(work: Workspace, elevation: Raster, opened: Opened) -> Built:
    """Put one variable on the grid, in scratch."""
    layer = opened.layer
    if layer.is_distance:
        return _distance(work, elevation, opened)
    raster, labels = _burned(work, opened) if opened.features is not None else _aligned(work, layer)
    categorical = layer.role == "categories"
    found = work.each_tile(f"check-{layer.key}", partial(_coverage, raster, elevation, categorical))
    covered, land = np.sum([summary["cells"] for summary in found], axis=0)
    if land and not covered:
        raise InputError(
            f"The {layer.what} has no value anywhere on the DEM. "
            "Check its CRS and its column, or give a layer that covers the area."
        )
    if covered < land:
        log.warning(
            "The %s has no value on %.3g%% of the land.", layer.what, 100 - 100 * covered / land
        )
    if not categorical:
        return Built(raster, {"long_name": layer.name})

    codes = np.unique(gather(found, "codes"))
    if (codes != codes.round()).any() or codes.size > MAX_CATEGORIES:
        raise InputError(
            f"The {layer.what} holds fractions or over {MAX_CATEGORIES:,} values, so they are not "
            "categories. Give it with --continuous."
        )
    present = [label_text(code) if labels is None else labels[int(code)] for code in codes]
    attrs = {"long_name": f"{layer.name}, as an index into categories", "categories": present}
    return Built(Derived(partial(_indices, codes), raster), attrs)


def _open(layer: Declaration, grid: Grid) -> Iterator[Opened]:
    if is_raster(layer.source):
        if layer.column or layer.layer:
            raise InputError(f"The {layer.what} is a raster, and has no columns or layers to name.")
        yield Opened(layer, None)
        return
    features = read_features(layer.source, grid.crs, what=layer.what, layer=layer.layer)
    if layer.remembered and not features.dwithin(shapely.box(*grid.bounds), _NEAR_M).any():
        raise InputError(
            f"The model's own {layer.what} lies far from this map. Give this area's under that "
            f"name, with --{layer.role.replace('_', '-')} {layer.name}=FILE."
        )
    if layer.is_distance and layer.column is None:
        yield Opened(layer, features)
        return
    values = features[_column(layer, features)]
    features = features[["geometry"]].assign(value=values, label=values.map(label_text, "ignore"))
    classes = sorted(set(features["label"].dropna()) - {""})
    if layer.equals is not None:
        wanted = [label_text(value) for value in layer.equals]
        for label in set(wanted) - set(classes):
            raise InputError(
                f"The {layer.what} has no feature whose {layer.column} is {label!r}. "
                + nearest(label, classes[:50])
            )
        yield Opened(layer, features[features["label"].isin(wanted)])
    elif not layer.is_distance:
        yield Opened(layer, features[features["label"].isin(classes)])
    elif not 0 < len(classes) <= MAX_DISTANCE_CLASSES:
        raise InputError(
            f"The column {layer.column} of the {layer.what} has {len(classes):,} classes, and each "
            f"would be a variable; the limit is {MAX_DISTANCE_CLASSES}. Choose some, as "
            "FILE#COLUMN=A,B, or leave the column out."
        )
    else:
        for label in classes:
            yield Opened(layer.of_class(label), features[features["label"] == label])


def _column(layer: Declaration, features: "gpd.GeoDataFrame") -> Any:
    columns = {str(name): name for name in features.columns if name != "geometry"}
    if layer.column is None:
        if len(columns) == 1:
            return next(iter(columns.values()))
        raise InputError(
            f"The {layer.what} needs a column, as FILE#COLUMN. "
            f"It has {', '.join(columns) or 'none'}."
        )
    exact = [layer.column] if layer.column in columns else []
    matches = exact or [name for name in columns if name.lower() == layer.column.strip().lower()]
    if len(matches) != 1:
        raise InputError(
            f"The {layer.what} has no column {layer.column!r}. {nearest(layer.column, columns)}"
        )
    return columns[matches[0]]


def _distance(work: Workspace, elevation: Raster, opened: Opened) -> Built:
    layer, straight = opened.layer, opened.layer.role == "distance_to"
    if opened.features is None:
        tiles = raster_tiles(work, layer, beyond=straight)
    else:
        tiles = vector_tiles(work.tiling, opened.features.geometry.to_numpy(), beyond=straight)
    if straight:
        raster = euclidean_distance(work, layer.key, tiles)
        if raster is None:
            raise InputError(f"The {layer.what} is empty. Give a layer with at least one feature.")
        return Built(raster, {"long_name": f"distance to {layer.name}", "units": "m"})

    raster, reached, cut_off = cost_distance(work, layer.key, elevation, tiles)
    if cut_off and not reached:
        raise InputError(
            f"The {layer.what} has no feature on the DEM, and a cost distance needs the slopes on "
            "the way to one. Read more of the DEM (--aoi, --margin), or use --distance-to."
        )
    if cut_off:
        log.warning("Nodata cuts %s cells off from the %s.", f"{cut_off:,}", layer.what)
    attrs = {"long_name": f"slope-weighted distance to {layer.name}", "units": "m degree"}
    return Built(raster, attrs)


def _burned(work: Workspace, opened: Opened) -> tuple[Raster, list[str] | None]:
    layer, features = opened
    assert features is not None
    if layer.role == "categories":
        values, labels = pd.factorize(features["label"], sort=True)
    else:
        values, labels = pd.to_numeric(features["value"], errors="coerce"), ()
        for text in features["label"][values.isna()].head(1):
            raise InputError(
                f"The {layer.what} holds {text!r}, which is not a number. "
                "Give it with --categories."
            )
    burned = Burned(features, np.asarray(values, np.float32), work.grid, np.nan)
    return burned.stored(work, f"layer-{layer.key}"), list(labels)


def _aligned(work: Workspace, layer: Declaration) -> tuple[Raster, None]:
    categorical = layer.role == "categories"
    array = open_aligned(
        layer.source, work.grid, work.tiling.chunk, what=layer.what, categorical=categorical
    )
    return work.ingest(f"layer-{layer.key}", array, np.nan), None


def _coverage(raster: Raster, elevation: Raster, categorical: bool, tile: Window) -> Record:
    values, land = raster.read(tile), ~np.isnan(elevation.read(tile))
    known = land & ~np.isnan(values)
    codes = pd.unique(values[known])[: MAX_CATEGORIES + 1] if categorical else np.empty(0)
    return {"cells": np.array([np.count_nonzero(known), np.count_nonzero(land)]), "codes": codes}


def _indices(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The place of each value among the sorted `codes`; NaN sorts after them all."""
    places = np.append(np.arange(codes.size, dtype=np.float32), np.float32(np.nan))
    return places[np.searchsorted(codes, values)]
