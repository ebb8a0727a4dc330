"""The public inventories that the pretrained model is fitted to, and that validate every model."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import xarray as xr
from rasterio.features import geometry_mask

import lsscloud
from benchmarks.timing import DATA
from lsscloud.inventory.landslides import read_inventory
from lsscloud.options.inventory import InventoryOptions
from lsscloud.tiling.grid import Grid, Tiling
from lsscloud.tiling.rasters import ArrayRaster


@dataclass(frozen=True)
class Region:
    """A DEM and its inventory. Each is read when it is first asked for."""

    name: str
    #: Regions of one event or one source share this, and are left out together.
    source: str
    #: How much it counts in the fit.
    weight: float

    @property
    def folder(self) -> Path:
        return DATA / self.name

    @cached_property
    def dem(self) -> xr.DataArray:
        return lsscloud.open_dem(self.folder / "dem.tif").load()

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.dem)

    @cached_property
    def elevation(self) -> ArrayRaster:
        return ArrayRaster(self.dem.values, np.nan)

    @cached_property
    def mapped(self) -> np.ndarray:
        """True on the land that was searched for landslides: all of it, unless the data say."""
        land = np.isfinite(self.dem.values)
        for name, wanted in (("study_area", True), ("mapped", True), ("lakes", False)):
            if (path := self.folder / f"{name}.gpkg").exists():
                shapes = gpd.read_file(path).to_crs(self.grid.crs).geometry
                land &= geometry_mask(shapes, self.grid.shape, self.grid.transform, invert=wanted)
        if (path := self.folder / "surveyed.tif").exists():
            import rioxarray

            surveyed = rioxarray.open_rasterio(path)[0].rio.reproject_match(self.dem)  # type: ignore
            land &= surveyed.values == 1
        return land

    @cached_property
    def landslides(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column at which each landslide on mapped land began."""
        found = read_inventory(
            self.folder / "landslides.gpkg",
            Tiling.of(self.grid),
            self.elevation,
            InventoryOptions(),
        )
        count = found.per_cell * self.mapped[found.rows, found.columns]
        return found.rows.repeat(count), found.columns.repeat(count)

    def random_cells(self, count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns of mapped land, landslides included; all of it if there is less."""
        cells = np.random.default_rng(seed).permutation(np.flatnonzero(self.mapped))[:count]
        return np.divmod(cells, self.grid.width)


#: A weight is 1 for surveyed landslides on cells of 30 m or less. It is halved for coarser cells,
#: and again for an inventory that is model-labelled, merged, patchy, or only of large slides.
REGIONS = (
    Region("ecuador-rbsf", "ecuador", 1),
    Region("colombia-arenosa", "colombia", 1),
    Region("oregon-scottsburg", "oregon", 1),
    Region("pakistan-balakot", "pakistan", 1),
    Region("newzealand-puhoi", "newzealand", 0.5),
    Region("newzealand-waitakere", "newzealand", 0.5),
    Region("china-yingxiu", "wenchuan", 0.5),
    Region("china-wenchuan", "wenchuan", 0.5),
    Region("czechia-beskydy", "czechia", 0.25),
    Region("china-hongkong", "hongkong", 0.5),
    Region("srilanka-central", "srilanka", 0.25),
    Region("chile-rio-olivares", "chile", 0.25),
    Region("swiss-vaud", "vaud", 0.5),
    Region("italy-south-tyrol", "tyrol", 0.5),
)
