import json
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from rasterio.transform import from_origin

import lsscloud
from lsscloud.cli import COMMANDS, main
from tests.terrains import hills

HILLS = hills(300, 300)


def tiff(path, z=HILLS, crs="EPSG:32633", transform=None):
    bands = z.reshape(-1, *z.shape[-2:])
    layout = z.shape[-1], z.shape[-2], len(bands), crs, transform or from_origin(5e5, 5e6, 10, 10)
    with rasterio.open(path, "w", "GTiff", *layout, z.dtype) as file:
        file.write(bands)
    return str(path)


def truncated(path):
    tiff(path)
    path.write_bytes(path.read_bytes()[:200_000])
    return str(path)


def refused(capsys, *arguments):
    with pytest.raises(SystemExit) as exit_info:
        main([str(argument) for argument in arguments])
    printed = capsys.readouterr()
    assert exit_info.value.code > 0
    assert not printed.out
    assert "Traceback" not in printed.err
    return printed.err


BAD = {
    "no CRS": (lambda p: [tiff(p, crs=None)], "--source-crs"),
    "not covered": (lambda p: [tiff(p), "--aoi", "20,10,21,11"], "--aoi"),
    "swapped": (lambda p: [tiff(p), "--aoi", "15.1,45.2,15,45.1"], "swapped"),
    "feet": (
        lambda p: [tiff(p, crs="EPSG:2264", transform=from_origin(2e6, 7e5, 30, 30))],
        "--z-unit",
    ),
    "too high": (lambda p: [tiff(p, np.where(HILLS > 390, np.float32(32767), HILLS))], "--nodata"),
    "RGB": (lambda p: [tiff(p, np.zeros((3, 9, 9), "uint8"))], "bands"),
    "truncated": (lambda p: [truncated(p)], "dem.tif"),
    "missing": (lambda p: [p], "dem.tif"),
    "too wide": (
        lambda p: [tiff(p, crs="EPSG:4326", transform=from_origin(-150, 60, 1, 0.3))],
        "metric grid",
    ),
    "too many cells": (lambda p: [tiff(p), "--resolution", "0.001"], "--resolution"),
    "no land": (lambda p: [tiff(p, HILLS - 2000)], "no land"),
    "negative buffer": (lambda p: [tiff(p), "--stream-buffer=-1"], "stream"),
    "unknown layer": (lambda p: [tiff(p), "--layers", "slop"], "slope"),
    "unknown model": (lambda p: [tiff(p), "--model", "forest"], "forest"),
}


@pytest.mark.parametrize(("arguments", "remedy"), BAD.values(), ids=BAD)
def test_bad_input_is_refused_by_name_and_leaves_nothing(tmp_path, capsys, arguments, remedy):
    dem, *options = arguments(tmp_path / "dem.tif")
    assert remedy in refused(capsys, "map", dem, tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()


def test_other_peoples_files_are_never_overwritten(tmp_path, capsys):
    dem = tiff(tmp_path / "dem.tif")
    assert "dem.tif" in refused(capsys, "map", dem, tmp_path, "--overwrite")
    assert [path.name for path in tmp_path.iterdir()] == ["dem.tif"]


def test_a_finished_run_is_replaced_only_on_request(tmp_path, capsys):
    command = ["map", tiff(tmp_path / "dem.tif"), str(tmp_path / "out")]
    main([*command, "--layers", "slope,stream", "--min-slope", "20", "--chunk", "128"])
    assert "slope units" in capsys.readouterr().out
    assert "--overwrite" in refused(capsys, *command)
    assert "stream" in lsscloud.open_run(tmp_path / "out").cube
    main([*command, "--overwrite", "--json", "--domains", "none", "--units", "half-basins"])
    run = lsscloud.open_run(json.loads(capsys.readouterr().out)["run"])
    assert "stream" not in run.cube
    assert run.item["properties"]["lsscloud:parameters"]["units"] == "half-basins"


def test_the_demo_can_be_run_twice_and_maps_tennessee(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["demo"])
    main(["demo"])
    for folder in ("lsscloud-demo", "lsscloud-demo-2"):
        run = lsscloud.open_run(folder)
        np.testing.assert_allclose(run.item["bbox"], [-84.414, 36.446, -84.078, 36.733], atol=0.03)
        assert run.units.susceptibility_morphometric.max() > 0.9


@pytest.mark.parametrize("arguments", [["--help"], *([name, "--help"] for name in COMMANDS)])
def test_help_loads_no_scientific_library(arguments):
    code = (
        f"import sys, lsscloud.cli; lsscloud.cli.main({arguments}); print('numpy' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.startswith("Usage: lsscloud")
    assert printed.endswith("False\n")


@pytest.mark.parametrize(
    "dem",
    [
        "cop-glo30/tiles",
        "cop-glo30/fairbanks_64N.tif",
        "cop-glo30/seam_*.tif",
        "srtm-wenchuan/tiles",
        "oregon-scottsburg/original/elev_scottsburg.flt",
        "nc-eno-taudem/dem.tif",
        "swiss-vaud/dem.tif",
    ],
)
def test_real_dems_map_with_every_cell_in_a_valid_unit(data, tmp_path, dem):
    main(["map", str(data / dem), str(tmp_path / "out")])
    run = lsscloud.open_run(tmp_path / "out")
    assert run.units.is_valid.all()
    land_m2 = int(run.cube.elevation.where(run.cube.water != 1).count()) * run.grid.cell_area_m2
    assert run.units.area.sum() == pytest.approx(land_m2)
