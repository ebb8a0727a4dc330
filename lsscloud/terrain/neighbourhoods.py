"""The cells that a moving window covers."""

import math
from typing import NamedTuple

MAX_RADIUS_CELLS = 1000
# A centre that lies on the window's outline is inside it, whatever the rounding of the cell size.
_SLACK = 1 + 1e-9


class Neighbourhood(NamedTuple):
    """A window that reaches ``heights[i]`` rows up and down, ``i`` columns from its centre."""

    heights: tuple[int, ...]

    @classmethod
    def circle(cls, across: float, down: float) -> "Neighbourhood":
        """The cells whose centres lie in an ellipse with these semi-axes, in cells."""
        across, down = across * _SLACK, down * _SLACK
        offsets = range(int(across) + 1)
        return cls(tuple(int(down * math.sqrt(1 - (i / across) ** 2)) for i in offsets))

    @classmethod
    def square(cls, across: float, down: float) -> "Neighbourhood":
        return cls((int(down * _SLACK),) * (int(across * _SLACK) + 1))

    def at_least_3x3(self) -> "Neighbourhood":
        first, second, *rest = (*self.heights, 0) if self.across == 0 else self.heights
        return Neighbourhood((max(first, 1), max(second, 1), *rest))

    @property
    def cells(self) -> int:
        return 2 * sum(2 * height + 1 for height in self.heights) - (2 * self.down + 1)

    @property
    def across(self) -> int:
        return len(self.heights) - 1

    @property
    def down(self) -> int:
        return self.heights[0]
