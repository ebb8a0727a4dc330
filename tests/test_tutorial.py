import re
import shlex
import shutil
from pathlib import Path

import geopandas as gpd
import matplotlib

import lsscloud
from lsscloud.cli import main

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"


def test_the_tutorial_runs_from_a_dem_to_the_report_and_a_road_summary(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    programs = {"lsscloud": main, "cp": lambda arguments: shutil.copy(*arguments)}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, {})
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line)
            programs[program](arguments)

    assert "The forest model ranks the ground better than slope alone" in capsys.readouterr().out
    assert 0 < lsscloud.open_run("run").summary["outside_applicability"]["forest"] < 0.5
    assert "Start with the pretrained model" in Path("first/report.html").read_text("utf-8")
    assert "Use the forest model" in Path("run/report.html").read_text("utf-8")
    roads = gpd.read_file("sections.gpkg")
    assert list(roads["name"].unique()) == ["Ridge Road", "Valley Road"]
    assert roads["rank"].nunique() > 0.9 * len(roads) > 50
    assert roads["forest_max"].between(0, 1).all()
    assert Path("gis/sheet.pdf").exists()
    assert Path("gis/class_forest.qml").exists()
