"""``lsscloud map``."""

import time
from typing import Annotated, Any

from lsscloud.cli.printing import Json, Overwrite, flat, given, report
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.inventory import InventoryOptions
from lsscloud.options.mapping import MapOptions
from lsscloud.options.reading import DemOptions
from lsscloud.options.terrain import AncillaryOptions

_WORTH_SAYING = 0.001


def command(
    dem: str,
    out: str,
    /,
    *,
    mapping: Annotated[MapOptions | None, flat("Mapping")] = None,
    reading: Annotated[DemOptions | None, flat("Reading a DEM")] = None,
    layers: Annotated[AncillaryOptions | None, flat("Layers that a trained model needs")] = None,
    landslides: Annotated[InventoryOptions | None, flat("Reading the inventory")] = None,
    computing: Annotated[ComputeOptions | None, flat("Computing")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Map susceptibility: a cube, slope units and a report.

    Parameters
    ----------
    dem
        A name from `lsscloud catalogs`, a STAC URL or file, a raster, a folder or glob of tiles,
        or a Zarr store.
    out
        Folder or URL for the run.
    """
    start = time.perf_counter()
    from lsscloud.workflow.mapping import map_susceptibility

    options = given(mapping, reading, layers, landslides, computing)
    report_run(map_susceptibility(dem, out, overwrite=overwrite, **options), start, json)


def report_run(run: Any, start: float, as_json: bool) -> None:
    """Print the closing summary of a run that began at `start`."""
    from lsscloud.products.verdict import verdict_of

    summary, seconds = run.summary, time.perf_counter() - start
    height, width = summary["shape"]
    lines = [
        f"Mapped {summary['land_km2']:,.1f} km² into {summary['slope_units']:,} slope units "
        f"in {seconds:.1f} s ({width:,} × {height:,} cells of {max(summary['cell_size_m']):.3g} m, "
        f"{summary['crs']})."
    ]
    for name, scored in run.contents.maps.items():
        lines.append(
            f"  {name}: {summary['assessed_fraction'][name]:.0%} of the land assessed, "
            f"{sum(scored.area_km2[3:5]):,.1f} km² high or very high"
        )
        if (outside := summary["outside_applicability"].get(name, 0)) >= _WORTH_SAYING:
            lines[-1] += f"; {outside:.1%} is unlike its training ground and cannot be trusted"
    for name, share in summary["cautions"].items():
        if share >= _WORTH_SAYING:
            lines.append(f"  {name}: no score can be trusted on {share:.1%} of the land")
    lines += [verdict_of(run.item).headline, f"Run:    {run.url}", f"Report: {run.url}/report.html"]
    report({"run": run.url, "seconds": round(seconds, 2), **summary}, "\n".join(lines), as_json)
