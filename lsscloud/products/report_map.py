"""What the page's script knows of a map, and the two bytes a cell from which it draws one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyproj

from lsscloud.layers.classes import NAMES
from lsscloud.products import legend
from lsscloud.products.pictures import PERIOD, hillshade
from lsscloud.publish.coarsening import BY_SEVERITY, class_severity
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.tiling.grid import Grid

#: A cell's code is its rank, plus these. Ranks run from nothing through covers to the worst class.
STRIPES, DOTS = np.uint8(64), np.uint8(128)
#: Chebyshev nodes along each axis.
_NODES = 9
_WIDEST_MARGIN_M = 300_000
_STRETCH = np.interp(np.arange(256), (255 * legend.DARKEST_SHADE, 255), (0, 255)).astype(np.uint8)


def grid_of(item: Mapping[str, Any]) -> Grid:
    properties = item["properties"]
    dx, _, west, _, minus_dy, north = properties["proj:transform"][:6]
    return Grid(properties["proj:wkt2"], west, north, dx, -minus_dy, *properties["proj:shape"])


def describe_map(item: Mapping[str, Any]) -> dict[str, Any]:
    """The grid, the maps and the legend of the run with this STAC item, as JSON values."""
    contents, grid = Contents.of(item), grid_of(item)
    summary, nodes = item["properties"]["lsscloud:summary"], _nodes(grid)
    covers = [legend.cover_key(layer) for layer in contents.with_role("cover")]
    classes = zip(map(str.capitalize, NAMES), legend.CLASS_COLOURS, strict=True)
    keys = [{"code": 0, "label": "Outside the mapped area", "colour": None}]
    keys += [{"code": 0, "label": label, "colour": colour} for label, colour in covers]
    coded = [{"code": i, "label": k[0], "colour": k[1]} for i, k in enumerate(classes, 1)]
    return {
        "grid": {n: getattr(grid, n) for n in ("west", "north", "dx", "dy", "height", "width")},
        "crs": summary["crs"],
        "nodes": nodes,
        "example": "{1:.3f}, {0:.3f}".format(*nodes["degrees"][_NODES // 2][_NODES // 2]),
        "unitCount": summary["slope_units"],
        "maps": [
            {"name": name, "label": one.label, "isModel": one.is_model}
            | {"hasCurves": bool(one.facts.get("curves"))}
            for name, one in contents.maps.items()
        ],
        "keys": keys + [coded[code - 1] for code in BY_SEVERITY[1:]],
        "cautions": [legend.cover_key(layer)[0] for layer in contents.with_role("caution")],
        "unfamiliar": legend.UNFAMILIAR,
        "style": {"ink": legend.INK, "darkest": legend.DARKEST_SHADE, "period": PERIOD},
        "bits": {"stripes": int(STRIPES), "dots": int(DOTS)},
    }


def cell_codes(
    contents: Contents, scored: ScoredMap, layers: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Each cell's index in the ``keys`` of `describe_map`, plus `STRIPES` and `DOTS`."""
    covers, severity = contents.with_role("cover"), class_severity(layers[scored.classes])
    codes = severity + (severity > 0) * np.uint8(len(covers))
    for rank, cover in enumerate(covers, 1):
        np.maximum(codes, (layers[cover.name] == 1) * np.uint8(rank), out=codes)
    for caution in contents.with_role("caution"):
        codes |= (layers[caution.name] == 1) * DOTS
    if scored.applicability:
        codes |= (layers[scored.applicability] == 0) * STRIPES
    return codes


def relief(elevation: np.ndarray, grid: Grid) -> np.ndarray:
    """The hillshade from 0 to 255. Slopes run on past the edge, so that blocks show no seam."""
    extended = np.pad(elevation, 1, "reflect", reflect_type="odd")
    return _STRETCH.take(hillshade(extended, grid)[1:-1, 1:-1])


def _nodes(grid: Grid) -> dict[str, Any]:
    """Longitudes and latitudes on a lattice around the map, for the page to interpolate."""
    west, south, east, north = grid.bounds
    anywhere = pyproj.Transformer.from_crs(grid.crs, 4326, always_xy=True)
    anywhere.transform((west + east) / 2, (south + north) / 2)
    # PROJ changes its datum shift at a country's edge, and a polynomial cannot follow a step.
    central, wide = anywhere.get_last_used_operation(), max(east - west, north - south)
    along = (1 - np.cos(np.linspace(0, np.pi, _NODES))) / 2
    # The margin is for the frame's labels. A shift from a grid file may not reach so far.
    for margin, to_degrees in ((min(wide, _WIDEST_MARGIN_M), central), (0, anywhere)):
        x, y = (
            np.round(low - margin + along * (high - low + 2 * margin), 2)
            for low, high in ((west, east), (south, north))
        )
        degrees = np.dstack(to_degrees.transform(*np.meshgrid(x, y)))
        if np.isfinite(degrees).all():
            break
    degrees = np.nan_to_num(degrees, posinf=0).round(9)
    return {"x": x.tolist(), "y": y.tolist(), "degrees": degrees.tolist()}
