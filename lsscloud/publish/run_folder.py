"""The last passes of a run: its class breaks, then the cube and the slope-unit table together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from lsscloud.dem.slopes import slope_of
from lsscloud.errors import InputError, ScratchError, SourceError
from lsscloud.layers.classes import BY_AREA, class_codes, count_scores
from lsscloud.layers.protocol import Layer, Producer
from lsscloud.layers.schedule import Produced
from lsscloud.publish.contents import class_layer
from lsscloud.publish.cube import Cube
from lsscloud.publish.land import Blank, Blanked, blanked
from lsscloud.publish.layout import CUBE, UNITS
from lsscloud.publish.overview import Overview, decimate, stride_of
from lsscloud.publish.pyramid import add_overviews, coarsened
from lsscloud.publish.unit_table import UnitTable
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.rasters import Raster, read_shrunk
from lsscloud.tiling.scratch import Record
from lsscloud.tiling.streaming import sample

#: The values that every run needs, with their halos.
READS = {"elevation": 1, "slope_unit": 1, "unit_ids": 0}
_BLANK_TILES_A_JOB, _LAND_CELLS = 16, "land cells"


@dataclass(frozen=True)
class Maps:
    """Everything that goes into the cube. Every task of the last passes carries it."""

    #: Each producer's layers, with the classes of its scores.
    declared: Mapping[str, Sequence[Layer]]
    rasters: Mapping[str, Raster]
    blank: Blank

    @classmethod
    def of(cls, producers: Sequence[Producer], produced: Produced, area: Raster | None) -> "Maps":
        declared = {producer.name: list(producer.layers) for producer in producers}
        layers = [layer for own in declared.values() for layer in own]
        rasters = {layer.name: produced.values[layer.name] for layer in layers}
        for producer in producers:
            if any(layer.role == "score" for layer in declared[producer.name]):
                declared[producer.name].append(class_layer(producer.name, producer.label))
        covers = [rasters[layer.name] for layer in layers if layer.role == "cover"]
        return cls(
            {name: own for name, own in declared.items() if own}, rasters, Blank(covers, area)
        )

    @property
    def layers(self) -> list[Layer]:
        return [layer for own in self.declared.values() for layer in own]

    @property
    def scores(self) -> dict[str, Layer]:
        """By the name of their producer."""
        return self._with_role("score")

    @property
    def applicability(self) -> dict[str, Layer]:
        return self._with_role("applicability")

    @property
    def land(self) -> Raster:
        """The elevation of the published land, and NaN elsewhere."""
        return Blanked(self.rasters["elevation"], self.blank)

    def _with_role(self, role: str) -> dict[str, Layer]:
        pairs = ((name, layer) for name, own in self.declared.items() for layer in own)
        return {name: layer for name, layer in pairs if layer.role == role}


@dataclass(frozen=True)
class Written:
    """What the last passes learned."""

    cube: Cube
    #: The groups that hold its overviews.
    levels: list[str]
    unit_schema: pa.Schema
    unit_count: int
    overview: Overview
    #: For each scored map, the cells in each of the six classes.
    class_cells: dict[str, np.ndarray]
    #: For each layer that marks cells, how many on land: those with 0 in an applicability layer,
    #: and with 1 in a caution.
    marked_cells: dict[str, int]

    @property
    def land_cells(self) -> int:
        return int(next(iter(self.class_cells.values())).sum())


def class_breaks(
    produced: Produced, maps: Maps, landslides: tuple[np.ndarray, np.ndarray] | None
) -> tuple[dict[str, tuple[list[float], str]], int]:
    """Each scored map's breaks and their basis, and how many cells are land.

    `landslides` are their rows and columns.
    """
    work, found = produced.work, {}
    tiles = work.each_tile("count-scores", partial(_count, maps))
    for name, layer in maps.scores.items():
        rule, at_landslides = layer.classes or BY_AREA, None
        if landslides is not None and rule.follows_inventory:
            at_landslides = sample(work.tiling, maps.rasters[layer.name], *landslides)
        found[name] = rule.breaks(total(tiles, name), at_landslides)
    return found, int(total(tiles, _LAND_CELLS))


def write_maps(
    produced: Produced,
    maps: Maps,
    breaks: Mapping[str, list[float]],
    land_cells: int,
    url: str,
    attrs: dict[str, Any],
) -> Written:
    """Write the cube and the table into the folder `url`."""
    work = produced.work
    cube = Cube.create(f"{url}/{CUBE}", work.tiling, maps.layers, attrs)
    table = UnitTable.of(work, maps.layers, maps.scores, produced.values["unit_ids"], land_cells)
    tiles = work.each_tile("write-cube", partial(_write_tile, cube, table, maps, breaks))
    class_cells = {name: total(tiles, f"class_{name}")[1:] for name in maps.scores}
    if not any(tile["shards"].size for tile in tiles):
        raise InputError(
            "The DEM has no land in this area: every cell is nodata, water or under -500 m. "
            "Check --aoi, --nodata, --water and --z-unit."
        )
    empty = [tile for tile in work.tiling.whole.tiles if tile not in work.tiling]
    groups = (
        empty[at : at + _BLANK_TILES_A_JOB] for at in range(0, len(empty), _BLANK_TILES_A_JOB)
    )
    jobs = {group[0].name: partial(_write_empty, cube, maps, work.grid, group) for group in groups}
    blanks = list(work.run("write-empty-tiles", jobs).values())
    work.discard(*sorted(produced.scratch))

    schema, count = table.write(f"{url}/{UNITS}", tiles)
    # Both read every chunk back, so one that was lost since an earlier try is never published.
    others = cube.rasters.keys() - {layer.name for layer in coarsened(work.grid, maps.layers)}
    try:
        work.whole.each_tile("verify-cube", partial(cube.verify, others), again=True)
        levels = add_overviews(work, cube, maps.layers)
    except SourceError as error:
        raise ScratchError(
            f"{str(error).partition('. ')[0]}. Make sure that nothing else cleans that location, "
            "and run again."
        ) from None
    marks = [layer.name for layer in maps.layers if layer.role in ("applicability", "caution")]
    marked = {name: int(total(tiles, name)) for name in marks}
    overview = Overview.join(work.grid, maps.layers, tiles + blanks)
    return Written(cube, levels, schema, count, overview, class_cells, marked)


def total(summaries: list[Record], name: str) -> np.ndarray:
    """The sum of one array of every summary."""
    return np.sum([summary[name] for summary in summaries], axis=0)


def _is_of_land(layer: Layer) -> bool:
    return bool(layer.by_unit) or layer.role not in (None, "cover") or layer.name == "slope_unit"


def _count(maps: Maps, tile: Window) -> Record:
    blank = np.isnan(maps.land.read(tile))
    return {_LAND_CELLS: np.array(blank.size - np.count_nonzero(blank))} | {
        name: count_scores(blanked(maps.rasters[layer.name].read(tile), blank, np.nan))
        for name, layer in maps.scores.items()
    }


def _write_tile(
    cube: Cube, table: UnitTable, maps: Maps, breaks: Mapping[str, list[float]], tile: Window
) -> Record:
    grid, around, inner = table.work.grid, tile.grown(1), np.s_[1:-1, 1:-1]
    heights = maps.rasters["elevation"].read(around)
    covered = maps.blank.covered(around)
    unknown = (np.isnan(heights) & ~covered) | maps.blank.outside(around)
    no_land = unknown | covered
    units = blanked(maps.rasters["slope_unit"].read(around), no_land, 0)
    layers = {"elevation": heights[inner], "slope_unit": units[inner]}
    no_land, summary = no_land[inner], {}
    for layer in (layer for layer in maps.layers if layer.name in maps.rasters.keys() - layers):
        cells = maps.rasters[layer.name].read(tile).astype(layer.dtype, copy=False)
        layers[layer.name] = blanked(cells, no_land, layer.fill) if _is_of_land(layer) else cells
        if layer.role in ("applicability", "caution"):
            summary[layer.name] = np.array(
                np.count_nonzero(layers[layer.name] == (layer.role == "caution"))
            )
    for name, layer in maps.scores.items():
        layers[f"class_{name}"] = class_codes(layers[layer.name], breaks[name], ~no_land)

    near_gap = unknown[:-2] | unknown[1:-1] | unknown[2:]
    near_gap = near_gap[:, :-2] | near_gap[:, 1:-1] | near_gap[:, 2:]
    on_edge = near_gap & (layers["slope_unit"] > 0)
    cube.write(tile, layers)
    summary |= table.add_tile(tile, units, on_edge, slope_of(heights, grid), layers)
    return summary | decimate(tile, stride_of(grid), maps.layers, layers)


def _write_empty(cube: Cube, maps: Maps, grid: Grid, tiles: list[Window]) -> Record:
    """Tiles with no land, which are mostly one value, as that of the sea."""
    summary: Record = {}
    for tile in tiles:
        layers = {
            layer.name: np.full((1, 1), layer.fill, layer.dtype)
            if _is_of_land(layer)
            else read_shrunk(maps.rasters[layer.name], tile).astype(layer.dtype)
            for layer in maps.layers
        }
        cube.write(tile, layers)
        summary |= decimate(tile, stride_of(grid), maps.layers, layers)
    return summary
