"""The empirical joint distribution of two variables in every domain, built from tiles.

First a sample of each domain fixes its bins. Then every cell is counted into them. Both steps are
merged by shards of domains, so no process holds more than a few domains' tables.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lsscloud.kernels import ranks
from lsscloud.kernels.grouping import select, starts_of
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.scratch import Record
from lsscloud.tiling.shuffle import Shuffle

AXES = ("area", "slope")
#: The columns of a record of groups that have one entry a group. Any other has one a value.
_BY_GROUP = ("domains", "floors")


@dataclass(frozen=True)
class JointDistribution:
    """The steps for one run.

    A tile's cells come as a record with a key on each of `AXES`, grouped by ``starts``, and the
    ``domains`` of each group with shape (levels, groups).
    """

    work: Workspace
    shard_of: np.ndarray

    def sample(self, tile: Window, cells: Record, depths: np.ndarray) -> Record:
        """Send the tile's share of each domain's sample; its summary is for `fit`."""
        values = {axis: cells[axis] for axis in AXES} | {"depths": depths}
        thinned = [
            _thin(groups | values | {"floors": np.zeros(groups["domains"].size, np.uint8)})
            for groups in _levels(cells)
        ]
        return self._send("samples", tile, _concatenate(thinned))

    def fit(self, sampled: list[Record], read: Callable[[Window], Record]) -> None:
        """Choose the bins and count into them. `read` gives a tile's cells again."""
        self._reduce("samples", "choose-bins", sampled, self._choose_bins)
        counted = self.work.each_tile("count-hillslopes", partial(self._count, read))
        self._reduce("counts", "add-counts", counted, self._add_counts)

    def shares(self, cells: Record) -> Iterator[tuple[Record, np.ndarray]]:
        """For each level, its groups and the value of the distribution at each cell."""
        edges, tables = self._edges(cells), self._load("tables", cells)
        for groups in _levels(cells):
            shapes, located = _locate(cells, groups, edges)
            table, shares = _pick(tables, groups["domains"]), np.empty(cells["area"].size)
            counts = table["boxes"], table["counts"], table["starts"]
            ranks.joint_shares(*counts, shapes, groups["starts"], located, shares)
            yield groups, shares

    def _send(self, name: str, tile: Window, groups: Record) -> Record:
        shards = self.shard_of[groups["domains"]]
        parts = {int(s): _take(groups, np.flatnonzero(shards == s)) for s in np.unique(shards)}
        return Shuffle(self.work.scratch, name).send(tile, parts)

    def _reduce(self, name: str, step: str, sent: list[Record], task: Callable[..., None]) -> None:
        shuffle = Shuffle(self.work.scratch, name)
        plan = shuffle.plan(self.work.tiling, sent)
        self.work.run(step, {str(s): partial(task, shuffle, s, keys) for s, keys in plan.items()})
        self.work.discard(name)

    def _choose_bins(self, shuffle: Shuffle, shard: int, keys: list[str]) -> None:
        sample = _fold(shuffle.receive(keys), _thin)
        starts, count = sample["starts"], sample["domains"].size
        group = np.repeat(np.arange(count, dtype=np.uint64), np.diff(starts))
        for axis in AXES:
            ascending = np.sort(group << 32 | sample[axis]).astype(np.uint32)
            edges, ends = np.empty(count * ranks.MOST_EDGES, np.uint32), np.zeros_like(starts)
            ranks.bin_edges(ascending, starts, edges, ends)
            record = {"domains": sample["domains"], "starts": ends, "edges": edges[: ends[-1]]}
            self.work.scratch.put(f"{axis}-edges/{shard}", record)

    def _count(self, read: Callable[[Window], Record], tile: Window) -> Record:
        cells, tallies = read(tile), []
        if not cells["area"].size:
            return Shuffle(self.work.scratch, "counts").send(tile, {})
        edges = self._edges(cells)
        for groups in _levels(cells):
            shapes, (rows, _, columns, _) = _locate(cells, groups, edges)
            widths = np.repeat(shapes[:, 1].astype(np.uint32), np.diff(groups["starts"]))
            boxes = {"boxes": rows * widths + columns, "counts": np.ones(rows.size, np.int64)}
            tallies.append(_tally(groups | boxes))
        return self._send("counts", tile, _concatenate(tallies))

    def _add_counts(self, shuffle: Shuffle, shard: int, keys: list[str]) -> None:
        self.work.scratch.put(f"tables/{shard}", _fold(shuffle.receive(keys), _tally))

    def _load(self, name: str, cells: Record) -> Record:
        """The stored groups of the domains that a tile touches."""
        domains = np.unique(cells["domains"])
        shards = np.unique(self.shard_of[domains])
        records = self.work.scratch.get_many([f"{name}/{shard}" for shard in shards])
        wanted = (domains[self.shard_of[domains] == shard] for shard in shards)
        return _concatenate([_pick(*pair) for pair in zip(records, wanted, strict=True)])

    def _edges(self, cells: Record) -> list[Record]:
        return [self._load(f"{axis}-edges", cells) for axis in AXES]


def _levels(cells: Record) -> Iterator[Record]:
    """For each level, the runs of groups that lie in one domain."""
    for domains in cells["domains"]:
        firsts = np.flatnonzero(np.diff(domains, prepend=-1))
        yield {"domains": domains[firsts], "starts": cells["starts"][np.append(firsts, -1)]}


def _locate(cells: Record, groups: Record, edges: list[Record]) -> tuple[np.ndarray, tuple]:
    """The shape of each group's table, and each cell's bin and shortfall on both axes."""
    sizes, located = [], []
    for axis, all_edges in zip(AXES, edges, strict=True):
        own, keys = _pick(all_edges, groups["domains"]), cells[axis]
        bins, shortfall = np.empty(keys.size, np.uint32), np.empty(keys.size, np.float32)
        ranks.locate(keys, groups["starts"], own["edges"], own["starts"], bins, shortfall)
        sizes.append(np.diff(own["starts"]))
        located += [bins, shortfall]
    return np.column_stack(sizes), tuple(located)


def _thin(groups: Record) -> Record:
    kept = np.flatnonzero(ranks.thin(groups["depths"], groups["starts"], groups["floors"]))
    return _with_values(groups, kept) | {"starts": np.searchsorted(kept, groups["starts"])}


def _tally(groups: Record) -> Record:
    boxes, ends = groups["boxes"], np.zeros_like(groups["starts"])
    table = np.zeros(boxes.max() + 1, np.int64)
    ranks.tally(boxes, groups["counts"], groups["starts"], ends, table)
    return _with_values(groups, slice(ends[-1])) | {"starts": ends}


def _fold(batches: Iterator[list[Record]], shrink: Callable[[Record], Record]) -> Record:
    """Merge the groups of each domain, shrinking them after every batch."""
    merged: list[Record] = []
    for batch in batches:
        groups = _concatenate(merged + batch)
        groups = _take(groups, np.argsort(groups["domains"], kind="stable"))
        firsts = np.flatnonzero(np.diff(groups["domains"], prepend=-1))
        groups["starts"] = groups["starts"][np.append(firsts, -1)]
        for name in groups.keys() & _BY_GROUP:
            groups[name] = np.maximum.reduceat(groups[name], firsts)
        merged = [shrink(groups)]
    return merged[0]


def _concatenate(records: list[Record]) -> Record:
    starts = starts_of(np.concatenate([np.diff(record["starts"]) for record in records]))
    return {name: gather(records, name) for name in records[0]} | {"starts": starts}


def _pick(groups: Record, domains: np.ndarray) -> Record:
    """The groups of `domains`, from groups that ascend by domain."""
    return _take(groups, np.searchsorted(groups["domains"], domains))


def _take(groups: Record, chosen: np.ndarray) -> Record:
    values, starts = select(groups["starts"], chosen)
    by_group = {name: groups[name][chosen] for name in groups.keys() & _BY_GROUP}
    return _with_values(groups, values) | by_group | {"starts": starts}


def _with_values(groups: Record, chosen: np.ndarray | slice) -> Record:
    return {
        name: column if name in (*_BY_GROUP, "starts") else column[chosen]
        for name, column in groups.items()
    }
