"""The one table of terrain variables. Help text and the reference page are made from it.

It imports nothing heavy, so that ``--help`` can read it. `blocks.Block` does the computing, and
keeps whatever two variables share.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any

from lsscloud.terrain.neighbourhoods import Neighbourhood

if TYPE_CHECKING:
    from lsscloud.terrain.blocks import Block


class Basis(Enum):
    """What a variable is worked out from. Variables with one basis and window share a task."""

    CELL = "the cell"
    GRADIENT = "Horn's gradient"
    SLOPES = "the 3×3 neighbourhoods in a circle"
    ELEVATIONS = "the elevations in a circle"
    QUADRATIC = "a quadratic fitted over a square"
    FLOW = "the routed flow"
    LAYER = "an ancillary layer"


@dataclass(frozen=True)
class Definition:
    """A variable, or a family of them with one for each radius."""

    name: str
    basis: Basis
    units: str
    description: str
    formula: str
    compute: Callable[["Block", Neighbourhood], Any]
    #: Cells that it reads beyond its window.
    halo: int = 0
    #: The half-side of the square that the bare name stands for, if it has one.
    square: str | None = None
    #: Whether it needs its window's variance.
    variance: bool = False
    #: The rasters besides elevation that it reads.
    reads: tuple[str, ...] = ()

    @property
    def windowed(self) -> bool:
        return self.basis in (Basis.SLOPES, Basis.ELEVATIONS, Basis.QUADRATIC)


_DIAGONAL = math.sqrt(0.5)

# fmt: off
_DEFINITIONS = (
    Definition("elevation", Basis.CELL, "m", "elevation", "z",
        lambda at, _: at.elevation),
    Definition("slope", Basis.GRADIENT, "degree", "slope", "S = atan √(p² + q²)",
        lambda at, _: at.slope, halo=1),
    Definition("aspect", Basis.GRADIENT, "degree", "downhill bearing from grid north, -1 on a flat",
        "α = atan2(−p, −q) mod 360",
        lambda at, _: at.bearing(0), halo=2),
    Definition("linear_aspect", Basis.GRADIENT, "degree",
        "mean aspect over 3×3 cells, -1 where there is none",
        "atan2(Σ sin α, Σ cos α) mod 360",
        lambda at, _: at.bearing(1), halo=2),
    Definition("northness", Basis.GRADIENT, "1", "cosine of aspect, 0 on a flat", "cos α",
        lambda at, _: at.northness, halo=2),
    Definition("eastness", Basis.GRADIENT, "1", "sine of aspect, 0 on a flat", "sin α",
        lambda at, _: at.eastness, halo=2),
    Definition("aspect_cosine", Basis.GRADIENT, "1", "north-eastness, 0 on a flat", "cos(α − 45°)",
        lambda at, _: (at.northness + at.eastness) * _DIAGONAL, halo=2),
    Definition("surface_area_ratio", Basis.GRADIENT, "m2", "surface area of the cell",
        "cell area / cos S",
        lambda at, _: at.grid.cell_area_m2 * (1 + at.gradient**2) ** 0.5, halo=2),
    Definition("site_exposure", Basis.GRADIENT, "degree",
        "site exposure index", "S · cos(α − 180°)",
        lambda at, _: -at.slope * at.northness, halo=2),
    Definition("heat_load", Basis.GRADIENT, "1", "heat load index",
        "exp(−1.467 + 1.582 cos L cos S − 1.5 cos F sin S sin L − 0.262 sin L sin S "
        "+ 0.607 sin F sin S)",
        lambda at, _: at.heat_load(), halo=2),

    Definition("mean_slope", Basis.SLOPES, "degree", "mean slope", "mean S",
        lambda at, window: at.mean_slope(window), halo=1),
    Definition("slope_roughness", Basis.SLOPES, "degree^0.5", "spread of slope", "√(std S)",
        lambda at, window: (at.slope_variance(window) ** 0.5) ** 0.5, halo=1, variance=True),
    Definition("slope_excess", Basis.SLOPES, "degree", "slope above the mean slope", "S − mean S",
        lambda at, window: at.slope - at.mean_slope(window), halo=1),
    Definition("texture", Basis.SLOPES, "m", "mean unevenness from cell to cell",
        "mean abs(z − mean of its 4 neighbours)",
        lambda at, window: at.texture(window), halo=1),

    Definition("slope_position", Basis.ELEVATIONS, "m", "height above the mean", "z − mean z",
        lambda at, window: at.above_mean(window)),
    Definition("roughness", Basis.ELEVATIONS, "m2", "variance of elevation", "var z",
        lambda at, window: at.variance(window), variance=True),
    Definition("elevation_std", Basis.ELEVATIONS, "m", "standard deviation of elevation", "std z",
        lambda at, window: at.variance(window) ** 0.5, square="50m", variance=True),
    Definition("relief", Basis.ELEVATIONS, "m", "range of elevation", "max z − min z",
        lambda at, window: at.relief(window), square="50m"),
    Definition("height_above_lowest", Basis.ELEVATIONS, "m", "drop to the lowest cell", "z − min z",
        lambda at, window: at.above_lowest(window)),
    Definition("depth_below_highest", Basis.ELEVATIONS, "m",
        "rise to the highest cell", "max z − z",
        lambda at, window: at.below_highest(window)),
    Definition("dissection", Basis.ELEVATIONS, "1", "place in the range of elevation",
        "(z − min z) / (max z − min z)",
        lambda at, window: at.above_lowest(window) / at.nonzero_relief(window)),
    Definition("surface_relief_ratio", Basis.ELEVATIONS, "1", "place of the mean in that range",
        "(mean z − min z) / (max z − min z)",
        lambda at, window:
        (at.above_lowest(window) - at.above_mean(window)) / at.nonzero_relief(window)),

    Definition("longitudinal_curvature", Basis.QUADRATIC, "m-1",
        "longitudinal curvature, positive on convex slopes", "−2(ad² + be² + cde) / g",
        lambda at, window: at.fit(window).longitudinal),
    Definition("profile_curvature", Basis.QUADRATIC, "m-1",
        "profile curvature, positive on convex slopes", "−2(ad² + be² + cde) / (g (1 + g)^1.5)",
        lambda at, window: at.fit(window).profile),
    Definition("cross_sectional_curvature", Basis.QUADRATIC, "m-1",
        "cross-sectional curvature, positive on ridges", "−2(bd² + ae² − cde) / g",
        lambda at, window: at.fit(window).cross_sectional),
    Definition("plan_curvature", Basis.QUADRATIC, "m-1",
        "plan curvature, positive in hollows", "2(bd² + ae² − cde) / g^1.5",
        lambda at, window: at.fit(window).plan),
    Definition("curvature", Basis.QUADRATIC, "m-1",
        "total curvature, positive on summits", "−2(a + b)",
        lambda at, window: at.fit(window).total, square="1"),
    Definition("northward_tilt", Basis.QUADRATIC, "1",
        "fall of the hillside toward the north", "−e",
        lambda at, window: at.fit(window).northward_tilt),
    Definition("eastward_tilt", Basis.QUADRATIC, "1", "fall of the hillside toward the east", "−d",
        lambda at, window: at.fit(window).eastward_tilt),

    Definition("drainage_area", Basis.FLOW, "m2", "area that drains through the cell", "A",
        lambda at, _: at.layer("drainage_area"), reads=("drainage_area",)),
    Definition("log_drainage_area", Basis.FLOW, "1",
        "logarithm of the drainage area in m²", "log₁₀ A",
        lambda at, _: at.log(at.layer("drainage_area")) / math.log(10), reads=("drainage_area",)),
    Definition("upslope_slope", Basis.FLOW, "degree", "mean slope of the drainage area", "β",
        lambda at, _: at.layer("upslope_slope"), reads=("upslope_slope",)),
    Definition("height_above_stream", Basis.FLOW, "m", "height above the stream that it drains to",
        "z − z at the first stream cell downstream",
        lambda at, _: at.layer("height_above_stream"), reads=("height_above_stream",)),
    Definition("stream_elevation", Basis.FLOW, "m", "elevation of the stream that it drains to",
        "z at that cell",
        lambda at, _: at.elevation - at.layer("height_above_stream"),
        reads=("height_above_stream",)),
    Definition("flow_distance_to_stream", Basis.FLOW, "m", "distance along the flow to a stream",
        "length of the D8 path to that cell",
        lambda at, _: at.layer("flow_distance_to_stream"), reads=("flow_distance_to_stream",)),
    Definition("wetness_index", Basis.FLOW, "1", "topographic wetness index",
        "ln(A / w / max(tan S, 0.001))",
        lambda at, _: at.log(at.specific_area / at.gradient.clip(0.001)),
        halo=2, reads=("drainage_area",)),
    Definition("stream_power", Basis.FLOW, "m", "stream power index", "A / w · tan S",
        lambda at, _: at.specific_area * at.gradient, halo=2, reads=("drainage_area",)),
)
# fmt: on

DEFINITIONS = {definition.name: definition for definition in _DEFINITIONS}


def stored(name: str) -> Definition:
    """An entry for an ancillary layer, which is read as it is."""
    return Definition(name, Basis.LAYER, "", "", "", lambda at, _: at.layer(name), reads=(name,))
