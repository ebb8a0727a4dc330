import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from lsscloud.errors import InputError
from lsscloud.inventory.initiation import initiation_cells
from lsscloud.inventory.landslides import read_inventory
from lsscloud.kernels.slope import slope_degrees
from lsscloud.options.inventory import InventoryOptions
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.tiling.rasters import ArrayRaster
from tests.terrains import as_dem, hills

HEIGHTS = hills(120, 160)
HEIGHTS[100:, :20] = np.nan
GRID = Grid.of(as_dem(HEIGHTS))
ROWS, COLUMNS = np.divmod(np.sort(np.random.default_rng(0).choice(2500, 40, replace=False)), 50)


def read(source, chunk=50, **options):
    elevation = ArrayRaster(HEIGHTS, np.nan)
    return read_inventory(source, Tiling(GRID, chunk), elevation, InventoryOptions.parse(options))


def layer(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=GRID.crs)


def points(rows=ROWS, columns=COLUMNS, **attributes):
    x, y = GRID.west + 10 * np.asarray(columns) + 5, GRID.north - 10 * np.asarray(rows) - 5
    return layer(shapely.points(x, y), **attributes)


def box(top, left, bottom, right):
    west, north = GRID.west, GRID.north
    return shapely.box(west + 10 * left, north - 10 * bottom, west + 10 * right, north - 10 * top)


@pytest.mark.parametrize("form", ["gpkg", "geojson", "parquet", "zip", "csv", "xlsx", "metres.csv"])
def test_every_format_gives_the_same_cells(tmp_path, form):
    path, slides = tmp_path / f"slides.{form}", points().to_crs(4326)
    degrees = pd.DataFrame({"Latitude": slides.geometry.y, "Long (deg)": slides.geometry.x})
    if form == "zip":
        slides.to_file(tmp_path / "part.shp")
        with zipfile.ZipFile(path, "w") as archive:
            for part in tmp_path.glob("part.*"):
                archive.write(part, f"folder/{part.name}")
    else:
        {
            "parquet": slides.to_parquet,
            "csv": lambda to: degrees.to_csv(to, sep=";", decimal=","),
            "xlsx": degrees.to_excel,
            "metres.csv": points().get_coordinates().to_csv,
        }.get(form, slides.to_file)(path)
    found = read(path)
    assert (found.rows.tolist(), found.columns.tolist()) == (ROWS.tolist(), COLUMNS.tolist())


@given(st.integers(0, 999), st.integers(7, 70))
def test_a_polygon_becomes_its_highest_then_steepest_cell(seed, chunk):
    rng, terraces = np.random.default_rng(seed), np.round(HEIGHTS / 25)
    centres = points(rng.uniform(0, 120, 12), rng.uniform(0, 160, 12)).geometry.to_numpy()
    shapes = shapely.buffer(centres, rng.uniform(40, 400, 12), quad_segs=2)
    shapes[:4] = shapely.difference(shapes[:4], shapely.buffer(centres[:4], 25))
    shapes[4:6] = shapely.union(shapes[4:6], shapes[6:8])
    slope = np.empty(terraces.shape, "f4")
    slope_degrees(np.pad(terraces, 1, constant_values=np.nan), 10.0, 10.0, slope)

    found = initiation_cells(shapes, Tiling(GRID, chunk), ArrayRaster(terraces, np.nan))
    for shape, *cell in zip(shapes, *found, strict=True):
        inside = shapely.contains_xy(shape, GRID.x, GRID.y[:, None]) & ~np.isnan(terraces)
        if inside.any():
            best = max(np.argwhere(inside).tolist(), key=lambda at: (terraces[*at], slope[*at]))
            beyond = [
                [row, column]
                for row, column in np.add(best, [(-1, 0), (1, 0), (0, -1), (0, 1)])
                if np.isnan(np.pad(terraces, 1, constant_values=np.nan)[row + 1, column + 1])
                and shape.contains(points([row], [column]).geometry[0])
            ]
            assert cell in (beyond or [best])


def test_a_polygon_under_a_cell_counts_and_a_track_starts_at_its_top():
    track = shapely.LineString(points([30, 30], [10, 40]).get_coordinates())
    found = read(layer([box(5.1, 7.1, 5.3, 7.3), track]))
    assert found.rows.tolist() == [5, 30]
    assert found.columns.tolist() == [7, 10 + HEIGHTS[30, 10:41].argmax()]


def test_every_dropped_feature_is_counted_with_its_reason():
    slides = points([1, 1, 2, 3, -9, 110, 50], [1, 1, 2, 3, 1, 5, 150], depth=[1, 1, 2, 9, 1, 1, 1])
    table = pd.concat(
        [slides.get_coordinates().join(slides["depth"]), pd.DataFrame({"depth": [1]})]
    )
    found = read(table, where="depth <= 4.6", mapped_area=layer([box(0, 0, 120, 100)]))
    assert (found.counts["read"], found.counts["used"], list(found.per_cell)) == (8, 3, [2, 1])
    assert found.counts["dropped"] == {
        "without coordinates": 1,
        "filtered out": 1,
        "outside the DEM": 1,
        "on cells without elevation": 1,
        "outside the mapped area": 1,
    }


def test_absences_in_the_file_are_never_taken_for_landslides():
    mixed = points(LS=np.arange(40) % 2)
    with pytest.raises(InputError, match='--presence "LS = 1"'):
        read(mixed)
    found = read(mixed, presence="ls = 1")
    assert found.rows.tolist() == ROWS[1::2].tolist()
    assert found.absences[1].tolist() == COLUMNS[::2].tolist()
    assert read(mixed, where="LS != none").counts["used"] == 40
    assert read(points(checked=np.arange(40) % 2)).counts["used"] == 40


def test_absences_stay_around_the_landslides_even_between_clusters():
    found = read(points(np.r_[ROWS, ROWS + 70], np.r_[COLUMNS, COLUMNS + 110]))
    rows, columns = found.draw_absences(3000, seed=0)
    assert rows.size == 3000
    assert np.hypot(rows[:, None] - found.rows, columns[:, None] - found.columns).min(1).max() < 35
    assert read(points()).draw_absences(10**5, seed=0)[1].max() < 58


def test_absences_are_all_the_mapped_land_clear_of_landslides_and_exclusions():
    mapped, lake, slide = (
        box(80, 0, 120, 60) | box(0, 0, 9, 9),
        box(90, 30, 95, 35),
        box(2, 2, 4, 4),
    )
    options = {"mapped_area": layer([mapped]), "exclude": [layer([lake])]}
    found = read(layer([slide]), **options)
    centres = shapely.points(*np.meshgrid(GRID.x, GRID.y))
    clear = mapped.contains(centres) & ((lake | slide).distance(centres) > 30) & (HEIGHTS > 0)
    assert (
        sorted(np.column_stack(found.draw_absences(10**5, 0)).tolist())
        == np.argwhere(clear).tolist()
    )
    again = read(layer([slide]), chunk=13, **options)
    assert np.array_equal(found.draw_absences(50, 1), again.draw_absences(50, 1))
    assert not np.array_equal(found.draw_absences(50, 1), found.draw_absences(50, 2))


XY = points().get_coordinates()
LONLAT = points().to_crs(4326).get_coordinates()


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (pd.DataFrame({"lon": LONLAT.y, "lat": LONLAT.x}), {}, "swapped"),
        (pd.DataFrame({"x": XY.y, "y": XY.x}), {}, "swapped"),
        (points().set_crs(4326, allow_override=True), {}, "CRS is probably wrong"),
        (points().set_crs(32632, allow_override=True), {}, "CRS is probably wrong"),
        (points().set_crs(None, allow_override=True), {}, "no CRS.*--inventory-crs"),
        (XY + 1e5, {}, "no CRS.*--inventory-crs"),
        (points(ROWS + 500), {}, "nothing inside the area"),
        (points([110], [5]), {}, "1 on cells without elevation"),
        (points(depth=[9] * 40), {"where": "depth < 2"}, "40 filtered out"),
        (points(depth=[9] * 40), {"where": "dept < 2"}, "Did you mean depth"),
        (XY.set_axis(["a", "b"], axis=1), {}, "--coordinates"),
        (points(), {"mapped_area": points()}, "no polygons"),
        (points(), {"inventory_crs": "nonsense"}, "not a CRS"),
    ],
)
def test_a_bad_inventory_names_the_cause(source, options, cause):
    with pytest.raises(InputError, match=cause):
        read(source, **options)


def test_options_mend_a_wrong_crs_and_unusual_columns():
    wrong = points().set_crs(4326, allow_override=True)
    assert read(wrong, inventory_crs=32633).counts["used"] == 40
    assert read(XY.set_axis(["a", "b"], axis=1), coordinates="A,b").counts["used"] == 40


def test_a_feature_that_the_projection_cannot_place_is_outside_the_dem():
    far = gpd.GeoSeries([shapely.Point(105, 0), shapely.box(104, 0, 106, 1)], crs=4326)
    found = read(pd.concat([points().geometry.to_crs(4326), far], ignore_index=True))
    assert found.counts["dropped"] == {"outside the DEM": 2}
    assert found.draw_absences(10, seed=0)[0].size == 10
