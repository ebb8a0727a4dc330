import re
import shlex
from pathlib import Path

import pytest

from lsscloud.cli import main

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize(("page", "made"), [("api.md", "jacksboro"), ("output.md", "run")])
def test_the_examples_run(page, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S):
        exec(code, names) if language == "python" else main(shlex.split(code)[1:])
    assert Path(made, "item.json").exists()
