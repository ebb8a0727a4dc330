"""Named sets of variables."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lsscloud.tiling.grid import Grid

#: The radii of Maxwell et al. (2020), in cells.
PAPER_RADII = ("7", "11", "21")

_MAXWELL = """
    slope linear_aspect surface_area_ratio site_exposure heat_load
    longitudinal_curvature profile_curvature cross_sectional_curvature plan_curvature
    mean_slope slope_position roughness dissection surface_relief_ratio
"""
_WOODARD = "elevation slope aspect_cosine elevation_std curvature"
_DEFAULT = """
    elevation slope northness eastness heat_load
    upslope_slope wetness_index stream_power
    height_above_stream stream_elevation flow_distance_to_stream
    slope_position_r{scar} mean_slope_r{scar}
    cross_sectional_curvature_r{scar} height_above_lowest_r{scar}
    slope_position_r{hollow} mean_slope_r{hollow}
    cross_sectional_curvature_r{hollow} height_above_lowest_r{hollow} texture_r{hollow}
    slope_position_r{hillslope} mean_slope_r{hillslope} slope_excess_r{hillslope}
    texture_r{hillslope} northward_tilt_r{hillslope} eastward_tilt_r{hillslope}
    slope_position_r{valley} mean_slope_r{valley} depth_below_highest_r{valley}
    northward_tilt_r{valley} eastward_tilt_r{valley}
"""
#: Each scale of the default set: its radius in metres, and the fewest and most cells for it.
_SCALES = {
    "scar": (4, 1, 8),
    "hollow": (14, 3, 28),
    "hillslope": (50, 7, 100),
    "valley": (200, 21, 400),
}


def default_radii(cell_size_m: float) -> dict[str, int]:
    """Landforms set the radii on a fine grid, and what the cells can resolve on a coarse one."""
    return {
        scale: min(max(round(metres / cell_size_m), fewest), most)
        for scale, (metres, fewest, most) in _SCALES.items()
    }


def _default(grid: "Grid") -> list[str]:
    return _DEFAULT.format(**default_radii(grid.cell_area_m2**0.5)).split()


#: The members of each set on a grid. A family that has no radius comes once for each.
SETS: dict[str, Callable[["Grid"], list[str]]] = {
    "default": _default,
    "maxwell": lambda _: _MAXWELL.split(),
    "woodard": lambda _: _WOODARD.split(),
}
