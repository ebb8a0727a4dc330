"""A map before any cell is computed: its inputs opened and checked, and its fingerprint."""

import json
import logging
from collections.abc import Collection
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import xarray as xr

from lsscloud.dem.elevation import ground
from lsscloud.dem.opening import open_ground
from lsscloud.errors import InputError
from lsscloud.hydrology.producers import hydrology
from lsscloud.hydrology.runout.producer import Runout
from lsscloud.layers.protocol import Producer
from lsscloud.layers.schedule import Schedule
from lsscloud.models.protocol import Model
from lsscloud.models.registry import open_models
from lsscloud.options.base import Options, split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.inventory import InventoryOptions
from lsscloud.options.mapping import MapOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.pipeline.fingerprint import digest, recorded
from lsscloud.publish.run_folder import READS
from lsscloud.storage.identity import Inputs
from lsscloud.terrain.declarations import declarations
from lsscloud.tiling.grid import Grid

log = logging.getLogger(__name__)

GROUPS: tuple[type[Options], ...] = (
    DemOptions,
    MapOptions,
    AncillaryOptions,
    InventoryOptions,
    ComputeOptions,
)
#: The options of `MapOptions` that are about the run, and not about one of its producers.
_OF_THE_RUN = ("model", "runout", "layers", "inventory", "title")


@dataclass(frozen=True)
class Plan:
    dem: xr.DataArray
    reading: DemOptions
    options: MapOptions
    ancillary: AncillaryOptions
    landslides: InventoryOptions
    computing: ComputeOptions
    #: Those that run, in the order in which the products show them: the leading model first.
    producers: list[Producer]
    schedule: Schedule

    @classmethod
    def of(cls, source: Any, given: dict[str, Any], spare: Collection[str] = ()) -> "Plan":
        """Check the options of `map_susceptibility`, and open its DEM and models.

        An option that nothing uses is refused, unless it is named in `spare`.
        """
        reading, options, ancillary, landslides, computing = split_options(given, *GROUPS)
        models = open_models(options, ancillary)
        runout = Runout.chosen(options, models)
        dem = _open_dem(source, reading, computing.chunk, options.water, models)
        offered = [*models, *runout, *ground(dem, options)]
        offered += [*hydrology(options), *_own_producers(options)]
        schedule = Schedule.of(offered, Grid.of(dem), READS)
        producers = [producer for producer in offered if producer.name in schedule.needs]
        plan = cls(dem, reading, options, ancillary, landslides, computing, producers, schedule)
        plan._refuse_unused(spare)
        return plan

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.dem)

    @cached_property
    def dem_provenance(self) -> dict[str, Any]:
        return json.loads(self.dem.attrs["provenance"])

    @property
    def models(self) -> list[Model]:
        return [producer for producer in self.producers if isinstance(producer, Model)]

    @property
    def title(self) -> str:
        return self.options.title or "Landslide susceptibility"

    @property
    def parameters(self) -> dict[str, Any]:
        """Every option that bears on the result, as JSON."""
        given = self.reading.given() | self.ancillary.given() | self.landslides.given()
        names = {"model": [model.name for model in self.models]}
        return recorded(dict(self.options) | given | names)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the sources' content, the parameters and the methods, and nothing else."""
        settings = [
            (type(producer).__name__, producer.name, producer.settings, repr(producer.layers))
            for producer in self.producers
        ]
        grid = astuple(self.grid)
        return digest(self.dem_provenance, grid, self.parameters, self.inputs.digest, settings)

    @cached_property
    def inputs(self) -> Inputs:
        """The user's files besides the DEM, as they were when first asked for."""
        listing = self.landslides
        files = [self.options.inventory, listing.mapped_area, listing.absences, *listing.exclude]
        files += [source for producer in self.producers for source in producer.inputs]
        return Inputs.of([[source] for source in (*files, self.reading.aoi)])

    def _refuse_unused(self, spare: Collection[str]) -> None:
        used = {*spare, *_OF_THE_RUN}.union(*(producer.obeys for producer in self.producers))
        if self.options.inventory is not None:
            used |= {"show_landslides", *InventoryOptions.model_fields}
        for name in _changed(self.options) + _changed(self.landslides):
            if name not in used:
                is_ours = name in MapOptions.model_fields and name != "show_landslides"
                raise InputError(
                    f"Nothing in this map uses --{name.replace('_', '-')}. Leave it out, or add "
                    f"{'a --model that does' if is_ours else 'an --inventory'}."
                )
        variables = [name for producer in self.producers for name in producer.ancillary]
        for layer in declarations(self.ancillary):
            prefix = f"{layer.variable}_" if layer.is_distance else ()
            if layer.role not in spare and not any(
                name == layer.variable or name.startswith(prefix) for name in variables
            ):
                raise InputError(
                    f"No model of this map was trained with the {layer.what}. Leave it out, or "
                    "give it under the name that it had in training."
                )


def _open_dem(
    source: Any, reading: DemOptions, chunk: int | None, water: Any, models: list[Model]
) -> xr.DataArray:
    """The DEM, at the cell size that a model asks for unless the user gave one."""
    dem = open_ground(source, reading, chunk, water)
    about = json.loads(dem.attrs["provenance"])
    sizes = (model.resolution(Grid.of(dem), about) for model in models)
    if reading.resolution is None and (size := next(filter(None, sizes), None)):
        log.info("Reading the DEM at %.4g m, the cell size of its trained model.", size)
        resized = DemOptions.parse(reading.given() | {"resolution": size})
        return open_ground(source, resized, chunk, water)
    return dem


def _changed(options: Options) -> list[str]:
    """The options that were given another value than their default."""
    defaults = type(options)()
    return [
        name
        for name, value in options.given().items()
        if recorded(value) != recorded(getattr(defaults, name))
    ]


def _own_producers(options: MapOptions) -> list[Producer]:
    producers: list[Any] = [layer for layer in options.layers if not isinstance(layer, str)]
    for stranger in (one for one in producers if not isinstance(one, Producer)):
        raise InputError(
            f"A {type(stranger).__name__} is not a layer. Give a name, or a lsscloud.Producer."
        )
    return producers
