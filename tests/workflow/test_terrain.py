"""`terrain_variables` as a lazy call, and `lsscloud terrain`."""

import json

import dask
import numpy as np
import pytest
import rioxarray  # noqa: F401
import xarray as xr
from distributed import Client

from lsscloud import terrain_variables
from lsscloud.cli import main
from lsscloud.storage.folders import Folder
from lsscloud.terrain import blocks
from lsscloud.terrain.table import DEFINITIONS
from lsscloud.workflow.terrain import write_terrain
from tests.terrains import as_dem, hills

DEM = as_dem(hills(50, 60))
EVERY_LAYER = {
    "distance_to": {"peaks": DEM > 380},
    "cost_distance_to": {"peaks": DEM > 380},
    "categories": {"belt": DEM // 100},
}


@pytest.fixture
def dem_file(tmp_path):
    DEM.rio.to_raster(tmp_path / "dem.tif")
    return str(tmp_path / "dem.tif")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_building_window_variables_computes_nothing(dem_file):
    def refuse(*_, **__):
        raise AssertionError("something was computed")

    with dask.config.set(scheduler=refuse):
        for dem in (DEM, DEM.chunk(16), dem_file):
            terrain = terrain_variables(dem, ["maxwell", "woodard", "relief"], chunk=20)
    assert terrain.chunksizes == {"y": (20, 20, 10), "x": (20, 20, 20)}
    assert terrain.rio.crs == DEM.rio.crs
    assert terrain.roughness_r7.units == "m2"
    assert terrain.roughness_r7.long_name == "variance of elevation (radius 7 cells)"


def test_picking_one_variable_from_a_set_leaves_other_windows_alone(monkeypatch):
    reaches, fit = [], blocks.window_curvatures
    monkeypatch.setattr(blocks, "window_curvatures", lambda *a: reaches.append(a[1]) or fit(*a))
    terrain = terrain_variables(DEM, "maxwell")
    terrain[["slope", "roughness_r21", "plan_curvature_r7"]].compute()
    assert set(reaches) == {7}


def test_worker_processes_give_the_same_bits_as_threads():
    expected = terrain_variables(DEM, ["default", "maxwell"], **EVERY_LAYER).compute()
    with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None):
        found = terrain_variables(DEM, ["default", "maxwell"], chunk=32, **EVERY_LAYER).compute()
    xr.testing.assert_identical(found, expected)


@pytest.mark.parametrize("remote", [False, True])
def test_the_store_holds_what_the_function_gives(tmp_path, remote, request):
    url = f"{request.getfixturevalue('bucket') if remote else tmp_path}/t.zarr"
    write_terrain(DEM, url, variables="aspect")
    write_terrain(DEM, url, overwrite=True, chunk=32, **EVERY_LAYER)
    stored, expected = xr.open_zarr(url), terrain_variables(DEM, **EVERY_LAYER)
    xr.testing.assert_equal(stored, expected)
    assert stored.rio.transform() == DEM.rio.transform()
    assert stored.belt.categories == expected.belt.categories
    assert Folder(url).names() == {*expected.variables, "zarr.json"}


def test_the_command_replaces_its_own_store_only_when_told(dem_file, tmp_path, capsys):
    out = tmp_path / "t.zarr"
    command = ["terrain", dem_file, str(out), "--variables", "slope,roughness", "--json"]
    main([*command, "--radii", "3,30m", "--continuous", f"copy={dem_file}"])
    names = ["slope", "roughness_r3", "roughness_r30m", "copy"]
    assert json.loads(capsys.readouterr().out)["variables"] == names
    before = contents(out)
    for more in ([], ["--overwrite", "--categories", f"a={dem_file}"]):
        with pytest.raises(SystemExit):
            main([*command, *more])
        assert contents(out) == before
    assert "--overwrite" in capsys.readouterr().err
    main([*command, "--radii", "2", "--overwrite"])
    assert set(xr.open_zarr(out)) == {"slope", "roughness_r2"}
    assert not (out / "copy").exists()


@pytest.mark.parametrize("theirs", ["notes", "store"])
def test_other_peoples_files_are_never_overwritten(dem_file, tmp_path, capsys, theirs):
    out = tmp_path / "t.zarr"
    if theirs == "store":
        DEM.to_zarr(out, consolidated=False)
    else:
        write_terrain(DEM, out, variables="slope")
        (out / "notes.txt").write_text("mine")
    before = contents(out)
    with pytest.raises(SystemExit):
        main(["terrain", dem_file, str(out), "--overwrite"])
    assert "never overwritten" in capsys.readouterr().err
    assert contents(out) == before


def test_a_swap_that_breaks_off_cannot_be_opened_and_is_mended_by_running_again(
    tmp_path, monkeypatch
):
    out, copy_to = tmp_path / "t.zarr", Folder.copy_to

    def partly(self, target, names, link):
        copy_to(self, target, sorted(names)[:2], link)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "copy_to", partly)
        with pytest.raises(KeyboardInterrupt):
            write_terrain(DEM, out, variables="aspect")
    with pytest.raises(FileNotFoundError):
        xr.open_zarr(out)
    write_terrain(DEM, out, variables="slope")
    assert np.isfinite(xr.open_zarr(out).slope).all()
    assert not (out / "aspect").exists()


def test_help_names_every_variable(capsys):
    main(["terrain", "--help"])
    assert set(DEFINITIONS) <= set(
        capsys.readouterr().out.replace(",", " ").replace(".", " ").split()
    )
