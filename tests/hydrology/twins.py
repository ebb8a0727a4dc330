"""Slow, obvious versions of the hydrology, on whole arrays, and terrain that is hard for it."""

import heapq
import math
from collections import deque
from itertools import pairwise

import numpy as np
from hypothesis import strategies as st
from scipy import ndimage

from tests.terrains import hills

STEPS = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]


def around(z, row, column):
    """Bit, row and column of each neighbour on land."""
    for bit, (down, across) in enumerate(STEPS):
        r, c = row + down, column + across
        if 0 <= r < z.shape[0] and 0 <= c < z.shape[1] and not np.isnan(z[r, c]):
            yield bit, r, c


def land(z):
    return [tuple(cell) for cell in np.argwhere(~np.isnan(z)).tolist()]


def priority_flood(z):
    filled = np.full_like(z, np.nan)
    heap = [(z[cell], cell) for cell in land(z) if len(list(around(z, *cell))) < 8]
    heapq.heapify(heap)
    while heap:
        level, cell = heapq.heappop(heap)
        if np.isnan(filled[cell]):
            filled[cell] = level
            for _, r, c in around(z, *cell):
                heapq.heappush(heap, (max(level, z[r, c]), (r, c)))
    return filled


def directions(filled, dx, dy):
    codes, steps = np.full(filled.shape, 255, "uint8"), {}
    for cell in land(filled):
        neighbours = list(around(filled, *cell))
        gradients = [
            (float(filled[cell]) - float(filled[r, c]))
            / math.hypot((r - cell[0]) * dy, (c - cell[1]) * dx)
            for _, r, c in neighbours
        ]
        steepest = max(gradients, default=0)
        if steepest > 0 or len(neighbours) < 8:
            codes[cell] = 1 << neighbours[gradients.index(steepest)][0] if steepest > 0 else 0
            steps[cell] = 0
    queue = deque(steps)
    while queue:
        cell = queue.popleft()
        for _, r, c in around(filled, *cell):
            if (r, c) not in steps and filled[r, c] == filled[cell]:
                steps[r, c] = steps[cell] + 1
                queue.append((r, c))
    for cell, count in steps.items():
        if count:
            nearer = [
                bit
                for bit, r, c in around(filled, *cell)
                if filled[r, c] == filled[cell] and steps[r, c] == count - 1
            ]
            codes[cell] = 1 << min(nearer, key=lambda bit: (bit % 2, bit))
    return codes


def step(cell, code):
    down, across = STEPS[int(code).bit_length() - 1]
    return cell[0] + down, cell[1] + across


def path(codes, cell):
    """The cells from `cell` to its outlet."""
    cells = [cell]
    while codes[cell]:
        cell = step(cell, codes[cell])
        cells.append(cell)
        assert len(cells) <= codes.size, "the flow goes round in a circle"
    return cells


def accumulate(codes, weights):
    total = np.where(np.isnan(weights), np.nan, 0.0)
    for start in land(weights):
        for cell in path(codes, start):
            total[cell] += weights[start]
    return total


def winding_flat(height, width, gap=1):
    """A level channel that snakes between walls to one way out."""
    z = np.full((height, width), 50, "float32")
    z[1:-1, 1:-1] = 10
    for turn, row in enumerate(range(1 + gap, height - 2, gap + 1)):
        z[row, (0 if turn % 2 else 1 + gap) : (width - 1 - gap if turn % 2 else width)] = 50
    z[min(1, height - 1), -1] = 5
    return z


@st.composite
def hard_terrain(draw, largest=28):
    """Noise, plateaus or winding flats, with nodata islands, down to one row or column."""
    height, width = (
        draw(st.one_of(st.integers(1, 3), st.integers(8, largest), st.just(largest))) for _ in "yx"
    )
    seed = draw(st.integers(0, 2**16))
    rng = np.random.default_rng(seed)
    z = {
        "noise": lambda: rng.normal(100, 20, (height, width)),
        "few levels": lambda: rng.integers(0, 3, (height, width)),
        "hills": lambda: hills(height, width, seed, 120),
        "plateaus": lambda: hills(height, width, seed, 120) // 30 * 30,
        "winding": lambda: winding_flat(height, width, int(rng.integers(1, 4))),
    }[draw(st.sampled_from(["noise", "few levels", "hills", "plateaus", "winding"]))]()
    z = z.astype("float32")
    holes = draw(st.sampled_from([0, 0, 0.01, 0.3]))
    z[(rng.random(z.shape) < holes) & (np.arange(z.size).reshape(z.shape) > 0)] = np.nan
    return z


def steepest(z, cell, dx, dy):
    """The code of the steepest way down the real surface; 0 in a pit."""
    gradients = {
        1 << bit: (float(z[cell]) - float(z[r, c]))
        / math.hypot((r - cell[0]) * dy, (c - cell[1]) * dx)
        for bit, r, c in around(z, *cell)
    }
    return max({0: 0} | gradients, key=lambda code: gradients.get(code, 0))


def overflowing(z, dx, dy):
    """Directions in which drowned cells run down to their pits, and the pits overflow."""
    filled = priority_flood(z)
    on_filled = directions(filled, dx, dy)
    drowned = {cell for cell in land(z) if filled[cell] > z[cell]}
    codes = on_filled.copy()
    for cell in land(z):
        code = steepest(z, cell, dx, dy)
        on_flat = on_filled[cell] and filled[step(cell, on_filled[cell])] == filled[cell]
        if cell in drowned or (code and (on_flat or filled[step(cell, code)] < filled[cell])):
            codes[cell] = code
    for pit in [cell for cell in drowned if not codes[cell]]:
        for cell, following in pairwise(path(on_filled, pit)):
            if filled[following] == filled[pit]:
                codes[cell] = on_filled[cell]
    return codes


def with_closed_basins(z, dx, dy, runoff_m, least):
    """The same, but a depression that would hold `runoff_m` drains to its lowest cell."""
    codes, depth = overflowing(z, dx, dy), priority_flood(z) - z
    cells = accumulate(codes, z * 0 + 1)
    labels, count = ndimage.label(depth > 0, np.ones((3, 3)))
    for inside in (labels == label for label in range(1, count + 1)):
        catchment = max(cells[inside].max(), inside.sum())
        if (
            inside.sum() >= least
            and np.rint(depth[inside] * 256).sum() > runoff_m * 256 * catchment
        ):
            # A deep shaft at the lowest cell is the only way out of a walled copy.
            walled = np.pad(np.where(inside, z, np.float32(1e6)), 1, constant_values=1e6)
            by_wall = ndimage.maximum_filter(walled, 3) > walled
            sink = np.unravel_index(np.lexsort([by_wall.ravel(), walled.ravel()])[0], walled.shape)
            walled[sink] = np.nan
            own = overflowing(walled, dx, dy)
            for bit, r, c in around(walled, *sink):
                own[r, c] = 1 << (bit ^ 4)
            own[sink] = 0
            codes[inside] = own[1:-1, 1:-1][inside]
    return codes
