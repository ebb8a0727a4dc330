import gzip
import os
import shutil
import sqlite3
from contextlib import closing

import fsspec
import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine

from lsscloud.storage import identity
from lsscloud.storage.fetching import Access
from lsscloud.storage.identity import Inputs, SourceChanged, content_of


def write_tile(path, value=1.0):
    path.parent.mkdir(exist_ok=True, parents=True)
    place = {"crs": "EPSG:32633", "transform": Affine(10, 0, 5e5, 0, -10, 5e6)}
    with rasterio.open(path, "w", "GTiff", 8, 8, 1, dtype="float32", **place) as dataset:
        dataset.write(np.full((1, 8, 8), value, np.float32))
    return path


def write_roads(path, name="A1"):
    line = shapely.LineString([(0, 0), (1, 1)])
    gpd.GeoDataFrame({"name": [name]}, geometry=[line], crs=4326).to_file(path)
    return path


def touch(folder):
    for path in folder.rglob("*"):
        os.utime(path, (1e9, 1e9))


@pytest.mark.parametrize("source", ["tiles", "tiles/*.tif", "**/*.tif", "inner.vrt", "outer.vrt"])
def test_a_tile_behind_a_folder_pattern_or_vrt_counts_by_its_content(tmp_path, source):
    tile = write_tile(tmp_path / "tiles" / "a.tif")
    rasterio.shutil.copy(tile, tmp_path / "inner.vrt", driver="VRT")
    inner = (tmp_path / "inner.vrt").read_text()
    (tmp_path / "outer.vrt").write_text(inner.replace("tiles/a.tif", "inner.vrt"))
    before = content_of(tmp_path / source)
    touch(tmp_path)
    (tmp_path / "tiles" / "download.log").write_text("done")
    assert content_of(tmp_path / source) == before
    write_tile(tile, 2.0)
    touch(tmp_path)
    assert content_of(tmp_path / source) != before


def test_a_vrt_may_name_itself_or_a_member_of_an_archive(tmp_path):
    names = ["./loop.vrt", f"/vsigzip/{tmp_path}/a.tif.gz"]
    sources = "".join(f'<SourceFilename relativeToVRT="1">{n}</SourceFilename>' for n in names)
    (tmp_path / "loop.vrt").write_text(f"<VRTDataset>{sources}</VRTDataset>")
    found = set()
    for content in (b"one", b"two"):
        (tmp_path / "a.tif.gz").write_bytes(gzip.compress(content))
        found.add(content_of(tmp_path / "loop.vrt"))
    assert len(found) == 2


def test_only_true_sidecars_count(tmp_path):
    sources = [write_roads(tmp_path / "district.gpkg"), write_roads(tmp_path / "district.shp")]
    before = [content_of(source) for source in sources]
    for suffix in ("log", "qgz", "qml", "qix", "csv"):
        (tmp_path / f"district.{suffix}").write_text("more")
    (tmp_path / "district.prj").rename(tmp_path / "district.PRJ")
    assert [content_of(source) for source in sources] == before
    (tmp_path / "district.PRJ").write_text("another")
    assert content_of(sources[0]) == before[0]
    assert content_of(sources[1]) != before[1]


def test_statistics_beside_a_raster_change_nothing_but_its_nodata_does(tmp_path):
    tile = write_tile(tmp_path / "a.tif")
    before, sidecar = content_of(tile), tmp_path / "a.tif.aux.xml"
    with rasterio.open(tile) as dataset:
        dataset.stats()
    assert "STATISTICS_MEAN" in sidecar.read_text()
    assert content_of(tile) == before
    end = "</PAMRasterBand>"
    sidecar.write_text(sidecar.read_text().replace(end, f"<NoDataValue>1</NoDataValue>{end}"))
    with rasterio.open(tile) as dataset:
        assert dataset.nodata == 1
    assert content_of(tile) != before


@pytest.mark.parametrize("budget", [0, 2**20])
def test_an_edit_that_is_still_in_a_geopackages_log_counts(tmp_path, monkeypatch, budget):
    monkeypatch.setattr(identity, "LOCAL_BYTES", budget or 1)
    path = write_roads(tmp_path / "roads.gpkg")
    with closing(sqlite3.connect(path, isolation_level=None)) as editor:
        editor.execute("PRAGMA journal_mode=WAL")
        before = content_of(path)
        editor.execute("SELECT * FROM roads").fetchall()
        assert content_of(path) == before
        editor.execute("UPDATE gpkg_contents SET description = 'edited'")
        edited = content_of(path)
    assert edited != before
    if budget:
        assert content_of(path) == edited


def test_a_remote_shapefile_counts_with_its_attributes(web, bucket):
    fs, root = fsspec.url_to_fs(bucket)
    found = []
    for name, date in (("A1", 1e9), ("A1", 2e9), ("B2", 2e9)):
        write_roads(web.folder / "roads.shp", name)
        for path in web.folder.iterdir():
            os.utime(path, (date, date))
            fs.put_file(str(path), f"{root}/{path.name}")
        urls = f"{web.url}/roads.shp?sig=1", f"{bucket}/roads.shp", web.folder / "roads.shp"
        found += {content_of(url) for url in urls}
    assert len(found) == 3
    assert found[0] == found[1] != found[2]


def test_large_files_are_not_read(web, monkeypatch):
    monkeypatch.setattr(identity, "REMOTE_BYTES", 100)
    write_tile(web.folder / "a.tif")
    before = content_of(f"{web.url}/a.tif")
    write_tile(web.folder / "a.tif", 2.0)
    assert content_of(f"{web.url}/a.tif") != before
    assert web.bytes_sent() <= 2  # a byte, to learn its size


@pytest.mark.parametrize("change", ["edit", "add", "remove"])
def test_a_change_during_a_run_is_named(tmp_path, change):
    first, second = write_tile(tmp_path / "a.tif"), tmp_path / "b.tif"
    if change != "add":
        shutil.copy(first, second)
    inputs = Inputs.of([tmp_path / "*.tif", None, "auto", (1.0, 2.0)])
    touch(tmp_path)
    inputs.require_unchanged()
    second.unlink() if change == "remove" else write_tile(second, 2.0)
    with pytest.raises(SourceChanged, match=r"b\.tif changed"):
        inputs.require_unchanged()


def test_the_tiles_in_a_bucket_are_listed_and_not_asked_for_one_by_one(bucket, web, monkeypatch):
    monkeypatch.setattr(identity, "REMOTE_BYTES", 1)
    fs, root = fsspec.url_to_fs(bucket)
    fs.pipe({f"{root}/tiles/{number}.tif": b"old" for number in range(30)})
    web.upstream, requests = os.environ["AWS_ENDPOINT_URL"], []
    web.fault = lambda method, url: requests.append(url)
    inputs = Inputs.of(f"{bucket}/tiles", Access({"endpoint_url": web.url}))
    assert 0 < len(requests) < 10
    fs.pipe(f"{root}/tiles/7.tfw", b"1 0 0 -1 0 0")
    with pytest.raises(SourceChanged, match=r"7\.tfw"):
        inputs.require_unchanged()
