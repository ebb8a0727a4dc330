"""The command line: argument parsing and printing, nothing else."""

import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from lsscloud import __version__
from lsscloud.cli.printing import fail, start_logging
from lsscloud.errors import LsscloudError

#: Each is the function ``command`` of the module with its name.
COMMANDS = (
    "demo",
    "map",
    "terrain",
    "train",
    "evaluate",
    "study",
    "summarize",
    "export",
    "run",
    "catalogs",
)
_USAGE_ERROR, _INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its code."""
    from cyclopts import CycloptsError

    app = App(
        name="lsscloud",
        help="Landslide susceptibility maps from public elevation data.",
        version=__version__,
        default_parameter=Parameter(negative=(), show_default=True),
        result_action="return_value",
    )
    for order, name in enumerate(COMMANDS):
        app.command(f"lsscloud.cli.{name}:command", name=name, sort_key=order)
    start_logging()
    try:
        app(arguments, exit_on_error=False)
    except CycloptsError:
        sys.exit(_USAGE_ERROR)
    except LsscloudError as error:
        fail(error)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
