"""Options of `summarize`."""

from typing import Annotated

from pydantic import Field

from lsscloud.options.base import CommaSeparated, Options
from lsscloud.options.reading import Crs


class SummaryOptions(Options):
    buffer: float = Field(0.0, ge=0, le=1e6)
    """Metres of ground to take in around each feature."""
    segment: float | None = Field(None, ge=1)
    """Cut lines into sections of this many metres, each with its chainage and its own rank."""
    weight: str | None = None
    """The column, such as population or traffic, that multiplies each feature's exposure."""
    coordinates: Annotated[list[str], CommaSeparated] = Field([], max_length=2)
    """A table's columns of easting and northing, or longitude and latitude, as X,Y; or of WKT."""
    features_crs: Crs | None = None
    """The CRS of features that state none, or a wrong one."""
    features_layer: str | None = None
    """The layer, folder or sheet to read, where the file has several."""
