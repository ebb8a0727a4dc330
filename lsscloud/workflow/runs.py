"""A finished run, wherever it lies."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import xarray as xr

from lsscloud.errors import InputError
from lsscloud.layers.classes import NO_LAND
from lsscloud.publish import destination
from lsscloud.publish.contents import Contents
from lsscloud.publish.cube import damaged, open_cube
from lsscloud.publish.land import Blanked, Classes
from lsscloud.publish.layout import CUBE, FORMAT_VERSION, ITEM, UNITS
from lsscloud.publish.overview import Overview, read_overview
from lsscloud.publish.unit_table import read_batches
from lsscloud.storage.folders import Folder
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.tiling.rasters import Derived, Raster, lazy_array

if TYPE_CHECKING:
    import geopandas as gpd

    from lsscloud.products.places import Explanation


@dataclass(frozen=True, eq=False)
class Run:
    """A run folder, as `map_susceptibility` and `open_run` give it."""

    url: str
    #: The STAC item, whose ``lsscloud:`` properties say how the run was made.
    item: dict[str, Any] = field(repr=False)

    @cached_property
    def cube(self) -> xr.Dataset:
        """Scores, classes, slope units, elevation and any further layers, lazily.

        Reading a chunk that is missing or damaged raises an error that names it.
        """
        dataset, rasters = self._stored
        tiling = Tiling(self.grid, max(rasters["elevation"].chunks))
        arrays = {
            name: lazy_array(tiling, raster.read, raster.dtype, name)
            for name, raster in rasters.items()
        }
        return dataset.copy(data=arrays)

    @cached_property
    def units(self) -> "gpd.GeoDataFrame":
        """The whole slope-unit table, in memory. `unit_batches` streams it."""
        import geopandas as gpd

        table = pa.concat_tables(self.unit_batches()).drop_columns("bbox").to_pandas()
        shapes = gpd.GeoSeries.from_wkb(table["geometry"], crs=self.grid.crs)
        return gpd.GeoDataFrame(table.assign(geometry=shapes))

    @property
    def summary(self) -> dict[str, Any]:
        """The grid, the area of land, the count of units and the share that was assessed."""
        return self.item["properties"]["lsscloud:summary"]

    @property
    def class_breaks(self) -> dict[str, list[float]]:
        """For each model, the four scores that part very low from low, and so on to very high."""
        return {name: scored.breaks for name, scored in self.contents.models.items()}

    @cached_property
    def contents(self) -> Contents:
        """Its layers and scored maps, as their producers declared them."""
        return Contents.of(self.item)

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self._stored[0])

    @cached_property
    def rasters(self) -> dict[str, Any]:
        """Every layer of `contents` as a `Raster`."""
        rasters: dict[str, Any] = dict(self._stored[1])
        for scored in self.contents.maps.values():
            # Format version 1 stored no classes.
            classes = Classes(rasters[scored.scores], scored.breaks, rasters["elevation"])
            rasters.setdefault(scored.classes, classes)
        return rasters

    @property
    def land(self) -> Raster:
        """The elevation of the land that was mapped: NaN on water and in the margin."""
        blank = Derived(partial(np.equal, NO_LAND), self.rasters[self.contents.leading.classes])
        return Blanked(self.rasters["elevation"], blank)

    @cached_property
    def _stored(self) -> tuple[xr.Dataset, dict[str, Any]]:
        dataset, rasters = open_cube(f"{self.url}/{CUBE}")
        for name in self.item["properties"]["cube:variables"].keys() - rasters.keys():
            raise damaged(f"The layer {name} of {self.url}/{CUBE}")
        return dataset, rasters

    def unit_batches(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """The slope-unit table from north to south, one Arrow table for each row group."""
        return read_batches(f"{self.url}/{UNITS}", columns)

    def overview(self) -> Overview:
        return read_overview(self.grid, self.contents.layers.values(), self.rasters)

    def publish(self, url: str | os.PathLike[str], overwrite: bool = False) -> "Run":
        """Copy the run to a folder or URL, where a reader sees all of it or none."""
        destination.publish(self.url, os.fspath(url), overwrite, move=False)
        return open_run(url)

    def plot(self, model: str | None = None, ax: Any = None) -> Any:
        """Draw a model's map, by default the first, over a hillshade, and return the axes."""
        from lsscloud.products.figures import plot_run

        return plot_run(self.item, self.overview(), model, ax)

    def explain(self, at: Any, latitude: float | None = None, *, model: Any = ()) -> "Explanation":
        """The answer of `lsscloud.explain` at a longitude and latitude."""
        from lsscloud.products.places import cell_at

        cell = cell_at(at if latitude is None else (at, latitude), self.grid)
        return self.explain_cell(cell, self.open_models(model))

    def explain_cell(self, cell: tuple[int, int], models: Mapping[str, Any]) -> "Explanation":
        """The same at a row and column, with the reasons of `open_models`."""
        from lsscloud.products.places import explain_cell
        from lsscloud.products.verdict import verdict_of

        best = verdict_of(self.item).model
        return explain_cell(self.contents, self.grid, self.rasters, models, best, cell)

    def open_models(self, files: Any = ()) -> dict[str, Any]:
        """Each `Model` that made the run, or None where its file is neither given nor nearby."""
        from lsscloud.models.registry import model_of
        from lsscloud.models.trained.files import folders_near

        files = files if isinstance(files, list | tuple) else [files]
        folders = folders_near(self.url)
        models = self.contents.models.items()
        return {name: model_of(scored.facts, folders, files) for name, scored in models}

    def _repr_html_(self) -> str:
        from lsscloud.products.report import run_summary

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
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"The run at {folder.url} has format version {version}, and this release reads "
            f"up to version {FORMAT_VERSION}. Upgrade lsscloud."
        )
    return Run(folder.url, item)
