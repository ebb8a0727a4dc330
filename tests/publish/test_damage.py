"""A published run that was damaged says so, and never reads as other values."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr

import lsscloud
from lsscloud.errors import DestinationError, SourceError
from tests.runs import GRID, landslides, layer, made_up_run, points

CHUNK = "susceptibility_morphometric/c/1/1"


@pytest.fixture
def folder(tmp_path):
    return Path(made_up_run().publish(tmp_path / "run").url)


def test_no_flipped_bit_reads_as_another_value_even_in_xarray(folder):
    path, window = folder / "susceptibility.zarr" / CHUNK, np.s_[64:128, 64:128]
    ours = lsscloud.open_run(folder).cube.susceptibility_morphometric[window]
    stock = xr.open_zarr(folder / "susceptibility.zarr").susceptibility_morphometric[window]
    sound, truth, refused = path.read_bytes(), ours.values, 0
    for bit in np.random.default_rng(0).integers(8 * len(sound), size=60).tolist():
        flipped = bytearray(sound)
        flipped[bit // 8] ^= 1 << bit % 8
        path.write_bytes(flipped)
        for cells, error in ((ours, SourceError), (stock, RuntimeError)):
            try:
                np.testing.assert_array_equal(cells.values, truth)
            except error:
                refused += 1
    assert refused > 110


def test_the_lazy_cube_names_a_missing_chunk(folder):
    (folder / "susceptibility.zarr" / CHUNK).unlink()
    with pytest.raises(SourceError, match=CHUNK):
        lsscloud.open_run(folder).cube.compute()


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 4] ^= 4
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("name", "harm", "jobs"),
    [
        ("slope_units.parquet", cut, "evaluate export"),
        ("slope_units.parquet", flip, "export"),
        ("susceptibility.zarr/zarr.json", cut, "evaluate summarize export"),
        ("susceptibility.zarr", lambda path: path.rename(f"{path}-gone"), "summarize export"),
        ("susceptibility.zarr/x/c/0", Path.unlink, "summarize"),
        (f"susceptibility.zarr/{CHUNK}", cut, "evaluate summarize export"),
    ],
)
def test_a_damaged_part_is_named_as_a_fault_of_the_source(folder, tmp_path, name, harm, jobs):
    harm(folder / name)
    calls = {
        "evaluate": lambda: lsscloud.evaluate(folder, points(*landslides())),
        "summarize": lambda: lsscloud.summarize(folder, layer([shapely.box(*GRID.bounds)])),
        "export": lambda: lsscloud.export(folder, tmp_path / "gis"),
    }
    for job in jobs.split():
        with pytest.raises(SourceError, match=f"{name.split('/')[0]}.* missing or damaged"):
            calls[job]()


def test_a_geotiff_that_the_disk_cut_short_is_not_exported(tmp_path, monkeypatch):
    copy = rasterio.shutil.copy

    def copy_onto_full_disk(source, path, **options):
        copy(source, path, **options)
        cut(path)

    monkeypatch.setattr(rasterio.shutil, "copy", copy_onto_full_disk)
    with pytest.raises(DestinationError, match="free space"):
        lsscloud.export(made_up_run(), tmp_path)
    assert not list(tmp_path.glob("*.tif"))
