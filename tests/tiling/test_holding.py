"""A short run holds its scratch in memory, and loses nothing that a longer one would keep."""

import logging
import re
import sys

import numpy as np
import pytest

import lsscloud
from lsscloud.errors import ScratchError
from lsscloud.tiling import holding
from lsscloud.tiling.scratch import StoredScratch
from tests.runs import DEM, GRID

OPTIONS = {"chunk": 64, "layers": "all", "stream_area": 5000}


@pytest.fixture(scope="module")
def stored():
    return lsscloud.map_susceptibility(DEM, **OPTIONS).cube.compute()


@pytest.fixture(autouse=True)
def _hold_small_runs(stored, monkeypatch):
    monkeypatch.setattr(holding, "CELLS", range(10**6))


@pytest.mark.parametrize(("room", "seconds"), [(2**30, 600), (2**18, 600), (2**30, 0.2)])
def test_holding_changes_no_bit(stored, monkeypatch, room, seconds):
    monkeypatch.setattr(holding, "ROOM_BYTES", room)
    monkeypatch.setattr(holding, "SECONDS", seconds)
    assert lsscloud.map_susceptibility(DEM, **OPTIONS).cube.equals(stored)


def test_no_pass_changes_a_record_that_is_held(monkeypatch):
    put, seen = holding.HeldScratch.put, []

    def noting(scratch, key, record):
        seen.extend((key, array, np.copy(array)) for array in record.values())
        put(scratch, key, record)

    monkeypatch.setattr(holding.HeldScratch, "put", noting)
    for units in ("catchments", "half-basins"):
        lsscloud.map_susceptibility(DEM.copy(data=DEM.values.clip(60)), units=units, **OPTIONS)
    assert len(seen) > 1000
    assert [key for key, now, then in seen if np.asarray(now).tobytes() != then.tobytes()] == []


def test_a_run_that_is_stopped_stores_its_tiles_and_resumes(stored, tmp_path, monkeypatch, caplog):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("lsscloud.workflow.building.write_maps", stop)
        with pytest.raises(KeyboardInterrupt):
            lsscloud.map_susceptibility(DEM, tmp_path, **OPTIONS)
    with caplog.at_level(logging.DEBUG, "lsscloud"):
        assert lsscloud.map_susceptibility(DEM, tmp_path, **OPTIONS).cube.equals(stored)
    assert re.search(r"^\S+ +\S+ accumulate: 12 tasks, 12 resumed", caplog.text, re.MULTILINE)


def test_scratch_that_was_only_half_stored_is_not_resumed(tmp_path, monkeypatch):
    store = StoredScratch(str(tmp_path))
    scratch = holding.HeldScratch(store)
    scratch.put("done/first/0", {})
    with monkeypatch.context() as patch:
        patch.setattr(store, "discard", lambda folder: sys.exit())
        with pytest.raises(SystemExit):
            scratch.store()
    with pytest.raises(ScratchError), holding.held(store, GRID):
        pass
