"""What a run says of one place, and why."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyproj

from lsscloud.errors import InputError
from lsscloud.layers.classes import NAMES, NO_LAND
from lsscloud.models.protocol import Model
from lsscloud.products import legend
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.storage.fetching import concurrently
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.rasters import Raster

#: By scale, the least contribution that counts as slight, as plain and as strong.
_STRENGTHS = {"log-odds": (0.03, 0.15, 0.6), "score": (0.01, 0.04, 0.15)}
#: Reasons that add up to a score this far from the stored one are of other inputs.
_AGREEMENT = 0.005


class Explanation(dict[str, Any]):
    """The answer for one place: a dict of plain JSON values that prints as a few lines."""

    def __repr__(self) -> str:
        lines = [f"Longitude {self['longitude']:.5f}, latitude {self['latitude']:.5f}"]
        if self["ground"] != "land":
            return f"{lines[0]}: {self['ground']}. It has no class, which does not make it safe."
        unit = f", slope unit {self['slope_unit']}" * bool(self["slope_unit"])
        lines[0] += f": {self['elevation']:,.0f} m{unit}"
        lines += [f"No score can be trusted here: {text.lower()}." for text in self["cautions"]]
        others = {name: self[name] for name in self["other_maps"]}
        for name, answer in (self["models"] | others).items():
            score = "" if answer["score"] is None else f" (score {answer['score']:.3f})"
            chosen = ", the map to use" * (name == self["recommended"])
            lines += ["", f"{answer['label'].capitalize()}{chosen}: {answer['class']}{score}"]
            if answer["applicable"] is False:
                lines.append(f"  {legend.UNFAMILIAR}: do not rely on it here.")
            reasons = [f"    {reason['text']}" for reason in answer.get("reasons", ())]
            lines += ["  Against typical ground where it learned:", *reasons] if reasons else []
            lines += [f"  {answer['note']}"] if "note" in answer else []
        return "\n".join(lines)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        # IPython would otherwise print the dict.
        printer.text(repr(self))


def cell_at(place: Any, grid: Grid) -> tuple[int, int]:
    """The row and column of a longitude and latitude, given as a pair or as text."""
    longitude, latitude = _degrees(place)
    to_grid = pyproj.Transformer.from_crs(4326, grid.crs, always_xy=True)
    x, y = to_grid.transform([longitude, latitude], [latitude, longitude])
    west, south, east, north = grid.bounds
    inside = [west <= a < east and south < b <= north for a, b in zip(x, y, strict=True)]
    if inside[0]:
        row, column = grid.cells_at(np.array(x[0]), np.array(y[0]))
        return int(row), int(column)
    centre = to_grid.transform((west + east) / 2, (south + north) / 2, direction="INVERSE")
    remedy = (
        f"Longitude comes first: try {latitude:g},{longitude:g}."
        if inside[1]
        else "The map lies around {:.3f},{:.3f}.".format(*centre)
    )
    raise InputError(f"Longitude {longitude:g}, latitude {latitude:g} is off the map. {remedy}")


def explain_cell(
    contents: Contents,
    grid: Grid,
    rasters: Mapping[str, Raster],
    models: Mapping[str, Model | None],
    recommended: str,
    cell: tuple[int, int],
) -> Explanation:
    """The answer at a cell. `models` gives their reasons; None is one whose file is not at hand."""
    names = [
        name
        for name, layer in contents.layers.items()
        if layer.role or layer.by_unit or name in ("elevation", "slope_unit")
    ]
    found = concurrently(lambda name: rasters[name].read(Window(*cell, 1, 1)), names)
    cells = (one.item() for one in found)
    values = {name: None if at != at else at for name, at in zip(names, cells, strict=True)}

    x, y = grid.transform @ (cell[1] + 0.5, cell[0] + 0.5)
    to_degrees = pyproj.Transformer.from_crs(grid.crs, 4326, always_xy=True)
    longitude, latitude = to_degrees.transform(x, y)
    covers, cautions = (
        [legend.cover_key(layer)[0] for layer in layers if values[layer.name] == 1]
        for layers in (contents.with_role("cover"), contents.with_role("caution"))
    )
    is_land = values[contents.leading.classes] != NO_LAND
    answers = {name: _answer(scored, values) for name, scored in contents.maps.items()}
    for name in contents.models:
        answers[name] |= _reasons(models[name], answers[name]["score"], rasters, grid, cell)
    others = {name: answer for name, answer in answers.items() if name not in contents.models}
    return Explanation(
        others,
        longitude=longitude,
        latitude=latitude,
        x=x,
        y=y,
        ground="land" if is_land else covers[0].lower() if covers else "outside the mapped area",
        elevation=values["elevation"],
        slope_unit=values["slope_unit"] or None,
        recommended=recommended,
        models={name: answers[name] for name in contents.models},
        other_maps=list(others),
        cautions=cautions,
        layers={n: values[n] for n in names if contents.producer_of[n] not in contents.maps},
    )


def in_words(group: str, contribution: float, scale: str) -> str | None:
    """A reason as a sentence, or None if it is too slight to mention.

    Examples
    --------
    >>> in_words("steepness", 0.9, "log-odds"), in_words("roughness", -0.02, "score")
    ('Steepness: raises the score a lot.', 'Roughness: lowers the score a little.')
    """
    strength = int(np.searchsorted(_STRENGTHS[scale], abs(contribution), "right"))
    verb, degree = "raises" if contribution > 0 else "lowers", (" a little", "", " a lot")
    name = group.replace("_", " ").capitalize()
    return f"{name}: {verb} the score{degree[strength - 1]}." if strength else None


def _answer(scored: ScoredMap, values: Mapping[str, Any]) -> dict[str, Any]:
    code, applicable = values[scored.classes], values.get(scored.applicability or "")
    return {
        "label": scored.label,
        "score": values[scored.scores],
        "class": NAMES[code - 1] if code else None,
        "class_code": code,
        "applicable": None if applicable is None else bool(applicable),
    }


def _reasons(
    model: Model | None,
    score: float | None,
    rasters: Mapping[str, Raster],
    grid: Grid,
    cell: tuple[int, int],
) -> dict[str, Any]:
    if score is None:
        return {"reasons": []}
    if model is None:
        return {"reasons": [], "note": "Its reasons need its file: give that with --model."}
    try:
        reasons = model.reasons(rasters["elevation"], grid, *np.array(cell)[:, None])
    except InputError:
        return {"reasons": [], "note": "Its reasons need the layer files that it was trained with."}
    if reasons is None:
        return {"reasons": []}
    if not abs(reasons.scores()[0] - score) <= _AGREEMENT:
        return {"reasons": [], "note": "Its inputs have changed since, so it can give no reasons."}
    listed = reasons.of_cell(0)
    for reason in listed:
        text = in_words(reason["group"], reason["contribution"], reasons.scale)
        reason["text"] = text or f"{reason['group'].capitalize()}: makes little difference."
    return {"reasons": listed, "base": reasons.base, "scale": reasons.scale}


def _degrees(place: Any) -> tuple[float, float]:
    from lsscloud.inventory.coordinates import degrees_of

    if hasattr(place, "coords"):
        place = place.coords[0][:2]
    if isinstance(place, str):
        text = place.strip("()[] ")
        splits = (r"\s*;\s*", r",\s+", ",", r"(?<=[NSEWnsew])\s+", r"\s+(?=[NSEWnsew])", r"\s+")
        place = next((parts for s in splits if len(parts := re.split(s, text)) == 2), [text])
    parts = [part if isinstance(part, str) else f"{part:.12f}" for part in place]
    # Letters say which is which, in either order.
    for order in (parts, parts[::-1]) if len(parts) == 2 else ():
        longitude, latitude = degrees_of(order[0], "EW"), degrees_of(order[1], "NS")
        if np.isfinite([longitude, latitude]).all():
            return longitude, latitude
    raise InputError(
        f"Cannot read {','.join(parts)!r:.80} as a place. Give longitude and latitude in degrees, "
        "as 73.35,34.55 or 34°33'N 73°21'E."
    )
