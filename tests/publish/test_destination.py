import errno
import itertools
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import s3fs

from lsscloud.errors import DestinationError, InputError
from lsscloud.publish import lease
from lsscloud.publish.destination import (
    claim,
    default_scratch,
    locate_run,
    publish,
)
from lsscloud.storage.folders import Folder


def check_destination(url, overwrite):
    with claim(url, overwrite):
        pass


def stage(parent, label):
    """A stand-in for a run, with its label in every file and one file that only it has."""
    folder = parent / f"staged-{label}"
    cube = ["zarr.json", "elevation/c/0/0", f"elevation/c/0/{label}", "x/c", "y/c", "spatial_ref/c"]
    for name in ["slope_units.parquet", *(f"susceptibility.zarr/{part}" for part in cube)]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(label)
    properties = {"lsscloud:format_version": 1, "label": label, "cube:variables": ["elevation"]}
    assets = {
        name: {"href": f"./{name}"} for name in ("slope_units.parquet", "susceptibility.zarr")
    }
    (folder / "item.json").write_text(json.dumps({"properties": properties, "assets": assets}))
    return str(folder)


def label_of(url):
    """The label of the run that a reader finds, which must be whole and unmixed."""
    folder = Folder(locate_run(url))
    label = folder.read_json("item.json")["properties"]["label"]
    names = [name for name in folder.files() if not name.startswith((".", "item.json"))]
    assert [folder.read(name).decode() for name in names] == [label] * 7
    return label


@pytest.fixture(autouse=True)
def quick_leases(monkeypatch):
    monkeypatch.setattr(lease, "BEAT_S", 0.1)


@pytest.fixture(params=["disk", "bucket", "strict_bucket"])
def out(request, tmp_path):
    parent = tmp_path if request.param == "disk" else request.getfixturevalue(request.param)
    return f"{parent}/maps/out"


def test_a_finished_run_is_replaced_only_on_request(out, tmp_path):
    publish(stage(tmp_path, "old"), out, False, move=True)
    with pytest.raises(DestinationError, match="--overwrite"):
        publish(stage(tmp_path, "new"), out, False, move=True)
    assert label_of(out) == "old"
    publish(stage(tmp_path, "new"), out, True, move=True)
    assert label_of(out) == "new"
    assert len(Folder(out).files()) == 8
    assert not list(tmp_path.glob("staged-*"))
    publish(out, str(tmp_path / "copy"), False, move=False)
    assert label_of(tmp_path / "copy") == label_of(out) == "new"


@pytest.mark.parametrize("name", ["thesis.docx", "report.html", "item.json"])
def test_other_files_are_refused_even_with_overwrite(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(DestinationError, match=f"not part of a finished run: {name}"):
        check_destination(str(tmp_path), True)
    with pytest.raises(DestinationError, match="is a file"):
        check_destination(str(tmp_path / name), True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_checking_leaves_nothing_behind_and_tolerates_scratch(tmp_path):
    out = str(tmp_path / "maps" / "out")
    check_destination(out, False)
    assert not list(tmp_path.iterdir())
    Folder(default_scratch(out)).write("tile", b"")
    check_destination(out, False)
    with pytest.raises(InputError, match="no finished run"):
        locate_run(out)


def test_wrong_keys_are_caught_by_the_check_and_not_repeated(strict_bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    s3fs.S3FileSystem.clear_instance_cache()
    with pytest.raises(DestinationError, match="credentials") as failure:
        check_destination(f"{strict_bucket}/out", False)
    assert "not-the-secret" not in str(failure.value)


def test_a_missing_bucket_is_caught_by_the_check(bucket):
    with pytest.raises(DestinationError, match="bucket does not exist"):
        check_destination("s3://no-such-bucket/out", False)


def test_a_failure_at_any_step_of_an_overwrite_leaves_a_whole_run(tmp_path, monkeypatch):
    seen = set()
    for failing_step in itertools.count():
        out, steps = str(tmp_path / f"out-{failing_step}"), itertools.count()
        publish(stage(tmp_path, "old"), out, False, move=True)

        def failing(action, steps=steps, failing_step=failing_step):
            def step(folder, *arguments, **options):
                # From then on nothing works, not even tidying up, as after a kill.
                if lease.LOCK not in str(arguments[:1]) and next(steps) >= failing_step:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                action(folder, *arguments, **options)

            return step

        with monkeypatch.context() as patch:
            for name in ("write", "remove", "copy_to"):
                patch.setattr(Folder, name, failing(getattr(Folder, name)))
            try:
                publish(stage(tmp_path, "new"), out, True, move=True)
                break
            except DestinationError as error:
                seen.add((label_of(out), locate_run(out) == out, "No space" in str(error)))
        publish(stage(tmp_path, "next"), out, True, move=True)
        assert label_of(out) == "next"
        assert len(Folder(out).names()) == 3
    assert seen == {("old", True, True), ("new", False, True), ("new", True, True)}


@pytest.mark.parametrize("overwrite", [False, True])
def test_racing_publishers_do_not_mix(out, overwrite, tmp_path):
    staged = {label: stage(tmp_path, label) for label in "abcd"}
    start = threading.Barrier(len(staged))

    def race(label):
        start.wait()
        try:
            publish(staged[label], out, overwrite, move=False)
        except DestinationError:
            return None
        return label

    with ThreadPoolExecutor(len(staged)) as pool:
        winners = list(filter(None, pool.map(race, staged)))
    assert label_of(out) in winners
    assert overwrite or len(winners) == 1


def test_a_claimed_destination_turns_a_second_run_away(tmp_path):
    with claim(str(tmp_path), False), ThreadPoolExecutor() as pool:
        assert "Another run" in str(
            pool.submit(check_destination, str(tmp_path), False).exception()
        )


def test_the_lease_of_a_killed_run_is_taken_over_without_waiting(tmp_path, monkeypatch):
    script = (
        "import os, sys; from lsscloud.publish.lease import Folder, Lease;"
        "Lease(Folder(sys.argv[1])).acquire(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert list(tmp_path.iterdir())
    monkeypatch.setattr(lease.time, "sleep", lambda _: pytest.fail("waited"))
    check_destination(str(tmp_path), False)
    assert not list(tmp_path.iterdir())


def test_a_stalled_run_cannot_publish_over_the_one_that_took_its_place(tmp_path, monkeypatch):
    out = str(tmp_path / "out")
    monkeypatch.setattr(lease, "EXPIRY_S", 0.2)
    monkeypatch.setattr(lease.Lease, "_keep_beating", lambda self: None)
    with claim(out, True), ThreadPoolExecutor() as pool:
        pool.submit(publish, stage(tmp_path, "prompt"), out, True, move=True).result()
        with pytest.raises(DestinationError, match="stalled"):
            publish(stage(tmp_path, "stalled"), out, True, move=True)
    assert label_of(out) == "prompt"
