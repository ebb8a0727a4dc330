"""Options for reading a DEM onto its metric grid."""

import os
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from lsscloud.options.base import Options
from lsscloud.options.paths import IsPath


def _crs_as_text(value: Any) -> Any:
    if isinstance(value, int) and not isinstance(value, bool):
        return f"EPSG:{value}"
    return value.to_wkt() if hasattr(value, "to_wkt") else value


def _area(value: Any) -> Any:
    """Four numbers become a checked box; a path or a geometry is left for the reader."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or hasattr(value, "__geo_interface__") or isinstance(value, dict):
        return value
    try:
        parts = (
            value.strip("()[] ").replace(",", " ").split()
            if isinstance(value, str)
            else list(value)
        )
        box = tuple(float(str(part)) for part in parts)
    except (TypeError, ValueError):
        if isinstance(value, str):
            return value
        box = ()
    if len(box) != 4:
        raise ValueError("give four numbers, west,south,east,north in degrees, or a vector file")
    west, south, east, north = box
    if not (abs(south) <= 90 and abs(north) <= 90 and abs(west) <= 360 and abs(east) <= 360):
        raise ValueError(
            "give west,south,east,north in degrees, longitude first; "
            "for projected coordinates give a vector file"
        )
    # West beyond east is how a box crosses the antimeridian, but only the short way round.
    if south >= north or west == east or (west > east and east + 360 - west >= 180):
        raise ValueError("its corners are swapped or equal; the order is west,south,east,north")
    return box


Crs = Annotated[str, BeforeValidator(_crs_as_text)]


class DemOptions(Options):
    aoi: Annotated[Any, BeforeValidator(_area), IsPath()] = None
    """Area to map: west,south,east,north in degrees, or a vector file. Default: the whole DEM."""
    margin: float = Field(1000.0, ge=0, le=1e6)
    """Metres read around the area, so that the hillslopes at its edge are whole."""
    crs: Crs | None = None
    """Projected CRS of the result. Default: the DEM's own if true to scale, else a fitting one."""
    resolution: float | None = Field(None, gt=0)
    """Cell size of the result in metres. Default: the DEM's own."""
    z_unit: Literal["m", "cm", "ft", "us-ft"] | None = None
    """Unit of the DEM's elevations. Default: what it declares, else metres."""
    source_crs: Crs | None = None
    """CRS of a DEM that declares none, or a wrong one."""
    nodata: float | None = Field(None, allow_inf_nan=True)
    """A stored value that means no data, besides any that the DEM declares."""
    asset: str | None = None
    """Which STAC asset, Zarr or NetCDF variable, or files in archives hold elevation."""
