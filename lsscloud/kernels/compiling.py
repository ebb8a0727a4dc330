"""The two ways in which a function is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function`, cached on disk and free of the GIL, so that Dask threads overlap.

    There is no ``fastmath``: it would let the vectorised body and the scalar tail of a loop
    round differently, and a cell's value would then depend on where its tile starts.
    """
    return numba.njit(function, nogil=True, cache=True, error_model="numpy")


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small `function` that only kernels call, and that LLVM folds into them."""
    return numba.njit(
        function,
        forceinline=True,
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )
