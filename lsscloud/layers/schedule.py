"""Running producers: their order, and the life of their scratch, follow from what they need."""

import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from lsscloud.errors import InputError, nearest
from lsscloud.layers.protocol import Producer, Site
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import ScratchRaster


@dataclass(frozen=True)
class Produced:
    """The values that outlast a schedule: every layer, and whatever else was asked for."""

    #: Narrowed to the tiles that hold land.
    work: Workspace
    values: dict[str, Any]
    #: What each producer recorded, by its name.
    facts: dict[str, Mapping[str, Any]]
    #: The folders in scratch that the values still read.
    scratch: set[str]


@dataclass(frozen=True)
class Schedule:
    """The producers that a job needs, each after those whose values it reads."""

    producers: list[Producer]
    needs: dict[str, Mapping[str, int]]
    #: The values that the caller reads afterwards, each with its halo.
    kept: Mapping[str, int]

    @classmethod
    def of(
        cls, offered: Sequence[Producer], grid: Grid, kept: Mapping[str, int] | None = None
    ) -> "Schedule":
        """Choose those of `offered` that give a layer or a `kept` value, and all that they need."""
        givers = _givers(offered)
        layers = {layer.name: 0 for producer in offered for layer in producer.layers}
        kept = layers | dict(kept or {})
        needs: dict[str, Mapping[str, int]] = {}
        waiting = list(kept)
        while waiting:
            if (name := waiting.pop()) not in givers:
                raise InputError(f"Nothing in this map gives {name!r}. {nearest(name, givers)}")
            if (producer := givers[name]).name not in needs:
                needs[producer.name] = producer.needs(grid)
                waiting += needs[producer.name]

        # Those that may find where the land is go first. Then come those that read the user's
        # files, so that a fault shows before the long work.
        chosen = (producer for producer in offered if producer.name in needs)
        left = sorted(chosen, key=lambda p: (p.on_land, not p.inputs))
        order: list[Producer] = []
        while left:
            given = {name for producer in order for name in _values_of(producer)}
            ready = next((p for p in left if needs[p.name].keys() <= given), None)
            if ready is None:
                raise InputError(f"{' and '.join(p.name for p in left)} wait for each other.")
            order.append(ready)
            left = [producer for producer in left if producer is not ready]
        return cls(order, needs, kept)

    def run(self, work: Workspace) -> Produced:
        """Run every producer, and free the scratch of each value after its last reader."""
        wanted: dict[str, int] = {}
        for needs in (self.kept, *self.needs.values()):
            wanted |= {name: max(halo, wanted.get(name, 0)) for name, halo in needs.items()}
        values: dict[str, Any] = {}
        folders: dict[str, set[str]] = {}
        facts = {}
        land, is_settled = work, False
        for done, producer in enumerate(self.producers, 1):
            needed = {name: values[name] for name in self.needs[producer.name]}
            result = producer.produce(Site(land if producer.on_land else work, needed, wanted))
            # Values such as links have a part for each tile, so all their readers need one tiling.
            is_settled |= producer.on_land
            if result.tiles is not None and not is_settled:
                tiles = [tile for tile in result.tiles if tile in land.tiling]
                land = land.only(tiles or land.tiling.tiles[:1])
            facts[producer.name] = result.facts
            for name in _values_of(producer):
                values[name] = result.values[name]
                folders[name] = _rasters_in(values[name]) | set(result.scratch)
            live = set(self.kept).union(*(self.needs[p.name] for p in self.producers[done:]))
            before = _union(folders.values())
            values = {name: value for name, value in values.items() if name in live}
            folders = {name: folders[name] for name in values}
            work.discard(*sorted(before - _union(folders.values())))
        return Produced(land, values, facts, _union(folders.values()))


def _values_of(producer: Producer) -> list[str]:
    return list(dict.fromkeys([*producer.gives, *(layer.name for layer in producer.layers)]))


def _givers(producers: Sequence[Producer]) -> dict[str, Producer]:
    givers: dict[str, Producer] = {}
    names = [producer.name for producer in producers]
    for producer in producers:
        values = _values_of(producer)
        taken = [producer.name] if names.count(producer.name) > 1 else givers.keys() & values
        for name in taken:
            raise InputError(
                f"Two parts of this map are called {name}. Give a model another name, "
                "as in --model NAME=FILE."
            )
        givers |= dict.fromkeys(values, producer)
    return givers


def _union(sets: Collection[set[str]]) -> set[str]:
    return set().union(*sets)


def _rasters_in(value: Any) -> set[str]:
    """The rasters in scratch that `value` can read: those that it would carry to a worker."""
    found: set[str] = set()

    class Finder(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> Any:
            if isinstance(part, ScratchRaster):
                found.add(part.name)
            return 0 if isinstance(part, ScratchRaster | Workspace | np.ndarray) else None

    Finder(io.BytesIO()).dump(value)
    return found
