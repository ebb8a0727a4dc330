import json

import geopandas as gpd
import numpy as np
import pytest
import shapely
from sklearn.metrics import roc_auc_score

import lsscloud
from lsscloud.cli import main
from lsscloud.evaluation.metrics import Tally
from tests.evaluation.test_metrics import delong
from tests.runs import DEM, GRID, MAPPED, landslides, made_up_run, points


def evaluate(chosen=slice(None), **options):
    inventory = points(*landslides()[:, chosen])
    return lsscloud.evaluate(made_up_run(), inventory, mapped_area=MAPPED, **options)


@pytest.fixture(scope="module")
def result():
    return evaluate()


@pytest.fixture(scope="module")
def cells():
    """Every mapped cell, the slow way."""
    cube = made_up_run().cube.assign(order=(("y", "x"), np.full(GRID.shape, -1))).load()
    cube["order"].values[*landslides()] = range(160)
    table = cube.isel(x=slice(130)).to_dataframe().query("slope_unit > 0")
    table.columns = table.columns.str.removeprefix("susceptibility_")
    return table.assign(failed=table["order"] >= 0, trained=table["order"].between(0, 59))


@pytest.mark.parametrize("kind", ["morphometric", "forest", "slope"])
def test_cell_scores_are_those_of_the_whole_array(result, cells, kind):
    rows = cells[~cells.trained] if kind == "forest" else cells
    found, scores = result["models"][kind]["cells"], rows[kind].fillna(0)
    assert found["landslides"] == rows.failed.sum()
    assert found["auc"] == pytest.approx(roc_auc_score(rows.failed, scores), abs=1e-12)
    assessed = rows.dropna(subset=kind)
    assert found["auc_assessed"] == pytest.approx(roc_auc_score(assessed.failed, assessed[kind]))
    if kind == "slope":
        scores = scores.rank(pct=True)
    tally = Tally.of(scores, rows.failed)
    plain = {"emd": tally.emd} | tally.at_threshold()
    for name in ("emd", "recall", "specificity"):
        assert found[name] == pytest.approx(plain[name], abs=2e-3 if kind == "slope" else 1e-12)
    balanced = (scores - rows.failed).pow(2).groupby(rows.failed).mean().mean()
    assert found["brier"] == pytest.approx(balanced, abs=2e-4)
    assert found["auc_low"] < found["auc"] < found["auc_high"]


def test_delong_on_cells_is_that_of_the_whole_array(result, cells):
    rows = cells[~cells.trained].fillna(0)
    expected = delong(rows.failed, rows.morphometric, rows.forest)
    found = result["comparisons"][0]
    assert (found["on"], found["second"], found["landslides"]) == ("cells", "forest", 100)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_units_are_weighted_by_area_and_count_their_landslides(result, cells):
    units = made_up_run().units.set_index("slope_unit").fillna(0)
    for kind, column in (("morphometric", "susceptibility_morphometric"), ("slope", "mean_slope")):
        painted = cells.slope_unit.map(units[column])
        assert result["models"][kind]["units"]["auc"] == pytest.approx(
            roc_auc_score(cells.failed, painted)
        )
    has_landslide = cells.groupby("slope_unit").failed.any()
    errors = units.susceptibility_morphometric[has_landslide.index] - has_landslide
    assert result["models"]["morphometric"]["units"]["brier"] == pytest.approx(errors.pow(2).mean())


def test_units_that_hold_a_training_landslide_are_left_out(result, cells):
    clean = cells[~cells.slope_unit.isin(cells.slope_unit[cells.trained])]
    assert result["models"]["forest"]["units"]["landslides"] == clean.failed.sum() < 100


def test_landslides_on_unassessed_cells_are_counted(result, cells):
    missed = (cells.failed & cells.morphometric.isna()).sum()
    assert result["models"]["morphometric"]["landslides_not_assessed"] == missed > 0
    assert f"cells of {missed} landslides" in str(result)


def test_a_model_is_never_scored_on_its_training_landslides():
    shifted = points(*landslides()[:, :60]).translate(9, 0).to_crs(4326)
    result = lsscloud.evaluate(made_up_run(), shifted)
    entry = result["models"]["forest"]
    assert (entry["cells"], entry["units"], entry["classes"]["landslides"]) == (None, None, None)
    assert list(result.table().index) == ["morphometric", "slope"]
    assert all("forest" not in (test["first"], test["second"]) for test in result["comparisons"])
    assert "trained on all these landslides" in str(result)
    assert f"cross-validation its AUC was {entry['cross_validation']['auc']:.3f}" in str(result)


def test_classes_hold_their_shares_of_landslides_and_their_areas(result, cells):
    run = made_up_run()
    for kind in run.contents.models:
        table = run.item["properties"]["lsscloud:classes"][kind]
        scores = run.cube[f"susceptibility_{kind}"].values[~np.isnan(DEM.values)]
        classes = np.where(np.isnan(scores), 5, np.digitize(scores, np.float32(table["breaks"])))
        assert table["area_km2"] == pytest.approx(np.bincount(classes, minlength=6) * 120e-6)
        mapped = np.digitize(cells[kind], np.float32(table["breaks"])) + cells[kind].isna()
        found = result["models"][kind]["classes"]["area_km2"]
        assert found == pytest.approx(np.bincount(mapped, minlength=6) * 120e-6)
    counts = np.array(result["models"]["morphometric"]["classes"]["landslides"][:5])
    assert counts[2:].sum() / counts.sum() == pytest.approx(0.9, abs=0.02)
    # Much of the map is far steeper than the forest's training ground, yet it is not all red.
    area_km2 = run.contents.maps["forest"].area_km2
    assert sum(area_km2[3:5]) <= 0.2 * sum(area_km2)


def test_the_result_ignores_tiling_and_is_what_map_stored(result):
    assert evaluate(chunk=37) == result == made_up_run().item["properties"]["lsscloud:evaluation"]


def test_the_papers_comparison_has_a_hundred_folds_and_a_test_set():
    models = evaluate(compare=True)["cross_validation"]["models"]
    assert list(models) == ["LR(1:1)", "LR(all)", "Morph-Area", "Morph-Unit"]
    assert {len(found["folds"]) for model in models.values() for found in model.values()} == {100}
    # The landslides follow slope, which the regressions are given.
    assert models["LR(1:1)"]["auc"]["test"] > 0.55


@pytest.mark.parametrize(
    ("chosen", "options", "cause"),
    [(slice(3), {}, "too few landslides"), (slice(12), {"compare": True}, "too few slope units")],
)
def test_too_few_landslides_are_refused(chosen, options, cause):
    with pytest.raises(lsscloud.InputError, match=cause):
        evaluate(chosen, **options)


def test_the_command_prints_json_and_keeps_an_earlier_report(tmp_path, capsys, result):
    points(*landslides()).get_coordinates().to_csv(tmp_path / "slides.csv")
    MAPPED.to_file(tmp_path / "area.gpkg")
    command = ["evaluate", made_up_run().url, f"{tmp_path}/slides.csv", "--json"]
    command += ["--mapped-area", f"{tmp_path}/area.gpkg", "--report", f"{tmp_path}/out.html"]
    main(command)
    assert json.loads(capsys.readouterr().out) == result
    assert "slope alone" in (tmp_path / "out.html").read_text("utf-8")
    with pytest.raises(SystemExit, match="4"):
        main(command)


def test_landslides_that_share_a_cell_each_count(result):
    twice = evaluate(np.r_[0:160, 0:160])
    assert (twice["inventory"]["used"], twice["inventory"]["cells"]) == (320, 160)
    assert twice.table().auc.tolist() == pytest.approx(result.table().auc.tolist())
    found, once = (one["models"]["forest"]["classes"] for one in (twice, result))
    assert found == once | {"landslides": [2 * count for count in once["landslides"]]}


@pytest.mark.parametrize(
    ("area", "auc", "slope_auc", "in_buffer"),
    [
        ("oregon-scottsburg", 0.651, 0.58, 0.24),
        ("pakistan-balakot", 0.569, 0.68, 0.21),
        ("swiss-vaud", 0.599, 0.73, 0.11),
    ],
)
def test_real_inventories_give_the_figures_of_a_plain_script(data, area, auc, slope_auc, in_buffer):
    """`auc` is from topotoolbox's routing, SciPy's buffer and scikit-learn's metric."""
    run = lsscloud.map_susceptibility(data / area / "dem.tif", stream_area=150_000, domains="none")
    whole = gpd.GeoSeries([shapely.box(*run.grid.bounds)], crs=run.grid.crs)
    result = lsscloud.evaluate(run, data / area / "landslides.gpkg", mapped_area=whole)
    missed = result["models"]["morphometric"]["landslides_not_assessed"]
    assert result.table().auc["morphometric"] == pytest.approx(auc, abs=0.002)
    assert result.table().auc["slope"] == pytest.approx(slope_auc, abs=0.01)
    assert missed / result["inventory"]["used"] == pytest.approx(in_buffer, abs=0.02)


def test_landslides_that_training_could_not_use_are_no_test_set():
    soil = {"soil": DEM.where(DEM.x > GRID.x[20]).assign_attrs(DEM.attrs)}
    inventory, options = points(*landslides()), {"variables": "slope", "continuous": soil}
    model = lsscloud.train(DEM, inventory, kind="logistic", **options)
    run = lsscloud.map_susceptibility(DEM, model=model, continuous=soil)
    entry = lsscloud.evaluate(run, inventory)["models"]["logistic"]
    assert entry["landslides_not_assessed"] > 5
    assert (entry["cells"], entry["units"]) == (None, None)
