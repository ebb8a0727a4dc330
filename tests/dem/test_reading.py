"""What is read, what it is called, and what happens when it changes."""

import json
import os
import shutil
import time

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import s3fs
import shapely
import stackstac
from affine import Affine

from lsscloud import open_dem
from lsscloud.dem.opening import require_unchanged
from lsscloud.storage.identity import SourceChanged
from tests.rasters import four_tiles, stac_item, write_collection, write_raster
from tests.terrains import hills

CELLS = hills(60, 60)


def provenance_of(source, **options):
    return json.loads(open_dem(source, **options).provenance)


def tiled(folder, cells, side, **profile):
    return [
        write_raster(
            folder / f"{top}-{left}.tif",
            cells[top : top + side, left : left + side],
            Affine(10, 0, 500_000 + 10 * left, 0, -10, 5_000_000 - 10 * top),
            **profile,
        )
        for top in range(0, cells.shape[0], side)
        for left in range(0, cells.shape[1], side)
    ]


def test_stackstac_gets_the_real_items_on_their_own_grid_and_reads_nothing(web, monkeypatch):
    _, paths = four_tiles(web.folder)
    write_collection(web.folder, list(map(stac_item, paths)))
    stacks, stack = [], stackstac.stack
    monkeypatch.setattr(
        stackstac,
        "stack",
        lambda *given, **named: stacks.append(stack(*given, **named)) or stacks[-1],
    )
    dem = open_dem(f"{web.url}/collection.json?sig=secret")
    (made,) = stacks
    assert (sorted(made.id.values), made.epsg) == ([path.stem for path in paths], 4326)
    with rasterio.open(paths[0]) as first:
        left, top = ~made.transform @ (first.transform.c, first.transform.f)
        assert (left, top, made.resolution) == pytest.approx(
            (round(left), round(top), first.res[0])
        )
        cells = stackstac.mosaic(made)[0, round(top) :, round(left) :]
        np.testing.assert_array_equal(cells[:180, :180], first.read(1))
    assert any(key[0] == made.data.name for key in dem.data.dask)
    assert dem.equals(open_dem(paths))
    assert len(stacks) == 1


def test_many_small_items_are_fetched_at_once_and_hidden_ones_not_at_all(web):
    items = list(map(stac_item, tiled(web.folder, CELLS, 15)))
    old = write_raster(web.folder / "old.tif", CELLS + 1)
    write_collection(web.folder, [*items, stac_item(old, date="2001-01-01")])
    dem, waiting, most = open_dem(f"{web.url}/collection.json"), [], []

    def slowly(method, url):
        waiting.append(url)
        most.append(len(waiting))
        time.sleep(0.1)
        waiting.pop()

    web.fault = slowly
    web.requests.clear()
    np.testing.assert_array_equal(dem.compute(scheduler="sync"), CELLS)
    assert max(most) > 3
    assert not any("old" in url for _, url, _ in web.requests)


@pytest.mark.parametrize("chunk", [None, 700])
def test_overlapping_items_of_many_chunks_each_fill_the_voids_of_the_later(chunk, tmp_path):
    random, expected, items = np.random.default_rng(1), np.full((40, 9500), np.nan, "float32"), []
    for year, (left, width) in enumerate([(0, 5000), (4999, 4501), (1500, 2601), (4000, 30)], 2000):
        cells = random.random((40, width), "float32")
        cells[cells < 0.1] = np.nan
        np.copyto(expected[:, left : left + width], cells, where=~np.isnan(cells))
        stored, transform = cells, Affine(1, 0, 500_000 + left, 0, -1, 5_000_000)
        if year == 2002:
            stored, transform = cells[:, ::-1], transform @ Affine(-1, 0, width, 0, 1, 0)
        path = write_raster(tmp_path / f"{year}.tif", stored, transform, tiled=True)
        items.append(stac_item(path, date=f"{year}-01-01"))
    np.testing.assert_array_equal(
        open_dem(write_collection(tmp_path, items), chunk=chunk), expected
    )


def test_the_ground_between_two_polygons_is_neither_opened_nor_read(web):
    cells = np.tile(CELLS, (1, 100))
    write_collection(web.folder, list(map(stac_item, tiled(web.folder, cells, 500))))
    ends = [shapely.box(x, 4_999_600, x + 200, 4_999_800) for x in (500_200, 559_600)]
    dem = open_dem(f"{web.url}/collection.json", aoi=gpd.GeoSeries(ends, crs=32633), margin=0)
    assert 800 <= int(dem.count()) < 1000
    assert {url for _, url, _ in web.requests if ".tif" in url} == {"/0-0.tif", "/0-5500.tif"}


def test_the_digest_follows_content_and_not_dates_or_folders(tmp_path):
    path = write_raster(tmp_path / "a" / "dem.asc", CELLS, driver="AAIGrid")
    first = provenance_of(path)
    os.utime(path, (0, 1))
    with rasterio.open(path) as file:
        file.stats()
    assert provenance_of(shutil.copytree(path.parent, tmp_path / "b") / "dem.asc") == first
    assert provenance_of(path) == first
    other = write_raster(tmp_path / "c" / "dem.asc", CELLS[::-1], driver="AAIGrid")
    assert provenance_of(other)["digest"] != first["digest"]


def test_a_change_behind_a_vrt_shows(tmp_path):
    member = write_raster(tmp_path / "member.tif", CELLS)
    rasterio.shutil.copy(member, tmp_path / "dem.vrt", driver="VRT")
    dem = open_dem(tmp_path / "dem.vrt")
    write_raster(member, CELLS + 1)
    assert provenance_of(tmp_path / "dem.vrt")["digest"] != json.loads(dem.provenance)["digest"]
    with pytest.raises(SourceChanged, match=r"member\.tif"):
        dem.compute()


def test_a_provenance_holds_no_secret_and_no_folder(web):
    path = write_raster(web.folder / "my dem.tif", CELLS)
    write_collection(web.folder, [stac_item(path)])
    (web.folder / "survey.toml").write_text('url = "collection.json"\nnotice = "No liability."')
    signed = web.url.replace("//", "//me@example.org:SECRET@") + "/my dem.tif?sig=SECRET"
    for source in (path, [path], web.folder / "*.tif", web.folder / "survey.toml", signed):
        text = open_dem(source).provenance
        assert "my dem.tif" in text
        assert "SECRET" not in text
        assert web.folder.parent.name not in text
    assert provenance_of(open_dem(web.folder / "survey.toml") + 1)["notice"] == "No liability."


@pytest.mark.parametrize("place", ["disk", "web", "bucket"])
@pytest.mark.parametrize("rows", [600, 500], ids=["same size", "shorter"])
def test_a_dem_that_is_replaced_between_two_reads_stops_them(place, rows, web, request):
    def publish(cells):
        path = write_raster(web.folder / "dem.tif", cells, tiled=True)
        if place == "bucket":
            s3fs.S3FileSystem().put_file(
                path, url := f"{request.getfixturevalue('bucket')}/dem.tif"
            )
            return url
        return path if place == "disk" else f"{web.url}/dem.tif"

    if place == "bucket":
        request.getfixturevalue("bucket")
    cells = np.tile(CELLS, (10, 10))
    dem = open_dem(publish(cells), chunk=256)
    np.testing.assert_array_equal(dem[:9], cells[:9])
    require_unchanged(dem)
    source = publish(cells[:rows] + 1)
    for use in (dem[-9:].compute, lambda: require_unchanged(open_dem(dem * 2))):
        with pytest.raises(SourceChanged, match=r"dem\.tif changed"):
            use()
    np.testing.assert_array_equal(open_dem(source), cells[:rows] + 1)


def test_an_array_that_a_file_backs_is_not_loaded(tmp_path):
    with rioxarray.open_rasterio(write_raster(tmp_path / "dem.tif", CELLS)) as array:
        assert open_dem(array).chunks
        assert not open_dem(array.load()).chunks
