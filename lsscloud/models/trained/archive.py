"""The model file: a zip of one JSON document and plain arrays. Nothing in it can run."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from lsscloud.errors import DestinationError, InputError, LsscloudError, SourceError
from lsscloud.models.learner import Arrays
from lsscloud.storage.fetching import filesystem
from lsscloud.storage.files import require_free
from lsscloud.storage.folders import failing_to

FORMAT, FORMAT_VERSION = "lsscloud-model", 2
_DOCUMENT = "model.json"
#: Where a zip file names its first member.
_FIRST_NAME = slice(30, 30 + len(_DOCUMENT))


def pack(document: dict[str, Any], arrays: Arrays) -> bytes:
    """The same bytes for the same content: members carry no date."""
    content = io.BytesIO()
    header = {"format": FORMAT, "format_version": FORMAT_VERSION}
    members = {_DOCUMENT: json.dumps(header | document, indent=1, allow_nan=False).encode()}
    for name, array in arrays.items():
        np.save(stored := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = stored.getvalue()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return content.getvalue()


def read(location: str) -> tuple[dict[str, Any], Arrays]:
    """The document and arrays of a model file."""
    try:
        fs, path = filesystem(location)
        with fs.open(path) as file:
            start = file.read(_FIRST_NAME.stop)
            content = start + file.read() if start.startswith(b"PK") else start
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(
            f"There is no model file at {location}. Check the path, or make one with "
            "`lsscloud train`. The models that need no file are pretrained, morphometric and slope."
        ) from None
    except Exception as error:  # storage back ends share no base class
        raise SourceError(f"Cannot read the model {location}: {error}.") from None

    with refusing_damage(location), zipfile.ZipFile(io.BytesIO(content)) as archive:
        document = json.loads(archive.read(_DOCUMENT))
        if document.pop("format") != FORMAT:
            raise ValueError("it states another format")
        if (version := document.pop("format_version")) > FORMAT_VERSION:
            raise InputError(
                f"The model {location} has format version {version}, but this lsscloud reads only "
                f"up to version {FORMAT_VERSION}. Upgrade lsscloud."
            )
        return document, {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
            if name.endswith(".npy")
        }


@contextmanager
def refusing_damage(location: str) -> Iterator[None]:
    """Damage can make a decoder fail in any way at all."""
    try:
        yield
    except LsscloudError:
        raise
    except Exception as error:
        raise InputError(
            f"The model {location} is damaged, or is not an lsscloud model ({error}). "
            "Copy it again, or train it anew with `lsscloud train`."
        ) from None


def samples_location(location: str) -> str:
    """Where the sample table of the model at `location` goes: no two models share one."""
    return f"{location.removesuffix('.model')}.samples.parquet"


def check_free(location: str, overwrite: bool) -> None:
    """Refuse to replace anything unasked, and anything but a model and its samples at all."""
    for url, what, is_ours in (
        (location, "an lsscloud model", _is_model),
        (samples_location(location), "a model's sample table", _is_samples),
    ):
        with failing_to(f"write {url}"):
            fs, path = filesystem(url)
            if fs.exists(path) and not (fs.isfile(path) and is_ours(fs, path)):
                raise DestinationError(
                    f"{url} exists and is not {what}, so it is left alone. "
                    "Give the model's file another name."
                )
        require_free(url, overwrite)


def _is_model(fs: Any, path: str) -> bool:
    return fs.head(path, _FIRST_NAME.stop)[_FIRST_NAME] == _DOCUMENT.encode()


def _is_samples(fs: Any, path: str) -> bool:
    with fs.open(path) as file, suppress(ValueError):
        return b'"stream_area_m2"' in (pq.read_schema(file).metadata or {}).get(
            b"PANDAS_ATTRS", b""
        )
    return False
