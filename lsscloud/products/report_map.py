"""What the report's map is drawn from: compressed arrays, of bounded size whatever the area."""

import base64
import io
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyproj
from PIL import Image

from lsscloud.evaluation.unit_columns import UnitBatches, unit_columns
from lsscloud.layers.classes import NAMES
from lsscloud.products.pictures import hillshade
from lsscloud.publish.contents import ScoredMap
from lsscloud.publish.overview import Overview
from lsscloud.tiling.grid import Grid

if TYPE_CHECKING:
    from lsscloud.inventory.landslides import Inventory

#: The codes of a map cell that follow its classes.
NO_LAND, OUTSIDE_APPLICABILITY = len(NAMES), 8
#: Characters for all the arrays together, which leaves the rest of 20 MB to spare.
_BUDGET = 18_000_000
_DEGREE_LATTICE = 17
_STEPS = (1, 2, 4, 8, 16, 32, 64)


def class_codes(overview: Overview, scored: ScoredMap) -> np.ndarray:
    """Each cell's class or `NO_LAND`, plus `OUTSIDE_APPLICABILITY` where that holds."""
    classes = overview.layers[scored.classes]
    codes = np.where(classes > 0, classes - 1, np.uint8(NO_LAND))
    if scored.applicability:
        codes += (overview.layers[scored.applicability] == 0) * np.uint8(OUTSIDE_APPLICABILITY)
    return codes


def map_data(
    overview: Overview,
    maps: Mapping[str, ScoredMap],
    unit_batches: UnitBatches,
    unit_scores: list[str],
    inventory: "Inventory | None",
) -> tuple[dict[str, Any], dict[str, str]]:
    """A description of the map, and its arrays as text by name."""
    grid, shade = overview.grid, io.BytesIO()
    Image.fromarray(hillshade(overview.layers["elevation"], grid)).save(shade, "JPEG", quality=75)
    arrays = {"hillshade": base64.b64encode(shade.getvalue()).decode()}
    for name, scored in maps.items():
        arrays[f"classes-{name}"] = _packed(class_codes(overview, scored), zlib.Z_RLE)
    if inventory is not None:
        fine, marked = inventory.tiling.grid, np.zeros(grid.shape, np.uint8)
        cells = grid.cells_at(fine.x[inventory.columns], fine.y[inventory.rows])
        marked[*np.clip(np.column_stack(cells), 0, np.subtract(grid.shape, 1)).T] = 1
        arrays["landslides"] = _packed(marked, zlib.Z_RLE)

    columns = ["area_m2", "mean_slope", *unit_scores]
    step, units = _fitting_units(overview, unit_batches, columns, _BUDGET - _size(arrays))
    description = {
        "width": grid.width,
        "height": grid.height,
        "dx": grid.dx,
        "dy": grid.dy,
        "unitStep": step,
        "unitColumns": columns,
        "degrees": _degrees(grid),
        "noLand": NO_LAND,
        "outside": OUTSIDE_APPLICABILITY,
    }
    return description, arrays | units


def _fitting_units(
    overview: Overview, unit_batches: UnitBatches, columns: list[str], room: int
) -> tuple[int, dict[str, str]]:
    """The least step at which the units of every step-th cell fit in `room`, and their arrays."""
    for step in _STEPS:
        cells = np.ascontiguousarray(overview.layers["slope_unit"][::step, ::step], "<u4")
        flat = cells.ravel()
        ids = np.sort(flat[np.r_[True, flat[1:] != flat[:-1]]])
        ids = ids[np.r_[True, ids[1:] != ids[:-1]]]
        # With its share of the cells a value takes about four characters, so skip a vain try.
        if 4 * len(columns) * ids.size <= room or step == _STEPS[-1]:
            units = _units(cells, unit_columns(unit_batches, columns, ids))
            if _size(units) <= room:
                break
    return step, units


def _units(cells: np.ndarray, table: pd.DataFrame) -> dict[str, str]:
    # The top 24 bits of a float32 hold four digits. Byte by byte, like bytes lie together.
    values = np.ascontiguousarray(table.to_numpy("<f4", na_value=np.nan).T)
    planes = values.view(np.uint8).reshape(-1, 4)[:, 1:].T
    return {
        "unit-cells": _packed(cells),
        "unit-ids": _packed(np.diff(table.index.to_numpy(), prepend=0).astype("<i4")),
        "unit-values": _packed(planes, zlib.Z_RLE),
    }


def _packed(array: np.ndarray, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> str:
    packer = zlib.compressobj(1, strategy=strategy)
    return base64.b64encode(packer.compress(array.tobytes()) + packer.flush()).decode()


def _size(arrays: dict[str, str]) -> int:
    return sum(map(len, arrays.values()))


def _degrees(grid: Grid) -> list[Any]:
    """Longitudes and latitudes on a lattice over the map, for the page to interpolate."""
    west, south, east, north = grid.bounds
    x, y = np.meshgrid(*np.linspace((west, north), (east, south), _DEGREE_LATTICE).T)
    to_degrees = pyproj.Transformer.from_crs(grid.crs, 4326, always_xy=True)
    longitude, latitude = np.nan_to_num(to_degrees.transform(x, y), posinf=0)
    longitude = (longitude - longitude[0, 0] + 180) % 360 - 180 + longitude[0, 0]
    return np.round([longitude, latitude], 6).tolist()
