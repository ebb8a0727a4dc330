"""``item.json``: the STAC item that says what a run is and how it was made."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pyproj

from lsscloud import __version__
from lsscloud.publish.layout import CUBE, FORMAT_VERSION, QUICKLOOK, REPORT, UNITS
from lsscloud.publish.run_folder import Written
from lsscloud.storage.folders import Folder
from lsscloud.tiling.grid import Grid

_EXTENSIONS = {"projection": "2.0.0", "datacube": "2.2.0", "table": "1.2.0", "file": "2.1.0"}
_LIBRARIES = ("numpy", "numba", "dask", "xarray", "zarr", "rasterio", "pyproj", "pyarrow")
_ASSETS = {
    "cube": (CUBE, "application/vnd.zarr; version=3", "data", "Susceptibility cube"),
    "slope_units": (UNITS, "application/vnd.apache.parquet", "data", "Slope units"),
    "quicklook": (QUICKLOOK, "image/png", "overview", "Quicklook"),
    "report": (REPORT, "text/html", "metadata", "Report"),
}


def make_item(
    grid: Grid, written: Written, title: str, fingerprint: str, facts: dict[str, Any]
) -> dict[str, Any]:
    """The item, with each of `facts` as a ``lsscloud:`` property."""
    west, south, east, north = grid.bounds
    to_degrees = pyproj.Transformer.from_crs(grid.crs, "OGC:CRS84", always_xy=True)
    bbox = list(to_degrees.transform_bounds(*grid.bounds))
    dem, reference = facts["dem"], grid.crs.to_json_dict()
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    versions = {"lsscloud": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    facts = {"format_version": FORMAT_VERSION, "fingerprint": fingerprint, **facts}
    properties = {
        "title": title,
        "description": "Relative landslide susceptibility from 0 to 1. It ranks ground, "
        "and is not a yearly probability. NaN means not assessed, never safe.",
        "license": dem.get("license") or "other",
        "providers": [{"name": dem["credit"], "roles": ["producer"]}] if dem.get("credit") else [],
        "datetime": now,
        "created": now,
        "gsd": max(grid.dx, grid.dy),
        "proj:code": grid.code,
        "proj:wkt2": grid.crs.to_wkt(),
        "proj:shape": list(grid.shape),
        "proj:transform": list(grid.transform[:6]),
        "proj:bbox": list(grid.bounds),
        "cube:dimensions": {
            axis: {
                "type": "spatial",
                "axis": axis,
                "extent": extent,
                "step": step,
                "reference_system": reference,
            }
            for axis, extent, step in (
                ("x", [west, east], grid.dx),
                ("y", [south, north], -grid.dy),
            )
        },
        "cube:variables": {
            name: {"dimensions": ["y", "x"], "type": "data", "description": layer["long_name"]}
            | ({"unit": layer["units"]} if "units" in layer else {})
            for name, layer in facts["layers"].items()
        },
        "table:columns": [{"name": f.name, "type": str(f.type)} for f in written.unit_schema],
        "table:primary_geometry": "geometry",
        "table:row_count": facts["summary"]["slope_units"],
        **{f"lsscloud:{name}": fact for name, fact in (facts | {"versions": versions}).items()},
    }
    return {
        "type": "Feature",
        "stac_version": "1.1.0",
        "stac_extensions": [
            f"https://stac-extensions.github.io/{name}/v{release}/schema.json"
            for name, release in _EXTENSIONS.items()
        ],
        "id": f"lsscloud-{fingerprint}",
        "bbox": bbox,
        "geometry": footprint(*bbox),
        "properties": properties,
        "links": [{"rel": "license", "href": dem["license_url"]}] if dem.get("license_url") else [],
        "assets": {
            key: {"href": f"./{name}", "type": media_type, "roles": [role], "title": label}
            for key, (name, media_type, role, label) in _ASSETS.items()
        },
    }


def record_sizes(item: dict[str, Any], folder: Folder) -> None:
    """Add the size of each single file to its asset."""
    for key, (name, *_) in _ASSETS.items():
        if name != CUBE:
            item["assets"][key]["file:size"] = folder.fs.size(f"{folder.path}/{name}")


def footprint(west: float, south: float, east: float, north: float) -> dict[str, Any]:
    """A GeoJSON box, cut in two where it crosses the antimeridian."""
    spans = [(west, east)] if west <= east else [(west, 180.0), (-180.0, east)]
    boxes = [[[[a, south], [b, south], [b, north], [a, north], [a, south]]] for a, b in spans]
    if len(boxes) == 1:
        return {"type": "Polygon", "coordinates": boxes[0]}
    return {"type": "MultiPolygon", "coordinates": boxes}
