"""Landslide susceptibility maps from public elevation data."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Imported on first use, so that the command line starts without the scientific stack.
_HOMES = {
    "ClassRule": "layers.classes",
    "InputError": "errors",
    "Key": "layers.protocol",
    "Layer": "layers.protocol",
    "LsscloudError": "errors",
    "Model": "models.protocol",
    "Producer": "layers.protocol",
    "Result": "layers.protocol",
    "Run": "workflow.runs",
    "Site": "layers.protocol",
    "catalogs": "dem.catalogs",
    "demo": "workflow.demo",
    "evaluate": "workflow.evaluating",
    "explain": "workflow.explaining",
    "export": "workflow.exporting",
    "fit": "workflow.fitting",
    "map_susceptibility": "workflow.mapping",
    "open_dem": "dem.opening",
    "open_model": "models.trained.files",
    "open_run": "workflow.runs",
    "route_flow": "workflow.routing",
    "run_pipeline": "workflow.pipeline",
    "study": "workflow.studying",
    "summarize": "workflow.summarizing",
    "terrain_variables": "workflow.terrain",
    "train": "workflow.training",
    "view": "workflow.viewing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lsscloud' has no attribute {name!r}")
    return getattr(import_module(f"lsscloud.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
