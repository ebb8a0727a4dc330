"""Rebuild the pretrained model from the inventories: ``python -m benchmarks.pretraining``.

It learns to rank a landslide above a random cell of the same region, by logistic regression on
their differences. Pooled rows would mostly teach it which region a cell is from.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.regions import REGIONS, Region
from lsscloud.models.pretrained import coefficients
from lsscloud.models.pretrained.coefficients import Coefficients, Term, fineness
from lsscloud.models.pretrained.variables import NAMES, Terrain

#: Each term's variable, its limits, and its expected standardised weight beside the others. Every
#: one has a physical reason to raise the score.
TERMS = (
    ("slope", 0, np.inf, 1),
    ("slope", 20, np.inf, 2),  # past the angle at which wet soil can stand
    ("mean_slope", 0, np.inf, 1),
    ("mean_slope", 0, 8, 1),  # plains do not fail
    ("drop_near", 0, np.inf, 2),  # a landslide starts at its crown, above ground that can move
    ("drop_hillside", 0, np.inf, 2),
    ("rise_valley", 0, np.inf, 1),
    ("hollow", 0, np.inf, 1),
    ("roughness_ratio", 0.25, 3, 0.5),  # roughness is partly the noise of the DEM
    ("texture_ratio", 0.25, 5, 1),
)
#: The term whose weight grows as cells get fine enough to show scars and gullies.
BY_CELL_SIZE = len(TERMS) - 1
#: Inventories disagree, not least on whether a point marks a crown or a centre. So the weights are
#: pulled hard toward the expected proportions, which travels far better than a free fit.
SHRINKAGE = 1.0
PAIRS = 20_000
FAMILIAR_SHARE = 0.999
_NEWTON_STEPS = 8


@cache
def sample(region: Region) -> tuple[np.ndarray, np.ndarray, float]:
    """The variables at the landslides and at random cells, and the cell size that they describe."""
    terrain = Terrain(region.elevation, region.grid)
    planes = terrain.read(region.grid.window)
    return planes[:, *region.landslides], planes[:, *region.random_cells(PAIRS)], terrain.cell_m


@cache
def fit_without(source: str | None = None) -> Coefficients:
    """The model as fitted with the regions of one event or source left out."""
    return fit([region for region in REGIONS if region.source != source])


def fit(regions: Sequence[Region]) -> Coefficients:
    samples = [sample(region) for region in regions]
    most = np.max([np.quantile(ground, FAMILIAR_SHARE, axis=1) for _, ground, _ in samples], axis=0)
    familiar = dict(zip(NAMES, map(_rounded, most), strict=True))
    limits = np.array([(low, min(high, familiar[name])) for name, low, high, _ in TERMS])

    def roots(values: np.ndarray) -> np.ndarray:
        return np.sqrt(np.clip(values[[NAMES.index(name) for name, *_ in TERMS]].T, *limits.T))

    differences, shares = [], []
    for region, (landslides, ground, cell_m) in zip(regions, samples, strict=True):
        # Every landslide counts equally, however many there are.
        pairs = roots(landslides)[np.arange(ground.shape[1]) % landslides.shape[1]] - roots(ground)
        differences.append(np.column_stack([pairs, pairs[:, BY_CELL_SIZE] * fineness(cell_m)]))
        shares.append(np.full(len(pairs), region.weight / len(pairs)))
    *coarse, gain = _ranking_weights(np.vstack(differences), np.concatenate(shares))
    fine = np.add(coarse, gain * (np.arange(len(TERMS)) == BY_CELL_SIZE))
    means = [roots(ground).mean(axis=0) for _, ground, _ in samples]
    typical = np.average(means, axis=0, weights=[region.weight for region in regions]) ** 2
    terms = [
        Term(variable=name, limits=bounds, typical=_rounded(usual), weights=map(_rounded, weights))
        for (name, *_), bounds, usual, *weights in zip(
            TERMS, limits.tolist(), typical, fine, coarse, strict=True
        )
    ]
    return Coefficients(regions=[r.name for r in regions], terms=terms, familiar_up_to=familiar)


def _ranking_weights(differences: np.ndarray, shares: np.ndarray) -> np.ndarray:
    deviations = differences.std(axis=0) / np.sqrt(2)
    rows, shares = differences / deviations, shares / shares.sum()
    expected = np.array([*(term[-1] for term in TERMS), 1])
    along = np.outer(expected, expected) / (expected @ expected)
    penalty, weights = SHRINKAGE * (np.eye(expected.size) - along), np.zeros(expected.size)
    for _ in range(_NEWTON_STEPS):
        wrong = 1 / (1 + np.exp(rows @ weights))
        curvature = (rows.T * (shares * wrong * (1 - wrong))) @ rows + penalty
        weights += np.linalg.solve(curvature, rows.T @ (shares * wrong) - penalty @ weights)
    return weights / deviations


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def as_text(fitted: Coefficients) -> str:
    """JSON with one term to a line."""
    document = fitted.model_dump(mode="json")
    terms = ",\n".join(f"    {json.dumps(term)}" for term in document["terms"])
    text = json.dumps(document | {"terms": None}, indent=2)
    return text.replace("null", f"[\n{terms}\n  ]") + "\n"


if __name__ == "__main__":
    path = Path(coefficients.__file__).with_name(coefficients.FILE)
    path.write_text(as_text(fit_without()))
    print(f"Wrote {path}")
