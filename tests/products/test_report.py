import base64
import copy
import html
import json
import re
import zlib
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pyarrow as pa
import pytest

import lsscloud
from lsscloud.products.places import in_words
from lsscloud.products.report import render_page, render_report
from lsscloud.publish.overview import Overview
from tests.runs import DEM, GRID, forest, made_up_run


def changed(**properties):
    item = copy.deepcopy(made_up_run().item)
    item["properties"] |= {f"lsscloud:{name}": value for name, value in properties.items()}
    return item, item["properties"]


def page_of(item):
    return render_page(item, {"factors": [1]})


def section(page, name):
    markup = re.search(rf'<section id="{name}".*?</section>', page, re.DOTALL)[0]
    return html.unescape(" ".join(re.sub("<[^>]*>", " ", markup).split()))


def test_a_model_that_was_trained_here_shows_its_cross_validation():
    item, properties = changed()
    properties["lsscloud:evaluation"]["models"]["forest"] |= {"cells": None, "units": None}
    properties["lsscloud:evaluation"]["runout"] = {"finding": "Runout has AUC 0.7."}
    text, skill = section(page_of(item), "evaluation"), forest().summary["skill"]
    assert "Not scored" not in text
    assert f"Forest spatial 60 {skill['auc']:.3f}" in text
    assert "Runout has AUC 0.7." in text


def test_a_small_p_is_not_shown_where_the_verdict_is_that_there_are_too_few_landslides():
    item, properties = changed()
    for test in properties["lsscloud:evaluation"]["comparisons"]:
        test |= {"p": 1e-9, "verdict": "too few"}
    text = section(page_of(item), "evaluation")
    assert "Too few landslides to say" in text
    assert "p<" not in text


def test_without_an_inventory_it_gives_each_models_record_and_no_share_of_landslides():
    item, properties = changed(evaluation=None)
    page = page_of(item)
    assert properties["lsscloud:models"]["morphometric"]["record"] in section(page, "evaluation")
    for version, basis in ((2, "training landslides"), (1, "held-out landslides")):
        properties["lsscloud:format_version"] = version
        properties["lsscloud:classes"]["forest"]["basis"] = basis
        properties["lsscloud:classes"]["morphometric"]["basis"] = "area"
        text = section(page_of(item), "classes")
        assert "the area where the model was trained" in text
        assert not re.search(r"Share of landslides|(%|half) of [^.]*landslides", text)
        assert ("at most 5%" in text, "top tenth" in text) == (version == 2, version == 1)


def test_landslides_stand_beside_the_ground_on_which_they_were_mapped():
    item, properties = changed()
    counted = properties["lsscloud:evaluation"]["models"]["morphometric"]["classes"]
    ground, slides = (counted[key][4] / sum(counted[key]) for key in ("area_km2", "landslides"))
    text = section(page_of(item), "classes")
    assert f" {slides / ground:.2f} ■ High" in text
    assert "at most 2% and 10% of this area’s" in text


def test_it_shows_curves_frequency_ratios_and_the_dems_terms():
    item, properties = changed()
    properties["lsscloud:dem"] |= {"credit": "Made-up Survey", "notice": "Nobody is liable."}
    curves = properties["lsscloud:models"]["forest"]["curves"]
    rock = {"variable": "rock", "label": "rock", "values": ["granite", "shale"]}
    curves.append(curves[0] | rock | {"contributions": [-0.1, 0.2], "frequency_ratios": [0.4, 2.5]})
    page = page_of(item)
    assert "shale 2.50 granite 0.40" in section(page, "responses")
    assert page.count('aria-label="How the score responds') == 3
    assert "Elevation: Made-up Survey. Nobody is liable." in page


def test_paths_and_secrets_that_format_1_recorded_are_left_out():
    item, properties = changed()
    properties["lsscloud:dem"]["source"] = "https://me:s3cr3t@host/dem.tif?sig=s3cr3t"
    properties["lsscloud:parameters"]["categories"] = ["rock=/home/s3cr3t/rock.gpkg"]
    sources = properties["lsscloud:models"]["forest"]["sources"]
    sources["dem"]["files"] = [r"C:\Users\s3cr3t\old.tif"]
    page = page_of(item)
    assert "s3cr3t" not in page
    for kept in ("https://host/dem.tif", "rock=rock.gpkg", "old.tif"):
        assert kept in page


def test_a_units_reasons_are_those_of_its_highest_scoring_cell():
    run = made_up_run()
    page = Path(run.url, "report.html").read_text("utf-8")
    sentences = json.loads(re.search(r'id="run">(.*?)</script>', page)[1])["reasons"]["forest"]
    packed = base64.b64decode(re.search(r'"reasons-forest">4:(.*?)<', page)[1])
    indices = np.frombuffer(zlib.decompress(packed), "u1").reshape(4, len(run.units), -1)[0]
    cube, models = run.cube.load(), run.open_models(forest())
    for row in (3, 40, len(run.units) - 1):
        scores = cube.susceptibility_forest.where(cube.slope_unit == run.units.slope_unit[row])
        cell = np.argwhere(scores.values == float(scores.max()))[-1].tolist()
        answer = run.explain_cell(tuple(cell), models)["models"]["forest"]
        words = [
            in_words(r["group"], r["contribution"], answer["scale"]) for r in answer["reasons"]
        ]
        assert [sentences[index] or None for index in indices[row]] == words


def test_the_report_stays_under_20_mb_for_many_maps_of_noise():
    rng, side, (item, properties) = np.random.default_rng(0), 1581, changed(evaluation=None)
    noise = rng.random((side, side), "f4")
    layers = {"elevation": noise * 3000, "slope_unit": (noise * 1e6).astype("i4")}
    for name in [f"map_{number}" for number in range(9)]:
        for group in ("lsscloud:classes", "lsscloud:models"):
            properties[group][name] = properties[group]["forest"]
        for word in ("susceptibility", "applicability", "class"):
            entry = properties["lsscloud:layers"][f"{word}_forest"]
            properties["lsscloud:layers"][f"{word}_{name}"] = entry | {"producer": name}
    for name, entry in properties["lsscloud:layers"].items():
        if entry.get("role") not in (None, "score"):
            layers[name] = rng.integers(0, 7 if "class" in name else 2, (side, side), "u1")
    properties["lsscloud:summary"]["slope_units"] = side**2
    overview = Overview(replace(GRID, height=side, width=side), 50, layers)
    assert len(render_report(item, overview, lambda columns: [pa.table({})]).encode()) < 20e6


def test_plot_draws_the_land_in_its_place_with_a_legend():
    matplotlib.use("agg")
    ax = made_up_run().plot("forest")
    ax.figure.canvas.draw()
    west, south, east, north = GRID.bounds
    assert list(ax.images[0].get_extent()) == [west, east, south, north]
    opacity = ax.images[0].get_array()[..., 3]
    zoom = opacity.shape[0] // GRID.height
    np.testing.assert_array_equal(opacity[::zoom, ::zoom] == 0, np.isnan(DEM))
    labels = [text.get_text() for text in ax.get_legend().texts]
    assert {"Not assessed", "Unlike the training ground"} < set(labels)
    with pytest.raises(lsscloud.InputError, match="Did you mean forest"):
        made_up_run().plot("forrest")


def test_markup_in_a_title_a_credit_a_parameter_or_a_category_stays_text():
    (item, properties), markup = changed(), "</dd><script>alert(1)</script>"
    properties["lsscloud:dem"]["credit"] = properties["lsscloud:summary"]["crs"] = markup
    properties["lsscloud:parameters"]["where"] = [markup]
    properties["lsscloud:models"]["forest"]["categories"] = {markup: [markup]}
    text = page_of(item)
    assert markup not in text
    assert text.count(html.escape(markup)) == 6
    assert "<img" not in made_up_run()._repr_html_()
