"""Regrouping what tiles find by another key, such as a domain or a slope unit, through scratch."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lsscloud.tiling.grid import Tiling, Window
from lsscloud.tiling.scratch import Record, Scratch

#: Parts fetched at once: enough to hide latency, and few enough to bound memory.
_BATCH = 32


@dataclass(frozen=True)
class Shuffle:
    """Each tile sends a part to each shard that it touches, and one task reads each shard."""

    scratch: Scratch
    name: str

    def send(self, tile: Window, parts: dict[int, Record]) -> Record:
        """Store a tile's parts. The result goes into the tile's summary."""
        for shard, part in parts.items():
            self.scratch.put(f"{self.name}/{shard}.{tile.name}", part)
        return {"shards": np.array(list(parts), np.int64)}

    def plan(self, tiling: Tiling, summaries: list[Record]) -> dict[int, list[str]]:
        """The keys of each shard's parts, by ascending shard."""
        keys = defaultdict(list)
        for tile, summary in zip(tiling.tiles, summaries, strict=True):
            for shard in summary["shards"].tolist():
                keys[shard].append(f"{self.name}/{shard}.{tile.name}")
        return dict(sorted(keys.items()))

    def receive(self, keys: list[str]) -> Iterator[list[Record]]:
        """A shard's parts, in batches."""
        for start in range(0, len(keys), _BATCH):
            yield self.scratch.get_many(keys[start : start + _BATCH])
