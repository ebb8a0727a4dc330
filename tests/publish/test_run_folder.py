"""What strangers see: a run that went from a STAC API to S3, read with stock tools."""

import json
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import fsspec
import geopandas as gpd
import jsonschema
import numpy as np
import pyarrow.parquet as pq
import pyproj
import pystac
import pytest
import rasterio
import rasterio.shutil
import referencing
import rioxarray  # noqa: F401
import xarray as xr
from PIL import Image
from pystac.validation import JsonSchemaSTACValidator

import lsscloud
from lsscloud.errors import SourceError
from lsscloud.workflow.demo import write_catalog
from tests.terrains import as_dem, hills

PROJJSON = json.loads(Path(pyproj.datadir.get_data_dir(), "projjson.schema.json").read_text())
PROJJSON_URLS = [f"https://proj.org/schemas/v0.{n}/projjson.schema.json" for n in (2, 4, 5, 7)]
NO_CODE = "+proj=tmerc +lat_0=45 +lon_0=15.5 +k=1 +x_0=500000 +y_0=5000000 +ellps=GRS80"


@pytest.fixture(scope="module", params=["EPSG:32633", NO_CODE], ids=["EPSG", "no code"])
def written(request, tmp_path_factory):
    dem = as_dem(hills(70, 290), dy=8.0).drop_vars("spatial_ref").rio.write_crs(request.param)
    folder = tmp_path_factory.mktemp("written") / "run"
    lsscloud.map_susceptibility(dem, folder, chunk=50, layers="all")
    return dem, folder


def test_a_stac_search_of_cogs_over_http_is_published_to_s3(web, stac_api, bucket, tmp_path):
    catalog, items = write_catalog(tmp_path / "tiles"), []
    for item in pystac.read_file(catalog).get_items():
        rasterio.shutil.copy(
            item.assets["data"].get_absolute_href(), web.folder / f"{item.id}.tif", driver="COG"
        )
        item.assets["data"].href = f"{web.url}/{item.id}.tif"
        items.append(item.to_dict(transform_hrefs=False) | {"links": []})
    aoi = "-84.33,36.52,-84.15,36.66"
    with stac_api(items) as api:
        command = ["map", f"{api}/collections/jacksboro", f"{bucket}/run", f"--aoi={aoi}", "--json"]
        done = subprocess.run([sys.executable, "-m", "lsscloud", *command], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()

    local = lsscloud.map_susceptibility(catalog, aoi=aoi)
    cube = xr.open_zarr(f"{bucket}/run/susceptibility.zarr")
    xr.testing.assert_equal(cube, local.cube)
    assert cube.rio.crs.to_epsg() == 32616
    with fsspec.open(f"{bucket}/run/slope_units.parquet") as file:
        assert gpd.read_parquet(file).equals(local.units)
    with fsspec.open(f"{bucket}/run/item.json") as file:
        item = pystac.Item.from_dict(json.load(file))
    assert item.properties["table:row_count"] == json.loads(done.stdout)["slope_units"]
    assert item.properties["lsscloud:dem"]["file_count"] == 4
    store, path = fsspec.url_to_fs(f"{bucket}/run", use_listings_cache=False)
    assert sorted(Path(name).name for name in store.ls(path)) == [
        "item.json",
        "quicklook.png",
        "report.html",
        "slope_units.parquet",
        "susceptibility.zarr",
    ]


@pytest.mark.filterwarnings("error:.*consolidated.*")
def test_xarray_and_rioxarray_read_the_cube_in_its_place(written):
    dem, folder = written
    cube = xr.open_zarr(folder / "susceptibility.zarr")
    np.testing.assert_array_equal(cube.elevation, dem)
    assert cube.slope_unit.dtype == "int32"
    for reader in (cube, cube.susceptibility_morphometric):
        assert reader.rio.crs == dem.rio.crs
        assert reader.rio.transform() == dem.rio.transform()


@pytest.mark.skipif(rasterio.__gdal_version__ < "3.12", reason="needs GDAL 3.12")
def test_gdal_reads_the_cube_in_its_place(written):
    dem, folder = written
    with rasterio.open(f'ZARR:"{folder}/susceptibility.zarr":/elevation') as raster:
        assert raster.crs == dem.rio.crs
        assert raster.transform == dem.rio.transform()
        assert np.isnan(raster.nodata)
        np.testing.assert_array_equal(raster.read(1), dem)


def test_geopandas_reads_units_by_box(written):
    dem, folder = written
    units = gpd.read_parquet(folder / "slope_units.parquet")
    assert units.crs.equals(dem.rio.crs.to_wkt())
    np.testing.assert_allclose(units.total_bounds, dem.rio.bounds())
    corner = (500_000, 4_999_990, 500_010, 5_000_000)
    assert 0 < len(gpd.read_parquet(folder / "slope_units.parquet", bbox=corner)) < len(units)


def test_the_geozarr_validator_passes(written):
    pytest.importorskip("geozarr_toolkit")
    command = [
        sys.executable,
        "-m",
        "geozarr_toolkit",
        "validate",
        written[1] / "susceptibility.zarr",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "spatial" in done.stdout
    assert "proj" in done.stdout


def test_the_geoparquet_schema_passes(written, data):
    schema = json.loads((data / "schemas/geoparquet-1.1.0.json").read_text())
    geo = json.loads(pq.read_schema(written[1] / "slope_units.parquet").metadata[b"geo"])
    known = [(url, referencing.Resource.from_contents(PROJJSON)) for url in PROJJSON_URLS]
    jsonschema.validate(geo, schema, registry=referencing.Registry().with_resources(known))
    assert geo["version"] == "1.1.0"


def test_the_stac_item_is_valid_and_its_assets_exist(written):
    item = pystac.Item.from_file(written[1] / "item.json")
    validator = JsonSchemaSTACValidator(allow_list=[])
    validator.schema_cache |= dict.fromkeys(PROJJSON_URLS, PROJJSON)
    for url in item.stac_extensions:
        name, release = url.split("/")[-3:-1]
        bundled = files("pystac.extensions") / "json-schema" / name / f"{release}.json"
        validator.schema_cache[url] = json.loads(bundled.read_text())
    assert len(item.validate(validator)) == 1 + len(item.stac_extensions)
    assert all(Path(asset.get_absolute_href()).exists() for asset in item.assets.values())
    assert 14.9 < item.bbox[0] < item.bbox[2] < 15.6


def test_the_quicklook_is_a_coloured_map(written):
    pixels = np.asarray(Image.open(written[1] / "quicklook.png"), int)
    assert pixels.shape[1] > 1000
    assert (pixels[..., 0] - pixels[..., 2] > 60).mean() > 0.1


def test_a_lost_chunk_of_a_finished_cube_is_an_error(written, tmp_path):
    run = lsscloud.open_run(written[1]).publish(tmp_path / "copy")
    (tmp_path / "copy/susceptibility.zarr/elevation/c/1/1").unlink()
    with pytest.raises(SourceError, match="elevation/c/1/1"):
        run.overview()
