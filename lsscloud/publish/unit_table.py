"""The slope-unit table: each tile's share of it, and the GeoParquet file.

Units go in batches of consecutive ids, each a row group. Ids run from north to south, so a row
group is a band of the map, and no more than a few are ever in memory.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lsscloud.errors import SourceError
from lsscloud.kernels import zonal
from lsscloud.kernels.grouping import group_by
from lsscloud.kernels.outlines import UNIT_SHIFT
from lsscloud.layers.classes import HIGH, NAMES, NOT_ASSESSED, class_of_units
from lsscloud.layers.protocol import Layer
from lsscloud.models.protocol import score_layer
from lsscloud.publish.cube import damaged
from lsscloud.publish.polygons import MOST_AT_ONCE, assemble, corners_of
from lsscloud.storage.folders import Folder, failing_to
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.scheduling import in_order
from lsscloud.tiling.scratch import Record
from lsscloud.tiling.shuffle import Shuffle
from lsscloud.tiling.streaming import stream

_BATCH_CELLS, _MOST_IN_BATCH, _UNITS_A_TILE = 2**21, 2**16, 2**14


@dataclass(frozen=True)
class UnitTable:
    work: Workspace
    #: The layers that units sum up.
    layers: list[Layer]
    #: The name of each scored map, and of its layer of scores.
    scores: dict[str, str]
    #: Which of `scores` are models', and not those of a map such as runout.
    is_model: list[bool]
    #: The lowest id in each batch.
    firsts: np.ndarray

    @classmethod
    def of(
        cls,
        work: Workspace,
        layers: Sequence[Layer],
        scores: Mapping[str, Layer],
        ids: np.ndarray,
        land_cells: int,
    ) -> "UnitTable":
        in_batch = ids.size * _BATCH_CELLS // max(land_cells, 1)
        firsts = ids[:: min(max(in_batch, 1), _MOST_IN_BATCH)]
        # However sparse the ids, a batch may span only so many.
        spans = ids[np.flatnonzero(np.diff(ids // MOST_AT_ONCE, prepend=-1))]
        summed = [layer for layer in layers if layer.by_unit or layer.role == "score"]
        names = {name: layer.name for name, layer in scores.items()}
        is_model = [layer == score_layer(name) for name, layer in names.items()]
        return cls(work, summed, names, is_model, np.union1d(firsts, spans))

    def add_tile(
        self,
        tile: Window,
        units: np.ndarray,
        on_edge: np.ndarray,
        slope: np.ndarray,
        layers: Mapping[str, np.ndarray],
    ) -> Record:
        """Send on a tile's corners and statistics. The summary also counts each class's cells.

        `units` has a halo of one cell. `on_edge` marks the cells that touch the edge of the data.
        """
        inner = units[1:-1, 1:-1].reshape(-1)
        labels, ids = pd.factorize(inner, size_hint=_UNITS_A_TILE)
        labels = labels.view(np.uintp)
        values = [slope, *(layers[layer.name].astype("f4", copy=False) for layer in self.layers)]
        sums = np.zeros((len(values), ids.size, 2), np.int64)
        peaks = np.full((len(values), ids.size), -np.inf, np.float32)
        for layer, cells in enumerate(values):
            zonal.reduce_cells(cells.reshape(-1), labels, sums[layer], peaks[layer])
        classes = np.zeros((len(self.scores), ids.size, len(NAMES) + 1), np.int64)
        for name, counts in zip(self.scores, classes, strict=True):
            zonal.count_codes(layers[f"class_{name}"].reshape(-1), labels, counts)
        truncated = np.isin(ids, inner[on_edge.reshape(-1)])
        rows = {"ids": ids, "sums": sums.swapaxes(0, 1), "peaks": peaks.T, "truncated": truncated}
        rows["classes"] = classes.swapaxes(0, 1)[..., 1:]

        owners, corners = corners_of(self.work.grid, tile, units)
        parts = {}
        batches = np.searchsorted(self.firsts, ids, "right")
        for batch in np.unique(batches[batches > 0] - 1).tolist():
            low, high = np.append(self.firsts, 2**31)[batch : batch + 2].tolist()
            own, listed = (owners >= low) & (owners <= high - 1), (ids >= low) & (ids <= high - 1)
            codes = (owners[own] - low).astype(np.int64) << UNIT_SHIFT | corners[own]
            parts[batch] = {name: column[listed] for name, column in rows.items()}
            parts[batch]["corners"] = np.sort(codes)
        totals = {
            f"class_{name}": own.sum(axis=0) for name, own in zip(self.scores, classes, strict=True)
        }
        return self._shuffle.send(tile, parts) | totals

    def write(self, url: str, summaries: list[Record]) -> tuple[pa.Schema, int]:
        """Write the file from the summaries of `add_tile`, and give its schema and length."""
        plan = self._shuffle.plan(self.work.tiling, summaries)
        jobs = [partial(self._batch, keys) for keys in plan.values()]
        # Threads build the next row groups while this one writes.
        batches = (
            in_order("write-units", jobs)
            if cluster.shares_memory()
            else stream("write-units", jobs, len(jobs))
        )
        first, count = next(batches), 0
        schema = first.schema.with_metadata({"geo": json.dumps(_geo_metadata(self.work.grid))})
        plain = [name for name in schema.names if name not in ("geometry", "bbox")]
        settings = {
            "compression": "zstd",
            "use_dictionary": False,
            "write_statistics": plain + [f"bbox.{side.name}" for side in first["bbox"].type],
            "write_page_checksum": True,
        }
        folder, _, name = url.rpartition("/")
        with (
            failing_to(f"write {url}"),
            Folder(folder).open(name, "wb") as file,
            pq.ParquetWriter(file, schema, **settings) as writer,
        ):
            for batch in chain([first], batches):
                writer.write_table(batch)
                count += len(batch)
        return schema, count

    @property
    def _shuffle(self) -> Shuffle:
        return Shuffle(self.work.scratch, "unit-parts")

    def _batch(self, keys: list[str]) -> pa.Table:
        parts = list(chain.from_iterable(self._shuffle.receive(keys)))
        ids, starts, order = group_by(gather(parts, "ids"))
        combining = {"sums": np.add, "peaks": np.fmax, "truncated": np.maximum, "classes": np.add}
        sums, peaks, truncated, classes = (
            combine.reduceat(gather(parts, name)[order], starts[:-1])
            for name, combine in combining.items()
        )
        counts = sums[..., 0]
        with np.errstate(invalid="ignore"):
            means = (sums[..., 1] / zonal.STEPS / counts).astype(np.float32)
        peaks[counts == 0] = np.nan
        cells = counts[:, :1].astype(float)
        assessed = (1 - classes[..., NOT_ASSESSED] / cells).astype(np.float32)
        high = (classes[..., HIGH:NOT_ASSESSED].sum(axis=-1) / cells).astype(np.float32)
        geometry, bbox = assemble(self.work.grid, np.sort(gather(parts, "corners")))
        columns = {
            "slope_unit": ids.astype(np.int32),
            "geometry": geometry,
            "area_m2": counts[:, 0] * float(self.work.grid.cell_area_m2),
            "mean_slope": means[:, 0],
            "assessed_fraction": assessed[:, self.is_model].min(axis=1),
            "truncated": truncated,
        }
        for number, layer in enumerate(self.layers, 1):
            by_unit = means if layer.by_unit == "mean" else peaks
            columns[layer.name] = pa.array(by_unit[:, number], from_pandas=True)
            if layer.role == "score":
                columns[f"mean_{layer.name}"] = pa.array(means[:, number], from_pandas=True)
        for number, name in enumerate(self.scores):
            columns[f"class_{name}"] = class_of_units(classes[:, number])
            columns[f"high_fraction_{name}"] = high[:, number]
            columns[f"assessed_fraction_{name}"] = assessed[:, number]
        return pa.table(columns | {"bbox": bbox})


def read_batches(url: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """The row groups of a table, one at a time, each checked against its checksums."""
    folder, _, name = url.rpartition("/")
    with failing_to(f"read {url}", SourceError):
        try:
            with Folder(folder).open(name, "rb") as file:
                parquet = pq.ParquetFile(file, page_checksum_verification=True)
                for group in range(parquet.num_row_groups):
                    yield parquet.read_row_group(group, columns)
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, PermissionError | ConnectionError | TimeoutError):
                raise
            raise damaged(f"The table {url}") from None


def _geo_metadata(grid: Grid) -> dict[str, object]:
    column = {
        "encoding": "WKB",
        "geometry_types": ["MultiPolygon"],
        "crs": grid.crs.to_json_dict(),
        "orientation": "counterclockwise",
        "covering": {"bbox": {side: ["bbox", side] for side in ("xmin", "ymin", "xmax", "ymax")}},
    }
    return {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
