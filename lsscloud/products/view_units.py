"""One slope unit from a table of any length, by reading the row group that holds it."""

import bisect
import threading
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lsscloud.errors import SourceError
from lsscloud.products.report_units import columns_needed, unit_fields
from lsscloud.publish.layout import UNITS
from lsscloud.storage.folders import Folder, failing_to

_GROUPS_KEPT = 2
#: Most row groups are smaller, and so take one request.
_READ_AHEAD_BYTES = 2**22


class Units:
    def __init__(self, url: str, item: Mapping[str, Any]) -> None:
        self._folder, self._item, self._lock = Folder(url), item, threading.Lock()
        self._group = lru_cache(_GROUPS_KEPT)(self._read_group)

    def find(self, unit: int) -> dict[str, Any] | None:
        """Its `unit_fields` and its ``outline`` as lines of x and y, or None if there is none."""
        import shapely

        with self._lock, failing_to(f"read {self._folder.url}/{UNITS}", SourceError):
            groups = range(self._file.num_row_groups)
            table = self._group(bisect.bisect_left(groups[:-1], unit, key=self._last_id))
        ids = table["slope_unit"].to_numpy()
        if not (unit <= int(ids[-1]) and ids[row := ids.searchsorted(unit)] == unit):
            return None
        table = table.slice(row, 1)
        rings = shapely.get_rings(shapely.get_parts(shapely.from_wkb(table["geometry"][0].as_py())))
        fields = {name: own.item() for name, own in unit_fields(self._item, table).items()}
        return fields | {"outline": [shapely.get_coordinates(ring).tolist() for ring in rings]}

    @cached_property
    def _file(self) -> pq.ParquetFile:
        file = self._folder.fs.open(f"{self._folder.path}/{UNITS}", block_size=_READ_AHEAD_BYTES)
        return pq.ParquetFile(file, pre_buffer=False, page_checksum_verification=True)

    def _last_id(self, group: int) -> int:
        column = self._file.schema.names.index("slope_unit")
        return self._file.metadata.row_group(group).column(column).statistics.max

    def _read_group(self, group: int) -> pa.Table:
        # In the file's order, and in one thread, so that all come from what was read ahead.
        columns = columns_needed(self._item, "geometry")
        return self._file.read_row_group(group, columns, use_threads=False)
