"""Made-up DEM files and STAC items, on terrain whose slope is known exactly."""

import json

import numpy as np
import pyproj
import rasterio
from affine import Affine

SECOND = 1 / 3600


def write_raster(path, cells, transform=None, crs="EPSG:32633", attributes=None, **profile):
    cells = np.asarray(cells).reshape(-1, *np.shape(cells)[-2:])
    count, height, width = cells.shape
    transform = transform or Affine(10, 0, 500_000, 0, -10, 5_000_000)
    profile = {
        "driver": "GTiff",
        "dtype": cells.dtype,
        "crs": crs,
        "transform": transform,
    } | profile
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", count=count, height=height, width=width, **profile) as file:
        file.write(cells)
        for name, value in (attributes or {}).items():
            setattr(file, name, value)
    return path


class Waves:
    """Steep, smooth hills around a point, defined in metres on the ground."""

    def __init__(self, longitude, latitude):
        self.crs = pyproj.CRS(f"+proj=aeqd +lon_0={longitude} +lat_0={latitude} +datum=WGS84")

    def at(self, x, y, crs):
        east, north = pyproj.Transformer.from_crs(crs, self.crs, always_xy=True).transform(x, y)
        return 1500 + 300 * np.sin(east / 400) * np.cos(north / 500) + 0.05 * east

    def on(self, dem):
        return self.at(*np.meshgrid(dem.x, dem.y), dem.spatial_ref.crs_wkt)

    def write(self, path, transform, shape, crs="EPSG:4326", **profile):
        x, y = transform @ np.meshgrid(np.arange(shape[1]) + 0.5, np.arange(shape[0]) + 0.5)
        return write_raster(path, self.at(x, y, crs).astype("float32"), transform, crs, **profile)

    def write_tile(self, path, west, north, dx=SECOND, dy=SECOND, span=0.05, **profile):
        """As Copernicus lays them out: the first cell's centre is on the tile's corner."""
        transform = Affine(dx, 0, west - dx / 2, 0, -dy, north + dy / 2)
        shape = round(span / dy), round(span / dx)
        return self.write(path, transform, shape, **{"driver": "COG", "blocksize": 128} | profile)

    def slope_error(self, dem):
        """Degrees between the slope of `dem` and that of the true surface at the same cells."""
        size = float(dem.x[1] - dem.x[0])
        found, true = (
            np.degrees(np.arctan(np.hypot(*np.gradient(cells, size))))
            for cells in (dem.values.astype(float), self.on(dem))
        )
        return np.abs(found - true)


def stac_item(path, href=None, date="2021-04-22", **properties):
    with rasterio.open(path) as file:
        to_degrees = pyproj.Transformer.from_crs(file.crs or 4326, 4326, always_xy=True)
        west, south, east, north = to_degrees.transform_bounds(*file.bounds)
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": path.stem,
        "collection": "made-up-dem",
        "bbox": [west, south, east, north],
        "geometry": {"type": "Polygon", "coordinates": [ring]},
        "properties": {"datetime": f"{date}T00:00:00Z", **properties},
        "assets": {"data": {"href": href or f"./{path.name}", "type": "image/tiff"}},
        "links": [],
    }


def write_collection(folder, items, **fields):
    for item in items:
        (folder / f"{item['id']}.json").write_text(json.dumps(item))
    links = [{"rel": "item", "href": f"./{item['id']}.json"} for item in items]
    collection = {"type": "Collection", "id": "made-up-dem", "links": links, **fields}
    (folder / "collection.json").write_text(json.dumps(collection))
    return folder / "collection.json"


def four_tiles(folder, longitude=10.0, latitude=46.0, south_dx=SECOND, north_dx=SECOND, **options):
    """The terrain, and four tiles of it that meet at a point."""
    waves, span = Waves(longitude, latitude), options.get("span", 0.05)
    paths = [
        waves.write_tile(
            folder / f"tile-{i}{j}.tif", (west + 180) % 360 - 180, north, dx, **options
        )
        for i, (north, dx) in enumerate([(latitude + span, north_dx), (latitude, south_dx)])
        for j, west in enumerate([longitude - span, longitude])
    ]
    return waves, paths
