"""The one way in which files are published: the files, then a document that makes them count.

The document also proves which files are lsscloud's. While it is away, a journal in the folder lists
them in its place, so that after a kill the next writer knows what it may clear. Nothing that
neither lists is ever deleted or replaced.
"""

import json
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

from lsscloud.errors import DestinationError
from lsscloud.publish.lease import Lease, holding
from lsscloud.storage.files import clear_drafts, draft_folder
from lsscloud.storage.folders import PRIVATE, Folder, failing_to

Document = dict[str, Any]

SCRATCH, JOURNAL = ".scratch", f"{PRIVATE}unfinished"
ZARR_ROOT = "zarr.json"
_STAGED, _FILES = f"{PRIVATE}staged", "lsscloud:files"
#: What file browsers, GIS programs and file systems leave about. It is never refused or copied.
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", ".aux.xml", ".ipynb_checkpoints", "lost+found")


@dataclass(frozen=True)
class Output:
    """A kind of folder that lsscloud writes: a run, a terrain store, a study or an export."""

    #: As in "this folder holds a finished run".
    what: str
    document: str
    #: The files and trees that a document stands for. It raises on one that lsscloud did not write.
    lists: Callable[[Document], Iterable[str]]

    def paths(self, document: Document | None) -> set[str]:
        """What `document` proves to be ours: nothing, if it is absent, damaged or another's."""
        with suppress(LookupError, TypeError, AttributeError):
            paths = {self.document, *self.lists(document or {})}
            return set(filter(_is_inside, paths))
        return set()

    def files(self, folder: Folder, document: Document) -> dict[str, dict[str, Any]]:
        """The files in `folder` that `document` stands for, with their details."""
        paths = self.paths(document) - {self.document}
        trees = tuple(f"{path}/" for path in paths)
        # Not the whole folder, which may also hold a user's whole project.
        tops = sorted({path.partition("/")[0] for path in paths})
        listings = folder.each(lambda top: (folder / top).files(), tops)
        found = {
            f"{top}/{name}".rstrip("/"): listing[name]
            for top, listing in zip(tops, listings, strict=True)
            for name in sorted(listing)
        }
        return {
            name: details
            for name, details in found.items()
            if (name in paths or name.startswith(trees)) and not _is_aside(posixpath.basename(name))
        }

    def require_free(
        self, folder: Folder, overwrite: bool, names: Iterable[str] | None = None
    ) -> set[str]:
        """Refuse a folder with other people's files: any, or only those with one of `names`.

        Returns the paths there that are ours, of a finished or an unfinished output.
        """
        with failing_to(f"write to {folder.url}"):
            present = folder.names()
            document, journal = (
                folder.read_json(name) if name in present else None
                for name in (self.document, JOURNAL)
            )
            finished = self.paths(document)
            owned = finished | set(filter(_is_inside, (journal or {}).get(self.document, [])))
            others = strangers(folder, present, owned, names)
        if others:
            raise DestinationError(
                f"{folder.url} holds files that are not part of {self.what}: {', '.join(others)}. "
                "They are never overwritten: move them, or choose a new or empty folder."
            )
        if finished and not overwrite:
            raise DestinationError(
                f"{folder.url} holds {self.what}. Replace it with --overwrite, "
                "or choose another folder."
            )
        return owned

    def put(
        self, origin: Folder, target: Folder, lease: Lease, link: bool, document: bytes = b""
    ) -> None:
        """Make `target` hold the output at `origin`, with its own document or with `document`."""
        first = origin.read(self.document)
        content = json.loads(document := document or first or b"{}")
        paths, files = self.paths(content), self.files(origin, content)
        folders = set(map(Path, set(map(posixpath.dirname, files))))
        present = {*files, *(str(path) for folder in folders for path in (folder, *folder.parents))}
        if missing := {path for path in paths - {self.document} if str(Path(path)) not in present}:
            raise DestinationError(f"{origin.url} has lost {min(missing)}. Make it again.")
        self._clear(target, lease, paths)
        # With its metadata gone first and back last, a Zarr with chunks missing cannot be opened.
        for is_late in (False, True):
            origin.copy_to(target, (n for n in files if n.endswith(ZARR_ROOT) == is_late), link)
        copies = self.files(target, content)
        for name, details in files.items():
            if copies.get(name, {}).get("size") != details["size"]:
                raise DestinationError(f"{target.url}/{name} did not arrive whole. Try again.")
        if origin.read(self.document) != first:
            raise DestinationError(f"{origin.url} changed while it was copied. Try again.")
        lease.confirm()
        target.write(self.document, document)
        target.remove(JOURNAL)

    def withdraw(self, folder: Folder, lease: Lease) -> None:
        """Remove the output, finished or not. Other files in its folder stay."""
        self._clear(folder, lease, set())
        folder.remove(JOURNAL)
        folder.remove_if_empty()

    def _clear(self, folder: Folder, lease: Lease, coming: set[str]) -> None:
        owned = self.require_free(folder, True, {path.partition("/")[0] for path in coming})
        if folder.is_local:  # what lies behind a link may be another run's
            owned = {
                p for p in owned if not ("/" in p and Path(folder.path, p).parent.is_symlink())
            }
        lease.confirm()
        try:
            folder.write(JOURNAL, json.dumps({self.document: sorted(owned | coming)}).encode())
        except DestinationError:
            folder.remove_if_empty()  # without a journal, no later run would know it for its own
            raise
        first = owned & {self.document}
        roots = {path for path in owned - first if path.endswith(ZARR_ROOT)}
        for paths in (first, roots, owned - first - roots):
            folder.each(folder.remove, paths)
        for parent in {posixpath.dirname(path) for path in owned} - {""}:
            (folder / parent).remove_if_empty()


@contextmanager
def publishing(
    output: Output, folder: Folder, overwrite: bool, names: Iterable[str] | None = None
) -> Iterator[Folder]:
    """Where to write an output that takes its place in `folder` if this block ends well.

    Given the `names` of its files, it is written on the local disk, and may lie among other files.
    """
    names = None if names is None else {output.document, *names}
    output.require_free(folder, overwrite, names)
    with holding(folder) as lease, _staging(lease, names is not None) as staged:
        output.require_free(folder, overwrite, names)
        yield staged
        with failing_to(f"write to {folder.url}"):
            output.put(staged, folder, lease, link=True)


@contextmanager
def publishing_files(
    kind: str, folder: Folder, overwrite: bool, names: list[str]
) -> Iterator[Path]:
    """A local folder for files with no document of their own, which get a list in ``KIND.json``."""
    output = Output(f"an earlier {kind}", f"{kind}.json", itemgetter(_FILES))
    with publishing(output, folder, overwrite, names) as draft:
        yield Path(draft.path)
        draft.write(output.document, json.dumps({_FILES: names}, indent=1).encode())


@contextmanager
def _staging(lease: Lease, is_local: bool) -> Iterator[Folder]:
    tidy(lease, _STAGED)
    if is_local:
        with draft_folder(lease.folder) as draft:
            yield Folder(draft)
        return
    staged = lease.folder / f"{_STAGED}-{lease.id}"
    try:
        yield staged
    finally:
        staged.remove()


def tidy(lease: Lease, prefix: str) -> None:
    """Remove our own folders whose names begin with `prefix`, and the drafts of killed writers."""
    folder = lease.folder
    with failing_to(f"write to {folder.url}"):
        for name in folder.names():
            if name.startswith(prefix):
                lease.confirm()
                folder.remove(name)
    if folder.is_local:
        clear_drafts(Path(folder.path))


def strangers(
    folder: Folder, names: set[str], owned: set[str], among: Iterable[str] | None = None
) -> list[str]:
    """The first few of the `names` in `folder` besides `owned` paths, our leftovers and litter."""
    if not names and folder.is_file():
        raise DestinationError(f"{folder.url} is a file. Give a new or empty folder.")
    names, others = names - owned, []
    if among is not None:  # a disk may not tell upper case from lower
        wanted = {name.casefold() for name in among}
        names = {name for name in names if name.casefold() in wanted}
    for name in sorted(name for name in names if not _is_aside(name)):
        inner, child = (
            {p.partition("/")[2] for p in owned if p.startswith(f"{name}/")},
            folder / name,
        )
        if inner and not (child.is_local and os.path.islink(child.path)):
            others += [f"{name}/{other}" for other in strangers(child, child.names(), inner)]
        # Some stores go on listing a prefix for a while after its last object has gone.
        elif folder.is_local or child.files():
            others.append(name)
        if len(others) >= 5:
            break
    return others[:5]


def zarr_paths(variables: Iterable[str]) -> list[str]:
    """What a Zarr store of these variables on a grid consists of."""
    return [ZARR_ROOT, "x", "y", "spatial_ref", *variables]


def _is_inside(path: str) -> bool:
    """A document may have been edited, and what it links to elsewhere is not ours."""
    return not {"", ".", ".."} & set(path.replace("\\", "/").split("/"))


def _is_aside(name: str) -> bool:
    return name == SCRATCH or name.startswith(PRIVATE) or name.endswith(_LITTER)
