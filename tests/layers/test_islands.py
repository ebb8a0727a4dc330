"""Tiles without land are skipped, and no bit of the result shows it."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

import lsscloud
from lsscloud.tiling.grid import Grid, Tiling, Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import ArrayRaster, read_shrunk
from lsscloud.tiling.scratch import StoredScratch
from tests.terrains import as_dem, hills

SIDE, CHUNK = 300, 32
#: One island ends on a seam, and the other lies across a corner of four tiles.
ISLANDS = np.s_[32:64, 32:96], np.s_[200:250, 210:250]


def islands(rest):
    cells = np.full((SIDE, SIDE), rest, "float32")
    for island in ISLANDS:
        rows, columns = (np.sin(np.linspace(0.02, np.pi - 0.02, n)) for n in cells[island].shape)
        cells[island] = (hills(SIDE, SIDE)[island] + 50) * np.outer(rows, columns) + 0.5
    return as_dem(cells)


def features(dem, shape_of, *places):
    """A layer from coordinates in cells, as columns and rows."""
    grid = Grid.of(dem)
    shapes = [shape_of([grid.transform @ at for at in place]) for place in places]
    return gpd.GeoDataFrame(geometry=shapes, crs=grid.crs)


def assert_same_in_tiles(dem, **options):
    whole, tiled = (lsscloud.map_susceptibility(dem, chunk=c, **options) for c in (SIDE, CHUNK))
    for name, layer in whole.cube.items():
        assert layer.values.tobytes() == tiled.cube[name].values.tobytes(), name
    assert whole.units.to_wkb().equals(tiled.units.to_wkb())
    assert whole.summary == tiled.summary
    return tiled


@pytest.mark.parametrize("rest", ["nodata", "sea", "outside"])
def test_only_tiles_with_land_are_routed_and_scored(rest, monkeypatch):
    dem, options = islands({"nodata": np.nan, "sea": 0, "outside": 500}[rest]), {}
    if rest == "outside":
        corners = [[(0, 0), (60, 40), (60, 60), (0, 60)], [(220, 210), (299, 210), (299, 299)]]
        options = {"aoi": features(dem, shapely.Polygon, *corners), "margin": 60}
    put, done = StoredScratch.put, []
    monkeypatch.setattr(StoredScratch, "put", lambda *given: done.append(given[1]) or put(*given))
    assert_same_in_tiles(dem, layers="all", **options)
    for name in ("accumulate", "pretrained-score", "write-cube"):
        assert 0 < sum(key.startswith(f"done/{name}/") for key in done) < 25


def test_what_lies_in_a_skipped_tile_still_counts_for_the_land_beside_it():
    dem = islands(0)
    offshore = features(dem, shapely.LineString, [(20, 64.5), (120, 64.5)])
    rng = np.random.default_rng(0)
    slides = features(dem, shapely.Point, *rng.uniform((212, 202), (248, 248), (40, 1, 2)))
    roads = {"distance_to": {"road": offshore}, "cost_distance_to": {"road": offshore}}
    model = lsscloud.train(dem, slides, kind="logistic", variables="slope", folds=2, **roads)
    options = {"streams": offshore, "units": "half-basins", "layers": "stream", **roads}
    run = assert_same_in_tiles(dem, model=[model, "morphometric"], **options)
    assert run.cube.susceptibility_morphometric[63, 40:90].isnull().all()


@pytest.mark.parametrize("fill", [np.nan, 0])
def test_any_window_of_a_raster_with_blank_and_level_tiles_reads_true(fill):
    rng = np.random.default_rng(0)
    cells = np.kron(rng.choice([np.nan, 0, 0, 0, -0.0, 7], (5, 5)), np.ones((4, 4)))[:19, :18]
    cells[:2, :3] = rng.random((2, 3))
    work = Workspace(Tiling(Grid("", 0, 0, 1, 1, *cells.shape), 4), StoredScratch.temporary())
    raster, truth = work.ingest("cells", cells, fill, rim=1), ArrayRaster(cells, fill)
    for corner, shape in zip(
        rng.integers(-5, 20, (300, 2)), rng.integers(1, 9, (300, 2)), strict=True
    ):
        window = Window(*corner.tolist(), *shape.tolist())
        np.testing.assert_array_equal(raster.read(window), truth.read(window), strict=True)
        spread = np.broadcast_to(read_shrunk(raster, window), window.shape)
        np.testing.assert_array_equal(spread, truth.read(window))
