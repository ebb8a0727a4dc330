"""Roads, railways and pipelines cut into sections of one length, with their chainage."""

from typing import NamedTuple

import numpy as np
import shapely

from lsscloud.errors import InputError
from lsscloud.kernels.grouping import ranges

MOST_SECTIONS = 5_000_000
#: What is left of a line beyond its last whole section is rounding, if it is shorter than this.
_LEAST_M = 1e-3


class Sections(NamedTuple):
    #: The index of each section's feature.
    features: np.ndarray
    shapes: np.ndarray
    #: Metres from the line's first vertex. NaN for a feature that is no line, and stays whole.
    start_m: np.ndarray
    end_m: np.ndarray


def cut_lines(shapes: np.ndarray, length_m: float) -> Sections:
    """The features in order, each line as its sections. Chainage skips the gaps between parts.

    Examples
    --------
    >>> sections = cut_lines(np.array([shapely.LineString([(0, 0), (300, 0), (300, 400)])]), 500)
    >>> sections.shapes[0].wkt, sections.end_m.tolist()
    ('LINESTRING (0 0, 300 0, 300 200)', [500.0, 700.0])
    """
    lengths = np.where(shapely.get_dimensions(shapes) == 1, shapely.length(shapes), 0)
    is_line = lengths > 2 * _LEAST_M
    if not is_line.any():
        raise InputError("--segment cuts lines, and these features hold none. Leave it out.")
    counts = np.where(is_line, np.ceil((lengths - _LEAST_M) / length_m), 1).astype(np.int64)
    if counts.sum() > MOST_SECTIONS:
        raise InputError(
            f"--segment {length_m:g} would make {counts.sum():,} sections, and the limit is "
            f"{MOST_SECTIONS:,}. Give longer sections, or fewer lines."
        )
    features = np.repeat(np.arange(shapes.size), counts)
    place, cut = ranges(np.zeros_like(counts), counts), is_line[features]
    start = np.where(cut, place * float(length_m), np.nan)
    end = np.where(cut & (place + 1 == counts[features]), lengths[features], start + length_m)
    sections, owners = shapes[features], np.cumsum(is_line)[features[cut]] - 1
    sections[cut] = _stretches(shapes[is_line], owners, start[cut], end[cut])
    return Sections(features, sections, start, end)


def _stretches(
    lines: np.ndarray, owners: np.ndarray, start: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """The stretch of ``lines[owners]`` between each `start` and `end`, all at once.

    Every part of every line is laid end to end on one axis, on which a stretch is an interval.
    """
    parts, line_of = shapely.get_parts(lines, return_index=True)
    points, part_of = shapely.get_coordinates(parts, return_index=True)
    steps = np.hypot(*np.diff(points, axis=0).T) * (np.diff(part_of) == 0)
    along = np.append(0, np.cumsum(steps))
    origins = along[np.searchsorted(line_of[part_of], owners)]
    opens = along[np.searchsorted(part_of, np.arange(parts.size)).clip(max=along.size - 1)]
    closes = np.append(opens[1:], along[-1])

    # A piece is what one stretch holds of one part.
    low, high = origins + start, origins + end
    first = np.searchsorted(closes, low + _LEAST_M / 4)
    counts = np.searchsorted(opens, high - _LEAST_M / 4) - first
    stretch, part = np.repeat(np.arange(low.size), counts), ranges(first, counts)
    low, high = np.maximum(low[stretch], opens[part]), np.minimum(high[stretch], closes[part])
    stretch, part, low, high = (values[high > low] for values in (stretch, part, low, high))

    # Parts meet on the axis but not on the map, so each is moved one metre farther along.
    along, low, high = along + part_of, low + part, high + part
    inner = np.searchsorted(along, low, "right")
    sizes = np.searchsorted(along, high) - inner + 2
    piece = np.repeat(np.arange(sizes.size), sizes)
    at = along[ranges(inner - 1, sizes)].clip(low[piece], high[piece])
    corners = np.column_stack([np.interp(at, along, axis) for axis in points.T])
    pieces = shapely.linestrings(corners, indices=piece)
    whole = shapely.multilinestrings(pieces, indices=stretch)
    return np.where(np.bincount(stretch) == 1, shapely.get_geometry(whole, 0), whole)
