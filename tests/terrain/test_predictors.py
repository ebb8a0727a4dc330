"""The two ways in for models, and the flow variables."""

import pickle
from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lsscloud import InputError, route_flow, terrain_variables
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.terrain.predictors import prepare, values_at
from lsscloud.terrain.table import DEFINITIONS, Basis
from lsscloud.terrain.variables import resolve
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.passes import workspace
from lsscloud.tiling.rasters import ArrayRaster
from tests.terrain import twins
from tests.terrains import as_dem, hills

FLOW_KINDS = [name for name, kind in DEFINITIONS.items() if kind.basis is Basis.FLOW]
CLOCKWISE_FROM_EAST = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
STEPS = {2**turn: step for turn, step in enumerate(CLOCKWISE_FROM_EAST)}


@pytest.fixture(scope="module")
def dem():
    z = hills(150, 170)
    z[40:60, :30] = np.nan
    return as_dem(z, 10.0, 12.0)


def test_flow_variables_match_a_walk_down_each_path(dem):
    dem = dem[30:70, :50]
    flow, z = route_flow(dem).compute(), dem.values.astype(float)
    area, direction = flow.drainage_area.values, flow.flow_direction.values
    base, length = np.full((2, *z.shape), np.nan)
    for start in map(tuple, np.argwhere(~np.isnan(z))):
        cell, length[start] = start, 0
        while area[cell] < 3000 and direction[cell]:
            down, across = STEPS[direction[cell]]
            cell = cell[0] + down, cell[1] + across
            length[start] += np.hypot(12 * down, 10 * across)
        base[start] = z[cell]
    tangent, specific = np.hypot(*twins.gradient(z, 10, 12)), area / np.sqrt(120)
    expected = {
        "drainage_area": area,
        "log_drainage_area": np.log10(area),
        "upslope_slope": flow.upslope_slope,
        "height_above_stream": z - base,
        "stream_elevation": base,
        "flow_distance_to_stream": length,
        "wetness_index": np.log(specific / np.maximum(tangent, 0.001)),
        "stream_power": specific * tangent,
    }
    assert list(expected) == FLOW_KINDS
    for name, values in terrain_variables(dem, FLOW_KINDS, stream_area=3000).compute().items():
        assert_allclose(values, expected[name], 1e-6, err_msg=name)


def test_the_default_set_covers_the_land_with_the_same_bits_for_every_chunk(dem):
    whole = terrain_variables(dem, ["default", *FLOW_KINDS]).compute()
    tiled = terrain_variables(dem.chunk(64), ["default", *FLOW_KINDS], chunk=47).compute()
    for name, values in whole.items():
        assert_array_equal(np.isfinite(values), dem.notnull(), name)
        assert values.values.tobytes() == tiled[name].values.tobytes(), name


def test_points_and_blocks_give_the_values_of_the_whole_map(dem):
    grid, rain = Grid.of(dem), {"rain": dem * 2}
    whole = terrain_variables(dem, ["default", "maxwell"], continuous=rain).to_dataarray().values
    rows, columns = np.random.default_rng(0).integers(-2, (152, 172), (300, 2)).T
    with workspace(grid, ComputeOptions(chunk=100)) as work:
        elevation = work.ingest("elevation", dem.data, np.nan)
        names = resolve(["default", "maxwell"], None, grid)
        predictors = prepare(work, elevation, names, AncillaryOptions(continuous=rain))
        table = values_at(work, pickle.loads(pickle.dumps(predictors)), rows, columns)
        for tile in work.tiling.tiles:
            for part, values in predictors.blocks(tile):
                assert_array_equal(values, whole[:, *part.slices])
    assert list(table) == [*names, "rain"]
    padded = np.pad(whole, ((0, 0), (2, 2), (2, 2)), constant_values=np.nan)
    assert_array_equal(table, padded[:, rows + 2, columns + 2].T)


@dataclass(frozen=True)
class Watched(ArrayRaster):
    reads: list = field(default_factory=list)

    def read(self, window):
        self.reads.append(window.shape)
        return super().read(window)


def test_values_at_points_read_only_what_lies_around_them(dem):
    elevation = Watched(dem.values, np.nan)
    with workspace(Grid.of(dem), ComputeOptions(chunk=64), in_memory=True) as work:
        values_at(work, prepare(work, elevation, ["roughness_r3", "slope"]), [5, 140], [5, 99])
    assert elevation.reads == [(7, 7), (7, 7)]


def test_a_model_gets_just_its_own_layers_and_a_missing_one_is_named(dem):
    layers = AncillaryOptions(continuous={"rain": dem, "snow": dem})
    with workspace(Grid.of(dem), ComputeOptions(), in_memory=True) as work:
        elevation = ArrayRaster(dem.values, np.nan)
        found = prepare(work, elevation, ["snow", "slope"], layers, every_layer=False)
        assert found.names == ["snow", "slope"]
        with pytest.raises(InputError, match="No layer was given for distance_to_roads"):
            prepare(work, elevation, ["distance_to_roads"], layers)
