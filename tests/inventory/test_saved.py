"""Inventories as people save them. Each must give the cells of a clean one."""

import zipfile

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from lsscloud.errors import InputError
from lsscloud.inventory.coordinates import read_coordinates
from lsscloud.inventory.landslides import read_inventory
from lsscloud.options.inventory import InventoryOptions
from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.rasters import ArrayRaster
from tests.inventory.test_landslides import COLUMNS, GRID, HEIGHTS, ROWS, box, layer, points, read

PINS = points().to_crs(4326).geometry
LONLAT = pd.DataFrame({"lon": PINS.x, "lat": PINS.y})
CORNERS = [(row, column) for row in (10, 30, 50, 70) for column in (30, 60, 90)]
OUTLINES = layer(box(row, column, row + 5, column + 5) for row, column in CORNERS).to_crs(4326)
MIDDLES = points(*np.transpose(CORNERS) + 2).to_crs(4326).geometry


def cells(inventory):
    return np.repeat(np.column_stack([inventory.rows, inventory.columns]), inventory.per_cell, 0)


def assert_clean(inventory):
    assert cells(inventory).tolist() == np.column_stack([ROWS, COLUMNS]).tolist()


def placemark(*shapes):
    def element(shape):
        corners = " ".join(f"{x},{y},0" for x, y in shapely.get_coordinates(shape))
        text = f"<coordinates>{corners}</coordinates>"
        if shape.geom_type == "Point":
            return f"<Point>{text}</Point>"
        ring = f"<LinearRing>{text}</LinearRing>"
        return f"<Polygon><outerBoundaryIs>{ring}</outerBoundaryIs></Polygon>"

    body = "".join(map(element, shapes))
    body = f"<MultiGeometry>{body}</MultiGeometry>" if shapes[1:] else body
    return f"<Placemark><name>made up</name>{body}</Placemark>"


def folder(name, shapes, more=""):
    return f"<Folder><name>{name}</name>{''.join(map(placemark, shapes))}{more}</Folder>"


def save_kml(path, *parts):
    text = (
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{"".join(parts)}</Document></kml>'
    )
    if path.suffix == ".kml":
        path.write_text(text)
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("doc.kml", text)
    return path


@pytest.mark.parametrize(
    ("encoding", "fall", "flow"),
    [
        ("cp1252", "caída", "flujo"),
        ("cp1252", "éboulement", "coulée"),
        ("cp1250", "řícení", "sesuv půdy"),
        ("cp1251", "обвал", "оползень"),
        ("cp1254", "kaya düşmesi", "heyelan"),
        ("gbk", "滑坡", "泥石流"),
        ("cp932", "地すべり", "土石流"),
        ("utf-8", "caída", "滑坡"),
        ("utf-16", "caída", "flujo"),
        ("utf-16-le", "caída", "flujo"),
    ],
)
def test_words_are_matched_in_any_encoding_that_excel_writes(tmp_path, encoding, fall, flow):
    LONLAT.assign(kind=[fall, flow] * 20).to_csv(path := tmp_path / "a.csv", encoding=encoding)
    assert read(path, where=f"kind != {fall}").rows.tolist() == ROWS[1::2].tolist()
    assert_clean(read(path, where=f"kind = {fall}|{flow}"))


@pytest.mark.parametrize("condition", ["kind != fal", "kind = flow|fal"])
@pytest.mark.parametrize("option", ["where", "presence"])
def test_a_value_that_no_row_has_is_refused_with_those_that_exist(option, condition):
    with pytest.raises(InputError, match=r"no row with 'fal'.*'flow', 'fall'"):
        read(points(kind=["fall"] + ["flow"] * 39), **{option: condition})


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
def test_degrees_minutes_and_seconds_give_the_cells_of_decimals(tmp_path, suffix):
    def spelt(degrees, side):
        minutes, hundredths = divmod(round(degrees * 360_000), 6000)
        return f"{minutes // 60}°{minutes % 60:02}'{hundredths / 100:05.2f}\"{side}"

    table = pd.DataFrame({"X": PINS.x.map(lambda x: spelt(x, "E"))})
    table["Y"] = PINS.y.map(lambda y: spelt(y, "N"))
    if (path := tmp_path / f"field.{suffix}").suffix == ".csv":
        table.to_csv(path, encoding="cp1252")
    else:
        table.to_excel(path, startrow=2)
    assert_clean(read(path))


@pytest.mark.parametrize(
    "text",
    [
        *("0°30'36\"S", "-0° 30′ 36″", "S 0 30 36", "0:30:36 s", "-0d30m36s", "0º30'36,0''S"),
        *("0°30.6'S", "0.51°S", "−0,51", "0.51 S", "0-30-36S", "0d30m36sS"),
        *("0 deg 30' 36\" S", "0°30'36\" South", "-0度30分36秒", "0°30'36\".0S"),
    ],
)
def test_every_usual_spelling_of_an_angle_is_read(text):
    found = read_coordinates(pd.Series(["78°W", "12.5"]), pd.Series([text, None]), "It")
    np.testing.assert_allclose([found.x, found.y], [[-78, 12.5], [-0.51, np.nan]])


@pytest.mark.parametrize("text", ["8°61'E", "8°30'N", "-8°30'E", "8°30'O", "8.5°30'E", "8°30'x"])
def test_an_angle_without_one_reading_is_refused_by_its_row(text):
    with pytest.raises(InputError, match=r"row 1.*longitude"):
        read_coordinates(pd.Series(["8°E", text]), pd.Series([46.0, 46.0]), "It")


@pytest.mark.parametrize("form", ["qgis", "alone", "postgis", "beside a centre", "long"])
def test_a_wkt_column_gives_the_cells_of_its_outlines(tmp_path, form):
    table, path = pd.DataFrame({"WKT": OUTLINES.geometry.to_wkt(), "id": 1}), tmp_path / "a.csv"
    if form == "postgis":
        table["WKT"] = "SRID=3857;" + OUTLINES.to_crs(3857).geometry.to_wkt()
    elif form == "beside a centre":
        table["lon"], table["lat"] = MIDDLES.x, MIDDLES.y
    elif form == "long":
        table.loc[0, "WKT"] = OUTLINES.geometry[0].segmentize(3e-7).wkt
    table = table[["WKT"]] if form == "alone" else table
    table.to_csv(path, sep=";" if form == "qgis" else ",", index=False)
    np.testing.assert_array_equal(cells(read(path)), cells(read(OUTLINES)))


def test_wkt_that_was_cut_off_is_refused():
    text = OUTLINES.geometry.to_wkt()
    text[3] = text[3][:50]
    with pytest.raises(InputError, match=r"row 3.*not a whole geometry"):
        read(pd.DataFrame({"shape": text}))


def test_an_open_document_sheet_is_a_table(tmp_path):
    pyogrio.write_dataframe(LONLAT, tmp_path / "a.ods")
    assert_clean(read(tmp_path / "a.ods"))


def test_plain_parquet_is_a_table(tmp_path):
    LONLAT.assign(photo=b"\xff\xd8").to_parquet(tmp_path / "a.parquet")
    assert_clean(read(tmp_path / "a.parquet"))


@pytest.mark.parametrize("suffix", ["kml", "kmz"])
def test_the_folders_of_a_kml_file_are_one_inventory(tmp_path, suffix):
    study_area = layer([box(-1, -1, 60, 60)]).to_crs(4326).geometry
    path = save_kml(
        tmp_path / f"slides.{suffix}",
        placemark(PINS[0]),
        folder("2019", PINS[1:10], more=folder("spring", PINS[10:20])),
        folder("2020", PINS[20:], more=folder("spring", [])),
        folder("Study area", study_area),
    )
    assert_clean(found := read(path))
    assert found.counts["dropped"] == {"drawn around the others": 1}
    assert read(path, inventory_layer="2020").counts["used"] == 20
    assert read(path, where="folder = 2020").draw_absences(9, seed=0)[0].size == 9


def test_a_picture_laid_over_the_ground_is_no_landslide(tmp_path):
    sides = "<north>45.15</north><south>45.14</south><east>15.01</east><west>15</west>"
    picture = f"<Icon><href>a.png</href></Icon><LatLonBox>{sides}</LatLonBox>"
    overlay = f"<GroundOverlay>{picture}</GroundOverlay>"
    found = read(save_kml(tmp_path / "a.kml", *map(placemark, PINS), overlay))
    assert found.counts["read"] == len(PINS)


def test_a_folder_of_absences_is_not_taken_for_landslides(tmp_path):
    path = save_kml(tmp_path / "a.kml", folder("Slides", PINS[:30]), folder("Stable", PINS[30:]))
    with pytest.raises(InputError, match='--presence "folder != Stable"'):
        read(path)
    assert read(path, presence="folder != Stable").counts["absences"] == 10


def test_a_pin_in_each_outline_changes_nothing(tmp_path):
    joined = save_kml(tmp_path / "a.kml", *map(placemark, MIDDLES, OUTLINES.geometry))
    apart = save_kml(tmp_path / "b.kml", folder("pins", MIDDLES), folder("all", OUTLINES.geometry))
    for path in (joined, apart):
        np.testing.assert_array_equal(cells(found := read(path)), cells(read(OUTLINES)))
        assert set(shapely.get_type_id(found.shapes)) == {shapely.GeometryType.POLYGON}


@pytest.mark.parametrize("suffix", ["shp", "gpkg", "geojson", "kml", "gdb", "shp.zip", "parquet"])
def test_a_folder_may_have_any_name(tmp_path, suffix):
    (tmp_path / "plain").mkdir()
    path, slides = tmp_path / "plain" / f"a.{suffix}", points().to_crs(4326)
    driver = "OpenFileGDB" if suffix == "gdb" else None
    slides.to_parquet(path) if suffix == "parquet" else slides.to_file(path, driver=driver)
    assert_clean(read(path.parent.rename(tmp_path / "new! [v2], #1; ok") / path.name))


def test_neither_landslides_nor_absences_count_off_the_land():
    heights = HEIGHTS.copy()
    heights[:, 25:] = np.nan
    options = {"absences": points([60, 60], [5, 40]), "mapped_area": layer([box(0, 0, 99, 99)])}
    slides = pd.concat([points(), layer([box(70, 30, 75, 35), box(80.1, 30.1, 80.3, 30.3)])])
    found = read_inventory(
        slides, Tiling(GRID, 50), ArrayRaster(heights, np.nan), InventoryOptions.parse(options)
    )
    assert found.columns.tolist() == COLUMNS[COLUMNS < 25].tolist()
    assert found.counts["dropped"] == {"on cells without elevation": (COLUMNS >= 25).sum() + 2}
    assert found.absences[1].tolist() == [5]
    assert found.draw_absences(10**5, seed=0)[1].max() == 24


def test_a_landslide_counts_only_where_it_began():
    slope = np.tile(np.arange(160, dtype="f4"), (120, 1))
    slope[:, :20] = slope[:, 100:] = np.nan
    into_a_lake, from_next_door = box(10, 15, 11, 25), box(30, 95, 33, 105)
    slides, land = layer([into_a_lake, from_next_door]), ArrayRaster(slope, np.nan)
    found = read_inventory(slides, Tiling(GRID, 50), land, InventoryOptions())
    assert cells(found).tolist() == [[10, 24]]
    assert found.counts["dropped"] == {"on cells without elevation": 1}
