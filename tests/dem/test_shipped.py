"""DEMs as agencies ship them: masked, in feet, on turned axes, packed, and in NetCDF."""

import gzip
import json
import shutil
import tarfile
import zipfile

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
import xarray as xr
from affine import Affine
from rasterio.enums import ColorInterp

from lsscloud import open_dem
from lsscloud.dem.aligned import is_raster
from lsscloud.errors import InputError, SourceError
from tests.rasters import write_raster
from tests.terrains import hills

CELLS = hills(40, 60).round()
KEPT = np.hypot(*np.ogrid[-20:20, -30:30]) < 18
CLIPPED = np.where(KEPT, CELLS, np.nan)
OLD_PRJ = "Projection UTM\nZone 33\nDatum WGS84\nZunits {}\nUnits METERS\nParameters\n"
FEET_WKT = pyproj.CRS("EPSG:32633+8228").to_wkt("WKT1_ESRI")


@pytest.fixture(params=["disk", "web"])
def address(request, web):
    """The folder to write in is `web.folder`, and this is how to reach it."""
    return web.url if request.param == "web" else str(web.folder)


@pytest.mark.parametrize("dtype", ["float32", "int16", "uint16"])
def test_an_alpha_band_masks_cells_of_any_type(dtype, web, address):
    bands = np.array([CELLS * KEPT, 255 * KEPT], dtype)
    kinds = {"colorinterp": [ColorInterp.gray, ColorInterp.alpha]}
    write_raster(web.folder / "dem.tif", bands, attributes=kinds, alpha="YES", nodata=9999)
    np.testing.assert_array_equal(open_dem(f"{address}/dem.tif"), CLIPPED)


@pytest.mark.parametrize("flags", ["2", "0"], ids=["of the dataset", "of the band"])
def test_a_mask_beside_the_file_counts(flags, web, address):
    write_raster(web.folder / "dem.tif", CELLS * KEPT)
    mask = write_raster(web.folder / "dem.tif.msk", np.uint8(255 * KEPT))
    with rasterio.open(mask, "r+") as file:
        file.update_tags(INTERNAL_MASK_FLAGS_1=flags)
    np.testing.assert_array_equal(open_dem(f"{address}/dem.tif"), CLIPPED)


@pytest.mark.parametrize(
    ("name", "driver", "sidecar", "text"),
    [
        ("dem.asc", "AAIGrid", "dem.prj", OLD_PRJ.format("FEET")),
        ("dem.flt", "EHdr", "dem.prj", OLD_PRJ.format("feet").replace("\n", "\r\n")),
        ("dem.asc", "AAIGrid", "dem.prj", FEET_WKT),
        ("dem.tif", "GTiff", "dem.prj", FEET_WKT),
        (
            "dem.tif",
            "GTiff",
            "dem.tif.aux.xml",
            '<PAMDataset><SRS>EPSG:32633</SRS><PAMRasterBand band="1">'
            "<UnitType>ft</UnitType></PAMRasterBand></PAMDataset>",
        ),
    ],
    ids=["old prj", "old prj of Windows", "compound prj", "prj of a tiff", "aux.xml"],
)
def test_feet_that_a_sidecar_states_become_metres(name, driver, sidecar, text, web, address):
    write_raster(web.folder / name, CELLS / 0.3048, crs=None, driver=driver)
    (web.folder / sidecar).write_text(text)
    np.testing.assert_allclose(open_dem(f"{address}/{name}"), CELLS, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "driver", "sidecar", "text"),
    [
        ("dem.tif", "GTiff", "dem.prj", OLD_PRJ.format("FEET")),
        ("dem.bil", "EHdr", "dem.hdr", "ZUNITS FEET\n"),
        ("dem.dat", "ENVI", "dem.hdr", "z units = feet\n"),
        ("dem.grd", "AAIGrid", "dem.prj", OLD_PRJ.format("FEET")),
    ],
)
def test_feet_count_beside_a_file_with_a_crs_and_in_its_vrt(name, driver, sidecar, text, tmp_path):
    path = write_raster(tmp_path / name, CELLS / 0.3048, driver=driver)
    with open(tmp_path / sidecar, "w" if sidecar.endswith("prj") else "a") as file:
        file.write(text)
    rasterio.shutil.copy(path, vrt := tmp_path / "all.vrt", driver="VRT")
    for source in (path, vrt):
        np.testing.assert_allclose(open_dem(source), CELLS, rtol=1e-6)

    # A VRT that converts to metres by itself must not be converted again.
    scaled = vrt.read_text().replace("</SimpleSource>", "<ScaleRatio>0.3048</ScaleRatio></>")
    vrt.write_text(
        scaled.replace("<SimpleSource", "<ComplexSource").replace("</>", "</ComplexSource>")
    )
    np.testing.assert_allclose(open_dem(vrt), CELLS, rtol=1e-6)


def test_a_tag_may_state_the_unit(tmp_path):
    with rasterio.open(path := write_raster(tmp_path / "dem.tif", CELLS / 0.3048), "r+") as file:
        file.update_tags(1, VERTICAL_UNITS="feet")
    np.testing.assert_allclose(open_dem(path), CELLS, rtol=1e-6)


def test_a_world_file_places_a_tiff(web, address):
    path = write_raster(web.folder / "dem.tif", CELLS, profile="BASELINE", tfw="YES")
    path.with_suffix(".tif.aux.xml").unlink()
    dem = open_dem(f"{address}/dem.tif", source_crs=32633)
    assert (dem.x[0], dem.y[0]) == (500_005, 4_999_995)


def test_an_old_prj_may_state_no_unit_or_one_that_is_unclear(tmp_path):
    path = write_raster(tmp_path / "dem.asc", CELLS, crs=None, driver="AAIGrid")
    path.with_suffix(".prj").write_text(OLD_PRJ.format("NO"))
    np.testing.assert_array_equal(open_dem(path), CELLS)
    path.with_suffix(".prj").write_text(OLD_PRJ.format("3.2808"))
    with pytest.raises(InputError, match="--z-unit"):
        open_dem(path)


def falling_north(path, code, longitude, latitude):
    """A plane that falls 0.3 to the north and 0.1 to the east."""
    x, y = pyproj.Transformer.from_crs(4326, code, always_xy=True).transform(longitude, latitude)
    transform = Affine(25, 0, round(x) - 750, 0, -25, round(y) + 750)
    local = f"+proj=aeqd +lon_0={longitude} +lat_0={latitude} +datum=WGS84"
    to_local = pyproj.Transformer.from_crs(code, local, always_xy=True)
    east, north = to_local.transform(*transform @ np.meshgrid(*[np.arange(60) + 0.5] * 2))
    return write_raster(path, 900 - 0.3 * north - 0.1 * east, transform, f"EPSG:{code}")


@pytest.mark.parametrize(
    "place",
    [
        (2053, 29.3, -29.5),  # west and south
        (5513, 18.3, 49.5),  # south and west, which is a mirror image
        (3413, 20.0, 69.0),
        (3031, 163.0, -77.5),
        (3031, 170.0, -84.0),
        (3979, -123.0, 50.0),
    ],
    ids=str,
)
def test_north_is_up_and_east_is_right_whatever_the_axes(place, tmp_path):
    dem = open_dem(falling_north(tmp_path / "dem.tif", *place))
    southward, eastward = (np.nanmedian(each) for each in np.gradient(dem.values, 25))
    assert np.degrees(np.arctan2(-eastward, southward)) == pytest.approx(18.4, abs=3.5)
    assert np.hypot(southward, eastward) == pytest.approx(0.316, abs=0.002)
    assert int(dem.count()) == pytest.approx(3600, rel=0.06)


def test_a_national_grid_keeps_its_cells_and_a_chosen_one_must_point_north(tmp_path):
    path = falling_north(tmp_path / "dem.tif", 5514, 13.0, 50.0)
    assert json.loads(open_dem(path).provenance)["resampling"] == "none"
    with pytest.raises(InputError, match="east and north"):
        open_dem(path, crs=5513)
    chosen = open_dem(falling_north(tmp_path / "dem.tif", 3979, -123.0, 50.0), crs=3979)
    assert open_dem(chosen.compute()).equals(chosen)


def halves(folder, suffix, driver):
    """The two halves of `CELLS`, each with its sidecars."""
    for name, left in (("west", 0), ("east", 30)):
        transform = Affine(10, 0, 500_000 + 10 * left, 0, -10, 5_000_000)
        write_raster(folder / f"{name}{suffix}", CELLS[:, left:][:, :30], transform, driver=driver)
    return sorted(folder.iterdir())


@pytest.mark.parametrize("format", ["zip", "gztar"])
def test_an_archive_of_tiles_reads_as_its_folder(format, tmp_path, web, address):
    halves(tmp_path / "in" / "grids", ".asc", "AAIGrid")
    made = shutil.make_archive(web.folder / "dem", format, tmp_path / "in")
    np.testing.assert_array_equal(open_dem(f"{address}/{made.rpartition('/')[2]}"), CELLS)


@pytest.mark.parametrize("name", ["tiles", "new! [v2] {a}#1"])
@pytest.mark.parametrize("packing", ["zip", "gz", "xyz"])
def test_a_folder_or_pattern_of_packed_tiles_reads(packing, name, tmp_path):
    folder = tmp_path / name
    folder.mkdir()
    for path in halves(
        tmp_path / "in", *((".xyz", "XYZ") if packing == "xyz" else (".tif", "GTiff"))
    ):
        if packing == "zip":
            with zipfile.ZipFile(folder / f"{path.stem}.zip", "w", zipfile.ZIP_DEFLATED) as file:
                file.write(path, path.name)
        elif packing == "gz":
            (folder / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        else:
            shutil.copy(path, folder)
    before = sorted(folder.iterdir())
    for source in (folder, folder / f"*.{packing}"):
        np.testing.assert_array_equal(open_dem(source, source_crs=32633), CELLS)
    assert sorted(folder.iterdir()) == before


def test_an_srtm_tile_reads_zipped_or_gzipped(web, address):
    tile = np.resize(CELLS, (1201, 1201)).astype(">i2").tobytes()
    (web.folder / "N46E008.hgt").write_bytes(tile)
    (web.folder / "N46E008.hgt.gz").write_bytes(gzip.compress(tile, 1))
    with zipfile.ZipFile(web.folder / "N46E008.SRTMGL3.hgt.zip", "w") as file:
        file.writestr("N46E008.hgt", tile)
    aoi = 8.48, 46.48, 8.52, 46.52
    plain = open_dem(web.folder / "N46E008.hgt", aoi=aoi)
    for name in ("N46E008.hgt.gz", "N46E008.SRTMGL3.hgt.zip"):
        assert open_dem(f"{address}/{name}", aoi=aoi).equals(plain)


def test_an_archive_of_several_layers_needs_a_choice_and_keeps_its_units(tmp_path):
    for name in ("a_dem", "a_num"):
        write_raster(tmp_path / "in" / f"{name}.asc", CELLS / 0.3048, crs=None, driver="AAIGrid")
        (tmp_path / "in" / f"{name}.prj").write_text(OLD_PRJ.format("FEET"))
    path = shutil.make_archive(tmp_path / "a", "zip", tmp_path / "in")
    with pytest.raises(InputError, match=r"same ground.*--asset"):
        open_dem(path)
    np.testing.assert_allclose(open_dem(path, asset="*_dem.asc"), CELLS, rtol=1e-6)
    assert is_raster(path)


@pytest.mark.parametrize("name", ["dem.zip", "dem.tar.gz", "dem.tif.gz"])
def test_an_archive_that_was_cut_short_is_an_error(name, tmp_path):
    path, packed = write_raster(tmp_path / "dem.tif", hills(200, 200)), tmp_path / name
    if name == "dem.zip":
        shutil.make_archive(tmp_path / "dem", "zip", tmp_path, "dem.tif")
    elif name == "dem.tar.gz":
        with tarfile.open(packed, "w:gz") as file:
            file.add(path, "dem.tif")
    else:
        packed.write_bytes(gzip.compress(path.read_bytes()))
    packed.write_bytes(packed.read_bytes()[:-5000])
    with pytest.raises(SourceError, match="truncated"):
        open_dem(packed).compute()


def test_a_netcdf_variable_is_chosen_as_that_of_a_zarr_store(web, address):
    axes = {
        "lat": ("lat", 46 + np.arange(40) / 1024, {"units": "degrees_north"}),
        "lon": ("lon", 8 + np.arange(60) / 1024, {"units": "degrees_east"}),
    }
    layers = {"count": CELLS * 0, "elevation": CELLS, "bed": CELLS - 9}
    data = xr.Dataset({name: (("lat", "lon"), cells) for name, cells in layers.items()}, axes)
    data.to_netcdf(web.folder / "dem.nc", engine="scipy")
    for asset in (None, "bed"):
        expected = open_dem(data, source_crs=4326, asset=asset)
        assert open_dem(f"{address}/dem.nc", source_crs=4326, asset=asset).equals(expected)
    with pytest.raises(InputError, match="Did you mean bed"):
        open_dem(f"{address}/dem.nc", source_crs=4326, asset="bedd")
    data.transpose().to_netcdf(web.folder / "turned.nc", engine="scipy")
    with pytest.raises(InputError, match="stores lon as its rows"):
        open_dem(f"{address}/turned.nc", source_crs=4326)


def test_settings_that_another_library_left_change_nothing(tmp_path):
    grid = write_raster(tmp_path / "grid.bil", CELLS, driver="EHdr")
    points = write_raster(tmp_path / "points.tif", CELLS * KEPT)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(points, "r+") as file:
        file.update_tags(AREA_OR_POINT="Point")
        file.write_mask(KEPT)
    expected = [open_dem(path).compute() for path in (grid, points)]
    left = {
        "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
        "GDAL_PAM_ENABLED": "NO",
        "GTIFF_POINT_GEO_IGNORE": "YES",
    }
    with rasterio.Env(**left):
        for path, before in zip((grid, points), expected, strict=True):
            assert open_dem(path).equals(before)
    np.testing.assert_array_equal(expected[1], CLIPPED)


def test_a_remote_vrt_reads_its_members_with_its_signature(web):
    halves(web.folder / "tiles", ".tif", "GTiff")
    sources = "".join(
        f'<SimpleSource><SourceFilename relativeToVRT="1">tiles/{name}.tif</SourceFilename>'
        '<SrcRect xOff="0" yOff="0" xSize="30" ySize="40"/>'
        f'<DstRect xOff="{left}" yOff="0" xSize="30" ySize="40"/></SimpleSource>'
        for name, left in (("west", 0), ("east", 30))
    )
    (web.folder / "dem.vrt").write_text(
        '<VRTDataset rasterXSize="60" rasterYSize="40"><SRS>EPSG:32633</SRS>'
        "<GeoTransform>500000,10,0,5000000,0,-10</GeoTransform>"
        f'<VRTRasterBand dataType="Float32">{sources}</VRTRasterBand></VRTDataset>'
    )
    web.fault = lambda method, url: None if url.endswith("?sig=1") else 403
    np.testing.assert_array_equal(open_dem(f"{web.url}/dem.vrt?sig=1"), CELLS)
    (web.folder / "tiles" / "east.tif").unlink()
    for source in (f"{web.url}/dem.vrt?sig=1", web.folder / "dem.vrt"):
        with pytest.raises(SourceError, match=r"east\.tif"):
            open_dem(source).compute()
