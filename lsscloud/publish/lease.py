"""One writer at a time for a destination, on any store that lists what was just written.

A writer puts a file of its own in the folder, and holds the lease if it then sees no other. It
rewrites the file every few seconds. A file that stops changing, or whose process is known to be
dead, was left by a killed run and is cleared away. No two clocks are ever compared.
"""

import json
import logging
import os
import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil

from lsscloud.errors import DestinationError
from lsscloud.storage.folders import PRIVATE, Folder, Unreadable, failing_to, machine

log = logging.getLogger(__name__)

LOCK = f"{PRIVATE}lock-"
BEAT_S, EXPIRY_S = 2.0, 30.0
#: How many times `EXPIRY_S` a writer waits at most, whatever the store and other writers do.
_PATIENCE = 3

_held: ContextVar[tuple["Lease", ...]] = ContextVar("held", default=())


class Lease:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.id = uuid.uuid4().hex
        self._name = f"{LOCK}{self.id}"
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._keep_beating, daemon=True)

    def acquire(self) -> None:
        deadline = time.monotonic() + _PATIENCE * EXPIRY_S
        self._outwait_others(deadline)
        # Keys that may not delete would otherwise fail only after all the work.
        self._beat(0)
        self.folder.remove(self._name)
        while True:
            self._beat(0)
            if not self._others(self.folder.names()):
                break
            self.folder.remove(self._name)
            time.sleep(random.uniform(0.01, 0.3))
            self._outwait_others(deadline)
        self._beat(1)
        self._heart.start()

    def confirm(self) -> None:
        """Raise unless the lease still holds. Call it before each step that a reader can see."""
        with failing_to(f"write to {self.folder.url}"):
            names = self.folder.names()
            is_lost = self._name not in names
            is_lost |= any(lock.get("beat") for lock in self._others(names).values())
        if is_lost:
            raise DestinationError(
                f"This run stalled, and another took over {self.folder.url}. "
                "Run again once that one has finished."
            )

    def release(self) -> None:
        self._released.set()
        if self._heart.is_alive():
            self._heart.join(EXPIRY_S)
        with suppress(DestinationError):  # it expires, and must not hide the run's own error
            self.folder.remove(self._name)

    def _others(self, names: set[str]) -> dict[str, dict]:
        others = (name for name in names - {self._name} if name.startswith(LOCK))
        locks = {name: self.folder.read_json(name) for name in others}
        return {name: lock for name, lock in locks.items() if lock is not None}

    def _outwait_others(self, deadline: float) -> None:
        first_seen: dict[str, tuple[dict, float]] = {}
        while others := self._others(self.folder.names()):
            for name, lock in others.items():
                is_near = lock.get("machine") == machine()
                if name not in first_seen and not is_near:
                    log.info("Waiting to see whether another run still writes %s.", self.folder.url)
                earlier, since = first_seen.setdefault(name, (lock, time.monotonic()))
                if (lock != earlier and lock.get("beat")) or time.monotonic() > deadline:
                    raise DestinationError(
                        f"Another run is writing {self.folder.url}. "
                        "Wait for it to finish, or choose another destination."
                    )
                is_dead = is_near and not psutil.pid_exists(lock["process"])
                if is_dead or time.monotonic() - since > EXPIRY_S:
                    self.folder.remove(name)
                else:
                    time.sleep(BEAT_S / 10)

    def _beat(self, count: int) -> None:
        lock = {"machine": machine(), "process": os.getpid(), "beat": count}
        self.folder.write(self._name, json.dumps(lock).encode())

    def _keep_beating(self) -> None:
        count = 1
        while not self._released.wait(BEAT_S):
            # One missed beat is harmless, and `confirm` has the last word.
            with suppress(DestinationError, Unreadable):
                if self.folder.read(self._name) is None:
                    return
                self._beat(count := count + 1)


@contextmanager
def holding(folder: Folder) -> Iterator[Lease]:
    """Hold the lease on `folder`, or go on holding it. Folders made for it go if left empty."""
    for lease in _held.get():
        if lease.folder.url == folder.url:
            yield lease
            return
    lineage = [Path(folder.path), *Path(folder.path).parents] if folder.is_local else []
    made = [path for path in lineage if not os.path.exists(path)]
    lease = Lease(folder)
    token = _held.set((*_held.get(), lease))
    try:
        with failing_to(f"write to {folder.url}"):
            lease.acquire()
        yield lease
    finally:
        _held.reset(token)
        lease.release()
        with suppress(OSError):
            for path in made:
                path.rmdir()
