"""The arrays inside the offline report: compressed, and of bounded size whatever the area."""

import base64
import io
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import dask
import numpy as np
import pyarrow as pa
from PIL import Image

from lsscloud.evaluation.unit_columns import UnitBatches
from lsscloud.models.protocol import Model
from lsscloud.products.report_map import cell_codes, relief
from lsscloud.products.report_units import columns_needed, hundredths, reasons_in_words, unit_fields
from lsscloud.publish.coarsening import of_severity, takes_worst, worst
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.publish.overview import Overview
from lsscloud.tiling.rasters import Raster

if TYPE_CHECKING:
    from lsscloud.inventory.landslides import Inventory

#: Characters for all the arrays together, which leaves the rest of 20 MB to the text.
_BUDGET = 18_000_000
#: More units than this never fit, so their table is not read.
_MOST_UNITS = 1_000_000
#: Reasons take time for each unit.
_MOST_UNITS_EXPLAINED = 15_000


@dataclass
class Embedded:
    #: The cells along a side of one square of the map.
    stride: int
    #: As text, by name.
    arrays: dict[str, str] = field(default_factory=dict)
    #: By model, the sentences that its arrays of reasons point to.
    reasons: dict[str, list[str]] = field(default_factory=dict)

    def add(self, arrays: Mapping[str, str]) -> bool:
        """Take all of `arrays` if they fit, and otherwise none."""
        if fits := sum(map(len, [*self.arrays.values(), *arrays.values()])) <= _BUDGET:
            self.arrays |= arrays
        return fits


def embed(
    item: Mapping[str, Any],
    overview: Overview,
    unit_batches: UnitBatches,
    inventory: "Inventory | None",
    rasters: Mapping[str, Raster] | None,
    models: Mapping[str, Model | None],
) -> Embedded:
    """As much as fits of, in this order: the map, the units, their reasons, and cells' scores."""
    contents, count = Contents.of(item), item["properties"]["lsscloud:summary"]["slope_units"]
    while not (embedded := Embedded(overview.stride)).add(_picture(contents, overview, inventory)):
        overview = _halved(contents, overview)
    has_units = False
    if 0 < count <= _MOST_UNITS:
        table = pa.concat_tables(unit_batches(columns_needed(item)))
        units = {f"unit-{name}": _packed(one) for name, one in unit_fields(item, table).items()}
        cells = overview.layers["slope_unit"].astype("<u4").tobytes()
        has_units = embedded.add(units | {"units": _text(zlib.compress(cells, 1))})
    if overview.stride > 1 or rasters is None:
        return embedded

    window = overview.grid.window
    scores = {name: rasters[scored.scores].read(window) for name, scored in contents.maps.items()}
    if has_units and count <= _MOST_UNITS_EXPLAINED:
        for name, model in models.items():
            peaks = _peaks(contents.maps[name], table, overview.layers["slope_unit"], scores[name])
            # So few cells need no cluster, whose workers might not reach a model's scratch.
            with dask.config.set(scheduler="threads"):
                found = model and model.reasons(rasters["elevation"], overview.grid, *peaks)
            if found:
                sentences, ranked = reasons_in_words(found)
                if embedded.add({f"reasons-{name}": _packed(ranked.T)}):
                    embedded.reasons[name] = sentences
    embedded.add({f"scores-{name}": _packed(hundredths(cells)) for name, cells in scores.items()})
    return embedded


def _picture(
    contents: Contents, overview: Overview, inventory: "Inventory | None"
) -> dict[str, str]:
    grid, layers, jpeg = overview.grid, overview.layers, io.BytesIO()
    Image.fromarray(relief(layers["elevation"], grid)).save(jpeg, "JPEG", quality=70)
    arrays = {"relief": _text(jpeg.getvalue())}
    for name, scored in contents.maps.items():
        arrays[f"codes-{name}"] = _packed(cell_codes(contents, scored, layers))
    if inventory is not None:
        marked = np.zeros(grid.shape, np.uint8)
        marked[inventory.rows // overview.stride, inventory.columns // overview.stride] = 1
        arrays["landslides"] = _packed(marked)
    return arrays


def _halved(contents: Contents, overview: Overview) -> Overview:
    grid, layers = overview.grid, {}
    for name, cells in overview.layers.items():
        layer, layers[name] = contents.layers[name], cells[::2, ::2]
        if takes_worst(layer):
            layers[name] = of_severity(layer, worst(layer, cells, grid.window, 2))
    height, width = layers["elevation"].shape
    grid = replace(grid, dx=2 * grid.dx, dy=2 * grid.dy, height=height, width=width)
    return Overview(grid, 2 * overview.stride, layers)


def _peaks(
    scored: ScoredMap, table: pa.Table, units: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each unit's highest score, or of the first cell if it has none."""
    ids, highest = np.r_[0, table["slope_unit"]], np.r_[np.nan, table[scored.scores]]
    rows = ids.searchsorted(units.ravel())
    cells = np.flatnonzero(scores.ravel() == highest.take(rows))
    peaks = np.zeros(ids.size, np.int64)
    np.maximum.at(peaks, rows[cells], cells)
    return np.divmod(peaks[1:], units.shape[1])


def _packed(array: np.ndarray) -> str:
    """The size of an element, then the first byte of each, the second of each, and so on."""
    planes = np.ascontiguousarray(array).view(np.uint8).reshape(-1, array.itemsize).T
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return f"{array.itemsize}:{_text(packer.compress(planes.tobytes()) + packer.flush())}"


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
