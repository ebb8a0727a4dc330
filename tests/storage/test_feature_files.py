"""A user's attributes come out of `summarize` as they went in."""

import csv
import datetime
import json

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyogrio
import pytest
from pyarrow import parquet

import lsscloud
from tests.runs import made_up_run, points

PLACES = points(range(5, 75), range(5, 75)).to_crs(4326)
LONLAT = {"lon": PLACES.geometry.x, "lat": PLACES.geometry.y}
FORMATS = ["csv", "parquet", "gpkg"]


def ending_in(*last, usual):
    return [usual] * (len(PLACES) - len(last)) + list(last)


def summarized(source, suffix):
    """The columns of the output, as Python's own values."""
    out = source.parent / "new! out" / f"out.{suffix}"
    lsscloud.summarize(made_up_run(), source, out)
    if suffix == "csv":
        rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))
        return {name: [row[name] or None for row in rows] for name in rows[0]}
    if suffix == "parquet":
        return parquet.read_table(out).to_pydict()
    return pyogrio.read_arrow(out.rename(source.parent / "out.gpkg"))[1].to_pydict()


def assert_same(found, columns, suffix):
    for name, values in columns.items():
        if suffix == "csv":
            values = [None if value is None else str(value) for value in values]
        assert repr(found[name]) == repr(values), name


@pytest.mark.parametrize("suffix", FORMATS)
def test_text_comes_back_letter_for_letter(tmp_path, suffix):
    columns = {
        "code": ending_in("0042", usual="17"),
        "parcel": ending_in("12.10", usual="12.1"),
        "key": ending_in("123456789012345679", None, usual="1"),
        "country": ending_in("NA", "null", "-", None, usual="ZA"),
        "day": ending_in("2020-03-04", usual="01/02/2020"),
        "sheet": ending_in("1E5", "+41", "1,500", usual="3"),
        "geom": ending_in("TRUE", usual="false"),
        "people": ending_in(None, usual=120),
        "depth": ending_in(-2.25, None, usual=0.1),
        "empty": ending_in(usual=None),
    }
    pd.DataFrame(columns, dtype=object).assign(**LONLAT).to_csv(tmp_path / "in.csv", index=False)
    assert_same(summarized(tmp_path / "in.csv", suffix), columns, suffix)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("source", ["gpkg", "shp", "parquet", "plain.parquet"])
def test_typed_fields_keep_their_types_and_gaps(tmp_path, source, suffix):
    columns = {
        "key": ending_in(123456789012345679, None, usual=1),
        "day": ending_in(None, usual=datetime.date(2020, 2, 1)),
        "paved": ending_in(None, False, usual=True),
        "code": ending_in("NA", None, usual="0042"),
    }
    path, table = tmp_path / f"in.{source}", pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)
    if source == "plain.parquet":
        parquet.write_table(pa.table(columns | LONLAT), path)
    elif source == "parquet":
        gpd.GeoDataFrame(table, geometry=PLACES.geometry).to_parquet(path)
    else:
        gpd.GeoDataFrame(table, geometry=PLACES.geometry).to_file(path, use_arrow=True)
    assert_same(summarized(path, suffix), columns, suffix)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_sheet_keeps_its_cells_and_loses_its_total(tmp_path, suffix):
    columns = {"name": ending_in("NA", usual="0042"), "people": ending_in(None, usual=12)}
    table = pd.DataFrame(columns).assign(plot=ending_in("7a", usual=7), NAME="x", **LONLAT)
    table.loc[99] = table.sum(numeric_only=True).to_dict() | {"name": "Total"}
    table.to_excel(tmp_path / "in.xlsx", index=False)
    columns["plot"] = ending_in("7a", usual="7")
    assert_same(summarized(tmp_path / "in.xlsx", suffix), columns, suffix)


@pytest.mark.parametrize("key", ["fid", "OBJECTID"])
def test_the_key_of_a_geopackage_is_an_attribute(tmp_path, key):
    keys = {key: list(range(10, 150, 2))}
    PLACES.assign(**keys).to_file(tmp_path / "in.gpkg", layer_options={"FID": key})
    assert_same(summarized(tmp_path / "in.gpkg", "gpkg"), keys, "gpkg")


@pytest.mark.parametrize("suffix", FORMATS)
def test_geojson_keeps_text_that_looks_like_a_date(tmp_path, suffix):
    columns = {"plot": ending_in(usual="2020/01/02"), "at": ending_in(usual="12:30:00")}
    tags = ending_in({"surface": 1}, usual={"surface": "gravel"})
    layer = PLACES.assign(tags=tags, lanes=[[1, 2]] * len(PLACES), **columns)
    (tmp_path / "in.geojson").write_text(json.dumps(layer.to_geo_dict(drop_id=True)))
    assert_same(summarized(tmp_path / "in.geojson", suffix), columns, suffix)


def test_heights_stay_in_the_geometry():
    raised = PLACES.force_3d(812.5)
    assert lsscloud.summarize(made_up_run(), raised).geometry.z.eq(812.5).all()


def test_a_shapefile_without_its_code_page_keeps_its_integers(tmp_path):
    columns = {"höhe": ending_in(None, usual=812)}
    PLACES.join(pd.DataFrame(columns, dtype="Int64")).to_file(tmp_path / "a.shp", encoding="cp1252")
    (tmp_path / "a.cpg").unlink()
    assert_same(summarized(tmp_path / "a.shp", "parquet"), columns, "parquet")
