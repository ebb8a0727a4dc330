"""Named sets of variables."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from lsscloud.tiling.grid import Grid

#: The radii of Maxwell et al. (2020), in cells.
PAPER_RADII = ("7", "11", "21")


class VariableSet(NamedTuple):
    """Single variables and families; each family comes once for each radius."""

    members: Sequence[str]
    radii: Callable[["Grid"], Sequence[str]] = lambda _: PAPER_RADII


_MAXWELL = """
    slope linear_aspect surface_area_ratio site_exposure heat_load
    longitudinal_curvature profile_curvature cross_sectional_curvature plan_curvature
    mean_slope slope_position roughness dissection surface_relief_ratio
"""
_WOODARD = "elevation slope aspect_cosine elevation_std curvature"
_DEFAULT = """
    elevation slope northness eastness heat_load
    log_drainage_area upslope_slope height_above_stream flow_distance_to_stream
    longitudinal_curvature cross_sectional_curvature mean_slope slope_position roughness dissection
"""

SETS = {
    "default": VariableSet(_DEFAULT.split(), lambda _: ("1", "3", "7", "21")),
    "maxwell": VariableSet(_MAXWELL.split()),
    "woodard": VariableSet(_WOODARD.split()),
}
