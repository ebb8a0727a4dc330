"""Options for fitting a model, to a table or to a DEM and an inventory."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lsscloud.options.base import CommaSeparated, Options
from lsscloud.options.reading import Crs
from lsscloud.options.water import WaterOptions

MAX_TREES = 20_000
Names = Annotated[list[str], CommaSeparated]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class ModelOptions(Options):
    kind: str | None = None
    """The kind of model: forest (the default), logistic or slope-relief."""
    seed: Seed = 0
    """Fixes every random draw, and so the result."""
    folds: int = Field(5, ge=2, le=50)
    """Folds of the cross-validation that measures skill."""
    trees: int = Field(500, ge=1, le=MAX_TREES)
    """Trees in all the merged forests together."""
    forests: int = Field(5, ge=1, le=100)
    """Forests to merge. Each has all the landslides and as many absences of its own."""
    split_variables: int | None = Field(None, ge=1)
    """Variables that a tree tries at each split. Default: tuned over ten values."""
    full_bootstrap: bool = False
    """Let each tree draw as many rows as its forest has, also past 3,000. That is slower."""
    sampling: Literal["balanced", "all"] = "balanced"
    """What a logistic model sees: as many absences as landslides, or all the mapped ground."""
    curve: Annotated[list[float], CommaSeparated, Field(min_length=2, max_length=2)] | None = None
    """A,B of a slope-relief threshold, slope = A exp(B relief), in place of a fitted one."""

    @model_validator(mode="after")
    def _starts_above_level(self) -> Self:
        if self.curve and self.curve[0] <= 0:
            raise ValueError("the curve's A is a slope in degrees, above 0")
        return self


class TableOptions(Options):
    label: str | None = None
    """The column that tells landslides from absences. Default: landslide, class or label."""
    positive: str | bool | int | float | None = None
    """The label of a landslide. Default: the one that is not 0, false, no, not or stable."""
    variables: Names | None = None
    """The columns to predict from. Default: all but the label, coordinates and row numbers."""
    categorical: Names = Field([])
    """Columns whose numbers are codes of unordered classes. Columns of text always are."""
    coordinates: Annotated[Names, Field(min_length=2, max_length=2)] | None = None
    """Columns X,Y that place the rows for spatial folds. Default: x,y or the like, if present."""
    table_crs: Crs | None = None
    """The CRS of those coordinates. Default: the table's own, or WGS 84 for lon,lat."""
    cell_size: float | None = Field(None, gt=0)
    """Metres of the cells on which the table's terrain variables were measured. A map needs it."""


class TrainOptions(WaterOptions):
    by: Literal["cell", "unit"] = "cell"
    """Whether a logistic model works on cells, or on the means of slope units."""
