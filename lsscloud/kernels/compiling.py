"""The two ways in which a function is compiled."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

log = logging.getLogger(__name__)


class _SayWhy(event.Listener):
    """Explains the wait, once, when a kernel is not in the cache."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("lsscloud"):
            self.said = True
            log.info("Compiling kernels that have not run here before. Each is compiled only once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _SayWhy())


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function`, cached on disk and free of the GIL, so that Dask threads overlap.

    There is no ``fastmath``: it would let the vectorised body and the scalar tail of a loop
    round differently, and a cell's value would then depend on where its tile starts.
    """
    return numba.njit(function, nogil=True, cache=True, error_model="numpy")


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small `function` that only kernels call, and that LLVM folds into them."""
    uncallable: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, forceinline=True, error_model="numpy", **uncallable)
