"""``lsscloud terrain``."""

import time
from typing import Annotated

from cyclopts import Group, Parameter

from lsscloud.cli.printing import Json, Overwrite, flat, given, report
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.terrain import AncillaryOptions, TerrainOptions
from lsscloud.terrain.table import DEFINITIONS

_VARIABLES = Group.create_ordered(
    "Variables",
    help=", ".join(name for name, definition in DEFINITIONS.items() if not definition.windowed)
    + ".\n\nWith a radius, as in roughness_r7 (cells) or roughness_r30m, or with each of --radii: "
    + ", ".join(name for name, definition in DEFINITIONS.items() if definition.windowed)
    + ".",
)


def command(
    dem: str,
    out: str,
    /,
    *,
    terrain: Annotated[TerrainOptions | None, Parameter(name="*", group=_VARIABLES)] = None,
    layers: Annotated[AncillaryOptions | None, flat("Ancillary layers")] = None,
    reading: Annotated[DemOptions | None, flat("Reading a DEM")] = None,
    computing: Annotated[ComputeOptions | None, flat("Computing")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write terrain variables and ancillary layers to a Zarr store.

    Parameters
    ----------
    dem
        A name from `lsscloud catalogs`, a STAC URL or file, a raster, a folder or glob of tiles,
        or a Zarr store.
    out
        Folder or URL for the store, such as terrain.zarr.
    """
    start = time.perf_counter()
    from lsscloud.workflow.terrain import write_terrain

    result = write_terrain(
        dem, out, overwrite=overwrite, **given(terrain, layers, reading, computing)
    )
    seconds, (height, width), names = (
        time.perf_counter() - start,
        result["shape"],
        result["variables"],
    )
    text = (
        f"Wrote {len(names)} variable{'s' * (len(names) > 1)} in {seconds:.1f} s "
        f"({width:,} × {height:,} cells of {max(result['cell_size_m']):.3g} m).\n"
        f"Store: {result['store']}"
    )
    report(result | {"seconds": round(seconds, 2)}, text, json)
