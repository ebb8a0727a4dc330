import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import spearmanr

import lsscloud
from lsscloud import InputError
from lsscloud.cli import main
from lsscloud.errors import DestinationError
from lsscloud.evaluation.study_groups import window_groups
from lsscloud.options.study import EXPERIMENTS

QUICK = {"trees": 10, "folds": 3}


@pytest.fixture(scope="module")
def rows():
    """Only the small window matters."""
    rng = np.random.default_rng(0)
    names = [
        "slope",
        "roughness_r3",
        "roughness_r9",
        "dissection_r3",
        "dissection_r9",
        "=$road_dist$",
    ]
    rows = pd.DataFrame(rng.normal(size=(900, 6)), columns=names)
    rows["rock"] = rng.choice(list("abc"), 900)
    return rows.assign(landslide=3 * rows.roughness_r3 + rng.logistic(size=900) > 2)


def test_the_command_answers_each_question_with_a_table_and_a_plot(rows, tmp_path, capsys):
    rows.to_csv(tmp_path / "samples.csv", index=False)
    out = tmp_path / "out"
    main(["study", str(tmp_path / "samples.csv"), str(out), "--trees=15", "--folds=3", "--json"])
    assert json.loads(capsys.readouterr().out) == json.loads((out / "study.json").read_text())
    tables = {name: pd.read_csv(out / f"{name}.csv", index_col=0) for name in EXPERIMENTS}
    assert all(np.std(Image.open(out / f"{name}.png")) > 0 for name in EXPERIMENTS)

    merged, groups, sizes, selection, importance, windows, correlation = tables.values()
    assert merged.auc.idxmax() == "merged"
    assert groups.auc["terrain"] > 0.85 > 0.6 > groups.auc["all but terrain"]
    assert sizes.auc.iloc[0] < sizes.auc.iloc[-1]
    assert selection.names.iloc[0] == importance.index[0] == "roughness_r3"
    assert sorted(selection["rank"]) == list(range(1, len(selection) + 1))
    assert windows.variables.tolist() == [3, 3, 5]
    assert windows.auc["radius 3"] > 0.85 > 0.6 > windows.auc["radius 9"]
    assert windows.p_against_last["radius 9"] < 0.001
    np.testing.assert_allclose(correlation, spearmanr(rows.iloc[:, :6]).statistic, atol=1e-6)
    assert "'=$road_dist$" in importance.index, "a spreadsheet must not run a name"


def test_selecting_among_noise_shows_no_skill():
    rows = pd.DataFrame(np.random.default_rng(0).random((100, 60))).add_prefix("v")
    rows["landslide"] = np.arange(100) % 2
    table = lsscloud.study(rows, experiments="variable_selection", **QUICK)["variable_selection"]
    assert table.auc.mean() < 0.57


def test_declared_groups_take_patterns(rows):
    groups = {"rough": "ROUGH*", "soil": ["rock"]}
    result = lsscloud.study(rows, groups=groups, experiments="variable-groups", **QUICK)
    assert result["variable_groups"].names["rough"] == "roughness_r3 roughness_r9"
    assert result["variable_groups"].variables["the rest"] == 4
    with pytest.raises(InputError, match="Did you mean slope"):
        lsscloud.study(rows, groups="a=slop")


def test_window_sizes_are_read_from_names():
    assert window_groups(["slp", "pm10", "sp7", "sp21", "rph7", "rph21"]) == {
        "7": ["slp", "pm10", "sp7", "rph7"],
        "21": ["slp", "pm10", "sp21", "rph21"],
    }
    assert list(window_groups(["relief_r100m", "relief_r30m"])) == ["30m", "100m"]
    assert window_groups(["x1", "x2"]) == {}


def test_a_study_replaces_only_a_study_and_only_when_asked(rows, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    lsscloud.study(rows, tmp_path, experiments="correlation")
    with pytest.raises(DestinationError, match="--overwrite"):
        lsscloud.study(rows, tmp_path)
    lsscloud.study(rows, tmp_path, experiments="importance", overwrite=True, **QUICK)
    left = {path.name for path in tmp_path.iterdir()}
    assert left == {"notes.txt", "study.json", "importance.csv", "importance.png"}
    (tmp_path / "study.json").unlink()
    with pytest.raises(DestinationError, match="not part of a study: importance"):
        lsscloud.study(rows, tmp_path, overwrite=True)


def test_terrain_alone_nearly_equals_all_variables_in_the_papers_table(data):
    table = data / "wv-maxwell-table" / "lsm_data2.csv"
    options = {"categorical": "steve,dspm,drain", "experiments": "variable_groups"}
    groups = lsscloud.study(table, **options)["variable_groups"]
    assert groups.variables.tolist() == [3, 8, 11, 32, 43]
    assert groups.auc.is_monotonic_increasing
    assert groups.auc["terrain"] >= 0.93
