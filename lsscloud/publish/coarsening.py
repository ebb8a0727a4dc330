"""The worst of a block of cells, so that a coarse pixel never understates what it covers."""

import numpy as np

from lsscloud.kernels.shrinking import block_maxima
from lsscloud.layers.protocol import Layer
from lsscloud.tiling.grid import Window

#: Class codes from no land to very high. Unknown ground outranks low ground, and no other.
BY_SEVERITY = np.array([0, 1, 2, 6, 3, 4, 5], np.uint8)
_NOT_ASSESSED, _MODERATE = np.uint8(6), np.uint8(3)
#: For each role whose blocks take their worst cell, its values from the best to the worst.
_VALUES: dict[str, np.ndarray] = {
    "classes": BY_SEVERITY,
    "applicability": np.array([np.nan, 1, 0], np.float32),
    "caution": np.array([0, 1], np.uint8),
    "cover": np.array([0, 1], np.uint8),
}


def takes_worst(layer: Layer) -> bool:
    return layer.role in _VALUES


def severity(layer: Layer, cells: np.ndarray) -> np.ndarray:
    """Each cell as a byte that is higher the worse it is."""
    if layer.role == "classes":
        return class_severity(cells)
    if layer.role == "applicability":
        return (cells <= 1).view(np.uint8) + (cells == 0)
    return (cells == 1).view(np.uint8)


def class_severity(codes: np.ndarray) -> np.ndarray:
    """Each code's place in `BY_SEVERITY`, by arithmetic, which is quicker than looking it up."""
    return codes + (codes >= _MODERATE) - (codes == _NOT_ASSESSED) * np.uint8(4)


def of_severity(layer: Layer, severities: np.ndarray) -> np.ndarray:
    """Undo `severity`."""
    return _VALUES[str(layer.role)].take(severities)


def blocks_of(window: Window, step: int) -> Window:
    """The blocks of `step` cells a side that `window` touches, counted from the grid's corner."""
    top, left = window.top // step, window.left // step
    return Window(top, left, -(-window.bottom // step) - top, -(-window.right // step) - left)


def worst(layer: Layer, cells: np.ndarray, window: Window, step: int) -> np.ndarray:
    """The highest `severity` in each of the `blocks_of` a window. One cell may stand for all."""
    severities = severity(layer, cells)
    if step == 1 or cells.size == 1:
        return severities
    out = np.empty(blocks_of(window, step).shape, np.uint8)
    block_maxima(severities, step, window.top % step, window.left % step, out)
    return out
