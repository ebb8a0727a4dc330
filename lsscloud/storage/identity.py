"""What an input is made of, so that a change to it shows."""

import os
import posixpath
from glob import escape
from typing import Any

import fsspec
import xarray as xr
from dask.base import tokenize

from lsscloud.errors import redact
from lsscloud.storage.fetching import version_of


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
