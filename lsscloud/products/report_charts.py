"""What the report's charts show, scaled from 0 to 1 for its templates to draw."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from lsscloud.evaluation.results import SLOPE, label_of

#: A layer may have thousands of categories. Those that move the score most are shown.
_MOST_CATEGORIES = 24
_UNITS = {"1": None, "degree": "degrees"}


def success_charts(item: Mapping[str, Any]) -> dict[str, dict[str, list[float]]]:
    """Success-rate curves by the title of their chart and the name of their model."""
    properties = item["properties"]
    scored = (properties.get("lsscloud:evaluation") or {}).get("models", {})
    charts = {
        title: {name: entry[on]["success_rate"] for name, entry in scored.items() if entry[on]}
        for on, title in (("cells", "By cell"), ("units", "By slope unit, weighted by area"))
    }
    for name, facts in properties["lsscloud:models"].items():
        skill = facts.get("skill") or {}
        lines = {name: skill.get("roc"), SLOPE: skill.get("slope_roc")}
        title = f"{label_of(name).capitalize()}, cross-validated where it was trained"
        charts[title] = {name: curve for name, curve in lines.items() if curve}
    return {title: lines for title, lines in charts.items() if lines.keys() - {SLOPE}}


def response_charts(facts: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A model's curves, the weightiest first, with effects from -1 to 1 on one common scale."""
    curves = [curve for curve in facts.get("curves") or () if curve["values"]]
    curves.sort(key=lambda curve: -np.ptp(curve["contributions"]))
    reach = max((np.abs(curve["contributions"]).max() for curve in curves), default=0) or 1
    labels = Counter(curve["label"] for curve in curves)
    return [
        _chart(curve, np.divide(curve["contributions"], reach))
        # One variable at several radii has one label.
        | {"variable": curve["variable"] if labels[curve["label"]] > 1 else None}
        for curve in curves
    ]


def _chart(curve: Mapping[str, Any], effects: np.ndarray) -> dict[str, Any]:
    values, units = curve["values"], _UNITS.get(curve["units"], curve["units"])
    chart = {"label": curve["label"], "units": units}
    if not isinstance(values[0], str):
        along = np.subtract(values, values[0]) / (values[-1] - values[0] or 1)
        return chart | {"ends": (values[0], values[-1]), "points": np.c_[along, effects].tolist()}
    shown = np.argsort(-np.abs(effects), kind="stable")[:_MOST_CATEGORIES]
    ratios = curve["frequency_ratios"] or [None] * len(values)
    rows = [(values[i], effects[i], ratios[i]) for i in sorted(shown, key=lambda i: -effects[i])]
    return chart | {"categories": rows, "left_out": len(values) - len(rows)}
