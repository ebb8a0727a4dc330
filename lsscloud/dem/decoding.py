"""From stored numbers to metres: nodata, scale, units, and values that cannot be land."""

import logging
import math
import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lsscloud.dem.projections import crs_of, horizontal
from lsscloud.errors import InputError
from lsscloud.kernels.decoding import decode

log = logging.getLogger(__name__)

LOWEST_LAND_M, HIGHEST_LAND_M = -500.0, 9000.0
#: Only a few trenches go deeper, and -9999 often stands for nodata.
LOWEST_SEA_FLOOR_M = -9000.0

_LARGEST_EXACT = 2.0**53 - 1
_METRES_IN = {
    r"us[ _-]?(survey[ _-]?)?f(oo|ee)?t|f(oo|ee)?t[ _(-]*us": 1200 / 3937,
    r"(international )?f(oo|ee)?t": 0.3048,
    r"m|met(er|re)s?|m?\.?a\.?m?\.?s\.?l": 1.0,
    r"dm|decimet(er|re)s?": 0.1,
    r"cm|centimet(er|re)s?": 0.01,
    r"mm|millimet(er|re)s?": 0.001,
}


class LowCells:
    """Counts the cells that were too low to be land, once each, for one line in the log."""

    def __init__(self) -> None:
        self._counts: dict[Hashable, int] = {}

    def add(self, place: Hashable, count: int) -> None:
        if count:
            self._counts[place] = count

    def report(self) -> None:
        counts, self._counts = self._counts, {}
        if counts:
            log.warning(
                "%d cells of the DEM lie under %d m. They are not land, and count as nodata.",
                sum(counts.values()),
                LOWEST_LAND_M,
            )

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return LowCells, ()

    # A worker, or a resumed run, reads only some tiles, and so never knows that it has finished.
    __del__ = report


@dataclass(frozen=True)
class Meaning:
    """What the user says that a raster holds, and what they correct in it."""

    #: Names the input in errors.
    what: str = "DEM"
    is_elevation: bool = True
    #: float64 keeps categories and ids exact.
    dtype: type = np.float32
    z_unit: str | None = None
    source_crs: str | None = None
    nodata: float | None = None
    #: Lower elevations are voids.
    lowest_m: float = LOWEST_LAND_M
    low_cells: LowCells = field(default_factory=LowCells, repr=False, compare=False)


@dataclass(frozen=True)
class Decoding:
    """How one file or array stores its values. `scale` and `offset` include the unit."""

    name: str
    meaning: Meaning
    nodata: float | None
    scale: float
    offset: float

    @classmethod
    def of(cls, name: str, meaning: Meaning, crs: str, *statements: dict[str, Any]) -> "Decoding":
        """From statements of nodata, scale, offset and unit, the most trusted first."""

        def stated(*names: str, default: Any = None) -> Any:
            values = (statement.get(name) for statement in statements for name in names)
            return next((value for value in values if value not in (None, "", default)), default)

        metres = _metres(name, meaning, crs, stated("unit")) if meaning.is_elevation else 1.0
        nodata, scale, offset = (
            stated("nodata"),
            stated("scale", default=1),
            stated("offset", default=0),
        )
        return cls(
            name,
            meaning,
            None if nodata is None else float(nodata),
            scale * metres,
            offset * metres,
        )

    def apply(self, stored: np.ndarray, place: Hashable) -> np.ndarray:
        """The values, with NaN for nodata. They are `stored` itself if nothing needs changing."""
        meaning = self.meaning
        if stored.dtype in (bool, np.float16) or not stored.dtype.isnative:
            stored = stored.astype(np.uint8 if stored.dtype == bool else np.float64)
        stored = np.ascontiguousarray(stored)
        limit = _LARGEST_EXACT if meaning.dtype is np.float64 else math.inf
        lowest, highest = (
            (meaning.lowest_m, HIGHEST_LAND_M) if meaning.is_elevation else (-limit, limit)
        )
        nodata = tuple(_as_stored(value, stored.dtype) for value in (self.nodata, meaning.nodata))
        if stored.dtype == meaning.dtype and (self.scale, self.offset) == (1, 0):
            least, most = np.fmin.reduce(stored, None), np.fmax.reduce(stored, None)
            is_plain = not any(least <= value <= most for value in nodata)
            if is_plain and not (least < lowest or most > highest):
                return stored

        values: np.ndarray = np.empty(stored.shape, meaning.dtype)
        scale, offset = float(self.scale), float(self.offset)
        under, over = decode(stored.ravel(), values.ravel(), nodata, scale, offset, lowest, highest)
        if over and meaning.is_elevation:
            top = np.nanargmax(values)
            raise InputError(
                f"The {meaning.what} {self.name} reaches {values.flat[top]:.7g} m, higher than any "
                f"land ({HIGHEST_LAND_M:,.0f} m). If that marks missing data, give --nodata "
                f"{stored.flat[top]!s}; if the unit is not metres, give --z-unit."
            )
        if over:
            raise InputError(
                f"The {meaning.what} {self.name} holds codes above 2^53, which cannot be kept "
                "exact. Number them from 1, or declare the value as nodata."
            )
        meaning.low_cells.add(place, under if meaning.is_elevation else 0)
        return values


def _as_stored(value: float | None, dtype: np.dtype) -> float:
    """A nodata value as the file's type holds it: text such as -3.4028235e38 is only near it."""
    if value is None:
        return math.nan
    with np.errstate(over="ignore"):
        return float(dtype.type(value) if dtype.kind == "f" else value)


def _metres(name: str, meaning: Meaning, crs: str, stated: str | None) -> float:
    """The metres in one unit of elevation."""
    unit = (meaning.z_unit or str(stated or "")).strip().lower()
    for pattern, metres in _METRES_IN.items():
        if re.match(rf"({pattern})\b", unit):
            return metres
    remedy = "Give --z-unit m, cm, ft or us-ft."
    if unit not in ("", "unknown", "unspecified", "none", "1"):
        raise InputError(f"The {meaning.what} {name} gives its unit as {stated!r}. {remedy}")
    for axis in crs_of(crs).axis_info:
        if axis.direction == "up":
            return axis.unit_conversion_factor
    if horizontal(crs)[1] != 1:
        raise InputError(
            f"The {meaning.what} {name} measures distances in feet, and does not say whether its "
            f"elevations are feet or metres. {remedy}"
        )
    return 1.0
