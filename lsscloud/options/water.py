"""The option for sea and lakes, which `map`, `train` and `route_flow` share."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SkipValidation

from lsscloud.options.base import Options, path_as_text
from lsscloud.options.paths import IsPath, as_word

KEYWORDS = ("auto", "sea-floor", "none")


def keyword_of(value: Any) -> str | None:
    """The word that an option holds in place of a file, if it does."""
    return word if (word := as_word(value)) in KEYWORDS else None


class WaterOptions(Options):
    water: Annotated[str, SkipValidation, BeforeValidator(path_as_text), IsPath(KEYWORDS)] = "auto"
    """Sea and lakes: `auto` finds them in the DEM, `sea-floor` also takes low ground that reaches
    the edge for sea, and `none` maps every cell. Or give polygons, or a raster that is not 0 on
    water."""
