"""Declaring, reading and refusing ancillary layers."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal

from lsscloud import InputError, terrain_variables
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.terrain.declarations import declarations
from lsscloud.tiling.grid import Grid
from tests.terrains import as_dem, hills

DEM = as_dem(hills(10, 12))
GRID = Grid.of(DEM)


def frame(shapes, **columns):
    """Features placed in metres east and north of the DEM's north-west corner."""
    placed = gpd.GeoSeries(shapes, crs=GRID.crs).translate(GRID.west, GRID.north)
    return gpd.GeoDataFrame(columns, geometry=placed)


def labels(variable):
    return np.array([*variable.categories, ""])[variable.fillna(-1).values.astype(int)]


ROADS = frame(
    [shapely.LineString([(x, 50), (x, -150)]) for x in (5, 45, 115)],
    kind=["US", "State road", "Local"],
)
ROCKS = frame(
    [shapely.box(0, -100, 40, 0), shapely.box(40, -100, 90, 0), shapely.box(900, 0, 990, 90)],
    rock=["shale ", "granite", "chalk"],
    clay=[30.5, 2, 9],
)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("data/Main Roads.gpkg", {"name": "main_roads", "source": "data/Main Roads.gpkg"}),
        (
            "us=r.shp#kind=US,A 1",
            {"name": "us", "source": "r.shp", "column": "kind", "equals": ["US", "A 1"]},
        ),
        ("a=all.gpkg#roads:", {"name": "a", "source": "all.gpkg", "layer": "roads"}),
        (
            "b.geojson#soils:clay [%]",
            {"name": "b", "source": "b.geojson", "layer": "soils", "column": "clay [%]"},
        ),
        ("job #2/year=2020/r.zip", {"name": "r", "source": "job #2/year=2020/r.zip"}),
        (r"C:\gis\r.shp#kind", {"name": "r", "source": r"C:\gis\r.shp", "column": "kind"}),
        (
            "https://host/r.fgb?sig=secret#kind",
            {"name": "r", "source": "https://host/r.fgb?sig=secret", "column": "kind"},
        ),
        (
            {"A": "year=2020/r.zip#kind"},
            {"name": "a", "source": "year=2020/r.zip", "column": "kind"},
        ),
        (
            {"a": {"source": "r.zip", "column": "n", "equals": 4}},
            {"name": "a", "source": "r.zip", "column": "n", "equals": ["4"]},
        ),
    ],
)
def test_a_layer_is_declared_as_text_or_as_a_mapping(given, expected):
    (layer,) = declarations(AncillaryOptions(distance_to=given))
    assert "secret" not in str(layer.provenance())
    assert layer.provenance() | {"source": layer.source} == {"role": "distance_to"} | expected


def test_the_forest_papers_43_predictors_take_a_few_lines(tmp_path):
    roads, rocks = tmp_path / "roads.gpkg", tmp_path / "rocks.gpkg"
    ROADS.to_crs(4326).to_file(roads)
    ROCKS.to_crs(3857).to_file(rocks)
    lines = {"road": f"{roads}#KIND", "stream": f"{roads}#kind=US,Local"}
    classes = {"lithology": f"{rocks}#rock", "parent": f"{rocks}#clay", "drainage": DEM // 100}
    terrain = terrain_variables(
        DEM, "maxwell", distance_to=lines, cost_distance_to=lines, categories=classes
    ).compute()
    assert len(terrain) == 43
    columns = np.arange(12)
    assert_array_equal(terrain.distance_to_road_state_road[3], 10 * abs(columns - 4))
    assert_array_equal(terrain.distance_to_stream[3], 10 * np.minimum(columns, 11 - columns))
    assert_array_equal(terrain.cost_distance_to_road_us[3] == 0, columns == 0)
    assert list(labels(terrain.lithology)[3]) == ["shale"] * 4 + ["granite"] * 5 + [""] * 3
    assert terrain.lithology.categories == ["granite", "shale"]
    assert terrain.parent.categories == ["2", "30.5"]
    assert_array_equal(labels(terrain.drainage).astype(int), DEM // 100)


def test_continuous_layers_come_from_columns_and_rasters(caplog):
    x = 30 * np.arange(-2, 8) + 15.0
    rain = as_dem(np.tile(x, (9, 1)), 30.0, west=GRID.west - 60, north=GRID.north + 60)
    layers = {"clay": {"source": ROCKS, "column": "clay"}, "rain": rain}
    terrain = terrain_variables(DEM, [], continuous=layers, chunk=5)
    assert_array_equal(terrain.clay[0], [30.5] * 4 + [2] * 5 + [np.nan] * 3)
    assert_allclose(terrain.rain[5], 10 * np.arange(12) + 5, 1e-6)
    assert "'clay' has no value on 25% of the land" in caplog.text


def test_an_invalid_polygon_is_repaired():
    bow_tie = frame([shapely.Polygon([(0, 0), (120, -100), (120, 0), (0, -100)])], rock=["shale"])
    found = labels(terrain_variables(DEM, [], categories={"rock": bow_tie}).rock)
    assert [found[5, 1], found[5, 10], found[0, 6]] == ["shale", "shale", ""]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distance_to": {"roads": ROADS[:0]}}, "layer 'roads' is empty"),
        ({"distance_to": {"roads": DEM * 0}}, "layer 'roads' is empty"),
        (
            {"distance_to": {"roads": ROADS.set_crs(None, allow_override=True)}},
            "'roads' has no CRS",
        ),
        ({"distance_to": "missing.gpkg"}, "missing.gpkg does not exist"),
        ({"distance_to": ROADS}, "has no name"),
        ({"distance_to": "a="}, "has no source"),
        ({"distance_to": {"a": {"source": ROADS, "colum": "kind"}}}, "Did you mean column"),
        ({"distance_to": {"a": {"source": ROADS, "column": "kynd"}}}, "Did you mean kind"),
        ({"distance_to": {"a": {"source": ROADS, "equals": "US"}}}, "names no column"),
        (
            {"distance_to": {"a": {"source": ROADS, "column": "kind", "equals": "Locl"}}},
            "kind is 'Locl'.*Local",
        ),
        (
            {
                "distance_to": {
                    "a": {"source": frame([shapely.Point(0, 0)] * 40, n=range(40)), "column": "n"}
                }
            },
            "40 classes",
        ),
        ({"categories": {"rock": ROCKS[2:][["rock", "geometry"]]}}, "'rock' has no value anywhere"),
        ({"categories": {"rock": ROCKS}}, "needs a column.*rock, clay"),
        ({"categories": {"rock": DEM}}, "not categories.*--continuous"),
        ({"categories": {"rock": {"source": DEM, "column": "a"}}}, "is a raster"),
        (
            {"continuous": {"rock": {"source": ROCKS, "column": "rock"}}},
            "'shale', which is not a number",
        ),
        ({"continuous": {"slope": DEM}}, "variable slope, and that name is taken"),
        ({"continuous": {"a": DEM}, "categories": {"A": DEM}}, "that name is taken"),
        ({}, "No variable was asked for"),
    ],
)
def test_a_bad_layer_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        terrain_variables(DEM, [], **options)


@pytest.mark.parametrize(
    ("area", "file", "column"),
    [
        ("nc-coweeta", "soils.gpkg", "mukey"),
        ("nc-coweeta", "lithology.gpkg", "OBJECTID_1"),
        ("pakistan-balakot", "geology.gpkg", "unit"),
    ],
)
def test_published_polygons_load_as_they_are(data, area, file, column):
    layer = {"kind": f"{data / area / file}#{column}"}
    terrain = terrain_variables(data / area / "dem.tif", "elevation", categories=layer)
    kind, land = terrain.kind[::23, ::23], terrain.elevation[::23, ::23].notnull().values
    x, y = np.meshgrid(kind.x, kind.y)
    centres = gpd.GeoDataFrame(
        geometry=shapely.points(x.ravel(), y.ravel()), crs=kind.spatial_ref.crs_wkt
    )
    hits = centres.sjoin(gpd.read_file(data / area / file).to_crs(centres.crs))[column]
    hits = hits[land.ravel()[hits.index]]
    assert len(hits) > 100
    assert_array_equal(labels(kind).ravel()[hits.index], hits.astype(str).str.strip())


def test_published_faults_and_land_cover_load_as_they_are(data):
    import rioxarray

    folder = data / "pakistan-balakot"
    faults, cover = folder / "faults.gpkg", folder / "landcover.tif"
    terrain = terrain_variables(folder / "dem.tif", [], distance_to=faults, categories=cover)
    some = terrain.isel(y=slice(0, None, 41), x=slice(0, None, 41)).compute()
    land, centres = some.distance_to_faults.notnull(), shapely.points(*np.meshgrid(some.x, some.y))
    true = shapely.distance(centres, gpd.read_file(faults).union_all())
    assert_allclose(some.distance_to_faults.values[land], true[land], atol=28.6 * 0.71)
    with rioxarray.open_rasterio(cover, masked=True) as published:
        codes = published[0].sel(x=some.x, y=some.y, method="nearest").values
    known = land.values & ~np.isnan(codes)
    assert known.sum() > 100
    assert_array_equal(labels(some.landcover)[known].astype(int), codes[known])
