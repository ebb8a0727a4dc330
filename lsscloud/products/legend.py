"""The one legend of every picture, page and GIS style."""

from typing import Literal, NamedTuple

from lsscloud.layers.classes import NAMES, NOT_ASSESSED
from lsscloud.layers.protocol import Layer
from lsscloud.publish.contents import Contents, ScoredMap

#: In the order of the class names. The first five darken steadily, so they survive grey print and
#: colour blindness. "Not assessed" is off that ramp, and is not the blue of water.
CLASS_COLOURS = ("#ebf5ec", "#fde28a", "#feb44b", "#c62f23", "#550941", "#8b8b93")
NOT_ASSESSED_COLOUR = CLASS_COLOURS[NOT_ASSESSED]
#: The hillshade multiplies a colour by this at the least, which keeps it nearest its own key.
DARKEST_SHADE = 0.84
#: Of hatching, and of a curve whose model has no colour of its own.
INK = "#20242a"
UNFAMILIAR = "Unlike the training ground"


class Entry(NamedTuple):
    label: str
    colour: str
    #: Stripes rise to the right; dots lie on a square lattice. Both are of `INK`.
    pattern: Literal["stripes", "dots"] | None = None


def entries(contents: Contents, *maps: ScoredMap) -> list[Entry]:
    """The legend of a picture of `maps`, from very high down."""
    order = [*reversed(range(NOT_ASSESSED)), NOT_ASSESSED]
    found = [Entry(NAMES[index].capitalize(), CLASS_COLOURS[index]) for index in order]
    found += [Entry(*cover_key(layer)) for layer in contents.with_role("cover")]
    if any(scored.applicability for scored in maps):
        found.append(Entry(UNFAMILIAR, "#ffffff", "stripes"))
    cautions = contents.with_role("caution")
    return found + [Entry(cover_key(layer)[0], "#ffffff", "dots") for layer in cautions]


def cover_key(layer: Layer) -> tuple[str, str]:
    """The label and colour of the cells that a cover or a caution marks."""
    key = next((key for key in layer.legend if key.value == 1), None)
    return (key.label, key.colour) if key else (layer.name.replace("_", " ").capitalize(), INK)
