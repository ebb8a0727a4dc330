"""A Zarr store on its own, which appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager

from lsscloud.errors import DestinationError
from lsscloud.publish.destination import SCRATCH, strangers
from lsscloud.publish.lease import holding
from lsscloud.storage.folders import PRIVATE, Folder, failing_to

#: The root attribute that marks a store as one that may be replaced. It lists the ``variables``.
MARK = "lsscloud_terrain"

_ROOT, _STAGED, _UNFINISHED = "zarr.json", f"{PRIVATE}staged", f"{PRIVATE}unfinished.json"


@contextmanager
def staging(url: str, overwrite: bool) -> Iterator[str]:
    """Where to write a store that takes the place of `url` if this block ends well."""
    folder, staged = Folder(url), Folder(url) / _STAGED
    _replaceable(folder, overwrite)
    with holding(folder) as lease:
        try:
            staged.remove()
            yield staged.url
            lease.confirm()
            with failing_to(f"write to {folder.url}"):
                _swap(staged, folder, _replaceable(folder, overwrite))
        finally:
            staged.remove()
            folder.remove(SCRATCH)


def _swap(staged: Folder, folder: Folder, earlier: set[str]) -> None:
    """The root goes first and comes back last, so a store with chunks missing cannot be opened."""
    root = staged.read(_ROOT) or b""
    # Whenever a kill comes, one of the two files lists the arrays that may be cleared next time.
    if finished := folder.read(_ROOT):
        folder.write(_UNFINISHED, finished)
    folder.remove(_ROOT)
    for name in earlier:
        folder.remove(name)
    folder.write(_UNFINISHED, root)
    staged.copy_to(folder, [name for name in staged.files() if name != _ROOT], link=True)
    folder.write(_ROOT, root)
    folder.remove(_UNFINISHED)


def _replaceable(folder: Folder, overwrite: bool) -> set[str]:
    """The arrays of an earlier store, finished or not. Anything else there is an error."""
    with failing_to(f"write to {folder.url}"):
        finished = folder.read_json(_ROOT)
        root = finished or folder.read_json(_UNFINISHED) or {}
        ours = MARK in root.get("attributes", {})
        arrays = (
            {*root["attributes"][MARK]["variables"], "x", "y", "spatial_ref"} if ours else set()
        )
        if others := strangers(folder, arrays | {_ROOT} if ours else set()):
            raise DestinationError(
                f"{folder.url} holds files that `lsscloud terrain` did not write: "
                f"{', '.join(others[:5])}. They are never overwritten: choose a new folder."
            )
        if finished and not overwrite:
            raise DestinationError(
                f"{folder.url} holds terrain variables. Replace them with --overwrite, "
                "or choose another folder."
            )
        return arrays & folder.names()
