import itertools
import json
import logging
import subprocess
import sys

import fsspec
import numpy as np
import pyproj
import pystac
import pytest
import rasterio
import s3fs
from distributed import Client
from urllib3 import Retry

from lsscloud import catalogs, open_dem, route_flow
from lsscloud.dem.catalogs import Catalog
from lsscloud.dem.stac import resolve
from lsscloud.errors import InputError, SourceError
from tests.rasters import SECOND, four_tiles, stac_item, write_collection, write_raster
from tests.terrains import as_dem, hills

AOI = 9.97, 45.97, 10.03, 46.03


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(Retry, "get_backoff_time", lambda self: 0.001)


@pytest.fixture
def served(web):
    """The URL of a static collection of four COGs, and the cells that they give from disk."""
    _, paths = four_tiles(web.folder)
    providers = [{"name": "A made-up survey"}]
    path = write_collection(
        web.folder, list(map(stac_item, paths)), license="CC0-1.0", providers=providers
    )
    return f"{web.url}/collection.json", open_dem(path, aoi=AOI).values


def test_a_static_collection_gives_its_tiles_and_terms(served):
    url, expected = served
    dem = open_dem(url, aoi=AOI, chunk=90)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(dem, expected)
    provenance = json.loads(dem.provenance)
    assert (provenance["license"], provenance["credit"]) == ("CC0-1.0", "A made-up survey")
    assert provenance["file_count"] == 4


def test_an_api_is_searched_page_by_page(web, stac_api, monkeypatch):
    monkeypatch.setattr("lsscloud.dem.stac._PAGE", 3)
    waves, paths = four_tiles(web.folder, 180, -17)
    elsewhere = stac_item(waves.write_tile(web.folder / "far.tif", 170, -17), f"{web.url}/gone.tif")
    with stac_api(
        [elsewhere, *(stac_item(path, f"{web.url}/{path.name}") for path in paths)]
    ) as api:
        dem = open_dem(f"{api}/collections/made-up-dem", aoi=(179.97, -17.03, -179.97, -16.97))
        with pytest.raises(InputError, match="No tile"):
            open_dem(f"{api}/collections/made-up-dem", aoi=AOI)
        with pytest.raises(InputError, match="one collection"):
            open_dem(api, aoi=AOI)
        with pytest.raises(SourceError, match=r"gone\.tif does not exist"):
            open_dem(f"{api}/collections/made-up-dem")
    assert waves.slope_error(dem).max() < 0.25


def test_headers_count_over_false_catalog_metadata(tmp_path):
    _, paths = four_tiles(tmp_path)
    false = {"proj:epsg": 32601, "proj:transform": [1e-5, 0, 0, 0, -1e-5, 0], "proj:shape": [1, 1]}
    items = [stac_item(path, str(path), **false) for path in paths]
    expected = open_dem(paths)
    assert open_dem(items).equals(expected)
    assert open_dem(pystac.ItemCollection(items)).equals(expected)


def test_a_catalog_supplies_what_a_header_lacks(tmp_path):
    item = stac_item(write_raster(tmp_path / "dem.tif", np.int16([[10, 20], [30, 7]])))
    write_raster(tmp_path / "dem.tif", np.int16([[10, 20], [30, 7]]), crs=None)
    item["properties"]["proj:code"] = "EPSG:32633"
    item["assets"]["data"]["bands"] = [{"nodata": 7, "raster:scale": 0.5, "raster:offset": 100}]
    np.testing.assert_array_equal(
        open_dem(write_collection(tmp_path, [item])), [[105, 110], [115, np.nan]]
    )


def test_the_finest_and_latest_tile_wins_and_the_others_fill_its_voids(tmp_path):
    def item(name, cells, size, date):
        transform = rasterio.Affine(size, 0, 500_000, 0, -size, 5_000_000)
        return stac_item(
            write_raster(tmp_path / f"{name}.tif", cells, transform), date=date, gsd=size
        )

    latest, earlier = np.full((2, 30, 30), [[[3.0]], [[2.0]]])
    latest[:, 10:], earlier[:, 20:] = np.nan, np.nan
    items = [
        item("a-coarse", np.ones((10, 10)), 30, "2024-01-01"),
        item("b-earlier", earlier, 10, "2015-01-01"),
        item("c-latest", latest, 10, "2020-01-01"),
    ]
    write_collection(tmp_path, items)
    np.testing.assert_array_equal(open_dem(tmp_path), np.tile(np.repeat([3, 2, 1], 10), (30, 1)))
    (tmp_path / "coarse.toml").write_text('url = "collection.json"\nresolution = 30')
    np.testing.assert_array_equal(open_dem(tmp_path / "coarse.toml"), np.ones((10, 10)))


def test_ground_without_a_tile_is_unknown_and_said_to_be(tmp_path, caplog):
    _, paths = four_tiles(tmp_path)
    dem = open_dem(write_collection(tmp_path, list(map(stac_item, paths[1:]))), aoi=AOI, margin=0)
    assert float(dem.isnull().mean()) == pytest.approx(0.25, abs=0.01)
    assert "no tiles for about 25%" in caplog.text


@pytest.mark.parametrize("fault", [429, 503, "drop", "cut"])
def test_passing_faults_change_no_bit(served, web, fault):
    url, expected = served
    counts = {}

    def every_other(method, url):
        return fault if next(counts.setdefault(url, itertools.count())) % 3 < 1 else None

    web.fault = every_other
    np.testing.assert_array_equal(open_dem(url, aoi=AOI, chunk=150), expected)


@pytest.mark.parametrize("fault", [404, 403, 503, "cut"])
def test_a_tile_that_stays_unreadable_is_an_error(served, web, fault):
    dem = open_dem(served[0], aoi=AOI)
    web.fault = lambda method, url: fault if "tile-01" in url else None
    with pytest.raises(SourceError, match=r"tile-01\.tif"):
        dem.compute()
    web.fault = lambda method, url: None
    np.testing.assert_array_equal(dem, served[1])


def test_a_token_that_expires_is_renewed_and_never_shown(
    served, web, tmp_path, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    tokens = (f"sig=secret{number}" for number in itertools.count())

    def renew():
        token = next(tokens)
        (web.folder / "token").write_text(json.dumps({"token": token}))
        web.fault = lambda method, url: 403 if ".tif" in url and not url.endswith(token) else None

    (tmp_path / "signed.toml").write_text(f'url = "{served[0]}"\ntoken_url = "{web.url}/token"')
    monkeypatch.setenv("LSSCLOUD_CATALOGS", str(tmp_path))
    renew()
    dem, doomed = open_dem("signed", aoi=AOI), open_dem("signed", aoi=AOI)
    renew()
    np.testing.assert_array_equal(dem, served[1])
    web.fault = lambda method, url: 403 if ".tif" in url else None
    with pytest.raises(SourceError, match="refused") as failure:
        doomed.compute()
    assert "secret" not in f"{caplog.text} {failure.getrepr(style='native')} {dem.attrs}"


@pytest.mark.parametrize(
    "profile",
    [
        {"compress": "deflate"},
        {"tiled": True, "bigtiff": "yes"},
        {"driver": "COG", "compress": "lerc", "blocksize": 128},
        {"blockysize": 300, "endianness": "big"},
    ],
)
def test_any_tiff_layout_reads_the_same_from_afar(web, profile):
    cells = hills(300, 600)
    path = write_raster(web.folder / "a dem.tif", cells, **profile)
    if "driver" not in profile:
        with rasterio.open(path, "r+") as file:  # which moves the directory to the file's end
            file.write_mask(cells > 150)
            file.update_tags(note="edited" * 3000)
        cells[cells <= 150] = np.nan
    np.testing.assert_array_equal(open_dem(f"{web.url}/a dem.tif?sig=x", chunk=170), cells)


def test_a_server_without_ranges_and_a_format_with_sidecars_still_read(web):
    cells, web.honours_ranges = hills(100, 100), False
    for name, driver in (("dem.tif", "GTiff"), ("dem.flt", "EHdr")):
        write_raster(web.folder / name, cells, driver=driver)
        np.testing.assert_array_equal(open_dem(f"{web.url}/{name}", chunk=40), cells)


def test_a_remote_truncated_file_is_refused_on_opening(web):
    path = write_raster(web.folder / "dem.tif", hills(300, 300), driver="COG")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(SourceError, match="truncated"):
        open_dem(f"{web.url}/dem.tif")


def test_each_byte_is_fetched_once(web):
    _, paths = four_tiles(web.folder, span=0.2, blocksize=256, overviews="NONE")
    write_collection(web.folder, list(map(stac_item, paths)))
    dem = open_dem(f"{web.url}/collection.json", chunk=256)
    dem.compute(scheduler="sync")
    assert web.bytes_sent() < 1.05 * sum(path.stat().st_size for path in paths)

    web.requests.clear()
    corner = open_dem(f"{web.url}/collection.json", aoi=(9.82, 46.17, 9.83, 46.18), margin=0)
    corner.compute()
    assert web.bytes_sent() == pytest.approx(
        json.loads(corner.provenance)["bytes_to_read"], rel=0.3
    )
    assert web.bytes_sent() < paths[0].stat().st_size / 5


def test_workers_fetch_each_byte_once_however_the_tiles_fall_to_them(web):
    _, paths = four_tiles(web.folder, span=0.4, blocksize=512, overviews="NONE")
    write_collection(web.folder, list(map(stac_item, paths)))
    with Client(n_workers=3, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        flow = route_flow(f"{web.url}/collection.json", chunk=300, water="none").compute()
    assert web.bytes_sent() < 1.05 * sum(path.stat().st_size for path in paths)
    assert flow.equals(route_flow(paths, water="none"))


def test_a_source_too_wide_to_keep_a_row_of_is_fetched_little_more_than_once(web):
    cells = np.tile(hills(600, 500), 50)
    path = write_raster(web.folder / "wide.tif", cells, tiled=True, compress="deflate", zlevel=1)
    np.testing.assert_array_equal(open_dem(f"{web.url}/wide.tif", chunk=300), cells)
    assert web.bytes_sent() < 1.05 * path.stat().st_size


def test_a_zarr_store_is_read_from_a_bucket_or_the_web(web, bucket):
    dem = as_dem(hills(30, 30))
    dem.to_zarr(f"{bucket}/dem.zarr", consolidated=False)
    dem.to_zarr(web.folder / "dem.zarr", zarr_format=2)
    assert open_dem(f"{bucket}/dem.zarr").equals(dem)
    assert open_dem(f"{web.url}/dem.zarr").equals(dem)


def test_json_that_is_not_stac_is_refused(tmp_path):
    (tmp_path / "area.geojson").write_text('{"features": [{"type": "Feature"}]}')
    with pytest.raises(InputError, match="not a STAC"):
        open_dem(tmp_path / "area.geojson")


def test_a_public_bucket_is_read_whatever_keys_are_at_hand(strict_bucket, tmp_path, monkeypatch):
    _, paths = four_tiles(tmp_path, south_dx=2 * SECOND)
    fsspec.filesystem("s3").mkdir("public")
    fsspec.filesystem("s3").put([str(path) for path in paths], "public/dem/")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "for-another-store")
    s3fs.S3FileSystem.clear_instance_cache()
    for source in ("s3://public/dem", "s3://public/dem/tile-*.tif"):
        assert open_dem(source).equals(open_dem(paths))


@pytest.mark.parametrize(
    ("item", "name", "ending", "epsg"),
    [
        ("earthsearch-cop-dem-glo-30-1", "cop-dem-glo-30", "N37_00_W123_00_DEM.tif", 4326),
        ("pc-3dep-lidar-dtm-1", "3dep-lidar-dtm", "dtm-2m-0-7.tif", 26911),
        ("pc-3dep-seamless-1", "3dep-seamless", "USGS_13_n34w116.tif", 4269),
        ("pc-alos-dem-1", "alos-dem", "S084W180_DSM.tif", 4326),
        ("pc-cop-dem-glo-30-1", "pc-cop-dem-glo-30", "S90_00_W180_00_DEM.tif", 4326),
        ("pc-cop-dem-glo-30-2", "pc-cop-dem-glo-30", "S90_00_W179_00_DEM.tif", 4326),
        ("pc-cop-dem-glo-90-1", "pc-cop-dem-glo-90", "S90_00_W180_00_DEM.tif", 4326),
        ("pc-nasadem-1", "nasadem", "s56w072.tif", 4326),
        ("stactools-cop-dem-glo-30-1", "cop-dem-glo-30", "N53_00_W115_00_DEM.tif", 4326),
        ("stactools-usgs-3dep-1-1", "3dep-seamless-30", "USGS_1_n41w106.tif", 4269),
    ],
)
def test_real_items_resolve_to_their_elevation_and_crs(item, name, ending, epsg, data):
    path = data / "stac-items" / f"{item}.json"
    for catalog in (catalogs()[name], Catalog(url="")):
        entry = resolve(json.loads(path.read_text()), str(path), catalog)
        assert entry.url.endswith(ending)
        assert pyproj.CRS(entry.crs).to_2d().to_epsg() == epsg


def test_the_command_lists_every_catalog_with_its_terms():
    command = [sys.executable, "-m", "lsscloud", "catalogs", "--json"]
    listed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert {"cop-dem-glo-30", "mrdem-30", "nz-elevation", "swissalti3d"} < set(listed)
    assert all(catalog["license"] and catalog["credit"] for catalog in listed.values())
