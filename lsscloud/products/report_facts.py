"""How a run was made, as short lines of text."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from lsscloud.errors import public_name
from lsscloud.publish.contents import Contents

#: Parts of a provenance that the report shows in its own way, or that only programs read.
_NOT_LISTED = {
    *("label", "colour", "description", "record", "gain_elsewhere", "curves", "frequency_ratios"),
    *("training_landslides", "class_breaks", "fold_auc", "roc", "slope_roc", "terms"),
    *("bytes_to_read", "grid"),
}
_LONGEST_FACT, _MOST_ENTRIES = 1500, 60
#: A path or a URL, perhaps after a layer's name. Runs of format 1 recorded them whole.
_SOURCE = re.compile(r"([\w -]+=)?((?:~?/|\.\.?/|[A-Za-z]:[\\/]|\\\\|[\w:+]+://).+)", re.DOTALL)


def listed_facts(item: Mapping[str, Any]) -> dict[str, list[tuple[str, str]]]:
    """Names and values under each heading."""
    properties, producers = item["properties"], Contents.of(item).facts
    groups = {
        "Elevation data": properties["lsscloud:dem"],
        "Parameters": properties["lsscloud:parameters"],
        **{facts.get("label", name).capitalize(): facts for name, facts in producers.items()},
        "Software": properties["lsscloud:versions"],
    }
    listed = {heading: list(_facts(group)) for heading, group in groups.items()}
    return {heading: lines for heading, lines in listed.items() if lines}


def _facts(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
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
        listed = (f"{key} {_plain(one)}" for key, one in value.items() if key not in _NOT_LISTED)
        return "; ".join(listed)
    if isinstance(value, str):
        source = _SOURCE.fullmatch(value)
        return (source[1] or "") + public_name(source[2]) if source else value
    return f"{value:.8g}" if isinstance(value, float) else json.dumps(value)
