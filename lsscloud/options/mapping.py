"""Options of `map`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SkipValidation, field_validator

from lsscloud.errors import nearest
from lsscloud.options.base import CommaSeparated, OneOrMany, path_as_text
from lsscloud.options.paths import IsPath
from lsscloud.options.runout import RunoutOptions
from lsscloud.options.water import WaterOptions

DEFAULT_STREAM_AREA_M2 = 100_000.0
LEAST_STREAM_CELLS = 20
EXTRA_LAYERS = ("slope", "upslope_slope", "filled", "flow_direction", "drainage_area", "stream")

#: A path or URL; from Python also the object itself, such as a GeoDataFrame or a model.
Source = Annotated[str, SkipValidation, BeforeValidator(path_as_text)]


def _as_models(value: Any) -> Any:
    """A mapping of names to models becomes a list of pairs."""
    if isinstance(value, dict):
        return list(value.items())
    return value if isinstance(value, list | tuple) else [value]


class MapOptions(RunoutOptions, WaterOptions):
    model: Annotated[list[Source], BeforeValidator(_as_models), IsPath(is_model=True)] = Field([])
    """A built-in model or a trained model's file, as MODEL or NAME=MODEL. Repeat it for several:
    the first one leads. Built in: `pretrained` and `morphometric`, which are the default, and
    `slope`."""
    layers: Annotated[list[Source], CommaSeparated] = Field(default_factory=list)
    """More layers for the cube, or `all`: slope, upslope_slope, filled, flow_direction,
    drainage_area, stream."""
    stream_area: float | None = Field(None, gt=0)
    """Drainage area in m² at which a stream starts. Default: 100,000, and at least 20 cells."""
    stream_buffer: float = Field(60.0, ge=0)
    """Cells within this many metres of a stream are not assessed by the morphometric model."""
    min_slope: float = Field(15.0, ge=0, lt=90)
    """Cells whose mean upslope slope is at most this many degrees score 0."""
    domains: Annotated[list[Source], OneOrMany, IsPath(("auto", "none"))] = Field(
        ["auto"], min_length=1
    )
    """Where hillslopes are ranked: `auto` (nested basins), `none` (the whole area), or polygons.
    Each file or layer is a level, and a column of HUC codes gives a level for each prefix."""
    weights: Literal["area", "unit"] = "area"
    """How the levels are averaged: by each domain's area, or equally."""
    units: Annotated[Source, IsPath(("catchments", "half-basins"))] = "catchments"
    """Slope units: `catchments`, `half-basins`, or a raster or polygon file."""
    streams: Annotated[Source | None, IsPath()] = None
    """Mapped streams, as lines or a raster, to buffer in place of those from drainage area."""
    routing_dem: Annotated[Source | None, IsPath()] = None
    """A conditioned DEM to route flow on. Slope still comes from the raw one."""
    inventory: Annotated[Source | None, IsPath()] = None
    """Landslides to score the maps against, and to cut the classes by, in the report."""
    show_landslides: bool = False
    """Draw the inventory's landslides on the report's map, which publishes their positions."""
    title: str | None = Field(None, max_length=200)
    """Title of the pictures, the report and the STAC item."""

    @field_validator("layers")
    @classmethod
    def _known_layers(cls, given: list[Any]) -> list[Any]:
        """Names in a fixed order, then the producers that came from Python."""
        wanted = [name.lower() for name in given if isinstance(name, str)]
        for name in wanted:
            if name not in (*EXTRA_LAYERS, "all"):
                raise ValueError(f"no layer is called {name!r}. {nearest(name, EXTRA_LAYERS)}")
        names = [name for name in EXTRA_LAYERS if name in wanted or "all" in wanted]
        return names + [producer for producer in given if not isinstance(producer, str)]
