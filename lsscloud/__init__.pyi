# Written by scripts/write_stub.py: do not edit.
# ruff: noqa
# fmt: off

from collections.abc import Sequence
from geopandas import GeoDataFrame
from lsscloud.dem.catalogs import catalogs as catalogs
from lsscloud.errors import InputError as InputError, LsscloudError as LsscloudError
from lsscloud.layers.classes import ClassRule as ClassRule
from lsscloud.layers.protocol import Key as Key, Layer as Layer, Producer as Producer, Product as Product, Site as Site
from lsscloud.models.protocol import Model as Model
from lsscloud.models.trained.files import open_model as open_model
from lsscloud.workflow.demo import demo as demo
from lsscloud.workflow.evaluating import evaluate as evaluate
from lsscloud.workflow.exporting import export as export
from lsscloud.workflow.fitting import fit as fit
from lsscloud.workflow.routing import route_flow as route_flow
from lsscloud.workflow.runs import Run as Run, open_run as open_run
from lsscloud.workflow.studying import Study
from lsscloud.workflow.training import train as train
from os import PathLike
from typing import Any, Literal
from xarray import DataArray, Dataset

__version__: str

def map_susceptibility(
    dem: Any,
    out: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    aoi: PathLike[str] | Any = None,
    margin: float = 1000.0,
    crs: str | Any | None = None,
    resolution: float | None = None,
    z_unit: Literal['m', 'cm', 'ft', 'us-ft'] | None = None,
    source_crs: str | Any | None = None,
    nodata: float | None = None,
    asset: str | None = None,
    model: Sequence[str | PathLike[str] | Any] | PathLike[str] | Any = [],
    layers: str | PathLike[str] | Sequence[str | PathLike[str] | Any] | Any = [],
    stream_area: float | None = None,
    stream_buffer: float = 60.0,
    min_slope: float = 15.0,
    domains: str | PathLike[str] | Sequence[str | PathLike[str] | Any] | Any = ['auto'],
    weights: Literal['area', 'unit'] = 'area',
    units: str | PathLike[str] | Any = 'catchments',
    streams: str | PathLike[str] | Any | None = None,
    routing_dem: str | PathLike[str] | Any | None = None,
    inventory: str | PathLike[str] | Any | None = None,
    show_landslides: bool = False,
    title: str | None = None,
    distance_to: Sequence[str | Any] | Any = [],
    cost_distance_to: Sequence[str | Any] | Any = [],
    categories: Sequence[str | Any] | Any = [],
    continuous: Sequence[str | Any] | Any = [],
    mapped_area: str | PathLike[str] | Any | None = None,
    exclude: str | PathLike[str] | Sequence[str | PathLike[str] | Any] | Any = [],
    where: str | Sequence[str] = [],
    presence: str | None = None,
    absences: str | PathLike[str] | Any | None = None,
    absence_distance: float = 30.0,
    coordinates: str | Sequence[str] = [],
    inventory_crs: str | Any | None = None,
    inventory_layer: str | None = None,
    chunk: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    scratch: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Run:
    """Map landslide susceptibility by cell and by slope unit."""

def open_dem(
    source: Any,
    *,
    chunk: int | None = None,
    aoi: PathLike[str] | Any = None,
    margin: float = 1000.0,
    crs: str | Any | None = None,
    resolution: float | None = None,
    z_unit: Literal['m', 'cm', 'ft', 'us-ft'] | None = None,
    source_crs: str | Any | None = None,
    nodata: float | None = None,
    asset: str | None = None,
) -> DataArray:
    """Open a DEM lazily, as metres on a grid whose distances are metres."""

def run_pipeline(
    pipeline: str | PathLike[str],
    *,
    dry_run: bool = False,
    overwrite: bool = False,
    destination: str | PathLike[str] | None = None,
    keep: int | None = None,
    chunk: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    scratch: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> dict[str, Any]:
    """Run a pipeline file, and publish each of its areas as a STAC collection of runs."""

def study(
    samples: Any,
    output: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    label: str | None = None,
    positive: str | bool | int | float | None = None,
    variables: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] = [],
    coordinates: str | Sequence[str] | None = None,
    table_crs: str | Any | None = None,
    cell_size: float | None = None,
    seed: int = 0,
    folds: int = 5,
    trees: int = 100,
    forests: int = 5,
    groups: Sequence[str] | Any = [],
    experiments: str | Sequence[str] = ['merged_forests', 'variable_groups', 'sample_size', 'variable_selection', 'importance', 'window_sizes', 'correlation'],
    chunk: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    scratch: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Study:
    """Run the six experiments of Maxwell et al. (2020) on a sample table, and correlate it."""

def summarize(
    run: Any,
    features: Any,
    out: Any = None,
    *,
    overwrite: bool = False,
    buffer: float = 0.0,
    segment: float | None = None,
    weight: str | None = None,
    coordinates: str | Sequence[str] = [],
    features_crs: str | Any | None = None,
    features_layer: str | None = None,
    chunk: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    scratch: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> GeoDataFrame:
    """The scores under each of the user's features, and their rank by exposure."""

def terrain_variables(
    dem: Any,
    variables: str | Sequence[str] = 'default',
    *,
    radii: str | Sequence[str | Any] | Any | None = None,
    stream_area: float | None = None,
    distance_to: Sequence[str | Any] | Any = [],
    cost_distance_to: Sequence[str | Any] | Any = [],
    categories: Sequence[str | Any] | Any = [],
    continuous: Sequence[str | Any] | Any = [],
    aoi: PathLike[str] | Any = None,
    margin: float = 1000.0,
    crs: str | Any | None = None,
    resolution: float | None = None,
    z_unit: Literal['m', 'cm', 'ft', 'us-ft'] | None = None,
    source_crs: str | Any | None = None,
    nodata: float | None = None,
    asset: str | None = None,
    chunk: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    scratch: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Dataset:
    """Terrain variables and ancillary layers on the DEM's metric grid."""
