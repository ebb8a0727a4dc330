"""The skill of the `default` variables: ``python -m benchmarks.default_set [area ...]``.

Each figure is the spatially cross-validated AUC that `train` reports, averaged over seeds, which
draw both the absences and the folds.
"""

import sys

import numpy as np

import lsscloud
from benchmarks.timing import DATA

#: Small inventories vary more from seed to seed, and cost less.
SEEDS = {"ecuador-rbsf": 8, "oregon-scottsburg": 8, "pakistan-balakot": 2, "swiss-vaud": 2}
#: Fixed, as tuning it takes most of the time and moves neither set's AUC.
SPLIT_VARIABLES = 5


def skill(area: str) -> np.ndarray:
    """The AUC of slope alone, of `maxwell` and of `default`."""
    folder = DATA / area
    dem = lsscloud.open_dem(folder / "dem.tif").compute()
    searched = next(folder.glob("study_area.gpkg"), None)
    rows = []
    for seed in range(SEEDS[area]):
        options = {"mapped_area": searched, "seed": seed, "split_variables": SPLIT_VARIABLES}
        maxwell, default = (
            lsscloud.train(dem, folder / "landslides.gpkg", variables=name, **options).skill
            for name in ("maxwell", "default")
        )
        rows.append((default["slope_auc"], maxwell["auc"], default["auc"]))
    return np.mean(rows, axis=0)


def line(name: str, aucs: np.ndarray) -> str:
    return f"| {name} | {' | '.join(f'{auc:.3f}' for auc in aucs)} | {aucs[2] - aucs[1]:+.3f} |"


def main(areas: list[str]) -> None:
    print("| Area | Slope alone | `maxwell` | `default` | Gain |\n" + "|---" * 5 + "|")
    table = {area: skill(area) for area in areas or SEEDS}
    for name, aucs in (table | {"Mean": np.mean(list(table.values()), axis=0)}).items():
        print(line(name, aucs))


if __name__ == "__main__":
    main(sys.argv[1:])
