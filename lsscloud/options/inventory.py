"""Options for reading a landslide inventory."""

from typing import Annotated

from pydantic import Field, SkipValidation

from lsscloud.options.base import CommaSeparated, OneOrMany, Options
from lsscloud.options.paths import IsPath
from lsscloud.options.reading import Crs

#: A file or URL; from Python, a GeoDataFrame too. The command line sees plain text.
Features = Annotated[str, SkipValidation, IsPath()]


class InventoryOptions(Options):
    mapped_area: Features | None = None
    """Polygons of the ground that was searched for landslides. Default: around the landslides."""
    exclude: Annotated[list[Features], OneOrMany] = Field(default_factory=list)
    """Layers, such as lakes or another inventory, whose ground never counts as stable."""
    where: Annotated[list[str], OneOrMany] = Field(default_factory=list)
    """Keep the landslides that meet a condition, such as "depth <= 4.6" or "type = flow|slide"."""
    presence: str | None = None
    """The condition that marks a landslide, such as "LS = 1", in a file that has absences too."""
    absences: Features | None = None
    """Points that were found to be stable."""
    absence_distance: float = Field(30.0, ge=0)
    """Metres that a drawn absence keeps from every landslide and excluded feature."""
    coordinates: Annotated[list[str], CommaSeparated] = Field(default_factory=list, max_length=2)
    """A table's columns of easting and northing, or longitude and latitude, as X,Y; or of WKT."""
    inventory_crs: Crs | None = None
    """The CRS of an inventory that states none, or a wrong one."""
    inventory_layer: str | None = None
    """The layer, folder or sheet to read, where the inventory has several."""
