"""The manual's examples, on made-up inputs, with loopback servers in place of the world."""

import re
import shlex
import tomllib
from pathlib import Path

import geopandas as gpd
import matplotlib
import numpy as np
import pytest
import rioxarray  # noqa: F401
import shapely
from affine import Affine

import lsscloud
from lsscloud.cli import main
from lsscloud.pipeline.file import read_pipeline
from tests.rasters import stac_item, write_collection, write_raster
from tests.terrains import hills

ROOT = Path(__file__).parents[1]


def examples(page, language=r"\w+"):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```({language})\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def follow(blocks):
    names = {"lsscloud": lsscloud}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            for line in code.replace("\\\n", "").splitlines():
                main(shlex.split(line)[1:])
    return names


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "user").mkdir()
    monkeypatch.chdir(tmp_path / "user")
    matplotlib.use("agg")


@pytest.fixture
def nepal(web, monkeypatch):
    """Made-up mountains under the name of a public collection, and every file that a page names."""
    cells, step = hills(240, 400, relief=6000), 1 / 400
    tile = write_raster(web.folder / "tile.tif", cells, Affine(step, 0, 84.9, 0, -step, 28.5), 4326)
    write_collection(web.folder, [stac_item(tile)])
    Path("cop-dem-glo-30.toml").write_text(f"url = '{web.url}/collection.json'")
    monkeypatch.setenv("LSSCLOUD_CATALOGS", str(Path.cwd()))

    dem = lsscloud.open_dem(tile, aoi=(85.3, 28.1, 85.5, 28.3), margin=0)
    flow, crs, area = lsscloud.route_flow(dem), dem.rio.crs, shapely.box(*dem.rio.bounds())
    rasters = {
        "dem": dem,
        "elev_cm": 100 * dem,
        "hydrodem": flow.filled,
        "swnet": (flow.drainage_area > 1e7).astype("uint8"),
        "cat": (dem // 1000 + 1).astype("int32"),
    }
    for name, raster in rasters.items():
        raster.rio.write_crs(crs).drop_attrs(deep=False).rio.to_raster(f"{name}.tif")
    steep = lsscloud.terrain_variables(dem, "slope").slope.to_series().nlargest(800)[::20]
    y, x = np.transpose(list(steep.index))
    slides = gpd.GeoDataFrame({"depth": np.linspace(1, 5, x.size)}, geometry=shapely.points(x, y))
    slides = slides.set_crs(crs).to_crs(4326)
    slides.to_file("landslides.gpkg")
    slides.assign(lon=slides.geometry.x, lat=slides.geometry.y).to_csv("landslides.csv")
    lines = shapely.linestrings(np.column_stack([x, y])[:6].reshape(3, 2, 2))
    halves = shapely.get_parts(shapely.delaunay_triangles(area))
    layers = {
        "surveyed": {"geometry": [area]},
        "district": {"geometry": [area]},
        "roads": {"geometry": lines, "class": ["us", "state", "local"]},
        "streams": {"geometry": lines[:1]},
        "geology": {"geometry": halves, "unit": ["shale", "granite"]},
        "soils": {"geometry": halves, "parent": ["till", "loess"], "drainage": ["poor", "good"]},
        "huc12": {"geometry": halves, "HUC12": ["010203040506", "010203040601"]},
    }
    for name, columns in layers.items():
        gpd.GeoDataFrame(columns, crs=crs).to_file(f"{name}.gpkg")


@pytest.mark.parametrize(
    ("page", "made"), [("api.md", "jacksboro"), ("output.md", "run"), ("products.md", "run")]
)
def test_the_offline_pages_make_a_run(page, made):
    follow(examples(f"docs/{page}"))
    assert Path(made, "item.json").exists()


def test_the_worked_example_adds_a_model():
    run = follow(examples("docs/architecture.md", "python"))["run"]
    assert list(run.contents.maps) == ["undercut", "slope", "runout"]
    assert 0.3 < run.cube.susceptibility_undercut.max() <= 1


def test_the_readme_maps_an_area_of_a_named_collection(nepal):
    follow(examples("README.md")[-1:])
    assert lsscloud.open_run("nepal").summary["crs"] == "EPSG:32645"


def test_each_choice_of_model_can_be_made(nepal):
    follow(examples("docs/choosing.md") + examples("docs/pretrained.md"))
    maps = {name: list(lsscloud.open_run(name).contents.maps) for name in ("first", "detailed")}
    assert maps["first"] == ["pretrained", "morphometric", "runout"]
    assert maps["detailed"] == ["geology", "terrain", "runout"]
    assert list(lsscloud.open_run("woodard").contents.maps) == ["morphometric"]
    assert len(lsscloud.open_model("maxwell.model").provenance()["variables"]) == 32


def test_the_papers_own_inputs_give_its_units_and_levels(nepal):
    follow(examples("docs/methods.md"))
    properties = lsscloud.open_run("run").item["properties"]
    assert properties["lsscloud:models"]["morphometric"]["domains_by_level"] == [2, 2, 1, 1, 1, 1]
    assert properties["lsscloud:summary"]["slope_units"] <= 7


def test_the_variables_page_makes_the_papers_43_predictors(nepal):
    follow(examples("docs/variables.md"))
    assert len([*Path("predictors.zarr").glob("*/c/0/0")]) == 43


def test_the_models_page_makes_a_run_to_evaluate_and_samples_to_study(nepal):
    follow(examples("docs/models.md"))
    assert list(lsscloud.open_run("run").class_breaks) == ["forest", "pretrained"]
    lsscloud.open_run("run").cube.class_forest.rio.to_raster("official-classes.tif")
    follow(examples("docs/evaluation.md"))
    assert Path("tested.html").exists()
    language, command = examples("docs/study.md")[0]
    follow([(language, f"{command.strip()} --trees 5 --folds 2")])
    assert Path("study/importance.png").exists()


def test_the_sources_page_opens_a_collection_and_a_catalog_file(nepal, web):
    assert follow(examples("docs/data-sources.md", "python"))["dem"].notnull().all()
    ((_, text),) = examples("docs/data-sources.md", "toml")
    item = stac_item(web.folder / "tile.tif")
    write_collection(web.folder, [item | {"assets": {"dtm": item["assets"]["data"]}}])
    Path("survey.toml").write_text(text.replace("s3://survey/lidar", web.url))
    dem = lsscloud.open_dem("survey.toml", aoi=(85.3, 28.1, 85.5, 28.3))
    assert tomllib.loads(text)["credit"] in dem.provenance


def test_the_pipeline_page_runs_from_cron_and_a_stranger_reads_it(nepal, web):
    ((_, text),), published = examples("docs/pipelines.md"), web.folder / "maps"
    Path("pipeline.toml").write_text(
        text.replace("s3://your-bucket/susceptibility", str(published))
    )
    cron, cluster = (code for _, code in examples("docs/operations.md"))
    reader = next(code for _, code in examples("docs/publishing.md") if "pystac" in code)
    command = re.search(r"lsscloud run .*--json", cron)[0].replace("/etc/lsscloud/", "")
    follow([("sh", f"{command} --logs text")])
    names = follow([("python", reader.replace("https://maps.example.org", f"{web.url}/maps"))])
    assert names["cube"].equals(lsscloud.open_run(published / "langtang").cube)
    assert {"summary_roads", "export_sheet.pdf"} <= set(names["item"].assets)

    Path("gateway.toml").write_text(text.partition("[cluster]")[0] + cluster)
    assert read_pipeline("gateway.toml").table("cluster")["workers"] == 32
