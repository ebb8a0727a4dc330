"""Scratch that stays in memory while a run is short, since packing it costs a fifth of the time."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from lsscloud.errors import InputError, LsscloudError, ScratchError
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.passes import DONE
from lsscloud.tiling.scratch import Record, Scratch

#: A smaller grid has nothing to gain, and a larger one takes too long to risk.
CELLS = range(2**22, 2**26)
ROOM_BYTES, SECONDS = 600 * 2**20, 30.0
#: A DEM in more files than this needs the memory for them.
_MOST_FILES = 2000
#: The folder whose one record says that the store holds only a part of what was in memory.
_STORING = "storing"


class HeldScratch:
    """Holds records until `store` is called or `SECONDS` have passed. Any past its room are stored.

    No task is marked as done in the store before then. So a run that is killed early starts again,
    and one that is killed later resumes.
    """

    def __init__(self, stored: Scratch) -> None:
        self._stored, self._lock = stored, threading.RLock()
        self._records: dict[str, Record] = {}
        self._room: float = ROOM_BYTES
        self._deadline = time.monotonic() + SECONDS

    def put(self, key: str, record: Record) -> None:
        with self._lock:
            self._drop([key])
            if time.monotonic() > self._deadline:
                self.store()
            elif key.startswith(f"{DONE}/") or _size(record) <= self._room:
                self._records[key] = {name: _compact(array) for name, array in record.items()}
                self._room -= _size(record)
                return
        self._stored.put(key, record)

    def get(self, key: str) -> Record:
        return self.get_many([key])[0]

    def get_many(self, keys: list[str]) -> list[Record]:
        held = [self._records.get(key) for key in keys]
        others = [key for key, record in zip(keys, held, strict=True) if record is None]
        stored = iter(self._stored.get_many(others) if others else ())
        return [next(stored) if record is None else dict(record) for record in held]

    def keys(self, folder: str) -> set[str]:
        with self._lock:
            return self._stored.keys(folder) | set(self._held_in(folder))

    def discard(self, folder: str = "") -> None:
        with self._lock:
            self._drop(self._held_in(folder))
        self._stored.discard(folder)

    def store(self) -> None:
        """Write out all that is held, and hold no more."""
        with self._lock:
            self._deadline = -np.inf
            if self._records:
                self._stored.put(f"{_STORING}/begun", {})
                for key in list(self._records):
                    self._stored.put(key, self._records[key])
                    self._drop([key])
                self._stored.discard(_STORING)

    def _held_in(self, folder: str) -> list[str]:
        return [key for key in self._records if not folder or key.startswith(f"{folder}/")]

    def _drop(self, keys: list[str]) -> None:
        self._room += sum(_size(self._records.pop(key, {})) for key in keys)


@contextmanager
def held(stored: Scratch, grid: Grid, file_count: int = 1) -> Iterator[Scratch]:
    """The scratch for a run on `grid`. If the run fails, what it has done is stored."""
    if stored.keys(_STORING):
        raise ScratchError("An earlier run was killed while it stored its scratch. Run again.")
    has_room = grid.window.size in CELLS and file_count <= _MOST_FILES
    if not has_room or not cluster.shares_memory() or stored.keys(DONE):
        yield stored
        return
    scratch = HeldScratch(stored)
    try:
        yield scratch
    except BaseException as error:
        if not isinstance(error, InputError | ScratchError):
            with suppress(LsscloudError):
                scratch.store()
        raise


def _size(record: Record) -> int:
    return sum(np.asarray(array).nbytes for array in record.values())


def _compact(array: np.ndarray) -> np.ndarray:
    """A small view would keep all of a large buffer alive."""
    array = np.asarray(array, order="C")
    return array.copy() if getattr(array.base, "nbytes", 0) > array.nbytes else array
