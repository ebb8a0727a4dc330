"""Single files for the user: written whole or not at all, and never over one unasked."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lsscloud.errors import DestinationError
from lsscloud.storage.folders import PRIVATE, Folder, failing_to

#: What a spreadsheet would take for the start of a formula.
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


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
def drafting(folder: Folder) -> Iterator[Path]:
    """A local folder whose files move into `folder` if the block ends well."""
    with failing_to(f"write to {folder.url}"):
        if folder.is_local:
            os.makedirs(folder.path, exist_ok=True)
        parent = folder.path if folder.is_local else None
        with tempfile.TemporaryDirectory(prefix=PRIVATE, dir=parent) as draft:
            yield Path(draft)
            for file in sorted(Path(draft).iterdir()):
                move = os.replace if folder.is_local else folder.fs.put_file
                move(str(file), f"{folder.path}/{file.name}")


@contextmanager
def drafting_file(url: str) -> Iterator[Path]:
    """A local path whose file moves to `url` if the block ends well."""
    target = Folder(url)
    name = posixpath.basename(target.path)
    with drafting(Folder(target.url.removesuffix(name))) as draft:
        yield draft / name


def as_text(cell: Any) -> Any:
    """A table's cell that no spreadsheet will run.

    Examples
    --------
    >>> as_text("=1+1"), as_text("A-road"), as_text(-2.5)
    ("'=1+1", 'A-road', -2.5)
    """
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
