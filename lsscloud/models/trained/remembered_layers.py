"""The ancillary layers that a model remembers, so that a map needs none retyped."""

import os
from contextlib import suppress
from glob import glob
from typing import Any

from lsscloud.errors import without_secret
from lsscloud.terrain.declarations import Declaration

#: The fields of a `Declaration`, as JSON.
Remembered = dict[str, Any]


def remember(layer: Declaration) -> Remembered | None:
    """What finds the layer again from any working folder. One in memory cannot be found."""
    if not isinstance(layer.source, str):
        return None
    source = without_secret(layer.source)
    return layer.provenance() | {"source": os.path.abspath(source) if _is_local(source) else source}


def for_file(layer: Remembered, location: str) -> Remembered:
    """With the way from the model's file, which still holds when both have moved."""
    if _is_local(location) and _is_local(layer["source"]):
        with suppress(ValueError):  # on another drive
            way = os.path.relpath(layer["source"], os.path.dirname(os.path.abspath(location)))
            return layer | {"relative": way.replace(os.sep, "/")}
    return layer


def from_file(stored: Remembered, location: str) -> Remembered:
    """Undo `for_file`: the layer beside the model if there is one, or else where it was."""
    layer = {key: value for key, value in stored.items() if key != "relative"}
    if "relative" in stored and _is_local(location):
        beside = os.path.abspath(os.path.join(os.path.dirname(location), stored["relative"]))
        if _exists(beside):
            layer["source"] = beside
    return layer


def is_there(layer: Remembered) -> bool:
    """False if its file has gone. A URL is tried only when it is read."""
    return not _is_local(layer["source"]) or _exists(layer["source"])


def _is_local(location: str) -> bool:
    return "://" not in location and not location.startswith("/vsi")


def _exists(path: str) -> bool:
    return os.path.exists(path) or bool(glob(path))
