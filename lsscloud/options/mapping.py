"""Options of `map`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SkipValidation, field_validator

from lsscloud.errors import nearest
from lsscloud.options.base import CommaSeparated, OneOrMany, Options, path_as_text

DEFAULT_STREAM_AREA_M2 = 100_000.0
LEAST_STREAM_CELLS = 20
EXTRA_LAYERS = ("slope", "upslope_slope", "filled", "flow_direction", "drainage_area", "stream")

#: A path or URL; from Python also the object itself, such as a GeoDataFrame or a model.
Source = Annotated[str, SkipValidation, BeforeValidator(path_as_text)]


class MapOptions(Options):
    model: Annotated[list[Source], OneOrMany] = Field(["morphometric"], min_length=1)
    """`morphometric`, or a trained model's file. Repeat it for several."""
    layers: Annotated[list[str], CommaSeparated] = Field(default_factory=list)
    """More layers for the cube, or `all`: slope, upslope_slope, filled, flow_direction,
    drainage_area, stream."""
    stream_area: float | None = Field(None, gt=0)
    """Drainage area in m² at which a stream starts. Default: 100,000, and at least 20 cells."""
    stream_buffer: float = Field(60.0, ge=0)
    """Cells within this many metres of a stream are not assessed by the morphometric model."""
    min_slope: float = Field(15.0, ge=0, lt=90)
    """Cells whose mean upslope slope is at most this many degrees score 0."""
    domains: Annotated[list[Source], OneOrMany] = Field(["auto"], min_length=1)
    """Where hillslopes are ranked: `auto` (nested basins), `none` (the whole area), or polygons.
    Each file or layer is a level, and a column of HUC codes gives a level for each prefix."""
    weights: Literal["area", "unit"] = "area"
    """How the levels are averaged: by each domain's area, or equally."""
    units: Source = "catchments"
    """Slope units: `catchments`, `half-basins`, or a raster or polygon file."""
    streams: Source | None = None
    """Mapped streams, as lines or a raster, to buffer in place of those from drainage area."""
    routing_dem: Source | None = None
    """A conditioned DEM to route flow on. Slope still comes from the raw one."""
    inventory: Source | None = None
    """Landslides to score the maps against, and to cut the classes by, in the report."""
    title: str | None = Field(None, max_length=200)
    """Title of the pictures, the report and the STAC item."""

    @field_validator("layers")
    @classmethod
    def _known_layers(cls, names: list[str]) -> list[str]:
        wanted = [name.lower() for name in names]
        for name in wanted:
            if name not in (*EXTRA_LAYERS, "all"):
                raise ValueError(f"no layer is called {name!r}. {nearest(name, EXTRA_LAYERS)}")
        return [name for name in EXTRA_LAYERS if name in wanted or "all" in wanted]
