"""Letting a process that Dask started reuse the memory of a tile's arrays."""

import ctypes
import os
import platform

#: Parameters of mallopt(3).
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Undo the setting by which glibc hands every freed array back to the system.

    Dask puts it in the environment of its workers, and of anything else that their parent starts.
    Faulting the pages in again doubles the time of a pass.
    """
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        for setting, size in ((_MMAP_THRESHOLD, 2**25), (_TRIM_THRESHOLD, 2**27)):
            ctypes.CDLL(None).mallopt(setting, size)
