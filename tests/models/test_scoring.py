import geopandas as gpd
import numpy as np
import pytest
import shapely
import xarray as xr
from distributed import Client

import lsscloud
from lsscloud import InputError
from lsscloud.models.trained import scoring as surfaces
from tests.models.made_up import SMALL, landslides
from tests.terrains import as_dem, hills

STREAMS = {"stream_area": 3000}


@pytest.fixture(scope="module")
def dem():
    heights = hills(70, 83)
    heights[20:31, :15] = np.nan
    return as_dem(heights)


@pytest.fixture(scope="module")
def models(dem):
    recipes = (SMALL, {"kind": "logistic"}, {"kind": "slope-relief"})
    return [lsscloud.train(dem, landslides(dem), **recipe) for recipe in recipes]


@pytest.fixture(scope="module")
def run(dem, models):
    return lsscloud.map_susceptibility(dem, model=["morphometric", *models])


def test_a_map_equals_the_model_on_the_terrain_variables(dem, models, run):
    for model in models:
        lazy = model.predict(lsscloud.terrain_variables(dem, model.variables, chunk=32))
        assert lazy.chunks
        np.testing.assert_array_equal(run.cube[f"susceptibility_{model.kind}"], lazy)
        for surface in surfaces.SURFACES:
            np.testing.assert_array_equal(
                run.cube[f"{surface}_{model.kind}"].isnull(), dem.isnull()
            )
        assert run.units[f"susceptibility_{model.kind}"].max() == lazy.max()


def test_spread_is_the_deviation_between_the_merged_forests(dem):
    paper = lsscloud.train(dem, landslides(dem), variables="woodard", **SMALL)
    rows = lsscloud.terrain_variables(dem, paper.variables).to_dataframe().dropna()
    votes = np.array([tree.predict(paper.encode(rows)) for tree in paper.estimator])
    spread = lsscloud.map_susceptibility(dem, model=paper).cube.spread_forest.values[dem.notnull()]
    np.testing.assert_allclose(spread, votes.reshape(5, 4, -1).mean(1).std(0, ddof=1), atol=1e-6)


@pytest.mark.parametrize("chunk", [17, 64])
def test_trained_maps_are_bit_identical_across_chunks(dem, models, run, chunk):
    tiled = lsscloud.map_susceptibility(dem, model=["morphometric", *models], chunk=chunk)
    xr.testing.assert_equal(tiled.cube, run.cube)


def test_a_worker_reads_the_model_once(dem, models, run):
    surfaces._fetch.cache_clear()
    # The worker lives in this process, where its cache can be seen, but is reached over TCP.
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with Client(processes=False, threads_per_worker=2, **loopback):
        mapped = lsscloud.map_susceptibility(dem, model=models[0], chunk=30)
    reads = surfaces._fetch.cache_info()
    assert (reads.misses, reads.hits) == (1, 8)
    xr.testing.assert_equal(mapped.cube.susceptibility_forest, run.cube.susceptibility_forest)


def test_a_model_by_unit_scores_each_unit_by_its_means(dem):
    model = lsscloud.train(dem, landslides(dem, 40), kind="logistic", by="unit", **STREAMS)
    whole, tiled = (
        lsscloud.map_susceptibility(dem, model=model, chunk=chunk, **STREAMS) for chunk in (99, 23)
    )
    xr.testing.assert_equal(whole.cube, tiled.cube)
    terrain = lsscloud.terrain_variables(dem, "woodard")
    cells = terrain.to_dataframe().astype(float)
    means = cells.groupby(whole.cube.slope_unit.values.ravel()).mean().drop(0)
    scores = whole.units.set_index("slope_unit").susceptibility_logistic[means.index]
    np.testing.assert_allclose(scores, model.predict(means), atol=1e-5)
    with pytest.raises(InputError, match="slope units"):
        model.predict(terrain)


def test_another_cell_size_is_refused_by_name(models):
    coarse = as_dem(hills(30, 30), dx=30)
    with pytest.raises(InputError, match=r"10 m, but this grid's is 30 m.*--resolution 10"):
        lsscloud.map_susceptibility(coarse, model=models[1])
    with pytest.raises(InputError, match="cell size"):
        models[1].predict(lsscloud.terrain_variables(coarse, "woodard"))


def test_layers_are_needed_again_and_a_new_category_is_not_assessed(dem):
    def rocks(*names):
        strips = [shapely.box(5e5 + 280 * n, 4_999_000, 500_280 + 280 * n, 5e6) for n in range(3)]
        layer = gpd.GeoDataFrame({"rock": names}, geometry=strips, crs=32633)
        return {"categories": {"rock": {"source": layer, "column": "rock"}}}

    model = lsscloud.train(dem, landslides(dem), variables="slope", **SMALL, **rocks("b", "c", "d"))
    with pytest.raises(InputError, match="--categories rock=FILE"):
        lsscloud.map_susceptibility(dem, model=model)
    same, changed = (
        lsscloud.map_susceptibility(dem, model=model, **rocks("b", "c", last)).cube for last in "da"
    )
    expected = same.susceptibility_forest.where(dem.x < 500_560)
    np.testing.assert_array_equal(changed.susceptibility_forest, expected)
    lazy = model.predict(lsscloud.terrain_variables(dem, "slope", **rocks("b", "c", "a")))
    np.testing.assert_array_equal(lazy, expected)
