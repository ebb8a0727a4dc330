"""Stored numbers to values."""

import numpy as np

from lsscloud.kernels.compiling import kernel


@kernel
def decode(
    stored: np.ndarray,
    out: np.ndarray,
    nodata: tuple[float, float],
    scale: float,
    offset: float,
    lowest: float,
    highest: float,
) -> tuple[int, int]:
    """Scale flat `stored` into `out`, with NaN for nodata and for values under `lowest`.

    Returns how many values were under `lowest`, and how many over `highest`.
    """
    under = over = 0
    for index in range(stored.size):
        raw = np.float64(stored[index])
        value = np.nan if (raw == nodata[0]) | (raw == nodata[1]) else raw * scale + offset
        under += value < lowest
        over += value > highest
        out[index] = np.nan if value < lowest else value
    return under, over
