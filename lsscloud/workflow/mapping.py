"""`map_susceptibility`: the main job, from a DEM to a finished run folder."""

import atexit
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lsscloud.errors import InputError, ScratchError
from lsscloud.pipeline.plan import Plan
from lsscloud.publish import destination
from lsscloud.storage.folders import Folder, failing_to
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Tiling
from lsscloud.workflow.building import build_run
from lsscloud.workflow.runs import Run, open_run


def map_susceptibility(
    dem: Any, out: str | os.PathLike[str] | None = None, *, overwrite: bool = False, **options: Any
) -> Run:
    """Map landslide susceptibility by cell and by slope unit.

    Parameters
    ----------
    dem
        Anything that `open_dem` takes.
    out
        Folder or URL to publish to. A run that was killed resumes when called again with the same
        `out`. Without it, the run lasts until Python exits, unless it is published.
    overwrite
        Replace a finished run at `out`.
    **options
        Those of ``lsscloud map``, with underscores: ``stream_buffer=30``, ``model=[...]``.

    Returns
    -------
    Run
        With the lazy ``cube`` and the table of ``units``.

    Examples
    --------
    >>> import tempfile
    >>> from lsscloud.workflow.demo import write_catalog
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     run = map_susceptibility(write_catalog(folder), weights="unit")
    >>> sorted(run.cube)
    ['elevation', 'slope_unit', 'susceptibility_morphometric']
    >>> bool(run.units.susceptibility_morphometric.max() > 0.9)
    True
    """
    if out is None:
        plan = Plan.of(dem, options)
        parent = plan.computing.scratch or tempfile.gettempdir()
        folder = Folder(parent) / f"lsscloud-{uuid.uuid4().hex}"
        # Not when the Run is dropped: its lazy cube may outlive it, and would then read as empty.
        atexit.register(folder.remove)
        with cluster.computing(plan.computing):
            try:
                build_run(plan, folder / "work", folder / "run")
            finally:
                folder.remove("work")
        return open_run((folder / "run").url)

    out = os.fspath(out)
    with destination.claim(out, overwrite):
        plan = Plan.of(dem, options)
        with cluster.computing(plan.computing), staged_run(plan, out) as staged:
            destination.publish(staged, out, overwrite, move=True)
    return open_run(out)


@contextmanager
def staged_run(plan: Plan, out: str) -> Iterator[str]:
    """Build the run for the destination `out` in scratch, and yield its folder to be published.

    Finished tiles of the same fingerprint are reused. The scratch goes once the block ends well,
    or the input proves bad; after any other failure it stays for the next try.
    """
    parent = scratch_for(plan, out)
    name = f"{plan.fingerprint}-{Tiling.of(plan.grid, plan.computing.chunk).chunk}"
    with failing_to(f"use the scratch folder {parent.url}"):
        for stale in parent.names() - {name}:
            parent.remove(stale)
    scratch, staged = parent / name, parent / name / "run"
    try:
        try:
            build_run(plan, scratch, staged)
        except ScratchError:
            # Any pass may rest on what was lost, so all of them run again, once.
            scratch.remove()
            build_run(plan, scratch, staged)
        yield staged.url
    except (InputError, ScratchError):
        parent.remove()
        raise
    scratch.clear()
    parent.remove()


def scratch_for(plan: Plan, out: str) -> Folder:
    """The folder that holds the scratch of any run to `out`, and nothing else."""
    if (chosen := plan.computing.scratch) is None:
        return Folder(destination.default_scratch(out))
    return Folder(chosen) / f"lsscloud-{destination.scratch_name(out)}"
