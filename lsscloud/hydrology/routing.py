"""Flow routing from start to end: fill, directions, accumulation."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lsscloud.dem.slopes import Slope
from lsscloud.hydrology import accumulation, filling, flats
from lsscloud.kernels.directions import NO_LAND, steepest_descent
from lsscloud.options.mapping import DEFAULT_STREAM_AREA_M2, LEAST_STREAM_CELLS
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Derived, Raster, ScratchRaster
from lsscloud.tiling.scratch import Record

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
    slope: Slope
    filled: ScratchRaster
    direction: ScratchRaster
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
    cells = math.ceil((stream_area_m2 or DEFAULT_STREAM_AREA_M2) / grid.cell_area_m2 - 1e-9)
    return max(cells, LEAST_STREAM_CELLS if stream_area_m2 is None else 1)


def route(
    work: Workspace,
    elevation: Raster,
    *,
    surface: Raster | None = None,
    stream_area_m2: float | None = None,
    keep_filled: bool = True,
    stream_halo: int = 0,
    least_slope: float = 0,
) -> Flow:
    """Route flow over `surface`, by default the `elevation`, from which slope always comes.

    `stream_halo` is the halo with which streams will be read. Without `keep_filled`, the filled
    surface is not stored. An upslope slope up to `least_slope` is stored as 0, which packs small.
    """
    grid = work.grid
    count_type = np.uint32 if grid.height * grid.width < 2**32 else np.int64
    flow = Flow(
        grid,
        Slope(elevation, grid),
        work.raster("filled", np.float32, np.nan),
        work.raster("direction", np.uint8, NO_LAND, rim=2),
        work.raster("cells", count_type, 0, rim=max(2, stream_halo)),
        work.raster("upslope-slope", np.float32, np.nan),
        stream_threshold(grid, stream_area_m2),
    )
    surface = surface or elevation
    levels = filling.seam_levels(work, surface)
    found = work.each_tile("fill", partial(_direct, work, surface, flow, keep_filled), levels)
    work.discard("pits")
    shared = flats.drain_shared(work, found)
    leaving = work.each_tile("follow-flow", partial(_follow, work, flow), shared)
    work.discard("flats")
    entering = accumulation.inflows(work.tiling, leaving)
    work.each_tile("accumulate", partial(_accumulate, work, flow, least_slope), entering)
    return flow


def _direct(
    work: Workspace, surface: Raster, flow: Flow, keep: bool, tile: Window, levels: np.ndarray
) -> Record:
    filled = filling.flood(work, surface, tile, levels)
    if keep:
        flow.filled.write(tile, filled[1:-1, 1:-1])
    direction, level_bits = np.zeros(filled.shape, np.uint8), np.zeros(filled.shape, np.uint8)
    steepest_descent(filled, float(work.grid.dx), float(work.grid.dy), direction, level_bits)
    summary = flats.drain_locally(work, tile, direction, level_bits)
    work.scratch.put(f"flats/{tile.name}.direction", {"direction": direction})
    return summary


def _follow(work: Workspace, flow: Flow, tile: Window, shared: str | None) -> Record:
    padded = work.scratch.get(f"flats/{tile.name}.direction")["direction"].copy()
    flats.apply_shared(work, shared, padded)
    direction = np.ascontiguousarray(padded[1:-1, 1:-1])
    flow.direction.write(tile, direction)
    return accumulation.outflows(work.tiling, tile, direction, flow.slope)


def _accumulate(
    work: Workspace, flow: Flow, least_slope: float, tile: Window, inflow: np.ndarray
) -> None:
    inputs = flow.direction.read(tile), flow.slope.read(tile), inflow, flow.cells.dtype
    cells, mean_slope = accumulation.accumulate(work.tiling, tile, *inputs)
    flow.cells.write(tile, cells)
    mean_slope *= mean_slope > least_slope
    flow.upslope_slope.write(tile, mean_slope)


def _area_m2(cell_area_m2: float, cells: np.ndarray) -> np.ndarray:
    area = cells * float(cell_area_m2)
    area[cells == 0] = np.nan
    return area
