"""A scored map as pixels: its classes over a hillshade, with water and hatching."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageChops, ImageColor

from lsscloud.layers.classes import NAMES
from lsscloud.products import legend
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.tiling.grid import Grid

#: Pixels from one stripe or dot to the next.
PERIOD = 8
_LEVEL_LIGHT = 180


def hillshade(elevation: np.ndarray, grid: Grid) -> np.ndarray:
    """What to multiply colours by, from `legend.DARKEST_SHADE` to 1, in 255ths.

    The sun stands 45° high in the north-west.
    """
    padded = np.pad(elevation, 1, mode="edge")
    east = (padded[1:-1, 2:] - padded[1:-1, :-2]) / np.float32(2 * grid.dx)
    north = (padded[:-2, 1:-1] - padded[2:, 1:-1]) / np.float32(2 * grid.dy)
    light = (_LEVEL_LIGHT + 127.5 * (east - north)) / np.sqrt(1 + east * east + north * north)
    light = np.where(np.isnan(light), _LEVEL_LIGHT, light)
    # Level ground is shaded a little, so that a sunlit slope can stand out from it.
    share = ((light - 50) / 170).clip(0, 1)
    return (255 * (legend.DARKEST_SHADE + (1 - legend.DARKEST_SHADE) * share)).astype(np.uint8)


def paint(
    contents: Contents,
    scored: ScoredMap,
    layers: Mapping[str, np.ndarray],
    shade: np.ndarray,
    size: tuple[int, int] | None = None,
    period: int = PERIOD,
) -> Image.Image:
    """The RGBA picture of the cells in `layers`, clear where there is neither land nor water.

    `size` is its width and height, which must be no less than the cells', or some would be lost.
    """
    codes = layers[scored.classes]
    no_land, colours = codes == 0, ["#ffffff00", *legend.CLASS_COLOURS]
    for cover in contents.with_role("cover"):
        codes = np.where(no_land & (layers[cover.name] == 1), np.uint8(len(colours)), codes)
        colours.append(legend.cover_key(cover)[1])
    size = size or (codes.shape[1], codes.shape[0])

    def fitted(cells: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(cells).resize(size, Image.Resampling.NEAREST))

    codes, inks = fitted(codes), [legend.INK, "#ffffff"]
    # Ink would not show on the darkest class.
    inked = np.uint8(len(colours)) + (codes == NAMES.index("very high") + 1)
    marks = [("dots", layers[layer.name] == 1) for layer in contents.with_role("caution")]
    marks += [("stripes", layers[scored.applicability] == 0)] if scored.applicability else []
    for name, marked in ((name, marked) for name, marked in marks if marked.any()):
        codes = np.where(fitted(marked) & pattern(name, codes.shape, period), inked, codes)
    picture = Image.fromarray(codes)
    palette = [ImageColor.getcolor(colour, "RGBA") for colour in (*colours, *inks)]
    picture.putpalette(np.array(palette, np.uint8).tobytes(), "RGBA")
    light = Image.fromarray(np.where(no_land, np.uint8(255), shade))
    light = light.resize(size, Image.Resampling.BILINEAR).convert("RGBA")
    return ImageChops.multiply(picture.convert("RGBA"), light)


def pattern(name: str, shape: tuple[int, ...], period: int = PERIOD) -> np.ndarray:
    """True on the ink of a legend's pattern."""
    rows, columns = np.ogrid[:period, :period]
    thick = max(period // 4, 1)
    is_stripe, is_dot = (rows + columns) % period < thick, (rows < thick) & (columns < thick)
    repeats = [-(-size // period) for size in shape]
    return np.tile(is_stripe if name == "stripes" else is_dot, repeats)[: shape[0], : shape[1]]


def round_below(value: float) -> float:
    """The largest of 1, 2 and 5 times a power of ten that is at most `value`."""
    power = 10.0 ** np.floor(np.log10(value))
    return float(max(power * factor for factor in (1, 2, 5) if power * factor <= value * 1.000001))


def as_length(metres: float) -> str:
    return f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"


def north_angle(grid: Grid, x: float, y: float) -> float:
    """Degrees clockwise from the top of the map to true north, at a place."""
    import pyproj

    to_degrees = pyproj.Transformer.from_crs(grid.crs, grid.crs.geodetic_crs, always_xy=True)
    longitude, latitude = to_degrees.transform(x, y)
    east, north = to_degrees.transform(longitude, min(latitude + 1e-4, 90), direction="INVERSE")
    return float(np.degrees(np.arctan2(east - x, north - y)))
