"""The errors that users see, and how a source is named in them and in what is published.

Each message names the input, the cause and the remedy.
"""

import difflib
import os
import re
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Any

#: Before the ``@`` of their addresses stands a container, not a login.
_AZURE = ("abfs", "abfss", "az")
_LOCAL = ("file", "local", "memory", "zip", "tar")
_HOST_AND_PORT = re.compile(r"(\[.*\]|[^:]*)(:\d*)?")
#: In a sentence, a login may hold spaces, and so may the path before a query.
_URL_IN_TEXT = re.compile(r"\w+://(?:[^/\s:]*:(?!\d+\b)[^/\n]*@)?\S*[^\s'\".,:;)]")
_QUERY_IN_TEXT = re.compile(r"(?:[?&][\w.%-]+=|(?:(?<=\.\w{3})|(?<=\.\w{4}))\?)\S*[^\s'\".,:;)]")


def without_secret(url: str) -> str:
    """A URL without its login and its query, where tokens live. A local path is unchanged.

    Examples
    --------
    >>> without_secret("https://me@example.org:it's@secret@host/my dem.tif?sig=1")
    'https://host/my dem.tif'
    """
    scheme, mark, rest = url.partition("://")
    if not mark:
        return url
    inner, chain, outer = rest.partition("::")
    if chain and not set(inner) & set("?@[:"):
        return f"{scheme}://{inner}::{without_secret(outer)}"
    authority = re.split(r"[/?#]", rest)[0]
    login, at, host = authority.rpartition("@")
    if not _HOST_AND_PORT.fullmatch(host):
        # No port follows the colon, so this is a password that holds a slash, or was cut short.
        rest = rest.rpartition("@")[2] if "@" in rest[len(authority) :] else ""
    elif scheme not in _AZURE:
        rest = rest.removeprefix(login + at)
    address, hash_mark, selection = rest.partition("#")
    path, _, query = address.partition("?")
    # In a bucket, a question mark is part of a name or a pattern.
    is_query = "http" in scheme.lower() or "=" in query
    return f"{scheme}://{path if is_query else address}{hash_mark}{selection.partition('?')[0]}"


def public_name(source: Any) -> str:
    """What a source may be called in a published file: no secret, and no local folder.

    Examples
    --------
    >>> public_name("/home/me/clients/roads.gpkg"), public_name("https://TOKEN@host/a/dem.tif?k=1")
    ('roads.gpkg', 'https://host/a/dem.tif')
    >>> public_name("cop-dem-glo-30"), public_name([[1.0]])
    ('cop-dem-glo-30', '<list>')
    """
    if not isinstance(source, str | os.PathLike):
        return f"<{type(source).__name__}>"
    url = without_secret(os.fspath(source))
    scheme, mark, _ = url.rpartition("://")
    if mark and re.split(r"\W", scheme)[-1].lower() not in _LOCAL:
        return url
    # What follows a file's suffix and a # picks a layer or a column, and may hold slashes.
    path, *selection = re.split(r"(\.\w+#[^/]*=.*)", url, maxsplit=1)
    return PureWindowsPath(path).name + "".join(selection)


def redact(text: str) -> str:
    """A message without the logins and queries of its URLs. It errs towards removing more."""
    return _QUERY_IN_TEXT.sub("", _URL_IN_TEXT.sub(lambda url: without_secret(url[0]), text))


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names closest to a misspelt one."""
    names = list(known)
    close = difflib.get_close_matches(name.lower(), names, n=3, cutoff=0.5)
    return f"Did you mean {' or '.join(close)}?" if close else f"Choose from {', '.join(names)}."


class LsscloudError(Exception):
    """A failure that the user can act on. The command line prints it with no traceback."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class InputError(LsscloudError, ValueError):
    """An input or option is wrong: running again unchanged will fail again."""

    exit_code = 2


class SourceError(LsscloudError):
    """A catalog, tile or layer could not be read."""

    exit_code = 3


class SourceChanged(SourceError):
    """An input changed while it was read, so nothing that was made from it may be kept."""


class DestinationError(LsscloudError):
    """The output cannot be written: it is taken, full or forbidden."""

    exit_code = 4


class ClusterError(LsscloudError):
    """The Dask cluster cannot be reached, or cannot do the work."""

    exit_code = 5


class ScratchError(LsscloudError):
    """An intermediate result was lost or damaged."""

    exit_code = 6
