"""``lsscloud export``."""

from typing import Annotated

from lsscloud.cli.printing import Json, Overwrite, flat, given, report
from lsscloud.errors import redact
from lsscloud.options.computing import ComputeOptions


def command(
    run: str,
    out: str,
    /,
    *,
    computing: Annotated[ComputeOptions | None, flat("Computing")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a run for desktop GIS: COGs, a GeoPackage of slope units, and QGIS styles.

    Parameters
    ----------
    run
        Folder or URL of a finished run.
    out
        Folder or URL for the files.
    """
    from lsscloud.workflow.exporting import export

    files = [redact(file) for file in export(run, out, overwrite=overwrite, **given(computing))]
    report({"files": files}, "\n".join(files), json)
