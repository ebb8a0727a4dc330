"""``lsscloud study``."""

from typing import Annotated

from lsscloud.cli.printing import Json, Overwrite, flat, given, report
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.study import StudyOptions
from lsscloud.options.training import TableOptions


def command(
    samples: str,
    out: str,
    /,
    *,
    columns: Annotated[TableOptions | None, flat("Reading the table")] = None,
    design: Annotated[StudyOptions | None, flat("Experiments")] = None,
    computing: Annotated[ComputeOptions | None, flat("Computing")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Find which variables, windows and sample sizes matter.

    Parameters
    ----------
    samples
        A CSV, xlsx or Parquet table of landslides and absences, such as train saves.
    out
        The folder for the tables and plots.
    """
    from lsscloud.errors import redact
    from lsscloud.workflow.studying import study

    options = given(columns, design, computing)
    result = study(samples, out, overwrite=overwrite, **options)
    report(result.to_dict(), f"{result}\n\nTables and plots are in {redact(out)}", as_json)
