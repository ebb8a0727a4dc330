"""Choosing where tasks run: local threads, or a distributed cluster."""

import logging
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import dask
from dask.base import get_scheduler, named_schedulers

from lsscloud.errors import ClusterError, LsscloudError
from lsscloud.options.computing import ComputeOptions
from lsscloud.tiling.progress import showing
from lsscloud.tiling.scratch import Scratch

log = logging.getLogger(__name__)

#: Long enough for a cloud to start a machine and pull an image.
WORKER_WAIT_S = 600
POLL_S, _RECONNECTIONS = 0.1, 5

Returned = TypeVar("Returned")


@contextmanager
def computing(options: ComputeOptions) -> Iterator[None]:
    """Run the Dask work inside this block as `options` say, or else on the active client."""
    with ExitStack() as stack:
        if options.scheduler:
            stack.enter_context(_connect(options.scheduler))
        elif options.workers:
            stack.enter_context(dask.config.set(num_workers=options.workers))
        if (client := active_client()) is not None:
            stack.enter_context(_naming_cluster_faults(client))
        stack.enter_context(showing(options.progress))
        yield


def scheduler() -> Any:
    """The function that Dask would compute with."""
    # Asking Dask imports distributed, which is slow, and without which there can be no client.
    if "distributed" not in sys.modules and dask.config.get("scheduler", None) is None:
        return named_schedulers["threads"]
    return get_scheduler() or named_schedulers["threads"]


def active_client() -> Any:
    """The distributed client that Dask would compute on, if any."""
    return getattr(scheduler(), "__self__", None)


def shares_memory() -> bool:
    """Whether tasks run in this process."""
    return scheduler() in (named_schedulers["threads"], named_schedulers["sync"])


@contextmanager
def gateway(address: str, workers: int, options: dict[str, Any]) -> Iterator[None]:
    """Run the Dask work inside this block on a Dask Gateway cluster made for it.

    The login comes from Dask's configuration, so that it need not stand in any file of ours.
    """
    try:
        from dask_gateway import Gateway
    except ImportError:
        raise ClusterError("Dask Gateway needs an extra: install 'lsscloud[gateway]'.") from None
    with ExitStack() as stack:
        try:
            server = stack.enter_context(Gateway(address))
            cluster = stack.enter_context(server.new_cluster(shutdown_on_close=True, **options))
            cluster.scale(workers)
            stack.enter_context(cluster.get_client())
        except Exception as error:  # it raises its own, aiohttp's and plain ones
            raise ClusterError(
                f"Dask Gateway at {address} gave no cluster: {error}. "
                "Check its address, the login and the cluster's options."
            ) from None
        log.info("Started the cluster %s for %d workers.", cluster.name, workers)
        yield


def reconnecting(client: Any, job: Callable[[], Returned]) -> Returned:
    """Call `job`, and again if the connection to the scheduler drops and comes back.

    A sound network does not rule that out. With OpenSSL 3.2 or newer, a TLS connection that closes
    as a worker joins can break the scheduler's others (python/cpython#148594).
    """
    from distributed.comm import CommClosedError

    for _ in range(_RECONNECTIONS):
        try:
            return job()
        except (CommClosedError, CancelledError):
            time.sleep(POLL_S)
            while client.status == "connecting":
                time.sleep(POLL_S)
            if client.status != "running":
                raise
            log.warning("A connection in the Dask cluster dropped. Going on.")
    return job()


def check_workers(scratch: Scratch) -> None:
    """Raise `ClusterError` unless the active cluster has this lsscloud and can use `scratch`."""
    if (client := active_client()) is not None:
        reconnecting(client, partial(_check_workers, client, scratch))


def _check_workers(client: Any, scratch: Scratch) -> None:
    # Defined here, so that it travels as code to a worker that cannot import this module.
    def installed() -> str:
        try:
            import lsscloud
        except ImportError:
            return "no lsscloud"
        return f"lsscloud {lsscloud.__version__}"

    if not client.nthreads():
        log.info("Waiting for the cluster's first worker.")
        try:
            # Unlike waiting, a task makes an adaptive cluster grow.
            client.submit(int, pure=False).result(timeout=WORKER_WAIT_S)
        except TimeoutError:
            raise ClusterError(
                f"The cluster got no worker in {WORKER_WAIT_S} s. Start some, and run again."
            ) from None
        _require_this_python(client)
    versions = {"The scheduler": client.run_on_scheduler(installed)}
    versions |= {f"The worker {name}": found for name, found in client.run(installed).items()}
    for name, found in versions.items():
        if found != installed():
            raise ClusterError(
                f"{name} has {found}, and this process has {installed()}. "
                "Install the same release throughout, for example with one container image."
            )

    # A worker may leave, or the store stumble, during one look; a real fault shows in both.
    if _first_stranger(client, scratch) and (stranger := _first_stranger(client, scratch)):
        raise ClusterError(
            f"The worker {stranger} does not share the scratch store "
            f"{getattr(scratch, 'url', 'in memory')} with this process. Give --scratch a place "
            "that all can read and write, such as a bucket, and give the workers its keys."
        )


def _require_this_python(client: Any) -> None:
    """Code that travels between two versions of Python fails, or crashes the one that gets it."""
    found = client.get_versions()
    parts = {"The scheduler": found["scheduler"]}
    parts |= {f"The worker {name}": versions for name, versions in found["workers"].items()}
    own = "{}.{}".format(*sys.version_info)
    for name, versions in parts.items():
        if (python := ".".join(versions["host"]["python"].split(".")[:2])) != own:
            raise ClusterError(
                f"{name} runs Python {python}, and this process runs Python {own}. "
                "Use the same version throughout, for example with one container image."
            ) from None


def _first_stranger(client: Any, scratch: Scratch) -> str | None:
    """A worker that cannot exchange a record with this process, and its error if it had one."""
    folder = f"probe-{uuid.uuid4().hex}"
    scratch.put(f"{folder}/client", {})
    try:
        answers = client.run(_probe, scratch, folder, on_error="return")
        seen = scratch.keys(folder)
    finally:
        scratch.discard(folder)
    for name, answer in answers.items():
        if not isinstance(answer, str):
            return f"{name} ({answer})"
        if answer not in seen:
            return name
    return None


def _probe(scratch: Scratch, folder: str) -> str:
    scratch.get(f"{folder}/client")
    scratch.put(key := f"{folder}/{uuid.uuid4().hex}", {})
    return key


@contextmanager
def _naming_cluster_faults(client: Any) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        reconnecting(client, partial(_require_this_python, client))
        yield
    except KilledWorker:
        _require_this_python(client)
        raise ClusterError(
            "Several workers died on the same tile, most likely for want of memory. "
            "Give them more, or give a smaller --chunk."
        ) from None
    except Exception as error:
        # A client without its scheduler raises errors of many kinds.
        if client.status == "running" and not isinstance(error, CommClosedError | CancelledError):
            if not isinstance(error, LsscloudError):
                _require_this_python(client)  # a worker may have come since
            raise
        raise ClusterError(
            "The connection to the Dask scheduler was lost. Run again to resume."
        ) from None


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address}: {error}. Check --scheduler."
        ) from None
