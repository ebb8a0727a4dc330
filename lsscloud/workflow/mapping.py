"""`map_susceptibility`: the main job, from a DEM to a finished run folder."""

import atexit
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lsscloud.errors import InputError, LsscloudError, ScratchError, SourceChanged, SourceError
from lsscloud.options.signatures import takes
from lsscloud.pipeline.plan import GROUPS, Plan
from lsscloud.publish import destination
from lsscloud.publish.lease import Lease
from lsscloud.storage.folders import Folder, failing_to
from lsscloud.tiling import cluster
from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.scratch import HOLDER
from lsscloud.workflow.building import build_run
from lsscloud.workflow.runs import Run, open_run

#: The scratch of a map, by fingerprint and chunk, or that of one call.
_SCRATCH_NAME = re.compile(r"[0-9a-f]{16}-\d+|lsscloud-[0-9a-f]{32}")


@takes(*GROUPS)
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
    ...     run = map_susceptibility(write_catalog(folder), model="morphometric")
    >>> run.cube.susceptibility_morphometric.dims
    ('y', 'x')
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
    with destination.claim(out, overwrite) as lease:
        plan = Plan.of(dem, options)
        with cluster.computing(plan.computing), staged_run(plan, out, lease) as staged:
            destination.place(Folder(staged), lease, move=True)
    return open_run(out)


@contextmanager
def staged_run(plan: Plan, out: str, lease: Lease) -> Iterator[str]:
    """Build the run for the destination `out` in scratch, and yield its folder to be published.

    Finished tiles of the same fingerprint are reused. The scratch goes once the block ends well,
    or the input proves bad or changes; after any other failure it stays for the next try.
    """
    name = f"{plan.fingerprint}-{Tiling.of(plan.grid, plan.computing.chunk).chunk}"
    scratch = _scratch_for(plan, out) / name

    def build(resume: str | None) -> None:
        clear_scratch(plan, out, lease, resume)
        lease.confirm()
        scratch.write(HOLDER, lease.id.encode())
        try:
            build_run(plan, scratch, scratch / "run")
        except SourceError:
            plan.inputs.require_unchanged()  # a file that is being replaced may fail to read
            raise

    try:
        try:
            build(resume=name)
        except ScratchError:
            # Any pass may rest on what was lost, so all of them run again, once.
            build(resume=None)
        yield (scratch / "run").url
    except (InputError, ScratchError, SourceChanged):
        clear_scratch(plan, out, lease)
        raise
    except Exception as error:
        # What a library raises in an outage, or once another run has taken over, says neither.
        if not isinstance(error, LsscloudError):
            lease.confirm()
            scratch.names()
        raise
    clear_scratch(plan, out, lease)


def clear_scratch(plan: Plan, out: str, lease: Lease, but: str | None = None) -> None:
    """Remove the scratch of runs to `out`, as long as no other run has taken their lease."""
    parent = _scratch_for(plan, out)
    with failing_to(f"clear the scratch folder {parent.url}"):
        for name in filter(_SCRATCH_NAME.fullmatch, parent.names() - {but}):
            lease.confirm()
            parent.remove(name)
    parent.remove_if_empty()


def _scratch_for(plan: Plan, out: str) -> Folder:
    if (chosen := plan.computing.scratch) is None:
        return Folder(destination.default_scratch(out))
    return Folder(chosen) / f"lsscloud-{destination.scratch_name(out)}"
