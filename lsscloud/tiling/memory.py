"""Letting a process that works on tiles reuse the memory of their arrays."""

import ctypes
import os
import platform
import sys
from contextlib import suppress
from functools import cache

#: Parameters of mallopt(3).
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_DASKS_DEFAULT = "65536"


@cache
def keep_freed_memory() -> None:
    """Undo the setting by which glibc hands every freed array back to the system.

    Dask puts it in the environment of its workers, and of anything else that their parent starts.
    Faulting the pages in again doubles the time of a pass. Any other value is the user's, and
    stays. Only the command line and workers call this: a user's own process is left alone.
    """
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == _DASKS_DEFAULT:
        _set(_MMAP_THRESHOLD, 2**25)
        _set(_TRIM_THRESHOLD, 2**27)


def share_freed_memory() -> None:
    """Let each thread reuse what another has freed, which saves a fifth of a map's memory."""
    if "MALLOC_ARENA_MAX" not in os.environ:
        _set(_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """For a server, whose many threads would otherwise keep the chunks that they have freed."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    _set(_MMAP_THRESHOLD, 2**18)


def prepare_worker() -> None:
    """`keep_freed_memory`, if this task runs in a worker's process."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            if distributed.get_worker().nanny:
                keep_freed_memory()


def _set(parameter: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(parameter, value)
