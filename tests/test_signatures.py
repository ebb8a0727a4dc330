import inspect
import os
import pydoc
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import pytest

import lsscloud
from lsscloud.options.base import Location, OneOrMany, Options
from lsscloud.options.signatures import takes

FUNCTIONS = [name for name in lsscloud.__all__ if name.islower()]


def test_options_appear_in_the_signature_and_the_help():
    class Reading(Options):
        margin: float = 1000.0
        """Metres around the area."""
        files: Annotated[list[Location], OneOrMany] = []  # noqa: RUF012

    @takes(Reading)
    def read(dem, **options):
        """Read a DEM."""

    parameters = inspect.signature(read).parameters
    assert list(parameters) == ["dem", "margin", "files"]
    path = str | os.PathLike[str]
    assert parameters["files"].annotation == path | Sequence[path]
    shown = pydoc.render_doc(read)
    assert "margin: float = 1000.0" in shown
    assert "Metres around the area." in shown


@pytest.mark.parametrize("name", FUNCTIONS)
def test_no_public_function_hides_its_options(name):
    parameters = inspect.signature(getattr(lsscloud, name)).parameters.values()
    assert inspect.Parameter.VAR_KEYWORD not in [parameter.kind for parameter in parameters]


def test_the_stub_for_editors_is_current():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts/write_stub.py"))
    assert script["STUB"].read_text() == script["stub"](), "Run python scripts/write_stub.py"
