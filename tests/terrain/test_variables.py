import re
from pathlib import Path

import numpy as np
import pytest

from lsscloud import InputError
from lsscloud.terrain.neighbourhoods import Neighbourhood
from lsscloud.terrain.predictors import halo_of
from lsscloud.terrain.table import DEFINITIONS
from lsscloud.terrain.variables import resolve
from lsscloud.tiling.grid import Grid
from tests.terrains import as_dem


def grid_of(cell_size):
    return Grid.of(as_dem(np.zeros((2, 2)), cell_size))


GRID = grid_of(10.0)


def test_the_papers_circles_have_their_published_sizes():
    assert [Neighbourhood.circle(radius, radius).cells for radius in (7, 11, 21)] == [
        149,
        377,
        1373,
    ]


def test_the_papers_sets_have_their_members():
    maxwell = resolve("maxwell", None, GRID)
    assert len(maxwell) == 32
    assert {"heat_load", "roughness_r7", "plan_curvature_r21"} < set(maxwell)
    assert len(resolve("maxwell", [3, 5], GRID)) == 23
    woodard = ["elevation", "slope", "aspect_cosine", "elevation_std", "curvature"]
    assert resolve("woodard", None, GRID) == resolve("woodard", 3, GRID) == woodard


@pytest.mark.parametrize(
    ("variables", "radii", "names"),
    [
        (" Slope, mean-slope_R07,slope,", None, ["slope", "mean_slope_r7"]),
        (("roughness",), "3, 30 m,2.50M", ["roughness_r3", "roughness_r30m", "roughness_r2.5m"]),
        (["relief", "dissection"], np.array([2.0]), ["relief", "dissection_r2"]),
        (["texture", "relief_r9"], range(1, 3), ["texture_r1", "texture_r2", "relief_r9"]),
    ],
)
def test_names_and_radii_are_taken_as_people_type_them(variables, radii, names):
    assert resolve(variables, radii, GRID) == names


@pytest.mark.parametrize(
    ("variables", "radii", "message"),
    [
        ("slpoe", None, "no variable 'slpoe'. Did you mean slope"),
        ("rougness_r7", None, "Did you mean roughness_r7"),
        ("maxwel", None, "Did you mean maxwell"),
        ("slope_r7", None, "slope has no radius"),
        ("roughness_r0", None, "'roughness_r0': a radius is a whole number"),
        ("roughness", [2.5], "radii: a radius is a whole number of cells from 1, or metres"),
        ("roughness", [-3], "radii"),
        ("roughness", [], "radii"),
        ("roughness", [1001], "roughness_r1001 reaches 1,001 cells, past the limit of 1,000"),
        ("roughness_r99999999999m", None, "past the limit"),
    ],
)
def test_a_wrong_name_or_radius_is_refused_by_name(variables, radii, message):
    with pytest.raises(InputError, match=message):
        resolve(variables, radii, GRID)


def test_the_halo_follows_from_what_is_asked():
    asked = (["elevation"], ["slope"], ["roughness_r7"], ["slope", "mean_slope_r95m"], ["rain"])
    assert [halo_of(names, GRID) for names in asked] == [0, 1, 7, 10, 0]


@pytest.mark.parametrize("cell_size", [0.1, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0])
def test_the_default_set_spans_a_scar_to_a_valley_at_any_cell_size(cell_size):
    names = resolve("default", None, grid_of(cell_size))
    radii = [int(name.rpartition("_r")[2]) for name in names if name.startswith("mean_slope")]
    assert len(names) == 31
    assert min(np.divide(radii[1:], radii[:-1])) >= 2
    assert radii[0] == 1 or radii[0] * cell_size <= 5
    assert radii[-1] * cell_size >= 200 or cell_size < 1


def test_radii_replace_those_of_the_default_set():
    names = resolve("default", ["30m"], GRID)
    assert {name.rpartition("_r")[2] for name in names if re.search(r"_r\d", name)} == {"30m"}


def test_the_reference_page_agrees_with_the_table():
    page = (Path(__file__).parents[2] / "docs" / "variables.md").read_text(encoding="utf-8")
    rows = [line for line in page.splitlines() if re.match(r"\| `\w+` \|.*\| (r \+ )?\w \|$", line)]
    assert rows == [
        f"| `{kind.name}` | {kind.description} | {kind.formula} | {kind.units} | "
        + (("r + " if kind.windowed else "") + str(kind.halo)).replace("r + 0", "r")
        + " |"
        for kind in DEFINITIONS.values()
    ]
