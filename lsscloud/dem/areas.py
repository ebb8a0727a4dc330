"""The area of interest."""

import hashlib
import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from lsscloud.dem.projections import (
    DEGREES,
    Box,
    convert_box,
    describe,
    overlap_on_globe,
    transformer,
    union_on_globe,
)
from lsscloud.errors import InputError
from lsscloud.tiling.grid import Grid

if TYPE_CHECKING:
    from lsscloud.tiling.burning import Burned

#: The attribute in which an opened DEM carries its area.
AREA_ATTRIBUTE = "aoi"

_SHORTEST_DEGREE_M = 110_000
#: A parallel strays about a centimetre from a chord of this length.
_CHORD_DEGREES = 0.01


def asked_area(dem: xr.DataArray) -> "Burned | None":
    """True in the cells whose centres lie in the ``aoi`` of an opened DEM, without its margin.

    Points and lines have no area of their own, so their margin counts as theirs.
    None if the DEM was opened whole.
    """
    if AREA_ATTRIBUTE not in dem.attrs:
        return None
    from lsscloud.tiling.burning import Burned

    grid = Grid.of(dem)
    return Burned(Area.from_json(dem.attrs[AREA_ATTRIBUTE]).core(grid), True, grid, False)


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
        shapes = shapes.segmentize(_CHORD_DEGREES if shapes.crs.is_geographic else 1000)
        bounds = read_features(shapes, DEGREES, what="area (--aoi)").bounds.to_numpy(copy=True)
        if not np.isfinite(bounds).all() or np.abs(bounds[:, 1::2]).max() > 90:
            raise InputError("The area (--aoi) lies off the globe. Save it with its true CRS.")
        if not shapes.crs.is_geographic:
            for index in np.flatnonzero(bounds[:, 2] - bounds[:, 0] > 180):
                bounds[index] = convert_box(shapes.iloc[index].bounds, shapes.crs.to_wkt(), DEGREES)
        if not margin_m and not shapely.area(shapes.to_numpy()).any():
            raise InputError("The area (--aoi) has no polygons. Give some, or a --margin.")
        return cls(union_on_globe(bounds), margin_m, shapes)

    @classmethod
    def from_json(cls, text: str) -> "Area":
        box, margin_m, wkb, wkt = json.loads(text)
        if wkb is None:
            return cls(tuple(box), margin_m)
        import geopandas as gpd

        return cls(tuple(box), margin_m, gpd.GeoSeries.from_wkb(wkb, crs=wkt))

    def to_json(self) -> str:
        if (shapes := self.shapes) is None:
            return json.dumps([self.box, self.margin_m, None, None])
        wkb = shapes.to_wkb(hex=True).tolist()
        return json.dumps([self.box, self.margin_m, wkb, shapes.crs.to_wkt()])

    @property
    def with_margin(self) -> Box:
        west, south, east, north = self.box
        rise = 1.05 * self.margin_m / _SHORTEST_DEGREE_M
        south, north = max(south - rise, -90), min(north + rise, 90)
        run = min(rise / math.cos(math.radians(max(-south, north))), (360 - east + west) / 2)
        return west - run, south, east + run, north

    def is_near(self, item: dict[str, Any] | None) -> bool:
        """Whether a STAC item may touch the shapes or their margin, and not just their box."""
        bbox, (west, south, east, _) = (item or {}).get("bbox"), self.with_margin
        if self.shapes is None or not bbox or max(-west, east) > 180:
            return True
        import shapely

        box = shapely.box(*bbox[:2], *bbox[len(bbox) // 2 :][:2])
        # Twice the margin leaves room for the cells around it that resampling looks at.
        reach = 2 * max(self.box[0] - west, self.box[1] - south) + _CHORD_DEGREES
        return (
            bbox[0] > bbox[len(bbox) // 2]
            or self._tree.query(box, "dwithin", distance=reach).size > 0
        )

    @cached_property
    def _tree(self) -> Any:
        return self.shapes.to_crs(DEGREES).sindex

    def outline(self, wkt: str) -> Any:
        """The shapes with their margin, as one geometry in a metric CRS."""
        return self.shapes.to_crs(wkt).buffer(self.margin_m).union_all()

    def core(self, grid: Grid) -> list[Any]:
        """The polygons of the area itself, in the grid's CRS."""
        import shapely

        if self.shapes is not None:
            shapes = self.shapes.to_crs(grid.wkt)
            return [shape if shape.area else shape.buffer(self.margin_m) for shape in shapes]
        # The box is cut down first, as far from its home a projection gives nonsense.
        west, south, east, north = convert_box(grid.bounds, grid.wkt, DEGREES)
        box = overlap_on_globe((west - 0.1, south - 0.1, east + 0.1, north + 0.1), self.box)
        if box is None:
            return []
        ring = shapely.segmentize(shapely.box(*box), _CHORD_DEGREES).exterior
        return [shapely.Polygon(np.transpose(transformer(DEGREES, grid.wkt).transform(*ring.xy)))]

    def provenance(self) -> Any:
        if self.shapes is None:
            return list(self.box)
        digest = hashlib.sha256(b"".join(self.shapes.to_wkb()) + self.shapes.crs.to_wkt().encode())
        return {"bounds": list(self.box), "shapes": digest.hexdigest()[:16]}

    def __str__(self) -> str:
        return describe(self.box)
