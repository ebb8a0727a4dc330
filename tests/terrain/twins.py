"""Slow, obvious versions of the terrain variables, one cell at a time."""

import heapq

import numpy as np


def gradient(z, dx, dy):
    """Horn's p and q, with a missing neighbour mirrored through the centre."""
    padded = np.pad(z.astype(float), 1, constant_values=np.nan)
    p, q = np.full((2, *z.shape), np.nan)
    for row, column in np.argwhere(~np.isnan(z)):
        box = padded[row : row + 3, column : column + 3]
        box = np.where(np.isnan(box), 2 * box[1, 1] - box[::-1, ::-1], box)
        (a, b, c), (d, _, f), (g, h, i) = np.where(np.isnan(box), box[1, 1], box)
        p[row, column] = ((c + 2 * f + i) - (a + 2 * d + g)) / (8 * dx)
        q[row, column] = ((a + 2 * b + c) - (g + 2 * h + i)) / (8 * dy)
    return p, q


def over_window(values, inside, statistic):
    """`statistic` of the valid cells under the Boolean window `inside`."""
    down, across = (size // 2 for size in inside.shape)
    padded = np.pad(values.astype(float), ((down, down), (across, across)), constant_values=np.nan)
    out = np.full(values.shape, np.nan)
    for row, column in np.argwhere(~np.isnan(values)):
        cells = padded[row : row + 2 * down + 1, column : column + 2 * across + 1][inside]
        out[row, column] = statistic(cells[~np.isnan(cells)])
    return out


def circle(radius):
    i, j = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return i**2 + j**2 <= radius**2


def heat_load(slope, aspect, latitude):
    folded = np.radians(np.abs(180 - np.abs(aspect - np.where(latitude < 0, 315, 225))))
    s, lat = np.radians(slope), np.radians(np.abs(latitude))
    return np.exp(
        -1.467
        + 1.582 * np.cos(lat) * np.cos(s)
        - 1.5 * np.cos(folded) * np.sin(s) * np.sin(lat)
        - 0.262 * np.sin(lat) * np.sin(s)
        + 0.607 * np.sin(folded) * np.sin(s)
    )


def of_gradient(z, dx, dy, latitude):
    p, q = gradient(z, dx, dy)
    slope, flat = np.degrees(np.arctan(np.hypot(p, q))), (p == 0) & (q == 0)
    angle = np.arctan2(-p, -q)
    east, north = 0 - np.array([p, q]) / np.where(flat, 1, np.hypot(p, q))
    box = np.ones((3, 3), bool)
    easts, norths = over_window(east, box, np.sum), over_window(north, box, np.sum)
    no_mean = np.hypot(easts, norths) < 1e-12
    return {
        "elevation": z,
        "slope": slope,
        "aspect": np.where(flat, -1, np.degrees(angle) % 360),
        "linear_aspect": np.where(no_mean, -1, np.degrees(np.arctan2(easts, norths)) % 360),
        "northness": north,
        "eastness": east,
        "aspect_cosine": np.where(flat, 0, np.cos(angle - np.pi / 4)),
        "surface_area_ratio": dx * dy / np.cos(np.radians(slope)),
        "site_exposure": slope * np.cos(angle - np.pi),
        "heat_load": heat_load(slope, np.degrees(angle) % 360, latitude),
    }


def of_window(z, dx, dy, inside):
    slope = np.degrees(np.arctan(np.hypot(*gradient(z, dx, dy))))
    mean, variance, low, high = (over_window(z, inside, f) for f in (np.mean, np.var, min, max))
    span = np.where(high == low, np.inf, high - low)
    padded = np.pad(z.astype(float), 1, constant_values=np.nan)
    pairs = padded[:-2, 1:-1] + padded[2:, 1:-1], padded[1:-1, :-2] + padded[1:-1, 2:]
    uneven = abs(z - sum(np.where(np.isnan(pair), 2.0 * z, pair) for pair in pairs) / 4)
    return {
        "texture": over_window(uneven, inside, np.mean),
        "slope_excess": slope - over_window(slope, inside, np.mean),
        "height_above_lowest": z - low,
        "depth_below_highest": high - z,
        "mean_slope": over_window(slope, inside, np.mean),
        "slope_roughness": np.sqrt(over_window(slope, inside, np.std)),
        "slope_position": z - mean,
        "roughness": variance,
        "elevation_std": np.sqrt(variance),
        "relief": high - low,
        "dissection": (z - low) / span,
        "surface_relief_ratio": (mean - low) / span,
    }


def quadratic(z, dx, dy, across, down):
    """Least-squares a, b, c, d and e; a term that the cells cannot tell from earlier ones is 0."""
    padded = np.pad(z.astype(float), ((down, down), (across, across)), constant_values=np.nan)
    y, x = np.mgrid[down : -down - 1 : -1, -across : across + 1].astype(float)
    out = np.full((5, *z.shape), np.nan)
    for row, column in np.argwhere(~np.isnan(z)):
        box = padded[row : row + 2 * down + 1, column : column + 2 * across + 1] - z[row, column]
        known = ~np.isnan(box)
        terms = np.stack([x**0, x, y, x * y, x * x, y * y], axis=-1)[known]
        used, fit = [], np.zeros(6)
        for term in range(6):
            if np.linalg.matrix_rank(terms[:, [*used, term]]) > len(used):
                used.append(term)
        fit[used] = np.linalg.lstsq(terms[:, used], box[known])[0]
        out[:, row, column] = fit[[4, 5, 3, 1, 2]] / (dx * dx, dy * dy, dx * dy, dx, dy)
    return out


def curvatures(a, b, c, d, e):
    g = d**2 + e**2
    g = np.where(g < 1e-24, np.inf, g)
    along, across = a * d**2 + b * e**2 + c * d * e, b * d**2 + a * e**2 - c * d * e
    return {
        "longitudinal_curvature": -2 * along / g,
        "profile_curvature": -2 * along / g / (1 + g) ** 1.5,
        "cross_sectional_curvature": -2 * across / g,
        "plan_curvature": 2 * across / g**1.5,
        "curvature": -2 * (a + b) + 0 * d,
        "northward_tilt": -e,
        "eastward_tilt": -d,
    }


def dijkstra(slope, sources, dx, dy):
    """Least sum of step length times mean slope, over eight neighbours; NaN where no path leads."""
    best = np.full(slope.shape, np.nan)
    queue = [(0.0, row, column) for row, column in np.argwhere(sources & ~np.isnan(slope))]
    while queue:
        cost, row, column = heapq.heappop(queue)
        if not np.isnan(best[row, column]):
            continue
        best[row, column] = cost
        for i in range(max(row - 1, 0), min(row + 2, slope.shape[0])):
            for j in range(max(column - 1, 0), min(column + 2, slope.shape[1])):
                if np.isnan(best[i, j]) and not np.isnan(slope[i, j]):
                    length = np.hypot((i - row) * dy, (j - column) * dx)
                    step = length * (float(slope[row, column]) + float(slope[i, j])) / 2
                    heapq.heappush(queue, (cost + step, i, j))
    return best
