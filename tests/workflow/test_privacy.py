"""No published byte holds a secret, a local path or a landslide's position."""

import base64
import io
import json
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyarrow.parquet as pq
import pytest
import rasterio
import shapely
import zarr

import lsscloud
from lsscloud.cli import main
from tests.rasters import write_raster
from tests.servers import FileServer
from tests.terrains import hills

SECRET, FOLDER = "s3cr3t", "confidential-client"
CELLS = hills(120, 140)
ROWS, COLUMNS = np.unravel_index(
    np.argsort(np.hypot(*np.gradient(CELLS)), axis=None)[-3000::50], CELLS.shape
)
CENTRES = 500_005.0 + 10 * COLUMNS, 4_999_995.0 - 10 * ROWS
#: Made-up landslides, off their cells' centres.
POINTS = gpd.GeoSeries(shapely.points(CENTRES[0] + 1.37, CENTRES[1] - 2.19), crs=32633)
DEGREES = POINTS.to_crs(4326)


def unpacked(data):
    """`data`, and all that is encoded or compressed within it."""
    yield data
    with suppress(zlib.error):
        yield from unpacked(zlib.decompress(data, wbits=47))
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        for name in archive.namelist():
            yield from unpacked(archive.read(name))
    for text in re.findall(rb"[A-Za-z0-9+/]{40,}={0,2}", data):
        with suppress(ValueError):
            yield from unpacked(base64.b64decode(text))
    for stream in re.findall(rb"stream\r?\n(.*?)endstream", data, re.S):  # of a PDF
        yield from unpacked(stream)


def contents(path):
    yield from unpacked(path.read_bytes())
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        yield str(table.schema.metadata).encode() + table.to_pandas().to_csv().encode()
        yield table.to_pandas().select_dtypes("number").to_numpy("<f8").tobytes()
    elif path.suffix == ".tif":
        with rasterio.open(path) as raster:
            yield raster.read().astype("f4").tobytes()
    elif path.name == "zarr.json" and json.loads(path.read_text())["node_type"] == "array":
        yield np.asarray(zarr.open_array(path.parent, mode="r")[...], "f4").tobytes()


def shows_landslides(data):
    """As text, as numbers in order or byte by byte, or as marked cells."""
    raw = np.frombuffer(data, np.uint8)
    whole = raw[: raw.size // 8 * 8]
    numbers = np.r_[whole.view("<u8"), whole.reshape(8, -1).T.copy().view("<u8").ravel()]
    for axes, digits in ((CENTRES, 6), ((POINTS.x, POINTS.y), 8), ((DEGREES.x, DEGREES.y), 7)):
        written = [
            [repr(float(value))[:digits].encode() in data for value in axis] for axis in axes
        ]
        stored = [np.isin(np.asarray(axis, "<f8").view("<u8"), numbers) for axis in axes]
        if axes is not CENTRES and np.mean(np.all(written, axis=0)) > 0.9:
            return True
        if np.mean(np.all(stored, axis=0)) > 0.5:
            return True
    if raw.size in (CELLS.size, 2 * CELLS.size, 4 * CELLS.size):
        cells = raw.view(f"u{raw.size // CELLS.size}").reshape(CELLS.shape)
        marks = cells[ROWS, COLUMNS]
        return len(set(marks)) == 1 and np.sum(cells == marks[0]) < 2 * ROWS.size
    return False


def leaks(folder):
    found = set()
    for path in filter(Path.is_file, folder.rglob("*")):
        for data in contents(path):
            kinds = [word for word in (SECRET, FOLDER) if word.encode() in data]
            kinds += ["positions"] if shows_landslides(data) else []
            found |= {(str(path.relative_to(folder)), kind) for kind in kinds}
    return found


@pytest.fixture
def work(tmp_path, monkeypatch):
    """A folder of inputs, which a server also hands out."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (folder := tmp_path / FOLDER).mkdir()
    for name in ("my dem.tif", "soil.tif"):
        write_raster(folder / name, CELLS)
    POINTS.to_file(folder / "landslides.gpkg")
    for name, shape in {
        "roads": shapely.LineString([(500_000, 4_999_000), (501_400, 4_999_900)]),
        "district": shapely.box(500_000, 4_998_800, 501_400, 5_000_000),
    }.items():
        gpd.GeoSeries([shape], crs=32633).to_file(folder / f"{name}.gpkg")
    with FileServer(folder) as server:
        server.signed = server.url.replace("://", f"://me%40example.org:it's{SECRET}@")
        yield server


def test_a_pipeline_with_every_product_publishes_nothing_private(work, tmp_path, capsys):
    (work.folder / "nightly.toml").write_text(
        f"""
        destination = "../maps"
        [dem]
        source = "{work.url}/my dem.tif?sig={SECRET}"
        aoi = "district.gpkg"
        [layers]
        distance_to = {{ roads = "roads.gpkg" }}
        continuous = {{ soil = "{work.signed}/soil.tif" }}
        [inventory]
        source = "landslides.gpkg"
        mapped_area = "district.gpkg"
        [[train]]
        kind = "logistic"
        variables = ["slope"]
        [map]
        model = "morphometric"
        streams = "roads.gpkg"
        [evaluate]
        seed = 1
        [terrain]
        variables = ["slope"]
        [[summarize]]
        name = "roads"
        features = "roads.gpkg"
        [export]
        [study]
        trees = 10
        experiments = ["importance", "correlation"]
        """
    )
    main(["run", str(work.folder / "nightly.toml")])
    assert SECRET not in "".join(capsys.readouterr())
    assert leaks(tmp_path / "maps") == set()
    assert sorted(path.name for path in (tmp_path / "maps").iterdir()) == [
        "collection.json",
        "runs",
    ]
    # The scan does find positions where they belong: in the model and its sample table.
    private = {
        name.partition(".")[2] for name, kind in leaks(tmp_path / "cache") if kind == "positions"
    }
    assert private == {"model", "samples.parquet"}


@pytest.mark.parametrize("shown", [False, True])
def test_a_map_of_local_files_shows_landslides_only_on_request(shown, work, tmp_path):
    options = {"inventory": work.folder / "landslides.gpkg", "model": "morphometric"}
    options |= {"show_landslides": True} if shown else {}
    lsscloud.map_susceptibility(work.folder / "my dem.tif", tmp_path / "map", **options)
    assert leaks(tmp_path / "map") == ({("report.html", "positions")} if shown else set())
