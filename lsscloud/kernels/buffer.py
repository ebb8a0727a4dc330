"""Buffering a mask, at a cost that does not grow with the distance."""

import numpy as np

from lsscloud.kernels.compiling import kernel


def half_widths(distance_m: float, dx: float, dy: float) -> np.ndarray:
    """How many columns lie within the distance, at 0, 1, 2... rows away, centre to centre."""
    reach = distance_m * (1 + 1e-9)  # so that 60 m takes in three cells of 20.000000001 m
    rises = np.arange(int(reach / dy) + 1) * dy
    return (np.sqrt(np.maximum(reach**2 - rises**2, 0)) / dx).astype(np.int32)


@kernel
def buffer(mask: np.ndarray, half_widths: np.ndarray, out: np.ndarray) -> None:
    """Which cells of `out` are near a marked cell of `mask`, which has a halo on every side.

    Each column's nearest marked cell, up or down, covers a stretch of the row. A sweep each way
    along the row then finds the cells that some stretch covers.
    """
    halo, width = (mask.shape[0] - out.shape[0]) // 2, mask.shape[1]
    far = np.uint16(half_widths.size)
    covers = np.full(half_widths.size + 1, -1, np.int32)
    for rows in range(half_widths.size):
        covers[rows] = half_widths[rows]
    rows_up = np.empty(mask.shape, np.uint16)
    nearest, reach = np.full(width, far), np.empty(width, np.int32)
    for row in range(mask.shape[0]):
        marked, stored = mask[row], rows_up[row]
        for column in range(width):
            stored[column] = nearest[column] = (
                0 if marked[column] else min(nearest[column] + 1, far)
            )
    for row in range(mask.shape[0] - 1, halo - 1, -1):
        stored = rows_up[row]
        for column in range(width):
            nearest[column] = min(nearest[column] + 1, stored[column])
        if row < halo + out.shape[0]:
            left = right = np.int32(-1)
            for column in range(width):
                reach[column] = left = max(np.int32(left - 1), covers[nearest[column]])
            for step in range(width):
                back = np.uintp(width - 1 - step)
                reach[back] = right = max(np.int32(right - 1), reach[back])
            inner, near = reach[halo:], out[row - halo]
            for column in range(near.size):
                near[column] = inner[column] >= 0
