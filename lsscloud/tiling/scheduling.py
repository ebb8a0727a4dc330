"""Handing the steps of a pass to Dask: local threads, or the active distributed client.

On a cluster, steps go in batches and with priorities. Dask alone, with a task for each step, takes
a sixth longer over a whole map, and batches without priorities take a tenth longer
(``python -m benchmarks scheduling``).
"""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

import cloudpickle
import dask
import dask.array as da
from dask.base import named_schedulers
from dask.callbacks import Callback
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.system import CPU_COUNT
from dask.task_spec import Task, TaskRef
from dask.utils import ensure_dict

from lsscloud.errors import LsscloudError
from lsscloud.tiling import cluster
from lsscloud.tiling.memory import prepare_worker
from lsscloud.tiling.progress import stage

Returned = TypeVar("Returned")

_MOST_STEPS_A_TASK, _AHEAD = 32, 2


def compute(
    name: str,
    steps: Mapping[int, Callable[..., Returned]],
    blocks: da.Array | None,
    advance: Callable[[], None],
) -> list[Returned]:
    """Run each step, with the block of its index if there are `blocks`, and count it done."""
    if not steps:
        return []
    name = f"{name}-{uuid.uuid4().hex}"
    graph: dict[Any, Any] = {}
    inputs: list[list[Any]] = [[] for _ in steps]
    if blocks is not None:
        keys = [(blocks.name, *divmod(index, blocks.numblocks[1])) for index in steps]
        graph = ensure_dict(blocks.dask.cull(set(keys)))
        # Inside its step's task, a block costs the scheduler nothing and never travels.
        inputs = [[graph[key] if isinstance(graph[key], Task) else TaskRef(key)] for key in keys]
    # Dask starts with the highest key, and files read fastest from the top down.
    tasks = [
        Task((name, -number), step, *own)
        for number, (step, own) in enumerate(zip(steps.values(), inputs, strict=True))
    ]
    if (client := cluster.active_client()) is None:
        return _compute_here(graph, tasks, advance)
    return _compute_on(client, name, graph, tasks, advance)


def in_order(name: str, jobs: Sequence[Callable[[], Returned]]) -> Iterator[Returned]:
    """The results of `jobs`, which run in this process a little ahead of whoever uses them."""
    with ThreadPoolExecutor(_AHEAD) as pool, stage(name, len(jobs)) as advance:
        running = deque(pool.submit(job) for job in jobs[:_AHEAD])
        for number in range(len(jobs)):
            result = running.popleft().result()
            if number + _AHEAD < len(jobs):
                running.append(pool.submit(jobs[number + _AHEAD]))
            yield result
            advance()


def _compute_here(graph: dict, tasks: list[Task], advance: Callable[[], None]) -> list[Any]:
    get, own = cluster.scheduler(), {task.key: task for task in tasks}
    # Dask's own pool would let the other steps run on after a failure, writing to scratch while it
    # is cleared. Leaving this block waits for them.
    with (
        ThreadPoolExecutor(dask.config.get("num_workers", None) or CPU_COUNT) as pool,
        Callback(posttask=lambda key, *_: advance() if key in own else None),
    ):
        settings = {"pool": pool} if get is named_schedulers["threads"] else {}
        return list(get(graph | own, list(own), **settings))


def _compute_on(
    client: Any, name: str, graph: dict, tasks: list[Task], advance: Callable[[], None]
) -> list:
    from distributed import as_completed

    results: dict[Any, Any] = {}
    sent: set[Any] = set()

    def wait_for_running() -> None:
        """Cancelling stops no running task, which goes on writing to scratch."""
        while sent and any(sent.intersection(keys) for keys in client.call_stack().values()):
            time.sleep(cluster.POLL_S)

    def finish() -> None:
        wait_for_running()
        futures = _submit(client, name, graph, [task for task in tasks if task.key not in results])
        sent.update(future.key for future in futures)
        try:
            for future in as_completed(futures):
                for key, result in cloudpickle.loads(future.result()).items():
                    results[key] = result
                    advance()
        finally:
            client.cancel(futures)

    try:
        cluster.reconnecting(client, finish)
    except LsscloudError:
        wait_for_running()
        raise
    return [results[task.key] for task in tasks]


def _submit(client: Any, name: str, graph: dict, tasks: list[Task]) -> list[Any]:
    """A future for each batch of `tasks`, under keys that no earlier try has used."""
    name, futures, own = f"{name}-{uuid.uuid4().hex}", [], {}
    for number, batch in enumerate(_batches(tasks, sum(client.nthreads().values()))):
        key, needs = (name, -number), list(batch[0].dependencies)
        # As bytes, a batch and its results cost the scheduler nothing to unpack and pack again.
        packed = cloudpickle.dumps((batch, needs))
        if graph:
            own[key] = Task(key, _run_batch, packed, *map(TaskRef, needs))
        else:  # the first start while the last are packed
            futures.append(client.submit(_run_batch, packed, key=key, priority=-number))
    if not graph:
        return futures
    # Dask's own order would leave large batches to the end, and part tiles that share blocks.
    layers = {
        "inputs": MaterializedLayer(graph, {"priority": -len(own)}),
        name: MaterializedLayer(own, {"priority": itemgetter(1)}),
    }
    ordered = HighLevelGraph(layers, {"inputs": set(), name: {"inputs"}})
    return client.get(ordered, list(own), sync=False)


def _batches(tasks: list[Task], threads: int) -> Iterator[list[Task]]:
    """Few tasks spare the scheduler, and ever smaller ones let the workers finish together."""
    start = 0
    while start < len(tasks):
        share = min((len(tasks) - start) // (2 * threads), _MOST_STEPS_A_TASK) if threads else 1
        some = tasks[start : start + max(share, 1)]
        batch = list(next(groupby(some, lambda task: task.dependencies))[1])
        start += len(batch)
        yield batch


def _run_batch(batch: bytes, *inputs: Any) -> bytes:
    prepare_worker()
    tasks, needs = cloudpickle.loads(batch)
    given = dict(zip(needs, inputs, strict=True))
    return cloudpickle.dumps({task.key: task(given) for task in tasks})
