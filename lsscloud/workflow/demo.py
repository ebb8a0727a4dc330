"""The demo: the whole job, offline, on the Jacksboro fault DEM that matplotlib ships."""

import os
import tempfile
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pystac
import rasterio
from rasterio.transform import array_bounds, from_origin

from lsscloud.options.signatures import takes
from lsscloud.pipeline.plan import GROUPS
from lsscloud.products.quicklook import matplotlib_data
from lsscloud.publish.item import footprint
from lsscloud.workflow.mapping import map_susceptibility
from lsscloud.workflow.runs import Run

_FOLDER = "lsscloud-demo"
_TITLE = "Landslide susceptibility: Jacksboro fault, Tennessee"
_CREDIT = "U.S. Geological Survey, as sample data of matplotlib"
#: STAC wants a date, and the sample has none.
_NO_DATE = datetime(1970, 1, 1, tzinfo=UTC)


@takes(*GROUPS)
def demo(
    out: str | os.PathLike[str] | None = None, *, overwrite: bool = False, **options: Any
) -> Run:
    """Map 950 km² of Tennessee from a small STAC catalog, with no network.

    It takes the arguments of `map_susceptibility`, less the DEM.

    Examples
    --------
    >>> list(demo().class_breaks)
    ['pretrained', 'morphometric']
    """
    with tempfile.TemporaryDirectory(prefix="lsscloud-demo-") as folder:
        options.setdefault("title", _TITLE)
        return map_susceptibility(write_catalog(folder), out, overwrite=overwrite, **options)


def free_name(overwrite: bool) -> str:
    """The demo's default folder, numbered so that running it again replaces nothing."""
    names = chain([_FOLDER], (f"{_FOLDER}-{number}" for number in count(2)))
    return next(name for name in names if overwrite or not os.path.exists(name))


def write_catalog(folder: str | os.PathLike[str]) -> str:
    """Cut the sample DEM into four tiles in a static STAC collection, and return its path."""
    with np.load(matplotlib_data("sample_data/jacksboro_fault_dem.npz")) as sample:
        elevation, dx, dy = sample["elevation"], float(sample["dx"]), float(sample["dy"])
        # The first row is the northern one, and its edge is what the file calls ymin.
        west, north = float(sample["xmin"]), float(sample["ymin"])
    Path(folder).mkdir(parents=True, exist_ok=True)
    items = []
    for rows in np.array_split(np.arange(elevation.shape[0]), 2):
        for columns in np.array_split(np.arange(elevation.shape[1]), 2):
            transform = from_origin(west + columns[0] * dx, north - rows[0] * dy, dx, dy)
            path = Path(folder, f"jacksboro-{rows[0]}-{columns[0]}.tif").absolute()
            items.append(_write_tile(path, elevation[np.ix_(rows, columns)], transform))
    collection = pystac.Collection(
        "jacksboro",
        "The Jacksboro fault, Tennessee, at 3 arc-seconds",
        pystac.Extent.from_items(items),
        license="other",
        providers=[pystac.Provider(_CREDIT, roles=[pystac.ProviderRole.PRODUCER])],
    )
    collection.add_items(items)
    collection.normalize_hrefs(os.fspath(folder))
    collection.make_all_asset_hrefs_relative()
    collection.save(pystac.CatalogType.SELF_CONTAINED)
    return collection.self_href


def _write_tile(path: Path, elevation: np.ndarray, transform: Any) -> pystac.Item:
    height, width = elevation.shape
    layout = "GTiff", width, height, 1, "EPSG:4269", transform, elevation.dtype
    with rasterio.open(path, "w", *layout) as tile:
        tile.write(elevation, 1)
    bbox = list(map(float, array_bounds(height, width, transform)))
    item = pystac.Item(path.stem, footprint(*bbox), bbox, _NO_DATE, {})
    item.add_asset(
        "data", pystac.Asset(str(path), media_type=pystac.MediaType.GEOTIFF, roles=["data"])
    )
    return item
