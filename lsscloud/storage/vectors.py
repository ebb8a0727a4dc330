"""Vector layers as users keep them, in the CRS of the grid."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely

from lsscloud.errors import InputError, nearest
from lsscloud.storage.fetching import Access, Missing, suffix_of
from lsscloud.storage.tables import PARQUET_SUFFIXES, from_arrow, read_cells

_IN_ARCHIVES = (".shp", ".gpkg", ".geojson", ".fgb", ".gml", ".kml", ".tab")
_UNREADABLE = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, zipfile.BadZipFile)
#: The column that holds the name of a placemark's folder.
FOLDER = "folder"
_KML_STYLE = ["altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"]


def read_features(
    source: Any, crs: Any, *, what: str, layer: str | None = None, source_crs: Any = None
) -> gpd.GeoDataFrame:
    """The features of a file, URL or GeoDataFrame, valid, flat and in the wanted CRS.

    `what` names the input in errors, as in ``"stream layer"``. A `crs` of None keeps the
    layer's own CRS, which `source_crs` supplies or overrides. Rows without a geometry are dropped
    and counted in ``attrs["without_geometry"]``; the others keep their index.
    """
    name = name_of(source, what)
    features = located(read_layer(source, layer, name), name, source_crs)
    shapes = features.geometry if crs is None else _reprojected(features.geometry, crs, name)
    return features.set_geometry(gpd.GeoSeries(repaired(shapes), features.index, shapes.crs))


def name_of(source: Any, what: str) -> str:
    """How messages call an input: "The inventory slides.csv"."""
    return f"The {what}" if _in_memory(source) else f"The {what} {os.fspath(source)}"


def located(features: Any, name: str, crs: Any = None) -> gpd.GeoDataFrame:
    """The rows that have a geometry, in a known CRS, which `crs` supplies or overrides."""
    if not has_geometry(features):
        raise InputError(f"{name} has no geometries. Give a file of points, lines or polygons.")
    blank = shapely.get_num_coordinates(features.geometry.to_numpy()) == 0
    features = features[~blank]
    features.attrs["without_geometry"] = int(blank.sum())
    if crs is not None:
        features = features.set_crs(crs, allow_override=True)
    if features.empty:
        raise InputError(f"{name} is empty. Give a layer with at least one feature.")
    if features.crs is None or features.crs.is_engineering or "ndefined" in features.crs.name:
        raise InputError(f"{name} has no CRS. Save it with one (for a shapefile, its .prj file).")
    if features.active_geometry_name != "geometry":
        features = features.rename(columns={"geometry": "geometry_input"})
        features = features.rename_geometry("geometry")
    return features


def has_geometry(table: Any) -> bool:
    return isinstance(table, gpd.GeoDataFrame) and table.active_geometry_name is not None


def gdal_path(path: str) -> str:
    """A local path that pyogrio will not cut up as a URL."""
    return f"/vsicached?file={quote(path)}" if {"!", ";"} & set(path) else path


def layer_names(source: Any) -> list[str]:
    """The layers of a file that have geometries; none for GeoParquet or a GeoDataFrame."""
    if _in_memory(source) or suffix_of(os.fspath(source)) in PARQUET_SUFFIXES:
        return []
    with _local_copy(os.fspath(source), f"The file {os.fspath(source)}") as path:
        return list(_layers(path))


def _in_memory(source: Any) -> bool:
    return not isinstance(source, str | os.PathLike)


def read_layer(source: Any, layer: str | None, name: str) -> Any:
    """A layer as it was saved. Plain Parquet has no geometry. KML's folders are one layer."""
    if _in_memory(source):
        return gpd.GeoDataFrame(geometry=source) if isinstance(source, gpd.GeoSeries) else source
    with _local_copy(os.fspath(source), name) as path:
        if path.lower().endswith(PARQUET_SUFFIXES):
            return read_cells(path)
        layers = _layers(path)
        if not layers:
            raise InputError(f"{name} has no geometries. Give a file of points, lines or polygons.")
        if layer is not None and layer not in layers:
            raise InputError(f"{name} has no layer {layer!r}. {nearest(layer, layers)}")
        if layer is not None or len(layers) == 1:
            return _read_exactly(*layers[layer or next(iter(layers))])
        if not all(file.lower().endswith(".kml") for file, _ in layers.values()):
            raise InputError(
                f"{name} holds several layers: {', '.join(layers)}. "
                "Name one, or save it to a file of its own."
            )
        folders = [_read_exactly(*place).assign(**{FOLDER: key}) for key, place in layers.items()]
        return pd.concat([rows for rows in folders if len(rows)] or folders, ignore_index=True)


def _read_exactly(file: str, layer: str) -> gpd.GeoDataFrame:
    """pyogrio alone gives integers with gaps as floats and dates as times, and drops the key."""
    options = {"DATE_AS_STRING": "YES"} if file.lower().endswith("json") else {}
    info = pyogrio.read_info(file, layer=layer, **options)
    table = pyogrio.read_dataframe(file, layer, on_invalid="fix", fid_as_index=True, **options)
    keys, table = table.index.to_numpy(), table.reset_index(drop=True)
    changed = [
        name
        for name, saved in zip(info["fields"], info["dtypes"], strict=True)
        if name in table and re.match(r"int|bool|.*\[D\]", saved) and table[name].dtype != saved
    ]
    if changed:
        if info["encoding"] != "UTF-8":  # a shapefile without its .cpg
            options["encoding"] = info["encoding"]
        _, exact = pyogrio.read_arrow(file, layer, columns=changed, read_geometry=False, **options)
        table[changed] = from_arrow(exact.select(changed))
    key = info["fid_column"]
    if key and key not in table and (key != "fid" or (keys != np.arange(keys.size) + 1).any()):
        table.insert(0, key, keys)
    if info["driver"] == "LIBKML" and table.geometry.notna().any():
        if "icon" in table:  # a picture laid over the ground is no feature
            table = table[table["icon"].isna()]
        table = table.drop(columns=_KML_STYLE, errors="ignore").dropna(axis=1, how="all")
    return table


def _layers(path: str) -> dict[str, tuple[str, str]]:
    """For each layer, the path that GDAL opens and the layer's name in it."""
    files = [gdal_path(path)]
    if path.lower().endswith((".zip", ".kmz")):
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


def repaired(shapes: gpd.GeoSeries) -> np.ndarray:
    """The geometries, flat and valid."""
    array = shapes.to_numpy().copy()
    raised = shapely.has_z(array)
    array[raised] = shapely.force_2d(array[raised])
    broken = np.flatnonzero(shapely.get_dimensions(array) == 2)
    broken = broken[~shapely.is_valid(array[broken])]
    # A polygon that the projection cannot place has infinite corners, and lies off any grid.
    broken = broken[np.isfinite(shapely.bounds(array[broken])).all(axis=1)]
    array[broken] = shapely.make_valid(array[broken], method="structure", keep_collapsed=False)
    return array
