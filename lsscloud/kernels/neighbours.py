"""Whether a point has a neighbour within a distance, among some thousand rows of many variables.

The rows lie in leaves of `LEAF` that are close together. A leaf is skipped when its bounding box
is too far, and left as soon as all its partial sums are too large. Rounding is monotone, so
neither shortcut can change an answer, and a point's answer does not depend on the one before it.
"""

import numpy as np

from lsscloud.kernels.compiling import inline, kernel
from lsscloud.kernels.simd import lanes_at_most, larger, load, lowest_bit, splat

LANES = 16
LEAF = 4 * LANES
#: Variables between looks at the partial sums.
STRIDE = 4


@inline
def _leaf_has(point: np.ndarray, leaves: np.ndarray, leaf: int, reach: float) -> bool:
    """Whether a row of the leaf lies within the squared distance `reach` of `point`."""
    limit = splat(reach)
    first = second = third = fourth = splat(np.float32(0))
    for start in range(0, point.size, STRIDE):
        for offset in range(STRIDE):
            variable = start + offset
            here, at = splat(point[np.uint64(variable)]), (leaf * point.size + variable) * LEAF
            a, b = load(leaves, at) - here, load(leaves, at + LANES) - here
            c, d = load(leaves, at + 2 * LANES) - here, load(leaves, at + 3 * LANES) - here
            first, second = first + a * a, second + b * b
            third, fourth = third + c * c, fourth + d * d
        near = lanes_at_most(first, limit) | lanes_at_most(second, limit)
        if not near | lanes_at_most(third, limit) | lanes_at_most(fourth, limit):
            return False
    return True


@inline
def _boxes_near(point: np.ndarray, boxes: np.ndarray, group: int, reach: float) -> int:
    """One bit for each of a group of `LANES` leaves whose box is within `reach`."""
    zero = total = splat(np.float32(0))
    for variable in range(point.size):
        here, at = splat(point[variable]), (group * point.size + variable) * 2 * LANES
        gap = larger(larger(load(boxes, at) - here, here - load(boxes, at + LANES)), zero)
        total = total + gap * gap
    return lanes_at_most(total, splat(reach))


@inline
def _find_leaf(point: np.ndarray, leaves: np.ndarray, boxes: np.ndarray, reach: float) -> int:
    """A leaf with a row within `reach`, or -1."""
    for group in range(boxes.size // (2 * LANES * point.size)):
        near = _boxes_near(point, boxes, group, reach)
        while near:
            leaf = group * LANES + lowest_bit(near)
            if _leaf_has(point, leaves, leaf, reach):
                return leaf
            near &= near - 1
    return -1


@kernel
def has_neighbour(
    values: np.ndarray,
    variables: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    leaves: np.ndarray,
    boxes: np.ndarray,
    reach: float,
    point: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill `found` for the points ``(values[variables] - centres) * scales``.

    `leaves` is ``[leaf, variable, row]`` and `boxes` is ``[group, variable, (low, high), leaf]``,
    both flat. They and `point` are padded with zeros to a multiple of `STRIDE` variables.
    """
    # Neighbouring cells are alike, so the leaf that served the last one is tried first.
    last = 0
    for cell in range(found.size):
        for place in range(variables.size):
            point[place] = (values[variables[place], cell] - centres[place]) * scales[place]
        if _leaf_has(point, leaves, last, reach):
            found[cell] = True
        elif not np.isfinite(point.sum()):
            found[cell] = False
        else:
            leaf = _find_leaf(point, leaves, boxes, reach)
            found[cell] = leaf >= 0
            last = leaf if leaf >= 0 else last
