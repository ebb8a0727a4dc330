"""D8 flow directions, in ESRI's codes: bit 0 is east, and the bits go on clockwise."""

import math

import numpy as np

from lsscloud.kernels.compiling import inline, kernel

OUTLET, NO_LAND = 0, 255
EAST, SOUTH_EAST, SOUTH, SOUTH_WEST, WEST, NORTH_WEST, NORTH, NORTH_EAST = (
    1 << n for n in range(8)
)
#: Row and column step of each bit.
STEPS = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])


def offsets(width: int) -> np.ndarray:
    """How far each bit's neighbour lies in a flattened array of this `width`."""
    return STEPS @ (width, 1)


def by_code(per_bit: np.ndarray) -> np.ndarray:
    """A table by direction code, with 0 for an outlet and for nodata."""
    table = np.zeros(256, per_bit.dtype)
    table[1 << np.arange(8)] = per_bit
    return table


@inline
def _compare(drop: float, per_metre: float, code: int, state: tuple) -> tuple:
    steepest, best, level, on_edge = state
    gradient = drop * per_metre
    wins = gradient > steepest
    return (
        gradient if wins else steepest,
        code if wins else best,
        level | (code if drop == 0 else 0),
        on_edge | (drop != drop),
    )


@kernel
def steepest_descent(
    filled: np.ndarray, dx: float, dy: float, direction: np.ndarray, flats: np.ndarray
) -> None:
    """Direction of each inner cell. The first of equal gradients, clockwise from east, wins.

    A cell with no lower neighbour is an outlet if it touches nodata. Otherwise it lies on a flat:
    its direction stays 0, and `flats` gets the bits of its neighbours at the same level.
    """
    along_x, along_y, diagonal = 1 / dx, 1 / dy, 1 / math.sqrt(dx * dx + dy * dy)
    for row in range(1, filled.shape[0] - 1):
        above, here, below = filled[row - 1], filled[row], filled[row + 1]
        codes, levels = direction[row, 1:], flats[row, 1:]
        for left in range(filled.shape[1] - 2):
            centre = np.float64(here[left + 1])
            state = _compare(centre - here[left + 2], along_x, EAST, (0.0, OUTLET, 0, False))
            state = _compare(centre - below[left + 2], diagonal, SOUTH_EAST, state)
            state = _compare(centre - below[left + 1], along_y, SOUTH, state)
            state = _compare(centre - below[left], diagonal, SOUTH_WEST, state)
            state = _compare(centre - here[left], along_x, WEST, state)
            state = _compare(centre - above[left], diagonal, NORTH_WEST, state)
            state = _compare(centre - above[left + 1], along_y, NORTH, state)
            _, best, level, on_edge = _compare(
                centre - above[left + 2], diagonal, NORTH_EAST, state
            )
            codes[left] = best if centre == centre else NO_LAND
            levels[left] = 0 if (best != OUTLET) | on_edge else level


@kernel
def point_downstream(direction: np.ndarray, down: np.ndarray) -> None:
    """Fill `down`, which is one cell larger on every side, and whose border cells are roots."""
    height, width = down.shape
    for column in range(width):
        down[0, column], down[height - 1, column] = column, (height - 1) * width + column
    for row in range(1, height - 1):
        codes, out, start = direction[row - 1], down[row, 1:], row * width
        down[row, 0], down[row, width - 1] = start, start + width - 1
        for column in range(width - 2):
            code = codes[column]
            # Opposite bits cancel, so NO_LAND, which has them all, stays where it is.
            east = (code & (NORTH_EAST | EAST | SOUTH_EAST)) != 0
            west = (code & (NORTH_WEST | WEST | SOUTH_WEST)) != 0
            south = (code & (SOUTH_EAST | SOUTH | SOUTH_WEST)) != 0
            north = (code & (NORTH_EAST | NORTH | NORTH_WEST)) != 0
            step = (width if south else 0) - (width if north else 0) + int(east) - int(west)
            out[column] = start + column + 1 + step


@kernel
def stop_at(direction: np.ndarray, barred: np.ndarray, out: np.ndarray) -> None:
    """Copy directions, with no land where `barred` and an outlet where flow would enter that.

    `barred` is padded by one cell.
    """
    for row in range(direction.shape[0]):
        above, here, below = barred[row], barred[row + 1], barred[row + 2]
        codes, stopped = direction[row], out[row]
        for left in range(codes.size):
            code = codes[left]
            enters = (code == EAST) & here[left + 2] | (code == WEST) & here[left]
            enters |= (code == NORTH) & above[left + 1] | (code == SOUTH) & below[left + 1]
            enters |= (code == NORTH_WEST) & above[left] | (code == NORTH_EAST) & above[left + 2]
            enters |= (code == SOUTH_WEST) & below[left] | (code == SOUTH_EAST) & below[left + 2]
            code = np.uint8(OUTLET) if enters else code
            stopped[left] = np.uint8(NO_LAND) if here[left + 1] else code


def downstream(direction: np.ndarray) -> np.ndarray:
    """The drainage forest of a tile padded by one cell, flattened."""
    down = np.empty(np.add(direction.shape, 2), np.uint32)
    point_downstream(direction, down)
    return down.reshape(-1)
