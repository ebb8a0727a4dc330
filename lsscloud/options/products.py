"""Options of the commands that read a finished run: `evaluate` and `summarize`."""

from typing import Annotated

from pydantic import Field

from lsscloud.options.base import CommaSeparated, Location, Options
from lsscloud.options.reading import Crs


class EvaluationOptions(Options):
    seed: int = Field(0, ge=0)
    """Fixes the bootstrap and the folds."""
    compare: bool = False
    """Also cross-validate logistic regression against both morphometric weightings, as in
    Woodard & Mirus (2025). It maps the area again for the weighting that the run lacks."""
    report: Location | None = None
    """Also write the run's report, with this evaluation in it, to an HTML file."""


class SummaryOptions(Options):
    buffer: float = Field(0.0, ge=0, le=1e6)
    """Metres of ground to take in around each feature."""
    coordinates: Annotated[list[str], CommaSeparated] = Field([], max_length=2)
    """A table's columns of easting and northing, or longitude and latitude, as X,Y."""
    features_crs: Crs | None = None
    """The CRS of features that state none, or a wrong one."""
    features_layer: str | None = None
    """The layer or sheet to read, where the file has several."""
