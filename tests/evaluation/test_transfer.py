import numpy as np
import pandas as pd
import pytest

from lsscloud.evaluation.transfer import compare_transfer


def test_regressions_approach_the_true_chance_and_only_all_data_calibrate_them():
    rng = np.random.default_rng(0)
    units = pd.DataFrame(rng.normal(size=(3000, 4)), columns=["x", "y", "cause", "noise"])
    chance = 1 / (1 + np.exp(4 - 1.5 * units["cause"]))
    units = units.assign(truth=chance, landslides=1 * (rng.random(3000) < chance), others=100)
    found = compare_transfer(units, ["cause", "noise"], ["truth"], seed=0)["models"]

    for part in ("median", "test"):
        brier, emd, auc = (
            {name: model[metric][part] for name, model in found.items()}
            for metric in ("brier", "emd", "auc")
        )
        assert auc == pytest.approx(dict.fromkeys(auc, auc["truth"]), abs=0.02)
        assert brier["LR(all)"] == pytest.approx(brier["truth"], rel=0.05)
        # As in the paper: all data give the best Brier score, and 1:1 the wider spread.
        assert brier["LR(1:1)"] > 3 * brier["LR(all)"]
        assert emd["LR(1:1)"] > 2 * emd["LR(all)"]
