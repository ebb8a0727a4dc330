"""``lsscloud export``."""

from typing import Annotated

from lsscloud.cli.printing import Json, Overwrite, flat, given, report
from lsscloud.errors import redact
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.exporting import ExportOptions


def command(
    run: str,
    out: str,
    /,
    *,
    choices: Annotated[ExportOptions | None, flat("Zones and the sheet")] = None,
    computing: Annotated[ComputeOptions | None, flat("Computing")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a run as COGs, GeoPackages of zones and slope units, QGIS styles and a map sheet.

    Parameters
    ----------
    run
        Folder or URL of a finished run.
    out
        Folder or URL for the files.
    """
    from lsscloud.workflow.exporting import export

    files = [
        redact(file) for file in export(run, out, overwrite=overwrite, **given(choices, computing))
    ]
    report({"files": files}, "\n".join(files), json)
