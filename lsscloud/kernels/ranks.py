"""The joint distribution of two variables in each of many domains, from mergeable counts.

Values are unsigned keys that sort as the variable does. Each domain has its own bins, with edges
at the quantiles of a sample, so no distribution can crowd into one bin. All arrays are ragged,
with one group a domain.
"""

import numpy as np

from lsscloud.kernels.compiling import kernel

#: A domain's bins come from at most this many cells, and from at least about half as many.
SAMPLE_SIZE = 16_384
#: No bin holds more than 1.25/512 of the sample, ties aside, so two hold less than 0.005.
BINS = 512
#: The most edges that `bin_edges` gives one domain.
MOST_EDGES = 4 * BINS + 3
_DEPTHS = 64
_TOP = np.uint32(0xFFFFFFFF)
_GUIDE_SIZE = 1 << 14


@kernel
def sampling_depths(cells: np.ndarray, width: int, first: int, stride: int) -> np.ndarray:
    """A pseudo-random depth for each of a tile's `cells`, d or more for one in 2^d.

    It depends only on the cell's place in the grid, whose rows are `stride` long.
    """
    depths = np.empty(cells.size, np.uint8)
    for index in range(cells.size):
        row = np.int64((cells[index] + 0.5) / width)
        mixed = np.uint64(first + cells[index] + row * (stride - width) + 1)
        for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed *= np.uint64(factor)
            mixed ^= mixed >> np.uint64(31)
        # The exponent of a float counts the leading zeros.
        bits = np.float64(np.int64(mixed >> np.uint64(11)) | 1).view(np.int64)
        depths[index] = 1023 + 52 - (bits >> 52)
    return depths


@kernel
def thin(depths: np.ndarray, starts: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Raise each group's floor until few enough cells are as deep, and tell which those are.

    Thinning parts and then their union gives the same cells as thinning the whole.
    """
    kept, counts = np.empty(depths.size, np.bool_), np.zeros(_DEPTHS, np.int64)
    for group in range(floors.size):
        own, keep = depths[starts[group] : starts[group + 1]], kept[starts[group] :]
        for depth in own:
            counts[depth] += 1
        left = own.size
        for level in range(_DEPTHS):
            if left > SAMPLE_SIZE:
                floors[group] = max(floors[group], level + 1)
            left -= counts[level]
            counts[level] = 0
        for index in range(own.size):
            keep[index] = own[index] >= floors[group]
    return kept


@kernel
def bin_edges(keys: np.ndarray, starts: np.ndarray, edges: np.ndarray, ends: np.ndarray) -> None:
    """Edges for each group of sorted `keys`: bin k holds the keys in (edge k − 1, edge k].

    A much-tied key gets a bin to itself, and in a small group every key does.
    """
    end = 0
    for group in range(starts.size - 1):
        own = keys[starts[group] : starts[group + 1]]
        step, pending, tied = max(own.size // BINS, 1), 0, 0
        edges[end] = 0
        end += 1
        for index in range(own.size):
            key, pending, tied = own[index], pending + 1, tied + 1
            if index + 1 < own.size and own[index + 1] == key:
                continue
            if pending >= step or index + 1 == own.size:
                if step > 1 and 4 * tied >= max(step, 5) and key - 1 > edges[end - 1]:
                    edges[end] = key - 1
                    end += 1
                edges[end], pending = key, 0
                end += 1
            tied = 0
        edges[end] = _TOP
        end += 1
        ends[group + 1] = end


@kernel
def locate(
    keys: np.ndarray,
    starts: np.ndarray,
    edges: np.ndarray,
    edge_starts: np.ndarray,
    bins: np.ndarray,
    shortfall: np.ndarray,
) -> None:
    """The bin of each key, and by what share of the bin's width it falls short of its top.

    A guide table over the keys' range gives a first guess that is nearly always right.
    """
    guide, per_width = np.empty(_GUIDE_SIZE + 1, np.uint16), np.empty(MOST_EDGES, np.float32)
    for group in range(starts.size - 1):
        own = edges[edge_starts[group] : edge_starts[group + 1]]
        first, last = np.uintp(starts[group]), np.uintp(starts[group + 1])
        low, high = np.int64(own[1]), np.int64(own[max(own.size - 3, 1)])
        slots, shift = min(starts[group + 1] - starts[group], _GUIDE_SIZE), 0
        while (high - low) >> shift > slots:
            shift += 1
        found = 1
        for slot in range(slots + 1):
            while own[found] < min(low + (slot << shift), high):
                found += 1
            guide[slot] = found
        for edge in range(1, own.size):
            per_width[edge] = 1 / max(np.int64(own[edge]) - own[edge - 1], 1)
        for index in range(first, last):
            key = keys[index]
            place = np.uintp(guide[np.uintp(min(max(key - low, 0) >> shift, slots))])
            place += np.uintp(own[place] < key)
            while own[place] < key:
                place += np.uintp(1)
            bins[index] = place
            shortfall[index] = np.float32(own[place] - key) * per_width[place]


@kernel
def tally(
    boxes: np.ndarray, counts: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray
) -> None:
    """Add up the `counts` of equal `boxes` in each group, in place. `table` is all zeros."""
    end = 0
    for group in range(starts.size - 1):
        first = end
        for index in range(np.uintp(starts[group]), np.uintp(starts[group + 1])):
            box = boxes[index]
            boxes[np.uintp(end)] = box
            end += table[box] == 0
            table[box] += counts[index]
        for place in range(np.uintp(first), np.uintp(end)):
            counts[place], table[boxes[place]] = table[boxes[place]], 0
        ends[group + 1] = end


@kernel
def joint_shares(
    boxes: np.ndarray,
    counts: np.ndarray,
    box_starts: np.ndarray,
    shapes: np.ndarray,
    starts: np.ndarray,
    located: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    shares: np.ndarray,
) -> None:
    """The share of each domain that is at or below each cell in both variables.

    It is exact at the corners of the bins, and bilinear between them. A box is the row of its bin
    times the columns of its domain's table, plus its column.
    """
    rows, row_shortfall, columns, column_shortfall = located
    most = 0
    for group in range(shapes.shape[0]):
        most = max(most, shapes[group, 0] * shapes[group, 1])
    table = np.empty(most, np.float64)
    for group in range(shapes.shape[0]):
        height, width = shapes[group, 0], shapes[group, 1]
        for box in range(height * width):
            table[box] = 0
        for index in range(box_starts[group], box_starts[group + 1]):
            table[boxes[index]] = counts[index]
        for row in range(1, height):
            previous, current, running = table[(row - 1) * width :], table[row * width :], 0.0
            for column in range(width):
                running += current[column]
                current[column] = running + previous[column]
        total = table[height * width - 1]
        for cell in range(np.uintp(starts[group]), np.uintp(starts[group + 1])):
            corner = rows[cell] * width + columns[cell]
            top, below = table[np.uintp(corner)], table[np.uintp(corner - width)]
            top -= column_shortfall[cell] * (top - table[np.uintp(corner - 1)])
            below -= column_shortfall[cell] * (below - table[np.uintp(corner - width - 1)])
            shares[cell] = (top - row_shortfall[cell] * (top - below)) / total
