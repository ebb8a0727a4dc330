"""Finding the tiles of an area in a STAC API or a static catalog."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urldefrag, urljoin, urlsplit

from lsscloud.dem.catalogs import Catalog
from lsscloud.dem.listings import Entry
from lsscloud.dem.projections import Box, overlap_on_globe
from lsscloud.errors import InputError, LsscloudError, SourceError, nearest
from lsscloud.storage.fetching import Access, absolute, concurrently, is_web, reading, suffix_of
from lsscloud.storage.formats import RASTER_SUFFIXES

Document = dict[str, Any]

MAX_ITEMS, MAX_ITEMS_WITHOUT_AOI = 100_000, 2_000
#: Of one search; of a static catalog; of catalogs within catalogs, and of the JSON of an item.
MAX_PAGES, MAX_LINKS, MAX_NESTING = 2_000, 100_000, 32

_PAGE = 100  # larger pages make some servers fail
_USUAL_ASSETS = ("data", "elevation", "dtm", "dem")


class Stac:
    """A catalog, collection or list of items. Each of its documents is fetched once."""

    def __init__(self, catalog: Catalog, root: Document | None = None) -> None:
        self.catalog, self._access = catalog, Access(catalog.storage)
        self._root = root or self._access.read_json(catalog.url)
        self._documents: dict[str, Document] = {}
        #: The first collection met that holds a tile, for its licence.
        self._collection: Document = self._root if self._root.get("type") == "Collection" else {}
        with _well_formed(catalog.url):
            first = (self._root.get("features") or [self._root])[0]
            if "assets" not in first and first.get("type") not in ("Catalog", "Collection"):
                raise InputError(f"{catalog.url} is not a STAC catalog, collection or item.")

    def find(self, box: Box | None) -> list[Entry]:
        """The tiles whose items touch a box in degrees."""
        entries: dict[str, Entry] = {}
        passed_over: Document = {}
        for url, item in self._items(self.catalog.url, self._root, box, {self.catalog.url}):
            with _well_formed(url):
                if box and not _touches(item.get("bbox"), box):
                    continue
                if entry := resolve(item, url, self.catalog):
                    entries[entry.url] = entry
                elif _has_resolution(item, self.catalog):
                    passed_over = item
            if len(entries) > (limit := MAX_ITEMS if box else MAX_ITEMS_WITHOUT_AOI):
                raise InputError(
                    f"{self.catalog.url} has over {limit:,} tiles there. Give a smaller --aoi."
                )
        if passed_over and not entries:
            keys = list(_part(passed_over, "assets"))
            raise InputError(
                f"The item {passed_over.get('id')} has no raster asset {self.catalog.asset or ''}. "
                f"Name one with --asset. {nearest(self.catalog.asset or '', keys)}"
            )
        return list(entries.values())

    def terms(self) -> dict[str, str | None]:
        """The licence, credit and notice: the catalog file's, or else the collection's own."""
        with _well_formed(self.catalog.url):
            catalog, stated = self.catalog, self._collection or _part(self._root, "properties")
            providers = [provider.get("name") for provider in stated.get("providers") or []]
            links = _links(self._collection or self._root, "license")
            return {
                "license": catalog.license or str(stated.get("license") or "") or None,
                "license_url": catalog.license_url or next(filter(is_web, links), None),
                "credit": catalog.credit or ", ".join(filter(None, providers)) or None,
                "notice": catalog.notice,
            }

    def _items(
        self, url: str, document: Document, box: Box | None, met: set[str], depth: int = 0
    ) -> Iterator[tuple[str, Document]]:
        """The items in and under a document. A link to one that was `met` is not followed."""
        with _well_formed(url):
            kind = document.get("type")
            if kind in ("Feature", "FeatureCollection"):
                yield from ((url, item) for item in document.get("features", [document]) or [])
                return
            if kind == "Catalog" and _links(document, "search"):
                raise InputError(
                    f"{url} is a whole STAC API. "
                    "Give the URL of one collection: .../collections/NAME."
                )
            if is_web(url) and _links(document, "items") and not _links(document, "item"):
                yield from ((url, item) for item in self._search(url, document, box))
                return
            extents = _part(_part(document, "extent"), "spatial").get("bbox") or [None]
            if document is not self._root and box and not _touches(extents[0], box):
                return
            links = (join(url, href) for rel in ("child", "item") for href in _links(document, rel))
            urls = [link for link in dict.fromkeys(links) if link not in met]
        met.update(urls)
        if len(met) > MAX_LINKS or (urls and depth >= MAX_NESTING):
            raise InputError(
                f"{self.catalog.url} has over {MAX_LINKS:,} links, or over {MAX_NESTING} levels of "
                "catalogs. Give the URL of the collection that you need."
            )
        for child, found in zip(urls, self._fetch(urls), strict=True):
            if kind == "Collection" and not self._collection:
                self._collection = document
            yield from self._items(child, found, box, met, depth + 1)

    def _fetch(self, urls: list[str]) -> list[Document]:
        new = [url for url in urls if url not in self._documents]
        self._documents.update(zip(new, concurrently(self._access.read_json, new), strict=True))
        return [self._documents[url] for url in urls]

    def _search(self, url: str, collection: Document, box: Box | None) -> Iterator[Document]:
        from pystac_client import ItemSearch
        from pystac_client.stac_api_io import StacApiIO

        from lsscloud.storage.web import session

        class SharedIO(StacApiIO):
            def request(self, href: str, *arguments: Any, **options: Any) -> str:
                self.session = session()
                with reading(href):
                    return super().request(href, *arguments, **options)

        # Every API has the collection's own list of items, but its search is the better indexed.
        endpoint, method = join(url, _links(collection, "items")[0]), "GET"
        for root in (join(url, href) for href in _links(collection, "root")[:1]):
            for link in self._fetch([root])[0].get("links") or []:
                if link.get("rel") == "search" and link.get("method") == "POST":
                    endpoint, method = join(root, link["href"]), "POST"
        for part in _within_one_turn(box) if box else [None]:
            search = ItemSearch(
                endpoint,
                method=method,
                stac_io=SharedIO(),
                collections=[collection["id"]] if method == "POST" else None,
                bbox=part,
                limit=_PAGE,
            )
            yield from _paged(search.pages_as_dicts(), url)


def _paged(pages: Iterator[Document], url: str) -> Iterator[Document]:
    met: set[str] = set()
    for number, page in enumerate(pages):
        names = {str(item.get("id") or item) for item in page["features"]}
        if names <= met:
            raise SourceError(
                f"The search of {url} repeats a page, so its answer may never end and may lack "
                "tiles. Try again later, or tell the provider."
            )
        met |= names
        if number >= MAX_PAGES or len(met) > MAX_ITEMS:
            raise InputError(
                f"The search of {url} gives over {MAX_PAGES:,} pages or {MAX_ITEMS:,} items. "
                "Give a smaller --aoi."
            )
        yield from page["features"]


@contextmanager
def _well_formed(url: str) -> Iterator[None]:
    """Name a document in which anything at all is not of the type that STAC gives it."""
    try:
        yield
    except LsscloudError:
        raise
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise SourceError(
            f"{url or 'The list of items'} is not valid STAC ({cause}). Mend it, tell the "
            "provider, or give the DEM's files instead."
        ) from None


def resolve(item: Document, url: str, catalog: Catalog) -> Entry | None:
    """The elevation file of the item at `url`, if it has one at the catalog's resolution."""
    key = _asset_key(item, catalog.asset) if _has_resolution(item, catalog) else None
    if key is None:
        return None
    properties, asset = _part(item, "properties"), item["assets"][key]
    if not asset.get("href"):
        raise ValueError(f"the asset {key} of the item {item.get('id')} has no href")
    _require_shallow(item)
    asset = asset | {"href": join(url, asset["href"])}
    stated = properties | asset
    code = stated.get("proj:epsg") and f"EPSG:{stated['proj:epsg']}"
    projjson = stated.get("proj:projjson") and json.dumps(stated["proj:projjson"])
    bands = stated.get("bands") or stated.get("raster:bands") or [{}]
    band = stated | (bands if isinstance(bands, dict) else bands[0] or {})
    names = "nodata", "scale", "offset", "unit"
    return Entry(
        asset["href"],
        str(properties.get("datetime") or properties.get("end_datetime") or ""),
        stated.get("proj:code") or code or stated.get("proj:wkt2") or projjson,
        {name: band.get(name, band.get(f"raster:{name}")) for name in names},
        item=item | {"properties": properties, "assets": {key: asset}, "links": []},
    )


def join(base: str, href: str) -> str:
    """A link's target. A relative one keeps the query that signs its document, on that host alone.

    Examples
    --------
    >>> join("https://example.org/a/c.json?sig=1", "../b.tif")
    'https://example.org/b.tif?sig=1'
    >>> join("https://example.org/a/c.json?sig=1", "//example.net/b.tif")
    'https://example.net/b.tif'
    """
    if re.match(r"[\w+.:-]+://", href):
        return href
    if is_web(base):
        home, target = urlsplit(base), urlsplit(urldefrag(urljoin(base, href)).url)
        is_signed = target[:2] == home[:2] and not target.query
        return target._replace(query=home.query if is_signed else target.query).geturl()
    protocol, mark, path = base.rpartition("://")
    return absolute(
        protocol + mark + posixpath.normpath(posixpath.join(posixpath.dirname(path), href))
    )


def _part(document: Document, name: str) -> Document:
    return document.get(name) or {}


def _require_shallow(item: Document) -> None:
    level: list[Any] = [item]
    for _ in range(MAX_NESTING):
        parts = (part.values() if isinstance(part, dict) else part for part in level)
        if not (level := [x for part in parts for x in part if isinstance(x, dict | list)]):
            return
    raise ValueError(f"the item {item.get('id')} is nested over {MAX_NESTING} levels deep")


def _has_resolution(item: Document, catalog: Catalog) -> bool:
    stated, wanted = _part(item, "properties").get("gsd"), catalog.resolution
    return not (stated and wanted) or abs(stated / wanted - 1) < 0.1


def _asset_key(item: Document, pattern: str | None) -> str | None:
    assets = _part(item, "assets")
    if pattern:
        keys = [key for key in assets if fnmatchcase(key, pattern)]
    else:
        keys = [
            key
            for key, asset in assets.items()
            if "tiff" in (asset.get("type") or "")
            or suffix_of(asset.get("href") or "") in RASTER_SUFFIXES
            or (key.lower() in _USUAL_ASSETS and not asset.get("href"))
        ]
        usual = [key for key in keys if key.lower() in _USUAL_ASSETS]
        keys = usual or [key for key in keys if "data" in (assets[key].get("roles") or [])] or keys
    if len(keys) > 1:
        raise InputError(
            f"The item {item.get('id')} has several rasters: {', '.join(keys)}. "
            "Name the one that holds elevation with --asset."
        )
    return keys[0] if keys else None


def _links(document: Document, rel: str) -> list[str]:
    links = [link for link in document.get("links") or [] if link.get("rel") == rel]
    # Passing over a broken link to an item would leave a hole in the DEM.
    return [link["href"] for link in links if link.get("href") or rel in ("child", "item")]


def _touches(bbox: list[float] | None, box: Box) -> bool:
    if not bbox:
        return True
    (west, south), (east, north) = bbox[:2], bbox[len(bbox) // 2 :][:2]
    return overlap_on_globe(box, (west, south, east + 360 * (east < west), north)) is not None


def _within_one_turn(box: Box) -> list[Box]:
    """A box as one or two between -180 and 180, which is all that every server understands."""
    return [
        (max(box[0] + turn, -180), box[1], min(box[2] + turn, 180), box[3])
        for turn in (-360, 0, 360)
        if box[0] + turn < 180 and box[2] + turn > -180
    ]
