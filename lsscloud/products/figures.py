"""A scored map and its legend on matplotlib axes, for notebooks and the map sheet."""

from collections.abc import Mapping
from typing import Any

from lsscloud.products import legend
from lsscloud.products.pictures import PERIOD, hillshade, paint
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.publish.overview import Overview

_HATCHES = {None: None, "stripes": "////", "dots": "..."}
#: Small cells are drawn with several pixels each, so that hatching stays fine.
_LEAST_PIXELS = 900


def draw_map(ax: Any, contents: Contents, scored: ScoredMap, overview: Overview) -> None:
    """Draw the classes in the run's CRS."""
    grid, longest = overview.grid, max(overview.grid.shape)
    zoom = -(-_LEAST_PIXELS // longest)
    shade = hillshade(overview.layers["elevation"], grid)
    size, period = (zoom * grid.width, zoom * grid.height), max(zoom * longest // 130, PERIOD)
    picture = paint(contents, scored, overview.layers, shade, size, period)
    west, south, east, north = grid.bounds
    ax.imshow(picture, extent=(west, east, south, north), interpolation="none")


def legend_handles(contents: Contents, scored: ScoredMap) -> list[Any]:
    from matplotlib.patches import Patch

    return [
        Patch(
            fc=entry.colour, ec=legend.INK, lw=0.4, hatch=_HATCHES[entry.pattern], label=entry.label
        )
        for entry in legend.entries(contents, scored)
    ]


def plot_run(item: Mapping[str, Any], overview: Overview, model: str | None, ax: Any) -> Any:
    """Draw one of a run's maps with its legend, and return the axes."""
    import matplotlib.pyplot as plt

    contents = Contents.of(item)
    scored = contents.named(model)
    if ax is None:
        ax = plt.subplots(figsize=(9, 7), layout="compressed")[1]
    draw_map(ax, contents, scored, overview)
    # Averaging, where the screen has fewer pixels than the picture, drops no small patch.
    ax.images[-1].set_interpolation("antialiased")
    keys = legend_handles(contents, scored)
    ax.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set_title(f"{item['properties']['title']}: {scored.label}", parse_math=False)
    ax.set(xlabel=f"Easting, m ({overview.grid.crs.name})", ylabel="Northing, m")
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.locator_params(nbins=5)
    return ax
