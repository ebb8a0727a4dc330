"""Polygons and lines as flat arrays in cell coordinates, for kernels to walk."""

from dataclasses import dataclass

import numpy as np
import shapely

from lsscloud.kernels.grouping import ranges
from lsscloud.tiling.grid import Grid, Window

#: Farther than any grid reaches, and still an exact integer.
_FAR_CELLS = 2.0**50


@dataclass(frozen=True)
class Outlines:
    """The vertices of features, which may overlap one another."""

    #: Column and row of each vertex; a cell's centre is at a half.
    points: np.ndarray
    #: Whether an edge leads from each vertex to the next.
    joined: np.ndarray
    #: Each feature's first vertex, then the number of vertices.
    starts: np.ndarray
    #: Top, left, bottom and right of the cells that each feature may touch.
    boxes: np.ndarray

    @classmethod
    def of(cls, shapes: np.ndarray, grid: Grid) -> "Outlines":
        """The outlines of `shapes` in the grid's CRS, either all polygonal or all linear."""
        points, owner = shapely.get_coordinates(shapes, return_index=True)
        counts = np.bincount(owner, minlength=shapes.size)
        joined = np.ones(owner.size, bool)
        joined[np.cumsum(counts)[counts > 0] - 1] = False
        # Taking shapes apart is slow, and most are a single ring or line.
        is_multiple = shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT
        compound = is_multiple | (shapely.get_num_interior_rings(shapes) > 0)
        paths = shapely.get_parts(shapes[compound])
        if (shapely.get_dimensions(paths) == 2).any():
            paths = shapely.get_rings(paths)
        path_ends = np.cumsum(shapely.get_num_coordinates(paths)) - 1
        joined[np.flatnonzero(compound[owner])[path_ends]] = False

        origin, size = np.array([grid.west, grid.north]), np.array([grid.dx, -grid.dy])
        corners = (shapely.bounds(shapes).reshape(-1, 2, 2) - origin) / size
        boxes = np.floor(corners).reshape(-1, 4)[:, [3, 0, 1, 2]] + (0, 0, 1, 1)
        boxes[~(np.abs(boxes) < _FAR_CELLS).all(axis=1)] = 0  # empty, or beyond the projection
        starts = np.append(0, np.cumsum(counts))
        return cls((points - origin) / size, joined, starts, boxes.astype(np.int64))

    def taken(self, features: np.ndarray, window: Window) -> "Outlines":
        """Only these features, with their boxes cut to `window` and counted from its corner."""
        counts = self.starts[features + 1] - self.starts[features]
        vertices = ranges(self.starts[features], counts)
        boxes = np.clip(self.boxes[features] - window[:2] * 2, 0, window.shape * 2)
        starts = np.append(0, np.cumsum(counts))
        return Outlines(self.points[vertices], self.joined[vertices], starts, boxes)
