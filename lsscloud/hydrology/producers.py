"""The hydrology of a map: its flow, streams, slope units and domains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from lsscloud.hydrology.domains import WHOLE_AREA, nested_basins
from lsscloud.hydrology.half_basins import half_basins
from lsscloud.hydrology.links import trace_links
from lsscloud.hydrology.routing import FLOW_LAYERS, route
from lsscloud.hydrology.units import catchments
from lsscloud.kernels.directions import NO_LAND
from lsscloud.layers.protocol import Layer, Producer, Result, Site
from lsscloud.options.mapping import MapOptions
from lsscloud.options.paths import as_word
from lsscloud.tiling.grid import Grid
from lsscloud.tiling.rasters import Raster

SLOPE_UNIT = Layer("slope_unit", "slope unit; 0 where there is no land", "int32", 0)


def hydrology(options: MapOptions) -> list[Producer]:
    """Everything that a map may need of its hydrology."""
    kinds = Routing, FilledRouting, Streams, StreamLinks, Units, Domains
    return [kind(options) for kind in kinds]


def _mapped() -> Any:
    """The readers of the user's own hydrography, which bring geopandas and are slow to load."""
    return import_module("lsscloud.hydrology.mapped")


def _flow_layer(name: str, dtype: str, fill: float = np.nan) -> Layer:
    attrs = dict(FLOW_LAYERS[name])
    return Layer(name, attrs.pop("long_name"), dtype, fill, attrs.pop("units", None), attrs=attrs)


_ROUTED = (
    Layer("slope", "slope", units="degree"),
    _flow_layer("upslope_slope", "float32"),
    _flow_layer("filled", "float32"),
    _flow_layer("flow_direction", "uint8", NO_LAND),
    _flow_layer("drainage_area", "float64"),
)


@dataclass(frozen=True)
class Routing(Producer):
    """Gives the `Flow` as ``flow``, and as ``drainage`` to those who ignore gentle ground.

    Where only ``drainage`` is read, an upslope slope up to `min_slope` is stored as 0, which
    packs small.
    """

    options: MapOptions
    name = "routing"
    on_land = True
    gives = ("flow", "drainage")
    obeys = ("routing_dem", "stream_area")

    @property
    def layers(self) -> Sequence[Layer]:
        return [layer for layer in _ROUTED if layer.name in self.options.layers]

    @property
    def inputs(self) -> Sequence[Any]:
        return [] if self.options.routing_dem is None else [self.options.routing_dem]

    def needs(self, grid: Grid) -> Mapping[str, int]:
        return {"elevation": 1, "waters": 0}

    def produce(self, site: Site) -> Result:
        flow = route(
            site.work,
            site["elevation"],
            water=site["waters"].kinds,
            surface=self._surface(site),
            stream_area_m2=self.options.stream_area,
            keep_filled="filled" in site.wanted,
            stream_halo=site.wanted.get("stream", 0),
            least_slope=0 if {"flow", "upslope_slope"} & {*site.wanted} else self.options.min_slope,
        )
        rasters = {name: raster for name, (raster, _) in flow.layers().items()}
        return Result({"flow": flow, "drainage": flow, "slope": flow.slope, **rasters})

    def _surface(self, site: Site) -> Raster | None:
        if not self.inputs:
            return None
        return _mapped().conditioned_surface(site.work, site["elevation"], *self.inputs, self.name)


@dataclass(frozen=True)
class FilledRouting(Routing):
    """Gives ``filled_flow``, which knows neither water nor the real surface of depressions.

    Models of format version 1 were trained on it.
    """

    name = "filled_routing"
    gives = ("filled_flow",)  # type: ignore[assignment]
    layers = ()
    on_land = False  # it routes over the sea too

    def needs(self, grid: Grid) -> Mapping[str, int]:
        return {"elevation": 1}

    def produce(self, site: Site) -> Result:
        flow = route(
            site.work,
            site["elevation"],
            surface=self._surface(site),
            on_filled=True,
            stream_area_m2=self.options.stream_area,
            keep_filled=False,
        )
        return Result({"filled_flow": flow})


@dataclass(frozen=True)
class Streams(Producer):
    """The user's streams, or else those from drainage area."""

    options: MapOptions
    name = "streams"
    gives = ("stream",)
    obeys = ("streams",)

    @property
    def layers(self) -> Sequence[Layer]:
        stream = Layer("stream", "1 on a stream cell", "uint8", 0)
        return [stream] if "stream" in self.options.layers else []

    @property
    def inputs(self) -> Sequence[Any]:
        return [] if self.options.streams is None else [self.options.streams]

    def needs(self, grid: Grid) -> Mapping[str, int]:
        return {} if self.inputs else {"drainage": 0}

    def produce(self, site: Site) -> Result:
        if not self.inputs:
            return Result({"stream": site["drainage"].stream})
        streams = _mapped().read_streams(
            site.work.whole, self.options.streams, site.wanted["stream"]
        )
        return Result({"stream": streams})


@dataclass(frozen=True)
class StreamLinks(Producer):
    """The network of links, from which catchments and basins are cut."""

    options: MapOptions
    name = "stream_links"
    on_land = True
    gives = ("links",)

    def needs(self, grid: Grid) -> Mapping[str, int]:
        return {"drainage": 0}

    def produce(self, site: Site) -> Result:
        links = trace_links(site.work, site["drainage"], site["drainage"].stream_cells)
        return Result({"links": links}, scratch=[links.patches.name])


@dataclass(frozen=True)
class Units(Producer):
    """Slope units, and as ``unit_ids`` the ids that occur, ascending."""

    options: MapOptions
    name = "slope_units"
    on_land = True
    layers = (SLOPE_UNIT,)
    gives = ("unit_ids",)
    obeys = ("units",)

    @property
    def inputs(self) -> Sequence[Any]:
        is_derived = as_word(self.options.units) in ("catchments", "half-basins")
        return [] if is_derived else [self.options.units]

    def needs(self, grid: Grid) -> Mapping[str, int]:
        if self.inputs:
            return {"waters": 0}
        by_links = as_word(self.options.units) == "catchments"
        return {"drainage": 0} | ({"links": 0} if by_links else {})

    def produce(self, site: Site) -> Result:
        if self.inputs:
            units = _mapped().read_units(site.work, site["waters"].land, self.options.units)
        elif "links" in site.needed:
            units = catchments(site.work, site["drainage"], site["links"])
        else:
            units = half_basins(site.work, site["drainage"])
        return Result({"slope_unit": units.raster, "unit_ids": units.ids})


@dataclass(frozen=True)
class Domains(Producer):
    """The `Zoning` of each set of areas within which hillslopes are ranked."""

    options: MapOptions
    name = "domains"
    on_land = True
    gives = ("zonings",)
    obeys = ("domains",)

    @property
    def inputs(self) -> Sequence[Any]:
        first, *others = self.options.domains
        return self.options.domains if others or as_word(first) not in ("auto", "none") else []

    def needs(self, grid: Grid) -> Mapping[str, int]:
        by_basins = not self.inputs and as_word(self.options.domains[0]) == "auto"
        return {"links": 0} if by_basins else {}

    def produce(self, site: Site) -> Result:
        if self.inputs:
            return Result({"zonings": _mapped().read_domains(site.work, self.options.domains)})
        by_basins = "links" in site.needed
        zonings = nested_basins(site.work, site["links"]) if by_basins else [WHOLE_AREA]
        return Result({"zonings": zonings})
