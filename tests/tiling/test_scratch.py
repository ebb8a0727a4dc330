import gc
import sys
import threading
import time
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st

from lsscloud.errors import ScratchError
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import ArrayRaster, lazy_array
from lsscloud.tiling.scratch import MemoryScratch, StoredScratch
from tests.terrains import as_dem

CELLS = np.arange(17 * 23, dtype="float32").reshape(17, 23)
GRID = Grid.of(as_dem(CELLS))


def test_a_record_comes_back_as_it_went_in(tmp_path):
    scratch = StoredScratch(str(tmp_path))
    record = {"view": CELLS[::2, 3:], "empty": np.zeros((0, 2), "int64"), "one": np.array(True)}
    record["large"] = np.tile(CELLS, (9, 9))
    scratch.put("a/b", record)
    np.testing.assert_equal(scratch.get("a/b"), record)
    assert scratch.keys("a") == {"a/b"}


@pytest.mark.parametrize("harm", [lambda data: data[:-1], lambda data: data[:-1] + b"\xff", None])
def test_a_lost_or_damaged_record_is_an_error(tmp_path, harm):
    scratch, file = StoredScratch(str(tmp_path)), tmp_path / "a" / "b"
    scratch.put("a/b", {"cells": CELLS})
    file.write_bytes(harm(file.read_bytes())) if harm else file.unlink()
    with pytest.raises(ScratchError, match="damaged" if harm else "missing"):
        scratch.get("a/b")


def test_temporary_scratch_goes_with_its_last_user(tmp_path):
    scratch = StoredScratch.temporary(str(tmp_path))
    scratch.put("a/b", {})
    assert Path(scratch.url).exists()
    del scratch
    gc.collect()
    assert not list(tmp_path.iterdir())


@given(
    st.integers(1, 25),
    st.integers(0, 4),
    st.tuples(*[st.integers(-9, 20)] * 2, *[st.integers(1, 20)] * 2),
)
def test_any_window_of_a_layer_reads_like_a_padded_array(chunk, rim, box):
    layer = Workspace(Tiling(GRID, chunk), MemoryScratch()).raster("z", np.float32, -1, rim)
    for tile in layer.tiling.tiles:
        layer.write(tile, CELLS[tile.slices])
    window = Window(*box)
    expected = np.pad(CELLS, 40, constant_values=-1)[window.within(GRID.window.grown(40))]
    np.testing.assert_array_equal(layer.read(window), expected)


def test_a_pass_repeats_only_the_tiles_that_did_not_finish(tmp_path):
    work, calls = Workspace(Tiling(GRID, 10), StoredScratch(str(tmp_path))), []

    def task(tile):
        calls.append(tile.name)
        return {"sum": CELLS[tile.slices].sum()}

    first = work.each_tile("sum", task)
    (tmp_path / "done/sum/0_10").unlink()
    (tmp_path / "done/sum/10_0").write_bytes(b"cut short")
    calls.clear()
    np.testing.assert_equal(work.each_tile("sum", task), first)
    assert sorted(calls) == ["0_10", "10_0"]


@pytest.mark.parametrize("in_memory", [True, False])
def test_spent_scratch_goes_while_other_tasks_write(in_memory, tmp_path, request):
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-6)
    scratch = MemoryScratch() if in_memory else StoredScratch(str(tmp_path))
    work = Workspace(Tiling(GRID, 1), scratch)
    with dask.config.set(num_workers=4):
        work.ingest("old", da.from_array(CELLS), np.nan)
        work.discard("old", *(f"never-written-{number}" for number in range(200)))
        new = work.ingest("new", da.from_array(CELLS), np.nan)
    assert not scratch.keys("old")
    np.testing.assert_array_equal(new.read(GRID.window), CELLS)


def test_a_cluster_takes_the_blocks_of_an_array_in_order(tmp_path):
    work = Workspace(Tiling(GRID, 2), StoredScratch(str(tmp_path)))
    jobs = {tile.name: lambda _: {"at": np.array(time.time_ns())} for tile in work.tiling.tiles}
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        blocks = lazy_array(work.tiling, ArrayRaster(CELLS, 0).read, np.float32, "cells")
        times = [summary["at"] for summary in work.run("time", jobs, blocks).values()]
    assert times == sorted(times)


def test_no_task_is_still_running_when_a_pass_fails():
    work, ended = Workspace(Tiling(GRID, 17), MemoryScratch()), []
    both_started = threading.Barrier(2, timeout=30)

    def task(tile):
        both_started.wait()
        if tile.left == 0:
            raise ScratchError("lost")
        time.sleep(0.2)
        ended.append(tile)

    with dask.config.set(num_workers=2), pytest.raises(ScratchError):
        work.each_tile("fail", task)
    assert len(ended) == 1


def test_no_task_is_still_running_on_a_cluster_when_a_pass_fails(tmp_path):
    def task(tile):
        if tile.left == 0:
            while not (tmp_path / "started").exists():
                time.sleep(0.01)
            raise ScratchError("lost")
        (tmp_path / "started").touch()
        time.sleep(1)
        (tmp_path / "ended").touch()

    work = Workspace(Tiling(GRID, 17), StoredScratch(str(tmp_path / "scratch")))
    with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None):
        with pytest.raises(ScratchError):
            work.each_tile("fail", task)
        assert (tmp_path / "ended").exists()
