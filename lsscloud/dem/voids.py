"""Void fill: steep ground that is far smoother than the rest of its DEM.

Where a survey failed, publishers interpolate, or paste in a much coarser DEM. Such ground has
long, even slopes that no real mountain has, and models take them for the most dangerous of all.
"""

import math
from collections.abc import Mapping
from functools import partial, reduce
from itertools import compress

import numpy as np

from lsscloud.kernels.roughness import BLOCK, sum_blocks
from lsscloud.layers.protocol import Key, Layer, Producer, Result, Site
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster, ScratchRaster
from lsscloud.tiling.scratch import Record

VOID_FILL = Layer(
    "void_fill",
    "1 where the DEM looks interpolated across a void",
    "uint8",
    0,
    role="caution",
    by_unit="mean",
    legend=(Key(1, "#6a51a3", "Void fill: the DEM is not real ground"),),
)
_FOLDER = "void-roughness"
#: Gradients above which smoothness is evidence, and above which ground can be marked.
_STEEP, _SLOPING = 0.25, 0.1
#: The DEM's own roughness is that which this share of its steep ground stays under.
_USUAL_SHARE = 0.9
#: A DEM under this, times the root of its cell size, is smooth everywhere, and tells nothing.
_LEAST_USUAL = 0.15
#: Ground is marked if it is `_SMOOTH` times smoother than usual, and `_LEAST_SURE` blocks within
#: `_REACH` blocks of it are steep and `_SURE` times smoother.
_SMOOTH, _SURE, _LEAST_SURE, _REACH = 3.0, 5.5, 10, 6
#: The bits of positive floats sort as the floats do. Their top bits make 16 bins an octave.
_SHIFT, _BINS = 19, 2**12


class VoidFill(Producer):
    name = "void_fill"
    description = (
        "Steep ground that is far smoother than the rest of the DEM was probably interpolated "
        "across a gap in the survey. Its scores describe the interpolation, not the ground."
    )
    layers = (VOID_FILL,)
    on_land = True

    def needs(self, grid: Grid) -> Mapping[str, int]:
        return {"elevation": (_REACH + 2) * BLOCK, "water": 0}

    def produce(self, site: Site) -> Result:
        return Result({self.name: find_voids(site.work, site["elevation"], site["water"])})


def find_voids(work: Workspace, elevation: Raster, water: Raster) -> Raster:
    """A raster that is 1 on void fill. `water` is not 0 on sea and lakes."""
    found = work.each_tile("void-fill-roughness", partial(_measure, work, elevation, water))
    counts = np.zeros(_BINS, np.int64)
    for summary in found:
        counts[summary["bins"]] += summary["counts"]
    usual_bin = np.searchsorted(np.cumsum(counts), _USUAL_SHARE * counts.sum())
    usual = np.uint32(usual_bin << _SHIFT).view(np.float32)
    is_rough = usual >= _LEAST_USUAL * math.sqrt(min(work.grid.dx, work.grid.dy))
    suspect = [is_rough and summary["smoothest"][0] < usual / _SURE for summary in found]
    few = work.only(compress(work.tiling.tiles, suspect))
    raster = few.raster(VOID_FILL.name, np.uint8, 0)
    few.each_tile("void-fill-mark", partial(_mark, work, raster, usual))
    work.discard(_FOLDER)
    return raster


def _blocks(tile: Window, halo: int = 0) -> Window:
    """The cells of the blocks that touch a tile, and of `halo` more around them."""
    top, left = tile.top // BLOCK * BLOCK, tile.left // BLOCK * BLOCK
    height, width = (-(-size // BLOCK) * BLOCK for size in (tile.bottom - top, tile.right - left))
    return Window(top, left, height, width).grown(halo * BLOCK)


def _box_sums(values: np.ndarray, reach: int) -> np.ndarray:
    """Sums over squares that reach so far from each inner block, always in the same order."""
    height, width = np.subtract(values.shape, 2 * reach)
    rows = reduce(np.add, (values[step : step + height] for step in range(2 * reach + 1)))
    return reduce(np.add, (rows[:, step : step + width] for step in range(2 * reach + 1)))


def _measure(work: Workspace, elevation: Raster, water: Raster, tile: Window) -> Record:
    window = _blocks(tile, _REACH + 1)
    bends, rises = np.empty((2, window.height // BLOCK, window.width // BLOCK), np.float32)
    sum_blocks(elevation.read(window.grown(1)), bends, rises)
    bends, rises = (_box_sums(values, 1) / np.float32(9) for values in (bends, rises))
    # Real ground is rougher where it is steeper, about as the root of its slope.
    cell_m = min(work.grid.dx, work.grid.dy)
    roughness = np.full_like(bends, np.inf)
    np.divide(bends, np.sqrt(rises), roughness, where=rises > _SLOPING * cell_m)
    is_steep = rises > _STEEP * cell_m
    work.scratch.put(f"{_FOLDER}/{tile.name}", {"roughness": roughness, "is_steep": is_steep})

    # A block counts in the tile that holds its first cell, unless that is water: tiles of sea
    # are passed over.
    first_row, first_column = (_REACH + (start % BLOCK > 0) for start in tile[:2])
    own = np.s_[first_row:-_REACH, first_column:-_REACH]
    is_dry = water.read(tile)[-tile.top % BLOCK :: BLOCK, -tile.left % BLOCK :: BLOCK] == 0
    counts = np.bincount(roughness[own][is_steep[own] & is_dry].view(np.uint32) >> _SHIFT)
    return {
        "bins": np.flatnonzero(counts),
        "counts": counts[counts > 0],
        "smoothest": np.array([roughness[is_steep].min(initial=np.inf)]),
    }


def _mark(work: Workspace, raster: ScratchRaster, usual: np.float32, tile: Window) -> None:
    stored = work.scratch.get(f"{_FOLDER}/{tile.name}")
    is_sure = stored["is_steep"] & (stored["roughness"] < usual / _SURE)
    sure = _box_sums(is_sure.view(np.uint8), _REACH)
    roughness = stored["roughness"][_REACH:-_REACH, _REACH:-_REACH]
    marked = (sure >= _LEAST_SURE) & (roughness < usual / _SMOOTH)
    # Amid void fill, its crests and hollows go with it, and so does what could not be measured.
    marked |= (sure >= 3 * _LEAST_SURE) & ((roughness < usual / 2) | np.isinf(roughness))
    cells = marked[:1, :1]
    if marked.any():
        cells = marked.repeat(BLOCK, axis=0).repeat(BLOCK, axis=1)[tile.within(_blocks(tile))]
    raster.write(tile, cells)
