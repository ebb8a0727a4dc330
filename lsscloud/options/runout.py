"""The options of `map` for runout."""

from typing import Annotated

from pydantic import BeforeValidator, Field, SkipValidation

from lsscloud.options.base import Options, path_as_text
from lsscloud.options.paths import IsPath


class RunoutOptions(Options):
    runout: str | None = None
    """The name of the model whose scores are carried downhill, or `none`. Default: the leading
    one."""
    runout_friction: float | None = Field(default=None, ge=1, le=45)
    """The gentlest slope, in degrees, on which debris keeps moving. Default: 2."""
    runout_mass_to_drag: float | None = Field(default=None, ge=20, le=2000)
    """The ratio of mass to drag, in metres. The larger it is, the farther debris runs out over
    level ground. Default: 60."""
    runout_distance: float | None = Field(default=None, ge=10, le=500)
    """The distance, in metres, in which half of the debris stops on a steep slope. Default: 40."""
    runout_spread: float | None = Field(default=None, ge=0, le=45)
    """The typical chance turn of debris in every 20 m, in degrees. Default: 20."""
    runout_fit: Annotated[str | None, SkipValidation, BeforeValidator(path_as_text), IsPath()] = (
        None
    )
    """Outlines of whole landslides, with their tracks, to fit the runout parameters to. Those that
    you set stay as they are."""
