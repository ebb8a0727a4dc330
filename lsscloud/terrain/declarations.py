"""Ancillary layers as users declare them, and the variables that each stands for."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from lsscloud.errors import InputError, nearest, public_name
from lsscloud.options.terrain import AncillaryOptions

_KEYS = ("name", "source", "layer", "column", "equals")
# NAME=SOURCE#LAYER:COLUMN=A,B, in which all but SOURCE may be left out. Only a # that follows a
# file's suffix or query counts, as folders may have one in their name.
_NAMED = re.compile(r"(?P<name>[\w -]+)=(?P<source>.*)")
_SELECTING = re.compile(
    r"(?P<source>.+?\.\w+(?:\?[^#]*)?)#(?:(?P<layer>[^:=]+):)?(?P<column>[^=]+)?(?:=(?P<equals>.*))?"
)
_PREFIXES = {"distance_to": "distance_to_", "cost_distance_to": "cost_distance_to_"}


@dataclass(frozen=True, eq=False)
class Declaration:
    """One layer, with the option of `AncillaryOptions` that it came under as its `role`."""

    role: str
    name: str
    source: Any
    layer: str | None = None
    column: str | None = None
    equals: tuple[Any, ...] | None = None
    #: True if a model brought it along, so that the user may not have meant it for this area.
    remembered: bool | None = None
    #: Whose it is, where two models of a map may each have a layer of this name.
    owner: str | None = None

    @property
    def variable(self) -> str:
        return _PREFIXES.get(self.role, "") + self.name

    @property
    def key(self) -> str:
        """Its name in scratch."""
        return f"{self.owner}-{self.variable}" if self.owner else self.variable

    @property
    def is_distance(self) -> bool:
        return self.role in _PREFIXES

    @property
    def what(self) -> str:
        """How errors speak of it."""
        return f"layer {self.name!r}"

    def gives(self, variable: str) -> bool:
        """Whether `variable` is its own, or the distance to one of its classes."""
        is_split = self.is_distance and self.column is not None and self.equals is None
        return variable == self.variable or (is_split and variable.startswith(f"{self.variable}_"))

    def provenance(self) -> dict[str, Any]:
        """What it was, for a record in JSON."""
        source = public_name(self.source)
        classes = self.equals and [str(value) for value in self.equals]
        fields = vars(self) | {"source": source, "equals": classes}
        return {key: value for key, value in fields.items() if value is not None}

    def of_class(self, label: str) -> "Declaration":
        return replace(self, name=f"{self.name}_{slug(label)}".rstrip("_"), equals=(label,))


def declarations(options: AncillaryOptions) -> Iterator[Declaration]:
    for role in AncillaryOptions.model_fields:
        for given in getattr(options, role):
            yield _declared(role, given if isinstance(given, dict) else {"source": given})


def as_options(layers: Iterable[Declaration]) -> AncillaryOptions:
    """Undo `declarations`."""
    roles: dict[str, list[Any]] = {}
    for layer in layers:
        given = {
            key: value
            for key in (*_KEYS, "remembered")
            if (value := getattr(layer, key)) is not None
        }
        roles.setdefault(layer.role, []).append(given)
    return AncillaryOptions.parse(roles)


def slug(text: str) -> str:
    """`text` as part of a variable's name, which is also a folder in a store."""
    return re.sub(r"\W+", "_", text.lower()).strip("_")


def _declared(role: str, given: dict[str, Any]) -> Declaration:
    option = "--" + role.replace("_", "-")
    for key in given:
        if key not in (*_KEYS, "remembered"):
            raise InputError(f"A layer of {option} has no key {key!r}. {nearest(key, _KEYS)}")
    fields: dict[str, Any] = {"source": ""} | given
    for pattern in (_SELECTING,) if "name" in given else (_NAMED, _SELECTING):
        if isinstance(fields["source"], str) and (match := pattern.fullmatch(fields["source"])):
            fields |= {key: text for key, text in match.groupdict().items() if text is not None}
    if isinstance(fields.get("equals"), str) and "equals" not in given:
        fields["equals"] = fields["equals"].split(",")
    if fields["source"] is None or (isinstance(fields["source"], str) and not fields["source"]):
        raise InputError(f"A layer of {option} has no source. Write it as NAME=FILE.")
    if isinstance(fields["source"], str | os.PathLike):
        fields["source"] = path = os.fspath(fields["source"])
        file = posixpath.basename(path.partition("?")[0].replace("\\", "/").rstrip("/"))
        fields.setdefault("name", file.partition(".")[0])
    fields["name"] = slug(str(fields.get("name", "")))
    if not fields["name"]:
        raise InputError(f'A layer of {option} has no name. Give it as {{"roads": layer}}.')
    if "equals" in fields:
        if "column" not in fields:
            raise InputError(f"The layer {fields['name']!r} lists classes but names no column.")
        classes = fields["equals"]
        fields["equals"] = tuple(classes) if isinstance(classes, list | tuple | set) else (classes,)
    return Declaration(role, **fields)
