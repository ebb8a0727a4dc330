"""What the page says of a slope unit, as small whole numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from lsscloud.layers.classes import classify
from lsscloud.models.reasons import Reasons
from lsscloud.products.places import in_words
from lsscloud.products.report_map import grid_of
from lsscloud.publish.contents import Contents

#: In place of hundredths, where there is no value.
UNKNOWN = 255
_MOST_REASONS = 4


def columns_needed(item: Mapping[str, Any], *more: str) -> list[str]:
    """The columns that `unit_fields` reads and any `more`, of those that the run's table has."""
    contents = Contents.of(item)
    wanted = {"slope_unit", "area_m2", "mean_slope", "bbox", *more}
    wanted |= {layer.name for layer in contents.with_role("caution")}
    for name, scored in contents.maps.items():
        wanted |= {scored.scores, scored.classes, scored.applicability or ""}
        wanted |= {f"high_fraction_{name}", f"assessed_fraction_{name}"}
    return [one["name"] for one in item["properties"]["table:columns"] if one["name"] in wanted]


def unit_fields(item: Mapping[str, Any], table: pa.Table) -> dict[str, np.ndarray]:
    """Each unit's box and area in cells, and its class, score and shares on each map.

    Shares are whole percentages, rounded towards the worse.
    """
    contents, grid, table = Contents.of(item), grid_of(item), table.flatten()
    column = {name: table[name].to_numpy() for name in table.column_names if name != "geometry"}
    in_cells = {
        "top": (grid.north - column["bbox.ymax"]) / grid.dy,
        "left": (column["bbox.xmin"] - grid.west) / grid.dx,
        "height": (column["bbox.ymax"] - column["bbox.ymin"]) / grid.dy,
        "width": (column["bbox.xmax"] - column["bbox.xmin"]) / grid.dx,
        "cells": column["area_m2"] / grid.cell_area_m2,
    }
    fields = {name: np.rint(cells).astype(np.uint32) for name, cells in in_cells.items()}
    fields["id"] = column["slope_unit"].astype(np.uint32)
    fields["slope"] = hundredths(column["mean_slope"] / 100)
    cautions = [column[one.name] for one in contents.with_role("caution") if one.name in column]
    if cautions:
        fields["caution"] = _share_up(np.max(cautions, axis=0))
    for name, scored in contents.maps.items():
        fields[f"highest-{name}"] = hundredths(column[scored.scores])
        if scored.applicability in column:
            fields[f"unfamiliar-{name}"] = _share_up(1 - column[scored.applicability])
        if scored.classes in column:
            fields[f"class-{name}"] = column[scored.classes]
            fields[f"high-{name}"] = _share_up(column[f"high_fraction_{name}"])
            fields[f"assessed-{name}"] = 100 - _share_up(1 - column[f"assessed_fraction_{name}"])
        else:  # format 1 gave units no class
            fields[f"worst-{name}"] = classify(column[scored.scores], scored.breaks) + 1
    return fields


def hundredths(scores: np.ndarray) -> np.ndarray:
    return np.fmin(np.rint(100 * scores), UNKNOWN).astype(np.uint8)


def reasons_in_words(reasons: Reasons) -> tuple[list[str], np.ndarray]:
    """Sentences, and their indices as ``[rank, cell]``, the weightiest first. 0 is no reason."""
    parts = np.nan_to_num(np.array(list(reasons.contributions.values())))
    sentences, indices = {"": 0}, np.empty(parts.shape, np.uint32)
    for group, own, part in zip(reasons.contributions, indices, parts, strict=True):
        # Words change at whole hundredths, so each of those is put in words once.
        steps, step_of_cell = np.unique(np.trunc(100 * part), return_inverse=True)
        texts = (in_words(group, step / 100, reasons.scale) or "" for step in steps.tolist())
        own[:] = np.take([sentences.setdefault(t, len(sentences)) for t in texts], step_of_cell)
    order = np.argsort(-np.abs(parts), axis=0, kind="stable")[:_MOST_REASONS]
    return list(sentences), np.take_along_axis(indices, order, axis=0)


def _share_up(shares: np.ndarray) -> np.ndarray:
    # Less a little, or the float32 nearest to 0.07 would count as 8%.
    return np.ceil(100 * np.nan_to_num(shares) - 1e-4).clip(0, 100).astype(np.uint8)
