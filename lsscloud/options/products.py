"""Options of `evaluate`."""

from typing import Annotated

from pydantic import Field, SkipValidation

from lsscloud.options.base import Location, OneOrMany, Options
from lsscloud.options.paths import IsPath


class EvaluationOptions(Options):
    model: Annotated[list[Annotated[str, SkipValidation, IsPath(is_model=True)]], OneOrMany] = (
        Field([])
    )
    """The file of a trained model in the run, which says what landslides trained it. Repeatable.
    Default: looked for by name beside the run, the inventory and in the working folder."""
    independent: bool = False
    """State that none of the landslides trained the run's models, where that cannot be checked."""
    dem: Annotated[str, SkipValidation, IsPath()] | None = None
    """For a map that is no run: the elevations that give slope alone and the heads of outlines."""
    seed: int = Field(0, ge=0)
    """Fixes the bootstrap and the folds."""
    compare: bool = False
    """Also cross-validate logistic regression against both morphometric weightings, as in
    Woodard & Mirus (2025). It maps the area again for each of them."""
    report: Location | None = None
    """Also write the run's report, with this evaluation in it, to an HTML file."""
    show_landslides: bool = False
    """Draw the landslides on that report's map, which then holds their positions."""
