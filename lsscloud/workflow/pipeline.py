"""`run_pipeline`: everything that a pipeline file declares, done only if something changed."""

import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

from lsscloud.errors import ClusterError, LsscloudError, redact
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.signatures import takes
from lsscloud.pipeline.dry_run import dry_run_of
from lsscloud.pipeline.file import Pipeline, read_pipeline
from lsscloud.publish.collection import CATALOG, MODELS, Collection, require_ours, write_catalog
from lsscloud.publish.lease import Lease, holding
from lsscloud.storage.folders import Folder
from lsscloud.tiling import cluster
from lsscloud.workflow.mapping import clear_scratch, staged_run
from lsscloud.workflow.pipeline_steps import Steps

log = logging.getLogger(__name__)

_DEFAULT_GATEWAY_WORKERS = 2


@takes(ComputeOptions)
def run_pipeline(
    pipeline: str | os.PathLike[str],
    *,
    dry_run: bool = False,
    overwrite: bool = False,
    destination: str | os.PathLike[str] | None = None,
    keep: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Run a pipeline file, and publish each of its areas as a STAC collection of runs.

    Parameters
    ----------
    pipeline
        Path or URL of the TOML file.
    dry_run
        Only say what would be read and written.
    overwrite
        Compute a new run even if nothing changed. Earlier runs stay.
    destination, keep
        Override the file's own, as the options for computing override its ``[cluster]``.
    **options
        Those for computing.

    Returns
    -------
    dict
        ``destination``, and under ``areas`` the outcome for each, with its ``status``:
        ``published``, ``unchanged`` or ``planned``. If an area fails, the others are still done,
        and then its error is raised.

    Examples
    --------
    >>> from lsscloud.workflow.demo import write_catalog
    >>> folder = getfixture("tmp_path")
    >>> text = f"destination = 'maps'\\n[dem]\\nsource = '{write_catalog(folder / 'dem')}'"
    >>> _ = (folder / "nightly.toml").write_text(text)
    >>> [run_pipeline(folder / "nightly.toml")["areas"][0]["status"] for night in (1, 2)]
    ['published', 'unchanged']
    """
    overrides = {"destination": destination and Folder(destination).url, "keep": keep}
    declared = read_pipeline(pipeline, **{k: v for k, v in overrides.items() if v is not None})
    own = declared.table("cluster", "gateway", "gateway_options")
    computing, root = ComputeOptions.parse(own | options), Folder(declared.publishing.destination)
    if dry_run:
        areas = declared.areas or {"": None}
        outcomes = [_plan_area(Steps(declared, name, computing)) for name in areas]
    else:
        outcomes = _run_areas(declared, root, computing, overwrite)
    return {"destination": redact(root.url), "areas": outcomes}


def _plan_area(steps: Steps) -> dict[str, Any]:
    is_local = not (steps.computing.scheduler or "gateway" in steps.pipeline.table("cluster"))
    return {
        "area": steps.area or None,
        "status": "planned",
        "fingerprint": steps.fingerprint,
    } | dry_run_of(steps.outline if steps.untrained else steps.plan, steps.untrained, is_local)


def _run_areas(
    pipeline: Pipeline, root: Folder, options: ComputeOptions, overwrite: bool
) -> list[dict[str, Any]]:
    publishing, outcomes, failures = pipeline.publishing, [], []
    title = pipeline.table("map").get("title") or "Landslide susceptibility"
    with ExitStack() as stack:
        lease = stack.enter_context(holding(root))
        if pipeline.areas:
            require_ours(root, CATALOG, {MODELS, *pipeline.areas})
        if MODELS in root.names() and not publishing.models:
            log.warning(
                "%s/%s may hold models and sample tables of an earlier release, which show where "
                "the landslides are. Pipelines no longer use them: delete them.",
                root.url,
                MODELS,
            )

        @cache
        def start_cluster() -> None:
            """Not before there is work: a night on which nothing changed costs no cluster."""
            settings = pipeline.table("cluster")
            if "gateway" in settings and not options.scheduler:
                workers = options.workers or _DEFAULT_GATEWAY_WORKERS
                extra = settings.get("gateway_options", {})
                stack.enter_context(cluster.gateway(settings["gateway"], workers, extra))
            stack.enter_context(cluster.computing(options))

        for name in pipeline.areas or [""]:
            try:
                collection = Collection(
                    root / name if name else root, lease, name or publishing.name, title
                )
                steps = Steps(pipeline, name, options)
                outcomes.append(_run_area(steps, collection, lease, overwrite, start_cluster))
            except LsscloudError as error:
                if not name or isinstance(error, ClusterError):
                    raise
                log.error("The area %s failed: %s", name, error, extra={"area": name})
                failures.append((name, error))
            if name:
                write_catalog(lease, publishing.name, title, [name])
    if failures:
        names, first = ", ".join(name for name, _ in failures), failures[0][1]
        raise type(first)(
            f"{len(failures)} of {len(pipeline.areas)} areas failed ({names}). {first}"
        )
    return outcomes


def _run_area(
    steps: Steps,
    collection: Collection,
    lease: Lease,
    overwrite: bool,
    start_cluster: Callable[[], None],
) -> dict[str, Any]:
    fingerprint, out = steps.fingerprint, collection.folder.url
    run = None if overwrite else collection.find(fingerprint)
    is_unchanged = run is not None and run == collection.latest
    if run is None:
        start_cluster()
        steps.train(out)
        with staged_run(steps.plan, out, lease) as url:
            item = steps.add_products(Folder(url))
            steps.require_unchanged()
            run = collection.add(Folder(url), item, fingerprint)
    else:  # a kill may have come between the publishing and the clearing
        clear_scratch(steps.outline, out, lease)
    pruned = collection.point_to(run, steps.pipeline.publishing.keep)
    return {
        "area": steps.area or None,
        "status": "unchanged" if is_unchanged else "published",
        "run": redact(collection.url_of(run)),
        "fingerprint": fingerprint,
        "pruned": pruned,
        "models": [redact(model) for model in steps.model_files],
    }
