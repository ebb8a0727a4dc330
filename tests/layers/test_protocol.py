"""A model and a layer from outside the package reach every product by their declarations alone."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import shapely

import lsscloud
from lsscloud.layers.classes import ClassRule
from lsscloud.layers.protocol import Key, Layer, Producer, Result
from lsscloud.layers.schedule import Schedule
from lsscloud.models.protocol import Model
from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Derived
from lsscloud.tiling.scratch import MemoryScratch
from tests.runs import DEM, GRID, forest, layer

HEIGHTS = DEM.values


class Snow(Producer):
    name = "snow"
    description = "Made-up snow, which deepens with height."
    layers = (
        Layer(
            "snow_depth",
            "made-up depth of snow",
            units="mm",
            by_unit="mean",
            legend=(Key(0, "#ffffff", "bare"), Key(2e5, "#0000ff", "deep")),
        ),
    )

    def produce(self, site):
        elevation = site["elevation"]
        return Result({"snow_depth": site.stored("snow", lambda t: 100 * elevation.read(t))})


@dataclass(frozen=True)
class Thaw(Model):
    deepest: float = 2e5
    kind = "thaw"
    description = "Blames made-up snow."
    class_rule = ClassRule.fixed([0.1, 0.2, 0.3, 0.4], "equal steps")

    @property
    def settings(self):
        return self.deepest

    def needs(self, grid):
        return {"snow_depth": 0}

    def produce(self, site):
        scores = Derived(lambda depth: (depth / self.deepest).clip(0, 1), site["snow_depth"])
        return Result({f"susceptibility_{self.name}": scores}, {"deepest": self.deepest})


@pytest.fixture(scope="module")
def run():
    return lsscloud.map_susceptibility(DEM, model=[Thaw(), "slope"], layers=[Snow()], chunk=90)


def test_they_are_in_the_cube_and_the_item(run):
    np.testing.assert_array_equal(run.cube.snow_depth, 100 * HEIGHTS)
    scores = (100 * HEIGHTS / 2e5).clip(0, 1)
    np.testing.assert_array_equal(run.cube.susceptibility_thaw, scores)
    classes = np.digitize(scores, np.float32([0.1, 0.2, 0.3, 0.4])) + 1
    np.testing.assert_array_equal(run.cube.class_thaw, np.where(np.isnan(HEIGHTS), 0, classes))
    flags = run.cube.class_thaw.attrs
    meanings = dict(zip(flags["flag_values"], flags["flag_meanings"].split(), strict=True))
    assert (meanings[0], meanings[5], meanings[6]) == ("no_land", "very_high", "not_assessed")
    properties = run.item["properties"]
    assert properties["cube:variables"]["snow_depth"]["unit"] == "mm"
    assert properties["lsscloud:models"]["thaw"]["deepest"] == 2e5
    assert list(run.class_breaks) == ["thaw", "slope"]


def test_they_are_in_the_table(run):
    cells = run.cube.drop_vars("spatial_ref").to_dataframe().query("slope_unit > 0")
    by_unit, units = cells.groupby("slope_unit"), run.units.set_index("slope_unit")
    np.testing.assert_allclose(units.snow_depth, by_unit.snow_depth.mean(), rtol=1e-5)
    np.testing.assert_array_equal(units.susceptibility_thaw, by_unit.susceptibility_thaw.max())
    means = by_unit.susceptibility_slope.mean()
    np.testing.assert_allclose(units.mean_susceptibility_slope, means, atol=1e-5)
    np.testing.assert_allclose(units.mean_susceptibility_slope * 90, units.mean_slope, atol=1e-3)
    high = by_unit.class_slope.apply(lambda codes: codes.isin([4, 5]).mean())
    np.testing.assert_allclose(units.high_fraction_slope, high, atol=1e-6)
    quarter = by_unit.class_thaw.apply(lambda c: np.sort(c)[::-1][-(-c.size // 4) - 1])
    np.testing.assert_array_equal(units.class_thaw, quarter)


def test_they_are_in_the_report(run):
    page = Path(run.url, "report.html").read_text()
    for text in ("Thaw model", "Blames made-up snow.", "made-up depth of snow", Snow.description):
        assert text in page


def test_they_are_in_summaries(run):
    west, north = GRID.west, GRID.north
    table = lsscloud.summarize(run, layer([shapely.box(west, north - 120, west + 200, north)]))
    assert table.thaw_max[0] == run.cube.susceptibility_thaw[:10, :20].max()
    assert table.snow_depth_mean[0] == pytest.approx(100 * HEIGHTS[:10, :20].mean(), rel=1e-5)


def test_they_are_in_the_export(run, tmp_path):
    lsscloud.export(run, tmp_path)
    for name in ("snow_depth", "susceptibility_thaw", "class_thaw"):
        with rasterio.open(tmp_path / f"{name}.tif") as file:
            np.testing.assert_array_equal(file.read(1), run.cube[name])
    items = ElementTree.parse(tmp_path / "snow_depth.qml").iter("item")
    assert [item.get("label") for item in items] == ["bare", "deep"]


def test_a_models_settings_are_part_of_the_fingerprint(run):
    other = lsscloud.map_susceptibility(DEM, model=[Thaw(3e5), "slope"], layers=[Snow()])
    assert other.item["id"] != run.item["id"]


def test_two_forests_share_a_run_under_their_own_names(tmp_path):
    forest().save(path := tmp_path / "f.model")
    run = lsscloud.map_susceptibility(DEM, model=[f"Wet-Year={path}", ("dry", forest())])
    np.testing.assert_array_equal(run.cube.susceptibility_wet_year, run.cube.susceptibility_dry)
    assert run.item["properties"]["lsscloud:models"]["dry"]["kind"] == "forest"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": [Thaw(), Thaw()], "layers": [Snow()]}, "NAME=FILE"),
        ({"model": Thaw()}, "gives 'snow_depth'"),
        ({"model": "slope=morphometric"}, "cannot be called"),
        ({"continuous": "thick=/no/such/file.tif"}, "layer 'thick'"),
        ({"model": "slope", "stream_buffer": 30}, "uses --stream-buffer"),
        ({"model": "slope", "domains": "none"}, "uses --domains"),
        ({"where": "depth < 3"}, "--where.*--inventory"),
    ],
)
def test_what_cannot_work_or_would_go_unused_is_refused(options, message):
    with pytest.raises(lsscloud.InputError, match=message):
        lsscloud.map_susceptibility(DEM, **options)


@dataclass(frozen=True)
class Step(Producer):
    name: str
    reads: tuple = ()
    is_lazy: bool = False

    @property
    def gives(self):
        return (self.name,)

    def needs(self, grid):
        return dict.fromkeys(self.reads, 0)

    def produce(self, site):
        if self.is_lazy:
            return Result({self.name: Derived(np.negative, site[self.reads[0]])})

        def cells(tile):
            return sum((site[name].read(tile) for name in self.reads), np.ones(tile.shape, "f4"))

        return Result({self.name: site.stored(self.name, cells)})


def test_scratch_lives_as_long_as_anything_can_read_it():
    steps = [
        Step("e", ("d",)),
        Step("d", ("c",)),
        Step("c", ("b",), is_lazy=True),
        Step("b", ("a",)),
        Step("a"),
        Step("unwanted"),
    ]
    schedule = Schedule.of(steps, GRID, {"e": 0, "c": 0})
    assert [step.name for step in schedule.producers] == list("abcde")
    work = Workspace(Tiling(GRID, 100), MemoryScratch())
    produced = schedule.run(work)
    work.each_tile("next", lambda tile: None)
    assert [name for name in "abcde" if work.scratch.keys(name)] == ["b", "e"]
    assert (produced.values["c"].read(GRID.window) == -2).all()
