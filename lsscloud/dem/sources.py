"""Working out what kind of thing a source is, and opening its rasters."""

import os
import posixpath
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from lsscloud.dem import catalogs
from lsscloud.dem.arrays import choose_variable, source_arrays
from lsscloud.dem.catalogs import Catalog
from lsscloud.dem.decoding import LowCells, Meaning
from lsscloud.dem.listings import RASTER_SUFFIXES, Entry, is_pattern, tiles_in
from lsscloud.dem.projections import Box
from lsscloud.dem.source_rasters import SourceRaster
from lsscloud.dem.stac import Stac, join
from lsscloud.errors import InputError, nearest, redact
from lsscloud.storage.fetching import (
    REQUESTS,
    Access,
    Missing,
    absolute,
    is_local,
    is_web,
    suffix_of,
    version_of,
)

_STAC_ROOTS = ("catalog.json", "collection.json")
_ZARR_ROOTS = {"zarr.json", ".zgroup"}


@dataclass
class Source:
    """Rasters that are at hand, or a catalog in which to find them."""

    name: str
    meaning: Meaning
    low_cells: LowCells = field(default_factory=LowCells)
    stac: Stac | None = None
    rasters: dict[str, SourceRaster] = field(default_factory=dict)

    def find(self, box: Box | None) -> list[SourceRaster]:
        """All rasters so far, with any more that the catalog has within a box in degrees."""
        if self.stac is not None:
            catalog = self.stac.catalog
            self.open_files(self.stac.find(box), Access(catalog.storage, catalog.token_url))
        return list(self.rasters.values())

    def open_files(self, entries: list[Entry], access: Access) -> None:
        from lsscloud.dem.files import RasterFile

        new = {entry.url: entry for entry in entries if entry.url not in self.rasters}
        each = map if all(map(is_local, new)) else REQUESTS.map
        files = each(lambda entry: RasterFile.open(entry, access, self.meaning), new.values())
        self.rasters.update(zip(new, files, strict=True))

    def open_array(self, array: Any, variable: str | None, version: str | None = None) -> None:
        if isinstance(array, xr.Dataset):
            array = choose_variable(array, self.name, variable)
        layers = source_arrays(array, self.name, self.meaning, self.low_cells, version)
        self.rasters.update({str(index): raster for index, raster in enumerate(layers)})


def find_source(
    given: Any, meaning: Meaning, asset: str | None = None, has_aoi: bool = True
) -> Source:
    """The source that a name, path, URL, list of files, array or pystac object stands for."""
    if isinstance(given, xr.DataArray | xr.Dataset):
        source = Source("array", meaning)
        source.open_array(given, asset)
        return source
    if isinstance(given, str | os.PathLike):
        return _locate_url(given, meaning, asset, has_aoi)
    if (
        getattr(given, "STAC_OBJECT_TYPE", None) in ("Catalog", "Collection")
        and given.get_self_href()
    ):
        return _locate_url(given.get_self_href(), meaning, asset, has_aoi)

    members = list(given) if hasattr(given, "__iter__") and not isinstance(given, dict) else [given]
    if members and all(isinstance(member, str | os.PathLike) for member in members):
        return _tiles("list of files", [Entry(absolute(path)) for path in members], meaning)
    if members and all(isinstance(m, dict) or hasattr(m, "geometry") for m in members):
        return Source("STAC items", meaning, stac=_stac_of_objects(members, asset))
    raise InputError(
        f"The {meaning.what} is a {type(given).__name__}, which does not say where it lies. "
        "Give a path, a URL, a catalog name or a georeferenced DataArray."
    )


def _stac_of_objects(members: list[Any], asset: str | None) -> Stac:
    items = []
    for member in members:
        if not isinstance(member, dict):
            member = member.clone()
            member = member.make_asset_hrefs_absolute() if member.get_self_href() else member
            member = member.to_dict(transform_hrefs=False)
        items += member.get("features", [member])
    return Stac(Catalog(url="", asset=asset), {"type": "FeatureCollection", "features": items})


def _locate_url(given: Any, meaning: Meaning, asset: str | None, has_aoi: bool) -> Source:
    url, known, access = absolute(given), catalogs.files(), Access()
    name = redact(url)
    if isinstance(given, str) and given.lower() in known:
        name, url = given.lower(), str(known[given.lower()])
    try:
        kind, url = _kind(url, access)
    except Missing:
        is_name = meaning.is_elevation and not {"/", "."} & set(os.fspath(given))
        hint = (
            f"Nor is it a catalog. {nearest(str(given), known)}" if is_name else "Check the path."
        )
        raise InputError(f"The {meaning.what} {os.fspath(given)} does not exist. {hint}") from None

    source = Source(name, meaning)
    if kind == "tiles":
        return _tiles(name, tiles_in(url, access), meaning)
    if kind == "file":
        source.open_files([Entry(url)], access)
    elif kind == "zarr":
        source.open_array(_open_zarr(url, access), asset, _listing_version(url, access))
    else:
        catalog = _catalog(url, kind, access)
        if catalog.needs_aoi and not has_aoi:
            raise InputError(f"{name} is too large to map whole. Give an area with --aoi.")
        source.stac = Stac(catalog.model_copy(update={"asset": asset or catalog.asset}))
    return source


def _catalog(url: str, kind: str, access: Access) -> Catalog:
    if kind == "catalog file":
        catalog = Catalog.from_toml(access.read(url), url)
        return catalog.model_copy(update={"url": join(url, catalog.url)})
    same = (catalog for catalog in catalogs.catalogs().values() if catalog.url == url.rstrip("/"))
    return next(same, Catalog(url=url))


def _kind(url: str, access: Access) -> tuple[str, str]:
    """One of file, tiles, zarr, stac and catalog file, with the URL to open it by."""
    suffix = suffix_of(url)
    by_suffix = {".json": "stac", ".geojson": "stac", ".toml": "catalog file", ".zarr": "zarr"}
    if is_web(url) and suffix == ".zarr":
        return "zarr", url
    if is_web(url) and suffix not in (*RASTER_SUFFIXES, *by_suffix):
        start = access.read(url, 0, 64).lstrip()[:1]
        return {b"{": "stac", b"<": "tiles"}.get(start, "file"), url
    try:
        info = access.call(url, lambda fs, path: fs.info(path))
    except Missing:
        if is_pattern(url):
            return "tiles", url
        raise
    if info["type"] != "directory":
        return by_suffix.get(suffix, "file"), url
    paths = access.call(url, lambda fs, path: fs.ls(path, detail=False))
    names = set(map(posixpath.basename, paths))
    for root in _STAC_ROOTS:
        if root in names:
            return "stac", f"{url.rstrip('/')}/{root}"
    return "zarr" if names & _ZARR_ROOTS else "tiles", url


def _tiles(name: str, entries: list[Entry], meaning: Meaning) -> Source:
    source = Source(name, meaning)
    source.open_files(entries, Access())
    rasters = source.rasters.values()
    grounds = [tuple(f"{edge:.7g}" for edge in raster.footprint.bounds) for raster in rasters]
    ground, count = Counter(grounds).most_common(1)[0]
    if count > 1:
        twins = [
            posixpath.basename(p.name) for p, g in zip(rasters, grounds, strict=True) if g == ground
        ]
        raise InputError(
            f"{' and '.join(twins[:3])} in {name} cover the same ground, so they are not tiles of "
            f"one {meaning.what}. Give one file, or a pattern such as 'dem_*.tif'."
        )
    return source


def _open_zarr(url: str, access: Access) -> xr.Dataset:
    def opened(fs: Any, path: str) -> xr.Dataset:
        # Only a store that cannot be listed needs its metadata consolidated.
        options = {"anon": True} if getattr(fs, "anon", False) else None
        return xr.open_zarr(
            url, decode_coords="all", consolidated=is_web(url), storage_options=options
        )

    return access.call(url, opened)


def _listing_version(url: str, access: Access) -> str | None:
    if is_web(url):
        return None
    files = access.call(url, lambda fs, path: fs.find(path, detail=True))
    return " ".join(version_of(info) for _, info in sorted(files.items()))
