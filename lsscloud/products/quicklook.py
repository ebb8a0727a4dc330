"""``quicklook.png``: the classes of each scored map over a hillshade, with a legend and a scale.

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
from PIL import Image, ImageDraw, ImageFont

from lsscloud.products import legend
from lsscloud.products.pictures import (
    as_length,
    hillshade,
    north_angle,
    paint,
    pattern,
    round_below,
)
from lsscloud.publish.coarsening import of_severity, takes_worst, worst
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.publish.overview import Overview

_FAINT = "#626870"
_PAGE_PIXELS, _LEAST_WIDTH, _MARGIN, _HEADER, _CAPTION, _LINE = 1802, 860, 28, 84, 30, 24
_USUAL, _TALLEST = 1000, 1600
_OF_ALL_MAPS = ("cover", "caution")


def matplotlib_data(name: str) -> Path:
    """A file that matplotlib ships, found without importing it."""
    spec = find_spec("matplotlib")
    return Path(spec.origin if spec and spec.origin else "").parent / "mpl-data" / name


def draw_quicklook(item: Mapping[str, Any], overview: Overview) -> bytes:
    """The PNG file of the run with this STAC item."""
    contents, grid = Contents.of(item), overview.grid
    leading, *others = maps = contents.maps.values()
    width_m, height_m = grid.width * grid.dx, grid.height * grid.dy
    # The leading map is large. The others stand beside it, two or more to a column.
    down = max(math.ceil(math.sqrt(len(others))), 2)
    beside = math.ceil(len(others) / down)
    per_metre = min(_PAGE_PIXELS / (1 + beside / down) / width_m, _TALLEST / height_m)
    # A small grid gains nothing from being drawn very large.
    per_metre = min(per_metre, max(1 / min(grid.dx, grid.dy), _USUAL / max(width_m, height_m)))
    size = max(round(width_m * per_metre), 2), max(round(height_m * per_metre), 2)
    share = max(1 / down - _CAPTION * (down - 1) / down / size[1], 0.5 / down)
    small = max(round(size[0] * share), 2), max(round(size[1] * share), 2)

    used = size[0] + beside * (small[0] + _MARGIN)
    width, top = max(used + 2 * _MARGIN, _LEAST_WIDTH), _HEADER + _CAPTION
    bottom = top + max(size[1], min(down, len(others)) * (small[1] + _CAPTION) - _CAPTION) + 18
    page, left = Image.new("RGB", (width, bottom + 5 * _LINE), "white"), (width - used) // 2
    pen, room = ImageDraw.Draw(page), width - 2 * _MARGIN
    shade = hillshade(overview.layers["elevation"], grid)
    step = _panel(page, (left, top), size, contents, leading, overview, shade)
    for number, scored in enumerate(others):
        column, row = divmod(number, down)
        across = left + size[0] + _MARGIN + column * (small[0] + _MARGIN)
        place = across, top + row * (small[1] + _CAPTION)
        _panel(page, place, small, contents, scored, overview, shade)

    title, subtitle, credit = _captions(item["properties"], step * overview.stride)
    _write(pen, (_MARGIN, 20), title, 26, room=room)
    _write(pen, (_MARGIN, 56), subtitle, 15, _FAINT, room)
    # Whole blocks reach a little past the grid's edge.
    per_metre = size[0] / (-(-grid.width // step) * step * grid.dx)
    _legend(page, bottom, legend.entries(contents, *maps))
    west, south, east, north = grid.bounds
    turn = north_angle(grid, (west + east) / 2, (south + north) / 2)
    _scale_and_north(pen, width - _MARGIN, bottom + 10, per_metre, turn)
    _write(pen, (_MARGIN, bottom + 4 * _LINE - 8), credit, 12, _FAINT, room)
    page.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def _panel(
    page: Image.Image,
    place: tuple[int, int],
    size: tuple[int, int],
    contents: Contents,
    scored: ScoredMap,
    overview: Overview,
    shade: np.ndarray,
) -> int:
    """Draw one map. Returns how many of the overview's cells a side its pixels stand for."""
    window, pen, (left, top) = overview.grid.window, ImageDraw.Draw(page), place
    step, layers = math.ceil(max(window.width / size[0], window.height / size[1])), {}
    for layer in filter(takes_worst, contents.layers.values()):
        if layer.name in (scored.classes, scored.applicability) or layer.role in _OF_ALL_MAPS:
            severities = worst(layer, overview.layers[layer.name], window, step)
            layers[layer.name] = of_severity(layer, severities)
    picture = paint(contents, scored, layers, shade[::step, ::step], size)
    page.paste(picture, place, picture)
    pen.rectangle((left - 1, top - 1, left + size[0], top + size[1]), outline=_FAINT)
    _write(pen, (left, top - 22), scored.label.capitalize(), 15)
    return step


def _captions(properties: Mapping[str, Any], stride: int) -> tuple[str, str, str]:
    summary, credit = properties["lsscloud:summary"], properties["lsscloud:dem"].get("credit")
    (height, width), (dx, dy) = summary["shape"], summary["cell_size_m"]
    cells = " × ".join(dict.fromkeys(f"{size:.3g}" for size in (dx, dy)))
    extent = " × ".join(f"{m / 1000:,.1f}" for m in (width * dx, height * dy))
    coarse = f" · the highest class in each {stride * max(dx, dy):,.0f} m" * (stride > 1)
    return (
        properties["title"],
        f"{extent} km in cells of {cells} m · {summary['crs']}{coarse}",
        "Classes rank ground, and are not yearly probabilities. Not assessed is not safe. "
        + f"Elevation: {credit}. " * bool(credit)
        + "Made with lsscloud.",
    )


def _legend(page: Image.Image, top: int, entries: list[legend.Entry]) -> None:
    pen, left = ImageDraw.Draw(page), _MARGIN
    for first in range(0, len(entries), 3):
        column = entries[first : first + 3]
        for line, entry in enumerate(column):
            upper = top + line * _LINE
            pen.rectangle((left, upper, left + 25, upper + 17), entry.colour, _FAINT)
            if entry.pattern:
                mask = Image.fromarray(pattern(entry.pattern, (16, 24)))
                page.paste(legend.INK, (left + 1, upper + 1), mask)
            _write(pen, (left + 33, upper + 1), entry.label, 13)
        left += 56 + round(max(pen.textlength(entry.label, _font(13)) for entry in column))


def _scale_and_north(
    pen: ImageDraw.ImageDraw, right: int, top: int, per_metre: float, turn: float
) -> None:
    arrow = np.array([-11j, -7 + 11j, 7 + 11j]) * np.exp(1j * np.radians(turn))
    pen.polygon([(right - 10 + at.real, top + 5 + at.imag) for at in arrow], legend.INK)
    pen.text((right - 10, top + 21), "N", legend.INK, _font(13), anchor="ma")
    metres, end = round_below(130 / per_metre), right - 56
    start = end - metres * per_metre
    pen.rectangle((start, top + 9, end, top + 16), "white", legend.INK)
    pen.rectangle((start, top + 9, (start + end) / 2, top + 16), legend.INK)
    for x, text in ((start, "0"), (end, as_length(metres))):
        pen.text((x, top + 21), text, legend.INK, _font(13), anchor="ma")


def _write(
    pen: ImageDraw.ImageDraw,
    place: tuple[int, int],
    text: str,
    size: int,
    colour: str = legend.INK,
    room: float = math.inf,
) -> None:
    text = " ".join(text.split())
    if (length := pen.textlength(text, _font(size))) > room:
        text = text[: int(len(text) * room / length) - 2] + "…"
    pen.text(place, text, colour, _font(size))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(matplotlib_data("fonts/ttf/DejaVuSans.ttf"), size)
