"""`open_dem`: any DEM, as metres on one metric grid."""

import json
import logging
from dataclasses import astuple, replace
from typing import Any

import numpy as np
import xarray as xr
import xxhash

from lsscloud.dem import projections as crs
from lsscloud.dem.areas import AREA_ATTRIBUTE, Area
from lsscloud.dem.arrays import SourceArray
from lsscloud.dem.decoding import LOWEST_SEA_FLOOR_M, Meaning
from lsscloud.dem.gridding import choose_grid, uncovered
from lsscloud.dem.lazy import eager_cells, inputs_behind, lazy_cells
from lsscloud.dem.mosaics import Mosaic, group, relative
from lsscloud.dem.resampling import Resampler
from lsscloud.dem.source_rasters import SourceRaster
from lsscloud.dem.sources import Source, find_source
from lsscloud.errors import public_name, redact
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.signatures import takes
from lsscloud.options.water import keyword_of
from lsscloud.storage.identity import Inputs
from lsscloud.tiling.grid import Grid, Tiling

log = logging.getLogger(__name__)

_LISTED_FILES = 1000
_INHERITED = ("source", "files", "file_count", "license", "license_url", "credit", "notice")


@takes(DemOptions)
def open_dem(source: Any, *, chunk: int | None = None, **options: Any) -> xr.DataArray:
    """Open a DEM lazily, as metres on a grid whose distances are metres.

    A projected DEM that is true to scale within 2%, and points north within 10°, keeps its cells.
    Any other is assembled on its own grid first, and then resampled once.

    Parameters
    ----------
    source
        A name from `catalogs`, a catalog file, a STAC API collection, a static STAC catalog,
        collection or item, a raster file, a folder, pattern or list of tiles, a Zarr store, a
        georeferenced DataArray, or pystac items. Each path may be an fsspec URL.
    chunk
        Cells along a chunk's side. It does not change any value.
    **options
        How to read it.

    Returns
    -------
    xarray.DataArray
        float32 on (y, x), north first, with NaN where there is no land. Its attribute
        ``provenance`` is JSON that says where it came from.

    Examples
    --------
    >>> import numpy as np, xarray as xr
    >>> axes = {"lat": 46.1 - np.arange(120) / 3600, "lon": 8.0 + np.arange(120) / 3600}
    >>> made_up = xr.DataArray(np.full((120, 120), 1000.0), axes)
    >>> dem = open_dem(made_up, source_crs="EPSG:4326", z_unit="ft")
    >>> float(dem.x[1] - dem.x[0]), round(float(dem.max()), 1)
    (30.0, 304.8)
    """
    chunk = ComputeOptions.parse({"chunk": chunk}).chunk
    return open_ground(source, DemOptions.parse(options), chunk)


def open_ground(
    source: Any, reading: DemOptions, chunk: int | None, water: Any = None
) -> xr.DataArray:
    """`open_dem`, with the deep sea floor too if the option `water` says that there is one."""
    earlier = _provenance_of(source)
    if earlier and not reading.given() and _is_untouched(source, earlier):
        chunks = Tiling.of(Grid.of(source), chunk).chunks
        return source if chunk is None else source.copy(data=source.data.rechunk(chunks))

    area = Area.of(reading.aoi, reading.margin)
    meaning = Meaning(z_unit=reading.z_unit, source_crs=reading.source_crs, nodata=reading.nodata)
    if keyword_of(water) == "sea-floor":
        meaning = replace(meaning, lowest_m=LOWEST_SEA_FLOOR_M)
    found = find_source(source, meaning, reading.asset, area is not None)
    rasters, mosaics, grid = _survey(found, area, reading, bool(earlier))
    resampler, mask = Resampler(mosaics, grid, "bilinear"), None
    if area is not None and area.shapes is not None:
        from lsscloud.tiling.burning import Burned

        mask = Burned([area.outline(grid.wkt)], True, grid, False, all_touched=True)

    provenance, inputs = _provenance(found, rasters, resampler, area, reading)
    provenance |= {key: earlier[key] for key in _INHERITED if key in earlier}
    if earlier and resampler.is_copy:
        provenance["resampling"] = earlier.get("resampling")
    cells: Any
    if resampler.is_copy and isinstance(getattr(rasters[0], "cells", None), np.ndarray):
        cells = eager_cells(resampler, rasters, meaning.low_cells, mask)
    else:
        name = f"elevation-{provenance['digest']}"
        tiling = Tiling.of(grid, chunk)
        cells = lazy_cells(name, resampler, rasters, meaning.low_cells, tiling, mask, inputs)
    attrs = {"units": "m", "long_name": "elevation", "provenance": json.dumps(provenance)}
    if area is not None:
        attrs[AREA_ATTRIBUTE] = area.to_json()
    elif earlier and AREA_ATTRIBUTE in source.attrs:
        attrs[AREA_ATTRIBUTE] = source.attrs[AREA_ATTRIBUTE]
    return grid.label({"elevation": (cells, attrs)})["elevation"]


def require_unchanged(dem: xr.DataArray) -> None:
    """Raise `SourceChanged` if a file behind an opened DEM has changed since it was opened."""
    for inputs in inputs_behind(dem.data):
        inputs.require_unchanged()


def _survey(
    source: Source, area: Area | None, reading: DemOptions, was_chosen: bool
) -> tuple[list[SourceRaster], list[Mosaic], Grid]:
    """Find the rasters, and the grid that they call for."""
    advice = source.stac.catalog.advice if source.stac else ""
    is_searched = source.stac is not None and area is not None
    if area is not None and is_searched:
        crs.fitting_crs(area.with_margin)  # refuses a hemisphere before its tiles are listed
    rasters = (
        source.find(area.with_margin, lambda entry: area.is_near(entry.item))
        if area
        else source.find(None)
    )
    if not rasters:
        raise uncovered(source.name, area, advice)
    in_degrees = [p.footprint.bounds for p in rasters if crs.crs_of(p.footprint.wkt).is_geographic]
    around = area.box if area else crs.union_on_globe(in_degrees) if in_degrees else None
    mosaics = group(rasters, around, np.float32)
    grid = choose_grid(source.name, mosaics, area, reading, is_searched, was_chosen)
    if area is not None and is_searched:
        if area.shapes is None:
            # The grid is turned against the meridians, so its corners reach further tiles.
            west, south, east, north = grid.bounds
            corners = west - grid.dx, south - grid.dy, east + grid.dx, north + grid.dy
            rasters = source.find(crs.convert_box(corners, grid.wkt, crs.DEGREES))
            mosaics = group(rasters, around, np.float32)
        _report_gaps(source.name, mosaics, area, advice)
    return rasters, mosaics, grid


def _report_gaps(name: str, mosaics: list[Mosaic], area: Area, advice: str) -> None:
    west, south, east, north = area.box
    steps = (np.arange(30) + 0.5) / 30
    x, y = (
        a.ravel()
        for a in np.meshgrid(west + steps * (east - west), south + steps * (north - south))
    )
    if area.shapes is not None:
        import shapely

        inside = shapely.contains_xy(
            area.shapes.to_crs(crs.DEGREES).union_all(), (x + 180) % 360 - 180, y
        )
        x, y = x[inside], y[inside]
    bare = np.ones(x.size, bool)
    for mosaic in mosaics:
        footprint = mosaic.footprint
        is_degrees = crs.crs_of(footprint.wkt).is_geographic
        points = (
            (x, y) if is_degrees else crs.transformer(crs.DEGREES, footprint.wkt).transform(x, y)
        )
        columns, rows = ~footprint.transform @ points
        _, top, left, bottom, right = mosaic.places.T[..., None]
        bare &= ~((top <= rows) & (rows <= bottom) & (left <= columns) & (columns <= right)).any(0)
    if bare.any():
        log.warning(
            "%s has no tiles for about %.0f%% of the area: sea, or land that it leaves out. "
            "That part is not assessed.%s",
            name,
            max(1, 100 * bare.mean()),
            advice,
        )


def _provenance(
    source: Source,
    rasters: list[SourceRaster],
    resampler: Resampler,
    area: Area | None,
    reading: DemOptions,
) -> tuple[dict[str, Any], Inputs]:
    shares: dict[int, float] = {}
    for mosaic, _, window in resampler.sources(resampler.fine(resampler.grid.window)):
        for index, place in mosaic.touching(window):
            read = rasters[index].whole_blocks(relative(window.overlap(place), place))
            shares[index] = read.size / place.size
    used = sorted((rasters[index] for index in shares), key=lambda raster: raster.name)
    options = dict(sorted(reading.given().items())) | ({"aoi": area.provenance()} if area else {})
    if "nodata" in options:
        options["nodata"] = str(reading.nodata)  # JSON has no NaN
    names, inputs = [public_name(raster.name) for raster in used], source.identify(used)
    content = inputs.digest, names, [(raster.date, raster.version) for raster in used]
    digest = xxhash.xxh3_64_hexdigest(repr((content, options)).encode())
    files = [] if isinstance(rasters[0], SourceArray) else names
    terms = source.stac.terms() if source.stac else {}
    return {
        "source": public_name(source.name),
        **{key: redact(value) for key, value in terms.items() if value},
        "files": files[:_LISTED_FILES],
        "file_count": len(files),
        "bytes_to_read": round(sum(rasters[index].size * share for index, share in shares.items())),
        "options": options,
        "resampling": resampler.description,
        "grid": list(astuple(resampler.grid)[1:]),
        "digest": digest,
    }, inputs


def _provenance_of(source: Any) -> dict[str, Any]:
    text = source.attrs.get("provenance") if isinstance(source, xr.DataArray) else None
    return json.loads(text) if isinstance(text, str) and text.startswith('{"source"') else {}


def _is_untouched(dem: xr.DataArray, provenance: dict[str, Any]) -> bool:
    """Whether a lazy DEM is as `open_dem` made it. Attributes outlive edits; Dask names do not."""
    name = dem.data.name if dem.chunks else ""
    return (
        str(name).startswith(f"elevation-{provenance.get('digest')}")
        and dem.dims == ("y", "x")
        and "spatial_ref" in dem.coords
        and list(astuple(Grid.of(dem))[1:]) == provenance["grid"]
    )
