"""Choosing the metric grid for a DEM."""

import logging
import math
from dataclasses import replace

from affine import Affine

from lsscloud.dem import projections as crs
from lsscloud.dem.areas import Area
from lsscloud.dem.mosaics import Mosaic, nominal_size_m
from lsscloud.dem.projections import DEGREES, MAX_SCALE_ERROR, Box
from lsscloud.dem.source_rasters import Footprint
from lsscloud.errors import InputError
from lsscloud.options.reading import DemOptions
from lsscloud.tiling.grid import MAX_CELLS, Grid, Window

log = logging.getLogger(__name__)

#: A CRS that the user chose may be turned further, until north is no longer the top of the map.
_MAX_CHOSEN_TURN_DEGREES = 45.0


def choose_grid(
    name: str,
    mosaics: list[Mosaic],
    area: Area | None,
    options: DemOptions,
    whole_area: bool,
    was_chosen: bool = False,
) -> Grid:
    """The first mosaic's own grid if it is true to scale and points north, and else one that is.

    The grid ends where the data do, unless the `whole_area` is wanted with or without data.
    `was_chosen` says that the mosaic is a DEM that has been opened before.
    """
    extent = _Extent(name, mosaics, area, whole_area)
    own = extent.footprints[0]
    is_true = crs.is_for_measuring(own.wkt) and extent.scale_error(own.wkt) <= MAX_SCALE_ERROR
    if options.crs is None:
        limit = _MAX_CHOSEN_TURN_DEGREES if was_chosen else crs.MAX_TURN_DEGREES
        is_fit = is_true and extent.turn_degrees(own.wkt) <= limit
        wkt = own.wkt if is_fit else crs.fitting_crs(extent.in_degrees())
    else:
        wkt = crs.horizontal(options.crs)[0]
        if not crs.crs_of(wkt).is_projected or extent.scale_error(wkt) > MAX_SCALE_ERROR:
            raise InputError(
                f"--crs {crs.crs_of(wkt).name} does not measure metres to within "
                f"{MAX_SCALE_ERROR:.0%} over this area, so slopes would be wrong. "
                "Leave it out, or give a projected CRS that is made for the place."
            )
        if (turn := extent.turn_degrees(wkt)) > _MAX_CHOSEN_TURN_DEGREES:
            raise InputError(
                f"The axes of --crs {crs.crs_of(wkt).name} do not point east and north here, so "
                "aspect would be wrong and the map turned. Leave it out, or give another."
            )
        if turn > crs.MAX_TURN_DEGREES:
            log.warning("North in --crs is %.0f° from true north here, and so is aspect.", turn)

    size = options.resolution or (own.cell_size if is_true else _true_cell_size(own))
    lattice = Affine(size, 0, 0, 0, -size, 0)
    if crs.same_crs(wkt, own.wkt) and not own.transform.b and not own.transform.d:
        wkt, corner = own.wkt, own.transform @ (own.window.left, own.window.top)
        is_own_size = all(math.isclose(size, abs(own.transform[i]), rel_tol=1e-6) for i in (0, 4))
        keep = options.resolution is None or is_own_size
        lattice = own.transform if keep else Affine.translation(*corner) @ lattice
    cells = Footprint(wkt, lattice, Window(0, 0, 0, 0)).window_of(extent.in_crs(wkt))
    if cells.height * cells.width > MAX_CELLS:
        raise InputError(
            f"The grid would have {cells.height:,} × {cells.width:,} cells, past the limit of "
            f"10^{math.log10(MAX_CELLS):.0f}. Give a coarser --resolution or a smaller --aoi."
        )
    west, north = lattice @ (cells.left, cells.top)
    return Grid(wkt, west, north, lattice.a, -lattice.e, *cells.shape)


def uncovered(name: str, area: Area | None, advice: str = "") -> InputError:
    if area is None:
        return InputError(f"{name} lists no tiles. Check the address.")
    return InputError(
        f"No tile of {name} covers the area {area}. "
        f"Check --aoi: it is west,south,east,north in degrees, longitude first.{advice}"
    )


class _Extent:
    """The ground to map, as a box in any CRS."""

    def __init__(
        self, name: str, mosaics: list[Mosaic], area: Area | None, whole_area: bool
    ) -> None:
        self.area, self.whole_area = area, whole_area
        self.footprints = [mosaic.footprint for mosaic in mosaics]
        if area is None:
            return
        if not any(m.touching(w) for m in mosaics if (w := _cells_in(m.footprint, area.box))):
            raise uncovered(name, area)
        windows = [(each, _cells_in(each, area.with_margin)) for each in self.footprints]
        self.footprints = [replace(each, window=window) for each, window in windows if window]

    def in_degrees(self) -> Box:
        boxes = [crs.convert_box(each.bounds, each.wkt, DEGREES) for each in self.footprints]
        if self.area is None:
            return crs.union_on_globe(boxes)
        if self.whole_area:
            return self.area.with_margin
        return crs.overlap_on_globe(self.area.with_margin, crs.union_on_globe(boxes)) or boxes[0]

    def in_crs(self, wkt: str) -> Box:
        data = crs.union([crs.convert_box(each.bounds, each.wkt, wkt) for each in self.footprints])
        if (area := self.area) is None:
            return data
        if area.shapes is None:
            box = crs.overlap_on_globe(area.box, self.in_degrees()) or area.box
            core = crs.convert_box(box, DEGREES, wkt)
        else:
            core = tuple(area.shapes.to_crs(wkt).total_bounds.tolist())
        margin = area.margin_m
        wanted = core[0] - margin, core[1] - margin, core[2] + margin, core[3] + margin
        found = crs.overlap(wanted, data) or data
        return crs.union([found, core]) if self.whole_area else found

    def scale_error(self, wkt: str) -> float:
        return crs.scale_error(wkt, self.in_crs(wkt))

    def turn_degrees(self, wkt: str) -> float:
        return crs.turn_degrees(wkt, self.in_crs(wkt))


def _cells_in(footprint: Footprint, box: Box) -> Window | None:
    """The cells of a footprint that a box in degrees touches."""
    # The box is cut down first, as far from its home a projection gives nonsense.
    within = crs.overlap_on_globe(crs.convert_box(footprint.bounds, footprint.wkt, DEGREES), box)
    if within is None:
        return None
    if crs.crs_of(footprint.wkt).is_geographic:
        # A raster laid twice round the globe must count only where the box itself is.
        within = crs.overlap(within, box) or within
    else:
        within = crs.convert_box(within, DEGREES, footprint.wkt)
    window = footprint.window_of(within).overlap(footprint.window)
    return None if 0 in window.shape else window


def _true_cell_size(footprint: Footprint) -> float:
    """A cell's height on the ground, as a round number."""
    size = nominal_size_m(footprint)
    if crs.crs_of(footprint.wkt).is_projected:
        west, south, east, north = footprint.bounds
        x, y = (west + east) / 2, (south + north) / 2
        scale = crs.scale_range(footprint.wkt, (x, y, x, y))[1]
        size /= 1 if abs(scale - 1) < 0.05 else scale
    return float(f"{size:.2g}")
