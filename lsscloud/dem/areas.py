"""The area of interest."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lsscloud.dem.projections import DEGREES, Box, convert_box, describe, union_on_globe
from lsscloud.errors import InputError

_SHORTEST_DEGREE_M = 110_000


@dataclass(frozen=True)
class Area:
    """A box in degrees, the shapes inside it if it came from a layer, and a margin around it."""

    box: Box
    margin_m: float
    shapes: Any = None

    @classmethod
    def of(cls, aoi: Any, margin_m: float) -> "Area | None":
        if aoi is None:
            return None
        if isinstance(aoi, tuple):
            west, south, east, north = aoi
            return cls((west, south, east + 360 * (east < west), north), margin_m)

        import geopandas as gpd
        import shapely

        from lsscloud.storage.vectors import read_features

        if not isinstance(aoi, str | gpd.GeoDataFrame | gpd.GeoSeries):
            geojson = getattr(aoi, "__geo_interface__", aoi)
            features = geojson.get("features", [geojson])
            geometries = [shapely.geometry.shape(each.get("geometry", each)) for each in features]
            aoi = gpd.GeoSeries(geometries, crs=str(getattr(aoi, "crs", None) or DEGREES))
        shapes = read_features(aoi, None, what="area (--aoi)").geometry.explode()
        # An edge that is straight in one CRS bends in another.
        shapes = shapes.segmentize(0.01 if shapes.crs.is_geographic else 1000)
        bounds = read_features(shapes, DEGREES, what="area (--aoi)").bounds.to_numpy(copy=True)
        if not np.isfinite(bounds).all() or np.abs(bounds[:, 1::2]).max() > 90:
            raise InputError("The area (--aoi) lies off the globe. Save it with its true CRS.")
        if not shapes.crs.is_geographic:
            for index in np.flatnonzero(bounds[:, 2] - bounds[:, 0] > 180):
                bounds[index] = convert_box(shapes.iloc[index].bounds, shapes.crs.to_wkt(), DEGREES)
        if not margin_m and not shapely.area(shapes.to_numpy()).any():
            raise InputError("The area (--aoi) has no polygons. Give some, or a --margin.")
        return cls(union_on_globe(bounds), margin_m, shapes)

    @property
    def with_margin(self) -> Box:
        west, south, east, north = self.box
        rise = 1.05 * self.margin_m / _SHORTEST_DEGREE_M
        south, north = max(south - rise, -90), min(north + rise, 90)
        run = min(rise / math.cos(math.radians(max(-south, north))), (360 - east + west) / 2)
        return west - run, south, east + run, north

    def outline(self, wkt: str) -> Any:
        """The shapes with their margin, as one geometry in a metric CRS."""
        return self.shapes.to_crs(wkt).buffer(self.margin_m).union_all()

    def provenance(self) -> Any:
        if self.shapes is None:
            return list(self.box)
        digest = hashlib.sha256(b"".join(self.shapes.to_wkb()) + self.shapes.crs.to_wkt().encode())
        return {"bounds": list(self.box), "shapes": digest.hexdigest()[:16]}

    def __str__(self) -> str:
        return describe(self.box)
