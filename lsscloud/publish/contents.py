"""What a run holds, as its producers declared it: all that the products know of its layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lsscloud.errors import InputError, nearest
from lsscloud.layers.classes import NAMES, NO_LAND
from lsscloud.layers.protocol import Key, Layer, Role

#: Format version 1 told a model's layers apart by the first word of their names.
_FIRST_WORDS: dict[str, dict[str, Any]] = {
    "susceptibility": {"role": "score", "by_unit": "max"},
    "applicability": {"role": "applicability", "by_unit": "mean"},
    "spread": {"by_unit": "mean"},
}


@dataclass(frozen=True)
class ScoredMap:
    """A layer of scores with its classes: a model's, or the runout."""

    #: Its producer's.
    name: str
    #: As in "the forest model".
    label: str
    #: The names of its layers.
    scores: str
    classes: str
    applicability: str | None
    breaks: list[float]
    #: What the breaks rest on, and the area of each of the six classes.
    basis: str
    area_km2: list[float]
    is_model: bool
    #: What its producer recorded, with its ``description``. A model's ``kind``, ``colour`` and
    #: ``record`` are among them.
    facts: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Contents:
    #: Every layer by name, the classes included.
    layers: dict[str, Layer]
    #: By name. The first one leads.
    maps: dict[str, ScoredMap]
    #: The name of each layer's producer, and what each producer recorded.
    producer_of: dict[str, str]
    facts: dict[str, Mapping[str, Any]]

    @classmethod
    def of(cls, item: Mapping[str, Any]) -> "Contents":
        """The contents of the run with this STAC item, of any format version."""
        properties = item["properties"]
        models = properties["lsscloud:models"]
        facts = models | properties.get("lsscloud:producers", {})
        declared = properties.get("lsscloud:layers") or _first_version(properties)
        layers = {name: _restored(name, entry) for name, entry in declared.items()}
        producer_of = {name: entry["producer"] for name, entry in declared.items()}
        roles = {(producer_of[name], layer.role): name for name, layer in layers.items()}
        maps = {
            name: ScoredMap(
                name,
                facts[name].get("label") or f"{name.replace('_', '-')} model",
                roles[name, "score"],
                f"class_{name}",
                roles.get((name, "applicability")),
                table["breaks"],
                table["basis"],
                table["area_km2"],
                name in models,
                facts[name],
            )
            for name, table in properties["lsscloud:classes"].items()
        }
        return cls(layers, maps, producer_of, facts)

    @property
    def leading(self) -> ScoredMap:
        return next(iter(self.maps.values()))

    @property
    def models(self) -> dict[str, ScoredMap]:
        return {name: scored for name, scored in self.maps.items() if scored.is_model}

    def named(self, name: str | None) -> ScoredMap:
        """The map that the user asks for, by default the leading one."""
        key = self.leading.name if name is None else name.lower().replace("-", "_")
        if key not in self.maps:
            raise InputError(f"The run has no model {name!r}. {nearest(key, self.maps)}")
        return self.maps[key]

    def with_role(self, role: Role) -> list[Layer]:
        return [layer for layer in self.layers.values() if layer.role == role]


def class_layer(name: str, label: str) -> Layer:
    """The classes of the scores of the producer `name`."""
    flags = {
        "flag_values": list(range(len(NAMES) + 1)),
        "flag_meanings": " ".join(text.replace(" ", "_") for text in ("no land", *NAMES)),
    }
    return Layer(f"class_{name}", f"class, {label}", "uint8", NO_LAND, role="classes", attrs=flags)


def declared_layers(layers: Mapping[str, Sequence[Layer]]) -> dict[str, Any]:
    """The item's ``lsscloud:layers``, from the layers of each producer."""
    return {
        layer.name: {"producer": producer} | _stored(layer)
        for producer, own in layers.items()
        for layer in own
    }


def _stored(layer: Layer) -> dict[str, Any]:
    fields = {
        key: getattr(layer, key) for key in ("long_name", "dtype", "units", "role", "by_unit")
    }
    fields["legend"] = [key._asdict() for key in layer.legend]
    # JSON has no NaN, which is the default.
    fill = {"fill": layer.fill} if layer.fill == layer.fill else {}
    return {key: value for key, value in fields.items() if value} | fill


def _restored(name: str, entry: Mapping[str, Any]) -> Layer:
    layer = Layer(name, **{k: v for k, v in entry.items() if k not in ("producer", "legend")})
    return replace(layer, legend=tuple(Key(**key) for key in entry.get("legend", ())))


def _first_version(properties: Mapping[str, Any]) -> dict[str, Any]:
    declared = {}
    for name, variable in properties["cube:variables"].items():
        word, _, model = name.partition("_")
        own = _FIRST_WORDS[word] | {"producer": model} if word in _FIRST_WORDS else {}
        declared[name] = {"producer": name, "long_name": variable["description"]} | own
    classes = {name: [class_layer(name, f"{name} model")] for name in properties["lsscloud:models"]}
    return declared | declared_layers(classes)
