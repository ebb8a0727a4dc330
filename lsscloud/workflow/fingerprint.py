"""What a run was made from: its record for the STAC item, and a digest of its content."""

import json
import os
import posixpath
from glob import escape
from typing import Any

import fsspec
import xarray as xr
import xxhash
from dask.base import tokenize

from lsscloud import __version__
from lsscloud.errors import redact
from lsscloud.sources.fetching import version_of

#: Goes up whenever the same inputs would give another map or other scratch records.
METHOD_VERSION = 2


def recorded(value: Any) -> Any:
    """An option's value as JSON, with no token. An object is named only by its type."""
    if isinstance(value, dict):
        return {str(key): recorded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [recorded(item) for item in value]
    if isinstance(value, str | os.PathLike):
        return redact(os.fspath(value))
    return value if isinstance(value, int | float | None) else f"<{type(value).__name__}>"


def content_of(source: Any) -> Any:
    """What changes when an input does: a file's size and date, or a hash of an object."""
    if isinstance(source, list | tuple):
        return [content_of(item) for item in source]
    if isinstance(source, xr.DataArray):
        return tokenize(source)
    if not isinstance(source, str | os.PathLike):
        return (
            tokenize(source.to_wkb(), str(source.crs))
            if hasattr(source, "crs")
            else tokenize(source)
        )
    url = os.fspath(source)
    try:
        fs, path = fsspec.url_to_fs(url, use_listings_cache=False)
        files = {path: fs.info(path)}
        if "http" not in fs.protocol:
            # A shapefile or a grid keeps its attributes or its CRS in files of the same stem.
            stem, is_folder = posixpath.splitext(path)[0], files[path]["type"] == "directory"
            files = (
                fs.find(path, detail=True)
                if is_folder
                else files | fs.glob(f"{escape(stem)}.*", detail=True)
            )
    except (OSError, ValueError, ImportError):
        return redact(url)  # a keyword, or a file whose reader will say what is wrong with it
    return [
        [redact(name), version_of(info)]
        for name, info in sorted(files.items())
        if info["type"] == "file" and not name.endswith((".aux.xml", "-wal", "-shm"))
    ]


def digest(*parts: Any) -> str:
    """Sixteen hexadecimal digits that stand for `parts` under this release's methods."""
    text = json.dumps([__version__, METHOD_VERSION, *parts], sort_keys=True)
    return xxhash.xxh3_64_hexdigest(text.encode())
