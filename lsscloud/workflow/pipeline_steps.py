"""The steps of a pipeline for one area: training, the map, and the products that go with it."""

import json
import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lsscloud.dem.opening import open_dem
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.pipeline.file import Pipeline, Table
from lsscloud.pipeline.fingerprint import digest, recorded
from lsscloud.pipeline.plan import Plan
from lsscloud.publish.destination import default_scratch
from lsscloud.publish.layout import ITEM
from lsscloud.storage.folders import Folder, failing_to
from lsscloud.storage.identity import content_of
from lsscloud.terrain.declarations import declarations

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
    #: Where trained models wait for later runs, each under the fingerprint of its training.
    store: Folder
    computing: ComputeOptions

    @property
    def source(self) -> str:
        return self.pipeline.table("dem")["source"]

    @property
    def reading(self) -> Table:
        aoi = {"aoi": self.pipeline.areas[self.area]} if self.area else {}
        return self.pipeline.table("dem", "source") | aoi

    @cached_property
    def trainings(self) -> dict[str, Table]:
        """By the name of each model's file, the options that train it."""
        pipeline, trainings = self.pipeline, {}
        inventory, layers = pipeline.table("inventory"), pipeline.table("layers")
        files = [inventory.get(key) for key in ("source", "mapped_area", "exclude", "absences")]
        for table in pipeline.tables.get("train", []):
            kind = table.get("kind", "forest")
            options = self.reading | table | pipeline.table("inventory", "source")
            options |= {} if kind == "slope-relief" else layers
            reading = {
                key: value for key, value in options.items() if key in DemOptions.model_fields
            }
            provenance = open_dem(self.source, **reading).attrs["provenance"]
            content = content_of([files, self._layer_files])
            trainings[f"{kind}-{digest(provenance, recorded(options), content)}.model"] = options
        return trainings

    @property
    def untrained(self) -> list[str]:
        with failing_to(f"read {self.store.url}"):
            return [name for name in self.trainings if name not in self.store.names()]

    def train(self, out: str) -> None:
        from lsscloud.workflow.training import train

        for name in self.untrained:
            options = self.trainings[name] | self._computing(out)
            inventory, model = (
                self.pipeline.table("inventory")["source"],
                f"{self.store.url}/{name}",
            )
            # A kill may have left its sample table behind.
            log.info("%s", train(self.source, inventory, model, overwrite=True, **options))

    @cached_property
    def plan(self) -> Plan:
        """The map, with those of the models that are trained by now."""
        pipeline, untrained = self.pipeline, self.untrained
        options = self.reading | pipeline.table("map") | pipeline.table("layers")
        trained = [f"{self.store.url}/{name}" for name in self.trainings if name not in untrained]
        options["model"] = [*options.get("model", ["morphometric"]), *trained]
        if "evaluate" in pipeline.tables:
            options |= pipeline.table("inventory", "source")
            options["inventory"] = pipeline.table("inventory")["source"]
        return Plan.of(self.source, options | self._computing(None))

    @cached_property
    def fingerprint(self) -> str:
        """The map's own, unless products go with it."""
        products = {
            name: self.pipeline.tables[name] for name in _PRODUCTS if name in self.pipeline.tables
        }
        features = [table["features"] for table in products.get("summarize", [])]
        if not products:
            return self.plan.fingerprint
        return digest(self.plan.fingerprint, recorded(products), content_of(features))

    def add_products(self, folder: Folder) -> dict[str, Any]:
        """Write the products into a staged run, and return its item with them as assets."""
        import lsscloud

        pipeline, run, assets = self.pipeline, lsscloud.open_run(folder.url), {}
        computing = self._computing(folder.url.rpartition("/")[0])
        with failing_to(f"write to {folder.url}"):
            for name in (_EVALUATION, _TERRAIN, _SUMMARIES, _EXPORT, _STUDY):
                folder.remove(name)

        if "evaluate" in pipeline.tables:
            scores = run.item["properties"]["lsscloud:evaluation"]
            if options := pipeline.table("evaluate"):
                options |= pipeline.table("inventory", "source") | computing
                scores = lsscloud.evaluate(run, pipeline.table("inventory")["source"], **options)
            with failing_to(f"write to {folder.url}"):
                folder.write(_EVALUATION, json.dumps(scores, indent=1).encode())
            assets["evaluation"] = _EVALUATION
        if "terrain" in pipeline.tables:
            from lsscloud.workflow.terrain import write_terrain

            options = pipeline.table("terrain") | pipeline.table("layers") | computing
            write_terrain(self.plan.dem, f"{folder.url}/{_TERRAIN}", **options)
            assets["terrain"] = _TERRAIN
        for table in pipeline.tables.get("summarize", []):
            options = {k: v for k, v in table.items() if k not in ("features", "name", "format")}
            name = f"{_SUMMARIES}/{table['name']}.{table.get('format', 'parquet')}"
            lsscloud.summarize(
                run, table["features"], f"{folder.url}/{name}", **options | computing
            )
            assets[f"summary_{table['name']}"] = name
        if "export" in pipeline.tables:
            lsscloud.export(run, f"{folder.url}/{_EXPORT}", **computing)
        if "study" in pipeline.tables:
            from lsscloud.models.trained.archive import samples_location

            samples = samples_location(f"{self.store.url}/{next(iter(self.trainings))}")
            lsscloud.study(samples, f"{folder.url}/{_STUDY}", **pipeline.table("study") | computing)
        for name in (_EXPORT, _STUDY):
            assets |= {f"{name}_{file}": f"{name}/{file}" for file in (folder / name).files()}

        item = folder.read_json(ITEM) or {}
        item["assets"] |= {
            key: {"href": f"./{name}", "roles": ["data"]} for key, name in assets.items()
        }
        return item

    @property
    def _layer_files(self) -> list[str]:
        layers = declarations(AncillaryOptions.parse(self.pipeline.table("layers")))
        return sorted(layer.source for layer in layers)

    def _computing(self, out: str | None) -> Table:
        """For a step on the cluster that is open already, with scratch that its workers reach."""
        options = {
            key: value for key, value in self.computing.given().items() if key != "scheduler"
        }
        return ({"scratch": default_scratch(out)} if out else {}) | options
