"""Where intermediate results wait between passes.

A record is a dict of NumPy arrays. Stored records carry a checksum, so a lost or damaged one is an
error and never reads as empty. Nothing is pickled: a shared bucket must not be able to run code.
"""

import json
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np
import xxhash
from numcodecs import blosc

from lsscloud.errors import DestinationError, ScratchError
from lsscloud.storage.folders import DRAFT, Folder, failing_to

Record = dict[str, np.ndarray]

#: Names the run that may use a scratch folder, where a later run can take the folder over.
HOLDER = "holder"

_CHECKSUM_BYTES = 8
#: For smaller arrays, a call to the compressor costs more than it saves.
_LEAST_COMPRESSED = 2**14


class Scratch(Protocol):
    """Records under keys such as ``"folder/name"``. Neither side may change a record's arrays."""

    def put(self, key: str, record: Record) -> None: ...

    def get(self, key: str) -> Record: ...

    def get_many(self, keys: list[str]) -> list[Record]: ...

    def keys(self, folder: str) -> set[str]: ...

    def discard(self, folder: str = "") -> None: ...


class MemoryScratch:
    """Scratch for threads that work on a raster which is in memory already."""

    def __init__(self) -> None:
        self._records: dict[str, Record] = {}

    def put(self, key: str, record: Record) -> None:
        self._records[key] = {name: np.asarray(array, order="C") for name, array in record.items()}

    def get(self, key: str) -> Record:
        return self._records[key]

    def get_many(self, keys: list[str]) -> list[Record]:
        return [self._records[key] for key in keys]

    def keys(self, folder: str) -> set[str]:
        present = self._records.copy()  # other threads may be adding to other folders
        return {key for key in present if not folder or key.startswith(f"{folder}/")}

    def discard(self, folder: str = "") -> None:
        for key in self.keys(folder):
            del self._records[key]


class StoredScratch:
    """Scratch in a folder or under any fsspec URL."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._folder = Folder(url)
        with self._using():
            self._holder = self._folder.read(HOLDER)

    @classmethod
    def temporary(cls, parent: str | None = None) -> "StoredScratch":
        """A new folder in `parent`, removed once nothing in this process refers to it."""
        if parent is None:
            scratch = cls(tempfile.mkdtemp(prefix="lsscloud-"))
        else:
            scratch = cls(f"{parent.rstrip('/')}/lsscloud-{uuid.uuid4().hex}")
        weakref.finalize(scratch, Folder(scratch.url).remove)
        return scratch

    def put(self, key: str, record: Record) -> None:
        packed = _pack(record)
        with self._using():
            self._folder.write(key, packed)

    def get(self, key: str) -> Record:
        with self._using():
            data = self._folder.read(key)
        return self._verified(key, data)

    def get_many(self, keys: list[str]) -> list[Record]:
        with self._using():
            found = self._folder.read_many(keys)
        return [self._verified(key, data) for key, data in zip(keys, found, strict=True)]

    def keys(self, folder: str) -> set[str]:
        with self._using():
            self._require_held()
            files = (self._folder / folder).files()
        return {f"{folder}/{name}".lstrip("/") for name in files if DRAFT not in name}

    def discard(self, folder: str = "") -> None:
        with self._using():
            self._require_held()
            self._folder.remove(folder)

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with failing_to(f"read {self.url}"):
                yield
        except DestinationError as error:
            raise DestinationError(f"{error} This is scratch, which --scratch moves.") from None

    def _require_held(self) -> None:
        """Stop a run that has stalled before it deletes, or goes on with, its successor's work."""
        if self._holder and self._folder.read(HOLDER) != self._holder:
            raise self._fault(HOLDER, "missing, or another run's")

    def _verified(self, key: str, data: bytes | None) -> Record:
        if data is None:
            raise self._fault(key, "missing")
        payload = memoryview(data)[_CHECKSUM_BYTES:]
        if xxhash.xxh3_64_digest(payload) != data[:_CHECKSUM_BYTES]:
            raise self._fault(key, "damaged")
        return _unpack(payload)

    def _fault(self, key: str, state: str) -> ScratchError:
        return ScratchError(
            f"The scratch record {key} in {self.url} is {state}. "
            "Make sure that nothing else cleans that location, and run again."
        )


def _pack(record: Record) -> bytes:
    """Checksum, header length, JSON header, then the arrays."""
    arrays = {name: np.asarray(array, order="C") for name, array in record.items()}
    blocks = [
        array.tobytes()
        if array.nbytes < _LEAST_COMPRESSED
        else blosc.compress(array.reshape(-1), b"lz4", 3, blosc.SHUFFLE)
        for array in arrays.values()
    ]
    header = json.dumps(
        [
            (name, array.dtype.str, array.shape, len(block))
            for (name, array), block in zip(arrays.items(), blocks, strict=True)
        ]
    ).encode()
    pieces = [len(header).to_bytes(4), header, *blocks]
    checksum = xxhash.xxh3_64()
    for piece in pieces:
        checksum.update(piece)
    return b"".join([checksum.digest(), *pieces])


def _unpack(payload: memoryview) -> Record:
    start = 4 + int.from_bytes(payload[:4])
    record = {}
    for name, dtype, shape, size in json.loads(bytes(payload[4:start])):
        record[name], block = np.empty(shape, dtype), payload[start : start + size]
        if record[name].nbytes < _LEAST_COMPRESSED:
            record[name].reshape(-1)[:] = np.frombuffer(block, dtype)
        else:
            blosc.decompress(block, record[name].reshape(-1))
        start += size
    return record
