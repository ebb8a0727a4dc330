"""A run in a notebook: its summary, and its map."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lsscloud.errors import InputError, nearest, redact
from lsscloud.layers.classes import NAMES, NOT_ASSESSED
from lsscloud.products.legend import CLASS_COLOURS
from lsscloud.products.report import describe_run, render
from lsscloud.products.report_map import NO_LAND, OUTSIDE_APPLICABILITY, class_codes, shading
from lsscloud.publish.contents import Contents
from lsscloud.publish.overview import Overview


def run_summary(item: Mapping[str, Any], url: str) -> str:
    """HTML with the class table of each model."""
    return render("summary.html", **describe_run(item), url=redact(url))


def plot_run(item: Mapping[str, Any], overview: Overview, model: str | None, ax: Any) -> Any:
    """Draw a model's classes over a hillshade, in the run's CRS, and return the axes."""
    import matplotlib.pyplot as plt
    from matplotlib.colors import to_rgba_array
    from matplotlib.patches import Patch

    maps = Contents.of(item).maps
    name = next(iter(maps)) if model is None else model.lower().replace("-", "_")
    if name not in maps:
        raise InputError(f"The run has no model {model!r}. {nearest(name, maps)}")
    codes, grid = class_codes(overview, maps[name]), overview.grid
    colours = to_rgba_array([*CLASS_COLOURS, "none"]).astype(np.float32)
    image = colours[codes % OUTSIDE_APPLICABILITY]
    image[..., :3] *= np.asarray(shading(overview))[..., None] / np.float32(255)
    order = [*reversed(range(NOT_ASSESSED)), NOT_ASSESSED]
    keys = [
        Patch(fc=CLASS_COLOURS[index], ec="0.4", label=NAMES[index].capitalize()) for index in order
    ]
    if (outside := codes > NO_LAND).any():
        # Stripes in the image itself: hatching thousands of contours takes minutes.
        period = max(max(grid.shape) // 110, 3)
        stripes = np.add.outer(*map(np.arange, grid.shape)) % period < period / 3
        image[outside & stripes, :3] *= 0.25
        keys.append(Patch(fc="w", ec="0.2", hatch="////", label="Unlike the training ground"))

    if ax is None:
        ax = plt.subplots(figsize=(9, 7), layout="compressed")[1]
    west, south, east, north = grid.bounds
    ax.imshow(image, extent=(west, east, south, north))
    ax.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set_title(f"{item['properties']['title']}: {maps[name].label}", parse_math=False)
    ax.set(xlabel=f"Easting, m ({grid.crs.name})", ylabel="Northing, m")
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.locator_params(nbins=5)
    return ax
