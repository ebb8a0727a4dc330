"""Each kind of model is trained on one half of a region and scored on the other.

A region is halved at the median of its landslides, once from north to south and once from west to
east, and each of the four halves trains in turn. It trains with 25 of its landslides, drawn twice,
and with all of them, against random cells of its own mapped land. The AUC is that of the other
half's landslides against its random cells, averaged over these trials. The default forest starts
from a pretrained model that has seen no region of the same event or source. The paper's forest is
the default of release 0.2.1: tuned, and on all 31 default variables. "Seeds" is the share of the
land that changes class when the default forest, from 25 landslides or from all, has another seed
and other absences.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from benchmarks.pretraining import fit_without
from benchmarks.regions import REGIONS, Region
from lsscloud.evaluation.metrics import roc_auc
from lsscloud.layers.classes import classify, count_scores
from lsscloud.models.forest.guided import GuidedForest
from lsscloud.models.forest.learner import Forest
from lsscloud.models.learner import Learner
from lsscloud.models.logistic import Logistic
from lsscloud.models.pretrained.variables import Terrain
from lsscloud.models.trained.learners import for_terrain
from lsscloud.models.trained.producer import class_rule
from lsscloud.models.training.samples import Sample
from lsscloud.models.training.validation import folds_of
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.training import ModelOptions
from lsscloud.terrain.predictors import prepare
from lsscloud.terrain.variables import resolve
from lsscloud.tiling.passes import workspace

FEW = 25
GROUND_CELLS = 60_000
SCORED_CELLS = 10_000


def sample_of(region: Region, names: list[str]) -> Sample:
    """The region's landslides, then random cells of its mapped land."""
    slid = np.unique(region.landslides, axis=1)
    rows, columns = np.hstack([slid, region.random_cells(GROUND_CELLS)])
    with workspace(region.grid, ComputeOptions(), in_memory=True) as work:
        planes = prepare(work, region.elevation, names).planes(region.grid.window)
    terrain = Terrain(region.elevation, region.grid)
    return Sample(
        names,
        np.array([plane[rows, columns] for plane in planes]),
        np.arange(rows.size) < slid.shape[1],
        points=np.column_stack([columns, rows]).astype(float),
        prior=fit_without(region.source).logit(terrain.at(rows, columns), terrain.cell_m),
    )


def halves(sample: Sample) -> Iterator[tuple[Sample, Sample]]:
    """Rows to train on, and rows to score."""
    for places in sample.points.T:
        side = places <= np.median(places[sample.failed])
        for own in (side, ~side):
            unseen = sample.take(~own)
            yield sample.take(own), unseen.take(np.s_[: unseen.landslides + SCORED_CELLS])


def with_landslides(sample: Sample, count: int, seed: int) -> Sample:
    slid = np.random.default_rng(seed).permutation(sample.landslides)[:count]
    return sample.take(np.r_[slid, sample.landslides : sample.failed.size])


def trained(method: type[Learner], sample: Sample, seed: int = 0) -> tuple[Learner, Sample]:
    """A learner with the default options, and the rows that it saw."""
    recipe, slid = ModelOptions(seed=seed), sample.landslides
    stable = slid + np.random.default_rng(seed).permutation(sample.absences)
    sample = sample.take(np.r_[:slid, stable[: int(method.absences_wanted(recipe, slid))]])
    folds = folds_of(sample, recipe.folds, seed)
    return method.fit(sample, method.tuned(sample, folds, recipe)), sample


def changed_share(sample: Sample) -> float:
    """The share of the ground whose class differs between two seeds."""
    ground, classes = sample.values[:, ~sample.failed], []
    for seed in (0, 1):
        learner, seen = trained(GuidedForest, sample, seed)
        scores = learner.scores(ground)[0].astype(np.float32)
        rule = class_rule(learner.class_breaks(seen, learner.scores(seen.values)[0]))
        classes.append(classify(scores, rule.breaks(count_scores(scores))[0]))
    return float(np.mean(classes[0] != classes[1]))


def row(region: Region) -> dict[str, float]:
    paper, woodard = (resolve([name], None, region.grid) for name in ("default", "woodard"))
    local = for_terrain(Forest, ["default"], None, region.grid)[1]
    sample, trials = sample_of(region, list(dict.fromkeys(paper + woodard))), []
    methods = {
        "Default forest": (GuidedForest, local),
        "Paper's forest": (Forest, paper),
        "Logistic": (Logistic, woodard),
    }
    for seen, unseen in halves(sample):
        trials.append(("Slope alone", roc_auc(unseen.failed, unseen.select(["slope"]).values[0])))
        few = [(str(FEW), with_landslides(seen, FEW, draw)) for draw in (0, 1)]
        for size, rows in (*few, ("all", seen)):
            for label, (method, names) in methods.items():
                scores = trained(method, rows.select(names))[0].scores(unseen.select(names).values)
                trials.append((f"{label}, {size}", roc_auc(unseen.failed, scores[0])))
    whole = sample.select(local)
    trials.append((f"Seeds, {FEW}", changed_share(with_landslides(whole, FEW, 0))))
    trials.append(("Seeds, all", changed_share(whole)))
    return pd.DataFrame(trials).groupby(0, sort=False)[1].mean().to_dict()


def table(regions: Iterable[Region]) -> pd.DataFrame:
    """One row for each region."""
    return pd.DataFrame({region.name: row(region) for region in regions}).T


if __name__ == "__main__":
    found = table(REGIONS)
    print(pd.concat([found, found.mean().to_frame("mean").T]).round(3).to_string())
