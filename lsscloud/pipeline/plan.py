"""A map before any cell is computed: its inputs opened and checked, and its fingerprint."""

import json
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import xarray as xr

from lsscloud.dem.opening import open_dem
from lsscloud.errors import InputError
from lsscloud.models.morphometric.ranking import KIND, buffer_halo
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.inventory import InventoryOptions
from lsscloud.options.mapping import MapOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.pipeline.fingerprint import digest, recorded
from lsscloud.storage.identity import content_of
from lsscloud.terrain.declarations import declarations
from lsscloud.tiling.grid import Grid

if TYPE_CHECKING:
    from lsscloud.models.trained.model import TrainedModel

GROUPS = DemOptions, MapOptions, AncillaryOptions, InventoryOptions, ComputeOptions


@dataclass(frozen=True)
class Plan:
    dem: xr.DataArray
    reading: DemOptions
    options: MapOptions
    layers: AncillaryOptions
    landslides: InventoryOptions
    computing: ComputeOptions
    #: By kind, in the order given. The morphometric model has nothing trained.
    models: dict[str, "TrainedModel | None"]

    @classmethod
    def of(cls, source: Any, given: dict[str, Any]) -> "Plan":
        """Check the options of `map_susceptibility`, and open its DEM and models."""
        reading, options, layers, landslides, computing = split_options(given, *GROUPS)
        models = _open_models(options.model)
        dem = open_dem(source, chunk=computing.chunk, **reading.given())
        for model in models.values():
            if model is not None:
                model.check(Grid.of(dem), layers)
        buffer_halo(Grid.of(dem), options.stream_buffer)
        return cls(dem, reading, options, layers, landslides, computing, models)

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.dem)

    @cached_property
    def dem_provenance(self) -> dict[str, Any]:
        return json.loads(self.dem.attrs["provenance"])

    @property
    def title(self) -> str:
        return self.options.title or "Landslide susceptibility"

    @property
    def parameters(self) -> dict[str, Any]:
        """Every option that bears on the result, as JSON."""
        given = self.reading.given() | self.layers.given() | self.landslides.given()
        return recorded(dict(self.options) | given)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the sources' content, the parameters and the methods, and nothing else."""
        options, landslides = self.options, self.landslides
        files = [options.domains, options.units, options.streams, options.routing_dem]
        files += [
            options.inventory,
            landslides.mapped_area,
            landslides.exclude,
            landslides.absences,
        ]
        files += [self.reading.aoi, [layer.source for layer in declarations(self.layers)]]
        trained = [model and model.digest for model in self.models.values()]
        grid = astuple(self.grid)
        return digest(self.dem_provenance, grid, self.parameters, content_of(files), trained)


def _open_models(sources: list[Any]) -> dict[str, "TrainedModel | None"]:
    models: dict[str, TrainedModel | None] = {}
    for source in sources:
        model = None
        if not (isinstance(source, str) and source.lower() == KIND):
            from lsscloud.models.trained.files import open_model

            model = open_model(source)
        kind = KIND if model is None else model.kind
        if kind in models:
            raise InputError(
                f"Two models are of the kind {kind}, and a cube has one layer for each kind. "
                "Give each kind once, or map the other to a second folder."
            )
        models[kind] = model
    return models
