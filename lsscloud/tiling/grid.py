"""The metric grid, and its division into tiles."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyproj
import xarray as xr
from affine import Affine

from lsscloud.errors import InputError

MAX_CELLS = 10**12
#: The largest grid has this many tiles of the default size.
MAX_TILES = 250_000
#: A tile narrower than this costs more to schedule than to compute, so there may be fewer.
SMALL_CHUNK, MAX_SMALL_TILES = 64, 5_000


class Window(NamedTuple):
    """A rectangle of cells. It may reach past the grid's edge."""

    top: int
    left: int
    height: int
    width: int

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        return self.height * self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def name(self) -> str:
        return f"{self.top}_{self.left}"

    def grown(self, halo: int) -> "Window":
        """This window with `halo` more cells on every side."""
        return Window(
            self.top - halo, self.left - halo, self.height + 2 * halo, self.width + 2 * halo
        )

    def overlap(self, other: "Window") -> "Window":
        """The cells in both windows; its height or width is 0 where there are none."""
        (top, left, height, width), (row, column, rows, columns) = self, other
        bottom, right = min(top + height, row + rows), min(left + width, column + columns)
        top, left = max(top, row), max(left, column)
        return Window(top, left, max(bottom - top, 0), max(right - left, 0))

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """The slices that pick this window out of an array that covers `outer`."""
        return Window(self.top - outer.top, self.left - outer.left, *self.shape).slices


@dataclass(frozen=True)
class Grid:
    """A north-up grid in a projected CRS whose unit is the metre.

    `west` and `north` are the outer edges of the first cell; `dx` and `dy` are both positive.
    """

    wkt: str
    west: float
    north: float
    dx: float
    dy: float
    height: int
    width: int

    @classmethod
    def of(cls, raster: xr.DataArray | xr.Dataset) -> "Grid":
        """The grid of an array that `Grid.label` or ``open_dem`` made, or of a crop of one."""
        reference = raster["spatial_ref"].attrs
        west, dx, _, north, _, minus_dy = map(float, reference["GeoTransform"].split())
        x, y = raster["x"].values, raster["y"].values
        west += round((x[0] - west) / dx - 0.5) * dx
        north += round((y[0] - north) / minus_dy - 0.5) * minus_dy
        return cls(reference["crs_wkt"], west, north, dx, -minus_dy, y.size, x.size)

    @cached_property
    def crs(self) -> pyproj.CRS:
        return pyproj.CRS.from_wkt(self.wkt)

    @cached_property
    def code(self) -> str | None:
        """Such as ``"EPSG:32633"``, if the CRS states its own."""
        identifier = self.crs.to_json_dict().get("id")
        return identifier and f"{identifier['authority']}:{identifier['code']}"

    def __getstate__(self) -> dict[str, Any]:
        # A parsed CRS is slow to unpickle, and most tasks never ask for it.
        return {name: value for name, value in vars(self).items() if name != "crs"}

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def window(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def cell_area_m2(self) -> float:
        return self.dx * self.dy

    @property
    def transform(self) -> Affine:
        return Affine(self.dx, 0.0, self.west, 0.0, -self.dy, self.north)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north edges."""
        south, east = self.north - self.height * self.dy, self.west + self.width * self.dx
        return self.west, south, east, self.north

    @property
    def x(self) -> np.ndarray:
        return self.west + (np.arange(self.width) + 0.5) * self.dx

    @property
    def y(self) -> np.ndarray:
        return self.north - (np.arange(self.height) + 0.5) * self.dy

    def cells_at(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns of the cells that hold the points. They may lie off the grid."""
        rows, columns = np.floor((self.north - y) / self.dy), np.floor((x - self.west) / self.dx)
        return rows.astype(np.int64), columns.astype(np.int64)

    def coords(self) -> dict[str, Any]:
        """Cell-centre coordinates and a CF grid mapping, as rioxarray and odc-geo read them."""
        geotransform = " ".join(repr(float(term)) for term in self.transform.to_gdal())
        reference = _cf_parameters(self.wkt) | {
            "crs_wkt": self.wkt,
            "spatial_ref": self.wkt,
            "GeoTransform": geotransform,
        }
        axes = {
            name: (
                name,
                values,
                {
                    "axis": name.upper(),
                    "standard_name": f"projection_{name}_coordinate",
                    "units": "metre",
                },
            )
            for name, values in (("y", self.y), ("x", self.x))
        }
        return axes | {"spatial_ref": ((), 0, reference)}

    def label(self, layers: dict[str, tuple[Any, dict[str, Any]]]) -> xr.Dataset:
        """A georeferenced Dataset from ``{name: (array, attrs)}``."""
        variables = {
            name: (("y", "x"), array, attrs | {"grid_mapping": "spatial_ref"})
            for name, (array, attrs) in layers.items()
        }
        return xr.Dataset(variables, self.coords())


@lru_cache(maxsize=8)
def _cf_parameters(wkt: str) -> dict[str, Any]:
    # CF cannot state every projection, and pyproj warns of that, but the WKT is whole.
    with warnings.catch_warnings(action="ignore"):
        return pyproj.CRS.from_wkt(wkt).to_cf()


def default_chunk(height: int, width: int) -> int:
    """Small tiles stay in cache; large ones keep the global solves of a vast grid small.

    A narrow grid cuts its tiles short, so they are made longer to hold as many cells.
    """
    if height * width > 10**9:
        return 2048
    return 1024 * min(max(1024 // min(height, width), 1), 8)


@dataclass(frozen=True)
class Tiling:
    """Square tiles of `chunk` cells a side, in row-major order, cut off at the grid's edge.

    A tiling may be narrowed to the tiles that hold land. `tiles` and `touching` then give only
    those, while `shape` and `chunks` still describe the grid.
    """

    grid: Grid
    chunk: int
    #: A bit for each tile that is kept, as a tiling travels with every task. None keeps all.
    kept: bytes | None = field(default=None, repr=False)

    @classmethod
    def of(cls, grid: Grid, chunk: int | None = None) -> "Tiling":
        """The tiling that ``--chunk`` asks for."""
        tiling = cls(grid, chunk or default_chunk(*grid.shape))
        count = math.prod(tiling.shape)
        if chunk and count > (limit := MAX_SMALL_TILES if chunk < SMALL_CHUNK else MAX_TILES):
            raise InputError(
                f"--chunk {chunk} cuts the grid into {count:,} tiles, and the limit for that size "
                f"is {limit:,}. Give a larger --chunk, or leave it out."
            )
        return tiling

    @property
    def whole(self) -> "Tiling":
        """The tiling with every tile."""
        return Tiling(self.grid, self.chunk)

    def only(self, tiles: Iterable[Window]) -> "Tiling":
        """The tiling narrowed to `tiles`."""
        kept = np.zeros(self.shape, bool).ravel()
        kept[[self.number(tile) for tile in tiles]] = True
        return self.whole if kept.all() else replace(self, kept=np.packbits(kept).tobytes())

    def number(self, tile: Window) -> int:
        """The tile's place in row-major order, among all tiles of the grid."""
        return tile.top // self.chunk * self.shape[1] + tile.left // self.chunk

    def __contains__(self, tile: Window) -> bool:
        if self.kept is None:
            return True
        byte, bit = divmod(self.number(tile), 8)
        return bool(self.kept[byte] & 128 >> bit)

    @property
    def shape(self) -> tuple[int, int]:
        """Tiles down and across."""
        return -(-self.grid.height // self.chunk), -(-self.grid.width // self.chunk)

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...]:
        """The tiles in Dask's notation."""
        return tuple(
            tuple(min(self.chunk, size - start) for start in range(0, size, self.chunk))
            for size in self.grid.shape
        )

    @property
    def tiles(self) -> list[Window]:
        return list(self.touching(self.grid.window))

    def touching(self, window: Window) -> Iterator[Window]:
        """The tiles that share cells with `window`."""
        inside, size, (height, width) = (
            window.overlap(self.grid.window),
            self.chunk,
            self.grid.shape,
        )
        if 0 in inside.shape:
            return
        for top in range(inside.top // size * size, inside.bottom, size):
            for left in range(inside.left // size * size, inside.right, size):
                tile = Window(top, left, min(size, height - top), min(size, width - left))
                if tile in self:
                    yield tile
