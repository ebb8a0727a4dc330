"""The morphometric model (Woodard & Mirus 2025), which needs no landslide inventory.

A cell's score is the share of its domain's hillslope cells that are no larger in drainage area and
no steeper in mean upslope slope (eq. 5), averaged over the levels of domains (eq. 6).
"""

from dataclasses import dataclass, replace

import numpy as np

from lsscloud.errors import InputError
from lsscloud.hydrology.domains import Zoning
from lsscloud.hydrology.routing import Flow
from lsscloud.kernels.buffer import buffer, half_widths
from lsscloud.kernels.drainage import INDEX
from lsscloud.kernels.grouping import group_by, run_starts, select, starts_of
from lsscloud.kernels.ranks import sampling_depths
from lsscloud.models.morphometric.joint_distribution import JointDistribution
from lsscloud.options.mapping import MapOptions
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.rasters import Raster
from lsscloud.tiling.scratch import Record

MAX_BUFFER_CELLS = 2000
#: The folder in scratch from which tiles are scored.
HILLSLOPES = "hillslopes"
#: Domains are merged in shards that cover about this many cells.
_SHARD_CELLS = 2**23


def buffer_halo(grid: Grid, stream_buffer_m: float) -> int:
    """How many cells the stream buffer reaches."""
    halo = int(stream_buffer_m * (1 + 1e-6) / min(grid.dx, grid.dy))
    if halo > MAX_BUFFER_CELLS:
        raise InputError(
            f"A stream buffer of {stream_buffer_m:g} m is {halo:,} cells, past the limit of "
            f"{MAX_BUFFER_CELLS:,}. Lower --stream-buffer, or coarsen the grid with --resolution."
        )
    return halo


@dataclass(frozen=True)
class Ranking:
    """The model on one terrain. `fit` makes it, and `read` scores one whole tile."""

    work: Workspace
    flow: Flow
    streams: Raster
    stream_buffer_m: float
    min_slope: float
    #: Here domains are numbered through all levels, each of which starts with "no domain".
    zonings: list[Zoning]
    outside: np.ndarray
    distribution: JointDistribution
    weights: np.ndarray

    @classmethod
    def fit(
        cls,
        work: Workspace,
        flow: Flow,
        streams: Raster,
        zonings: list[Zoning],
        options: MapOptions,
    ) -> tuple["Ranking", dict[str, object]]:
        """Find each domain's distribution. Also returns what the run should record of it."""
        counts = np.concatenate([zoning.domains.max(axis=1) + 2 for zoning in zonings])
        outside = starts_of(counts)[:-1]
        firsts = np.split(outside + 1, np.cumsum([len(zoning.domains) for zoning in zonings]))
        zonings = [
            replace(zoning, domains=zoning.domains + first[:, None])
            for zoning, first in zip(zonings, firsts, strict=False)
        ]
        domain_cells = np.repeat(work.grid.height * work.grid.width / counts, counts)
        shard_of = ((np.cumsum(domain_cells) - domain_cells) // _SHARD_CELLS).astype(np.int32)
        distribution = JointDistribution(work, shard_of)
        settings = options.stream_buffer, options.min_slope
        model = cls(work, flow, streams, *settings, zonings, outside, distribution, np.empty(0))

        found = work.each_tile("select-hillslopes", model._select)
        distribution.fit(found, model._hillslopes)
        areas = np.bincount(gather(found, "domains"), gather(found, "land"), counts.sum())
        has_land = areas.any()
        areas[outside] = 0
        if has_land and not areas.any():
            raise InputError(
                "No domain polygon covers any of the DEM's land. Check the CRS and the place of "
                "the --domains layer, or leave the option out."
            )
        facts: dict[str, object] = {
            "domains_by_level": np.add.reduceat(areas > 0, outside, dtype=int).tolist(),
            "hillslope_cells": int(gather(found, "hillslopes").sum()),
        }
        weights = areas if options.weights == "area" else np.sign(areas)
        return replace(model, weights=weights), facts

    def read(self, window: Window) -> np.ndarray:
        hillslopes = self._hillslopes(window)
        scores = np.where(hillslopes["assessed"], np.float32(0), np.float32(np.nan))
        if hillslopes["cells"].size:
            total = np.zeros(hillslopes["cells"].size)
            for groups, shares in self.distribution.shares(hillslopes):
                shares *= np.repeat(self.weights[groups["domains"]], np.diff(groups["starts"]))
                total += shares
            weight = sum(self.weights[domains] for domains in hillslopes["domains"])
            total /= np.repeat(weight, np.diff(hillslopes["starts"]))
            scores.reshape(-1)[hillslopes["cells"]] = total
        return scores

    def _hillslopes(self, tile: Window) -> Record:
        return self.work.scratch.get(f"{HILLSLOPES}/{tile.name}")

    def _select(self, tile: Window) -> Record:
        """Store which cells are assessed, and the keys and domains of those in the sample."""
        counts, slope = self.flow.cells.read(tile), self.flow.upslope_slope.read(tile)
        land = counts > 0
        zones = [None if z.zones is None else z.zones.read(tile) for z in self.zonings]
        assessed = land & ~self._near_streams(tile) & self._in_a_domain(zones)
        cells = np.flatnonzero(assessed & (slope > self.min_slope))
        cells, starts, domains = self._by_domains(cells, zones)
        hillslopes = {
            "assessed": assessed,
            "cells": cells.astype(INDEX),
            "starts": starts,
            "domains": domains,
            "area": np.minimum(counts.reshape(-1)[cells], 2**32 - 2).astype(np.uint32),
            # The bits of positive floats sort as the floats do.
            "slope": slope.reshape(-1)[cells].view(np.uint32),
        }
        self.work.scratch.put(f"{HILLSLOPES}/{tile.name}", hillslopes)
        width = self.work.grid.width
        depths = sampling_depths(cells, tile.width, tile.top * width + tile.left, width)
        sent = self.distribution.sample(tile, hillslopes, depths)
        return sent | self._land_by_domain(land, zones) | {"hillslopes": np.array([cells.size])}

    def _near_streams(self, tile: Window) -> np.ndarray:
        grid, near = self.work.grid, np.empty(tile.shape, bool)
        streams = self.streams.read(tile.grown(buffer_halo(grid, self.stream_buffer_m)))
        buffer(streams, half_widths(self.stream_buffer_m, grid.dx, grid.dy), near)
        return near

    def _in_a_domain(self, zones: list[np.ndarray | None]) -> np.ndarray:
        if any(zone is None for zone in zones):
            return np.array(True)
        covered = (~np.isin(z.domains, self.outside).all(axis=0) for z in self.zonings)
        return np.logical_or.reduce([c[zone] for c, zone in zip(covered, zones, strict=True)])

    def _by_domains(
        self, cells: np.ndarray, zones: list[np.ndarray | None]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Group cells that share all their domains, keeping the groups of each domain together."""
        rasters = [zone.reshape(-1) for zone in zones if zone is not None]
        for raster in rasters:
            cells = cells[group_by(raster[cells])[2]]
        is_first = np.arange(cells.size) == 0
        for raster in rasters:
            is_first[1:] |= np.diff(raster[cells]) != 0
        firsts = cells[is_first]
        domains = np.concatenate(
            [
                zoning.domains[:, firsts * 0 if zone is None else zone.reshape(-1)[firsts]]
                for zoning, zone in zip(self.zonings, zones, strict=True)
            ]
        )
        coarsest_last = np.argsort([-np.unique(level).size for level in domains], kind="stable")
        order = np.lexsort(domains[coarsest_last])
        index, starts = select(np.append(np.flatnonzero(is_first), cells.size), order)
        return cells[index], starts, domains[:, order]

    def _land_by_domain(self, land: np.ndarray, zones: list[np.ndarray | None]) -> Record:
        parts = []
        for zoning, zone in zip(self.zonings, zones, strict=True):
            counts = np.array([np.count_nonzero(land)]) if zone is None else _count(zone, land)
            present = np.flatnonzero(counts)
            parts += [{"domains": row[present], "land": counts[present]} for row in zoning.domains]
        return {name: gather(parts, name) for name in ("domains", "land")}


def _count(zones: np.ndarray, land: np.ndarray) -> np.ndarray:
    """The cells of land in each zone, counted by runs."""
    flat = np.where(land, zones, -1).reshape(-1)
    starts = run_starts(flat)
    return np.bincount(flat[starts[:-1]] + 1, np.diff(starts))[1:].astype(np.int64)
