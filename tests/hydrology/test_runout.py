"""Runout on made-up hillsides, against closed forms, a slow twin and common sense."""

import math

import numpy as np
import pytest

from lsscloud.hydrology.runout.exposure import CLASSES
from lsscloud.hydrology.runout.mobility import Mobility
from lsscloud.kernels import parcels as p
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.scratch import MemoryScratch
from tests.hydrology.runouts import metres, runout_of

LOW, MODERATE = CLASSES.highest[:2]
USUAL = Mobility()
FRICTION, MEMORY_M = math.tan(math.radians(USUAL.friction)), USUAL.mass_to_drag / 2


def plane(cell, turn=0.0, gradient=0.6, side_m=1800):
    """A slope 400 m long above a flat, and each cell's distance from its foot and its middle."""
    x, y = metres(side_m, cell)
    sine, cosine = math.sin(math.radians(turn)), math.cos(math.radians(turn))
    out, along = x * sine + y * cosine, x * cosine - y * sine
    return 100 + np.clip(-out, 0, 400) * gradient, out, along


def gully(cell, fan=0.1):
    """A gully from the north, which opens at the middle onto a fan 700 m long."""
    x, y = metres(2100, cell)
    sides = 700 * fan + np.minimum(-0.45 * y + 0.7 * abs(x), -0.8 * y)
    apron = np.clip(700 - np.hypot(x, y), 0, None) * fan
    return 100 + np.minimum(np.maximum(np.where(y < 0, sides, 0), apron), 400), x, y


def embankment(distance, height):
    return np.clip(height - np.maximum(abs(distance) - 5, 0) / 1.5, 0, None)


def yield_at(gradient):
    return max(gradient - 0.1, 0) * (0.2 + 1.5 * gradient**3)


def load_of(runout):
    return 25 * (runout / (1 - runout)) ** 2


def reach(runout, distance, where, level=MODERATE):
    """The distance at which the mean runout falls through `level`."""
    order = np.argsort(distance[where])
    groups = [np.array_split(values[where][order], 24) for values in (runout, distance)]
    means, places = ([np.nan_to_num(part).mean() for part in parts] for parts in groups)
    return np.interp(-level, -np.minimum.accumulate(means), places)


def reach_below_plane(cell, turn=0.0, level=MODERATE, **options):
    side_m = max(1800, 60 * cell)
    heights, out, along = plane(cell, turn, side_m=side_m)
    where = (abs(along) < side_m / 2 - 650) & (out > 0) & (out < 420)
    return reach(runout_of(heights, cell, **options), out, where, level)


def path_of(rise_x, rise_y, start, mobility, cell=15.0):
    """The rows and columns that one tireless parcel visits."""
    ground = np.stack([rise_x, rise_y] * 2, axis=-1).astype("float32")
    table, tracks = np.zeros((1, p.FIELDS)), np.zeros((3, *rise_x.shape), "int32")
    table[0, [p.AGE, p.LIFE, p.LOAD]] = 1, 1e9, p.UNIT
    table[0, [p.Y, p.X]] = (np.array(start) + 0.5) * 2**p.PLACES
    motion = mobility.motion(Grid("", 0, 0, cell, cell, *rise_x.shape))
    assert not p.trace(table, motion, ground, (0, 0), 5, tracks)
    return np.nonzero(tracks.sum(axis=0))


@pytest.mark.parametrize(("gradient", "friction", "ratio"), [(0.6, 3, 100), (0.9, 11, 400)])
def test_a_parcel_stops_on_a_flat_where_perlas_equation_says(gradient, friction, ratio):
    rise = np.where(np.arange(200) < 120, -gradient, 0)[:, None] * np.ones(11)
    rows, _ = path_of(0 * rise, rise, (6, 5), Mobility(friction, ratio, spread=0))
    exact = ratio / 2 * math.log(gradient / math.tan(math.radians(friction)))
    assert (rows.max() - 120) * 15 == pytest.approx(exact, abs=15)


def test_the_load_down_a_long_slope_follows_its_closed_form():
    cell, gradient, score = 10, 0.5 + FRICTION, 0.8
    _, y = metres(1500, cell)
    below_top = y + 500
    heights = 1000 - gradient * below_top.clip(0)
    loads = load_of(runout_of(heights, cell, score, mass_to_drag=20, spread=0))
    for distance in (200, 500, 1000):
        # At a speed of 1, a share of 1 / (1 + s / 40 m) is left after a distance s.
        carried = USUAL.distance * math.log(1 + distance / USUAL.distance)
        exact = score**2 * yield_at(gradient) * (30 + carried)
        found = loads[abs(below_top - distance) < 30].mean()
        assert found == pytest.approx(exact, rel=0.15)


def twin_reach(gradient_at, starts, width_at):
    """Where the load falls below moderate, from debris that runs straight in steps of a metre."""
    places = np.arange(-1200.0, 900)
    rise, loads = gradient_at(places), np.zeros(places.size)
    head, age, moving = np.zeros(starts.size), np.ones(starts.size), np.zeros(starts.size)
    for index, place in enumerate(places):
        moving[starts == place] = 0.49 * yield_at(rise[index]) * width_at(place)
        head = np.where(moving > 0, head + rise[index] - FRICTION - head / MEMORY_M, 0)
        speed = np.sqrt(head.clip(0) / (MEMORY_M / 2))
        age += np.where(moving > 0, 1 / (USUAL.distance * speed.clip(1e-9)), 0)
        moving[age > p.OLDEST_AGE] = 0
        loads[index] = (moving * speed / age).sum() / width_at(place)
    return places[loads >= load_of(CLASSES.lowest[2])].max()


def test_the_reach_below_a_plane_a_cone_and_a_channel_is_that_of_a_slow_twin():
    high, cell, starts = CLASSES.lowest[2], 10, np.arange(-400.0, 0)

    def slope(places):
        return np.where((places >= -400) & (places < 0), 0.6, 0.0)

    expected = twin_reach(slope, starts, lambda _: 1)
    assert reach_below_plane(cell, level=high, spread=0) == pytest.approx(expected, abs=25)

    out = np.hypot(*metres(1800, cell)) - 400
    cone = runout_of(100 + 0.6 * (-out).clip(0), cell, spread=0)
    expected = twin_reach(slope, starts, lambda place: max(place + 400, 1))
    assert reach(cone, out, (out > 0) & (out < 300), high) == pytest.approx(expected, abs=25)

    # Only the channel's floor gives debris. Its lower reach is too gentle to keep it moving.
    def floor(places):
        return np.where(places < 0, slope(places), 0.02)

    x, y = metres(1800, cell)
    heights = 200 + np.clip(-y, 0, 400) * 0.6 - 0.02 * y.clip(0) + 0.5 * (abs(x) - 150).clip(0)
    channel = runout_of(heights, cell, np.where(abs(x) < 150, 0.7, 0), spread=0)
    where = (abs(x) < 50) & (y > 0) & (y < 420)
    assert reach(channel, y, where, high) == pytest.approx(
        twin_reach(floor, starts, lambda _: 1), abs=25
    )


@pytest.mark.parametrize("cell", [30, 10])
def test_the_reach_is_the_same_in_every_direction(cell):
    reaches = [reach_below_plane(cell, turn) for turn in (0, 22.5, 45, 90, 202.5)]
    assert np.ptp(reaches) < 0.1 * np.mean(reaches)


@pytest.mark.parametrize(("cell", "within"), [(90, 0.25), (30, 0.1), (9, 0.1), (4.5, 0.1)])
def test_the_reach_is_the_same_at_a_third_of_the_cell_size(cell, within):
    coarse, fine = (reach_below_plane(size, 22.5) for size in (cell, cell / 3))
    assert coarse == pytest.approx(fine, rel=within)


@pytest.mark.parametrize("cell", [100, 50, 30, 12])
def test_chance_leaves_no_safe_cell_at_the_foot_of_a_slope(cell):
    heights, out, along = plane(cell, 22.5, side_m=100 * cell)
    foot = (abs(along) < 30 * cell) & (out > -200) & (out < 80)
    assert runout_of(heights, cell)[foot].min() > MODERATE


def test_cells_need_not_be_square():
    heights, out, along = (part[::2] for part in plane(10, 45))
    where = (abs(along) < 250) & (out > 0) & (out < 420)
    found = reach(runout_of(heights, (10, 20)), out, where)
    assert found == pytest.approx(reach_below_plane(10), rel=0.1)


@pytest.mark.parametrize("cell", [30, 10])
def test_a_cone_shows_no_stripes(cell):
    x, y = metres(1800, cell)
    radius, eighths = np.hypot(x, y), np.arctan2(y, x) / (np.pi / 4)
    runout, ring = runout_of(100 + 0.6 * (600 - radius).clip(0), cell), abs(radius - 450) < 100
    assert runout[ring].std() < 0.06 * runout[ring].mean()
    on_axes = abs(eighths - eighths.round()) < 0.1
    assert runout[ring & on_axes].mean() == pytest.approx(runout[ring & ~on_axes].mean(), rel=0.02)


@pytest.mark.parametrize("cell", [30, 5])
def test_the_foot_of_a_gully_outranks_the_ridge_and_the_far_side_of_the_valley(cell):
    heights, x, y = gully(cell)
    runout = runout_of(heights, cell)

    def house(east, south):
        return runout.flat[np.hypot(x - east, y - south).argmin()]

    assert house(0, 30) > CLASSES.lowest[3]
    assert house(0, 30) > 1.5 * house(300, -420)
    assert house(0, 860) < LOW
    # The whole fan is reached, and not one line down it.
    assert (runout[(abs(np.hypot(x, y) - 250) < 30) & (y > 100)] > MODERATE).all()


def test_debris_runs_farther_in_a_channel_than_on_an_open_slope():
    x, y = metres(2400, 20)
    heights = 300 + np.clip(-y - 400, 0, 500) * 0.6 - 0.09 * y
    scores, far = np.where(y < -400, 0.7, 0), (abs(x) < 20) & (abs(y - 200) < 100)
    in_channel, in_open = (
        np.nan_to_num(runout_of(heights + banks * abs(x), 20, scores)[far]).mean()
        for banks in (0.3, 0)
    )
    assert in_channel > max(2 * in_open, MODERATE)


@pytest.mark.parametrize("cell", [20, 3])
@pytest.mark.parametrize("turn", [0, 30])
def test_the_town_behind_an_embankment_is_not_safe(cell, turn):
    heights, out, along = plane(cell, turn)
    town = (abs(along) < 200) & (out > 60) & (out < 110)
    assert (runout_of(heights + embankment(out - 40, 6), cell)[town] > MODERATE).all()

    heights, x, y = gully(cell)
    across = y + x * math.tan(math.radians(turn))
    town = (abs(x) < 100) & (across > 240) & (across < 340)
    assert (runout_of(heights + embankment(across - 200, 5), cell)[town] > MODERATE).all()


@pytest.mark.parametrize("obstacle", ["bench", "pit", "void"])
def test_debris_crosses_an_obstacle_on_its_way(obstacle):
    x, y = metres(1500, 10)
    heights, scores = 900 - 0.5 * y.clip(-500), np.where(y < -60, 0.7, 0)
    changed = {
        "bench": heights + 0.5 * y.clip(0, 40),
        "pit": heights - 15 * (np.hypot(x, y) < 35),
        "void": np.where(np.hypot(x, y) < 15, np.nan, heights),
    }[obstacle]
    below = (abs(x) < 30) & (y > 80) & (y < 200)
    free, hindered = (runout_of(ground, 10, scores)[below].mean() for ground in (heights, changed))
    assert hindered > 0.75 * free > MODERATE


def test_ground_below_an_unassessed_slope_reads_as_below_the_worst_one():
    heights, out, _ = plane(15, gradient=0.4)
    unknown, worst = (
        runout_of(heights, 15, np.where(out < 0, score, 0.1)) for score in (np.nan, 1.0)
    )
    np.testing.assert_array_equal(unknown[out > 0], worst[out > 0])
    assert not (unknown[out < 0] < MODERATE).any()


@pytest.mark.parametrize("cell", [30, 5])
@pytest.mark.parametrize("cut_at", [-100, 0])
@pytest.mark.parametrize("by_nodata", [False, True])
def test_ground_below_the_edge_of_the_data_is_never_safe(cell, cut_at, by_nodata):
    heights, out, _ = plane(cell)
    kept = out[:, 0] > cut_at
    whole = runout_of(heights, cell)[kept]
    if by_nodata:
        cut = runout_of(np.where(out > cut_at, heights, np.nan), cell, 0.0)[kept]
    else:
        cut = runout_of(heights[kept], cell, 0.0)
    assert not (cut[whole > 2 * MODERATE] < MODERATE).any()
    assert (cut[abs(out[kept] - 450) < 100] == 0).mean() > 0.7


@pytest.mark.parametrize("sea", ["nodata", "level", "floor cut out"])
def test_a_coast_is_no_edge(sea):
    x, y = metres(1800, 20)
    at_sea, cliff = y > 0, 2 if sea == "nodata" else 40
    heights = np.where(at_sea, 0 if sea == "level" else np.nan, cliff - 0.01 * y)
    runout = runout_of(heights, 20, 0.0, water=at_sea & (sea != "nodata"))
    assert (runout[(abs(x) < 500) & (y < 0) & (y > -500)] == 0).all()


def test_a_plain_with_pinholes_is_very_low():
    x, y = metres(1500, 10)
    heights = 200 + 0.01 * x
    heights[::17, ::13] = np.nan
    inner = (np.maximum(abs(x), abs(y)) < 450) & ~np.isnan(heights)
    assert (runout_of(heights, 10)[inner] == 0).all()


def winding_valleys(seed, cell):
    """Valleys that weave down the grid, with a sea, voids and unassessed ground."""
    rng, (rows, columns) = np.random.default_rng(seed), np.indices((150, 131))
    x, y, size = columns * np.max(cell), rows * np.max(cell), 131 * np.max(cell)
    wave = x + 0.06 * size * np.sin(y / size * rng.uniform(15, 25))
    heights = 0.3 * (size - y) + 0.04 * size * np.cos(wave / size * 19) + rng.normal(0, 1, x.shape)
    water = heights < 0
    heights[water], heights[40:65, 70:100], heights[rng.random(x.shape) < 0.002] = 0, np.nan, np.nan
    scores = np.where(rng.random(x.shape) < 0.05, np.nan, rng.random(x.shape))
    return heights, cell, scores, water


@pytest.mark.parametrize(
    ("seed", "cell", "chunks"),
    [(0, 30, (16, 37, 130)), (1, 10, (23, 64)), (2, 90, (13, 75)), (3, (7, 4), (19, 100))],
)
def test_every_chunk_size_gives_the_same_bits(seed, cell, chunks):
    terrain = winding_valleys(seed, cell)
    whole = runout_of(*terrain, distance=300)
    assert np.nanmax(whole) > 0.5
    for chunk in chunks:
        assert runout_of(*terrain, chunk=chunk, distance=300).tobytes() == whole.tobytes()


def test_debris_that_crosses_many_tiles_gives_the_same_bits():
    rows, columns = np.indices((700, 90))
    heights = 3 * (700 - rows) + 4 * abs(columns - 48 - 14 * np.sin(rows / 15))
    terrain = heights, 10, np.where(rows < 40, 0.9, 0)
    whole = runout_of(*terrain, distance=400)
    assert np.nanmax(whole[600:]) > MODERATE
    assert runout_of(*terrain, chunk=48, distance=400).tobytes() == whole.tobytes()


@pytest.mark.parametrize("cell", [30, 4])
def test_a_run_that_fails_part_way_resumes(cell):
    class Failing(MemoryScratch):
        left = math.inf

        def put(self, key, record):
            self.left -= 1
            if self.left < 0:
                raise OSError
            super().put(key, record)

    terrain, scratch = winding_valleys(4, cell), Failing()
    for _ in range(50):
        scratch.left = 25
        try:
            resumed = runout_of(*terrain, chunk=50, scratch=scratch)
            break
        except OSError:
            resumed = None
    assert _ > 0
    assert resumed.tobytes() == runout_of(*terrain).tobytes()
