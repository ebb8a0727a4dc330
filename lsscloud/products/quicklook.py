"""``quicklook.png``: each model's scores over a hillshade, with a legend and a scale.

It is drawn with Pillow, since importing and running matplotlib would take longer than mapping a
small area does.
"""

import io
import math
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageColor, ImageDraw, ImageFont

from lsscloud.products.legend import NOT_ASSESSED_COLOUR, SCORE_COLOURS
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.publish.overview import Overview, hillshade

_RAMP = [ImageColor.getrgb(colour) for colour in SCORE_COLOURS]
_NOT_ASSESSED, _NO_LAND = ImageColor.getrgb(NOT_ASSESSED_COLOUR), (255, 255, 255)
_INK, _FAINT = (30, 34, 40), (98, 104, 112)
_MAP_PIXELS, _LEAST_WIDTH, _MARGIN, _HEADER, _FOOTER, _CAPTION = 1100, 860, 28, 84, 124, 30


def matplotlib_data(name: str) -> Path:
    """A file that matplotlib ships, found without importing it."""
    spec = find_spec("matplotlib")
    return Path(spec.origin if spec and spec.origin else "").parent / "mpl-data" / name


def draw_quicklook(item: Mapping[str, Any], overview: Overview) -> bytes:
    """The PNG file of the run with this STAC item."""
    maps = list(Contents.of(item).maps.values())
    title, subtitle, credit = _captions(item["properties"])
    across, grid = min(len(maps), 2), overview.grid
    width_m, height_m = grid.width * grid.dx, grid.height * grid.dy
    per_metre = _MAP_PIXELS / math.sqrt(across) / max(width_m, height_m)
    size = max(round(width_m * per_metre), 2), max(round(height_m * per_metre), 2)
    width = max(across * (size[0] + _MARGIN) + _MARGIN, _LEAST_WIDTH)
    bottom = _HEADER + math.ceil(len(maps) / across) * (size[1] + _CAPTION)
    page = Image.new("RGB", (width, bottom + _FOOTER), "white")
    pen = ImageDraw.Draw(page)
    _write(pen, (_MARGIN, 20), title, 26, _INK, width - 2 * _MARGIN)
    _write(pen, (_MARGIN, 56), subtitle, 15, _FAINT, width - 2 * _MARGIN)

    shade = Image.fromarray(hillshade(overview)).resize(size, Image.Resampling.BICUBIC)
    # Shadows stay pale, so that they do not pass for high scores.
    light = np.minimum(178 + np.asarray(shade, np.uint16) * 2 // 5, 255)
    for number, scored in enumerate(maps):
        left = (width - across * (size[0] + _MARGIN) + _MARGIN) // 2
        left += number % across * (size[0] + _MARGIN)
        top = _HEADER + number // across * (size[1] + _CAPTION) + _CAPTION
        _write(pen, (left, top - 22), scored.label.capitalize(), 15, _INK)
        page.paste(_panel(overview, scored, light), (left, top))
        pen.rectangle((left - 1, top - 1, left + size[0], top + size[1]), outline=_FAINT)

    hatched = any(scored.applicability for scored in maps)
    _legend(page, bottom + 18, hatched)
    _scale_bar(pen, width - _MARGIN, bottom + 40, per_metre)
    _write(pen, (_MARGIN, bottom + _FOOTER - 28), credit, 12, _FAINT, width - 2 * _MARGIN)
    file = io.BytesIO()
    page.save(file, "PNG", compress_level=2)
    return file.getvalue()


def _captions(properties: Mapping[str, Any]) -> tuple[str, str, str]:
    summary, credit = properties["lsscloud:summary"], properties["lsscloud:dem"].get("credit")
    (height, width), (dx, dy) = summary["shape"], summary["cell_size_m"]
    cells = " × ".join(dict.fromkeys(f"{size:.3g}" for size in (dx, dy)))
    extent = " × ".join(f"{m / 1000:,.1f}" for m in (width * dx, height * dy))
    return (
        properties["title"],
        f"{extent} km in cells of {cells} m · {summary['crs']}",
        f"Elevation: {credit}. " * bool(credit) + "Made with lsscloud.",
    )


def _colours(steps: int) -> np.ndarray:
    stops, scores = np.linspace(0, 1, len(_RAMP)), np.linspace(0, 1, steps)
    channels = [np.interp(scores, stops, channel) for channel in zip(*_RAMP, strict=True)]
    return np.column_stack(channels).round().astype(np.uint8)


def _panel(overview: Overview, scored: ScoredMap, light: np.ndarray) -> Image.Image:
    size, no_land = light.shape[::-1], overview.layers[scored.classes] == 0
    # Averaging calms the speckle of a map that shrinks; one that grows keeps its cells sharp.
    method = Image.Resampling.HAMMING if size[0] < no_land.shape[1] else Image.Resampling.NEAREST

    def fitted(mask: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(mask).resize(size))

    index = np.fmin(overview.layers[scored.scores] * 253 + 0.5, 254).astype(np.uint8)  # NaN: 254
    colours = Image.fromarray(index + no_land)
    colours.putpalette(
        np.vstack([_colours(254), _NOT_ASSESSED, _NO_LAND]).astype(np.uint8).tobytes()
    )
    light = np.where(fitted(no_land), 255, light)
    if (applicable := overview.layers.get(scored.applicability or "")) is not None:
        light = np.where(fitted(applicable == 0) & _stripes(light.shape), light // 3, light)
    shade = Image.fromarray(light.astype(np.uint8)).convert("RGB")
    return ImageChops.multiply(colours.convert("RGB").resize(size, method), shade)


def _stripes(shape: tuple[int, ...]) -> np.ndarray:
    return np.add.outer(np.arange(shape[0]), np.arange(shape[1])) % 7 < 2


def _legend(page: Image.Image, top: int, hatched: bool) -> None:
    pen, length = ImageDraw.Draw(page), 300
    _write(pen, (_MARGIN, top), "Relative susceptibility (not a yearly probability)", 13, _INK)
    page.paste(Image.fromarray(np.tile(_colours(length), (16, 1, 1))), (_MARGIN, top + 22))
    pen.rectangle((_MARGIN, top + 22, _MARGIN + length, top + 38), outline=_FAINT)
    for score in (0, 0.25, 0.5, 0.75, 1):
        pen.text((_MARGIN + score * length, top + 43), f"{score:g}", _INK, _font(13), anchor="ma")
    swatches = {"Not assessed: not known to be safe": np.tile(_NOT_ASSESSED, (16, 24, 1))}
    if hatched:
        swatches["Unlike the training ground"] = np.where(
            _stripes((16, 24))[..., None], 84, _RAMP[0]
        )
    for number, (label, pixels) in enumerate(swatches.items()):
        left, upper = _MARGIN + length + 36, top + 22 + 22 * number
        page.paste(Image.fromarray(pixels.astype(np.uint8)), (left, upper))
        _write(pen, (left + 32, upper), label, 13, _INK)


def _scale_bar(pen: ImageDraw.ImageDraw, right: int, top: int, per_metre: float) -> None:
    most = 150 / per_metre
    power = 10 ** math.floor(math.log10(most))
    metres = max(power * factor for factor in (1, 2, 5) if power * factor <= most)
    pen.polygon([(right - 8, top - 6), (right - 15, top + 16), (right - 1, top + 16)], _INK)
    pen.text((right - 8, top + 21), "N", _INK, _font(13), anchor="ma")
    end = right - 56
    start = end - metres * per_metre
    pen.rectangle((start, top + 9, end, top + 16), "white", _INK)
    pen.rectangle((start, top + 9, (start + end) / 2, top + 16), _INK)
    label = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    for x, text in ((start, "0"), (end, label)):
        pen.text((x, top + 21), text, _INK, _font(13), anchor="ma")


def _write(
    pen: ImageDraw.ImageDraw,
    place: tuple[int, int],
    text: str,
    size: int,
    colour: tuple[int, int, int],
    room: float = math.inf,
) -> None:
    text = " ".join(text.split())
    if (length := pen.textlength(text, _font(size))) > room:
        text = text[: int(len(text) * room / length) - 2] + "…"
    pen.text(place, text, colour, _font(size))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(matplotlib_data("fonts/ttf/DejaVuSans.ttf"), size)
