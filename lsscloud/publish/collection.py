"""A static STAC collection of runs. A run's folder never changes; one pointer names the latest."""

import json
import logging
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import xxhash

from lsscloud.dem.projections import union_on_globe
from lsscloud.errors import DestinationError
from lsscloud.publish.destination import COLLECTION, LATEST, RUN, latest_of
from lsscloud.publish.layout import ITEM
from lsscloud.publish.lease import Lease
from lsscloud.publish.ownership import JOURNAL, Document, strangers
from lsscloud.storage.folders import Folder, failing_to

log = logging.getLogger(__name__)

CATALOG, RUNS = "catalog.json", "runs"
#: Where release 0.2.1 kept trained models. Nothing says which files it wrote there, so all stay.
MODELS = "models"

_MARK, _CHECKSUM = "lsscloud:format_version", "lsscloud:checksum"
_RUN_NAME = re.compile(r"\d{8}T\d{9}Z-[0-9a-f]{16}")
_JSON = "application/json"


def require_ours(folder: Folder, root: str, own: set[str]) -> None:
    """Refuse a folder that holds more than the document `root`, what it links to, and `own`."""
    with failing_to(f"write to {folder.url}"):
        document = folder.read_json(root) or {}
        if _MARK in document:
            own = own | {root, *_children(document)}
        others = strangers(folder, folder.names(), own)
    if others:
        raise DestinationError(
            f"{folder.url} holds files that are damaged or of other origin: {', '.join(others)}. "
            "They are never overwritten: move them, or choose a new or empty destination."
        )


class Collection:
    """The runs in `folder`, which only the holder of `lease` changes."""

    def __init__(self, folder: Folder, lease: Lease, name: str, title: str) -> None:
        self.folder, self._lease, self._name, self._title = folder, lease, name, title
        require_ours(folder, COLLECTION, {RUNS, MODELS})
        with failing_to(f"read {folder.url}"):
            names = sorted(filter(_RUN_NAME.fullmatch, (folder / RUNS).names()))
            items = folder.each(lambda name: self._run(name).read_json(ITEM), names)
            found = dict(zip(names, items, strict=True))
            #: By name, the oldest first.
            self._items = {
                name: item for name in names if (item := found[name]) and _is_whole(item)
            }
            self._unfinished = [
                name for name in names if found[name] is None and JOURNAL in self._run(name).names()
            ]
            latest = latest_of(folder)
        for name in sorted({*names} - {*self._items, *self._unfinished}):
            if folder.is_local or self._run(name).files():
                log.warning(
                    "%s has no readable %s, so it is neither listed nor removed. "
                    "Restore that file, or delete the folder.",
                    self.url_of(name),
                    ITEM,
                )
        self.latest = latest and latest.url.rpartition("/")[2]

    def url_of(self, name: str) -> str:
        return f"{self.folder.url}/{RUNS}/{name}"

    def find(self, fingerprint: str) -> str | None:
        """The newest run with this fingerprint, if its files are still as they were published."""
        name = max((name for name in self._items if name.endswith(fingerprint)), default=None)
        if name is None:
            return None
        item = self._items[name]
        if item["properties"].get(_CHECKSUM) == _checksum(self._run(name), item):
            return name
        log.warning("Files of %s are missing or altered, so it is made again.", self.url_of(name))
        return None

    def add(self, staged: Folder, item: dict[str, Any], fingerprint: str) -> str:
        """Copy a finished run in, under a new name. Readers see it once it is pointed to."""
        name = f"{datetime.now(UTC).strftime('%Y%m%dT%H%M%S%f')[:-3]}Z-{fingerprint}"
        home = [_link(rel, f"../../{COLLECTION}") for rel in ("root", "parent", "collection")]
        item = item | {"id": name, "collection": self._name, "links": item["links"] + home}
        with failing_to(f"publish to {self.folder.url}"):
            RUN.put(staged, run := self._run(name), self._lease, link=True, document=_encoded(item))
            item["properties"] = item["properties"] | {_CHECKSUM: _checksum(run, item)}
            run.write(ITEM, _encoded(item))
        self._items[name] = item
        return name

    def point_to(self, latest: str, keep: int | None) -> list[str]:
        """Make a run the latest. Then remove, and return, all but the `keep` newest runs."""
        others = [name for name in self._items if name != latest]
        pruned = others[: max(len(self._items) - keep, 0)] if keep else []
        kept = {name: item for name, item in self._items.items() if name not in pruned}
        with failing_to(f"publish to {self.folder.url}"):
            self._lease.confirm()
            _write_if_changed(self.folder, COLLECTION, self._document(kept, latest))
            for name in self._unfinished + pruned:
                RUN.withdraw(self._run(name), self._lease)
        self._items, self._unfinished, self.latest = kept, [], latest
        return pruned

    def _run(self, name: str) -> Folder:
        return Folder(self.url_of(name))

    def _document(self, items: dict[str, dict[str, Any]], latest: str) -> dict[str, Any]:
        boxes = [item["bbox"] for item in items.values()]
        west, south, east, north = union_on_globe(
            [(w, s, e + 360 * (e < w), n) for w, s, e, n in boxes]
        )
        dates = sorted(item["properties"]["datetime"] for item in items.values())
        properties = items[latest]["properties"]
        runs = [("item", name) for name in items] + [(LATEST, latest)]
        return _head("Collection", self._name, self._title) | {
            "description": properties["description"],
            "license": properties["license"],
            "providers": properties["providers"],
            "extent": {
                "spatial": {"bbox": [[west, south, east - 360 * (east > 180), north]]},
                "temporal": {"interval": [[dates[0], dates[-1]]]},
            },
            "links": [
                _link("root", f"./{COLLECTION}"),
                *(link for link in items[latest]["links"] if link["rel"] == "license"),
                *(
                    _link(rel, f"./{RUNS}/{name}/{ITEM}", "application/geo+json")
                    for rel, name in runs
                ),
            ],
        }


def write_catalog(lease: Lease, name: str, title: str, areas: list[str]) -> None:
    """List the collections of several areas, with those that were published before."""
    folder = lease.folder
    with failing_to(f"publish to {folder.url}"):
        lease.confirm()
        children = sorted({*areas, *_children(folder.read_json(CATALOG) or {})})
        links = [
            _link("child", f"./{child}/{COLLECTION}")
            for child in children
            if folder.read(f"{child}/{COLLECTION}")
        ]
        about = {"description": "Landslide susceptibility, one collection for each area."}
        document = _head("Catalog", name, title) | about
        _write_if_changed(
            folder, CATALOG, document | {"links": [_link("root", f"./{CATALOG}"), *links]}
        )


def _is_whole(item: Document) -> bool:
    """Whether the item is ours, and has all that a collection says of its runs."""
    with suppress(LookupError, TypeError):
        is_described = {"datetime", "description", "license", "providers"} <= {*item["properties"]}
        return bool(RUN.paths(item)) and is_described and len(item["bbox"]) == 4
    return False


def _checksum(run: Folder, item: Document) -> str:
    """Changes with any file of a run. A store's ETags stand for the bytes; a disk's are read."""
    checksum = xxhash.xxh3_64()
    for name, details in RUN.files(run, item).items():
        tag = details.get("ETag") or details.get("crc32c") or details.get("etag")
        checksum.update(f"{name} {details['size']} {tag}".encode())
        if not tag:
            with failing_to(f"read {run.url}/{name}"), run.open(name) as file:
                while piece := file.read(2**20):
                    checksum.update(piece)
    return checksum.hexdigest()


def _head(kind: str, name: str, title: str) -> dict[str, Any]:
    return {"type": kind, "stac_version": "1.1.0", "id": name, "title": title, _MARK: 1}


def _children(catalog: dict[str, Any]) -> list[str]:
    return [
        link["href"].split("/")[1] for link in catalog.get("links", []) if link["rel"] == "child"
    ]


def _link(rel: str, href: str, media_type: str = _JSON) -> dict[str, str]:
    return {"rel": rel, "href": href, "type": media_type}


def _write_if_changed(folder: Folder, name: str, document: dict[str, Any]) -> None:
    if folder.read(name) != (data := _encoded(document)):
        folder.write(name, data)


def _encoded(document: dict[str, Any]) -> bytes:
    return json.dumps(document, indent=1, allow_nan=False).encode()
