from xml.etree import ElementTree

import fsspec
import geopandas as gpd
import numpy as np
import pytest
import rasterio
from geopandas.testing import assert_geodataframe_equal

import lsscloud
from lsscloud.workflow.demo import write_catalog
from tests.runs import GRID, made_up_run
from tests.terrains import as_dem, hills


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "notes.txt").write_text("mine")
    lsscloud.export(made_up_run(), folder, chunk=70)
    return folder


def test_every_layer_is_a_cog_with_the_cubes_cells_and_place(folder):
    for name, cells in made_up_run().cube.items():
        with rasterio.open(folder / f"{name}.tif") as file:
            assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
            assert (file.crs.to_epsg(), file.transform) == (32633, GRID.transform)
            np.testing.assert_array_equal(file.read(1), cells)
            np.testing.assert_array_equal(
                file.read_masks(1) == 0, np.isnan(cells) | (cells == file.nodata)
            )


def test_the_class_raster_has_the_areas_of_the_class_table(folder):
    table = made_up_run().item["properties"]["lsscloud:classes"]["morphometric"]
    with rasterio.open(folder / "class_morphometric.tif") as file:
        cells = np.bincount(file.read(1).ravel())
        assert file.colormap(1)[6] != file.colormap(1)[1]
    assert cells[0] == 30 * 30
    assert cells[1:] * 120e-6 == pytest.approx(table["area_km2"])


def test_the_geopackage_is_the_unit_table(folder):
    saved, units = gpd.read_file(folder / "slope_units.gpkg"), made_up_run().units
    assert_geodataframe_equal(saved, units[saved.columns], check_dtype=False)
    assert set(units) - set(saved) <= {"bbox"}


def test_styles_name_every_class(folder):
    items = ElementTree.parse(folder / "class_forest.qml").iter("item")
    assert [(item.get("value"), item.get("label")) for item in items][4:] == [
        ("5", "Very high"),
        ("6", "Not assessed"),
    ]
    rules = list(ElementTree.parse(folder / "slope_units.qml").iter("rule"))
    assert (rules[4].get("filter"), rules[4].get("label")) == (
        '"class_forest" = 5',
        "Very high",
    )
    steps = ElementTree.parse(folder / "susceptibility_forest.qml").iter("item")
    tops = [float(step.get("value")) for step in steps]
    assert tops == pytest.approx([*made_up_run().class_breaks["forest"], 1], abs=1e-6)


def test_nothing_is_replaced_unasked(folder):
    with pytest.raises(lsscloud.LsscloudError, match="--overwrite"):
        lsscloud.export(made_up_run(), folder)
    with pytest.raises(lsscloud.LsscloudError, match="holds a run"):
        lsscloud.export(made_up_run(), made_up_run().url, overwrite=True)
    assert (folder / "notes.txt").read_text() == "mine"


def test_overviews_average_the_assessed_cells_and_reach_a_url():
    run = lsscloud.map_susceptibility(as_dem(hills(16, 1000)), stream_buffer=10, stream_area=3000)
    files = lsscloud.export(run, "memory://export-test")
    with fsspec.open(next(f for f in files if f.endswith("ty_morphometric.tif"))) as stored:
        content = stored.read()
    with rasterio.MemoryFile(content) as memory, memory.open(overview_level=0) as file:
        expected = run.cube.susceptibility_morphometric.coarsen(x=2, y=2).mean()
        np.testing.assert_allclose(file.read(1), expected, atol=1e-6)


def test_the_dems_credit_and_notice_travel_with_its_elevations(tmp_path):
    catalog = tmp_path / "survey.toml"
    terms = "credit = 'A made-up survey'\nnotice = 'It accepts no liability'"
    catalog.write_text(f"url = '{write_catalog(tmp_path / 'tiles')}'\n{terms}")
    run = lsscloud.map_susceptibility(catalog, model="slope", aoi=(-84.3, 36.55, -84.28, 36.57))
    lsscloud.export(run, tmp_path / "gis")
    with rasterio.open(tmp_path / "gis" / "elevation.tif") as file:
        for tags in (file.tags(), run.cube.attrs):
            assert tags["elevation_credit"] == "A made-up survey"
            assert tags["elevation_notice"] == "It accepts no liability"
