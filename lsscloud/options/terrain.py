"""Options that choose terrain variables and name ancillary layers."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SkipValidation

from lsscloud.options.base import CommaSeparated, Options

_RADIUS = re.compile(r"(\d+)(?:\.0*)?|(\d+(?:\.\d+)?) ?m")


def canonical_radius(radius: Any) -> str:
    """A radius as it stands in a variable's name: ``"7"`` in cells, or ``"30m"``."""
    match = _RADIUS.fullmatch(str(radius).strip().lower())
    if not match or not float(match[1] or match[2]):
        raise ValueError("a radius is a whole number of cells from 1, or metres as in 30m")
    return str(int(match[1])) if match[1] else f"{float(match[2]):.15g}m"


def _listed(value: Any) -> Any:
    """Ranges, sets and arrays as lists."""
    return list(value) if hasattr(value, "__len__") and not isinstance(value, str) else value


class TerrainOptions(Options):
    variables: Annotated[list[str], CommaSeparated, BeforeValidator(_listed)] = Field(["default"])
    """Variables and sets (default, maxwell, woodard), separated by commas."""
    radii: (
        Annotated[
            list[Annotated[str, BeforeValidator(canonical_radius)]],
            CommaSeparated,
            BeforeValidator(_listed),
            Field(min_length=1),
        ]
        | None
    ) = None
    """Window radii in cells (7,11,21) or metres (30m,90m), for names that give none."""
    stream_area: float | None = Field(None, gt=0)
    """Drainage area in m² at which a stream starts, for the height above it and the distance to
    it. Default: 100,000, and at least 20 cells."""


def _as_layers(value: Any) -> Any:
    """A mapping of names to layers becomes a list of ``{"name": ..., "source": ...}``."""
    if isinstance(value, dict) and "source" not in value:
        return [
            {"name": name} | (layer if isinstance(layer, dict) else {"source": layer})
            for name, layer in value.items()
        ]
    return list(value) if isinstance(value, list | tuple) else [value]


#: From Python, a layer may also be a dict, a GeoDataFrame or a DataArray.
Layers = Annotated[list[Annotated[str, SkipValidation]], BeforeValidator(_as_layers)]


class AncillaryOptions(Options):
    distance_to: Layers = Field(default_factory=list)
    """Features to measure the distance to, as NAME=FILE. FILE#COLUMN gives one variable for each
    class in the column, and FILE#COLUMN=A,B keeps those classes only. Repeatable."""
    cost_distance_to: Layers = Field(default_factory=list)
    """Features to measure the slope-weighted distance to, written in the same way."""
    categories: Layers = Field(default_factory=list)
    """Unordered classes such as lithology, as NAME=RASTER or NAME=FILE#COLUMN. Repeatable."""
    continuous: Layers = Field(default_factory=list)
    """Quantities such as rainfall, as NAME=RASTER or NAME=FILE#COLUMN. Repeatable."""
