"""Reading a pipeline file: every key checked, and every path made absolute, before any work."""

import os
import re
import tomllib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from lsscloud.dem import catalogs
from lsscloud.dem.stac import join
from lsscloud.errors import InputError, nearest, redact
from lsscloud.models.registry import BUILT_IN, split_name
from lsscloud.options.base import Options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.exporting import ExportOptions
from lsscloud.options.inventory import InventoryOptions
from lsscloud.options.paths import IsPath, path_options
from lsscloud.options.pipeline import (
    FORMAT_VERSION,
    FeatureOptions,
    GatewayOptions,
    PublishingOptions,
    SourceOptions,
)
from lsscloud.options.products import EvaluationOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.study import StudyOptions
from lsscloud.options.summary import SummaryOptions
from lsscloud.options.terrain import AncillaryOptions, TerrainOptions
from lsscloud.options.training import ModelOptions, TrainOptions
from lsscloud.pipeline.plan import GROUPS
from lsscloud.storage.fetching import Access, Missing, absolute

if TYPE_CHECKING:
    from lsscloud.models.learner import Learner

Table = dict[str, Any]

MAX_NESTING = 16
_TOO_DEEP = f"nests lists or tables more than {MAX_NESTING} deep. Look for unclosed brackets."

_WITH_OWN_TABLES = DemOptions, AncillaryOptions, InventoryOptions, ComputeOptions
_TABLES: dict[str, tuple[type[Options], ...]] = {
    "dem": (SourceOptions, DemOptions),
    "layers": (AncillaryOptions,),
    "inventory": (SourceOptions, InventoryOptions),
    "train": (ModelOptions, TrainOptions, TerrainOptions, DemOptions),
    "study": (StudyOptions,),
    "map": tuple(group for group in GROUPS if group not in _WITH_OWN_TABLES),
    "evaluate": (EvaluationOptions,),
    "terrain": (TerrainOptions,),
    "summarize": (FeatureOptions, SummaryOptions),
    "export": (ExportOptions,),
    "cluster": (ComputeOptions, GatewayOptions),
}
_REPEATABLE = ("train", "summarize")
#: A pipeline says these in another way: [inventory] with [evaluate], and the run's own report,
#: which is published and so never shows landslides.
_WITHHELD = {("map", "inventory"), ("evaluate", "report"), ("evaluate", "show_landslides")}
_AREA_NAME = re.compile(r"(?!(models|runs)$)[a-z0-9][a-z0-9_-]{0,79}")


@dataclass(frozen=True)
class Pipeline:
    publishing: PublishingOptions
    #: The `aoi` of each named area. A pipeline without any has the one that [dem] gives.
    areas: dict[str, Any]
    #: The keyword arguments of each table that is there; a list of them for a repeatable one.
    tables: dict[str, Any]

    def table(self, name: str, *without: str) -> Table:
        return {
            key: value for key, value in self.tables.get(name, {}).items() if key not in without
        }


def read_pipeline(location: str | os.PathLike[str], **overrides: Any) -> Pipeline:
    """The pipeline in a TOML file, with any of its top-level keys overridden."""
    url = absolute(location)
    try:
        document = tomllib.loads(Access().read(url).decode("utf-8-sig"))
    except Missing:
        raise InputError(f"The pipeline file {url} does not exist. Check the path.") from None
    except ValueError as error:
        raise InputError(
            f"The pipeline file {url} is not TOML in UTF-8: {error}. "
            "Write a path with backslashes in single quotes."
        ) from None
    except RecursionError:
        raise InputError(f"The pipeline file {url} {_TOO_DEEP}") from None
    if _is_deeper(document, MAX_NESTING):
        raise InputError(f"The pipeline file {url} {_TOO_DEEP}")
    try:
        return _parse(document | overrides, url)
    except InputError as error:
        raise InputError(f"In the pipeline file {url}: {error}") from None


def _is_deeper(value: Any, levels: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels < 0 or any(_is_deeper(item, levels - 1) for item in items)


def _parse(document: Table, url: str) -> Pipeline:
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"format_version is {version}; this release reads {FORMAT_VERSION}. Upgrade lsscloud."
        )
    top = {key: value for key, value in document.items() if key not in (*_TABLES, "areas")}
    publishing = PublishingOptions(**_checked("", top, (PublishingOptions,), url))
    tables: dict[str, Any] = {}
    for name in filter(document.__contains__, _TABLES):
        given = document[name]
        if name in _REPEATABLE:
            each = given if isinstance(given, list) else [given]
            tables[name] = [_checked(name, table, _TABLES[name], url) for table in each]
        else:
            tables[name] = _checked(name, given, _TABLES[name], url)
    if not isinstance(document.get("areas", {}), dict):
        raise InputError("areas must be one table, [areas], with a line NAME = AOI for each.")
    areas = {
        name: _checked(f"areas.{name}", {"aoi": aoi}, (DemOptions,), url)["aoi"]
        for name, aoi in document.get("areas", {}).items()
    }
    _require_consistent(tables, areas)
    return Pipeline(publishing, areas, tables)


def learner(table: Table) -> "type[Learner]":
    """What a [[train]] table trains."""
    from lsscloud.models.trained.learners import learner_of

    return learner_of(table.get("kind"))


def _require_consistent(tables: dict[str, Any], areas: dict[str, Any]) -> None:
    kinds = [learner(table).kind for table in tables.get("train", [])]
    summaries = [table["name"].lower() for table in tables.get("summarize", [])]
    cluster = tables.get("cluster", {})
    faults = {
        "there is no [dem]. Add it, with a source.": "dem" not in tables,
        "[dem] has an aoi, and there are [areas] too. Keep one of them.": (
            areas and "aoi" in tables.get("dem", {})
        ),
        "an area's name must be lower-case letters, digits, - and _, and not models or runs.": (
            not all(map(_AREA_NAME.fullmatch, areas))
        ),
        "[train] and [evaluate] need landslides. Add [inventory], with a source.": (
            {"train", "evaluate"} & set(tables) and "inventory" not in tables
        ),
        "[study] works on the samples of the first [train]. Add one.": "study" in tables
        and not kinds,
        "two [[train]] tables have the same kind. Keep one of each.": len(set(kinds)) < len(kinds),
        "two [[summarize]] tables have the same name.": len(set(summaries)) < len(summaries),
        "[cluster] has both a scheduler and a gateway. Keep one.": (
            {"scheduler", "gateway"} <= set(cluster)
        ),
        "[cluster] has gateway_options but no gateway.": (
            "gateway_options" in cluster and "gateway" not in cluster
        ),
    }
    for message, is_fault in faults.items():
        if is_fault:
            raise InputError(message)


def _checked(name: str, table: Any, groups: tuple[type[Options], ...], url: str) -> Table:
    """The table's values, validated strictly: in TOML, "1.000" or true is no number."""
    if not isinstance(table, dict):
        raise InputError(f"{name} must be one table, written [{name}].")
    where = f"[{name}]" if name else "the top level"
    known = [key for group in groups for key in group.model_fields if (name, key) not in _WITHHELD]
    for key in table:
        if key not in known:
            raise InputError(f"{where} has no key {key!r}. {_advice(key, name, known)}")
    values: Table = {}
    for group in groups:
        given = {key: value for key, value in table.items() if key in group.model_fields}
        try:
            values |= group.model_validate(given, strict=True).given()
        except ValidationError as error:
            fault = error.errors()[0]
            key = f"{fault['loc'][0]} in {where}" if fault["loc"] else where
            if fault["type"] == "missing":
                raise InputError(f"{key} is missing.") from None
            cause = fault["msg"].removeprefix("Value error, ").rstrip(".?")
            raise InputError(f"{key}: {cause} (got {redact(repr(fault['input'])):.80}).") from None
    if name == "layers":
        return {
            key: [_located_layer(layer, key, url) for layer in layers]
            for key, layers in values.items()
        }
    marks = {key: mark for group in groups for key, mark in path_options(group).items()}
    if name == "dem":
        marks["source"] = IsPath(tuple(catalogs.files()))
    return values | {
        key: _located(values[key], key, marks[key], url) for key in values.keys() & marks
    }


def _advice(key: str, name: str, known: list[str]) -> str:
    homes = [
        f"[{table}]"
        for table, groups in _TABLES.items()
        if (table, key) not in _WITHHELD and any(key in group.model_fields for group in groups)
    ]
    if key in PublishingOptions.model_fields:
        homes.insert(0, "the top of the file, above the first table")
    if homes:
        return f"It belongs in {' or '.join(homes)}."
    known = known if name else [*known, "areas", *_TABLES]
    return nearest(key, known) if known else "It takes none."


def _located(value: Any, key: str, mark: IsPath, url: str) -> Any:
    """Paths count from the pipeline file, as cron's working directory could be any."""
    if isinstance(value, list):
        return [_located(item, key, mark, url) for item in value]
    if key == "aoi" and isinstance(value, tuple):
        return value
    if mark.is_model:
        name, model = split_name(value)
        model = _located(model, key, IsPath(tuple(BUILT_IN)), url)
        return model if name is None else f"{name}={model}"
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{key} must be a path or URL in quotes (got {redact(repr(value)):.80}).")
    return value if value.lower() in mark.words else join(url, os.path.expanduser(value))


def _located_layer(layer: Any, key: str, url: str) -> Table:
    if not isinstance(layer, dict) or not isinstance(layer.get("source"), str):
        got = redact(repr(layer))
        raise InputError(f'{key} in [layers] must be a table of NAME = "FILE" (got {got:.80}).')
    path, mark, selection = layer["source"].partition("#")
    return layer | {"source": _located(path, key, IsPath(), url) + mark + selection}
