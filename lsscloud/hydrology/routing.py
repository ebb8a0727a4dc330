"""Flow routing from start to end: fill, directions, accumulation."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lsscloud.dem.slopes import Slope
from lsscloud.dem.water_rules import LAKE, SEA
from lsscloud.errors import InputError
from lsscloud.hydrology import accumulation, drowned
from lsscloud.hydrology.directing import Directions, Seams
from lsscloud.kernels.directions import NO_LAND, stop_at
from lsscloud.options.mapping import DEFAULT_STREAM_AREA_M2, LEAST_STREAM_CELLS
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.rasters import Derived, Raster, ScratchRaster
from lsscloud.tiling.scratch import Record

#: Without this, depressions are routed on the filled surface alone. It is for comparisons.
FOLLOW_SURFACE = True
MOST_STREAM_AREA_M2 = 1e10

#: Name, unit and description of each raster of a `Flow` that users can ask for.
FLOW_LAYERS: dict[str, dict[str, Any]] = {
    "filled": {"units": "m", "long_name": "elevation with depressions filled"},
    "flow_direction": {
        "long_name": "D8 flow direction",
        "comment": "ESRI codes: 1 east, 2 south-east ... 128 north-east; 0 outlet; 255 no land",
    },
    "drainage_area": {"units": "m2", "long_name": "drainage area, the cell itself included"},
    "upslope_slope": {"units": "degree", "long_name": "mean slope of the drainage area"},
}


@dataclass(frozen=True)
class Flow:
    """The routed terrain."""

    grid: Grid
    #: Begins the names of what is made from it, so that two flows can share a workspace.
    tag: str
    slope: Slope
    filled: Raster
    #: Flow passes through lakes, and ends beside the sea.
    direction: ScratchRaster
    #: The same, but flow also ends beside a lake.
    land_direction: ScratchRaster
    #: How many cells drain through each cell, itself included; 0 off land.
    cells: ScratchRaster
    upslope_slope: ScratchRaster
    #: A stream starts where this many cells drain.
    stream_cells: int

    @property
    def drainage_area(self) -> Raster:
        return Derived(partial(_area_m2, self.grid.cell_area_m2), self.cells)

    @property
    def stream(self) -> Raster:
        return Derived(partial(np.less_equal, self.stream_cells), self.cells)

    def layers(self) -> dict[str, tuple[Raster, Any]]:
        """The raster and data type for each of `FLOW_LAYERS`."""
        return {
            "filled": (self.filled, np.float32),
            "flow_direction": (self.direction, np.uint8),
            "drainage_area": (self.drainage_area, np.float64),
            "upslope_slope": (self.upslope_slope, np.float32),
        }


def stream_threshold(grid: Grid, stream_area_m2: float | None) -> int:
    """The fewest cells that make `stream_area_m2`, or the default area."""
    if stream_area_m2 is not None and stream_area_m2 > MOST_STREAM_AREA_M2:
        raise InputError(
            f"A stream area of {stream_area_m2:g} m² is past the limit of {MOST_STREAM_AREA_M2:g}. "
            f"Lower --stream-area: the default is {DEFAULT_STREAM_AREA_M2:,.0f}."
        )
    cells = math.ceil((stream_area_m2 or DEFAULT_STREAM_AREA_M2) / grid.cell_area_m2 - 1e-9)
    return max(cells, LEAST_STREAM_CELLS if stream_area_m2 is None else 1)


def route(
    work: Workspace,
    elevation: Raster,
    *,
    water: Raster | None = None,
    surface: Raster | None = None,
    on_filled: bool = False,
    stream_area_m2: float | None = None,
    keep_filled: bool = True,
    stream_halo: int = 0,
    least_slope: float = 0,
) -> Flow:
    """Route flow over `surface`, by default the `elevation`, from which slope always comes.

    `water` is `Waters.kinds`. With `on_filled`, flow in depressions follows the filled surface.
    `stream_halo` is the halo with which streams will be read. Without `keep_filled`, the filled
    surface is not stored. An upslope slope up to `least_slope` is stored as 0, which packs small.
    """
    grid, tag = work.grid, "filled-" if on_filled else ""
    count_type = np.uint32 if grid.height * grid.width < 2**32 else np.int64
    direction = work.raster(f"{tag}direction", np.uint8, NO_LAND, rim=2)
    filled = work.raster(f"{tag}fill", np.float32, np.nan)
    flow = Flow(
        grid,
        tag,
        Slope(elevation, grid),
        filled if water is None else Derived(_finite, filled),
        direction,
        direction if water is None else replace(direction, name=f"{tag}land-direction"),
        work.raster(f"{tag}cells", count_type, 0, rim=max(2, stream_halo)),
        work.raster(f"{tag}upslope-slope", np.float32, np.nan),
        stream_threshold(grid, stream_area_m2),
    )
    follows = FOLLOW_SURFACE and not on_filled
    # The heights of a conditioned surface have no unit, so no depression of it can be measured.
    surveys = follows and surface is None
    stored = filled if keep_filled else None
    directions = Directions(work, surface or elevation, tag, follows, stored, surveys, water)
    _Router(flow, directions, least_slope).run()
    return flow


@dataclass(frozen=True)
class _Router:
    """The passes from directions to a `Flow`."""

    flow: Flow
    directions: Directions
    least_slope: float

    def run(self) -> None:
        work, tag, tiling = self.directions.work, self.flow.tag, self.directions.work.tiling
        around, depressions = self.directions.solve()
        leaving = work.each_tile(f"{tag}follow-flow", self._follow, around.values())
        entering = list(accumulation.inflows(tiling, leaving))
        found = work.each_tile(f"{tag}accumulate", self._accumulate, entering)

        # Only now is it known what each depression receives. Where one is closed, the tiles that
        # this changes are done again.
        if self.directions.surveys and (
            closed := drowned.Closed.find(tiling, depressions, gather(found, "catchments"))
        ):
            changed = self._close(closed, around)
            leaving = [changed.get(*pair) for pair in zip(tiling.tiles, leaving, strict=True)]
            now = accumulation.inflows(tiling, leaving)
            jobs = {
                tile.name: partial(self._accumulate, tile, inflow)
                for tile, before, inflow in zip(tiling.tiles, entering, now, strict=True)
                if tile in closed or not np.array_equal(before, inflow)
            }
            work.run("closed-basin-accumulate", jobs)
        work.discard(self.directions.folder)

    def _close(
        self, closed: dict[Window, drowned.Closed], around: dict[Window, Seams]
    ) -> dict[Window, Record]:
        """Route the closed depressions on their own, each to its lowest cell."""
        work = self.directions.work.only(closed)
        walled = work.raster("closed-basins", np.float32, np.inf, rim=1)
        work.each_tile("closed-basin-surface", partial(self._wall_in, walled), closed.values())
        inner = Directions(work, walled, "closed-basin-", follows_surface=True)
        per_tile = closed.values(), inner.solve()[0].values(), (around[tile] for tile in closed)
        leaving = work.each_tile("closed-basin-flow", partial(self._redirect, inner), *per_tile)
        work.discard(walled.name, inner.folder)
        return dict(zip(closed, leaving, strict=True))

    def _wall_in(self, walled: ScratchRaster, tile: Window, closed: drowned.Closed) -> None:
        padded = np.pad(self.directions.surface.read(tile), 1)
        groups = self.directions.depressions(tile)
        walled.write(tile, closed.surface(self.flow.grid, tile, groups, padded))

    def _redirect(
        self, inner: Directions, tile: Window, closed: drowned.Closed, own: Seams, around: Seams
    ) -> Record:
        padded, kinds = self.directions.read(tile, around)
        cells = closed.cells(self.directions.depressions(tile))
        padded.reshape(-1)[cells] = inner.read(tile, own)[0].reshape(-1)[cells]
        return self._store(tile, padded, kinds)

    def _follow(self, tile: Window, around: Seams) -> Record:
        return self._store(tile, *self.directions.read(tile, around))

    def _store(self, tile: Window, padded: np.ndarray, kinds: np.ndarray | None) -> Record:
        flow, direction = self.flow, padded[1:-1, 1:-1].copy()
        if kinds is not None:
            direction = _stopped(direction, kinds == SEA)
            flow.land_direction.write(tile, _stopped(direction, kinds == LAKE))
        flow.direction.write(tile, direction)
        return accumulation.outflows(self.directions.work.tiling, tile, direction, flow.slope)

    def _accumulate(self, tile: Window, inflow: np.ndarray) -> Record:
        flow, directions, summary = self.flow, self.directions, {}
        inputs = flow.direction.read(tile), flow.slope.read(tile), inflow, flow.cells.dtype
        cells, mean_slope = accumulation.accumulate(directions.work.tiling, tile, *inputs)
        if directions.surveys:
            summary["catchments"] = drowned.catchments(directions.depressions(tile), cells)
        mean_slope *= mean_slope > self.least_slope
        if directions.water is not None:
            on_lake = directions.water.read(tile) == LAKE
            cells[on_lake], mean_slope[on_lake] = 0, np.nan
        flow.cells.write(tile, cells)
        flow.upslope_slope.write(tile, mean_slope)
        return summary


def _stopped(direction: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """A tile's directions with no land where `barred`, which is padded, and outlets beside it."""
    if not barred.any():
        return direction
    stopped = np.empty_like(direction)
    stop_at(direction, barred, stopped)
    return stopped


def _finite(filled: np.ndarray) -> np.ndarray:
    return np.where(filled > -np.inf, filled, np.float32(np.nan))


def _area_m2(cell_area_m2: float, cells: np.ndarray) -> np.ndarray:
    area = cells * float(cell_area_m2)
    area[cells == 0] = np.nan
    return area
