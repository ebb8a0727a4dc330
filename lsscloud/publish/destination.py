"""Putting a finished run in its place, so that a reader sees a whole run or none.

``item.json`` is removed first and written last. Before a run is replaced, its successor is copied
whole to a standby folder inside the destination, where readers find it until the swap is done.
"""

import getpass
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lsscloud.errors import DestinationError, InputError, SourceError
from lsscloud.publish.layout import CUBE, ITEM, QUICKLOOK, REPORT, UNITS
from lsscloud.publish.lease import LOCK, Lease, holding
from lsscloud.storage.folders import PRIVATE, Folder, failing_to
from lsscloud.tiling.cluster import shares_memory

COLLECTION, SCRATCH = "collection.json", ".scratch"
LATEST = "latest-version"

_RUN_FILES = {ITEM, CUBE, UNITS, QUICKLOOK, REPORT}
_STANDBY, _UNFINISHED = f"{PRIVATE}standby-", f"{PRIVATE}unfinished"
#: What file browsers, GIS programs and file systems leave about. It is neither refused nor removed.
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", ".aux.xml", ".ipynb_checkpoints", "lost+found")


@contextmanager
def claim(url: str, overwrite: bool) -> Iterator[Lease]:
    """Check a destination, and keep other runs out of it and its scratch inside this block."""
    folder = Folder(url)
    _require_free(folder, overwrite)
    with holding(folder) as lease:
        _require_free(folder, overwrite)
        yield lease


def default_scratch(url: str) -> str:
    """The folder that holds the scratch of runs to `url`, the same one each time.

    It is inside the destination, which every worker must reach anyway. Only threads that write
    to a remote store keep theirs on the local disk, which is far quicker.
    """
    folder = Folder(url)
    if folder.is_local or not shares_memory():
        return f"{folder.url}/{SCRATCH}"
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    private = Path(tempfile.gettempdir(), f"lsscloud-scratch-{user}")
    with failing_to(f"keep scratch in {private} (--scratch chooses another place)"):
        private.mkdir(mode=0o700, exist_ok=True)
        if isinstance(user, int) and private.lstat().st_uid != user:
            raise PermissionError("it belongs to another user")
    return str(private / scratch_name(url))


def scratch_name(url: str) -> str:
    """What the scratch of runs to `url` is called in a shared place, in every release."""
    return hashlib.sha256(Folder(url).url.encode()).hexdigest()[:16]


def publish(staged_url: str, url: str, overwrite: bool, *, move: bool) -> None:
    """Copy the finished run at `staged_url` to `url`. With `move`, the original then goes."""
    staged, folder = Folder(staged_url), Folder(url)
    if staged.url == folder.url:
        raise DestinationError(f"The run is at {folder.url} already. Choose another destination.")
    with claim(url, overwrite) as lease, failing_to(f"publish to {folder.url}"):
        if not _is_run(staged.read_json(ITEM)):
            raise InputError(f"{staged.url} is not a finished run: it has no {ITEM}.")
        origin = staged
        if _whole_run(folder) is not None:
            number = max(_standby_numbers(folder), default=0) + 1
            origin = folder / f"{_STANDBY}{number}"
            try:
                _copy_run(staged, origin, move, lease)
            except BaseException:
                origin.remove()
                raise

        lease.confirm()
        earlier = _files_of(folder.read_json(ITEM))
        folder.write(_UNFINISHED, b"")
        folder.remove(ITEM)
        # With its root gone first and back last, a cube with chunks missing cannot be opened.
        folder.remove(f"{CUBE}/zarr.json")
        for name in (earlier | origin.names()) & folder.names():
            if not _is_aside(name):
                folder.remove(name)
        _copy_run(origin, folder, move or origin is not staged, lease)

        for name in folder.names():
            # A draft may be the lease's next heartbeat.
            if name.startswith(PRIVATE) and not name.startswith((LOCK, f"{PRIVATE}draft-")):
                folder.remove(name)
        if move:
            staged.remove()


def locate_run(url: str) -> str:
    """The folder of the whole run at `url`, or of the latest run of a collection there."""
    folder = Folder(os.fspath(url).removesuffix(f"/{ITEM}").removesuffix(f"/{COLLECTION}"))
    try:
        with failing_to(f"read {folder.url}"):
            found = _whole_run(folder) or latest_of(folder)
    except DestinationError as error:
        raise SourceError(str(error)) from None
    if found is None:
        raise InputError(
            f"There is no finished run at {folder.url}: it has no {ITEM} from lsscloud. "
            "Check the path, or run the command that writes it again."
        )
    return found.url


def latest_of(collection: Folder) -> Folder | None:
    """The run that a collection points to."""
    for link in (collection.read_json(COLLECTION) or {}).get("links", []):
        if link.get("rel") == LATEST:
            return collection / link["href"].removeprefix("./").removesuffix(f"/{ITEM}")
    return None


def strangers(folder: Folder, own: set[str]) -> list[str]:
    """What `folder` holds besides `own`, lsscloud's leftovers and litter."""
    if folder.fs.isfile(folder.path):
        raise DestinationError(f"{folder.url} is a file. Give a new or empty folder.")
    others = sorted(name for name in folder.names() - own if not _is_aside(name))
    # Some stores go on listing a prefix for a while after its last object has gone.
    return [name for name in others[:20] if folder.is_local or (folder / name).files()]


def _is_aside(name: str) -> bool:
    return name == SCRATCH or name.startswith(PRIVATE) or name.endswith(_LITTER)


def _require_free(folder: Folder, overwrite: bool) -> None:
    with failing_to(f"write to {folder.url}"):
        item, names = folder.read_json(ITEM), folder.names()
        is_ours = _is_run(item) if item is not None else bool({_UNFINISHED, CUBE} & names)
        if others := strangers(folder, _files_of(item) if is_ours else set()):
            raise DestinationError(
                f"{folder.url} holds files that are not part of a run: {', '.join(others[:5])}. "
                "They are never overwritten: move them, or choose a new or empty folder."
            )
        if not overwrite and _whole_run(folder) is not None:
            raise DestinationError(
                f"{folder.url} holds a finished run. Replace it with --overwrite, "
                "or choose another folder."
            )


def _is_run(item: dict[str, Any] | None) -> bool:
    return any(name.startswith("lsscloud:") for name in (item or {}).get("properties", {}))


def _files_of(item: dict[str, Any] | None) -> set[str]:
    assets = (item or {}).get("assets", {}).values()
    return _RUN_FILES | {asset["href"].removeprefix("./").split("/")[0] for asset in assets}


def _standby_numbers(folder: Folder) -> list[int]:
    return [
        int(name.removeprefix(_STANDBY)) for name in folder.names() if name.startswith(_STANDBY)
    ]


def _whole_run(folder: Folder) -> Folder | None:
    if _is_run(folder.read_json(ITEM)):
        return folder
    for number in sorted(_standby_numbers(folder), reverse=True):
        if (standby := folder / f"{_STANDBY}{number}").read(ITEM) is not None:
            return standby
    # A swap may have ended since the first look.
    return folder if _is_run(folder.read_json(ITEM)) else None


def _copy_run(origin: Folder, target: Folder, link: bool, lease: Lease) -> None:
    item = origin.read(ITEM)
    names = [name for name in origin.files() if name != ITEM and not _is_aside(name.split("/")[0])]
    last = [name for name in names if name == f"{CUBE}/zarr.json"]
    origin.copy_to(target, [name for name in names if name not in last], link)
    origin.copy_to(target, last, link)
    if item is None or origin.read(ITEM) != item:
        raise DestinationError(f"The run at {origin.url} changed while it was copied. Try again.")
    lease.confirm()
    target.write(ITEM, item)
