"""Options of `export`."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from lsscloud.options.base import OneOrMany, Options
from lsscloud.options.mapping import Source
from lsscloud.options.paths import IsPath

#: The short and the long side.
PAPER_MM = {
    "A4": (210.0, 297.0),
    "A3": (297.0, 420.0),
    "A2": (420.0, 594.0),
    "A1": (594.0, 841.0),
    "A0": (841.0, 1189.0),
    "LETTER": (215.9, 279.4),
    "TABLOID": (279.4, 431.8),
}


def _capitals(paper: Any) -> Any:
    return paper.upper() if isinstance(paper, str) else paper


def _denominator(scale: Any) -> int | None:
    """A scale as people write it, such as ``1:25 000``."""
    if scale is None:
        return None
    written = re.fullmatch(r"(?:1 ?[:/] ?)?(\d{1,3}(?:[ ,.']?\d{3})*)", str(scale).strip())
    number = int(re.sub(r"\D", "", written[1])) if written else 0
    if not 100 <= number <= 10**8:
        raise ValueError("give a scale from 1:100 to 1:100,000,000, as 25000 or 1:25,000")
    return number


class ExportOptions(Options):
    model: str | None = None
    """The map for the zones and the sheet: a model's name, or `runout`. Default: the model
    that the run's verdict recommends."""
    zone_area: float = Field(10_000.0, ge=0)
    """The area of the smallest zone, in m²."""
    paper: Annotated[
        Literal["A4", "A3", "A2", "A1", "A0", "LETTER", "TABLOID"], BeforeValidator(_capitals)
    ] = "A3"
    """The size of the sheet."""
    scale: Annotated[int | str | None, BeforeValidator(_denominator)] = None
    """The sheet's scale, as 25000 or 1:25,000, on as many pages as that takes. Default: the
    largest round scale that fits on one."""
    overlay: Annotated[list[Source], OneOrMany, IsPath()] = Field([])
    """A vector file to draw on the sheet, such as roads. Repeatable."""
