"""Letting a process that works on tiles reuse the memory of their arrays."""

import ctypes
import os
import platform
import sys
from contextlib import suppress
from functools import cache

#: Parameters of mallopt(3).
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_DASKS_DEFAULT = "65536"


@cache
def keep_freed_memory() -> None:
    """Undo the setting by which glibc hands every freed array back to the system.

    Dask puts it in the environment of its workers, and of anything else that their parent starts.
    Faulting the pages in again doubles the time of a pass. Any other value is the user's, and
    stays. Only the command line and workers call this: a user's own process is left alone.
    """
    is_set_by_dask = os.environ.get("MALLOC_TRIM_THRESHOLD_") == _DASKS_DEFAULT
    if is_set_by_dask and platform.libc_ver()[0] == "glibc":
        for setting, size in ((_MMAP_THRESHOLD, 2**25), (_TRIM_THRESHOLD, 2**27)):
            ctypes.CDLL(None).mallopt(setting, size)


def prepare_worker() -> None:
    """`keep_freed_memory`, if this task runs in a worker's process."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            if distributed.get_worker().nanny:
                keep_freed_memory()
