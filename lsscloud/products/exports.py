"""A run in the formats of desktop GIS: COGs, a GeoPackage, and their QGIS styles."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyogrio
import rasterio
import rasterio.shutil
import xxhash

from lsscloud.layers.classes import NAMES
from lsscloud.layers.protocol import Layer
from lsscloud.products import legend
from lsscloud.products.report import render
from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.rasters import Raster

_BLOCK, _CACHE_MEGABYTES = 512, 256


def write_cog(
    layer: Layer, raster: Raster, tiling: Tiling, tags: dict[str, str], path: Path
) -> None:
    """Write a cloud-optimised GeoTIFF. Its overviews average quantities, and sample codes."""
    averaged = np.isnan(layer.fill) and layer.role in (None, "score")
    grid, plain, checksums = tiling.grid, path.with_suffix(".plain"), {}
    profile = {
        "driver": "GTiff",
        "height": grid.height,
        "width": grid.width,
        "count": 1,
        "dtype": layer.dtype,
        "crs": grid.wkt,
        "transform": grid.transform,
        "nodata": layer.fill,
    }
    layout = {"tiled": True, "blockxsize": _BLOCK, "blockysize": _BLOCK, "sparse_ok": True}
    # GDAL's COG driver can only copy, so the tiles go to a plain file first.
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_MEGABYTES * 2**20, GDAL_NUM_THREADS="ALL_CPUS"):
        with rasterio.open(plain, "w", bigtiff="if_safer", **profile, **layout) as file:
            file.update_tags(**tags)
            if layer.role == "classes":
                file.write_colormap(1, dict(enumerate(map(_channels, legend.CLASS_COLOURS), 1)))
            for tile in tiling.tiles:
                cells = np.ascontiguousarray(raster.read(tile))
                checksums[tile] = xxhash.xxh3_64_intdigest(cells)
                file.write(cells, 1, window=((tile.top, tile.bottom), (tile.left, tile.right)))
        rasterio.shutil.copy(
            plain,
            path,
            driver="COG",
            compress="deflate",
            level=1,
            blocksize=_BLOCK,
            bigtiff="if_safer",
            overview_resampling="average" if averaged else "nearest",
        )
    plain.unlink()
    # On a full disk GDAL can close a file that it could not finish, and say nothing.
    with rasterio.open(path) as file:
        for tile in tiling.tiles:
            cells = file.read(1, window=((tile.top, tile.bottom), (tile.left, tile.right)))
            if xxhash.xxh3_64_intdigest(cells) != checksums[tile]:
                raise OSError(f"{path.name} does not read back as it was written")
        for level in range(len(file.overviews(1))):
            with rasterio.open(path, overview_level=level) as overview:
                for _, block in overview.block_windows(1):
                    overview.read(1, window=block)


def write_geopackage(path: Path, layers: Mapping[str, Iterable[pa.Table]], wkt: str) -> None:
    """Write layers of polygons as they stream by."""
    # pyogrio would take a "!" in the user's folder for the end of an archive's name.
    with tempfile.TemporaryDirectory() as folder:
        for name, batches in layers.items():
            tables = (table.replace_schema_metadata() for table in batches)
            first = next(tables)
            parts = (part for table in chain([first], tables) for part in table.to_batches())
            pyogrio.write_arrow(
                pa.RecordBatchReader.from_batches(first.schema, parts),
                Path(folder, path.name),
                layer=name,
                driver="GPKG",
                geometry_name="geometry",
                geometry_type="MultiPolygon",
                crs=wkt,
                # GDAL before 3.7 warns of the later version.
                dataset_options={"VERSION": "1.3"},
            )
        shutil.move(Path(folder, path.name), path)


def style_of(layer: Layer, breaks: Sequence[float] = ()) -> str | None:
    """The QGIS style of an exported raster, if it has one."""
    entries: list[tuple[float, str, int, str]]
    if layer.legend:
        entries = [(key.value, key.colour, 255, key.label) for key in layer.legend]
    elif layer.role == "score":
        # The same classes as everywhere else. QGIS gives each its upper end.
        tops = [float(np.nextafter(np.float32(limit), -1)) for limit in breaks] + [1.0]
        steps = zip(tops, legend.CLASS_COLOURS, NAMES, strict=False)
        entries = [(top, colour, 255, label.capitalize()) for top, colour, label in steps]
    elif layer.role == "classes":
        classes = enumerate(zip(legend.CLASS_COLOURS, NAMES, strict=True), 1)
        entries = [(code, colour, 255, label.capitalize()) for code, (colour, label) in classes]
    elif layer.role == "applicability":
        entries = [(0, legend.INK, 190, legend.UNFAMILIAR), (1, "#ffffff", 0, "Like it")]
    else:
        return None
    is_score = layer.role == "score"
    is_ramp = layer.role is None and np.dtype(layer.dtype).kind == "f"
    return render(
        "raster.qml",
        entries=entries,
        highest=entries[-1][0],
        ramp="DISCRETE" if is_score else "INTERPOLATED" if is_ramp else "EXACT",
        # Left clear, ground that was not assessed would look like the safest of all.
        nodata=_rgba(legend.NOT_ASSESSED_COLOUR) if is_score else None,
    )


def class_style(column: str) -> str:
    """The QGIS style that shades polygons by a column of class codes."""
    rules = [
        (f'"{column}" = {code}', _rgba(colour), name.capitalize())
        for code, (colour, name) in enumerate(zip(legend.CLASS_COLOURS, NAMES, strict=True), 1)
    ]
    return render("polygons.qml", rules=rules)


def _channels(colour: str) -> tuple[int, ...]:
    return (*bytes.fromhex(colour[1:]), 255)


def _rgba(colour: str) -> str:
    return ",".join(map(str, _channels(colour)))
