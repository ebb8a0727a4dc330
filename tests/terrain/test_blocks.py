"""Window variables against slow twins and closed forms."""

import subprocess
from shutil import which

import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray  # noqa: F401
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from lsscloud import terrain_variables
from lsscloud.terrain.table import DEFINITIONS, Basis
from tests.terrain import twins
from tests.terrains import as_dem, hills

WINDOW_KINDS = [name for name, kind in DEFINITIONS.items() if kind.basis is not Basis.FLOW]
CELLS = st.sampled_from([(10.0, 10.0), (8.78, 9.01), (30.0, 10.0), (1.0, 2.0)])


@st.composite
def rough_ground(draw, largest=14):
    """Hills with holes, some of them in whole metres with a lake."""
    shape = draw(st.tuples(st.integers(1, largest), st.integers(1, largest)))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    z = hills(*shape, seed=rng.integers(10**6), relief=60) + rng.random(shape, "float32")
    if draw(st.booleans()):
        z = np.maximum(z.round(), 120)
    z[rng.random(shape) < draw(st.sampled_from([0, 0.05, 0.6]))] = np.nan
    return z


def computed(dem, variables, **options):
    terrain = terrain_variables(dem, variables, **options).compute()
    return {name: layer.values for name, layer in terrain.items()}


def latitudes(dem):
    crs = pyproj.CRS(dem.spatial_ref.crs_wkt)
    to_degrees = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)
    return to_degrees.transform(*np.meshgrid(dem.x, dem.y))[1]


def surface(function, size=41, dx=2.0, dy=4.0, **place):
    """A DEM of ``function(x, y)`` about its middle cell, with x and y."""
    x, y = np.meshgrid((np.arange(size) - size // 2) * dx, (size // 2 - np.arange(size)) * dy)
    return as_dem(function(x, y), dx, dy, **place), x, y


@given(rough_ground(), CELLS, st.sampled_from([32633, 32733]))
def test_gradient_variables_match_their_twins(z, cell, epsg):
    dem = as_dem(z, *cell, epsg=epsg)
    expected = twins.of_gradient(z, *cell, latitudes(dem))
    assert set(expected) == {n for n in WINDOW_KINDS if not DEFINITIONS[n].windowed}
    for name, values in computed(dem, list(expected)).items():
        error = values - expected[name]
        if name in ("aspect", "linear_aspect"):
            assert not (values >= 360).any()
            error = (error + 180) % 360 - 180
        assert_allclose(expected[name] + error, expected[name], 1e-6, 3e-5, err_msg=name)


def test_aspects_that_cancel_have_no_mean():
    ridge, _, _ = surface(lambda x, y: 900 - np.where(x < 0, -0.37 * x, 0.81 * x - 1.36), 9)
    ridge[:, 4] = ridge[:, 3] + 1
    ridge[:, 5] = ridge[:, 3]
    summit, _, _ = surface(lambda x, y: 900 - 0.3 * np.hypot(x, y), 9)
    assert (computed(ridge, "linear_aspect")["linear_aspect"][4, 3:6] == [270, -1, 90]).all()
    assert computed(summit, "linear_aspect")["linear_aspect"][4, 4] == -1


@given(rough_ground(), CELLS, st.integers(1, 8))
def test_window_statistics_match_their_twins(z, cell, radius):
    expected = twins.of_window(z, *cell, twins.circle(radius))
    found = computed(as_dem(z, *cell), [f"{name}_r{radius}" for name in expected])
    for name, values in expected.items():
        # Slope is rounded to float32, which a difference and a fourth root magnify.
        tolerance = {"slope_roughness": 3e-3, "slope_excess": 1e-5}.get(name, 1e-6)
        assert_allclose(found[f"{name}_r{radius}"], values, 1e-6, tolerance, err_msg=name)


@given(rough_ground(), CELLS, st.integers(1, 6))
def test_curvatures_match_least_squares_on_the_valid_cells(z, cell, radius):
    expected = twins.curvatures(*twins.quadratic(z, *cell, radius, radius))
    found = computed(as_dem(z, *cell), [f"{name}_r{radius}" for name in expected])
    for name, values in expected.items():
        assert_allclose(found[f"{name}_r{radius}"], values, 1e-5, 1e-8, err_msg=name)


@pytest.mark.parametrize(("dx", "dy", "metres"), [(10, 10, 30), (8, 20, 45), (90, 90, 30)])
def test_windows_in_metres_hold_the_centres_within_them_and_at_least_nine(dx, dy, metres):
    z = hills(20, 22)
    i, j = np.ogrid[-9:10, -9:10]
    nine = (abs(i) <= 1) & (abs(j) <= 1)
    round_one = twins.of_window(z, dx, dy, (np.hypot(i * dy, j * dx) <= metres) | nine)
    square = twins.of_window(z, dx, dy, (abs(i * dy) <= max(50, dy)) & (abs(j * dx) <= max(50, dx)))
    fit = twins.quadratic(z, dx, dy, max(metres // dx, 1), max(metres // dy, 1))
    names = ["roughness", "dissection", "plan_curvature", "relief", "elevation_std", "curvature"]
    found = computed(as_dem(z, dx, dy), names, radii=f"{metres} m")
    for name in ("roughness", "dissection"):
        assert_allclose(found[f"{name}_r{metres}m"], round_one[name], 1e-6)
    plan = twins.curvatures(*fit)["plan_curvature"]
    assert_allclose(found[f"plan_curvature_r{metres}m"], plan, 1e-5, 1e-9)
    for name in ("relief", "elevation_std"):
        assert_allclose(found[name], square[name], 1e-6)
    total = twins.curvatures(*twins.quadratic(z, dx, dy, 1, 1))["curvature"]
    assert_allclose(found["curvature"], total, 1e-5, 1e-9)


def test_gentle_ground_at_8000_metres_loses_no_precision():
    z = (8000 + hills(30, 30, relief=0.3) - 100).astype("float32")
    expected = twins.of_window(z, 1, 1, twins.circle(7))
    expected |= twins.curvatures(*twins.quadratic(z, 1, 1, 7, 7))
    found = computed(as_dem(z, 1.0), [f"{name}_r7" for name in expected])
    # The variance may be off by about as much as float32 has already added to the DEM's.
    storage = np.spacing(z.max()) ** 2 / 12
    assert_allclose(found["roughness_r7"], expected.pop("roughness"), 1e-6, 2 * storage)
    assert_allclose(found["elevation_std_r7"], expected.pop("elevation_std"), atol=2e-6)
    last_bit_of_slope = np.spacing(found["mean_slope_r7"].max())
    assert_allclose(
        found["slope_excess_r7"], expected.pop("slope_excess"), atol=3 * last_bit_of_slope
    )
    for name, values in expected.items():
        assert_allclose(found[f"{name}_r7"], values, 1e-5, 1e-8, err_msg=name)


def test_a_plane_stays_a_plane_beside_edges_and_holes():
    dem, _, _ = surface(lambda x, y: 1000 + 0.375 * x - 0.5 * y, size=61)
    dem[5:9, 3:12] = np.nan
    found, land = computed(dem, ["maxwell", "slope_roughness_r7"]), dem.notnull().values
    slope = np.degrees(np.arctan(0.625))
    for name, values in found.items():
        assert np.array_equal(np.isfinite(values), land), name
        if "curvature" in name:
            assert_allclose(values[land], 0, atol=1e-10, err_msg=name)
    middle = {name: values[35, 35] for name, values in found.items()}
    i, j = np.nonzero(twins.circle(7))
    variance = np.var(0.375 * 2 * j + 0.5 * 4 * i)
    assert middle == pytest.approx(
        middle
        | {"slope": slope, "mean_slope_r21": slope, "slope_roughness_r7": 0}
        | {"linear_aspect": 360 - np.degrees(np.arctan(0.75)), "site_exposure": -0.8 * slope}
        | {"surface_area_ratio": 8 * np.hypot(1, 0.625), "roughness_r7": variance}
        | {"slope_position_r11": 0, "dissection_r7": 0.5, "surface_relief_ratio_r21": 0.5}
    )


def test_a_dome_has_its_closed_form_curvatures_up_to_the_edge():
    k = 2.0**-10
    dem, x, y = surface(lambda x, y: 4000 - k * (x**2 + y**2))
    found, rho = computed(dem, ["maxwell", "curvature_r7"], radii=7), np.hypot(x, y)
    side = rho > 0
    assert_allclose(found["longitudinal_curvature_r7"], 2 * k * side, 1e-6)
    assert_allclose(found["cross_sectional_curvature_r7"], 2 * k * side, 1e-6)
    assert_allclose(found["plan_curvature_r7"][side], -1 / rho[side], 1e-6)
    profile = 2 * k * side / (1 + (2 * k * rho) ** 2) ** 1.5
    assert_allclose(found["profile_curvature_r7"], profile, 1e-6)
    assert_allclose(found["curvature_r7"], 4 * k, 1e-6)
    assert found["dissection_r7"][20, 20] == 1


def test_a_saddle_has_its_closed_form_curvatures():
    a, b, c = 2.0**-9, -(2.0**-10), 2.0**-11
    dem, x, y = surface(lambda x, y: 500 + a * x**2 + b * y**2 + c * x * y)
    expected = twins.curvatures(a, b, c, 2 * a * x + c * y, 2 * b * y + c * x)
    found = computed(dem, [f"{name}_r11" for name in expected])
    for name, values in expected.items():
        assert_allclose(found[f"{name}_r11"], values, 1e-5, 1e-10, err_msg=name)


@pytest.mark.parametrize("south", [False, True])
@pytest.mark.parametrize(
    ("aspect", "load"), [(0, 0.5337), (45, 0.3739), (135, 0.8202), (180, 1.0553), (225, 0.9806)]
)
def test_heat_load_has_its_published_values_and_mirrors_in_the_south(aspect, load, south):
    angle, tangent = np.radians(180 - aspect if south else aspect), np.tan(np.radians(30))
    epsg, north = (32733, 10_000_000 - 4_427_757) if south else (32633, 4_427_757)  # 40°
    dem, _, _ = surface(
        lambda x, y: 50 - tangent * (x * np.sin(angle) + y * np.cos(angle)),
        5,
        epsg=epsg,
        north=north,
    )
    assert computed(dem, "heat_load")["heat_load"][2, 2] == pytest.approx(load, abs=6e-5)


def test_a_level_lake_is_exactly_flat():
    z = np.full((50, 50), 3812.37, "float32")
    z[10:14, 20:30] = np.nan
    found = computed(as_dem(z, north=4_427_757), ["maxwell", "slope_roughness", "woodard"])
    others = {"linear_aspect": -1, "surface_area_ratio": 100, "elevation": z[0, 0]}
    assert_allclose(found.pop("heat_load")[0], 0.7748, atol=6e-5)
    for name, values in found.items():
        assert np.all(values[~np.isnan(z)] == others.get(name, 0)), name


@settings(max_examples=10)
@given(rough_ground(40), CELLS, st.integers(5, 45), st.integers(1, 50), st.booleans())
def test_window_variables_have_the_same_bits_for_every_chunk(z, cell, chunk, radius, lazy):
    dem, options = as_dem(z, *cell), {"radii": [2, radius]}
    whole = computed(dem, WINDOW_KINDS, **options)
    tiled = computed(dem.chunk(13) if lazy else dem, WINDOW_KINDS, chunk=chunk, **options)
    for name, values in whole.items():
        assert values.tobytes() == tiled[name].tobytes(), name


def test_blocks_within_a_tile_leave_no_trace():
    z = hills(300, 700) - 250
    z[:140, :400] = z[200, 600] = np.nan
    whole, tiled = (computed(as_dem(z), "maxwell", chunk=chunk) for chunk in (1024, 173))
    for name, values in whole.items():
        assert values.tobytes() == tiled[name].tobytes(), name


@pytest.mark.skipif(not which("saga_cmd"), reason="needs SAGA")
def test_curvatures_match_saga_on_lidar(data, tmp_path):
    source = data / "lidar-gabilan" / "dem.tif"
    dem = terrain_variables(source, "elevation").elevation[300:500, 300:500].compute()
    dem.rio.to_raster(tmp_path / "dem.tif")
    flags = {
        "profile": "PROFC",
        "plan": "PLANC",
        "longitudinal": "LONGC",
        "cross_sectional": "CROSC",
    }
    outputs = [word for flag in flags.values() for word in (f"-{flag}", f"{flag}.sdat")]
    command = "saga_cmd -f=q ta_morphometry 23 -DEM dem.tif -FEATURES f.sdat -SIZE 7"
    subprocess.run([*command.split(), *outputs], cwd=tmp_path, check=True, capture_output=True)
    found = computed(dem, [f"{name}_curvature_r7" for name in flags])
    for name, flag in flags.items():
        with rasterio.open(tmp_path / f"{flag}.sdat") as theirs:
            expected = theirs.read(1)[7:-7, 7:-7]
        assert_allclose(found[f"{name}_curvature_r7"][7:-7, 7:-7], expected, 1e-4, 1e-6)
