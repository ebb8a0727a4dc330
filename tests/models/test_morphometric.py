import logging

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.features import rasterize
from scipy.ndimage import distance_transform_edt

import lsscloud
from lsscloud.kernels.buffer import buffer, half_widths
from lsscloud.tiling.grid import Grid
from tests.terrains import as_dem, hills

SCORE = "susceptibility_morphometric"


def mapped(dem, **options):
    run = lsscloud.map_susceptibility(dem, layers="all", **options)
    return run, {name: layer.values for name, layer in run.cube.items()}


def dominance(area, slope):
    """The share of cells at or below each in both variables, by counting."""
    shares = np.empty(area.size)
    for value in np.unique(area):
        below = np.sort(slope[area <= value])
        shares[area == value] = np.searchsorted(below, slope[area == value], "right") / area.size
    return shares


def brute_force(run, cube, levels, weights="area", buffer_m=60.0, min_slope=15.0):
    """The model by its definition. Each level is a raster of domains, 0 for none."""
    land = cube["flow_direction"] != 255
    distance = distance_transform_edt(cube["stream"] == 0, (run.grid.dy, run.grid.dx))
    assessed = land & ((distance > buffer_m + 1e-6) | ~cube["stream"].any())
    sample = assessed & (cube["upslope_slope"] > min_slope)
    total, weight = np.zeros(land.shape), np.zeros(land.shape)
    for level in levels:
        for domain in np.unique(level[land & (level > 0)]):
            inside = land & (level == domain)
            own, share = inside & sample, inside.sum() if weights == "area" else 1
            total[own] += share * dominance(cube["drainage_area"][own], cube["upslope_slope"][own])
            weight[inside] += share
    return np.where(assessed & (weight > 0), total / np.maximum(weight, 1), np.nan)


def burned(run, polygons, values):
    shapes = zip(polygons.to_crs(run.grid.wkt).geometry, values, strict=True)
    return rasterize(shapes, run.grid.shape, transform=run.grid.transform, dtype="int32")


def squares(dem, across):
    """Made-up domains: a square lattice over the DEM."""
    west, south, east, north = Grid.of(dem).bounds
    x, y = np.linspace(west - 1, east, across + 1), np.linspace(north + 1, south, across + 1)
    row, column = np.divmod(np.arange(across**2), across)
    boxes = shapely.box(x[column], y[row + 1], x[column + 1], y[row])
    return gpd.GeoDataFrame({"row": row, "column": column}, geometry=boxes, crs=32633)


@given(st.integers(0, 99), st.floats(0, 90), st.sampled_from([(10, 10), (8.78, 9.01), (30, 12)]))
def test_the_buffer_equals_a_distance_transform(seed, distance, cell):
    (dx, dy), halo = cell, 11
    mask = np.random.default_rng(seed).random((45, 60)) < 0.004
    mask[0, 0] = True
    near = np.empty((45 - 2 * halo, 60 - 2 * halo), bool)
    buffer(mask, half_widths(distance, dx, dy), near)
    expected = distance_transform_edt(~mask, (dy, dx)) <= distance * (1 + 1e-9)
    np.testing.assert_array_equal(near, expected[halo:-halo, halo:-halo])


def cone(size):
    rows, columns = np.indices((size, size)) - size / 2
    return 2000 - 5 * np.hypot(rows, columns)


@pytest.mark.parametrize(
    "z",
    [hills(420, 400), np.round(hills(420, 400) / 4) * 4, cone(260), hills(30, 25, relief=150)],
    ids=["hills", "whole metres", "one slope throughout", "a few cells"],
)
def test_one_domain_is_within_a_half_percent_of_brute_force(z):
    run, cube = mapped(as_dem(z), domains="none", chunk=150)
    expected = brute_force(run, cube, [np.ones(z.shape)])
    assert np.nanmax(expected) > 0.5
    np.testing.assert_allclose(cube[SCORE], expected, atol=0.005)


@pytest.mark.parametrize("weights", ["area", "unit"])
def test_levels_that_neither_nest_nor_cover_are_averaged_by_weight(weights):
    dem = as_dem(hills(200, 220), dy=8.0)
    layers = [squares(dem, 12).iloc[5:], squares(dem, 5).iloc[1:], squares(dem, 2).iloc[1:]]
    options = {"stream_buffer": 25, "min_slope": 20, "weights": weights, "chunk": 70}
    run, cube = mapped(dem, domains=layers, **options)
    levels = [burned(run, layer, layer.index + 1) for layer in layers]
    expected = brute_force(run, cube, levels, weights, 25, 20)
    assert np.isnan(expected[:10, :10]).all()
    np.testing.assert_allclose(cube[SCORE], expected, atol=0.005)


@pytest.mark.parametrize("spelling", [str, int], ids=["text", "leading zero lost"])
def test_huc_prefixes_give_the_levels(spelling):
    dem = as_dem(hills(160, 160, seed=1))
    hucs = squares(dem, 8)
    codes = [
        f"03{r // 4:02}{c // 4:02}{r:01}{c:01}" for r, c in zip(hucs.row, hucs.column, strict=True)
    ]
    hucs["HUC_8"], hucs["huc4"] = [spelling(c) for c in codes], [spelling(c[:4]) for c in codes]
    run, cube = mapped(dem, domains=hucs, weights="unit", chunk=64)
    levels = [burned(run, hucs, [int(code[:n]) for code in codes]) for n in (8, 6, 4, 2)]
    np.testing.assert_allclose(cube[SCORE], brute_force(run, cube, levels, "unit"), atol=0.005)


def test_each_of_coweetas_subwatersheds_is_within_a_half_percent(data):
    path = data / "nc-coweeta/subwatersheds.gpkg"
    run, cube = mapped(data / "nc-coweeta/dem.tif", domains=path, chunk=256)
    polygons = gpd.read_file(path)
    expected = brute_force(run, cube, [burned(run, polygons, polygons.index + 1)])
    np.testing.assert_allclose(cube[SCORE], expected, atol=0.005)


def test_real_huc_codes_are_within_a_half_percent(data):
    path = data / "wbd-nc/yadkin_huc12.gpkg"
    hucs = gpd.read_file(path).to_crs(32617)
    west, _, _, north = hucs.total_bounds
    made_up = as_dem(hills(350, 350, relief=8000), 400.0, epsg=32617, west=west, north=north)
    run, cube = mapped(made_up, domains=path, weights="unit", min_slope=5, chunk=128)
    prefixes = [hucs.HUC_12.str[:n].factorize()[0] + 1 for n in range(2, 13, 2)]
    levels = [burned(run, hucs, codes) for codes in prefixes]
    expected = brute_force(run, cube, levels, "unit", min_slope=5)
    np.testing.assert_allclose(cube[SCORE], expected, atol=0.005)


def test_the_papers_own_inputs_replace_each_derived_one():
    z = hills(90, 100, seed=2)
    dem, trench = as_dem(z), z.copy()
    trench[40] = -5000 - np.arange(100)
    line = shapely.LineString([(dem.x[0], dem.y[40]), (dem.x[-1], dem.y[40])])
    streams, polygons = gpd.GeoDataFrame(geometry=[line], crs=32633), squares(dem, 3)
    given = {"routing_dem": as_dem(trench), "domains": "none", "chunk": 32}
    run, cube = mapped(dem, streams=streams, units=polygons, **given)

    assert (cube["flow_direction"][40, :-1] == 1).all()
    np.testing.assert_array_equal(cube["slope"], mapped(dem)[1]["slope"])
    np.testing.assert_array_equal(np.argwhere(cube["stream"]), [(40, c) for c in range(100)])
    np.testing.assert_array_equal(cube["slope_unit"], burned(run, polygons, range(1, 10)))
    np.testing.assert_allclose(cube[SCORE], brute_force(run, cube, [z * 0 + 1]), atol=0.005)

    sparse_ids = cube["slope_unit"] * 1_000_003
    rasters = {"streams": as_dem(cube["stream"]), "units": dem.copy(data=sparse_ids)}
    again, from_rasters = mapped(dem, **rasters, **given)
    np.testing.assert_array_equal(from_rasters[SCORE], cube[SCORE])
    np.testing.assert_array_equal(again.units.slope_unit, np.unique(sparse_ids))
    assert again.units.geometry.geom_equals(run.units.geometry).all()


@pytest.mark.parametrize("option", ["domains", "units", "streams"])
def test_a_layer_that_misses_the_dem_is_refused(option):
    elsewhere = squares(as_dem(hills(20, 20), west=600_000.0), 2)
    with pytest.raises(lsscloud.InputError, match=f"--{option}"):
        lsscloud.map_susceptibility(as_dem(hills(20, 20)), **{option: elsewhere})


def test_flat_terrain_maps_as_zero_and_says_so(caplog):
    with caplog.at_level(logging.WARNING):
        run, cube = mapped(as_dem(np.full((50, 60), 12.0)))
    assert (cube[SCORE] == 0).all()
    assert (run.units[SCORE] == 0).all()
    assert "too flat" in caplog.text
