"""What only a pipeline file says. Its other keys are the options of the commands."""

from typing import Annotated, Any, Literal

from pydantic import Field

from lsscloud.options.base import Options
from lsscloud.options.paths import IsPath

FORMAT_VERSION = 1

#: Becomes part of a path and a STAC id.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,79}$")]
Path = Annotated[str, Field(min_length=1), IsPath()]


class PublishingOptions(Options):
    format_version: Literal[1] = 1
    destination: Path
    """Folder or URL of the STAC collection."""
    name: Name = "susceptibility"
    """Its STAC id."""
    keep: int | None = Field(None, ge=1)
    """Runs to keep for each area. Default: all."""
    models: Path | None = None
    """Folder or URL that keeps trained models and their samples. Default: the user's cache."""


class SourceOptions(Options):
    source: Path


class GatewayOptions(Options):
    gateway: str | None = None
    """Address of a Dask Gateway, on which `workers` workers are started for the run."""
    gateway_options: dict[str, Any] = Field(default_factory=dict)
    """The cluster options that this gateway offers, such as its image or memory."""


class FeatureOptions(Options):
    features: Path
    """The parcels, roads or districts to summarize."""
    name: Name
    format: Literal["parquet", "gpkg", "csv"] = "parquet"
