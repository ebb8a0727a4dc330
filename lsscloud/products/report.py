"""``report.html``: one file that shows a run and explains it, with no network."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from markupsafe import Markup

from lsscloud.errors import redact
from lsscloud.evaluation.results import Evaluation, cross_validated, label_of, p_value
from lsscloud.evaluation.unit_columns import UnitBatches
from lsscloud.layers.classes import NAMES, NOT_ASSESSED
from lsscloud.products import legend
from lsscloud.products.report_map import map_data
from lsscloud.publish.contents import Contents, ScoredMap
from lsscloud.publish.overview import Overview

if TYPE_CHECKING:
    from lsscloud.inventory.landslides import Inventory

#: Parts of a provenance that the report shows in its own way, or that only programs read.
_NOT_LISTED = {
    "training_landslides",
    "class_breaks",
    "fold_auc",
    "roc",
    "slope_roc",
    "bytes_to_read",
    "grid",
    "label",
    "colour",
    "curves",
}
_LONGEST_FACT = 1500
_MOST_ENTRIES = 60


def render_report(
    item: Mapping[str, Any],
    overview: Overview,
    unit_batches: UnitBatches,
    inventory: "Inventory | None" = None,
) -> str:
    """The report on the run of the STAC `item`. The landslides of `inventory` go on its map."""
    properties, page = item["properties"], describe_run(item)
    contents = Contents.of(item)
    scores = ["assessed_fraction", *(scored.scores for scored in contents.maps.values())]
    description, arrays = map_data(overview, contents.maps, unit_batches, scores, inventory)
    description |= {
        "models": [
            {key: model[key] for key in ("kind", "label", "scores")} for model in page["models"]
        ],
        "classNames": [row["name"] for row in page["models"][0]["classes"]],
        "classColours": legend.CLASS_COLOURS,
        "scoreColours": legend.CLASS_COLOURS[:-1],
    }
    provenance = {
        "Elevation data": properties["lsscloud:dem"],
        "Parameters": properties["lsscloud:parameters"],
        **{f"The {facts.get('label', name)}": facts for name, facts in contents.facts.items()},
        "Software": properties["lsscloud:versions"],
    }
    facts = {title: list(_facts(group)) for title, group in provenance.items()}
    others = [
        (layer, contents.facts.get(producer, {}).get("description"))
        for layer, producer in zip(
            contents.layers.values(), contents.producer_of.values(), strict=True
        )
        if layer.by_unit and producer not in contents.maps
    ]
    return render(
        "report.html",
        **page,
        map=description,
        arrays=arrays,
        facts=facts,
        others=others,
        colours=defaultdict(lambda: legend.INK, {m["kind"]: m["colour"] for m in page["models"]}),
        charts=_charts(properties),
    )


def run_summary(item: Mapping[str, Any], url: str) -> str:
    """HTML for a notebook, with the class table of each map."""
    return render("summary.html", **describe_run(item), url=redact(url))


def describe_run(item: Mapping[str, Any]) -> dict[str, Any]:
    """What the report and a notebook's summary say of a run."""
    properties = item["properties"]
    found = properties.get("lsscloud:evaluation")
    evaluation = Evaluation(found) if found else None
    outside = properties["lsscloud:summary"]["outside_applicability"]
    models = [
        _describe_map(scored, evaluation) | {"outside": outside.get(name)}
        for name, scored in Contents.of(item).maps.items()
    ]
    return {
        "title": properties["title"],
        "date": properties["created"][:10],
        "land_km2": sum(row["area_km2"] for row in models[0]["classes"]),
        "cell_m": properties["gsd"],
        "dem": properties["lsscloud:dem"],
        "models": models,
        "evaluation": evaluation,
    }


def render(template: str, **context: Any) -> str:
    """Fill one of the package's templates, with every value escaped."""
    return _environment().get_template(template).render(context)


def _describe_map(scored: ScoredMap, evaluation: Evaluation | None) -> dict[str, Any]:
    area_km2, limits = np.array(scored.area_km2), [0, *scored.breaks, 1]
    rows = [
        {
            "name": name,
            "colour": legend.CLASS_COLOURS[index],
            "scores": limits[index : index + 2] if index < NOT_ASSESSED else None,
            "area_km2": area_km2[index],
            "area_share": area_km2[index] / (area_km2.sum() or 1),
        }
        for index, name in enumerate(NAMES)
    ]
    # Only this run's own landslides may stand beside its land.
    counted = (evaluation and evaluation["models"].get(scored.name, {}).get("classes")) or {}
    landslides = counted.get("landslides") or []
    for row, count, km2 in zip(rows, landslides, counted.get("area_km2", []), strict=False):
        row["landslide_share"] = count / sum(landslides)
        if km2:
            row["per_km2"] = count / km2
    return {
        "kind": scored.name,
        "label": scored.label,
        "scores": scored.scores,
        "colour": scored.facts.get("colour", legend.INK),
        "is_model": scored.is_model,
        "provenance": scored.facts,
        "basis": scored.basis,
        "classes": rows,
        "landslides": bool(landslides),
    }


def _charts(properties: Mapping[str, Any]) -> dict[str, dict[str, list[float]]]:
    """Success-rate curves by the title of their chart and the name of their model."""
    scored = properties.get("lsscloud:evaluation", {}).get("models", {})
    charts = {
        title: {kind: entry[on]["success_rate"] for kind, entry in scored.items() if entry[on]}
        for on, title in (("cells", "By cell"), ("units", "By slope unit, weighted by area"))
    }
    for kind, provenance in properties["lsscloud:models"].items():
        skill = provenance.get("skill") or {}
        lines = {kind: skill.get("roc"), "slope": skill.get("slope_roc")}
        title = f"{label_of(kind).capitalize()}, cross-validated in training"
        charts[title] = {name: curve for name, curve in lines.items() if curve}
    return {title: lines for title, lines in charts.items() if lines.keys() - {"slope"}}


def _facts(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """A nested provenance as short lines of text."""
    for key, value in list(group.items())[:_MOST_ENTRIES]:
        name = f"{prefix}{key}".replace("_", " ")
        if key in _NOT_LISTED or value is None or value in ([], {}):
            continue
        if isinstance(value, dict) and not prefix:
            yield from _facts(value, f"{name}: ")
        else:
            text = _plain(value)
            yield name, text if len(text) <= _LONGEST_FACT else f"{text[:_LONGEST_FACT]}…"


def _plain(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_plain, value[:_MOST_ENTRIES])) + "…" * (len(value) > _MOST_ENTRIES)
    if isinstance(value, dict):
        return "; ".join(f"{key} {_plain(inner)}" for key, inner in value.items())
    if isinstance(value, float):
        return f"{value:.8g}"
    return value if isinstance(value, str) else json.dumps(value)


def _quantity(value: float) -> str:
    """Three significant digits, or the whole number, never with an exponent."""
    if value >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.{int(0 < share < 0.0995)}%}"


def _source(name: str) -> Markup:
    """A style sheet or script of the package, as it is."""
    return Markup((files("lsscloud.products") / "templates" / name).read_text("utf-8"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lsscloud.products"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        quantity=_quantity,
        percent=_percent,
        label=label_of,
        p_value=p_value,
        cross_validated=cross_validated,
        metric=lambda value: "–" if value is None else f"{value:.3f}".replace("-", "−"),
    )
    environment.globals.update(legend=legend, source=_source)
    return environment
