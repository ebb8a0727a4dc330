"""The page in Chromium, both as the offline report and as the viewer serves it."""

import copy
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyproj
import pytest
from PIL import Image, ImageColor

import lsscloud
from lsscloud.layers.classes import NAMES
from lsscloud.products import legend
from lsscloud.products.report import render_report, with_most_exposed
from lsscloud.publish.overview import Overview, read_overview
from tests.browsers import CHROMIUM, Report, chromium
from tests.runs import GRID, TITLE, landslides, made_up_run
from tests.terrains import as_dem, hills

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
PHONE = {"width": 390, "height": 720, "has_touch": True, "is_mobile": True}
KEYS = np.array([ImageColor.getrgb(colour) for colour in legend.CLASS_COLOURS])
#: Class codes from the best to the worst. Unknown ground is worse than low ground.
ORDER = [0, 1, 2, 6, 3, 4, 5]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def cube():
    return made_up_run().cube.load()


@pytest.fixture
def opening(browser, tmp_path):
    """Opens a URL or a page's text. No page may raise an error or ask anything of elsewhere."""
    reports = []

    def opened(source=None, **device):
        source = source or Path(made_up_run().url, "report.html").as_uri()
        if source.startswith("<!doctype"):
            (tmp_path / "report.html").write_text(source, "utf-8")
            source = (tmp_path / "report.html").as_uri()
        reports.append(Report(browser, **device))
        reports[-1].open(source)
        return reports[-1]

    yield opened
    for report in reports:
        report.page.close()
        assert [fault for fault in report.faults if "Failed to load" not in str(fault)] == []


@pytest.fixture(params=["offline", "served"])
def report(request, opening):
    if request.param == "offline":
        yield opening()
    else:
        with lsscloud.view(made_up_run(), browser=False) as viewer:
            yield opening(viewer.url)


def degrees_at(row, column, grid=GRID):
    """Latitude and longitude."""
    return pyproj.Transformer.from_crs(grid.crs, 4326).transform(grid.x[column], grid.y[row])


def grid_place(answer):
    return [*map(float, re.search(r"(-?\d+), (-?\d+) in ", answer["text"]).groups())]


def name_of(code):
    return NAMES[int(code) - 1].capitalize()


def is_in_view(page, selector):
    box = page.locator(selector).bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"]


def test_it_opens_with_the_verdict_and_markup_stays_text(opening):
    page = opening(width=1366, height=650).page
    assert is_in_view(page, "#verdict")
    assert "slope alone" in page.inner_text("#verdict")
    assert page.title() == page.inner_text("h1") == TITLE
    assert page.locator("img").count() == 0


def test_a_click_gives_the_cells_class_score_runout_unit_and_reasons(report, cube):
    report.show("Forest model")
    for row, column in ((33, 47), (101, 88), (60, 190)):
        report.page.mouse.click(*report.pixel_of(GRID, row, column))
        answer, cell = report.answer(), cube.isel(y=row, x=column)
        assert answer["class"] == name_of(cell.class_forest)
        assert answer["Runout"] == name_of(cell.class_runout)
        score = float(re.search(r"score ([\d.]+)", answer["text"])[1])
        assert score == pytest.approx(float(cell.susceptibility_forest), abs=0.0051)
        assert f"Slope unit {int(cell.slope_unit)}\n" in answer["text"]
        assert re.search(r"Steepness: (raises|lowers|makes)", answer["text"])
        assert ("do not rely" in answer["text"]) == (cell.applicability_forest == 0)
        mark = report.page.locator(".mark path").last.bounding_box()
        middle = mark["x"] + mark["width"] / 2, mark["y"] + mark["height"] / 2
        assert middle == pytest.approx(report.pixel_of(GRID, row, column), abs=2)
    assert "do not rely" in answer["text"]
    assert report.page.is_hidden(".crosshair")
    report.page.mouse.click(*report.pixel_of(GRID, 140, 10))
    assert "does not make it safe" in report.answer()["text"]


def test_a_unit_is_answered_with_its_own_class_and_the_chosen_models_share(report):
    units = made_up_run().units
    differs = units.assessed_fraction_morphometric < units.assessed_fraction_forest - 0.2
    for unit in [*units[differs].iloc[:2].itertuples(), *units.iloc[[0, -1]].itertuples()]:
        for name in ("forest", "morphometric"):
            report.show(f"{name.capitalize()} model")
            answer = report.find(f"unit {unit.slope_unit}")
            assert answer["class"] == name_of(getattr(unit, f"class_{name}"))
            share = 100 * getattr(unit, f"assessed_fraction_{name}")
            assert share - 1 < float(answer["Assessed"][:-1]) <= share + 1e-3
        assert float(answer["Area"][:-3]) == pytest.approx(unit.area_m2 / 1e4, 0.01)
        assert report.page.locator(".outline").count() == 1
    assert differs.any()
    assert "has no slope unit 9999999" in report.find("9999999")["text"]


def test_coordinates_are_found_as_people_type_them(opening):
    report, (x, y) = opening(), (GRID.x[47], GRID.y[33])
    lat, lon = degrees_at(33, 47)
    (a, b, c), (d, e, f) = ((int(v), int(v * 60 % 60), f"{v * 3600 % 60:.2f}") for v in (lat, lon))
    for text in (
        f"{lat:.6f}, {lon:.6f}",
        f"{lon:.6f} {lat:.6f}",
        f" ({lat:.6f},{lon:.6f}) ",
        f"{lat:.6f}; {lon:.6f}".replace(".", ","),
        f"{lat:.6f} {lon:.6f}".replace(".", ","),
        f"{lat:.6f}°N {lon:.6f}°E",
        f"e{lon:.6f} n{lat:.6f}",
        f"Lat: {lat:.6f}, Long: {lon:.6f}",
        f"{a}°{b}'{c}\"N {d}°{e}'{f}\"E",
        f"{d}º {e}′ {f}″ E, {a}º {b}′ {c}″ N",
        f"{a} {b} {c} {d} {e} {f}",
        f"N {a} {lat * 60 % 60:.4f} E {d} {lon * 60 % 60:.4f}",
        f"{x:.0f}, {y:.0f}",
        f"{y:.1f} {x:.1f}",
        f"{x:,.0f} E, {y:,.0f} N",
        f"x={x:.0f} y={y:.0f}",
    ):
        answer = report.find(text)
        assert answer["class"], text
        assert grid_place(answer) == pytest.approx([x, y], abs=1), text
    for text in (f"{lat:.5f} S, {lon:.5f} E", f"{lat:.5f}, −{lon:.5f}", "34.55, 73.35", "1e5 2"):
        assert report.find(text)["class"] is None
    assert "off the map" in report.find("34.55, 73.35")["text"]
    assert "Type a slope unit" in report.find("<b>Balakot</b>")["text"]


@pytest.mark.parametrize(
    ("crs", "west", "north"),
    [(27700, 60_000, 1_000_000), (32760, 700_000, 8_200_000), (3031, -200_000, 300_000)],
    ids=["Scotland", "across 180°", "around the pole"],
)
def test_degrees_and_north_are_true_on_a_wide_map(opening, crs, west, north):
    run, wkt = made_up_run(), pyproj.CRS(crs).to_wkt()
    grid = replace(GRID, wkt=wkt, west=west, north=north, dx=2000, dy=2500)
    located = {"proj:wkt2": wkt, "proj:transform": list(grid.transform[:6])}
    item = run.item | {"properties": run.item["properties"] | located}
    report = opening(render_report(item, run.overview(), run.unit_batches))
    for row, column in ((2, 205), (140, 60), (5, 3)):
        lat, lon = degrees_at(row, column, grid)
        found = grid_place(report.find(f"{lat:.8f}, {lon:.8f}"))
        assert found == pytest.approx([grid.x[column], grid.y[row]], abs=2)
    turn = re.search(r"rotate\((.*)\)", report.page.get_attribute("#frame .north", "transform"))
    convergence = pyproj.Proj(crs).get_factors(lon, lat).meridian_convergence
    assert float(turn[1]) == pytest.approx(-convergence, abs=0.5)


def test_the_frame_has_degrees_where_they_belong(opening):
    report = opening()
    labels = report.page.locator("#frame .ticks g", has_text="° N")
    assert labels.count() >= 2
    assert report.page.locator("#frame .ticks g", has_text="° E").count() >= 2
    tick = labels.first.locator("path").bounding_box()
    rows = np.arange(GRID.height)
    latitude = np.interp(
        tick["y"], report.pixel_of(GRID, rows, 0)[1], degrees_at(rows, 0 * rows)[0]
    )
    assert float(labels.first.text_content()[:-3]) == pytest.approx(latitude, abs=1e-4)


def test_the_map_has_the_colours_of_its_legend_and_hatches_unfamiliar_ground(report, cube):
    if report.page.locator("#landslides").count():
        report.page.uncheck("#landslides")
    for name in ("morphometric", "forest"):
        report.show(f"{name.capitalize()} model")
        rows, columns = np.nonzero(cube[f"class_{name}"].values)
        x, y = report.pixel_of(GRID, rows, columns)
        seen = report.picture()[y.astype(int), x.astype(int)]
        codes = cube[f"class_{name}"].values[rows, columns]
        shades = seen.sum(axis=1) / KEYS[codes - 1].sum(axis=1)
        is_true = (np.abs(seen - shades[:, None] * KEYS[codes - 1]).max(axis=1) < 3) & (
            np.linalg.norm(seen[:, None] - KEYS, axis=2).argmin(axis=1) == codes - 1
        )
        hatched = (cube.applicability_forest.values[rows, columns] == 0) & (name == "forest")
        assert is_true[~hatched].all()
    assert 0.15 < 1 - is_true[hatched].mean() < 0.35
    swatches = report.page.locator(".legend:visible i").evaluate_all(
        "all => all.map(key => key.style.backgroundColor)"
    )
    assert swatches[:6] == ["rgb({}, {}, {})".format(*KEYS[i]) for i in (4, 3, 2, 1, 0, 5)]
    assert len(set(swatches[:7])) == 7


def test_landslides_show_on_the_darkest_class(opening, cube):
    report, (rows, columns) = opening(), landslides()
    report.show("Forest model")
    on_dark = cube.class_forest.values[rows, columns] >= 4
    x, y = report.pixel_of(GRID, rows[on_dark], columns[on_dark])
    assert on_dark.any()
    assert (report.picture()[y.astype(int), x.astype(int)] > 240).all()


def test_a_coarse_report_never_answers_with_a_lower_class_and_finds_every_unit(opening, cube):
    run = made_up_run()
    overview = read_overview(GRID, run.contents.layers.values(), run.rasters, stride=7)
    report = opening(render_report(run.item, overview, run.unit_batches))
    report.show("Forest model")
    assert "84 m square shows the highest class" in report.page.inner_text("#coarseness")
    for top, left in 7 * np.random.default_rng(0).integers((0, 4), (17, 26), (12, 2)):
        report.page.mouse.click(*report.pixel_of(GRID, top + 4, left + 2))
        answer = report.answer()
        worst = max(cube.class_forest.values[top : top + 7, left : left + 7].flat, key=ORDER.index)
        assert answer["class"].lower().removeprefix("up to ") == NAMES[worst - 1]
        assert "Approximate" in answer["text"]
    unsampled = run.units[~run.units.slope_unit.isin(overview.layers["slope_unit"].ravel())]
    unit = unsampled.iloc[0]
    assert report.find(str(unit.slope_unit))["class"] == name_of(unit.class_forest)


def test_a_pixel_over_many_cells_hides_none_and_missing_units_are_explained(opening):
    run, side = made_up_run(), 1500
    layers = {
        name: np.full((side, side), 1 if name.startswith(("class", "appl")) else 0, cells.dtype)
        for name, cells in run.overview().layers.items()
    }
    for name in ("class_forest", "class_morphometric"):
        layers[name][5::71, 9::67] = 5
    item = copy.deepcopy(run.item)
    item["properties"]["proj:shape"] = [side, side]
    item["properties"]["lsscloud:summary"]["slope_units"] = 4_000_000
    overview = Overview(replace(GRID, height=side, width=side), 1, layers)
    report = opening(render_report(item, overview, run.unit_batches), height=1300)
    box = {key: round(at) for key, at in report.page.locator("#map").bounding_box().items()}
    pixels = report.picture()[box["y"] :, box["x"] :][: box["height"] - 1, : box["width"] - 1]
    assert (pixels[..., 1] < 20).sum() == (layers["class_forest"] == 5).sum()
    assert "4,000,000 slope units do not fit" in report.find("12")["text"]


def test_on_a_small_laptop_the_answer_is_in_view_and_nothing_jumps(opening):
    page = (report := opening(width=1366, height=650)).page
    before = page.locator("#map").bounding_box()
    page.mouse.click(640, 500)
    assert report.answer()["class"]
    assert is_in_view(page, "#answer .result")
    assert page.locator("#map").bounding_box() == before
    scale = page.text_content("#frame .scale"), page.get_attribute("#frame .bar", "width")
    page.mouse.wheel(0, 330)
    page.wait_for_function("() => scrollY === 330")
    assert (page.text_content("#frame .scale"), page.get_attribute("#frame .bar", "width")) == scale
    page.mouse.click(640, 100)
    assert report.answer()["class"]
    assert is_in_view(page, "#answer .result")
    assert page.evaluate("scrollY") == 330


def test_on_a_phone_a_tap_is_answered_in_view_and_a_swipe_scrolls(opening):
    page = (report := opening(**PHONE)).page
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for top in (330, 60):
        page.evaluate("top => scrollBy(0, map.getBoundingClientRect().top - top)", top)
        before, (x, y) = page.locator("#map").bounding_box(), report.pixel_of(GRID, 70, 100)
        page.touchscreen.tap(x, y)
        assert report.answer()["class"]
        card = page.locator("#card").bounding_box()
        assert is_in_view(page, "#card")
        assert not card["y"] < y < card["y"] + card["height"]
        assert page.locator("#map").bounding_box() == before
        page.tap("#close")
    touch, start = page.context.new_cdp_session(page), page.evaluate("scrollY")
    for kind, points in [("Start", [300]), *(("Move", [y]) for y in (270, 220, 150)), ("End", [])]:
        fingers = [{"x": 200, "y": y} for y in points]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    page.wait_for_function("start => scrollY > start + 50", arg=start)


def test_the_keyboard_alone_picks_a_place_under_a_crosshair(opening, cube):
    page = (report := opening()).page
    assert "crosshair" in page.inner_text("#keys")
    for _ in range(8):
        if not page.evaluate("document.activeElement.id === 'map'"):
            page.keyboard.press("Tab")
    assert page.is_visible(".crosshair")
    page.keyboard.press("Enter")
    first = grid_place(report.answer())
    for key in ("ArrowRight", "ArrowUp", "Enter"):
        page.keyboard.press(key)
        report.wait()
    x, y = grid_place(answer := report.answer())
    assert x > first[0] + 20
    assert y > first[1] + 20
    name = page.inner_text(".legend:visible p").split()[0].lower()
    near = cube[f"class_{name}"].sel(x=[x - 1, x + 1], y=[y - 1, y + 1], method="nearest")
    assert answer["class"] in map(name_of, near.values.flat)
    mark, box = page.locator(".mark path").last.bounding_box(), page.locator("#map").bounding_box()
    assert mark["x"] + mark["width"] / 2 == pytest.approx(box["x"] + box["width"] / 2, abs=2)


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs poppler-utils")
def test_on_a4_the_map_has_its_stated_scale_and_nothing_is_lost(report, tmp_path):
    # Firefox prints as soon as the event's handlers return.
    is_painted_at_once = """() => {
        dispatchEvent(new Event("beforeprint"));
        return paper.querySelector("canvas").getContext("2d").getImageData(9, 9, 1, 1).data[3] > 0;
    }"""
    assert report.page.evaluate(is_painted_at_once)
    report.page.reload()
    report.wait()
    # The bar gets a colour that nothing else has, to measure it by.
    report.page.add_style_tag(content="#paper .bar { fill: #00f } #paper .neatline { outline: 0 }")
    report.page.pdf(path=tmp_path / "a4.pdf", format="A4")
    subprocess.run(
        ["pdftoppm", "-r", "127", "-l", "1", "-singlefile", "a4.pdf", "a4"], cwd=tmp_path
    )
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "a4.pdf", "-"], text=True)
    pixels, per_mm = np.asarray(Image.open(tmp_path / "a4.ppm"), int), 5
    mm_a_metre = 1000 / int(re.search(r"Scale 1:([\d,]+)", text)[1].replace(",", ""))

    is_painted = pixels.min(axis=2) < 236
    rows = np.flatnonzero(is_painted.sum(axis=1) > 650)
    columns = np.flatnonzero(is_painted[rows].mean(axis=0) > 0.6)
    assert columns.size / per_mm == pytest.approx(2100 * mm_a_metre, abs=0.6)
    assert rows.size / per_mm == pytest.approx(1800 * mm_a_metre, abs=0.6)
    bar = (pixels == (0, 0, 255)).all(axis=2).sum(axis=1).max()
    metres = int(report.page.text_content("#paper .scale").removesuffix(" m"))
    assert bar / per_mm == pytest.approx(metres * mm_a_metre, abs=0.6)

    pages = text.split("\f")
    tables = [len(re.findall(r"Class +Score +Area", page)) for page in pages]
    assert sum(tables) == 3
    assert tables == [len(re.findall(r"Not assessed +none", page)) for page in pages]
    for words in ("DeLong", "stream area", "pyarrow"):
        assert words in text


def test_a_pipelines_most_exposed_feature_is_one_click_from_its_place(opening):
    run, (latitude, longitude) = made_up_run(), degrees_at(33, 47)
    feature = {"rank": 1, "row": 3, "name": "<i>A82</i>", "exposure": 0.4, "highest_class": "high"}
    feature |= {"share_not_assessed": 0.0, "longitude": longitude, "latitude": latitude}
    summary = {"count": 9, "without_rank": 2, "ranked_by": "runout", "features": [feature]}
    item = {"properties": {"lsscloud:most_exposed": {"roads": summary}}}
    text = with_most_exposed(Path(run.url, "report.html").read_text("utf-8"), item)
    assert with_most_exposed(text, item) == text
    report = opening(text)
    assert report.page.inner_text("#exposed tbody th") == "<i>A82</i>"
    report.page.click("#exposed button")
    assert grid_place(report.answer()) == pytest.approx([GRID.x[47], GRID.y[33]], abs=2)
    assert is_in_view(report.page, "#answer .result")


def test_the_viewer_joins_blocks_and_marks_ground_that_it_cannot_read(opening, tmp_path):
    dem = as_dem(hills(90, 700, seed=2, relief=400), dx=10.0, dy=10.0)
    run = lsscloud.map_susceptibility(
        dem, tmp_path / "run", model="slope", runout="none", chunk=200
    )
    with lsscloud.view(run, browser=False) as viewer:
        report = opening(viewer.url, width=1440, height=900)
        rows, columns = np.indices(run.grid.shape).reshape(2, -1)
        x, y = report.pixel_of(run.grid, rows, columns)
        picture, codes = report.picture(), run.cube.class_slope.values.ravel()
        # A cell is about one pixel wide, so any of the pixels around its place may be its own.
        near = [picture[y.astype(int) + i - 1, x.astype(int) + j - 1] for i, j in np.ndindex(3, 3)]
        seen = np.linalg.norm(np.array(near)[..., None, :] - KEYS, axis=-1).argmin(axis=-1)
        assert (seen == codes - 1).any(axis=0).all()
    Path(run.url, "susceptibility.zarr/class_slope/c/0/3").write_bytes(b"damaged")
    with lsscloud.view(run.url, browser=False) as viewer:
        page = opening(viewer.url).page
        assert "class_slope/c/0/3" in page.inner_text("#failure")
        assert page.locator(".unread").count() > 0


def test_a_run_of_format_1_is_viewed(opening, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "version-1.zip", tmp_path)
    run = lsscloud.open_run(tmp_path / "run")
    offline = render_report(run.item, run.overview(), run.unit_batches, None, run.rasters)
    with lsscloud.view(run, browser=False) as viewer:
        for source in (viewer.url, offline):
            report = opening(source)
            report.show("Forest model")
            answer = report.find("{:.7f}, {:.7f}".format(*degrees_at(7, 60, run.grid)))
            score = run.cube.susceptibility_forest[7, 60]
            assert answer["class"] == name_of(np.digitize(score, run.class_breaks["forest"]) + 1)
            assert "Its highest class" in answer
            assert "Assessed" not in answer
