"""Handing the steps of a pass to Dask: local threads, or the active distributed client."""

import ctypes
import os
import platform
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import cloudpickle
import dask
import dask.array as da
from dask.base import get_scheduler, named_schedulers
from dask.callbacks import Callback
from dask.highlevelgraph import HighLevelGraph
from dask.system import CPU_COUNT
from dask.task_spec import Task, TaskRef

from lsscloud.tiling import cluster
from lsscloud.tiling.progress import stage

Result = TypeVar("Result")

_MOST_STEPS_A_TASK, _AHEAD = 8, 2
#: Parameters of mallopt(3).
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def compute(
    name: str,
    steps: Mapping[int, Callable[..., Result]],
    blocks: da.Array | None,
    advance: Callable[[], None],
) -> list[Result]:
    """Run each step, with the block of its index if there are `blocks`, and count it done."""
    if not steps:
        return []
    client, name = cluster.active_client(), f"{name}-{uuid.uuid4().hex}"
    if client is None:
        return _compute_here(*_graph(name, steps, blocks), advance)

    from distributed import as_completed

    futures: list[Any] = []
    try:
        if blocks is None:
            for number, batch in enumerate(_batches(list(steps.values()), client)):
                # As bytes, a batch costs the scheduler nothing to unpack, hash and pack again.
                task = _run_batch, cloudpickle.dumps(batch)
                futures.append(client.submit(*task, key=f"{name}-{number}", priority=-number))
        else:
            futures = client.get(*_graph(name, steps, blocks), sync=False)
        results = {}
        for future, result in as_completed(futures, with_results=True):
            results[future.key] = result if blocks is None else [result]
            for _ in results[future.key]:
                advance()
        return [result for future in futures for result in results[future.key]]
    finally:
        client.cancel(futures)


def in_order(name: str, jobs: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """The results of `jobs`, which run in this process a little ahead of whoever uses them."""
    with ThreadPoolExecutor(_AHEAD) as pool, stage(name, len(jobs)) as advance:
        running = deque(pool.submit(job) for job in jobs[:_AHEAD])
        for number in range(len(jobs)):
            result = running.popleft().result()
            if number + _AHEAD < len(jobs):
                running.append(pool.submit(jobs[number + _AHEAD]))
            yield result
            advance()


def _compute_here(graph: Any, keys: list[Any], advance: Callable[[], None]) -> list[Any]:
    get, wanted = get_scheduler() or named_schedulers["threads"], set(keys)
    # Dask's own pool would let the other steps run on after a failure, writing to scratch while it
    # is cleared. Leaving this block waits for them.
    with (
        ThreadPoolExecutor(dask.config.get("num_workers", None) or CPU_COUNT) as pool,
        Callback(posttask=lambda key, *_: advance() if key in wanted else None),
    ):
        return list(
            get(graph, keys, **({"pool": pool} if get is named_schedulers["threads"] else {}))
        )


def _graph(name: str, steps: Mapping[int, Any], blocks: Any) -> tuple[Any, list[Any]]:
    layer: dict[Any, Task] = {}
    for index, step in steps.items():
        inputs = [] if blocks is None else [(blocks.name, *divmod(index, blocks.numblocks[1]))]
        # Dask starts with the highest key, and files read fastest from the top down.
        layer[name, -index] = Task((name, -index), step, *map(TaskRef, inputs))
    if blocks is None:
        return layer, list(layer)
    return HighLevelGraph.from_collections(name, layer, [blocks]).cull(set(layer)), list(layer)


def _batches(steps: list[Any], client: Any) -> Iterator[list[Any]]:
    """Few tasks spare the scheduler, and ever smaller ones let the workers finish together."""
    threads, start = sum(client.nthreads().values()), 0
    while start < len(steps):
        share = (len(steps) - start) // (2 * threads) if threads else 1
        yield steps[start : (start := start + min(max(share, 1), _MOST_STEPS_A_TASK))]


def _run_batch(batch: bytes) -> list[Any]:
    _keep_freed_memory()
    return [step() for step in cloudpickle.loads(batch)]


@cache
def _keep_freed_memory() -> None:
    """Let a Dask worker reuse the memory of a tile's arrays.

    Dask has glibc hand every freed array back to the system, and faulting the pages in again
    doubles the time of a pass.
    """
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        for setting, size in ((_MMAP_THRESHOLD, 2**25), (_TRIM_THRESHOLD, 2**27)):
            ctypes.CDLL(None).mallopt(setting, size)
