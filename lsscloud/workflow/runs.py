"""A finished run, wherever it lies."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import fsspec
import pyarrow as pa
import xarray as xr

from lsscloud.errors import InputError
from lsscloud.publish import destination
from lsscloud.publish.cube import StoredRaster, open_rasters
from lsscloud.publish.layout import CUBE, FORMAT_VERSION, ITEM, UNITS
from lsscloud.publish.overview import Overview, read_overview
from lsscloud.publish.unit_table import read_batches
from lsscloud.storage.folders import Folder
from lsscloud.tiling.grid import Grid

if TYPE_CHECKING:
    import geopandas as gpd


@dataclass(frozen=True, eq=False)
class Run:
    """A run folder, as `map_susceptibility` and `open_run` give it."""

    url: str
    #: The STAC item, whose ``lsscloud:`` properties say how the run was made.
    item: dict[str, Any] = field(repr=False)

    @cached_property
    def cube(self) -> xr.Dataset:
        """Susceptibility, slope units, elevation and any further layers, lazily."""
        return xr.open_zarr(f"{self.url}/{CUBE}")

    @cached_property
    def units(self) -> "gpd.GeoDataFrame":
        """The whole slope-unit table, in memory. `unit_batches` streams it."""
        import geopandas as gpd

        with fsspec.open(f"{self.url}/{UNITS}") as file:
            return gpd.read_parquet(file)

    @property
    def summary(self) -> dict[str, Any]:
        """The grid, the area of land, the count of units and the share that was assessed."""
        return self.item["properties"]["lsscloud:summary"]

    @property
    def class_breaks(self) -> dict[str, list[float]]:
        """For each model, the four scores that part very low from low, and so on to very high."""
        classes = self.item["properties"]["lsscloud:classes"]
        return {kind: table["breaks"] for kind, table in classes.items()}

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.cube)

    @cached_property
    def rasters(self) -> dict[str, StoredRaster]:
        return open_rasters(f"{self.url}/{CUBE}")

    def unit_batches(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """The slope-unit table from north to south, one Arrow table for each row group."""
        return read_batches(f"{self.url}/{UNITS}", columns)

    def overview(self) -> Overview:
        return read_overview(self.grid, self.rasters)

    def publish(self, url: str | os.PathLike[str], overwrite: bool = False) -> "Run":
        """Copy the run to a folder or URL, where a reader sees all of it or none."""
        destination.publish(self.url, os.fspath(url), overwrite, move=False)
        return open_run(url)

    def plot(self, model: str | None = None, ax: Any = None) -> Any:
        """Draw a model's map, by default the first, over a hillshade, and return the axes."""
        from lsscloud.products.notebook import plot_run

        return plot_run(self.item, self.overview(), model, ax)

    def _repr_html_(self) -> str:
        from lsscloud.products.notebook import run_summary

        return run_summary(self.item, self.url)


def open_run(url: "str | os.PathLike[str] | Run") -> Run:
    """Open a run folder, or the latest run of a published collection.

    Examples
    --------
    >>> import lsscloud
    >>> folder = getfixture("tmp_path") / "jacksboro"
    >>> _ = lsscloud.demo(folder)
    >>> open_run(folder).summary["crs"]
    'EPSG:32616'
    """
    if isinstance(url, Run):
        return url
    folder = Folder(destination.locate_run(os.fspath(url)))
    item = folder.read_json(ITEM) or {}
    version = item["properties"].get("lsscloud:format_version")
    if version != FORMAT_VERSION:
        raise InputError(
            f"The run at {folder.url} has format version {version}, and this release reads "
            f"version {FORMAT_VERSION}. Upgrade lsscloud."
        )
    return Run(folder.url, item)
