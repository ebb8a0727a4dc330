"""`summarize`: susceptibility and ranked exposure by parcel, village, road or point."""

import logging
import os
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from lsscloud.errors import InputError
from lsscloud.inventory.features import Placement, leading_parts, on_grid, open_features
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.signatures import takes
from lsscloud.options.summary import SummaryOptions
from lsscloud.products.exposure import ranked
from lsscloud.products.sections import cut_lines
from lsscloud.products.summaries import ranking_map, summarize_shapes
from lsscloud.storage.feature_files import require_writable, with_exact_numbers, write_features
from lsscloud.storage.fetching import suffix_of
from lsscloud.storage.tables import find_column, numbers, place_of, with_numbers
from lsscloud.storage.vectors import name_of
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.workflow.foreign_maps import ForeignMap, open_map

log = logging.getLogger(__name__)

_GROUPS = SummaryOptions, ComputeOptions


@takes(*_GROUPS)
def summarize(
    run: Any, features: Any, out: Any = None, *, overwrite: bool = False, **options: Any
) -> gpd.GeoDataFrame:
    """The scores under each of the user's features, and their rank by exposure.

    Parameters
    ----------
    run
        A `Run`, or its folder or URL; or anybody's raster or DataArray of scores.
    features
        Polygons, lines or points: a vector file, a GeoDataFrame, or a table with coordinates.
    out
        A ``.parquet``, ``.gpkg`` or ``.csv`` file to write the result to.
    overwrite
        Replace `out` if it exists.

    Returns
    -------
    geopandas.GeoDataFrame
        The features as they came and in their order, with ``rank`` and ``exposure``, and with
        ``<name>_max``, ``<name>_max_class``, ``<name>_mean`` and ``<name>_share_<class>`` for each
        model and the runout. Its ``attrs`` name those ``maps``, and the one it is ``ranked_by``.

    Examples
    --------
    >>> import lsscloud
    >>> run = lsscloud.demo()
    >>> table = summarize(run, run.units[["geometry"]].head(3), buffer=50)
    >>> sorted(table["rank"].tolist())
    [1, 2, 3]
    """
    chosen, computing = split_options(options, *_GROUPS)
    if out is not None:
        require_writable(out := os.fspath(out), overwrite)
    with cluster.computing(computing):
        scored = open_map(run, computing)
        grid, contents = scored.grid, scored.contents
        frame, shapes, weights, chainage = _features(features, grid, chosen)
        ground = shapely.buffer(shapes, chosen.buffer) if chosen.buffer else shapes
        tiling = Tiling.of(grid, computing.chunk)
        summary = summarize_shapes(ground, contents, scored.rasters, tiling)

    # A line is hit more often the longer it is. Its metres have no match in a point or a polygon.
    is_line, lengths = shapely.get_dimensions(shapes) == 1, shapely.length(shapes)
    all_lines = (is_line | shapely.is_empty(shapes)).all()
    columns = chainage | ranked(summary.exposure, weights * lengths if all_lines else weights)
    if is_line.any():
        exposed = np.where(is_line, lengths * summary.high_share, np.nan)
        columns["exposed_length_m"] = exposed.astype(np.float32)
    columns |= summary.columns
    if isinstance(scored, ForeignMap):
        for name in (f"{contents.leading.name}_{figure}" for figure in ("max", "mean")):
            columns[name] = scored.offset + scored.scale * columns[name]

    table = _joined(frame, columns)
    result = with_exact_numbers(table) if frame.attrs["saved_as_text"] else table
    if out is not None:
        write_features(table if suffix_of(out) == ".csv" else result, out)
    result.attrs = {"maps": list(contents.maps), "ranked_by": ranking_map(contents).name}
    return result


def _features(
    source: Any, grid: Grid, chosen: SummaryOptions
) -> tuple[gpd.GeoDataFrame, np.ndarray, np.ndarray, dict[str, Any]]:
    """The rows to summarise, their shapes on the grid, their weights and any chainage columns."""
    name = name_of(source, "feature layer")
    placement = Placement(
        chosen.features_crs, chosen.features_layer, chosen.coordinates, "features"
    )
    frame = open_features(source, grid, "feature layer", placement)
    if unplaced := frame.attrs["without_geometry"]:
        log.warning("%d features have no geometry or coordinates, and are left out.", unplaced)
    shapes = leading_parts(on_grid(frame, grid, name, "features"), dimension=1)
    weights = np.ones(len(frame)) if chosen.weight is None else _weights(frame, chosen.weight, name)
    if chosen.segment is None:
        return frame, shapes, weights, {}
    rows, shapes, start, end = cut_lines(shapes, chosen.segment)
    frame, cut = frame.iloc[rows].reset_index(drop=True), ~np.isnan(start)
    frame.loc[cut, "geometry"] = gpd.GeoSeries(shapes[cut], crs=grid.crs).to_crs(frame.crs).array
    return frame, shapes, weights[rows], {"chainage_from_m": start, "chainage_to_m": end.round(3)}


def _weights(frame: pd.DataFrame, column: str, name: str) -> np.ndarray:
    cells = frame[column := find_column(frame, column, name)]
    if not pd.api.types.is_numeric_dtype(cells):
        cells = with_numbers(frame)[column]
    weights = numbers(cells, name)
    if (wrong := (weights < 0) | np.isinf(weights)).any():
        raise InputError(
            f"{place_of(cells[wrong], name)} cannot be a weight. "
            "Give numbers from 0 up, and leave unknown ones empty."
        )
    if unknown := np.isnan(weights).sum():
        log.warning("%d features have no value in column %r, and so no rank.", unknown, column)
    return weights


def _joined(frame: gpd.GeoDataFrame, columns: dict[str, Any]) -> gpd.GeoDataFrame:
    """`frame` with `columns`, and with any of its own of the same name ending in ``_input``."""
    renamed = {name: f"{name}_input" for name in frame if str(name).lower() in columns}
    for name in renamed:
        while renamed[name] in frame:
            renamed[name] += "_input"
    table = frame.rename(columns=renamed).assign(**columns)
    table.attrs = {}
    return table
