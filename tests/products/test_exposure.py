"""Ranks and sections, on made-up rasters whose right answers can be worked out by hand."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rioxarray  # noqa: F401
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely.ops import substring

import lsscloud
from lsscloud.cli import main
from lsscloud.layers.protocol import Layer, Producer, Result
from lsscloud.products.sections import cut_lines
from lsscloud.tiling.rasters import ArrayRaster
from tests.runs import DEM, GRID, MAPPED, landslides, layer, made_up_run, points
from tests.terrains import as_dem
from tests.test_docs import examples, follow

#: Very low ground, a very high gully 200 m wide, a moderate bench and a void.
CLASSES = np.ones(GRID.shape, "float32")
CLASSES[:60, 50:70], CLASSES[80:100], CLASSES[120:, :30] = 5, 3, np.nan
OFFICIAL = as_dem(CLASSES, GRID.dx, GRID.dy)


def road(row, first, last):
    return shapely.LineString([(GRID.west + 10 * at, GRID.y[row]) for at in (first, last)])


@given(st.integers(0, 999), st.sampled_from([7, 50, 100, 1000]))
def test_sections_match_shapelys_substrings(seed, length):
    rng = np.random.default_rng(seed)
    # Whole metres along the axes, so that vertices and the ends of parts fall on cuts.
    steps = rng.integers(-2, 3, (6, 5, 1)) * 25 * np.eye(2)[rng.integers(0, 2, (6, 5))]
    steps = steps + (seed % 2) * rng.normal(0, 9, steps.shape)
    parts = shapely.linestrings(5e6 + rng.integers(0, 999, (6, 1, 2)) + steps.cumsum(axis=1))
    shapes = np.array(
        [parts[0], shapely.Point(1, 2), shapely.multilinestrings(parts[1:5]), parts[5]]
    )
    found = cut_lines(shapes, length)
    assert (np.diff(found.features) >= 0).all()
    for feature, shape in enumerate(shapes):
        _, sections, starts, ends = (values[found.features == feature] for values in found)
        if not shape.length:
            assert sections.tolist() == [shape]
            continue
        np.testing.assert_allclose(
            [*starts, ends[-1]], [*np.arange(0, ends[-1], length), shape.length]
        )
        np.testing.assert_allclose(shapely.length(sections), ends - starts, atol=1e-3)
        own = shapely.get_parts(shape)
        opens = np.cumsum(shapely.length(own)) - shapely.length(own)
        for section, start, end in zip(sections, starts, ends, strict=True):
            pieces = [
                substring(part, max(start - at, 0), max(end - at, 0))
                for part, at in zip(own, opens, strict=True)
            ]
            expected = shapely.multilinestrings([piece for piece in pieces if piece.length > 1e-6])
            assert section.hausdorff_distance(expected) < 1e-3


def test_the_exposure_of_a_point_follows_the_manuals_table():
    run, (rows, columns) = made_up_run(), np.indices(GRID.shape)[:, ::7, ::7].reshape(2, -1)
    found = lsscloud.summarize(run, points(rows, columns))
    scored = run.contents.maps["runout"]
    assert found.attrs["ranked_by"] == "runout"
    scores = run.cube[scored.scores].values[rows, columns]
    expected = np.interp(scores, [0, *scored.breaks, 1], [0, 1 / 81, 1 / 27, 1 / 9, 1 / 3, 1])
    np.testing.assert_allclose(found["exposure"], expected, atol=1e-6)
    assert found["rank"].isna().tolist() == np.isnan(scores).tolist()
    assert (np.diff(scores[found["rank"].dropna().sort_values().index]) <= 0).all()


def test_roads_rank_by_their_exposed_length_and_stay_in_order():
    roads = {
        "long and safe": road(70, 0, 210),
        "clips the gully": road(10, 0, 52),
        "off the map": road(10, 300, 400),
        "crosses the gully": road(20, 0, 210),
        "bench": road(90, 0, 10),
        "half unknown": road(130, 20, 40),
    }
    found = lsscloud.summarize(OFFICIAL, layer(roads.values(), name=list(roads)), chunk=64)
    assert found["name"].tolist() == list(roads)
    assert found["rank"].tolist() == [5, 3, pd.NA, 1, 4, 2]
    np.testing.assert_allclose(found["exposure"], [0, 20, np.nan, 200, 200 / 27, 200 / 9], 1e-6)
    np.testing.assert_allclose(found["exposed_length_m"], [0, 20, np.nan, 200, 0, 0], 1e-6)
    np.testing.assert_array_equal(found["map_max"], [1, 5, np.nan, 5, 3, 1])
    assert found["map_max_class"][4] == "moderate"


def test_sections_have_their_chainage_attributes_crs_and_traffic():
    roads = layer([road(20, 0, 120), road(30, 120, 0)], traffic=["100", "2,500.0"], rank=["A", "B"])
    found = lsscloud.summarize(OFFICIAL, roads.to_crs(4326), segment=500, weight="Traffic")
    assert found["rank_input"].tolist() == [*"AAABBB"]
    assert found["chainage_from_m"].tolist() == [0, 500, 1000] * 2
    assert found["chainage_to_m"].tolist() == [500, 1000, 1200] * 2
    assert found.crs == 4326
    assert found.to_crs(GRID.crs).geometry[4].hausdorff_distance(road(30, 70, 20)) < 1e-6
    np.testing.assert_allclose(found["exposure"], [0, 2e4, 0, 0, 5e5, 0], 1e-6, 1e-2)
    assert found["rank"][[4, 1]].tolist() == [1, 2]


def test_a_village_counts_by_its_people_and_not_by_its_area():
    villages = points([20, 20, 90, 20], [60, 60, 60, 60]).assign(people=[10, 10, 500, None])
    villages["geometry"] = villages.buffer([20, 80, 50, 20])
    assert lsscloud.summarize(OFFICIAL, villages)["rank"].tolist() == [1, 1, 4, 1]
    weighted = lsscloud.summarize(OFFICIAL, villages, weight="people")
    assert weighted["rank"].tolist() == [2, 2, 1, pd.NA]


class Pond(Producer):
    name = "pond"
    layers = (Layer("pond", "made-up water", "uint8", 0, role="cover"),)

    def produce(self, site):
        cells = (np.indices(GRID.shape)[1] < 40).astype("uint8")
        return Result({"pond": ArrayRaster(cells, 0)})


def test_water_is_neither_exposed_nor_unknown():
    run = lsscloud.map_susceptibility(DEM[:100] / 50, model="slope", runout="none", layers=[Pond()])
    shore, over_water = (road(20, first, 50).buffer(6, cap_style="flat") for first in (40, 5))
    found = lsscloud.summarize(run, layer([shore, over_water]))
    assert found["slope_share_not_assessed"][1] == pytest.approx(35 / 45)
    assert 0 < found["exposure"][0] == found["exposure"][1] < 1 / 81


@pytest.mark.parametrize(
    ("features", "options", "cause"),
    [
        (points([1], [1]), {"segment": 100}, "hold none"),
        (layer([road(1, 0, 10**6)]), {"segment": 1}, "the limit is"),
        (points([1], [1]).assign(people=-9999), {"weight": "people"}, "-9999.*cannot be a weight"),
        (points([1], [1]).assign(people="many"), {"weight": "people"}, "'many'"),
        (points([1], [1]).assign(people=1), {"weight": "peple"}, "Did you mean people"),
    ],
)
def test_a_bad_request_names_its_cause(features, options, cause):
    with pytest.raises(lsscloud.InputError, match=cause):
        lsscloud.summarize(made_up_run(), features, **options)


def test_anybodys_raster_gives_its_own_values(tmp_path):
    index = as_dem(np.random.default_rng(0).normal(-40, 9, GRID.shape), GRID.dx, GRID.dy)
    index.rio.to_raster(tmp_path / "index.tif")
    plot = shapely.box(GRID.west, GRID.north - 120, GRID.west + 200, GRID.north)
    found = lsscloud.summarize(tmp_path / "index.tif", layer([plot]))
    expected = [index.values[:10, :20].max(), index.values[:10, :20].mean()]
    np.testing.assert_allclose(found[["map_max", "map_mean"]].iloc[0], expected, 1e-6)


def test_the_command_prints_the_first_ten(tmp_path, capsys):
    OFFICIAL.rio.to_raster(tmp_path / "map.tif")
    lines = [road(20, 0, 51 + n) for n in range(12)] + [road(130, 0, 9)]
    layer(lines, lanes=2, Name=[f"B{n}\x1b" for n in range(13)]).to_file(tmp_path / "in.gpkg")
    command = ["summarize", *(str(tmp_path / name) for name in ("map.tif", "in.gpkg", "out.csv"))]
    main([*command, "--segment", "1000"])
    *_, title, _, first = (printed := capsys.readouterr().out.splitlines())[:-10]
    assert title == "Most exposed, by map:"
    assert " ".join(first.split()) == "1 12 B11 0 620 120 120 very high 0%"
    assert printed[-1].startswith("1 sections were not assessed")
    main([*command, "--overwrite", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert [row["row"] for row in result["most_exposed"]] == list(range(12, 2, -1))
    assert result["without_rank"] == 1


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run").symlink_to(made_up_run().url)
    OFFICIAL.rio.to_raster("official.tif")
    MAPPED.to_file("surveyed.gpkg")
    layer([road(20, 0, 120)], name=["B1"], traffic=[900]).to_file("roads.gpkg")
    places = points(*landslides()).get_coordinates()
    places.assign(population=80, depth=2).to_csv("villages.csv")
    Path("landslides.csv").symlink_to("villages.csv")
    names = follow(examples("docs/summaries.md") + examples("docs/inventories.md"))
    assert sorted(names["sections"]["rank"]) == [1, 2, 3]
    assert pd.read_csv("ranked.csv")["rank"].min() == 1
