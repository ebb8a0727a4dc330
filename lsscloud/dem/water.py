"""Sea and lakes: found in the DEM or given by the user, and kept apart from the land."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import xarray as xr

from lsscloud.dem import water_rules
from lsscloud.dem.water_rules import LAKE, LAND, SEA, SEA_FLOOR_M
from lsscloud.dem.water_survey import LABELS, survey
from lsscloud.errors import InputError
from lsscloud.kernels.shores import HALO, take_shores
from lsscloud.layers.protocol import Key, Layer, Producer, Result, Site
from lsscloud.options.water import keyword_of
from lsscloud.tiling.bodies import painted
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Derived, Raster, ScratchRaster, read_shrunk
from lsscloud.tiling.scratch import Record

ELEVATION = Layer("elevation", "elevation", units="m")
WATER = Layer(
    "water", "1 on sea and lakes", "uint8", 0, role="cover", legend=(Key(1, "#a6cee3", "Water"),)
)


@dataclass(frozen=True)
class Waters:
    """A DEM divided into land, lakes and sea."""

    #: What slopes are measured on. It has the surface of sea and lakes, so that a cliff keeps its
    #: foot, but no sea floor.
    elevation: Raster
    #: `LAND`, `LAKE` or `SEA`. None if there is no water.
    kinds: Raster | None = None
    #: The tiles that are not all sea. None stands for all.
    tiles: list[Window] | None = None

    @property
    def land(self) -> Raster:
        """The elevation of the land alone."""
        return self.elevation if self.kinds is None else _Without(self.elevation, self.kinds)


@dataclass(frozen=True)
class Water(Producer):
    """Gives the `Waters` as ``waters``, and their two layers."""

    #: A value of the option ``water``.
    source: Any = "auto"
    is_resampled: bool = False
    name = "water"
    description = (
        "Sea and lakes have no score. Unless their outlines were given, they are where the DEM is "
        "exactly level, so ponds, rivers and water with a rough surface count as land."
    )
    layers = (ELEVATION, WATER)
    gives = ("waters",)
    obeys = ("water",)

    @property
    def inputs(self) -> Sequence[Any]:
        return [] if keyword_of(self.source) else [self.source]

    def needs(self, grid: Grid) -> Mapping[str, int]:
        return {"dem": HALO}

    def produce(self, site: Site) -> Result:
        work = site.work.around(site["dem"])
        waters = find_waters(work, site["dem"], self.source, self.is_resampled)
        kinds = waters.kinds or site.work.only([]).raster("water", np.uint8, LAND)
        values = {"elevation": waters.elevation, "waters": waters, "water": Derived(_is_wet, kinds)}
        return Result(values, tiles=waters.tiles)


def was_resampled(dem: xr.DataArray) -> bool:
    """Whether `open_dem` interpolated a DEM's cells, and so blurred its shores."""
    return json.loads(dem.attrs["provenance"])["resampling"] not in (None, "none")


def find_waters(
    work: Workspace, dem: Raster, source: Any = "auto", is_resampled: bool = False
) -> Waters:
    """Run the passes for `source`, which is a value of the option ``water``."""
    keyword = keyword_of(source)
    if keyword == "none":
        return Waters(dem)
    if keyword is None:
        waters = _stored(work, work, "water", dem, partial(_from_mask, _read_mask(work, source)))
        water_rules.refuse_collar(survey(work, waters.land))
        work.discard(LABELS, "water-mask")
        return waters

    found = survey(work, dem)
    if keyword == "auto":
        water_rules.refuse_collar(found)
    kind, floor = water_rules.classify(found, has_sea_floor=keyword == "sea-floor")
    tables = list(zip(found.patches.by_tile(kind), found.lowlands.by_tile(floor), strict=True))
    is_wet = [kinds.any() or (floors < np.inf).any() for kinds, floors in tables]
    wet, task = work.only(compress(work.tiling.tiles, is_wet)), partial(_from_labels, work)
    waters = _stored(work, wet, "water", dem, task, compress(tables, is_wet))
    work.discard(LABELS)
    if is_resampled and waters.kinds is not None:
        waters = _stored(work, work, "shores", dem, partial(_with_shores, dem, waters.kinds))
        work.discard("water")
    return waters


def _stored(
    work: Workspace, wet: Workspace, name: str, dem: Raster, kinds_of: Any, *per_tile: Any
) -> Waters:
    """Store ``kinds_of(tile, heights, *arguments)`` for the `wet` tiles."""
    kinds = wet.raster(name, np.uint8, LAND, rim=1)
    found = wet.each_tile(f"paint-{name}", partial(_paint, kinds_of, dem, kinds), *per_tile)
    has_water, has_floor, all_sea = np.reshape([tile["flags"] for tile in found], (-1, 3)).T
    if not has_water.any():
        return Waters(dem)
    at_sea = set(compress(wet.tiling.tiles, all_sea))
    elevation = _Without(dem, kinds, only_sea_floor=True) if has_floor.any() else dem
    return Waters(elevation, kinds, [t for t in work.tiling.tiles if t not in at_sea] or None)


@dataclass(frozen=True)
class _Without:
    """A DEM with NaN on its water, or only on its sea floor."""

    dem: Raster
    kinds: Raster
    only_sea_floor: bool = False

    def read(self, window: Window) -> np.ndarray:
        heights, kinds = self.dem.read(window), self.kinds.read(window)
        blank = _is_sea_floor(heights, kinds) if self.only_sea_floor else kinds != LAND
        return np.where(blank, np.float32(np.nan), heights)


def _is_wet(kinds: np.ndarray) -> np.ndarray:
    return (kinds != LAND).view(np.uint8)


def _is_sea_floor(heights: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    return (kinds == SEA) & (heights < SEA_FLOOR_M)


def _read_mask(work: Workspace, source: Any) -> Raster:
    """True on the user's water. The readers are slow to load, so they come late."""
    from lsscloud.dem.aligned import is_raster, open_aligned

    if is_raster(source):
        mask = open_aligned(
            source, work.grid, work.tiling.chunk, what="water mask", categorical=True
        )
        return work.ingest("water-mask", abs(mask) > 0, False)

    from lsscloud.storage.vectors import read_features
    from lsscloud.tiling.burning import Burned

    features = read_features(source, work.grid.crs, what="water layer")
    if (features.area == 0).any():
        raise InputError("The water layer holds points or lines. Give --water polygons only.")
    outlines = Burned(features, True, work.grid, False)
    if not outlines.touches(work.grid.window):
        raise InputError(
            "The water layer has no polygon within the DEM. Check its CRS and place, or give "
            "--water none if the area has no water."
        )
    return outlines.stored(work, "water-mask")


def _from_mask(mask: Raster, tile: Window, heights: np.ndarray) -> np.ndarray:
    kinds = np.where(heights > 0, np.uint8(LAKE), np.uint8(SEA))
    return kinds * (read_shrunk(mask, tile) & ~np.isnan(heights))


def _from_labels(
    work: Workspace, tile: Window, heights: np.ndarray, tables: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    labels, (kind, floor) = work.scratch.get(f"{LABELS}/{tile.name}"), tables
    kinds = painted(labels["patches"], kind, LAND)
    if (floor < np.inf).any():
        return np.where(heights >= painted(labels["lowlands"], floor, np.inf), np.uint8(SEA), kinds)
    return kinds


def _with_shores(dem: Raster, kinds: Raster, tile: Window, heights: np.ndarray) -> np.ndarray:
    own = read_shrunk(kinds, tile)
    if own.all() or not (sea := kinds.read(tile.grown(1)) == SEA).any():
        return own
    is_shore = np.zeros(tile.shape, bool)
    take_shores(dem.read(tile.grown(1)), sea, is_shore)
    return np.where(is_shore, np.uint8(SEA), own)


def _paint(kinds_of: Any, dem: Raster, raster: ScratchRaster, tile: Window, *tables: Any) -> Record:
    """Store a tile's kinds, and say if it has water, if it has sea floor, and if it is all sea."""
    heights = read_shrunk(dem, tile)
    kinds = kinds_of(tile, heights, *tables)
    raster.write(tile, kinds)
    has_sea = (at_sea := kinds == SEA).any()
    has_floor = has_sea and _is_sea_floor(heights, kinds).any()
    all_sea = has_sea and (at_sea | np.isnan(heights)).all()
    return {"flags": np.array([kinds.any(), has_floor, all_sea])}
