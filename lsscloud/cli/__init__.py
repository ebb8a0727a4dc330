"""The command line: argument parsing and printing, nothing else."""

import gc
import logging
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from types import FrameType

from cyclopts import App, CycloptsError, Parameter
from pydantic import ValidationError

from lsscloud import __version__
from lsscloud.cli.printing import fail, start_logging
from lsscloud.errors import InputError, LsscloudError
from lsscloud.options.base import describe_faults
from lsscloud.tiling.memory import keep_freed_memory, share_freed_memory

log = logging.getLogger(__name__)

#: Each is the function ``command`` of the module with its name, imported only when it is chosen.
COMMANDS = {
    "demo": "Run the whole job offline, on real terrain.",
    "map": "Map susceptibility: a cube, slope units and a report.",
    "terrain": "Compute terrain variables.",
    "train": "Train a model on a landslide inventory.",
    "evaluate": "Score every model of a run against an inventory.",
    "study": "Find which variables, windows and sample sizes matter.",
    "summarize": "Give susceptibility for each parcel, road or district.",
    "explain": "Give the class, the score and the reasons at one place.",
    "view": "Show the map at full resolution in a browser.",
    "export": "Write COGs, a GeoPackage and QGIS styles.",
    "run": "Run a pipeline file.",
    "catalogs": "List the DEM collections that have a name.",
}
_INTERRUPTED, _AGAIN_S = 130, 0.02


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its code."""
    app = App(
        name="lsscloud",
        help="Landslide susceptibility maps from public elevation data.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"lsscloud.cli.{name}:command", name=name, help=summary, sort_key=order)
    start_logging()
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        invalid = error.__cause__
        fail(
            InputError(
                describe_faults(invalid, "--")
                if isinstance(invalid, ValidationError)
                else str(error)
            )
        )
    except LsscloudError as error:
        fail(error)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def script() -> None:
    """`main` as the whole life of a process."""
    # Imports make a million lasting objects. Searching them for garbage, early and at exit, would
    # take a fifth of a small run.
    gc.set_threshold(100_000, 20, 20)
    keep_freed_memory()
    share_freed_memory()
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job has none
        signal.signal(signal.SIGINT, _stop)
    try:
        main()
    finally:
        gc.freeze()


def _stop(number: int, frame: FrameType | None) -> None:
    """Unwind, so that a cluster is shut down and the lease given up. Finished tiles stay."""
    # An exception is lost in a finalizer, and in a call back from LLVM, which may then crash.
    if frame and any(
        caller.f_code.co_name == "__del__"
        or caller.f_globals.get("__name__", "").startswith(("llvmlite", "weakref"))
        for caller, _ in traceback.walk_stack(frame)
    ):
        threading.Timer(_AGAIN_S, _send, [number]).start()
        return
    signal.signal(number, signal.SIG_DFL)
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    log.warning("Stopped by SIGTERM. Run again to resume.", extra={"exit_code": 128 + number})
    sys.exit(128 + number)


def _send(number: int) -> None:
    if hasattr(signal, "pthread_kill"):  # which also wakes a thread that waits
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        signal.raise_signal(number)
