"""``lsscloud demo``."""

import time
from typing import Annotated

from lsscloud.cli.map import report_run
from lsscloud.cli.printing import Json, Overwrite, flat, given
from lsscloud.options.computing import ComputeOptions


def command(
    out: str | None = None,
    /,
    *,
    computing: Annotated[ComputeOptions | None, flat("Computing")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Run the whole job offline, on real terrain in Tennessee.

    Parameters
    ----------
    out
        Folder or URL for the run. Default: `lsscloud-demo`, or the first free `lsscloud-demo-N`.
    """
    start = time.perf_counter()
    from lsscloud.workflow.demo import demo, free_name

    run = demo(out or free_name(overwrite), overwrite=overwrite, **given(computing))
    report_run(run, start, json)
