import copy
import html
import io
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pyarrow as pa
import pyproj
import pytest
from PIL import Image

import lsscloud
from lsscloud.products.report import render_report
from lsscloud.publish.overview import Overview
from lsscloud.tiling.grid import Grid
from tests.runs import DEM, GRID, TITLE, made_up_run

OFFLINE = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    flags = [*OFFLINE.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    """The report, which must ask for nothing and raise no error or dialog while it is open."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1280, "height": 1000}), []
    address = Path(made_up_run().url, "report.html").as_uri()
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.url == address or faults.append(request))
    page.goto(address)
    page.wait_for_selector("body[data-ready]", timeout=20_000)
    yield page
    page.close()
    assert faults == []


def picture(page):
    return np.asarray(Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB"), int)


def looked_up(page):
    return dict(line.split("\n") for line in page.locator("#details div").all_inner_texts())


def test_markup_in_a_title_stays_text(page):
    assert page.title() == page.inner_text("h1") == TITLE
    assert page.locator("img").count() == 0
    assert "<img" not in made_up_run()._repr_html_()


def test_a_click_looks_up_the_cell_and_its_unit(page):
    row, column, box = 33, 47, page.locator("#map").bounding_box()
    pixels_a_metre = 0.97 * min(box["width"] / 2100, box["height"] / 1800)
    position = {
        "x": box["width"] / 2 + (column + 0.5 - 105) * 10 * pixels_a_metre,
        "y": box["height"] / 2 + (row + 0.5 - 75) * 12 * pixels_a_metre,
    }
    page.select_option("#model", "forest")
    page.click("#map", position=position)

    run, shown = made_up_run(), looked_up(page)
    cell = run.cube.isel(y=row, x=column).load()
    unit = run.units.set_index("slope_unit").loc[int(cell.slope_unit)]
    names = run.item["properties"]["lsscloud:classes"]["forest"]["names"]
    assert page.input_value("#unit") == str(unit.name)
    assert (
        shown["Class here"]
        == names[np.digitize(cell.susceptibility_forest, run.class_breaks["forest"])]
    )
    assert float(shown["Highest forest"]) == pytest.approx(unit.susceptibility_forest, abs=1e-3)
    assert float(shown["Unit area"].removesuffix(" ha")) == pytest.approx(unit.area_m2 / 1e4, 1e-2)
    place = pyproj.Transformer.from_crs(GRID.crs, 4326).transform(GRID.x[column], GRID.y[row])
    assert [*map(float, shown["Place"].split(","))] == pytest.approx(place, abs=2e-4)


def test_a_unit_is_found_by_its_number(page):
    unit, whole = made_up_run().units.iloc[40], page.inner_text("#scale")
    page.select_option("#view", "units")
    page.fill("#unit", str(unit.slope_unit))
    page.press("#unit", "Enter")
    assert float(looked_up(page)["Mean slope"][:-1]) == pytest.approx(unit.mean_slope, abs=0.06)
    page.locator("#scale", has_not_text=whole).wait_for()


def test_ground_unlike_the_training_ground_is_hatched(page):
    def dark_share(columns):
        image = picture(page)
        height, width, _ = image.shape
        part = image[height // 4 : height // 2, int(width * columns[0]) : int(width * columns[1])]
        return (part.max(axis=-1) < 62).mean()

    assert page.is_hidden("#outside")
    page.uncheck("#landslides")
    unmarked = dark_share((0.7, 0.9))
    page.select_option("#model", "forest")
    assert page.is_visible("#outside")
    assert dark_share((0.7, 0.9)) > 0.03 + max(unmarked, dark_share((0.1, 0.5)))


def test_the_report_compares_with_slope_and_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.locator("figure:has-text('By cell') polyline").count() == 3
    assert page.locator(".findings li:has-text('slope alone')").count() == 2
    assert page.locator(".classes tbody th:has-text('Not assessed')").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_report_stays_under_20_mb_when_every_cell_is_another_unit():
    rng, side, item = np.random.default_rng(0), 1581, made_up_run().item
    kinds = ("morphometric", "forest", "logistic", "slope_relief")
    properties = {
        name: dict.fromkeys(kinds, item["properties"][name]["forest"])
        for name in ("lsscloud:classes", "lsscloud:models")
    }
    noise, ids = rng.random((side, side), "f4"), rng.permutation(side**2).astype("i4") + 1
    layers = {"elevation": noise * 3000, "slope_unit": ids.reshape(side, side)}
    for kind in kinds:
        layers |= {f"susceptibility_{kind}": noise, f"applicability_{kind}": noise.T.round()}

    def batches(columns):
        yield pa.table(dict.fromkeys(columns, noise.ravel()) | {"slope_unit": np.sort(ids)})

    item = item | {"properties": item["properties"] | properties | {"lsscloud:evaluation": {}}}
    overview = Overview(Grid(GRID.wkt, 0, 5e6, 500, 500, side, side), 50, layers)
    assert len(render_report(item, overview, batches).encode()) < 20e6


def test_plot_draws_the_land_in_its_place_with_a_legend():
    matplotlib.use("agg")
    ax = made_up_run().plot("forest")
    ax.figure.canvas.draw()
    west, south, east, north = GRID.bounds
    assert list(ax.images[0].get_extent()) == [west, east, south, north]
    np.testing.assert_array_equal(ax.images[0].get_array()[..., 3] == 0, np.isnan(DEM))
    labels = [text.get_text() for text in ax.get_legend().texts]
    assert labels[-2:] == ["Not assessed", "Unlike the training ground"]
    with pytest.raises(lsscloud.InputError, match="Did you mean forest"):
        made_up_run().plot("forrest")


def test_markup_in_a_credit_a_parameter_or_a_category_stays_text():
    run, markup = made_up_run(), "</dd><script>alert(1)</script>"
    item = copy.deepcopy(run.item)
    item["properties"]["lsscloud:dem"]["credit"] = markup
    item["properties"]["lsscloud:parameters"]["where"] = [markup]
    item["properties"]["lsscloud:models"]["forest"]["categories"] = {markup: [markup]}
    text = render_report(item, run.overview(), run.unit_batches)
    assert markup not in text
    assert text.count(html.escape(markup)) == 5
