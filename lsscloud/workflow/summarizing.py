"""`summarize`: susceptibility by parcel, district, road or point."""

import logging
import os
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely

from lsscloud.errors import InputError
from lsscloud.inventory.features import Placement, name_of, on_grid, open_features
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.products import SummaryOptions
from lsscloud.products.summaries import summarize_shapes
from lsscloud.storage.fetching import suffix_of
from lsscloud.storage.files import as_text, drafting_file, require_free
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
        out = os.fspath(out)
        if suffix_of(out) not in _WRITERS:
            raise InputError(f"Cannot tell a format from {out}. End it in {', '.join(_WRITERS)}.")
        require_free(out, overwrite)
    run = open_run(run)
    placement = Placement(
        chosen.features_crs, chosen.features_layer, chosen.coordinates, "features"
    )
    frame = open_features(features, run.grid, "feature layer", placement)
    if unplaced := frame.attrs.get("without_geometry", 0) + int(frame.geometry.isna().sum()):
        log.warning("%d features have no geometry or coordinates, and are left out.", unplaced)
        frame = frame[~frame.geometry.isna()]
    shapes = on_grid(frame, run.grid, name_of(features, "feature layer"), "features")
    if chosen.buffer:
        shapes = shapely.buffer(shapes, chosen.buffer)
    with cluster.computing(computing):
        tiling = Tiling.of(run.grid, computing.chunk)
        table = summarize_shapes(shapes, run.rasters, run.class_breaks, tiling)

    taken = {name: f"{name}_input" for name in frame if str(name).lower() in table}
    frame = frame.rename(columns=taken).assign(**{name: table[name].to_numpy() for name in table})
    frame.attrs.clear()
    if out is not None:
        with drafting_file(out) as draft:
            _WRITERS[suffix_of(out)](frame.reset_index(drop=True), draft)
    return frame


def _write_parquet(frame: gpd.GeoDataFrame, path: Path) -> None:
    frame.to_parquet(path, compression="zstd", write_covering_bbox="bbox" not in frame)


def _write_geopackage(frame: gpd.GeoDataFrame, path: Path) -> None:
    # The user's own "fid" need be neither whole numbers nor unique.
    key = "summary_fid" if "fid" in frame.columns.astype(str).str.lower() else "fid"
    frame.to_file(path, driver="GPKG", use_arrow=True, layer_options={"FID": key})


def _write_csv(frame: gpd.GeoDataFrame, path: Path) -> None:
    table = pd.DataFrame(frame.drop(columns="geometry")).rename(columns=as_text)
    for name in table.select_dtypes(["object", "string", "category"]):
        table[name] = table[name].map(as_text)
    # The mark makes Excel read it as UTF-8.
    table.to_csv(path, index=False, encoding="utf-8-sig")


_WRITERS = {".parquet": _write_parquet, ".gpkg": _write_geopackage, ".csv": _write_csv}
