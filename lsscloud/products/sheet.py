"""``sheet.pdf``: a map at a true round scale, with its grid, legend, credits and verdict."""

import math
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count, cycle, product
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from lsscloud.errors import InputError
from lsscloud.options.exporting import PAPER_MM
from lsscloud.products import legend
from lsscloud.products.figures import draw_map, legend_handles
from lsscloud.products.pictures import as_length, north_angle, round_below
from lsscloud.products.verdict import verdict_of
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.publish.overview import Overview
from lsscloud.tiling.grid import Grid, Window

MOST_PAGES = 100
_MM_AN_INCH, _POINTS_A_MM = 25.4, 72 / 25.4
#: Finer than a printer shows. A pixel that covers several cells takes the highest class.
_PIXEL_MM = 0.15
#: On A4, in mm: the page's margin, the room for grid labels and the title, and the side panel.
_MARGIN, _LABELS, _TITLE, _PANEL = 10, 6, 12, 62
_ROUND = (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5)
_OVERLAY_COLOURS = ("#101010", "#0a5bd3", "#0b7a4b", "#7a3fc4")


@dataclass(frozen=True)
class Layout:
    """Where things go. Lengths on paper are in mm from the lower left corner."""

    page: tuple[float, float]
    #: Text and margins grow with the paper, though more slowly.
    zoom: float
    scale: int
    #: The ground on each page: west, south, east and north.
    extents: list[tuple[float, float, float, float]]

    @classmethod
    def of(cls, grid: Grid, paper: str, scale: int | None) -> "Layout":
        """At `scale`, or else at the largest round one that fits on a page."""
        short, long = PAPER_MM[paper]
        west, south, east, north = grid.bounds
        ground = np.array([east - west, north - south])
        zoom = math.sqrt(short / PAPER_MM["A4"][0])
        page = min([(long, short), (short, long)], key=lambda p: max(ground / _room(p, zoom)))
        least = 1000 * max(ground / _room(page, zoom))
        rounds = (round(step * 10**power) for power in count(2) for step in _ROUND)
        fitting = next(one for one in rounds if one >= least)
        span = np.minimum(_room(page, zoom) * (scale or fitting) / 1000, ground)
        across, down = np.ceil(ground / span - 1e-9).astype(int).tolist()
        if across * down > MOST_PAGES:
            raise InputError(
                f"At 1:{scale:,} the sheet has {across * down:,} pages, past the limit of "
                f"{MOST_PAGES}. Choose larger --paper, or a --scale nearer to 1:{fitting:,}."
            )
        wide, high = (ground / (across, down)).tolist()
        extents = [
            (west + i * wide, north - (j + 1) * high, west + (i + 1) * wide, north - j * high)
            for j, i in product(range(down), range(across))
        ]
        return cls(page, zoom, scale or fitting, extents)

    def mm(self, metres: float) -> float:
        return 1000 * metres / self.scale


def write_sheet(
    path: Path,
    item: Mapping[str, Any],
    scored: ScoredMap,
    grid: Grid,
    layout: Layout,
    overview_of: Callable[[int, Window], Overview],
    overlays: Mapping[str, Any],
) -> None:
    """Write a page for each extent. `overlays` are GeoSeries in the grid's CRS, by their labels."""
    contents, properties = Contents.of(item), item["properties"]
    stride = max(int(_PIXEL_MM / layout.mm(max(grid.dx, grid.dy))), 1)
    with PdfPages(path, metadata={"Title": properties["title"], "CreationDate": None}) as pdf:
        for number, extent in enumerate(layout.extents, 1):
            figure = Figure(np.divide(layout.page, _MM_AN_INCH).tolist())
            ax, sheet = _frame(figure, layout, extent), _paper(figure, layout)
            draw_map(ax, contents, scored, overview_of(stride, _window(grid, extent)))
            keys = legend_handles(contents, scored) + _overlay(ax, overlays, extent, layout.zoom)
            ax.set(xlim=extent[::2], ylim=extent[1::2], aspect="auto")
            pages = len(layout.extents)
            subtitle = scored.label.capitalize() + f", page {number} of {pages}" * (pages > 1)
            _heading(sheet, layout, properties["title"], subtitle)
            turn = north_angle(grid, np.mean(extent[::2]), np.mean(extent[1::2]))
            _panel(sheet, layout, keys, turn, _notes(item, scored, grid, stride))
            pdf.savefig(figure)


def _room(page: tuple[float, float], zoom: float) -> np.ndarray:
    """The largest map that fits. The panel is beside it on a wide page, and else below."""
    panel = (_PANEL, 0) if page[0] > page[1] else (0, _PANEL)
    return page - zoom * (2 * _MARGIN + _LABELS + np.add(panel, (0, _TITLE)))


def _window(grid: Grid, extent: tuple[float, ...]) -> Window:
    (top, bottom), (left, right) = grid.cells_at(np.array(extent[::2]), np.array(extent[3::-2]))
    window = Window(int(top), int(left), int(bottom - top) + 1, int(right - left) + 1)
    return window.overlap(grid.window)


def _paper(figure: Figure, layout: Layout) -> Any:
    """Axes over the whole page, in mm."""
    sheet = figure.add_axes((0, 0, 1, 1), xlim=(0, layout.page[0]), ylim=(0, layout.page[1]))
    sheet.set_axis_off()
    return sheet


def _frame(figure: Figure, layout: Layout, extent: tuple[float, ...]) -> Any:
    zoom, (width, height) = layout.zoom, layout.page
    size = np.array([layout.mm(extent[2] - extent[0]), layout.mm(extent[3] - extent[1])])
    left = zoom * (_MARGIN + _LABELS) + (_room(layout.page, zoom)[0] - size[0]) / 2
    bottom = height - zoom * (_MARGIN + _TITLE) - size[1]
    ax = figure.add_axes((left / width, bottom / height, size[0] / width, size[1] / height))
    spacing = round_below(60 * zoom / layout.mm(1))
    for axis, (low, high) in ((ax.xaxis, extent[::2]), (ax.yaxis, extent[1::2])):
        # A label at a corner would run into its neighbour, or into the title.
        clear = min(6 * zoom / layout.mm(1), (high - low) / 4)
        axis.set_ticks(
            np.arange(math.ceil((low + clear) / spacing) * spacing, high - clear, spacing)
        )
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.tick_params(labelsize=6 * zoom)
    ax.tick_params("y", labelrotation=90)
    for label in ax.get_yticklabels():
        label.set_verticalalignment("center")
    ax.grid(color=legend.INK, linewidth=0.3, alpha=0.6)
    return ax


def _overlay(ax: Any, overlays: Mapping[str, Any], extent: tuple[float, ...], zoom: float) -> list:
    from matplotlib.collections import LineCollection

    keys = []
    for (label, shapes), colour in zip(overlays.items(), cycle(_OVERLAY_COLOURS)):
        parts = shapely.get_parts(shapely.get_parts(shapely.clip_by_rect(shapes, *_grown(extent))))
        dimensions = shapely.get_dimensions(parts)
        lines = [*parts[dimensions == 1], *shapely.get_rings(parts[dimensions == 2])]
        style: dict[str, Any] = {"color": colour, "linewidth": 0.7 * zoom}
        ax.add_collection(LineCollection(list(map(shapely.get_coordinates, lines)), **style))
        dot = {"marker": "o", "markersize": 3 * zoom, "markeredgecolor": "w", "mew": 0.4}
        ax.plot(*shapely.get_coordinates(parts[dimensions == 0]).T, ls="", color=colour, **dot)
        are_points = not shapely.get_dimensions(shapes).any()
        keys += ax.plot([], [], label=label, **style, **(dot | {"ls": ""} if are_points else {}))
    return keys


def _grown(extent: tuple[float, ...]) -> np.ndarray:
    """So that the cut edge of a polygon lies outside the frame."""
    return np.add(extent, 0.05 * (extent[2] - extent[0]) * np.array([-1, -1, 1, 1]))


def _heading(sheet: Any, layout: Layout, title: str, subtitle: str) -> None:
    zoom, (width, height) = layout.zoom, layout.page
    left, top = zoom * (_MARGIN + _LABELS), height - zoom * _MARGIN
    # A bold letter is about 0.65 of its size wide.
    size = min(13 * zoom, (width - 2 * left) * _POINTS_A_MM / (0.65 * max(len(title), 1)))
    sheet.text(left, top, title, size=size, weight="bold", va="top", parse_math=False)
    sheet.text(left, top - 6.5 * zoom, subtitle, size=8.5 * zoom, va="top", parse_math=False)


def _panel(sheet: Any, layout: Layout, keys: list[Any], turn: float, notes: list[str]) -> None:
    """The legend, the scale and north, then the notes: one under another, or side by side."""
    zoom, (width, height) = layout.zoom, layout.page
    column = zoom * (_PANEL - 6)
    if width > height:
        left, top = width - zoom * _MARGIN - column, height - zoom * (_MARGIN + _TITLE)
        scale_at = left, top - zoom * (3.6 * len(keys) + 16)
        notes_at, notes_width = (left, scale_at[1] - 14 * zoom), column
    else:
        left, top = zoom * (_MARGIN + _LABELS), zoom * (_MARGIN + _PANEL - 4)
        scale_at = left, zoom * (_MARGIN + 6)
        notes_at = left + column + 6 * zoom, top
        notes_width = width - zoom * _MARGIN - notes_at[0]
    placing = {
        "bbox_to_anchor": (left, top),
        "bbox_transform": sheet.transData,
        "loc": "upper left",
    }
    spacing = {"borderpad": 0, "borderaxespad": 0, "labelspacing": 0.45, "frameon": False}
    for label in sheet.legend(handles=keys, fontsize=7 * zoom, **placing, **spacing).get_texts():
        label.set_parse_math(False)
    _scale_and_north(sheet, layout, *scale_at, turn)

    size = 6 * zoom
    letters = int(notes_width * _POINTS_A_MM / (0.54 * size))
    headline = textwrap.wrap(notes[0], int(0.8 * letters))
    style = {"va": "top", "parse_math": False, "linespacing": 1.3}
    sheet.text(*notes_at, "\n".join(headline), size=1.1 * size, weight="bold", **style)
    below = notes_at[1] - (len(headline) + 0.4) * 1.5 * size / _POINTS_A_MM
    text = "\n\n".join(textwrap.fill(note, letters) for note in notes[1:])
    sheet.text(notes_at[0], below, text, size=size, **style)


def _scale_and_north(sheet: Any, layout: Layout, left: float, bottom: float, turn: float) -> None:
    zoom = layout.zoom
    metres = round_below(42 * zoom / layout.mm(1))
    half, style = layout.mm(metres) / 2, {"size": 6.5 * zoom, "ha": "center", "va": "top"}
    bar = {"height": 1.4 * zoom, "align": "edge", "ec": legend.INK, "lw": 0.5}
    sheet.barh(bottom, half, left=[left, left + half], color=[legend.INK, "w"], **bar)
    for at, text in ((left, "0"), (left + 2 * half, as_length(metres))):
        sheet.text(at, bottom - 0.8 * zoom, text, **style)
    sheet.text(left, bottom + 3 * zoom, f"1:{layout.scale:,}", size=9 * zoom, weight="bold")
    centre = left + 52 * zoom + 1j * (bottom + 2 * zoom)
    arrow = np.array([4.5j, -1.8 - 3j, -1.5j, 1.8 - 3j]) * zoom * np.exp(-1j * np.radians(turn))
    sheet.fill((centre + arrow).real, (centre + arrow).imag, legend.INK)
    sheet.text(centre.real, centre.imag - 3.6 * zoom, "True N", **style)


def _notes(item: Mapping[str, Any], scored: ScoredMap, grid: Grid, stride: int) -> list[str]:
    properties, verdict = item["properties"], verdict_of(item)
    dem, cell_m = properties["lsscloud:dem"], max(grid.dx, grid.dy)
    other = f"This sheet shows the {scored.label}. " * (scored.name != verdict.model)
    coarse = f", each {stride * cell_m:,.0f} m drawn in its highest class" * (stride > 1)
    source = " ".join(f"{dem[key].rstrip('.')}." for key in ("credit", "notice") if dem.get(key))
    return [
        verdict.headline,
        other + " ".join(verdict.sentences),
        "Classes rank ground, and are not yearly probabilities. Very low is not safe, and not "
        "assessed is unknown. This map does not replace a site investigation.",
        f"Grid in metres: {grid.crs.name}. Cells of {cell_m:.3g} m{coarse}. The scale holds when "
        "printed at actual size.",
        f"Elevation: {source or dem['source'] + '.'} Made with lsscloud on "
        f"{properties['created'][:10]}.",
    ]
