"""Working out what kind of thing a source is, and opening its rasters."""

import os
import posixpath
import uuid
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from lsscloud.dem import catalogs
from lsscloud.dem.arrays import choose_variable, source_arrays
from lsscloud.dem.catalogs import Catalog
from lsscloud.dem.decoding import Meaning
from lsscloud.dem.listings import Entry, is_pattern, tiles_in, unpacked
from lsscloud.dem.projections import Box
from lsscloud.dem.source_rasters import SourceRaster
from lsscloud.dem.stac import Stac, join
from lsscloud.errors import InputError, nearest, without_secret
from lsscloud.storage.fetching import (
    Access,
    Missing,
    absolute,
    concurrently,
    is_local,
    is_web,
    suffix_of,
)
from lsscloud.storage.formats import ARCHIVE_SUFFIXES, RASTER_SUFFIXES
from lsscloud.storage.identity import Inputs

_STAC_ROOTS = ("catalog.json", "collection.json")
_ZARR_ROOTS = {"zarr.json", ".zgroup"}


@dataclass
class Source:
    """Rasters that are at hand, or a catalog in which to find them."""

    name: str
    meaning: Meaning
    stac: Stac | None = None
    rasters: dict[Any, SourceRaster] = field(default_factory=dict)
    #: The identity of a Zarr store. That of files depends on which of them are used.
    store: Inputs | None = None

    @property
    def access(self) -> Access:
        catalog = self.stac and self.stac.catalog
        return Access(catalog.storage, catalog.token_url) if catalog else Access()

    def find(
        self, box: Box | None, is_wanted: Callable[[Entry], bool] | None = None
    ) -> list[SourceRaster]:
        """All rasters so far, with any more that the catalog has within a box in degrees."""
        if self.stac is not None:
            self.open_files(list(filter(is_wanted, self.stac.find(box))), None)
        return list(self.rasters.values())

    def open_files(self, entries: list[Entry], asset: str | None) -> None:
        from lsscloud.dem.files import RasterFile

        def opened(entry: Entry) -> list[RasterFile]:
            members = unpacked(entry, access, asset)
            return [RasterFile.open(each, access, self.meaning, asset, key) for each in members]

        access, key, known = self.access, uuid.uuid4().hex, {url for url, _ in self.rasters}
        new = {entry.url: entry for entry in entries if entry.url not in known}
        each = map if all(map(is_local, new)) else concurrently
        # Whatever a library would warn of in a header is harmless, or gets an error of ours.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            found = list(each(opened, new.values()))
        for url, files in zip(new, found, strict=True):
            self.rasters.update({(url, index): file for index, file in enumerate(files)})

    def open_array(self, array: Any, variable: str | None, version: str | None = None) -> None:
        if isinstance(array, xr.Dataset):
            array = choose_variable(array, self.name, variable)
        layers = source_arrays(array, self.name, self.meaning, version)
        self.rasters.update(enumerate(layers))

    def identify(self, used: list[SourceRaster]) -> Inputs:
        """The identity of the files behind some of the rasters."""
        urls = [raster.dataset.url for raster in used if hasattr(raster, "dataset")]
        return self.store or Inputs.of(urls, self.access, sidecars=self.stac is None)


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
        return _tiles("list of files", [Entry(absolute(path)) for path in members], meaning, asset)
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
    name = without_secret(url)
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
    if kind in ("tiles", "file"):
        entries = tiles_in(url, access) if kind == "tiles" else [Entry(url)]
        return _tiles(name, entries, meaning, asset)
    if kind == "zarr":
        # A store on the web cannot be listed, and so counts as new each time.
        source.store = None if is_web(url) else Inputs.of(url)
        version = f"{source.store.digest}-{asset}" if source.store else None
        source.open_array(access.call(url, _open_zarr), asset, version)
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
    if is_web(url) and suffix not in (*RASTER_SUFFIXES, *ARCHIVE_SUFFIXES, *by_suffix):
        start = access.read(url, 0, 64).lstrip()[:1]
        return {b"{": "stac", b"<": "tiles"}.get(start, "file"), url
    try:
        info = access.info(url)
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


def _tiles(name: str, entries: list[Entry], meaning: Meaning, asset: str | None) -> Source:
    source = Source(name, meaning)
    source.open_files(entries, asset)
    if not (rasters := source.rasters.values()):
        matching = f" whose name matches {asset}" if asset else ""
        raise InputError(f"There is no raster file in {name}{matching}. Check the path.")
    grounds = [tuple(f"{edge:.7g}" for edge in raster.footprint.bounds) for raster in rasters]
    ground, count = Counter(grounds).most_common(1)[0]
    if count > 1:
        twins = [
            posixpath.basename(p.name) for p, g in zip(rasters, grounds, strict=True) if g == ground
        ]
        raise InputError(
            f"{' and '.join(twins[:3])} in {name} cover the same ground, so they are not tiles of "
            f"one {meaning.what}. Give one file, or a pattern such as 'dem_*.tif' "
            "(for files in archives, as --asset)."
        )
    return source


def _open_zarr(fs: Any, path: str) -> xr.Dataset:
    store = path if "file" in fs.protocol else fs.get_mapper(path)
    # Only a store that cannot be listed needs its metadata consolidated.
    return xr.open_zarr(store, decode_coords="all", consolidated=is_web(path))
