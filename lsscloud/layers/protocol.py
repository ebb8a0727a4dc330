"""What adds layers to a map: a `Producer` declares what it needs and gives, and describes itself.

The order of passes, the life of scratch, the fingerprint, the cube, the unit table, the STAC item
and every product follow from these declarations. Nothing downstream knows a producer by name.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from lsscloud.layers.classes import ClassRule
from lsscloud.tiling.grid import Grid, Window
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import ScratchRaster

#: What a layer means to the products, which read no meaning from its name.
#:
#: ``score``
#:     From 0 to 1, with NaN for not assessed. It is cut into ``class_<producer>``.
#: ``classes``
#:     That layer, which a run adds by itself.
#: ``applicability``
#:     0 where its producer's score rests on no experience, else 1.
#: ``caution``
#:     1 where no score can be trusted, such as on filled voids.
#: ``cover``
#:     1 where there is no land to assess, such as on water.
Role = Literal["score", "classes", "applicability", "caution", "cover"]


class Key(NamedTuple):
    """One entry of a legend. A colour is ``#rrggbb``."""

    value: float
    colour: str
    label: str


@dataclass(frozen=True)
class Layer:
    """One variable of a cube."""

    name: str
    long_name: str
    dtype: str = "float32"
    #: What a cell with no land holds.
    fill: float = math.nan
    units: str | None = None
    role: Role | None = None
    #: How a slope unit sums it up. Such a layer is about the land, so it is blank elsewhere.
    by_unit: Literal["max", "mean"] | None = None
    #: How a score is cut into classes.
    classes: ClassRule | None = None
    #: The colours of single values, or the stops of a ramp if the layer holds floats.
    legend: tuple[Key, ...] = ()
    #: Further attributes for the cube.
    attrs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Site:
    """What a producer works with. ``site[name]`` is a value that it declared a need for."""

    work: Workspace
    needed: Mapping[str, Any]
    #: Every value that anything in the job reads, with the widest halo of its readers.
    wanted: Mapping[str, int]

    def __getitem__(self, name: str) -> Any:
        return self.needed[name]

    def raster(self, name: str, dtype: Any = "float32", fill: float = math.nan) -> ScratchRaster:
        """A raster in scratch for the value `name`, laid out for the halos of its readers."""
        return self.work.raster(name, dtype, fill, self.wanted.get(name, 0))

    def stored(
        self,
        name: str,
        cells_of: Callable[[Window], np.ndarray],
        dtype: Any = "float32",
        fill: float = math.nan,
    ) -> ScratchRaster:
        """Such a raster, filled by one pass that calls ``cells_of(tile)``."""
        raster = self.raster(name, dtype, fill)
        self.work.each_tile(f"compute-{name}", partial(_store, raster, cells_of))
        return raster


def _store(raster: ScratchRaster, cells_of: Callable[[Window], np.ndarray], tile: Window) -> None:
    raster.write(tile, cells_of(tile))


@dataclass(frozen=True)
class Result:
    """What a producer returns."""

    #: By name. A layer's value is a `Raster`, which may be read more than once.
    values: Mapping[str, Any]
    #: What the STAC item records of the work, as JSON. It is published.
    facts: Mapping[str, Any] = field(default_factory=dict)
    #: Folders in scratch, besides those of `ScratchRaster`, that are freed with the values.
    scratch: Sequence[str] = ()
    #: The only tiles that hold land, if it has found that out. No other is mapped.
    tiles: Sequence[Window] | None = None


class Producer(ABC):
    """One step of a map. Its values may be layers of the cube, or only serve other steps."""

    #: Unique in a run. Its score's classes are the layer ``class_<name>``.
    name: str
    #: One or two sentences for the report, on what it gives and what that cannot tell.
    description = ""
    #: The names of its values, besides its `layers`.
    gives: tuple[str, ...] = ()
    #: The options of `map` that it obeys. One that no running producer obeys is refused.
    obeys: tuple[str, ...] = ()
    #: Its rasters hold their fill on nodata and on the sea, so its passes may skip tiles of those.
    on_land = False

    @property
    def label(self) -> str:
        """What people call it in the middle of a sentence."""
        return self.name.replace("_", " ")

    @property
    def layers(self) -> Sequence[Layer]:
        """What it adds to the cube. A producer with none runs only if another needs it."""
        return ()

    @property
    def inputs(self) -> Sequence[Any]:
        """The files or objects that it reads. Their content is part of the run's fingerprint."""
        return ()

    @property
    def settings(self) -> Any:
        """As JSON, all else that its values depend on, for the fingerprint."""
        return None

    @property
    def ancillary(self) -> Collection[str]:
        """The variables that it takes from the user's ancillary layers."""
        return ()

    def needs(self, grid: Grid) -> Mapping[str, int]:
        """The values that it reads, each with its halo in cells.

        It is called before any work, so it is also the place to refuse a grid.
        """
        return {"elevation": 0}

    @abstractmethod
    def produce(self, site: Site) -> Result:
        """Run its passes, under names that begin with its own.

        A run that resumes calls this again, and finished passes then return at once. So read the
        rasters of `site` only inside passes: their scratch may be gone by then.
        """
