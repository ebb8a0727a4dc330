"""What files and arrays have in common: cells at a known place, read in blocks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from affine import Affine

from lsscloud.dem.decoding import Meaning
from lsscloud.dem.projections import Box, crs_of, horizontal
from lsscloud.errors import InputError
from lsscloud.tiling.grid import Window


@dataclass(frozen=True)
class Footprint:
    """Where a raster's cells lie: north row first, and in metres if its CRS is projected."""

    wkt: str
    transform: Affine
    window: Window
    #: Steps through rows and columns that turn the stored order into this one.
    steps: tuple[int, int] = (1, 1)

    @classmethod
    def of(cls, name: str, crs: str, transform: Affine, shape: tuple[int, int]) -> "Footprint":
        wkt, metres = horizontal(crs)
        (height, width), steps = shape, (1, 1)
        if not transform.b and not transform.d and (transform.e > 0 or transform.a < 0):
            steps = (-1 if transform.e > 0 else 1), (-1 if transform.a < 0 else 1)
            transform @= Affine.translation(width * (steps[1] < 0), height * (steps[0] < 0))
            transform @= Affine.scale(steps[1], steps[0])
        transform = transform if metres == 1 else Affine.scale(metres) @ transform
        footprint = cls(wkt, transform, Window(0, 0, height, width), steps)

        west, south, east, north = footprint.bounds
        could_be_degrees = max(-west, east) < 362 and max(-south, north) < 92
        if crs_of(wkt).is_geographic:
            is_false = not could_be_degrees
        else:
            is_false = could_be_degrees and footprint.cell_size < 0.05
        if is_false:
            raise InputError(
                f"{name} is said to be in {crs_of(crs).name}, but its corner at {west:.7g}, "
                f"{north:.7g} and its cells of {footprint.cell_size:.3g} do not fit the units of "
                "that CRS. Give the true one with --source-crs."
            )
        return footprint

    @cached_property
    def bounds(self) -> Box:
        return self.bounds_of(self.window)

    @property
    def cell_size(self) -> float:
        """A cell's height, in the CRS's unit: widths in degrees change with latitude."""
        return float(f"{np.hypot(self.transform.b, self.transform.e):.12g}")

    def bounds_of(self, window: Window) -> Box:
        corners = [(x, y) for x in (window.left, window.right) for y in (window.top, window.bottom)]
        t = self.transform  # its own product is slow enough to show with thousands of tiles
        x = [column * t.a + row * t.b + t.c for column, row in corners]
        y = [column * t.d + row * t.e + t.f for column, row in corners]
        return min(x), min(y), max(x), max(y)

    def window_of(self, box: Box) -> Window:
        """The cells of this lattice, within the raster or not, that a box of its CRS touches."""
        corners = np.clip([(x, y) for x in box[::2] for y in box[1::2]], -1e12, 1e12)
        columns, rows = ~self.transform @ corners.T
        # Rounding must not add a cell to a box that ends on a border.
        top, left = (int(np.floor(values.min() + 1e-3)) for values in (rows, columns))
        bottom, right = (int(np.ceil(values.max() - 1e-3)) for values in (rows, columns))
        return Window(top, left, max(bottom - top, 1), max(right - left, 1))

    def flipped(self, window: Window) -> Window:
        """A window in the stored order of rows and columns, or back."""
        top = window.top if self.steps[0] > 0 else self.window.height - window.bottom
        left = window.left if self.steps[1] > 0 else self.window.width - window.right
        return Window(top, left, *window.shape)


@dataclass(frozen=True, eq=False)
class SourceRaster:
    """One file, or one layer of an array."""

    name: str
    footprint: Footprint
    #: Rows and columns that are stored together, counted in the stored order.
    block: tuple[int, int]
    #: Where rasters overlap, the latest wins.
    date: str
    #: Stored bytes.
    size: int
    #: That of the STAC item that lists it, if one does.
    item_id: str | None

    @property
    def version(self) -> str:
        """With the identity of its files, this changes when its cells do."""
        raise NotImplementedError

    def read(self, window: Window) -> np.ndarray:
        raise NotImplementedError

    @property
    def is_remote(self) -> bool:
        return False

    def whole_blocks(self, window: Window) -> Window:
        """`window` grown to the edges of its blocks."""
        footprint, (height, width) = self.footprint, self.block
        stored = footprint.flipped(window)
        top, left = stored.top // height * height, stored.left // width * width
        bottom, right = -(-stored.bottom // height) * height, -(-stored.right // width) * width
        return footprint.flipped(
            Window(top, left, bottom - top, right - left).overlap(footprint.window)
        )


def required_crs(name: str, declared: Any, meaning: Meaning) -> str:
    """The CRS that the user gives or else the raster declares, which must place it on Earth."""
    text = meaning.source_crs or declared
    if not text or not (crs_of(text).is_geographic or crs_of(text).is_projected):
        remedy = (
            "Give it with --source-crs, such as EPSG:4326"
            if meaning.is_elevation
            else "Save it with one"
        )
        raise InputError(f"The {meaning.what} {name} has no CRS. {remedy}.")
    return text
