"""``lsscloud run``."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from lsscloud.cli.printing import Json, flat, given, report
from lsscloud.errors import LsscloudError, redact
from lsscloud.options.computing import ComputeOptions

log = logging.getLogger(__name__)

_LISTED_ITEMS = 10


def command(
    pipeline: str,
    /,
    *,
    dry_run: bool = False,
    destination: str | None = None,
    keep: int | None = None,
    overwrite: bool = False,
    logs: Literal["text", "json"] | None = None,
    computing: Annotated[ComputeOptions | None, flat("Computing")] = None,
    as_json: Json = False,
) -> None:
    """Run a pipeline file.

    Parameters
    ----------
    pipeline
        The TOML file.
    dry_run
        Only print the items, the grid, the bytes to read and write, and the memory.
    destination
        Publish here instead of where the file says.
    keep
        Remove all but this many of the newest runs.
    overwrite
        Compute a new run even if nothing changed. Earlier runs stay.
    logs
        The form of the log on standard error. Default: JSON with --json, else text.
    """
    with _logging_as(logs or ("json" if as_json else "text")):
        from lsscloud.workflow.pipeline import run_pipeline

        choices: dict[str, Any] = {"destination": destination, "keep": keep} | given(computing)
        result = run_pipeline(pipeline, dry_run=dry_run, overwrite=overwrite, **choices)
    report(result, "\n".join(map(_describe, result["areas"])), as_json)


class _JsonLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": redact(self.format(record)),
        }
        line |= {
            name: getattr(record, name) for name in ("area", "exit_code") if hasattr(record, name)
        }
        print(json.dumps(line), file=sys.stderr, flush=True)


@contextmanager
def _logging_as(form: str) -> Iterator[None]:
    """As JSON, every line is one object: passes, other libraries' warnings and failures too."""
    if form == "text":
        yield
        return
    ours = logging.getLogger("lsscloud")
    ours.handlers, logging.root.handlers = [], [_JsonLines()]
    ours.setLevel(logging.DEBUG)
    logging.captureWarnings(True)
    try:
        yield
    except Exception as error:
        is_expected = isinstance(error, LsscloudError)
        code = getattr(error, "exit_code", 1)
        log.error("%s", error, exc_info=not is_expected, extra={"exit_code": code})
        sys.exit(code)


def _describe(outcome: dict[str, Any]) -> str:
    area = f"{outcome['area']}: " if outcome["area"] else ""
    if outcome["status"] != "planned":
        said = "Published" if outcome["status"] == "published" else "Nothing changed since"
        pruned = f"\nRemoved {', '.join(outcome['pruned'])}" if outcome["pruned"] else ""
        return f"{area}{said} {outcome['run']}{pruned}"

    from rich.filesize import decimal as size

    (height, width), count = outcome["shape"], outcome["item_count"]
    worker, tiles = outcome["worker_memory_bytes"], outcome["tiles"]
    lines = [
        f"{area}Planned; nothing was computed or written.",
        f"Items:   {count:,}",
        *(f"  {item}" for item in outcome["items"][:_LISTED_ITEMS]),
        *([f"  and {count - _LISTED_ITEMS:,} more"] if count > _LISTED_ITEMS else []),
        f"Grid:    {width:,} × {height:,} cells of {max(outcome['cell_size_m']):.3g} m in "
        f"{outcome['crs']}, {tiles:,} tile{'s' * (tiles > 1)}; resampling: {outcome['resampling']}",
        *(f"Train:   {kind}" for kind in outcome["models_to_train"]),
        f"Read:    {size(outcome['bytes_to_read'])}",
        f"Write:   {size(outcome['bytes_to_write'])} before compression, "
        f"and about {size(outcome['scratch_bytes'])} of scratch",
        f"Memory:  about {size(outcome['memory_bytes'])}"
        + (f" here, and {size(worker)} for a worker with one thread" if worker else ""),
    ]
    return "\n".join(lines)
