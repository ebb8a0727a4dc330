"""The area asked for is the area published."""

import numpy as np
import pytest
import shapely

import lsscloud
from tests.runs import DEM, GRID, layer

DISTRICT = shapely.Point(GRID.west + 900, GRID.north - 700).buffer(450)


@pytest.fixture(scope="module")
def run():
    return lsscloud.map_susceptibility(DEM, aoi=layer([DISTRICT]), margin=200, chunk=40)


def test_the_margin_is_read_but_has_no_score_and_enters_no_total(run):
    cube = run.cube.compute()
    inside = shapely.contains_xy(DISTRICT, *np.meshgrid(cube.x, cube.y))
    assert cube.elevation.notnull().sum() > 1.5 * inside.sum()
    np.testing.assert_array_equal(cube.slope_unit > 0, inside)
    for scored in run.contents.maps.values():
        assert cube[scored.scores].where(~inside).isnull().all()
        np.testing.assert_array_equal(cube[scored.classes] > 0, inside)
        assert sum(scored.area_km2) == pytest.approx(run.summary["land_km2"])
    assert run.units.area.sum() == 120 * inside.sum()
    assert 1e6 * run.summary["land_km2"] == pytest.approx(DISTRICT.area, rel=0.002)
    assert len(run.units) == run.summary["slope_units"]


def test_the_margin_serves_the_windows():
    whole = lsscloud.map_susceptibility(DEM, model="slope", runout="none").cube
    part = lsscloud.map_susceptibility(DEM, model="slope", aoi=layer([DISTRICT]), margin=30).cube
    scores = part.susceptibility_slope.compute()
    same_cells = whole.susceptibility_slope.sel(x=scores.x, y=scores.y)
    np.testing.assert_array_equal(scores, same_cells.where(scores.notnull()))
