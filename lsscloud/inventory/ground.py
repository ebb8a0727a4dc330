"""The ground that an inventory speaks for: only there does "no landslide" mean anything."""

from dataclasses import dataclass

import numpy as np
import shapely

from lsscloud.tiling.burning import Burned
from lsscloud.tiling.grid import Grid, Window

#: Ground counts as mapped within twice the distance at which nine landslides in ten have three
#: neighbours. That leaves no holes among evenly scattered ones, and follows clusters.
_NEIGHBOURS, _SHARE, _REACHES = 3, 0.9, 2
_LEAST_REACH_CELLS = 10
_SQUARES_PER_REACH = 2
#: The share of the reach by which the area passes the outermost landslides.
_RIM = 0.25
#: Just under the least distance, in reaches, from a landslide to the edge of its squares.
_SHRINK = 0.7


@dataclass(frozen=True)
class Ground:
    """A Boolean `Raster`: true on cells that were mapped and are not excluded."""

    mapped: Burned
    excluded: Burned

    @classmethod
    def of(cls, mapped: np.ndarray, excluded: np.ndarray, grid: Grid) -> "Ground":
        return cls(Burned(mapped, True, grid, False), Burned(excluded, True, grid, False))

    def clipped(self, window: Window) -> "Ground":
        """A small copy that reads the same within `window`."""
        return Ground(self.mapped.clipped(window), self.excluded.clipped(window))

    def read(self, window: Window) -> np.ndarray:
        return self.mapped.read(window) & ~self.excluded.read(window)


def area_around(rows: np.ndarray, columns: np.ndarray, grid: Grid) -> np.ndarray:
    """Polygons of the ground near these cells and no farther out than they go."""
    from scipy.spatial import KDTree

    points = np.column_stack([grid.x[columns], grid.y[rows]])
    neighbour = min(_NEIGHBOURS + 1, len(points))
    spacing = KDTree(points, balanced_tree=False).query(points, [neighbour])[0]
    reach = max(_REACHES * np.quantile(spacing, _SHARE), _LEAST_REACH_CELLS * max(grid.dx, grid.dy))
    hull = shapely.convex_hull(shapely.linestrings(np.vstack([points, points[:1]])))
    # Growing and shrinking back fills the gaps between landslides, and leaves little beyond them.
    near = _squares_near(points, reach / _SQUARES_PER_REACH).buffer(-_SHRINK * reach, quad_segs=2)
    parts = shapely.get_parts(shapely.intersection(near, hull.buffer(_RIM * reach, quad_segs=4)))
    return parts[shapely.area(parts) > 0]


def _squares_near(points: np.ndarray, side: float) -> shapely.Geometry:
    """The union of a lattice's squares near `points`: far quicker than a union of discs."""
    steps = np.arange(-_SQUARES_PER_REACH, _SQUARES_PER_REACH + 1)
    origin = points.min(axis=0) - (_SQUARES_PER_REACH + 0.5) * side
    across, up = ((points - origin) // side).astype(np.int64).T
    width = across.max() + steps.size
    offsets = (steps[:, None] * width + steps)[np.hypot(steps[:, None], steps) < steps.size / 2]
    squares = np.sort((np.unique(up * width + across)[:, None] + offsets).ravel())
    gaps = np.flatnonzero(np.diff(squares) > 1)
    (up, first), last = np.divmod(squares[np.r_[0, gaps + 1]], width), squares[np.r_[gaps, -1]]
    runs = shapely.union_all(shapely.box(first, up, last % width + 1, up + 1))
    return shapely.transform(runs, lambda corners: origin + corners * side)
