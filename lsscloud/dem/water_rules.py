"""Which level patches and lowlands are water. docs/water.md gives the rules in words."""

import numpy as np
import pyproj

from lsscloud.dem.decoding import LOWEST_LAND_M
from lsscloud.dem.water_survey import Survey
from lsscloud.errors import InputError
from lsscloud.kernels.shores import (
    BANK,
    CELLS,
    CORES,
    DEEP,
    DEEP_M,
    FALLING,
    OPEN,
    SHORE,
    STEP,
    UNEVEN,
    WALL,
)

LAND, LAKE, SEA = range(3)

#: A DEM may give the sea the level of a low or a high tide.
_LOWEST_TIDE_M, _HIGHEST_TIDE_M = -3.0, 1.0
#: Under the sea, anything lower than this is its floor and not its surface.
SEA_FLOOR_M = _LOWEST_TIDE_M - 1
_LEAST_LAKE_M2, _LEAST_LAKE_CELLS = 100_000, 20
#: A lake this large may have low shores.
_LARGE_LAKE_M2 = 5e6
#: Less counts too, from this many cells, where it is a third of its lowland.
_LEAST_SEA_FLOOR_M2, _LEAST_SEA_FLOOR_CELLS = 500_000, 100

#: Where dry land lies below `DEEP_M`: west, south, east, north, and a height that none is under.
_DEPRESSIONS = {
    "Jordan Rift": (35.0, 30.3, 35.9, 33.1, -450),
    "Danakil": (39.8, 12.8, 41.2, 14.7, -140),
    "Assal": (42.2, 11.5, 42.52, 11.9, -170),
    "Turpan": (88.3, 42.3, 90.2, 43.1, -170),
    "Qattara, Siwa and Faiyum": (24.0, 28.3, 31.2, 30.6, -150),
    "Caspian": (44.5, 36.4, 55.0, 50.5, -45),
    "Karagiye and Kaundy": (51.4, 42.7, 53.5, 43.9, -145),
    "Sarygamysh and Akjagaya": (56.5, 40.5, 58.7, 42.5, -95),
    "Death Valley": (-117.4, 35.8, -116.5, 36.9, -95),
    "Salton": (-116.4, 32.3, -115.1, 33.9, -85),
    "San Julián": (-68.9, -49.8, -67.9, -49.3, -115),
    "Valdés": (-64.1, -42.75, -63.7, -42.3, -50),
    "Chotts Melrhir and el Gharsa": (5.8, 33.6, 8.3, 34.7, -50),
    "Enriquillo": (-72.0, 18.3, -71.3, 18.65, -55),
    "Kati Thanda": (136.3, -29.6, 138.3, -27.5, -25),
}


def refuse_collar(found: Survey, takes_water: bool = True) -> None:
    """Refuse a level, most often 0, that stands for nodata: it meets the land in a wall."""
    levels, group = np.unique(found.patches.values[found.is_patch], return_inverse=True)
    counts = found.patch_counts[:, found.is_patch]
    edge, shore, step, wall, pieces = (
        np.bincount(group, each) for each in (*counts[[OPEN, SHORE, STEP, WALL]], counts[OPEN] > 0)
    )
    # Clipping leaves a frame, and reprojecting a wedge on each side.
    surrounds = (edge >= 0.75 * 2 * sum(found.grid.shape)) | (pieces >= 4)
    is_low_collar = (wall > 0.25 * shore) | (surrounds & (step > 0.9 * shore))
    collars = levels[np.where(levels <= 0, is_low_collar, surrounds & (wall > 0.9 * shore))]
    # A border of one cell, or specks of 0, are too thin to be patches.
    zeros = found.lowland_counts[:, found.lowest == 0].sum(axis=1)
    if zeros[WALL] > 0.5 * zeros[SHORE] or (zeros[STEP] > 0.9 * zeros[SHORE] and not zeros[CORES]):
        collars = np.append(collars, 0)
    for level in collars:
        value = f"{level + 0:g}"
        real = (
            "sea under cliffs, give --water sea-floor" if level <= 0 else "land, give --water none"
        )
        raise InputError(
            f"Part of the DEM is exactly {value} m, and meets the rest in a sheer step. "
            f"If it stands for no data, say so with --nodata {value}. "
            + (f"If it is {real}." if takes_water else "Do so too if it is sea under cliffs.")
        )


def classify(found: Survey, has_sea_floor: bool) -> tuple[np.ndarray, np.ndarray]:
    """The kind of each patch, and the height from which each lowland is sea, or infinity."""
    level, counts = found.patches.values, found.patch_counts
    # A DEM of one height shows no shore, so nothing says that it is water.
    is_patch = found.is_patch & counts[SHORE].any()
    is_open = counts[OPEN] > 0
    is_lake = is_patch & _looks_like_lake(found)
    is_tidal = is_patch & (level > _LOWEST_TIDE_M) & (level < _HIGHEST_TIDE_M)
    is_sea = (
        is_tidal & is_open & (level >= 0) & ((level == 0) | (5 * counts[FALLING] < counts[SHORE]))
    )
    # A sea at low tide is seldom at whole metres, or beside one at 0, unless its sheets differ.
    tides = np.unique(level[is_tidal & (level < 0) & (level % 1 != 0)])
    if tides.size <= (level[is_sea] == 0).any() and not _has_tidal_sheets(found.grid.crs):
        is_tidal &= level >= 0  # the others are polders

    # A lowland is sea if it is mostly level. Its foreshore goes with it, but nothing far lower.
    size, lowland_is_open = found.lowland_counts[CELLS], found.lowland_counts[OPEN] > 0
    tidal = np.flatnonzero(is_tidal & (level <= 0))
    within = found.lowland_of[tidal]
    is_level = np.bincount(within, counts[CELLS, tidal], size.size) >= 0.6 * size
    is_level[found.lowland_of[is_sea & (level == 0)]] = True
    tidal = tidal[is_level[within]]
    at_sea = lowland_is_open[found.lowland_of[tidal]]
    tidal = tidal[np.isin(level[tidal], level[tidal[at_sea]])]  # a narrow strait may not show
    floor = np.full(size.size, np.inf, np.float32)
    np.minimum.at(floor, found.lowland_of[tidal], np.where(level[tidal] < 0, level[tidal] - 1, 0))

    if has_sea_floor:
        floor[lowland_is_open | (found.lowest < LOWEST_LAND_M)] = -np.inf
    else:
        _refuse_sea_floor(found, is_lake)
    is_sea |= is_lake & is_tidal
    return np.where(is_sea, SEA, is_lake * LAKE).astype(np.uint8), floor


def _has_tidal_sheets(crs: pyproj.CRS) -> bool:
    """Ordnance Survey gives each sheet's sea its own low tide, which may be exactly -1 or -2 m."""
    return crs.datum is not None and "Great Britain" in crs.datum.name


def _looks_like_lake(found: Survey) -> np.ndarray:
    level, counts = found.patches.values, found.patch_counts
    area_m2, shore = counts[CELLS] * found.grid.cell_area_m2, counts[SHORE]
    # In a DEM from contours, a level valley floor bends gently into its sides, with no bank.
    has_banks = counts[BANK] >= 0.3 * shore
    is_large = (area_m2 >= _LARGE_LAKE_M2) & (counts[BANK] >= 0.05 * shore)
    # What runs off the edge between geometric slopes is a drawn plain or valley, not a real lake.
    is_real = (shore > 20 * counts[OPEN]) | (2 * counts[UNEVEN] > shore) | (level < DEEP_M)
    is_polder = (level < 0) & (level >= DEEP_M)
    return (
        (area_m2 >= _LEAST_LAKE_M2)
        & (counts[CELLS] >= _LEAST_LAKE_CELLS)
        & (10 * counts[FALLING] < shore)
        & (has_banks | is_large)
        & is_real
        & ~is_polder
    )


def _refuse_sea_floor(found: Survey, is_lake: np.ndarray) -> None:
    """Ask about wide, deep ground that reaches the edge, unless it is known to be dry."""
    grid, deep = found.grid, found.lowland_counts[DEEP]
    lakes = np.flatnonzero(is_lake & (found.patches.values < DEEP_M))
    under_lakes = np.bincount(found.lowland_of[lakes], found.patch_counts[CELLS, lakes], deep.size)
    is_wide = deep * grid.cell_area_m2 >= _LEAST_SEA_FLOOR_M2
    is_wide |= (deep >= _LEAST_SEA_FLOOR_CELLS) & (3 * deep > found.lowland_counts[CELLS])
    is_open = found.lowland_counts[OPEN] > 0
    doubtful = np.flatnonzero(is_open & is_wide & (under_lakes < 0.05 * deep))
    for lowland in doubtful[np.argsort(found.first_deep[doubtful])]:
        row, column = divmod(found.first_deep[lowland], grid.width)
        to_degrees = pyproj.Transformer.from_crs(grid.crs, 4326, always_xy=True)
        lon, lat = to_degrees.transform(grid.x[column], grid.y[row])
        lowest = found.lowest[lowland]
        if not any(
            west <= lon <= east and south <= lat <= north and lowest >= bottom
            for west, south, east, north, bottom in _DEPRESSIONS.values()
        ):
            area_km2 = found.lowland_counts[CELLS, lowland] * grid.cell_area_m2 / 1e6
            raise InputError(
                f"{area_km2:,.1f} km² of the DEM near {lon:.3f}, {lat:.3f} lie below 0 m, down to "
                f"{lowest:.0f} m. Is that low ground sea? If so, give --water sea-floor. If it is "
                "dry land, give --water none, or the outlines of any water with --water FILE."
            )
