"""Parcels of debris that slide over a DEM, with friction and drag (Perla, Cheng and McClung 1980).

A parcel has a position, a heading, and a head: its kinetic energy as a height in metres. Every
step is equally long. Gravity bends the heading, the more the slower the parcel is, and chance turns
it a little. The share of its load that is still moving falls as 1 / age, where the age starts at 1
and grows with time. Each step adds that share, times the speed, to the cell on which it ends.

A path depends only on the cell where it starts, and loads are added as integers up to a limit. So
the result is the same in whatever order, and on whatever pieces of the DEM, the parcels are moved.
"""

from typing import Any, NamedTuple

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

#: The columns of a table of parcels. It is float64, which holds all of them exactly.
HEADING_X, HEADING_Y, HEAD, AGE, LIFE, LOAD, X, Y, SEED, KIND = range(10)
FIELDS = 10
#: The bits of a `KIND`. A large parcel runs on smoothed ground. A doubtful one comes from beyond
#: the data, and leaves its track in a plane of its own.
LARGE, DOUBTFUL = 1, 2
#: The planes of tracks. Old parcels that have slowed down, as on a fan, are few and spread wide.
NARROW, WIDE, UNKNOWN = range(3)
#: Positions count this many binary places of a cell, rightward and downward from the grid's corner.
PLACES = 10
#: What a load of 1 adds to a track, which is an int32.
UNIT = 2**18
#: Steps between looks at whether a parcel has left its area.
BURST = 4
#: Past this age, parcels are thinned out instead of growing lighter, which saves most steps.
THINNING_AGE = 4.0
OLDEST_AGE = 80.0

#: Lighter loads are released from fewer cells instead.
_LEAST_LOAD = 0.0005
_STEEPEST = 10.0
#: Nothing starts on a gentler gradient than the first, and no more on a steeper than the second.
_GENTLEST_SOURCE, _STEEPEST_SOURCE = np.float32(0.1), np.float32(1.2)
_SLOW = 0.45
#: The most that a track holds, which is far past any real load.
_FULL = np.int32(2**30 - 1)
# The parcels in motion lie in two flat arrays, a row for each field, so that a step vectorises.
_LANES = 256
_RISE_X, _RISE_Y, _SPEED = range(LOAD + 1, LOAD + 4)
_X, _Y, _SEED, _KIND, _GROUND_AT, _TRACK_AT, _DEPOSIT = range(7)


class Motion(NamedTuple):
    """What one step does, all as float32."""

    step_m: np.float32
    #: Its length in units of position, along each axis.
    step_x: np.float32
    step_y: np.float32
    friction: np.float32
    #: The share of the head that drag leaves, and the head won for each unit of net gradient.
    kept: np.float32
    gain_m: np.float32
    #: One over the head at a speed of 1, and the age that a step adds at that speed.
    per_head: np.float32
    ageing: np.float32
    #: The tangent of the widest chance turn.
    turn: np.float32


@inline
def _rise(behind: float, here: float, ahead: float, per_m: float) -> Any:
    """The gradient across a cell; from one side beside a gap, and 0 in it."""
    before, after = here - behind, ahead - here
    rise: Any = (before if before == before else after) + (after if after == after else before)
    rise = min(max(rise * per_m, np.float32(-_STEEPEST)), np.float32(_STEEPEST))
    return rise if (before == before) | (after == after) else np.float32(0)


@kernel
def gradients(elevation: np.ndarray, dx: float, dy: float, out: np.ndarray) -> None:
    """Fill ``out[axis, row, column]``, x first, from `elevation` with a halo of one cell."""
    per_x, per_y = np.float32(0.5 / dx), np.float32(0.5 / dy)
    for row in range(out.shape[1]):
        above, here, below = elevation[row], elevation[row + 1], elevation[row + 2]
        along_x, along_y = out[0, row], out[1, row]
        for at in range(along_x.size):
            along_x[at] = _rise(here[at], here[at + 1], here[at + 2], per_x)
        for at in range(along_y.size):
            along_y[at] = _rise(above[at + 1], here[at + 1], below[at + 1], per_y)


@kernel
def interleave(sharp: np.ndarray, halo: int, smooth: np.ndarray, ground: np.ndarray) -> None:
    """Lay two sets of `gradients` side by side, as ``ground[row, column, 4]``."""
    for row in range(ground.shape[0]):
        cells = ground[row].reshape(-1)
        first, second = sharp[0, row + halo, halo:], sharp[1, row + halo, halo:]
        third, fourth = smooth[0, row], smooth[1, row]
        for at in range(third.size):
            cells[4 * at], cells[4 * at + 1] = first[at], second[at]
            cells[4 * at + 2], cells[4 * at + 3] = third[at], fourth[at]


@inline
def _scrambled(number: int) -> int:
    """32 bits that look random (the finaliser of MurmurHash3)."""
    bits = ((number ^ number >> 16) * 0x85EBCA6B) & 0xFFFFFFFF
    bits = ((bits ^ bits >> 13) * 0xC2B2AE35) & 0xFFFFFFFF
    return bits ^ bits >> 16


@kernel
def weigh(
    sources: np.ndarray, sharp: np.ndarray, halo: int, scar: float, tracks: np.ndarray, margin: int
) -> np.ndarray:
    """The load that each of `sources` gives on its slope, which grows steeply past about 25°.

    Each also leaves `scar` times that on its own cell. The `gradients` have `halo` more cells on
    every side, and the plane of `tracks` has `margin` more.
    """
    loads = np.empty(sources.shape, np.float32)
    for row in range(len(loads)):
        along_x, along_y = sharp[0, row + halo, halo:], sharp[1, row + halo, halo:]
        given, out, track = sources[row], loads[row], tracks[row + margin, margin:]
        for at in range(out.size):
            rise = np.sqrt(along_x[at] * along_x[at] + along_y[at] * along_y[at])
            rise = min(max(rise, _GENTLEST_SOURCE), _STEEPEST_SOURCE)
            load = (rise - _GENTLEST_SOURCE) * (
                np.float32(0.2) + np.float32(1.5) * rise * rise * rise
            )
            out[at] = load * given[at] if given[at] > 0 else np.float32(0)
            track[at] = np.int32(out[at] * np.float32(scar * UNIT))
    return loads


@inline
def _launch(parcel: np.ndarray, row: int, column: int, bits: int, load: float, life: float) -> None:
    """A parcel at rest, somewhere in the middle half of its cell."""
    half = 1 << PLACES - 1
    parcel[HEADING_X] = parcel[HEADING_Y] = parcel[HEAD] = 0
    parcel[AGE], parcel[LIFE], parcel[LOAD] = 1, min(life, OLDEST_AGE), load
    parcel[X] = (column << PLACES) + half // 2 + (bits >> 1 & half - 1)
    parcel[Y] = (row << PLACES) + half // 2 + (bits >> 16 & half - 1)
    parcel[SEED], parcel[KIND] = np.int32(bits), bits & LARGE


@kernel
def release(loads: np.ndarray, top: int, left: int, per_cell: float, parcels: np.ndarray) -> int:
    """Share out `loads` among `parcels`, on average `per_cell` of them, and return their number.

    `loads` starts at the grid's cell `top`, `left`.
    """
    count = 0
    for across in range(loads.shape[1]):
        for down in range(loads.shape[0]):
            load, row, column = loads[down, across], top + down, left + across
            expected = per_cell * min(load * (1 / _LEAST_LOAD), 1.0)
            # Roberts's R2 sequence spreads those that go, and those that go far, evenly.
            even = (row * 0xC13FA9A9 + column * 0x91E10DA5) & 0xFFFFFFFF
            lot, each = (even + 0.5) * 0.5**32, max(load, _LEAST_LOAD) * (UNIT / per_cell)
            while lot < expected:
                even = _scrambled(even + 1)
                _launch(parcels[count], row, column, even, each, THINNING_AGE * expected / lot)
                count, lot = count + 1, lot + 1
    return count


@inline
def _steer(real: np.ndarray, whole: np.ndarray, lane: int, m: Motion) -> None:
    x, y = real[HEADING_X * _LANES + lane], real[HEADING_Y * _LANES + lane]
    rise_x, rise_y = real[_RISE_X * _LANES + lane], real[_RISE_Y * _LANES + lane]
    head = real[HEAD * _LANES + lane]
    seed = np.int32(whole[_SEED * _LANES + lane] * 1664525 + 1013904223)
    turn, inertia = np.float32(seed) * np.float32(0.5**31) * m.turn, head + head + np.float32(1)
    x, y = (x - y * turn) * inertia, (y + x * turn) * inertia
    x, y = x - rise_x * m.step_m, y - rise_y * m.step_m
    scale = np.float32(1) / np.sqrt(x * x + y * y + np.float32(1e-12))
    x, y = x * scale, y * scale
    head = head * m.kept - m.gain_m * (rise_x * x + rise_y * y + m.friction)
    real[HEADING_X * _LANES + lane], real[HEADING_Y * _LANES + lane] = x, y
    real[HEAD * _LANES + lane], whole[_SEED * _LANES + lane] = max(head, np.float32(0)), seed


@inline
def _advance(real: np.ndarray, whole: np.ndarray, lane: int, m: Motion) -> None:
    """A parcel that stops gets a life of 0, and stays where it is."""
    speed = np.sqrt(real[HEAD * _LANES + lane] * m.per_head)
    age, life = real[AGE * _LANES + lane] + m.ageing / speed, real[LIFE * _LANES + lane]
    moves = np.float32(1) if age < life else np.float32(0)
    moving = real[LOAD * _LANES + lane] * speed / min(age, np.float32(THINNING_AGE))
    real[AGE * _LANES + lane], real[LIFE * _LANES + lane] = age, life * moves
    real[_SPEED * _LANES + lane] = speed
    whole[_DEPOSIT * _LANES + lane] = np.int32(moving * moves)
    whole[_X * _LANES + lane] += np.int32(real[HEADING_X * _LANES + lane] * m.step_x * moves)
    whole[_Y * _LANES + lane] += np.int32(real[HEADING_Y * _LANES + lane] * m.step_y * moves)


@kernel
def _step(real: np.ndarray, whole: np.ndarray, count: int, motion: Motion) -> None:
    """Move each parcel once. Two short loops keep the processor busier than one long one."""
    for lane in range(count):
        _steer(real, whole, lane, motion)
    for lane in range(count):
        _advance(real, whole, lane, motion)


@kernel
def _locate(real: np.ndarray, whole: np.ndarray, count: int, width: int, size: int) -> None:
    """Note where each parcel's gradients lie, and where its deposit goes."""
    for lane in range(count):
        # The casts keep numba from widening to 64 bits, which would halve a vector's lanes.
        x, y = whole[_X * _LANES + lane], whole[_Y * _LANES + lane]
        cell = np.int32(np.int32(y >> PLACES) * width + np.int32(x >> PLACES))
        kind = whole[_KIND * _LANES + lane]
        is_old = real[AGE * _LANES + lane] > np.float32(THINNING_AGE)
        is_slow = real[_SPEED * _LANES + lane] < np.float32(_SLOW)
        plane = np.int32(WIDE) if is_old & is_slow else np.int32(NARROW)
        plane = np.int32(UNKNOWN) if kind >= np.int32(DOUBTFUL) else plane
        whole[_GROUND_AT * _LANES + lane] = 4 * cell + 2 * (kind & LARGE)
        whole[_TRACK_AT * _LANES + lane] = plane * size + cell


@kernel
def trace(
    parcels: np.ndarray,
    motion: Motion,
    ground: np.ndarray,
    corner: tuple[int, int],
    guard: int,
    tracks: np.ndarray,
) -> int:
    """Move `parcels` until they stop or come within `guard` cells of the edge of `ground`.

    `guard` must be more than a `BURST` of steps. `ground` and ``tracks[plane, row, column]`` start
    at the grid's cell `corner`. Those still moving are left first in `parcels`, and counted.
    """
    height, width = ground.shape[:2]
    rises, cells = ground.reshape(-1), tracks.reshape(-1)
    real, whole = np.zeros(9 * _LANES, np.float32), np.zeros(7 * _LANES, np.int32)
    origin = (corner[1] << PLACES, corner[0] << PLACES, 0, 0)
    count, taken, strays = min(len(parcels), _LANES), 0, 0
    while count:
        for lane in range(count - 1, -1, -1):
            if real[LIFE * _LANES + lane]:
                x, y = whole[_X * _LANES + lane] >> PLACES, whole[_Y * _LANES + lane] >> PLACES
                if (x >= guard) & (x < width - guard) & (y >= guard) & (y < height - guard):
                    continue
                for field in range(X):
                    parcels[strays, field] = real[field * _LANES + lane]
                for field in range(FIELDS - X):
                    parcels[strays, X + field] = whole[field * _LANES + lane] + origin[field]
                strays += 1
            if taken < len(parcels):
                for field in range(X):
                    real[field * _LANES + lane] = parcels[taken, field]
                for field in range(FIELDS - X):
                    whole[field * _LANES + lane] = parcels[taken, X + field] - origin[field]
                taken += 1
            else:
                count -= 1
                for field in range(X):
                    real[field * _LANES + lane] = real[field * _LANES + count]
                for field in range(FIELDS - X):
                    whole[field * _LANES + lane] = whole[field * _LANES + count]
        _locate(real, whole, count, np.int32(width), np.int32(height * width))
        for _ in range(BURST):
            for lane in range(count):
                at = np.uint64(np.uint32(whole[_GROUND_AT * _LANES + lane]))
                real[_RISE_X * _LANES + lane] = rises[at]
                real[_RISE_Y * _LANES + lane] = rises[at + np.uint64(1)]
            _step(real, whole, count, motion)
            _locate(real, whole, count, np.int32(width), np.int32(height * width))
            for lane in range(count):
                at = np.uint64(np.uint32(whole[_TRACK_AT * _LANES + lane]))
                cells[at] = min(np.int32(cells[at] + whole[_DEPOSIT * _LANES + lane]), _FULL)
    return strays


@kernel
def add_tracks(tracks: np.ndarray, down: int, across: int, total: np.ndarray) -> None:
    """Add planes of `tracks` to `total`, in which their corner lies `down` and `across`."""
    skip, first = max(-across, 0), max(across, 0)
    for plane in range(len(tracks)):
        for row in range(max(-down, 0), min(tracks.shape[1], total.shape[1] - down)):
            given, sums = tracks[plane, row, skip:], total[plane, row + down, first:]
            for at in range(min(given.size, sums.size)):
                sums[at] = min(np.int32(sums[at] + given[at]), _FULL)
