"""The steps of a pipeline for one area: training, the map, and the products that go with it."""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import xarray as xr

from lsscloud.dem.opening import open_ground, require_unchanged
from lsscloud.models.registry import DEFAULT
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.inventory import InventoryOptions
from lsscloud.options.paths import path_options
from lsscloud.options.reading import DemOptions
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.options.training import TrainOptions
from lsscloud.pipeline.file import Pipeline, Table, learner
from lsscloud.pipeline.fingerprint import digest, recorded
from lsscloud.pipeline.plan import GROUPS, Plan
from lsscloud.products.exposure import most_exposed
from lsscloud.products.report import with_most_exposed
from lsscloud.publish.destination import default_scratch
from lsscloud.publish.item import record_sizes
from lsscloud.publish.layout import ITEM, REPORT
from lsscloud.storage.folders import Folder, private_folder
from lsscloud.storage.identity import Inputs
from lsscloud.terrain.declarations import declarations
from lsscloud.tiling.cluster import shares_memory

log = logging.getLogger(__name__)

_PRODUCTS = ("evaluate", "terrain", "summarize", "export", "study")
_EVALUATION, _TERRAIN, _SUMMARIES, _EXPORT, _STUDY = (
    "evaluation.json",
    "terrain.zarr",
    "summaries",
    "export",
    "study",
)


@dataclass(frozen=True)
class Steps:
    pipeline: Pipeline
    area: str
    computing: ComputeOptions

    @cached_property
    def store(self) -> Folder:
        """Where trained models wait for later runs, each under the fingerprint of its training."""
        chosen = self.pipeline.publishing.models
        return Folder(chosen) if chosen else private_folder("models")

    @property
    def source(self) -> str:
        return self.pipeline.table("dem")["source"]

    @property
    def reading(self) -> Table:
        aoi = {"aoi": self.pipeline.areas[self.area]} if self.area else {}
        return self.pipeline.table("dem", "source") | aoi

    @cached_property
    def trainings(self) -> dict[str, tuple[xr.DataArray, Table]]:
        """By the name of each model's file, the DEM as it was and the options that train it."""
        pipeline, trainings = self.pipeline, {}
        layers = pipeline.table("layers")
        for table in self._training_tables:
            kind = learner(table)
            options = self.reading | table | pipeline.table("inventory", "source")
            options |= layers if kind.takes_any_variable else {}
            reading = {
                key: value for key, value in options.items() if key in DemOptions.model_fields
            }
            dem = open_ground(self.source, DemOptions.parse(reading), None, options.get("water"))
            content = self._landslides.digest, self._layers.digest
            name = f"{kind.kind}-{digest(dem.provenance, recorded(options), content)}.model"
            trainings[name] = dem, options
        return trainings

    @property
    def model_files(self) -> list[str]:
        return [f"{self.store.url}/{name}" for name in self.trainings]

    @property
    def untrained(self) -> list[str]:
        return [name for name in self.trainings if name not in self.store.names()]

    def train(self, out: str) -> None:
        for name in self.untrained:
            from lsscloud.workflow.training import train

            # Its scratch holds the samples, so it enters the destination only for a cluster's sake.
            scratch = self._computing(None if shares_memory() else out)
            dem, options = self.trainings[name]
            inventory = self.pipeline.table("inventory")["source"]
            model = train(self.source, inventory, **options | scratch)
            require_unchanged(dem)
            self.require_unchanged()
            # A kill may have left its sample table behind.
            model.save(f"{self.store.url}/{name}", overwrite=True)
            log.info("%s", model)

    @cached_property
    def outline(self) -> Plan:
        """The map without the models that the pipeline trains, whose files may be gone."""
        if not self.trainings:
            return self.plan
        names = [name.rpartition("-")[0] for name in self.trainings]
        table = {key: v for key, v in self.pipeline.table("map").items() if v not in names}
        return self._plan(table, spare=table)

    @cached_property
    def plan(self) -> Plan:
        """The trained models lead, unless [map] lists models. An empty list leaves them alone."""
        table, trained = self.pipeline.table("map"), self.model_files
        models = [*table["model"], *trained] if "model" in table else [*trained, *DEFAULT]
        return self._plan(table | {"model": models})

    @cached_property
    def fingerprint(self) -> str:
        """The map's own, unless training or products go with it."""
        tables = self.pipeline.tables
        products = {name: tables[name] for name in _PRODUCTS if name in tables}
        if not (products or self.trainings):
            return self.outline.fingerprint
        content = [inputs.digest for inputs in (self._others, self._layers)]
        asked = recorded([products, self.pipeline.table("map"), self.pipeline.table("layers")])
        return digest(self.outline.fingerprint, list(self.trainings), asked, content)

    def require_unchanged(self) -> None:
        """Raise `SourceChanged` unless every input is as it was for the fingerprint."""
        for inputs in (self.outline.inputs, self._landslides, self._layers, self._others):
            inputs.require_unchanged()
        require_unchanged(self.outline.dem)

    def add_products(self, folder: Folder) -> dict[str, Any]:
        """Write the products into a staged run, and return its item with them as assets."""
        import lsscloud

        pipeline, run, assets = self.pipeline, lsscloud.open_run(folder.url), {}
        computing = self._computing(folder.url.rpartition("/")[0])
        for name in (_EVALUATION, _TERRAIN, _SUMMARIES, _EXPORT, _STUDY):
            folder.remove(name)

        if "evaluate" in pipeline.tables:
            scores = run.item["properties"]["lsscloud:evaluation"]
            if options := pipeline.table("evaluate"):
                options |= pipeline.table("inventory", "source") | computing
                scores = lsscloud.evaluate(run, pipeline.table("inventory")["source"], **options)
            folder.write(_EVALUATION, json.dumps(scores, indent=1).encode())
            assets["evaluation"] = _EVALUATION
        if "terrain" in pipeline.tables:
            from lsscloud.workflow.terrain import write_terrain

            options = pipeline.table("terrain") | pipeline.table("layers") | computing
            write_terrain(self.plan.dem, f"{folder.url}/{_TERRAIN}", **options)
            assets["terrain"] = _TERRAIN
        exposed = {}
        for table in pipeline.tables.get("summarize", []):
            options = {k: v for k, v in table.items() if k not in ("features", "name", "format")}
            name = f"{_SUMMARIES}/{table['name']}.{table.get('format', 'parquet')}"
            summary = lsscloud.summarize(
                run, table["features"], f"{folder.url}/{name}", **options | computing
            )
            assets[f"summary_{table['name']}"] = name
            exposed[table["name"]] = {
                "count": len(summary),
                "without_rank": int(summary["rank"].isna().sum()),
                "ranked_by": summary.attrs["ranked_by"],
                "features": most_exposed(summary),
            }
        if "export" in pipeline.tables:
            lsscloud.export(run, f"{folder.url}/{_EXPORT}", **pipeline.table("export") | computing)
        if "study" in pipeline.tables:
            from lsscloud.models.trained.archive import samples_location

            samples = samples_location(self.model_files[0])
            lsscloud.study(samples, f"{folder.url}/{_STUDY}", **pipeline.table("study") | computing)
        for name in (_EXPORT, _STUDY):
            assets |= {f"{name}_{file}": f"{name}/{file}" for file in (folder / name).files()}

        item = folder.read_json(ITEM) or {}
        item["assets"] |= {
            key: {"href": f"./{name}", "roles": ["data"]} for key, name in assets.items()
        }
        if exposed:
            item["properties"]["lsscloud:most_exposed"] = exposed
            page = (folder.read(REPORT) or b"").decode()
            folder.write(REPORT, with_most_exposed(page, item).encode())
            record_sizes(item, folder)
        return item

    def _plan(self, table: Table, spare: Iterable[str] = ()) -> Plan:
        pipeline = self.pipeline
        options = self.reading | table | pipeline.table("layers")
        if "evaluate" in pipeline.tables:
            options |= pipeline.table("inventory", "source")
            options["inventory"] = pipeline.table("inventory")["source"]
        spare = [*spare, *AncillaryOptions.model_fields]
        return Plan.of(self.source, options | self._computing(None), spare)

    @property
    def _training_tables(self) -> list[Table]:
        """Each [[train]], with what it shares with the map unless it says otherwise."""
        shared = {
            k: v for k, v in self.pipeline.table("map").items() if k in TrainOptions.model_fields
        }
        return [shared | table for table in self.pipeline.tables.get("train", [])]

    @cached_property
    def _landslides(self) -> Inputs:
        """The inventory, and the other files that say which ground trains a model."""
        inventory = self.pipeline.table("inventory")
        files = [inventory.get(key) for key in ("source", *path_options(InventoryOptions))]
        more = [t.get(key) for t in self._training_tables for key in path_options(TrainOptions)]
        return Inputs.of([[file] for file in files + more])

    @cached_property
    def _layers(self) -> Inputs:
        layers = declarations(AncillaryOptions.parse(self.pipeline.table("layers")))
        return Inputs.of([[layer.source] for layer in layers])

    @cached_property
    def _others(self) -> Inputs:
        """Features, overlays, and files of [map] that only a trained model may read."""
        tables, table = (
            self.pipeline.tables.get("summarize", []),
            self.pipeline.table("map", "model"),
        )
        files = [table.get(key) for group in GROUPS for key in path_options(group)]
        files += self.pipeline.table("export").get("overlay", [])
        return Inputs.of([*files, *([table["features"]] for table in tables)])

    def _computing(self, out: str | None) -> Table:
        """For a step on the cluster that is open already, with scratch that its workers reach."""
        options = {
            key: value for key, value in self.computing.given().items() if key != "scheduler"
        }
        return ({"scratch": default_scratch(out)} if out else {}) | options
