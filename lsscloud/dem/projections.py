"""Coordinate systems: which are true to scale and point north, and which to use where none is."""

import math
from functools import lru_cache

import numpy as np
import pyproj
from pyproj.exceptions import ProjError

from lsscloud.errors import InputError

#: West, south, east and north. In degrees, east passes 180 where a box crosses the antimeridian.
Box = tuple[float, float, float, float]

MAX_SCALE_ERROR = 0.02
#: Aspect is measured from the grid's north, which may be this far from true north at its centre.
MAX_TURN_DEGREES = 10.0
DEGREES = "EPSG:4326"

# UTM is what other tools expect, so it stays the choice well outside its own zone.
_UTM_SCALE_ERROR = 0.005
_OUTLINE_POINTS = 41


@lru_cache(256)
def crs_of(text: str) -> pyproj.CRS:
    try:
        return pyproj.CRS.from_user_input(text)
    except ProjError:
        raise InputError(f"{text!r:.80} is not a known CRS. Give one such as EPSG:32633.") from None


@lru_cache(256)
def horizontal(text: str) -> tuple[str, float]:
    """A CRS without its heights and, if projected, in metres; and the metres in its old unit."""
    crs = crs_of(text)
    if crs.is_compound or len(crs.axis_info) > 2:
        crs = crs.sub_crs_list[0] if crs.is_compound else crs.to_2d()
        text = crs.to_wkt()
    factor = crs.axis_info[0].unit_conversion_factor
    if not crs.is_projected or factor == 1:
        return text if text.endswith("]") else crs.to_wkt(), 1.0
    description = crs.to_json_dict()
    projected = description.get("source_crs", description)
    projected["name"] = f"{projected['name'].split(' (f')[0]} (metres)"
    projected.pop("id", None)
    for axis in projected["coordinate_system"]["axis"]:
        axis["unit"] = "metre"
    return pyproj.CRS.from_json_dict(description).to_wkt(), factor


@lru_cache(256)
def same_crs(one: str, other: str) -> bool:
    return one == other or crs_of(one).equals(crs_of(other), ignore_axis_order=True)


@lru_cache(256)
def transformer(source: str, target: str) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(crs_of(source), crs_of(target), always_xy=True)
    except ProjError:
        raise InputError(
            f"{crs_of(source).name} cannot be converted to {crs_of(target).name}. "
            "Give the true CRS with --source-crs."
        ) from None


def pinned_pipeline(source: str, target: str, x: float, y: float) -> str:
    """The one conversion that PROJ picks at a point.

    Left to itself it picks again for each point and machine, which would put steps in a DEM.
    """
    choices = transformer(source, target)
    if choices.definition.startswith("proj="):
        return choices.definition
    choices.transform(x, y)
    return choices.get_last_used_operation().definition


def convert_box(box: Box, source: str, target: str) -> Box:
    """The bounds of `box` in another CRS."""
    if same_crs(source, target):
        return box
    west, south, east, north = transformer(source, target).transform_bounds(*box, _OUTLINE_POINTS)
    return west, south, east + 360 * (east < west), north


def scale_range(text: str, box: Box) -> tuple[float, float]:
    """The least and most grid metres that a metre on the ground takes, within `box` of the CRS."""
    if not np.isfinite(box).all():
        return 0.0, math.inf
    crs, step = crs_of(text), 10.0
    to_degrees = math.degrees(crs.geodetic_crs.axis_info[0].unit_conversion_factor)  # type: ignore[union-attr]
    unproject = transformer(text, crs.geodetic_crs.to_wkt())  # type: ignore[union-attr]
    x, y = np.meshgrid(np.linspace(box[0], box[2], 7), np.linspace(box[1], box[3], 7))
    turn = np.linspace(0, np.pi, 8, endpoint=False)[:, None, None]
    starts = unproject.transform(x + 0 * turn, y + 0 * turn)
    ends = unproject.transform(x + step * np.cos(turn), y + step * np.sin(turn))
    with np.errstate(all="ignore"):
        scales = step / crs.get_geod().inv(*np.multiply([*starts, *ends], to_degrees))[2]  # type: ignore[union-attr]
    return (scales.min(), scales.max()) if np.isfinite(scales).all() else (0.0, math.inf)


def scale_error(text: str, box: Box) -> float:
    least, most = scale_range(text, box)
    return max(1 - least, most - 1)


def turn_degrees(text: str, box: Box) -> float:
    """How far a CRS's x and y point from east and north, at the centre of `box`; 180 if mirrored.

    Around a pole no grid has a north, so there it is 0.
    """
    x, y, step = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, 10.0
    longitudes, latitudes = transformer(text, DEGREES).transform([x, x, x + step], [y, y + step, y])
    (up, right), *_ = (
        crs_of(DEGREES)
        .get_geod()
        .inv(  # type: ignore[union-attr]
            [longitudes[0]] * 2, [latitudes[0]] * 2, longitudes[1:], latitudes[1:]
        )
    )
    if (right - up) % 360 > 180:
        return 180.0
    pole = transformer(DEGREES, text).transform(0, math.copysign(90, latitudes[0]))
    return 0.0 if overlap(box, (*pole, *pole)) else abs(up)


def is_for_measuring(text: str) -> bool:
    """Whether a CRS is projected, and not the Web Mercator of map tiles."""
    crs = crs_of(text)
    crs = crs.source_crs if crs.is_bound and crs.source_crs else crs
    method = crs.coordinate_operation.method_name if crs.coordinate_operation else ""
    return crs.is_projected and "Pseudo" not in method and "Auxiliary Sphere" not in method


def fitting_crs(box: Box) -> str:
    """UTM for a box in degrees, or a conformal projection centred on it if it is too wide."""
    west, south, east, north = box
    longitude, latitude = ((west + east) / 2 + 180) % 360 - 180, (south + north) / 2
    zone = int((longitude + 180) // 6) + 1 if -80 <= latitude <= 84 else 61
    utm = crs_of(f"EPSG:{(32600 if latitude >= 0 else 32700) + zone}").to_wkt()
    in_utm = convert_box(box, DEGREES, utm)
    # The polar zone points north only along one meridian.
    is_turned = zone == 61 and turn_degrees(utm, in_utm) > MAX_TURN_DEGREES
    errors = {utm: math.inf if is_turned else scale_error(utm, in_utm)}
    if errors[utm] > _UTM_SCALE_ERROR and north - south < 90:
        conic = f"lcc +lat_1={latitude:.2f}" if abs(latitude) > 0.1 else "merc"
        for method in (conic, "tmerc", "stere"):
            centre = f"+lon_0={longitude:.2f} +lat_0={latitude * (method != 'merc'):.2f}"
            text = _named(f"+proj={method} {centre}")
            least, most = scale_range(text, convert_box(box, DEGREES, text))
            if most < math.inf:
                # Shrunk so that it is as much too small in the middle as too large at the edge.
                text = _named(f"+proj={method} {centre} +k_0={2 / (least + most):.4f}")
                errors[text] = (most - least) / (most + least)
    best = min(errors, key=errors.__getitem__)
    if errors[best] > MAX_SCALE_ERROR:
        raise InputError(
            f"The area {describe(box)} is too wide for one metric grid: distances would be more "
            f"than {MAX_SCALE_ERROR:.0%} wrong. Map it in parts, each with a smaller --aoi."
        )
    return best


def _named(projection: str) -> str:
    description = crs_of(f"{projection} +datum=WGS84 +units=m").to_json_dict()
    name = f"WGS 84 / {description['conversion']['method']['name']}"
    return pyproj.CRS.from_json_dict(description | {"name": name}).to_wkt()


def describe(box: Box) -> str:
    west, south, east, north = box
    return f"{west:.6g},{south:.6g},{east - 360 * (east > 180.01):.6g},{north:.6g}"


def overlap(one: Box, other: Box) -> Box | None:
    west, south = max(one[0], other[0]), max(one[1], other[1])
    east, north = min(one[2], other[2]), min(one[3], other[3])
    return (west, south, east, north) if west <= east and south <= north else None


def union(boxes: list[Box]) -> Box:
    wests, souths, easts, norths = zip(*boxes, strict=True)
    return min(wests), min(souths), max(easts), max(norths)


def overlap_on_globe(one: Box, other: Box) -> Box | None:
    """The overlap of two boxes in degrees, in the longitudes of the first."""
    turned = [(other[0] + turn, other[1], other[2] + turn, other[3]) for turn in (-360, 0, 360)]
    parts = [part for box in turned if (part := overlap(one, box))]
    return union(parts) if parts else None


def union_on_globe(boxes: list[Box] | np.ndarray) -> Box:
    """The narrowest box in degrees that holds them all, across the antimeridian if need be."""
    wests, souths, easts, norths = np.transpose(boxes)
    turns = np.floor((wests + 180) / 360) * 360
    order = np.argsort(wests - turns)
    wests, reach = (wests - turns)[order], np.maximum.accumulate((easts - turns)[order])
    ends = np.maximum(np.append(reach[-1] - 360, reach[:-1]), reach[-1] - 360)
    first = np.argmax(wests - ends)
    return float(wests[first]), float(souths.min()), float(ends[first] + 360), float(norths.max())
