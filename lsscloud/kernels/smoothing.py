"""Separable filters, from cells to a coarser lattice and back.

Each value is a sum in a fixed order, so it does not depend on where its array starts.
"""

import numpy as np

from lsscloud.kernels.compiling import inline, kernel


@inline
def _scale(weight: float, values: np.ndarray, out: np.ndarray) -> None:
    for index in range(out.size):
        out[index] = weight * values[index]


@inline
def _add_pair(weight: float, before: np.ndarray, after: np.ndarray, total: np.ndarray) -> None:
    for index in range(total.size):
        total[index] += weight * (before[index] + after[index])


@kernel
def filter_planes(
    planes: np.ndarray,
    corner: tuple[int, int],
    taps: tuple[np.ndarray, np.ndarray],
    steps: tuple[int, int],
    out: np.ndarray,
) -> None:
    """Weighted sums around cells that lie `steps` apart, the first of which is at `corner`.

    `taps` are the weights down and across, from the centre outward, the same on either side.
    """
    (top, left), (down, across), (row_step, step) = corner, taps, steps
    halo = across.size - 1
    line = np.empty((out.shape[2] - 1) * step + 2 * halo + 1, np.float32)
    # Every `step`-th value lies side by side here, so that strided sums vectorise too.
    phases = (
        np.empty((step, line.size // step + 1), np.float32) if step > 1 else line.reshape(1, -1)
    )
    for plane in range(out.shape[0]):
        cells, start = planes[plane], left - halo
        for row in range(out.shape[1]):
            centre, sums = top + row * row_step, out[plane, row]
            _scale(down[0], cells[centre, start:], line)
            for tap in range(1, down.size):
                _add_pair(down[tap], cells[centre - tap, start:], cells[centre + tap, start:], line)
            for phase in range(step if step > 1 else 0):
                source, target = line[phase::step], phases[phase]
                for index in range(source.size):
                    target[index] = source[index]
            _scale(across[0], phases[halo % step, halo // step :], sums)
            for tap in range(1, across.size):
                west, east = halo - tap, halo + tap
                before, after = (
                    phases[west % step, west // step :],
                    phases[east % step, east // step :],
                )
                _add_pair(across[tap], before, after, sums)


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
