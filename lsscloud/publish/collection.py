"""A static STAC collection of runs. A run's folder never changes; one pointer names the latest."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from lsscloud.dem.projections import union_on_globe
from lsscloud.errors import DestinationError
from lsscloud.publish.destination import COLLECTION, LATEST, latest_of, publish, strangers
from lsscloud.publish.layout import ITEM
from lsscloud.publish.lease import Lease
from lsscloud.storage.fetching import REQUESTS
from lsscloud.storage.folders import Folder, failing_to

CATALOG, RUNS, MODELS = "catalog.json", "runs", "models"

_MARK = "lsscloud:format_version"
_RUN_NAME = re.compile(r"\d{8}T\d{9}Z-[0-9a-f]{16}")
_JSON = "application/json"


def require_ours(folder: Folder, root: str, own: set[str]) -> None:
    """Refuse a folder that holds more than the document `root`, what it links to, and `own`."""
    with failing_to(f"write to {folder.url}"):
        document = folder.read_json(root) or {}
        if _MARK in document:
            own = own | {root, *_children(document)}
        others = strangers(folder, own)
    if others:
        raise DestinationError(
            f"{folder.url} holds files of other origin: {', '.join(others[:5])}. "
            "They are never overwritten: move them, or choose a new or empty destination."
        )


class Collection:
    """The runs in `folder`, which only the holder of `lease` changes."""

    def __init__(self, folder: Folder, lease: Lease, name: str, title: str) -> None:
        self.folder, self._lease, self._name, self._title = folder, lease, name, title
        require_ours(folder, COLLECTION, {RUNS, MODELS})
        with failing_to(f"read {folder.url}"):
            names = sorted(filter(_RUN_NAME.fullmatch, (folder / RUNS).names()))
            items = REQUESTS.map(lambda name: folder.read_json(f"{RUNS}/{name}/{ITEM}"), names)
            #: By name, the oldest first. A folder without an item was left by a killed run.
            self._items = dict(zip(names, items, strict=True))
            latest = latest_of(folder)
        self.latest = latest and latest.url.rpartition("/")[2]

    def url_of(self, name: str) -> str:
        return f"{self.folder.url}/{RUNS}/{name}"

    def find(self, fingerprint: str) -> str | None:
        """The newest whole run with this fingerprint."""
        names = [name for name, item in self._items.items() if item and name.endswith(fingerprint)]
        return names[-1] if names else None

    def add(self, staged: Folder, item: dict[str, Any], fingerprint: str) -> str:
        """Move a finished run in, under a new name. Readers see it once it is pointed to."""
        name = f"{datetime.now(UTC).strftime('%Y%m%dT%H%M%S%f')[:-3]}Z-{fingerprint}"
        home = [_link(rel, f"../../{COLLECTION}") for rel in ("root", "parent", "collection")]
        item = item | {"id": name, "collection": self._name, "links": item["links"] + home}
        with failing_to(f"write to {staged.url}"):
            staged.write(ITEM, _encoded(item))
        publish(staged.url, self.url_of(name), False, move=True)
        self._items[name] = item
        return name

    def point_to(self, latest: str, keep: int | None) -> list[str]:
        """Make a run the latest. Then remove, and return, all but the `keep` newest runs."""
        whole = {name: item for name, item in self._items.items() if item}
        others = [name for name in whole if name != latest]
        pruned = others[: max(len(whole) - keep, 0)] if keep else []
        kept = {name: item for name, item in whole.items() if name not in pruned}
        with failing_to(f"publish to {self.folder.url}"):
            self._lease.confirm()
            _write_if_changed(self.folder, COLLECTION, self._document(kept, latest))
            for name in self._items.keys() - kept.keys():
                self.folder.remove(f"{RUNS}/{name}/{ITEM}")
                self.folder.remove(f"{RUNS}/{name}")
        self._items, self.latest = dict(kept), latest
        return pruned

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


def write_catalog(folder: Folder, name: str, title: str, areas: list[str]) -> None:
    """List the collections of several areas, with those that were published before."""
    with failing_to(f"publish to {folder.url}"):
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
