"""Vector layers as users keep them, in the CRS of the grid."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import geopandas as gpd
import numpy as np
import pyogrio
import pyproj
import shapely

from lsscloud.errors import InputError, nearest
from lsscloud.storage.fetching import Access, Missing, suffix_of

_PARQUET = (".parquet", ".geoparquet", ".pq")
_IN_ARCHIVES = (".shp", ".gpkg", ".geojson", ".fgb", ".gml", ".kml", ".tab")
_UNREADABLE = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, zipfile.BadZipFile)


def read_features(
    source: Any, crs: Any, *, what: str, layer: str | None = None, source_crs: Any = None
) -> gpd.GeoDataFrame:
    """The features of a file, URL or GeoDataFrame, valid, flat and in the wanted CRS.

    `what` names the input in errors, as in ``"stream layer"``. A `crs` of None keeps the
    layer's own CRS, which `source_crs` supplies or overrides. Rows without a geometry are dropped
    and counted in ``attrs["without_geometry"]``; the others keep their index.
    """
    name = f"The {what}" if _in_memory(source) else f"The {what} {os.fspath(source)}"
    features = _as_frame(source) if _in_memory(source) else _read(os.fspath(source), layer, name)
    if not isinstance(features, gpd.GeoDataFrame) or features.active_geometry_name is None:
        raise InputError(f"{name} has no geometries. Give a file of points, lines or polygons.")
    blank = shapely.get_num_coordinates(features.geometry.to_numpy()) == 0
    features = features[~blank]
    features.attrs["without_geometry"] = int(blank.sum())
    if source_crs is not None:
        features = features.set_crs(source_crs, allow_override=True)
    if features.empty:
        raise InputError(f"{name} is empty. Give a layer with at least one feature.")
    if features.crs is None or features.crs.is_engineering or "ndefined" in features.crs.name:
        raise InputError(f"{name} has no CRS. Save it with one (for a shapefile, its .prj file).")
    if features.active_geometry_name != "geometry":
        features = features.drop(columns="geometry", errors="ignore").rename_geometry("geometry")

    shapes = features.geometry if crs is None else _reprojected(features.geometry, crs, name)
    return features.set_geometry(gpd.GeoSeries(_repaired(shapes), features.index, shapes.crs))


def layer_names(source: Any) -> list[str]:
    """The layers of a file that have geometries; none for GeoParquet or a GeoDataFrame."""
    if _in_memory(source) or suffix_of(os.fspath(source)) in _PARQUET:
        return []
    with _local_copy(os.fspath(source), f"The file {os.fspath(source)}") as path:
        return list(_layers(path))


def _in_memory(source: Any) -> bool:
    return not isinstance(source, str | os.PathLike)


def _as_frame(source: Any) -> Any:
    return gpd.GeoDataFrame(geometry=source) if isinstance(source, gpd.GeoSeries) else source


def _read(url: str, layer: str | None, name: str) -> gpd.GeoDataFrame:
    with _local_copy(url, name) as path:
        if path.lower().endswith(_PARQUET):
            try:
                return gpd.read_parquet(path)
            except ValueError as error:
                raise InputError(f"{name} is not GeoParquet: {error}") from None
        layers = _layers(path)
        if not layers:
            raise InputError(f"{name} has no geometries. Give a file of points, lines or polygons.")
        if layer is None and len(layers) > 1:
            raise InputError(
                f"{name} holds several layers: {', '.join(layers)}. "
                "Name one, or save it to a file of its own."
            )
        if layer is not None and layer not in layers:
            raise InputError(f"{name} has no layer {layer!r}. {nearest(layer, layers)}")
        file, inner = layers[layer or next(iter(layers))]
        return pyogrio.read_dataframe(file, layer=inner, on_invalid="fix")


def _layers(path: str) -> dict[str, tuple[str, str]]:
    """For each layer, the path that GDAL opens and the layer's name in it."""
    files = [path]
    if path.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if "__MACOSX" not in name]
        inside = {name for name in members if name.lower().endswith(_IN_ARCHIVES)}
        inside |= {name.split(".gdb/")[0] + ".gdb" for name in members if ".gdb/" in name}
        files = [f"/vsizip/{{{path}}}/{name}" for name in sorted(inside)]
    found = [(file, name) for file in files for name, kind in pyogrio.list_layers(file) if kind]
    if len({name for _, name in found}) == len(found):
        return {name: (file, name) for file, name in found}
    return {f"{file.partition('}/')[2]}/{name}": (file, name) for file, name in found}


@contextmanager
def _local_copy(url: str, name: str) -> Iterator[str]:
    """A path that GDAL can open, with read failures inside the block put in the user's terms."""
    try:
        with Access().local_copy(url) as path:
            yield path
    except Missing:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except _UNREADABLE as error:
        raise InputError(f"{name} cannot be read as a vector file: {error}") from None


def _reprojected(shapes: gpd.GeoSeries, crs: Any, name: str) -> gpd.GeoSeries:
    crs = pyproj.CRS.from_user_input(crs)
    if shapes.crs.equals(crs, ignore_axis_order=True):
        return shapes.set_crs(crs, allow_override=True)
    west, south, east, north = shapes.total_bounds
    if shapes.crs.is_geographic and (max(-south, north) > 90 or max(-west, east) > 360):
        raise InputError(
            f"{name} says that it is in degrees ({shapes.crs.name}), but its coordinates reach "
            f"{east:.7g}, {north:.7g}. Save it with its true CRS, longitude first."
        )
    return shapes.to_crs(crs)


def _repaired(shapes: gpd.GeoSeries) -> np.ndarray:
    array = shapes.to_numpy().copy()
    raised = shapely.has_z(array)
    array[raised] = shapely.force_2d(array[raised])
    broken = np.flatnonzero(shapely.get_dimensions(array) == 2)
    broken = broken[~shapely.is_valid(array[broken])]
    # A polygon that the projection cannot place has infinite corners, and lies off any grid.
    broken = broken[np.isfinite(shapely.bounds(array[broken])).all(axis=1)]
    array[broken] = shapely.make_valid(array[broken], method="structure", keep_collapsed=False)
    return array
