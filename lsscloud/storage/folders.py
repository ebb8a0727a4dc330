"""Folders on any file system: listing, copying, and writes that are whole or absent."""

import json
import os
import posixpath
import shutil
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from lsscloud.errors import DestinationError, LsscloudError

#: Begins the name of everything that lsscloud keeps in a destination for its own use.
PRIVATE = ".lsscloud-"
_TRANSFERS = 16


class Folder:
    """A local folder or a prefix in a store. It need not exist."""

    def __init__(self, url: str | os.PathLike[str]) -> None:
        url = os.fspath(url)
        with failing_to(f"use {url}"):
            self.fs, path = fsspec.url_to_fs(url, use_listings_cache=False)
        self.path: str = path.rstrip("/")
        self.is_local = isinstance(self.fs, LocalFileSystem)
        self.url = self.path if self.is_local else url.rstrip("/")

    def __truediv__(self, name: str) -> "Folder":
        return Folder(f"{self.url}/{name}")

    def names(self) -> set[str]:
        """What lies directly in the folder."""
        try:
            paths = self.fs.ls(self.path, detail=False)
        except FileNotFoundError:
            return set()
        own = self.path.strip("/")
        return {posixpath.basename(path.rstrip("/")) for path in paths if path.strip("/") != own}

    def files(self) -> list[str]:
        """Every file below the folder, relative to it."""
        return [path[len(self.path) + 1 :] for path in self.fs.find(self.path)]

    def read(self, name: str) -> bytes | None:
        try:
            return self.fs.cat_file(f"{self.path}/{name}")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read_json(self, name: str) -> dict[str, Any] | None:
        """The object in a JSON file: None if there is no file, empty if it holds anything else."""
        if (data := self.read(name)) is None:
            return None
        with suppress(ValueError):
            if isinstance(document := json.loads(data), dict):
                return document
        return {}

    def write(self, name: str, data: bytes) -> None:
        """Write a file, so that a reader sees the old one or the new one."""
        target = f"{self.path}/{name}"
        if not self.is_local:
            self.fs.pipe_file(target, data)
            return
        os.makedirs(self.path, exist_ok=True)
        draft = f"{self.path}/{PRIVATE}draft-{uuid.uuid4().hex}"
        try:
            with open(draft, "wb") as file:
                file.write(data)
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.remove(draft)

    def remove(self, name: str = "") -> None:
        """Remove a file or a tree, by default the folder itself, if it is there."""
        with suppress(FileNotFoundError):
            self.fs.rm(f"{self.path}/{name}".rstrip("/"), recursive=True)

    def clear(self) -> None:
        """Remove a large folder, several of its trees at a time."""
        with ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(self.remove, self.names()))
        self.remove()

    def copy_to(self, target: "Folder", names: list[str], link: bool) -> None:
        """Copy files. With `link`, those on one disk share their bytes instead."""

        def copy(name: str) -> None:
            origin, path = f"{self.path}/{name}", f"{target.path}/{name}"
            if target.is_local:
                os.makedirs(posixpath.dirname(path), exist_ok=True)
            if link and self.is_local and target.is_local:
                with suppress(OSError):  # another disk, or one without hard links
                    return os.link(origin, path)
            if target.is_local:
                return self.fs.get_file(origin, path)
            if self.is_local:
                return target.fs.put_file(origin, path)
            if type(self.fs) is type(target.fs):
                return self.fs.cp_file(origin, path)
            with self.fs.open(origin) as reader, target.fs.open(path, "wb") as writer:
                return shutil.copyfileobj(reader, writer)

        with ThreadPoolExecutor(1 if self.is_local and target.is_local else _TRANSFERS) as pool:
            list(pool.map(copy, names))


@contextmanager
def failing_to(action: str) -> Iterator[None]:
    """Put the failures of any storage back end, which share no base class, in the user's terms."""
    try:
        yield
    except LsscloudError:
        raise
    except Exception as error:
        raise DestinationError(
            f"Cannot {action}: {str(error).rstrip('.') or type(error).__name__}. "
            "Check the address, the credentials, the permissions and the free space."
        ) from None
