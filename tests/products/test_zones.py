import geopandas as gpd
import numpy as np
import pyarrow as pa
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.features import rasterize
from scipy import ndimage

import lsscloud
from lsscloud.products import zones
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.rasters import ArrayRaster
from tests.runs import DEM
from tests.terrains import as_dem

#: The place of each class code, with not assessed between low and moderate.
SEVERITY = np.array([0, 1, 2, 4, 5, 6, 3])


def zones_of(classes, least, scores=None):
    grid = Grid.of(as_dem(np.zeros(classes.shape)))
    scores = np.zeros(classes.shape, "f4") if scores is None else scores
    rasters = ArrayRaster(classes, 0), ArrayRaster(scores, np.nan)
    table = pa.concat_tables(zones.zone_batches(grid, *rasters, least)).to_pandas()
    shapes = shapely.from_wkb(table.geometry)
    burned = np.zeros_like(classes)
    if len(table):
        rasterize(zip(shapes, table["class"], strict=True), out=burned, transform=grid.transform)
    return table, shapes, burned


@given(st.integers(0, 999), st.integers(1, 30), st.sampled_from([0.3, 0.8, 2]))
def test_zones_tile_the_land_are_large_enough_and_hide_nothing_high(seed, least, smoothing):
    rng = np.random.default_rng(seed)
    scores = ndimage.gaussian_filter(rng.random((37, 45), "f4"), smoothing)
    classes = np.digitize(scores, np.quantile(scores, [0.2, 0.5, 0.8, 0.95])).astype("u1") + 1
    classes[rng.random(classes.shape) < 0.03] = 6
    classes[ndimage.gaussian_filter(rng.random(classes.shape), 1.5) < 0.46] = 0
    table, shapes, burned = zones_of(classes, least, scores)

    assert shapely.is_valid(shapes).all()
    np.testing.assert_array_equal(burned > 0, classes > 0)
    assert shapely.area(shapes).sum() == shapely.union_all(shapes).area == 100 * (classes > 0).sum()
    np.testing.assert_array_equal(shapely.area(shapes), table.area_m2)
    kept = classes >= 4
    assert (SEVERITY[burned[kept]] >= SEVERITY[classes[kept]]).all()
    islands = np.bincount(ndimage.label(classes > 0)[0].ravel())[1:]
    assert sorted(table.area_m2[table.area_m2 < 100 * least] / 100) == sorted(
        islands[islands < least]
    )


def test_a_speck_of_very_high_ground_grows_toward_the_highest_scores():
    classes = np.ones((9, 9), "u1")
    classes[4, 4], classes[1, 1] = 5, 3
    scores = np.zeros((9, 9), "f4")
    scores[4, 5:] = 0.5
    burned = zones_of(classes, 4, scores)[2]
    assert np.argwhere(burned != 1).tolist() == [[4, 4], [4, 5], [4, 6], [4, 7]]


def test_blocks_meet_without_gaps_and_each_zone_stays_large_enough(monkeypatch):
    monkeypatch.setattr(zones, "BLOCK", 16)
    classes = np.random.default_rng(0).integers(1, 6, (33, 50)).astype("u1")
    table, shapes, _ = zones_of(classes, 5)
    assert table.area_m2.min() >= 500
    assert shapely.area(shapes).sum() == shapely.union_all(shapes).area == 100 * classes.size


def test_exported_zones_are_the_same_for_any_chunk(tmp_path):
    found = []
    for chunk in (47, 300):
        run = lsscloud.map_susceptibility(DEM, model="slope", chunk=chunk)
        lsscloud.export(run, tmp_path / f"at!{chunk}", chunk=chunk, zone_area=5000)
        path = (tmp_path / f"at!{chunk}" / "zones.gpkg").rename(tmp_path / f"{chunk}.gpkg")
        found.append(gpd.read_file(path, layer="zones"))
    assert found[0].to_wkb().equals(found[1].to_wkb())
    assert found[0].area.min() >= 5000
    assert found[0].area.sum() == pytest.approx(1e6 * run.summary["land_km2"])
