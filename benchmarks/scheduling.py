"""What lsscloud's batches and priorities gain over Dask's own scheduling, in a whole map."""

import uuid
from unittest import mock

import cloudpickle
from dask.task_spec import Task, TaskRef

import lsscloud
from benchmarks.inputs import FOLDER, SCOTLAND
from benchmarks.mapping import cluster
from benchmarks.timing import Row, best_of
from lsscloud.tiling import scheduling


def a_task_for_each_step(client, name, graph, tasks, advance):
    own = {task.key: task for task in tasks}
    return list(client.get(graph | own, list(own)))


def without_priorities(client, name, graph, tasks):
    own, threads = {}, sum(client.nthreads().values())
    for number, batch in enumerate(scheduling._batches(tasks, threads)):
        key, needs = (name, -number), list(batch[0].dependencies)
        packed = cloudpickle.dumps((batch, needs))
        own[key] = Task(key, scheduling._run_batch, packed, *map(TaskRef, needs))
    return client.get(graph | own, list(own), sync=False)


def against(peer, name, replacement):
    def job():
        lsscloud.map_susceptibility(SCOTLAND, FOLDER / uuid.uuid4().hex, model="morphometric")

    with cluster(2):
        lsscloud.demo(chunk=100)  # so that every worker has loaded its kernels
        seconds = best_of(job, 2)
        with mock.patch.object(scheduling, name, replacement):
            return Row("`map` of Scotland, two workers", seconds, peer, best_of(job, 2), 1.1)


def plain_dask():
    return against("a Dask task for each tile", "_compute_on", a_task_for_each_step)


def dasks_order():
    return against("batches in Dask's own order", "_submit", without_priorities)


JOBS = [plain_dask, dasks_order]
