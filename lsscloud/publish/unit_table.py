"""The slope-unit table: each tile's share of it, and the GeoParquet file.

Units go in batches of consecutive ids, each a row group. Ids run from north to south, so a row
group is a band of the map, and no more than a few are ever in memory.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lsscloud.kernels import zonal
from lsscloud.kernels.grouping import group_by, run_starts
from lsscloud.kernels.outlines import UNIT_SHIFT
from lsscloud.publish.polygons import assemble, corners_of
from lsscloud.publish.row_groups import join_row_groups
from lsscloud.storage.folders import failing_to
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.scheduling import in_order
from lsscloud.tiling.scratch import Record
from lsscloud.tiling.shuffle import Shuffle

SCORE = "susceptibility_"
_BATCH_CELLS, _MOST_IN_BATCH = 2**21, 2**16


@dataclass(frozen=True)
class UnitTable:
    """`layers` names the cube's model layers: a score takes its maximum, any other its mean."""

    work: Workspace
    layers: list[str]
    #: The lowest id in each batch.
    firsts: np.ndarray

    @classmethod
    def of(cls, work: Workspace, layers: list[str], ids: np.ndarray) -> "UnitTable":
        in_batch = ids.size * _BATCH_CELLS // (work.grid.height * work.grid.width)
        firsts = ids[:: min(max(in_batch, 1), _MOST_IN_BATCH)]
        # A unit's number within its batch must fit in a corner's code, however sparse the ids.
        spans = ids[np.flatnonzero(np.diff(ids >> 19, prepend=-1))]
        return cls(work, layers, np.union1d(firsts, spans))

    def add_tile(
        self, tile: Window, units: np.ndarray, on_edge: np.ndarray, values: list[np.ndarray]
    ) -> Record:
        """Send on a tile's corners and statistics. `values` is the slope, then each of `layers`.

        `units` has a halo of one cell. `on_edge` marks the cells that touch the edge of the data.
        """
        inner = units[1:-1, 1:-1].reshape(-1)
        starts = run_starts(inner)
        ids, labels = np.unique(inner[starts[:-1]], return_inverse=True)
        sums = np.zeros((len(values), ids.size, 2), np.int64)
        peaks = np.full((len(values), ids.size), -np.inf, np.float32)
        for layer, cells in enumerate(values):
            zonal.reduce_runs(cells.reshape(-1), starts, labels, sums[layer], peaks[layer])
        truncated = np.isin(ids, inner[on_edge.reshape(-1)])
        rows = {"ids": ids, "sums": sums.swapaxes(0, 1), "peaks": peaks.T, "truncated": truncated}

        owners, corners = corners_of(self.work.grid, tile, units)
        parts = {}
        batches = np.searchsorted(
            self.firsts, np.unique(np.r_[ids, units[0], units[:, 0]]), "right"
        )
        for batch in np.unique(batches[batches > 0] - 1).tolist():
            low, high = np.append(self.firsts, 2**31)[batch : batch + 2].tolist()
            own, listed = (owners >= low) & (owners <= high - 1), (ids >= low) & (ids <= high - 1)
            codes = (owners[own] - low).astype(np.int64) << UNIT_SHIFT | corners[own]
            parts[batch] = {name: column[listed] for name, column in rows.items()}
            parts[batch]["corners"] = np.sort(codes)
        return self._shuffle.send(tile, parts)

    def write(self, url: str, summaries: list[Record]) -> pa.Schema:
        """Write the file from the summaries of `add_tile`."""
        plan = self._shuffle.plan(self.work.tiling, summaries)
        jobs = {str(batch): partial(self._encode, batch, keys) for batch, keys in plan.items()}
        self.work.run("encode-units", jobs)
        self.work.discard(self._shuffle.name)
        reads = [partial(self.work.scratch.get, f"row-groups/{batch}") for batch in plan]
        parts = (part["file"].tobytes() for part in in_order("write-units", reads))
        with failing_to(f"write {url}"):
            with fsspec.open(url, "wb") as file:
                join_row_groups(parts, file)
            with fsspec.open(url) as file:
                return pq.read_schema(file)

    @property
    def _shuffle(self) -> Shuffle:
        return Shuffle(self.work.scratch, "unit-parts")

    def _encode(self, batch: int, keys: list[str]) -> None:
        geo = json.dumps(_geo_metadata(self.work.grid))
        table = self._batch(keys).replace_schema_metadata({"geo": geo})
        plain = [name for name in table.column_names if name not in ("geometry", "bbox")]
        statistics = plain + [f"bbox.{field.name}" for field in table["bbox"].type]
        settings = {"compression": "zstd", "use_dictionary": False, "write_statistics": statistics}
        file = pa.BufferOutputStream()
        pq.write_table(table, file, write_page_index=False, **settings)
        self.work.scratch.put(f"row-groups/{batch}", {"file": np.frombuffer(file.getvalue(), "u1")})

    def _batch(self, keys: list[str]) -> pa.Table:
        parts = list(chain.from_iterable(self._shuffle.receive(keys)))
        ids, starts, order = group_by(gather(parts, "ids"))
        sums, peaks, truncated = (
            combine.reduceat(gather(parts, name)[order], starts[:-1])
            for name, combine in (("sums", np.add), ("peaks", np.fmax), ("truncated", np.maximum))
        )
        counts = sums[..., 0]
        with np.errstate(invalid="ignore"):
            means = (sums[..., 1] / zonal.STEPS / counts).astype(np.float32)
        peaks[counts == 0] = np.nan
        scores = [n for n, name in enumerate(self.layers, 1) if name.startswith(SCORE)]
        geometry, bbox = assemble(self.work.grid, np.sort(gather(parts, "corners")))
        columns = {
            "slope_unit": ids.astype(np.int32),
            "geometry": geometry,
            "area_m2": counts[:, 0] * float(self.work.grid.cell_area_m2),
            "mean_slope": means[:, 0],
            "assessed_fraction": (counts[:, scores].min(axis=1) / counts[:, 0]).astype(np.float32),
            "truncated": truncated,
        }
        for number, name in enumerate(self.layers, 1):
            values = (peaks if number in scores else means)[:, number]
            columns[name] = pa.array(values, mask=np.isnan(values))
        return pa.table(columns | {"bbox": bbox})


def read_batches(url: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """The row groups of a table, one at a time."""
    with fsspec.open(url) as file:
        parquet = pq.ParquetFile(file)
        for group in range(parquet.num_row_groups):
            yield parquet.read_row_group(group, columns)


def _geo_metadata(grid: Grid) -> dict[str, object]:
    column = {
        "encoding": "WKB",
        "geometry_types": ["MultiPolygon"],
        "crs": grid.crs.to_json_dict(),
        "orientation": "counterclockwise",
        "covering": {"bbox": {side: ["bbox", side] for side in ("xmin", "ymin", "xmax", "ymax")}},
    }
    return {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
