"""Options of the commands that read a finished run: `evaluate` and `summarize`."""

from typing import Annotated

from pydantic import Field, SkipValidation

from lsscloud.options.base import CommaSeparated, Location, OneOrMany, Options
from lsscloud.options.paths import IsPath
from lsscloud.options.reading import Crs


class EvaluationOptions(Options):
    model: Annotated[list[Annotated[str, SkipValidation, IsPath()]], OneOrMany] = Field([])
    """The file of a trained model in the run, which says what landslides trained it. Repeatable.
    Default: looked for by name beside the run, the inventory and in the working folder."""
    independent: bool = False
    """State that none of the landslides trained the run's models, where that cannot be checked."""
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
