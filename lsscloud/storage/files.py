"""Single files for the user: written whole or not at all, and never over one unasked."""

import os
import posixpath
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from lsscloud.errors import DestinationError
from lsscloud.storage.folders import DRAFT, Folder, draft_name, failing_to, machine

#: What a spreadsheet would take for the start of a formula.
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
#: After this long, a draft from another machine counts as left by a killed command.
_ABANDONED_S = 24 * 3600


def require_free(url: str, overwrite: bool) -> None:
    """Raise `DestinationError` unless a file may be written at `url`."""
    target = Folder(url)
    with failing_to(f"write {url}"):
        if target.fs.isdir(target.path):
            raise DestinationError(f"{url} is a folder. Give the name of a file.")
        if not overwrite and target.fs.exists(target.path):
            raise DestinationError(f"{url} exists. Replace it with --overwrite, or choose another.")


def write_file(url: str, content: bytes) -> None:
    """Write a file, so that a reader sees the old one or the new one."""
    with drafting_file(url) as draft:
        draft.write_bytes(content)


@contextmanager
def draft_folder(near: Folder) -> Iterator[Path]:
    """A new local folder for this block, on the disk of `near` if it has one."""
    parent = Path(near.path if near.is_local else tempfile.gettempdir())
    with failing_to(f"write to {near.url}"):
        clear_drafts(parent)
        parent.mkdir(parents=True, exist_ok=True)
        (draft := parent / draft_name()).mkdir(mode=0o700)
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def clear_drafts(parent: Path) -> None:
    """Remove the drafts that killed commands left in a local folder."""
    for draft in parent.glob(f"{DRAFT}*"):
        with suppress(OSError, ValueError, DestinationError):  # another user's, or just gone
            place, process, _ = draft.name.removeprefix(DRAFT).split("-")
            is_old = time.time() - draft.stat().st_mtime > _ABANDONED_S
            if not psutil.pid_exists(int(process)) if place == machine() else is_old:
                Folder(draft).remove()


@contextmanager
def drafting_file(url: str) -> Iterator[Path]:
    """A local path whose file moves to `url` if the block ends well."""
    target = Folder(url)
    name = posixpath.basename(target.path)
    folder = Folder(target.url.removesuffix(name))
    with draft_folder(folder) as draft:
        yield draft / name
        # A format may write sidecars too.
        if folder.is_local:
            for file in draft.iterdir():
                os.replace(file, f"{folder.path}/{file.name}")
        else:
            Folder(draft).copy_to(folder, os.listdir(draft), link=False)


def as_text(cell: Any) -> Any:
    """A table's cell that no spreadsheet will run.

    Examples
    --------
    >>> as_text("=1+1"), as_text("A-road"), as_text(-2.5)
    ("'=1+1", 'A-road', -2.5)
    """
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
