"""`summarize`: susceptibility by parcel, district, road or point."""

import logging
import os
from typing import Any

import geopandas as gpd
import shapely

from lsscloud.inventory.features import Placement, on_grid, open_features
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.summary import SummaryOptions
from lsscloud.products.summaries import summarize_shapes
from lsscloud.storage.feature_files import require_writable, with_exact_numbers, write_features
from lsscloud.storage.fetching import suffix_of
from lsscloud.storage.vectors import name_of
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Tiling
from lsscloud.workflow.runs import open_run

log = logging.getLogger(__name__)


def summarize(
    run: Any, features: Any, out: Any = None, *, overwrite: bool = False, **options: Any
) -> gpd.GeoDataFrame:
    """The maximum, mean and share by class of each model under each of the user's features.

    Parameters
    ----------
    run
        A `Run`, or its folder or URL.
    features
        Polygons, lines or points: a vector file, a GeoDataFrame, or a table with coordinates.
    out
        A ``.parquet``, ``.gpkg`` or ``.csv`` file to write the result to.
    overwrite
        Replace `out` if it exists.
    **options
        ``buffer`` in metres; ``features_crs``, ``features_layer`` and ``coordinates``; and the
        options for computing.

    Returns
    -------
    geopandas.GeoDataFrame
        The features as they came, with ``<kind>_max``, ``<kind>_max_class``, ``<kind>_mean`` and
        ``<kind>_share_<class>`` for each model. The maximum and mean are of the assessed part.

    Examples
    --------
    >>> import lsscloud
    >>> run = lsscloud.demo()
    >>> table = summarize(run, run.units[["geometry"]].head(3), buffer=50)
    >>> table.filter(like="share").sum(axis=1).round(3).tolist()
    [1.0, 1.0, 1.0]
    """
    chosen, computing = split_options(options, SummaryOptions, ComputeOptions)
    if out is not None:
        require_writable(out := os.fspath(out), overwrite)
    run = open_run(run)
    placement = Placement(
        chosen.features_crs, chosen.features_layer, chosen.coordinates, "features"
    )
    frame = open_features(features, run.grid, "feature layer", placement)
    if unplaced := frame.attrs["without_geometry"]:
        log.warning("%d features have no geometry or coordinates, and are left out.", unplaced)
    shapes = on_grid(frame, run.grid, name_of(features, "feature layer"), "features")
    if chosen.buffer:
        shapes = shapely.buffer(shapes, chosen.buffer)
    with cluster.computing(computing):
        tiling = Tiling.of(run.grid, computing.chunk)
        table = summarize_shapes(shapes, run.rasters, run.class_breaks, tiling)

    saved_as_text = frame.attrs["saved_as_text"]
    taken = {name: f"{name}_input" for name in frame if str(name).lower() in table}
    frame = frame.rename(columns=taken).assign(**{name: table[name].to_numpy() for name in table})
    frame.attrs.clear()
    result = with_exact_numbers(frame) if saved_as_text else frame
    if out is not None:
        write_features(frame if suffix_of(out) == ".csv" else result, out)
    return result
