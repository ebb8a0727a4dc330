"""Hydrography that the user brings: a conditioned DEM, streams, slope units and domains."""

import logging
import os
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lsscloud.dem.aligned import is_raster, open_aligned
from lsscloud.errors import InputError
from lsscloud.hydrology.domains import Zoning
from lsscloud.hydrology.units import SlopeUnits
from lsscloud.storage.vectors import layer_names, read_features
from lsscloud.tiling.burning import Burned
from lsscloud.tiling.grid import Window
from lsscloud.tiling.passes import Workspace, gather
from lsscloud.tiling.rasters import Derived, Raster, ScratchRaster
from lsscloud.tiling.scratch import Record

log = logging.getLogger(__name__)

_HUC_COLUMN = re.compile(r"huc[ _]?\d*", re.IGNORECASE)
_LARGEST_ID = 2**31 - 1


@dataclass(frozen=True)
class _OnLand:
    """`source` where the DEM has an elevation, and `fill` elsewhere."""

    source: Raster
    elevation: Raster
    fill: Any

    def read(self, window: Window) -> np.ndarray:
        return np.where(np.isnan(self.elevation.read(window)), self.fill, self.source.read(window))


def conditioned_surface(work: Workspace, elevation: Raster, source: Any, tag: str) -> Raster:
    """The surface to route on, stored under `tag`. Where it has no value, nothing is assessed."""
    cells = open_aligned(
        source, work.grid, work.tiling.chunk, what="routing DEM", categorical=False
    )
    surface = _OnLand(
        work.ingest(f"{tag}-dem", cells, np.nan, rim=1), elevation, np.float32(np.nan)
    )
    found = work.each_tile(f"check-{tag}-dem", partial(_coverage, elevation, surface))
    land, covered = np.sum([summary["cells"] for summary in found], axis=0)
    _report_coverage("routing DEM", "--routing-dem", land, covered, "are not assessed")
    return surface


def read_streams(work: Workspace, source: Any, halo: int) -> Raster:
    """True on stream cells: under lines and polygons, or where a raster is positive."""
    streams: Raster
    if is_raster(source):
        streams = Derived(partial(np.less, 0), _ingest(work, "streams", source, halo))
    else:
        features = read_features(source, work.grid.crs, what="stream layer")
        streams = Burned(features, True, work.grid, False).stored(work, "streams", halo)
    if not gather(work.each_tile("check-streams", partial(_any, streams)), "any").any():
        raise InputError(
            "The stream layer has no stream within the DEM. Check its CRS and place, or leave out "
            "--streams to take the streams from drainage area."
        )
    return streams


def read_units(work: Workspace, elevation: Raster, source: Any) -> SlopeUnits:
    """Units with a raster's own ids, or numbered from 1 in the order of the polygons."""
    given: Raster
    if is_raster(source):
        given = Derived(_as_ids, _ingest(work, "unit-layer", source))
    else:
        features = _polygons(source, work, "unit layer")
        numbered = Burned(features, np.arange(1, len(features) + 1, dtype=np.int32), work.grid, 0)
        given = numbered.stored(work, "unit-layer")
    layer = work.raster("units", np.int32, 0, rim=1)
    found = work.each_tile("paint-units", partial(_paint_units, elevation, given, layer))
    land, covered = np.sum([summary["cells"] for summary in found], axis=0)
    _report_coverage("unit layer", "--units", land, covered, "have slope_unit 0")
    return SlopeUnits(layer, np.unique(gather(found, "ids")))


def read_domains(work: Workspace, sources: list[Any]) -> list[Zoning]:
    """One level for each layer of each source, or one for each prefix of a layer's HUC codes."""
    zonings: list[Zoning] = []
    for source in sources:
        names: list[Any] = layer_names(source)
        for name in names or [None]:
            features = _polygons(source, work, "domain layer", name)
            # North to south, so that domains with near numbers lie near each other.
            number = np.argsort(np.argsort(-features.bounds["maxy"].to_numpy(), kind="stable"))
            codes = _huc_codes(features)
            levels = [number] if codes is None else _prefix_levels(codes)
            zones = Burned(features, np.arange(1, len(features) + 1, dtype=np.int32), work.grid, 0)
            layer = zones.stored(work, f"domains-{len(zonings)}")
            zonings.append(Zoning(layer, np.insert(np.array(levels, np.int32), 0, -1, axis=1)))
    return zonings


def _huc_codes(features: Any) -> Any:
    """The longest hydrologic unit codes in the layer, if it has any."""
    columns = []
    for name in features.columns:
        if _HUC_COLUMN.fullmatch(str(name).strip()) and features[name].notna().any():
            codes = features[name].astype(str).str.strip().str.removesuffix(".0")
            if not codes.str.fullmatch(r"\d+").all():
                bad = features[name][~codes.str.fullmatch(r"\d+")].iloc[0]
                raise InputError(
                    f"The domain layer has {bad!r} in its column {name}, which is not a HUC code. "
                    "Mend the value, or rename the column to rank within each polygon alone."
                )
            # A code has pairs of digits, so an odd length has lost its leading zero.
            columns.append(codes.map(lambda code: code.zfill(len(code) + len(code) % 2)))
    codes = max(columns, key=lambda column: column.str.len().max(), default=None)
    if codes is not None and codes.str.len().nunique() > 1:
        raise InputError(
            "The domain layer mixes HUC codes of different lengths. Keep only its smallest units: "
            "their prefixes give the larger ones."
        )
    return codes


def _prefix_levels(codes: Any) -> list[np.ndarray]:
    lengths = range(len(codes.iloc[0]), 0, -2)
    return [np.unique(codes.str[:length], return_inverse=True)[1] for length in lengths]


def _polygons(source: Any, work: Workspace, what: str, layer: str | None = None) -> Any:
    features = read_features(source, work.grid.crs, what=what, layer=layer)
    if (features.area == 0).any():
        named = f" {os.fspath(source)}" if isinstance(source, str | os.PathLike) else ""
        raise InputError(f"The {what}{named} holds points or lines. Give polygons only.")
    return features


def _ingest(work: Workspace, name: str, source: Any, rim: int = 0) -> Raster:
    what = name.replace("-", " ")
    array = open_aligned(source, work.grid, work.tiling.chunk, what=what, categorical=True)
    return work.ingest(name, array, np.nan, rim)


def _any(mask: Raster, tile: Window) -> Record:
    return {"any": np.array([mask.read(tile).any()])}


def _coverage(elevation: Raster, surface: Raster, tile: Window) -> Record:
    return {"cells": np.array([np.isfinite(r.read(tile)).sum() for r in (elevation, surface)])}


def _as_ids(values: np.ndarray) -> np.ndarray:
    values = np.fmax(values, 0)
    if (wrong := (values > _LARGEST_ID) | (values != np.floor(values))).any():
        raise InputError(
            f"The unit raster holds {values[wrong][0]:.15g}, but a unit id is a whole number up to "
            f"{_LARGEST_ID:,}. Renumber the units, or give them as polygons."
        )
    return values.astype(np.int32)


def _paint_units(elevation: Raster, given: Raster, layer: ScratchRaster, tile: Window) -> Record:
    land = np.isfinite(elevation.read(tile))
    units = given.read(tile) * land
    layer.write(tile, units)
    ids = np.unique(units[np.diff(units, prepend=0) != 0])
    return {"ids": ids[ids > 0], "cells": np.array([land.sum(), np.count_nonzero(units)])}


def _report_coverage(what: str, option: str, land: int, covered: int, effect: str) -> None:
    if land and not covered:
        raise InputError(
            f"The {what} covers none of the DEM's land. Check the CRS and the place of {option}."
        )
    if covered < land:
        log.warning("%s cells lie outside the %s, and %s.", f"{land - covered:,}", what, effect)
