"""What the report and a notebook say of a run's classes."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from lsscloud.evaluation.results import Evaluation
from lsscloud.layers.classes import AREA_SHARES, LANDSLIDE_SHARES, NAMES, NOT_ASSESSED
from lsscloud.products import legend
from lsscloud.publish.contents import Contents, ScoredMap

_RANKING = (
    "The upper classes rank places within this map. Very high covers at most {3:.0%} of the ground "
    "that scores above 0, and high and very high together at most {2:.0%}."
).format(*AREA_SHARES)
_NARROWED = (
    "Very low and low were narrowed, where needed, to hold at most {:.0%} and {:.0%} of this "
    "area’s assessed landslides."
).format(*(1 - share for share in LANDSLIDE_SHARES[:2]))
_TRAINED = "The breaks {} from the landslides of the area where the model was trained."
#: By what a model's breaks rest on. None may state a share of another area's landslides.
_BASES = {
    "area": _RANKING,
    "area and inventory": f"{_RANKING} {_NARROWED}",
    "training landslides": f"{_TRAINED.format('start')} {_RANKING}",
    "equal steps": "The classes are equal steps of the score.",
}
_BASES_OF_OTHER_MAPS = {
    "area": "The classes rank places by shares of this map’s ground, within bounds on the score."
}
_BASES_OF_FORMAT_1 = {
    "area": "The classes rank places within this map. Very high is the top tenth of the ground "
    "that scores above 0, and high and very high together the top quarter.",
    "landslides": "The breaks were set so that very high holds half of this area’s assessed "
    "landslides, high and above 75%, moderate and above 90%, and low and above 98%.",
    "held-out landslides": _TRAINED.format("come"),
}


def describe_run(item: Mapping[str, Any]) -> dict[str, Any]:
    """The heading of a run, and each of its maps with its class table."""
    properties, contents = item["properties"], Contents.of(item)
    found = properties.get("lsscloud:evaluation")
    evaluation = Evaluation(found) if found else None
    outside = properties["lsscloud:summary"]["outside_applicability"]
    maps = [
        {
            "name": name,
            "label": scored.label,
            "is_model": scored.is_model,
            "facts": scored.facts,
            "basis": _basis(scored, properties["lsscloud:format_version"]),
            "outside": outside.get(name),
            "classes": _class_rows(scored, evaluation),
        }
        for name, scored in contents.maps.items()
    ]
    colours = {name: scored.facts.get("colour") for name, scored in contents.maps.items()}
    return {
        "title": properties["title"],
        "date": properties["created"][:10],
        "land_km2": sum(contents.leading.area_km2),
        "cell_m": properties["gsd"],
        "dem": properties["lsscloud:dem"],
        "maps": maps,
        "colours": defaultdict(lambda: legend.INK, {k: v for k, v in colours.items() if v}),
        "evaluation": evaluation,
    }


def _basis(scored: ScoredMap, format_version: int) -> str:
    sentences = _BASES | ({} if scored.is_model else _BASES_OF_OTHER_MAPS)
    sentences |= _BASES_OF_FORMAT_1 if format_version == 1 else {}
    return sentences.get(scored.basis, f"What the breaks rest on: {scored.basis}.")


def _class_rows(scored: ScoredMap, evaluation: Evaluation | None) -> list[dict[str, Any]]:
    """From very high down, and then the ground that was not assessed."""
    limits = [0, *scored.breaks, 1]
    rows: list[dict[str, Any]] = [
        {
            "name": name,
            "colour": legend.CLASS_COLOURS[index],
            "scores": limits[index : index + 2] if index < NOT_ASSESSED else None,
            "area_km2": km2,
            "area_share": km2 / (sum(scored.area_km2) or 1),
        }
        for index, (name, km2) in enumerate(zip(NAMES, scored.area_km2, strict=True))
    ]
    # Only this area's landslides stand here, and beside the ground on which they were sought.
    counted = (evaluation and evaluation["models"].get(scored.name, {}).get("classes")) or {}
    if total := sum(counted.get("landslides") or []):
        for row, count, km2 in zip(rows, counted["landslides"], counted["area_km2"], strict=True):
            ground = km2 / sum(counted["area_km2"])
            ratio = count / total / ground if ground else None
            row["inventory"] = {"ground": ground, "landslides": count / total, "ratio": ratio}
    return [*rows[NOT_ASSESSED - 1 :: -1], rows[NOT_ASSESSED]]
