"""What every command prints: results on standard output, all else on standard error."""

import json
import logging
import sys
from functools import cache
from typing import Annotated, Any, NoReturn

from cyclopts import Group, Parameter

from lsscloud.errors import LsscloudError, redact
from lsscloud.options.base import Options

Json = Annotated[
    bool, Parameter(name="--json", help="Print the result as JSON.", show_default=False)
]
Overwrite = Annotated[bool, Parameter(help="Replace an earlier result.", show_default=False)]


@cache
def flat(group: str) -> Parameter:
    """Marks a group of options whose fields become ``--options`` under one help heading."""
    # A value may start with a minus sign, as western longitudes do.
    return Parameter(name="*", group=Group.create_ordered(group), allow_leading_hyphen=True)


def given(*groups: Options | None) -> dict[str, Any]:
    """The options that were typed, from every group, as keyword arguments."""
    return {name: value for group in groups if group for name, value in group.given().items()}


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up at each call, as progress bars swap the stream to print above themselves.
        print(redact(self.format(record)), file=sys.stderr)


def start_logging() -> None:
    """Show the package's notes and warnings."""
    logger = logging.getLogger("lsscloud")
    logger.handlers = [_StandardError()]
    logger.setLevel(logging.INFO)


def report(result: dict[str, Any], text: str, as_json: bool) -> None:
    """Print a command's closing summary: `text` for people, `result` for programs."""
    print(json.dumps(result, indent=2, allow_nan=False) if as_json else redact(text))


def fail(error: LsscloudError) -> NoReturn:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(error.exit_code)
