"""The errors that users see. Each message names the input, the cause and the remedy."""

import difflib
import re
from collections.abc import Iterable

_QUERY = re.compile(r"(\w://[^\s?'\"]*)\?[^\s'\"]*")
_PASSWORD = re.compile(r"(\w://)[^/\s@'\"]+:[^/\s@'\"]*@")


def redact(text: str) -> str:
    """Strip the query string and password, where tokens live, from every URL in `text`."""
    return _PASSWORD.sub(r"\1", _QUERY.sub(r"\1", text))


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


class DestinationError(LsscloudError):
    """The output cannot be written: it is taken, full or forbidden."""

    exit_code = 4


class ClusterError(LsscloudError):
    """The Dask cluster cannot be reached, or cannot do the work."""

    exit_code = 5


class ScratchError(LsscloudError):
    """An intermediate result was lost or damaged."""

    exit_code = 6
