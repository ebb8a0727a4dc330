import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import geopandas as gpd
import numpy as np
import pystac
import pytest
import shapely
import yaml
from pystac.validation import JsonSchemaSTACValidator

import lsscloud
from lsscloud import open_run, run_pipeline
from lsscloud.cli import main
from lsscloud.errors import DestinationError, InputError, SourceError
from lsscloud.pipeline.file import read_pipeline
from tests.rasters import write_raster
from tests.servers import program
from tests.terrains import hills

ROOT = Path(__file__).parents[2]
PLAIN = 'destination = "maps"\n[dem]\nsource = "dem.tif"\n'
CELLS = hills(120, 140)


@pytest.fixture
def declare(tmp_path):
    write_raster(tmp_path / "dem.tif", CELLS)

    def write(text=PLAIN):
        (tmp_path / "pipeline.toml").write_text(text)
        return tmp_path / "pipeline.toml"

    return write


def outcome(path, **options):
    (area,) = run_pipeline(path, **options)["areas"]
    return area


def contents(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*") if path.is_file()}


def test_a_run_is_published_only_when_something_changed(declare, tmp_path):
    first, maps = outcome(declare()), tmp_path / "maps"
    before = contents(maps)
    assert outcome(declare(f"{PLAIN}[cluster]\nchunk = 50")) == first | {"status": "unchanged"}
    assert contents(maps) == before

    second = outcome(declare(f"{PLAIN}[map]\nmin_slope = 20"))
    write_raster(tmp_path / "dem.tif", CELLS + 1)
    third = outcome(declare())
    assert [run["status"] for run in (first, second, third)] == ["published"] * 3
    assert open_run(maps).url == third["run"]
    assert contents(first["run"]).items() < before.items()
    assert sorted(os.listdir(maps)) == ["collection.json", "runs"]

    collection = pystac.Collection.from_file(maps / "collection.json")
    assert [item.id for item in collection.get_items()] == sorted(os.listdir(maps / "runs"))
    latest = pystac.Item.from_file(collection.get_single_link("latest-version").absolute_href)
    assert latest.assets["cube"].get_absolute_href() == f"{third['run']}/susceptibility.zarr"
    document = json.loads((maps / "collection.json").read_text())
    JsonSchemaSTACValidator(allow_list=[]).validate_core(document, "Collection", "1.1.0")

    fourth = outcome(declare(), overwrite=True, keep=2)
    assert fourth["pruned"] == [Path(run["run"]).name for run in (first, second)]
    assert sorted(map(str, (maps / "runs").iterdir())) == [third["run"], fourth["run"]]


def test_going_back_to_earlier_settings_only_moves_the_pointer(declare, tmp_path):
    first = outcome(declare())
    outcome(declare(f"{PLAIN}[map]\nmin_slope = 20"))
    assert outcome(declare()) == first
    assert open_run(tmp_path / "maps").url == first["run"]


def test_one_bad_area_does_not_stop_the_others(declare, tmp_path):
    areas = "[areas]\nfar = [0, 0, 1, 1]\nnear = [15.002, 45.145, 15.01, 45.15]"
    with pytest.raises(InputError, match=r"1 of 2 areas failed \(far\).*No tile"):
        run_pipeline(declare(f"{PLAIN}margin = 0\n{areas}"))
    (child,) = pystac.Catalog.from_file(tmp_path / "maps/catalog.json").get_children()
    assert child.id == "near"
    assert open_run(tmp_path / "maps/near").cube.sizes["x"] == 64


def test_a_destination_with_other_files_is_refused(declare, tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps/collection.json").write_text('{"type": "Collection"}')
    with pytest.raises(DestinationError, match=r"other origin: collection\.json"):
        run_pipeline(declare(), overwrite=True)


def test_a_pipeline_trains_once_and_publishes_every_product(declare, tmp_path, monkeypatch):
    steep = np.argsort(np.hypot(*np.gradient(CELLS)), axis=None)[-3000::50]
    rows, columns = np.unravel_index(steep, CELLS.shape)
    points = shapely.points(500_005 + 10 * columns, 4_999_995 - 10 * rows)
    gpd.GeoSeries(points, crs=32633).to_file(tmp_path / "made-up.gpkg")
    path = declare(
        f"""{PLAIN}
        [inventory]
        source = "made-up.gpkg"
        [[train]]
        kind = "logistic"
        variables = ["slope", "elevation"]
        [evaluate]
        seed = 1
        [terrain]
        variables = ["slope"]
        [[summarize]]
        name = "sites"
        features = "made-up.gpkg"
        format = "csv"
        [export]
        [study]
        trees = 10
        """
    )
    assert outcome(path, dry_run=True)["models_to_train"] == ["logistic"]
    run = open_run(outcome(path)["run"])
    assert {"susceptibility_logistic", "susceptibility_morphometric"} < set(run.cube)
    hrefs = {asset["href"] for asset in run.item["assets"].values()}
    assert {"./evaluation.json", "./terrain.zarr", "./summaries/sites.csv"} < hrefs
    assert any(href.startswith("./study/") for href in hrefs)
    assert "./export/slope_units.gpkg" in hrefs
    assert all(Path(run.url, href).exists() for href in hrefs)
    assert next(iter(run.class_breaks)) == "logistic"

    monkeypatch.setattr("lsscloud.workflow.training.train", None)
    (model,) = outcome(path, overwrite=True)["models"]
    os.remove(model)
    os.utime(tmp_path / "made-up.gpkg", (1e9, 1e9))
    (tmp_path / "made-up.log").write_text("a log that grows beside it")
    assert outcome(path)["status"] == "unchanged"


def test_paths_count_from_the_file_and_words_stay(declare, tmp_path):
    lines = 'model = ["Slope", "wet=a.model", "low=slope"]\ndomains = ["none", "basins.gpkg"]'
    table = read_pipeline(declare(f"{PLAIN}[map]\n{lines}")).table("map")
    assert table["model"] == ["Slope", f"wet={tmp_path}/a.model", "low=slope"]
    assert table["domains"] == ["none", f"{tmp_path}/basins.gpkg"]
    table = read_pipeline(declare(f'{PLAIN}[map]\nmodel = {{ wet = "a.model" }}')).table("map")
    assert table["model"] == [f"wet={tmp_path}/a.model"]


def test_features_that_change_during_a_run_stop_it(declare, tmp_path, monkeypatch):
    (sites := tmp_path / "sites.csv").write_text("longitude,latitude\n15.005,45.148\n")

    def changing(*arguments, summarize=lsscloud.summarize, **options):
        summary = summarize(*arguments, **options)
        sites.write_text("longitude,latitude\n15.006,45.148\n")
        return summary

    monkeypatch.setattr(lsscloud, "summarize", changing)
    table = '[map]\nmodel = "slope"\n[[summarize]]\nname = "a"\nfeatures = "sites.csv"'
    with pytest.raises(SourceError, match=r"sites\.csv changed"):
        run_pipeline(declare(PLAIN + table))
    assert not contents(tmp_path / "maps")


def test_a_dry_run_describes_the_job_and_writes_nothing(declare, tmp_path, capsys):
    main(["run", str(declare()), "--dry-run"])
    printed = capsys.readouterr().out
    assert "140 × 120 cells of 10 m in EPSG:32633" in printed
    assert all(word in printed for word in ("dem.tif", "Read:    67.", "Memory"))
    assert not (tmp_path / "maps").exists()
    size = sum(layer.nbytes for layer in open_run(outcome(declare())["run"]).cube.values())
    assert f"Write:   {size / 1000:.1f} kB" in printed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{PLAIN}resolutoin = 5", r"\[dem\] has no key 'resolutoin'. Did you mean resolution"),
        (f"{PLAIN}[mapp]", "no key 'mapp'. Did you mean map"),
        (f"{PLAIN}[map]\nstream-buffer = 5", "Did you mean stream_buffer"),
        (f"{PLAIN}stream_buffer = 5", r"belongs in \[map\]"),
        (f"{PLAIN}keep = 5", "belongs in the top of the file"),
        (f'{PLAIN}[map]\nstream_area = "100.000"', r"stream_area in \[map\].*valid number"),
        (f"{PLAIN}resolution = true", r"resolution in \[dem\].*valid number"),
        (f"{PLAIN}[map]\nunits = 5", "units must be a path"),
        (f"{PLAIN}aoi = [1, 2, 3]", "four numbers"),
        (f"{PLAIN}[[map]]", r"one table, written \[map\]"),
        (f"{PLAIN}[[train]]", r"Add \[inventory\]"),
        (f'{PLAIN}[areas]\n"../up" = [0, 0, 1, 1]', "an area's name"),
        (f"format_version = 2\n{PLAIN}[novelty]", "format_version is 2.*Upgrade"),
        ('[dem]\nsource = "dem.tif"', "destination in the top level is missing"),
        pytest.param(f"{PLAIN}aoi = {'[' * 9999}{']' * 9999}", "more than 16 deep", id="lists"),
        pytest.param(f"{PLAIN}aoi{'.a' * 2000} = 1", "more than 16 deep", id="tables"),
        ("destination = maps", "not TOML.*line 1"),
    ],
)
def test_a_wrong_file_is_refused_by_key(text, message, declare):
    with pytest.raises(InputError, match=message):
        read_pipeline(declare(text))


@pytest.mark.parametrize("name", ["copernicus", "morphometric-paper", "forest-paper"])
def test_the_shipped_pipelines_are_valid(name):
    pipeline = read_pipeline(ROOT / f"pipelines/{name}.toml")
    assert "/" not in pipeline.table("dem")["source"]  # a catalog's name


def test_the_manuals_example_is_valid(declare):
    text = re.search(r"```toml\n(.*?)```", (ROOT / "docs/pipelines.md").read_text(), re.S)[1]
    assert read_pipeline(declare(text)).areas


def test_the_offline_pipeline_runs_from_any_folder(tmp_path):
    shutil.copytree(
        ROOT / "pipelines", tmp_path / "copy", ignore=shutil.ignore_patterns("published")
    )
    assert outcome(tmp_path / "copy/offline.toml")["status"] == "published"
    assert "stream" in open_run(tmp_path / "copy/published").cube


def test_the_manifests_are_valid():
    command = [program("kubernetes-validate"), "--strict", ROOT / "deploy/cronjob.yaml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    job, _ = yaml.safe_load_all((ROOT / "deploy/cronjob.yaml").read_text())
    assert re.fullmatch(r"[0-5]?\d (1?\d|2[0-3]) \* \* \*", job["spec"]["schedule"])
    gateway = yaml.safe_load((ROOT / "deploy/gateway-values.yaml").read_text())["gateway"]
    pod = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == "{name}:{tag}".format(**gateway["backend"]["image"])
