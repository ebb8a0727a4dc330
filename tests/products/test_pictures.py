import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageColor

import lsscloud
from lsscloud.products import legend
from lsscloud.products.pictures import north_angle, paint
from lsscloud.publish.contents import class_layer
from lsscloud.publish.overview import Overview, decimate
from lsscloud.tiling.grid import Grid, Tiling
from tests.terrains import as_dem

#: Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "normal": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0178, 0.1095, 0.8728]])


def lab(rgb, vision):
    linear = np.where(rgb > 10.3, ((rgb / 255 + 0.055) / 1.055) ** 2.4, rgb / 3294.6)
    x, y, z = np.cbrt(TO_XYZ @ (vision @ linear.T).clip(0.003, 1))
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISION)
@pytest.mark.parametrize("shade", [1, legend.DARKEST_SHADE])
def test_every_class_is_nearest_its_own_key_in_any_light_and_to_any_eye(vision, shade):
    keys = np.array([ImageColor.getrgb(colour) for colour in legend.CLASS_COLOURS], float)
    seen, keys = (lab(colours, np.array(VISION[vision])) for colours in (keys * shade, keys))
    distances = np.linalg.norm(seen[:, None] - keys, axis=2)
    assert (distances + 5 * np.eye(len(keys))).argmin(axis=1).tolist() == list(range(len(keys)))


@given(st.integers(0, 99), st.integers(1, 7), st.integers(3, 20))
def test_a_coarse_cell_takes_the_worst_class_of_its_block(seed, step, chunk):
    odds = [0.4, 0.4, 0.1, 0.03, 0.02, 0.02, 0.03]
    classes = np.random.default_rng(seed).choice(np.arange(7, dtype="u1"), (23, 31), p=odds)
    grid, layers = Grid.of(as_dem(np.zeros(classes.shape))), [class_layer("any", "any")]
    tiles = Tiling(grid, chunk).tiles
    parts = [decimate(tile, step, layers, {"class_any": classes[tile.slices]}) for tile in tiles]
    coarse = Overview.join(grid, layers, parts, step).layers["class_any"]
    for (row, column), code in np.ndenumerate(coarse):
        block = classes[row * step : (row + 1) * step, column * step : (column + 1) * step]
        assert code == max(block.ravel(), key=[0, 1, 2, 6, 3, 4, 5].index)


@pytest.mark.parametrize("code", range(1, 7))
def test_hatching_stands_out_from_every_class(code, demo_contents):
    layers = {name: np.zeros((24, 24), "u1") for name in demo_contents.layers}
    layers[demo_contents.leading.classes] += code
    picture = paint(demo_contents, demo_contents.leading, layers, np.full((24, 24), 255, "u1"))
    assert np.ptp(np.asarray(picture.convert("L"))) > 50


@pytest.fixture(scope="module")
def demo_contents():
    return lsscloud.demo(model="pretrained", runout="none").contents


def test_true_north_leans_toward_the_central_meridian():
    grid = Grid.of(as_dem(np.zeros((2, 2))))
    assert north_angle(grid, 500_000, 5e6) == pytest.approx(0, abs=1e-6)
    # 2.54° east of the meridian at 45.1° north, the convergence is 2.54° × sin 45.1°.
    assert north_angle(grid, 700_000, 5e6) == pytest.approx(-1.80, abs=0.01)
