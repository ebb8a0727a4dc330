"""lsscloud deletes or replaces only what it wrote, on every kind of store."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pytest
import s3fs

import lsscloud
from lsscloud.errors import DestinationError, SourceError
from lsscloud.publish import lease
from lsscloud.publish.destination import claim, publish
from lsscloud.storage.files import draft_folder
from lsscloud.storage.folders import Folder
from lsscloud.tiling.scratch import StoredScratch
from lsscloud.workflow import terrain
from lsscloud.workflow.terrain import write_terrain
from tests.publish import stores
from tests.publish.test_destination import check_destination, label_of, stage
from tests.rasters import write_raster
from tests.terrains import hills

PIPELINE = 'destination = "maps"\n[dem]\nsource = "dem.tif"\n[map]\nmodel = "slope"\n'


@pytest.fixture(autouse=True)
def quick_leases(monkeypatch):
    monkeypatch.setattr(lease, "BEAT_S", 0.1)


@pytest.fixture
def dem(tmp_path):
    write_raster(tmp_path / "dem.tif", hills(60, 70))
    return tmp_path / "dem.tif"


@pytest.fixture
def nightly(dem, tmp_path):
    (tmp_path / "nightly.toml").write_text(PIPELINE)
    return lambda **options: lsscloud.run_pipeline(tmp_path / "nightly.toml", **options)["areas"][0]


@pytest.fixture
def old_run(tmp_path):
    """A run folder of format version 1."""
    zipfile.ZipFile(Path(__file__).parents[1] / "formats/version-1.zip").extractall(tmp_path / "v1")
    return tmp_path / "v1/run"


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")


def mine(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(str(path.relative_to(folder)) for path in files if path.read_bytes() == b"mine")


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_name_is_no_proof(overwrite, dem, tmp_path):
    put(out := tmp_path / "out", *(names := ["report.html", "susceptibility.zarr/zarr.json"]))
    with pytest.raises(DestinationError, match=r"report\.html, susceptibility\.zarr"):
        lsscloud.map_susceptibility(dem, out, overwrite=overwrite)
    assert mine(out) == names


def test_the_users_own_scratch_stays(dem, tmp_path):
    put(out := tmp_path / "out", ".scratch/notes.txt")
    lsscloud.map_susceptibility(dem, out, model="slope")
    write_terrain(dem, tmp_path / "t.zarr", variables="slope")
    put(tmp_path / "t.zarr", ".scratch/notes.txt")
    write_terrain(dem, tmp_path / "t.zarr", overwrite=True)
    assert os.listdir(out / ".scratch") == os.listdir(tmp_path / "t.zarr/.scratch") == ["notes.txt"]


def test_an_old_run_is_replaced_unless_its_cube_holds_the_users_array(old_run, tmp_path):
    put(old_run, "susceptibility.zarr/geology/c/0/0")
    with pytest.raises(DestinationError, match=r"susceptibility\.zarr/geology"):
        publish(stage(tmp_path, "new"), str(old_run), True, move=True)
    shutil.rmtree(old_run / "susceptibility.zarr/geology")
    publish(stage(tmp_path, "new"), str(old_run), True, move=True)
    assert label_of(old_run) == "new"


def test_the_unlisted_overviews_of_an_old_run_are_its_own(old_run, tmp_path):
    item = json.loads((old_run / "item.json").read_text())
    item["properties"]["proj:shape"] = [1025, 300]
    (old_run / "item.json").write_text(json.dumps(item))
    for level in ("4", "16"):
        shutil.copytree(old_run / "susceptibility.zarr/x", old_run / "susceptibility.zarr" / level)
    publish(str(old_run), str(tmp_path / "copy"), False, move=False)
    assert (tmp_path / "copy/susceptibility.zarr/16/zarr.json").exists()
    publish(stage(tmp_path, "new"), str(old_run), True, move=True)
    assert label_of(old_run) == "new"


def test_an_export_replaces_only_an_export(dem, tmp_path):
    run = lsscloud.map_susceptibility(dem, model="slope")
    put(out := tmp_path / "gis", "elevation.tif", "notes.txt")
    with pytest.raises(DestinationError, match=r"elevation\.tif"):
        lsscloud.export(run, out, overwrite=True)
    (out / "elevation.tif").rename(out / "lidar.tif")
    for overwrite in (False, True):
        lsscloud.export(run, out, overwrite=overwrite)
    assert mine(out) == ["lidar.tif", "notes.txt"]


def test_an_item_cannot_claim_files_outside_its_folder(old_run, tmp_path):
    put(old_run.parent, "thesis.docx")
    item = json.loads((old_run / "item.json").read_text())
    item["assets"] |= {"a": {"href": "../thesis.docx"}, "b": {"href": "./"}}
    (old_run / "item.json").write_text(json.dumps(item))
    publish(stage(tmp_path, "new"), str(old_run), True, move=True)
    assert mine(old_run.parent) == ["thesis.docx"]


def test_publishing_a_run_leaves_the_users_files_behind(old_run, tmp_path):
    put(old_run, "landslides.csv")
    copy = lsscloud.open_run(old_run).publish(tmp_path / "public")
    assert not mine(tmp_path / "public")
    assert copy.cube.equals(lsscloud.open_run(old_run).cube)


def test_a_path_is_never_a_pattern(bucket, tmp_path):
    name = "site[1]"
    publish(stage(tmp_path, "beside"), f"{bucket}/site1", False, move=True)
    for label in ("first", "second"):
        publish(stage(tmp_path, label), f"{bucket}/{name}", True, move=True)
    assert (label_of(f"{bucket}/site1"), label_of(f"{bucket}/{name}")) == ("beside", "second")
    assert not [name for name in Folder(bucket).files() if "/." in name]


@pytest.mark.parametrize("harm", [None, "{", '{"properties": {"lsscloud:format_version": 1}}'])
def test_a_run_with_a_damaged_item_is_left_alone(harm, nightly, caplog):
    older = Path(nightly()["run"])
    nightly(overwrite=True)
    (older / "item.json").write_text(harm) if harm else (older / "item.json").unlink()
    before = sorted(older.rglob("*"))
    assert nightly(keep=1)["pruned"] == []
    assert sorted(older.rglob("*")) == before
    assert f"{older.name} has no readable item.json" in caplog.text


def test_old_runs_are_pruned_without_the_users_files(nightly, old_run, tmp_path):
    runs = Path(nightly()["run"]).parent
    names = [f"2020010{day}T000000000Z-{'0' * 16}" for day in (1, 2)]
    for name in names:
        shutil.copytree(old_run, runs / name)
    put(runs, f"{names[1]}/review.docx")
    assert nightly(keep=1)["pruned"] == names
    assert not (runs / names[0]).exists()
    assert os.listdir(runs / names[1]) == ["review.docx"]


def test_a_collection_opens_from_a_plain_web_server(nightly, web):
    run = Path(nightly(destination=web.folder / "maps")["run"])
    web.fault = lambda method, url: 403 if url == "/maps/item.json" else None
    assert lsscloud.open_run(f"{web.url}/maps").cube.equals(lsscloud.open_run(run).cube)
    web.fault = lambda method, url: 403
    with pytest.raises(SourceError):
        lsscloud.open_run(f"{web.url}/maps")


@pytest.mark.parametrize("changed", ["dem.tif", "soil.tif"])
def test_a_source_that_changes_stops_a_terrain_store(changed, dem, tmp_path, monkeypatch):
    soil = shutil.copy(dem, tmp_path / "soil.tif")

    def changing(*arguments, write=terrain._write):
        write(*arguments)
        write_raster(tmp_path / changed, hills(60, 70) + 1)

    monkeypatch.setattr(terrain, "_write", changing)
    with pytest.raises(SourceError, match=f"{changed} changed"):
        write_terrain(dem, tmp_path / "t.zarr", variables="slope", continuous={"soil": soil})
    assert not (tmp_path / "t.zarr").exists()


def flip(path):
    data = bytearray(path.read_bytes())
    data[-9] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "harm",
    [
        lambda run: shutil.rmtree(run / "susceptibility.zarr"),
        lambda run: flip(run / "susceptibility.zarr/elevation/c/0/0"),
    ],
)
def test_a_damaged_run_is_made_again_and_a_touched_one_is_not(harm, nightly, dem):
    first = Path(nightly()["run"])
    for path in (dem, *first.rglob("*")):
        os.utime(path, (1e9, 1e9))
    put(first, "quicklook.png.aux.xml")
    assert nightly()["status"] == "unchanged"
    harm(first)
    assert nightly()["status"] == "published"
    assert nightly()["status"] == "unchanged"


@pytest.mark.parametrize("wakes", ["between passes", "with an error"])
def test_a_stalled_run_spares_its_successors_scratch(wakes, dem, tmp_path, monkeypatch):
    out, kept = tmp_path / "out", []

    def stalling(plan, scratch, folder):
        own = StoredScratch(scratch.url)
        if kept:  # the successor, which is still at work when the first run wakes
            own.put("tiles/0_0", {})
            raise SystemExit
        kept.append(Path(scratch.url, "tiles/0_0"))
        with ThreadPoolExecutor() as pool:
            assert type(pool.submit(lsscloud.map_susceptibility, dem, out).exception()) is (
                SystemExit
            )
        if wakes == "between passes":
            own.discard("tiles")
        own.get("lost")

    monkeypatch.setattr(lease, "EXPIRY_S", 0.2)
    monkeypatch.setattr(lease.Lease, "_keep_beating", lambda self: None)
    monkeypatch.setattr("lsscloud.workflow.mapping.build_run", stalling)
    with pytest.raises(DestinationError, match="stalled"):
        lsscloud.map_susceptibility(dem, out)
    assert kept[0].exists()


@pytest.mark.parametrize("store", [stores.refusing_deletes, stores.ignoring_deletes])
def test_keys_that_cannot_delete_are_refused_at_once(store, bucket, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_S", 0.2)
    for name in "ab":
        Folder(bucket).write(f"tree/{name}", b"")
    with stores.in_front_of_s3(store, monkeypatch):
        for _ in range(2):
            with pytest.raises(DestinationError, match="Cannot delete"):
                check_destination(f"{bucket}/out", False)
        with pytest.raises(DestinationError, match="Cannot delete"):
            Folder(bucket).remove("tree")
    check_destination(f"{bucket}/out", False)
    assert not Folder(f"{bucket}/out").files()


def test_the_wait_for_a_lease_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_S", 0.1)
    monkeypatch.setattr(lease.Lease, "_others", lambda *_: {f"{lease.LOCK}{os.urandom(4)}": {}})
    with pytest.raises(DestinationError, match="Another run"):
        check_destination(str(tmp_path), False)


def test_a_cache_hides_neither_a_living_lease_nor_a_new_catalog(bucket, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_S", 3)
    with stores.in_front_of_s3(stores.caching(), monkeypatch), ThreadPoolExecutor() as pool:
        with claim(out := f"{bucket}/out", False):
            assert "Another run" in str(pool.submit(check_destination, out, False).exception())
        for content in (b"old", b"new"):
            Folder(out).write("catalog.json", content)
            assert Folder(out).read("catalog.json") == content


def test_a_store_that_copies_late_gets_every_byte(tmp_path):
    fsspec.register_implementation("late", stores.CopyingLate, clobber=True)
    for label in ("old", "new"):
        publish(stage(tmp_path, label), out := f"late://{tmp_path.name}/out", True, move=True)
    assert label_of(out) == "new"


def test_files_reach_a_bucket_with_their_types(bucket, old_run):
    item = json.loads((old_run / "item.json").read_text())
    item["properties"]["cube:variables"] = {}
    (old_run / "item.json").write_text(json.dumps(item))
    lsscloud.open_run(old_run).publish(f"{bucket}/first").publish(f"{bucket}/copy")
    types = {
        "report.html": "text/html",
        "quicklook.png": "image/png",
        "item.json": "application/json",
    }
    for folder in ("first", "copy"):
        for name, media_type in types.items():
            assert (
                s3fs.S3FileSystem()
                .info(f"{bucket}/{folder}/{name}")["ContentType"]
                .startswith(media_type)
            )


def test_an_expired_token_in_scratch_asks_for_another_try(bucket, monkeypatch):
    with stores.in_front_of_s3(lambda *_: refusal or _[2](), monkeypatch):
        refusal = None
        scratch = StoredScratch(f"{bucket}/scratch")
        scratch.put("a/b", {})
        refusal = 400, {}, stores.EXPIRED
        for use in (
            scratch.get,
            scratch.keys,
            scratch.discard,
            lambda key: scratch.get_many([key]),
        ):
            with pytest.raises(DestinationError, match=r"again later.*--scratch"):
                use("a/b")


def test_the_draft_of_a_killed_command_goes_and_a_living_one_stays(tmp_path):
    script = (
        "import os, sys; from lsscloud.storage.files import Folder, draft_folder\n"
        "with draft_folder(Folder(sys.argv[1])) as draft: (draft / 'a.tif').touch(); os._exit(0)"
    )
    with draft_folder(Folder(tmp_path)) as living:
        subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
        assert len(os.listdir(tmp_path)) == 2
        with draft_folder(Folder(tmp_path)):
            pass
        assert list(tmp_path.iterdir()) == [living]
