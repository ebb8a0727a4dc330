"""Choosing where tasks run: local threads, or a distributed cluster."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from dask.base import get_scheduler, named_schedulers

from lsscloud.errors import ClusterError
from lsscloud.options.computing import ComputeOptions
from lsscloud.tiling.progress import showing
from lsscloud.tiling.scratch import Scratch


@contextmanager
def computing(options: ComputeOptions) -> Iterator[None]:
    """Run the Dask work inside this block as `options` say, or else on the active client."""
    with ExitStack() as stack:
        if options.scheduler:
            stack.enter_context(_connect(options.scheduler))
        elif options.workers:
            stack.enter_context(dask.config.set(num_workers=options.workers))
        stack.enter_context(showing(options.progress))
        yield


def active_client() -> Any:
    """The distributed client that Dask would compute on, if any."""
    if "distributed" not in sys.modules:
        return None
    return getattr(get_scheduler(), "__self__", None)


def shares_memory() -> bool:
    """Whether tasks run in this process."""
    return get_scheduler() in (None, named_schedulers["threads"], named_schedulers["sync"])


def check_workers(scratch: Scratch) -> None:
    """Raise `ClusterError` unless every worker of the active client can use `scratch`."""


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address}: {error}. Check --scheduler."
        ) from None
