"""Folders on any file system. Every path is literal, and every write whole or absent.

fsspec reads ``[``, ``?`` and ``*`` as a pattern in ``open``, ``rm``, ``cat``, ``put``, ``get`` and
``copy``, so only its calls for single files are used.
"""

import getpass
import json
import mimetypes
import os
import posixpath
import shutil
import socket
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from glob import has_magic
from pathlib import Path
from typing import IO, Any

import psutil
from fsspec.implementations.local import LocalFileSystem

from lsscloud.errors import DestinationError, LsscloudError, SourceError
from lsscloud.storage.fetching import concurrently, filesystem

#: Begins the name of everything that lsscloud keeps in a destination for its own use.
PRIVATE = ".lsscloud-"
DRAFT = f"{PRIVATE}draft-"
#: How often a deletion is tried and checked.
_DELETIONS = 4
_MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".csv": "text/csv; charset=utf-8",
    ".parquet": "application/vnd.apache.parquet",
    ".gpkg": "application/geopackage+sqlite3",
    ".qml": "application/xml",
}
#: Their copies are done when the call returns. Azure's only start then.
_COPYING_AT_ONCE = {"s3", "gs"}


class Unreadable(SourceError):
    """A folder cannot be read. Inside `failing_to`, that is a fault of the destination."""

    reason = ""


class Folder:
    """A local folder or a prefix in a store. It need not exist."""

    def __init__(self, url: str | os.PathLike[str]) -> None:
        url = os.fspath(url)
        with failing_to(f"use {url}"):
            self.fs, path = filesystem(url)
        self.path: str = path.rstrip("/")
        self.is_local = isinstance(self.fs, LocalFileSystem)
        self.url = self.path if self.is_local else url.rstrip("/")
        # s3fs would first ask for each file's size, which doubles the requests.
        self._reading = {"max_concurrency": 1} if "s3" in self.fs.protocol else {}

    def __truediv__(self, name: str) -> "Folder":
        return Folder(f"{self.url}/{name}")

    def is_file(self) -> bool:
        with failing_to(f"read {self.url}", Unreadable):
            return self.fs.isfile(self.path)

    def names(self) -> set[str]:
        """What lies directly in the folder."""
        paths = []
        with failing_to(f"read {self.url}", Unreadable), suppress(FileNotFoundError):
            paths = self.fs.ls(self.path, detail=False)
        own = self.path.strip("/")
        return {posixpath.basename(path.rstrip("/")) for path in paths if path.strip("/") != own}

    def files(self) -> dict[str, dict[str, Any]]:
        """Every file below the folder, relative to it, with fsspec's details."""
        with failing_to(f"read {self.url}", Unreadable):
            found = self._find(self.path)
        return {path[len(self.path) + 1 :]: details for path, details in found.items()}

    def open(self, name: str, mode: str = "rb") -> IO[bytes]:
        if self.is_local and "w" in mode:
            (path := Path(self.path, name)).parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # a published file may share its bytes
        return self.fs.open(
            f"{self.path}/{name}", mode, **self._headers(name) if "w" in mode else {}
        )

    def read(self, name: str) -> bytes | None:
        absent = FileNotFoundError, NotADirectoryError, IsADirectoryError
        with failing_to(f"read {self.url}/{name}", Unreadable), suppress(*absent):
            if self.is_local:  # for a small file, the way through fsspec is most of the time
                with open(f"{self.path}/{name}", "rb", buffering=0) as file:
                    return file.readall()
            return self.fs.cat_file(f"{self.path}/{name}", **self._reading)
        return None

    def read_many(self, names: list[str]) -> list[bytes | None]:
        if not self.fs.async_impl or not names:
            return [self.read(name) for name in names]
        whole = [None] * len(names)
        paths = [f"{self.path}/{name}" for name in names]
        found = self.fs.cat_ranges(paths, whole, whole, **self._reading)
        # One that failed is asked for again, alone, to raise its own error.
        return [
            self.read(name) if isinstance(data, Exception) else data
            for name, data in zip(names, found, strict=True)
        ]

    def read_json(self, name: str) -> dict[str, Any] | None:
        """The object in a JSON file: None if there is no file, empty if it holds anything else."""
        if (data := self.read(name)) is None:
            return None
        with suppress(ValueError, RecursionError):
            if isinstance(document := json.loads(data), dict):
                return document
        return {}

    def write(self, name: str, data: bytes) -> None:
        """Write a file, so that a reader sees the old one or the new one."""
        target = f"{self.path}/{name}"
        with failing_to(f"write {self.url}/{name}"):
            if not self.is_local:
                self.fs.pipe_file(target, data, **self._headers(name))
                return
            draft = f"{(parent := posixpath.dirname(target))}/{draft_name()}"
            if not os.path.isdir(parent):
                os.makedirs(parent, exist_ok=True)
            try:
                with open(draft, "wb") as file:
                    file.write(data)
                os.replace(draft, target)
            except BaseException:
                Path(draft).unlink(missing_ok=True)
                raise

    def remove(self, name: str = "") -> None:
        """Remove a file or a tree, by default the folder itself, and see that it is gone."""
        path = f"{self.path}/{name}".rstrip("/")
        with failing_to(f"delete {self.url}/{name}"):
            for attempt in range(_DELETIONS):
                if self.is_local and not os.path.lexists(path):
                    return
                with suppress(FileNotFoundError):  # a task that is repeated deletes the same
                    if self.is_local:
                        is_tree = os.path.isdir(path) and not os.path.islink(path)
                        (shutil.rmtree if is_tree else os.remove)(path)
                    elif not (files := list(self._find(path))):
                        return
                    elif attempt or len(files) == 1 or any(map(has_magic, files)):
                        self.each(self.fs.rm_file, files)
                    else:  # quicker by far, but S3 hides a refusal in a reply that looks well
                        self.fs.rm(files)
            raise PermissionError("it is still there")

    def remove_if_empty(self) -> None:
        """A store has no empty folders, but a disk has."""
        if self.is_local:
            with suppress(OSError):
                os.rmdir(self.path)

    def copy_to(self, target: "Folder", names: Iterable[str], link: bool) -> None:
        """Copy files. With `link`, those on one disk share their bytes instead."""

        def copy(name: str) -> None:
            origin, path, headers = f"{self.path}/{name}", f"{target.path}/{name}", target._headers
            with failing_to(f"write {target.url}/{name}"):
                if target.is_local:
                    os.makedirs(posixpath.dirname(path), exist_ok=True)
                    if link and self.is_local:
                        with suppress(OSError):  # another disk, or one without hard links
                            return os.link(origin, path)
                    return self.fs.get_file(origin, path)
                if self.is_local:
                    return target.fs.put_file(origin, path, **headers(name))
                if type(self.fs) is type(target.fs) and _COPYING_AT_ONCE & set(self.fs.protocol):
                    return self.fs.cp_file(
                        origin, path, MetadataDirective="REPLACE", **headers(name)
                    )
                with self.open(name) as reader, target.open(name, "wb") as writer:
                    return shutil.copyfileobj(reader, writer)

        (target if self.is_local else self).each(copy, names)

    def each(self, action: Callable[[str], Any], names: Iterable[str]) -> list[Any]:
        """`action` of every name: several at a time, where each call waits for a network."""
        return list(map(action, names)) if self.is_local else concurrently(action, names)

    def _find(self, root: str) -> dict[str, dict[str, Any]]:
        found = self.fs.find(root, detail=True)
        found = {path: details or self.fs.info(path) for path, details in found.items()}
        # Some stores go on listing a prefix for a while after its last object has gone.
        return {path: details for path, details in found.items() if details["type"] != "directory"}

    def _headers(self, name: str) -> dict[str, Any]:
        """A file's type, and that no cache may serve it unchecked, in the back end's words."""
        suffix = posixpath.splitext(name)[1]
        media = _MEDIA_TYPES.get(suffix) or mimetypes.types_map.get(suffix)
        typed, fresh = {"content_type": media or "application/octet-stream"}, "no-cache"
        headers: dict[str, dict[str, Any]] = {
            "s3": {"ContentType": typed["content_type"], "CacheControl": fresh},
            "gs": typed | {"fixed_key_metadata": {"cache_control": fresh}},
            "abfs": {"content_settings": typed | {"cache_control": fresh}},
        }
        return headers.get(self.fs.protocol[0], {})


@contextmanager
def failing_to(action: str, kind: type[LsscloudError] = DestinationError) -> Iterator[None]:
    """Put the failures of any storage back end, which share no base class, in the user's terms."""
    try:
        yield
    except Exception as error:
        if isinstance(error, LsscloudError) and not isinstance(error, Unreadable):
            raise
        reason = error.reason if isinstance(error, Unreadable) else str(error).rstrip(".")
        space = " and the free space" if kind is DestinationError else ""
        failure = kind(
            f"Cannot {action}: {reason or type(error).__name__}. Check the address, the "
            f"credentials, the permissions{space}. If the store is down, try again later."
        )
        if isinstance(failure, Unreadable):
            failure.reason = reason
        raise failure from None


def private_folder(name: str, lasting: bool = True) -> Folder:
    """A folder that only this user can read: in their cache, if it should last and can."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "lsscloud")
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    if not (lasting and os.access(next(filter(os.path.exists, [home, *home.parents])), os.W_OK)):
        home = Path(tempfile.gettempdir(), f"lsscloud-scratch-{user}")
    with failing_to(f"keep private files in {home}"):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if isinstance(user, int) and home.lstat().st_uid != user:
            raise PermissionError("it belongs to another user")
    return Folder(home / name)


def draft_name() -> str:
    """A new name for something unfinished, which tells whether its writer still lives."""
    return f"{DRAFT}{machine()}-{os.getpid()}-{uuid.uuid4().hex[:12]}"


@cache
def machine() -> str:
    """Equal for two processes only if a process id means the same to both."""
    namespace = Path("/proc/self/ns/pid")
    parts = socket.gethostname(), psutil.boot_time(), namespace.exists() and namespace.readlink()
    return uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)).hex
