"""Putting a finished run in its place, so that a reader sees a whole run or none.

Before a run is replaced, its successor is copied whole to a standby folder inside the destination,
where readers find it until the swap is done.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lsscloud.errors import DestinationError, InputError
from lsscloud.publish.layout import CUBE, ITEM
from lsscloud.publish.lease import Lease, holding
from lsscloud.publish.ownership import SCRATCH, Document, Output, tidy, zarr_paths
from lsscloud.storage.folders import PRIVATE, Folder, Unreadable, failing_to, private_folder
from lsscloud.tiling.cluster import shares_memory

COLLECTION, LATEST = "collection.json", "latest-version"

_STANDBY = f"{PRIVATE}standby-"


def _paths_of(item: Document) -> list[str]:
    if "lsscloud:format_version" not in (properties := item["properties"]):
        raise KeyError("not lsscloud's")
    assets = [asset["href"].removeprefix("./") for asset in item["assets"].values()]
    members = [*properties["cube:variables"], *_overviews(properties)]
    cube = [f"{CUBE}/{path}" for path in zarr_paths(members)]
    return [path for path in assets if path != CUBE] + cube


def _overviews(properties: Document) -> list[str]:
    """Format 1 does not list them. It has a level for each quartering, down to 256 cells."""
    side = max(properties.get("proj:shape", [0]))
    implied = [str(4 ** (level + 1)) for level in range(16) if side > 256 * 4**level]
    return properties.get("lsscloud:overviews", implied)


RUN = Output("a finished run", ITEM, _paths_of)


@contextmanager
def claim(url: str, overwrite: bool) -> Iterator[Lease]:
    """Check a destination, and keep other runs out of it and its scratch inside this block."""
    folder = Folder(url)
    RUN.require_free(folder, overwrite)
    with holding(folder) as lease:
        with failing_to(f"write to {folder.url}"):
            if standbys := _standbys(folder):
                if not _is_run(folder) and (whole := next(filter(_is_run, standbys), None)):
                    RUN.put(whole, folder, lease, link=True)  # a swap was killed: it ends here
                tidy(lease, _STANDBY)
        RUN.require_free(folder, overwrite)
        yield lease


def default_scratch(url: str) -> str:
    """The folder that holds the scratch of runs to `url`, the same one each time.

    It is inside the destination, which every worker must reach anyway. Only threads that write
    to a remote store keep theirs on the local disk, which is far quicker.
    """
    folder = Folder(url)
    if folder.is_local or not shares_memory():
        return f"{folder.url}/{SCRATCH}"
    return private_folder(scratch_name(url), lasting=False).url


def scratch_name(url: str) -> str:
    """What the scratch of runs to `url` is called in a shared place, in every release."""
    return hashlib.sha256(Folder(url).url.encode()).hexdigest()[:16]


def publish(origin_url: str, url: str, overwrite: bool, *, move: bool) -> None:
    """Copy the finished run at `origin_url` to `url`. With `move`, the original then goes."""
    if (origin := Folder(origin_url)).url == Folder(url).url:
        raise DestinationError(f"The run is at {origin.url} already. Choose another destination.")
    with claim(url, overwrite) as lease:
        place(origin, lease, move)


def place(origin: Folder, lease: Lease, move: bool) -> None:
    """`publish`, to a destination that is claimed already."""
    folder = lease.folder
    with failing_to(f"publish to {folder.url}"):
        if not _is_run(origin):
            raise InputError(f"{origin.url} is not a finished run: it has no {ITEM}.")
        if _is_run(folder):
            standby = folder / f"{_STANDBY}{lease.id}"
            try:
                RUN.put(origin, standby, lease, link=move)
            except BaseException:
                standby.remove()
                raise
            RUN.put(standby, folder, lease, link=True)
        else:
            RUN.put(origin, folder, lease, link=move)
        tidy(lease, _STANDBY)
        if move:
            origin.remove()


def locate_run(url: str) -> str:
    """The folder of the whole run at `url`, or of the latest run of a collection there."""
    folder = Folder(os.fspath(url).removesuffix(f"/{ITEM}").removesuffix(f"/{COLLECTION}"))
    try:
        found = _whole_run(folder) or latest_of(folder)
    except Unreadable:  # a public bucket that may not be listed says 403 of what it lacks
        if (found := latest_of(folder)) is None:
            raise
    if found is None or not _is_run(found):
        raise InputError(
            f"There is no finished run at {(found or folder).url}: its {ITEM} is missing, damaged "
            "or not from lsscloud. Check the path, or run the command that writes it again."
        )
    return found.url


def latest_of(collection: Folder) -> Folder | None:
    """The run that a collection points to."""
    with suppress(LookupError, TypeError, AttributeError):  # damaged: it points to nothing
        for link in (collection.read_json(COLLECTION) or {})["links"]:
            if link["rel"] == LATEST:
                return collection / link["href"].removeprefix("./").removesuffix(f"/{ITEM}")
    return None


def _is_run(folder: Folder) -> bool:
    """Of any format version: `open_run` tells the user about one that it cannot read."""
    properties = (folder.read_json(ITEM) or {}).get("properties")
    return isinstance(properties, dict) and "lsscloud:format_version" in properties


def _whole_run(folder: Folder) -> Folder | None:
    if _is_run(folder):
        return folder
    # A swap may have ended since the first look.
    return next(filter(_is_run, [*_standbys(folder), folder]), None)


def _standbys(folder: Folder) -> list[Folder]:
    return [folder / name for name in folder.names() if name.startswith(_STANDBY)]
