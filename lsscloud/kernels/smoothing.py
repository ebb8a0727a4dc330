"""Separable filters, from cells to a coarser lattice and back.

Each value is a sum in a fixed order, so it does not depend on where its array starts.
"""

import numpy as np

from lsscloud.kernels.compiling import inline, kernel


@inline
def _add(total: np.ndarray, weight: float, values: np.ndarray) -> None:
    for index in range(total.size):
        total[index] += weight * values[index]


@kernel
def filter_planes(
    planes: np.ndarray,
    corner: tuple[int, int],
    taps: tuple[np.ndarray, np.ndarray],
    steps: tuple[int, int],
    out: np.ndarray,
) -> None:
    """Weighted sums over windows that lie `steps` apart, the first of which starts at `corner`."""
    (top, left), (down, across), (row_step, column_step) = corner, taps, steps
    width = out.shape[2]
    line = np.empty((width - 1) * column_step + across.size, np.float32)
    # Every `column_step`-th value lies side by side here, so that strided sums vectorise too.
    phases = np.empty((column_step, line.size // column_step + 1), np.float32)
    for plane in range(out.shape[0]):
        for row in range(out.shape[1]):
            line[:] = 0
            for tap in range(down.size):
                _add(line, down[tap], planes[plane, top + row * row_step + tap, left:])
            if column_step > 1:
                for phase in range(column_step):
                    source, target = line[phase::column_step], phases[phase]
                    for index in range(source.size):
                        target[index] = source[index]
            sums = out[plane, row]
            sums[:] = 0
            for tap in range(across.size):
                shift, phase = divmod(tap, column_step)
                _add(sums, across[tap], phases[phase, shift:] if column_step > 1 else line[tap:])


@kernel
def spline_planes(
    nodes: np.ndarray,
    corner: tuple[int, int],
    weights: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """Cubic B-splines over `nodes`, at cells from `corner`, which counts from the second node.

    Each axis has ``weights[phase, 4]``, for a cell that lies `phase` cells past a node.
    """
    (top, left), (down, across) = corner, weights
    row_step, column_step = len(down), len(across)
    height, width = out.shape[1:]
    first_row, first_column = top // row_step, left // column_step
    spans = (left + width - 1) // column_step + 1 - first_column
    lines = np.empty(
        ((top + height - 1) // row_step + 4 - first_row, spans, column_step), np.float32
    )
    flat, skip, blend = (
        lines.reshape(len(lines), -1),
        left % column_step,
        np.empty(spans, np.float32),
    )
    for plane in range(out.shape[0]):
        for row in range(len(lines)):
            line = nodes[plane, first_row + row, first_column:]
            for phase in range(column_step):
                _blend(across[phase], line, line[1:], line[2:], line[3:], blend)
                target = lines[row, :, phase]
                for index in range(spans):
                    target[index] = blend[index]
        for row in range(height):
            at, phase = divmod(top % row_step + row, row_step)
            above, below = flat[at + 1, skip:], flat[at + 2, skip:]
            _blend(down[phase], flat[at, skip:], above, below, flat[at + 3, skip:], out[plane, row])


@inline
def _blend(
    weights: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray, out: np.ndarray
) -> None:
    wa, wb, wc, wd = weights[0], weights[1], weights[2], weights[3]
    for index in range(out.size):
        out[index] = wa * a[index] + wb * b[index] + wc * c[index] + wd * d[index]
