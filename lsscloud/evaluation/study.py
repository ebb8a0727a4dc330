"""The experiments of Maxwell et al. (2020) on any sample.

Every forest of every experiment is scored on the same held-out rows, so that DeLong's paired test
can compare any two. Each experiment gives tables by name, or none if it does not apply.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import dask
import numpy as np
import pandas as pd

from lsscloud.evaluation.importance import permutation_importance
from lsscloud.evaluation.metrics import Tally, placements
from lsscloud.evaluation.study_groups import TERRAIN, Groups, window_groups
from lsscloud.models.forest.growing import grow
from lsscloud.models.forest.learner import Forest, usual_split_variables
from lsscloud.models.training.samples import Sample
from lsscloud.models.training.validation import splits
from lsscloud.options.study import StudyOptions
from lsscloud.options.training import ModelOptions

log = logging.getLogger(__name__)

Tables = dict[str, pd.DataFrame]
Scores = dict[str, np.ndarray]

ALL = "all variables"
SIGNIFICANCE = 0.05
#: Landslides in the smaller training samples, as far as the table goes.
SIZES = (10, 25, 50, 100, 250, 500, 1000, 2500, 5000)
#: Variables are kept from these quantiles of importance upward.
QUANTILES = (0.975, 0.95, 0.9, 0.75, 0.5, 0.25)
#: In the grid of a fully grown tree's splits nearly every row has a cell to itself, and nothing
#: can be shuffled. So the trees of conditional importance get a leaf for so many rows, in a range.
_ROWS_TO_A_LEAF, _LEAVES = 40, (12, 32)


@dataclass
class Experiments:
    """One method for each of `lsscloud.options.study.EXPERIMENTS`."""

    sample: Sample
    folds: np.ndarray
    groups: Groups
    options: StudyOptions
    #: The held-out scores of each experiment's forests, for its plot.
    scores: dict[str, Scores] = field(default_factory=dict)
    _by_variables: dict[tuple[str, ...], np.ndarray] = field(default_factory=dict)

    def merged_forests(self) -> Tables:
        """Does merging forests that each have other absences beat one forest? (Table 5)"""
        count = self.options.forests
        if self.sample.absences < count * self.sample.landslides:
            log.info(
                "There are too few absences for %d separate sets, so forests share some.", count
            )
        merged, *members = self._held_out(count, count * self.options.trees)
        scores = {f"forest {number}": own for number, own in enumerate(members, 1)}
        return self._compare("merged_forests", scores | {"merged": merged})

    def variable_groups(self) -> Tables:
        """How much does each group of variables give alone, and add to the rest? (Table 6)"""
        if len(self.groups) < 2:
            return {}
        sets, names = dict(self.groups), list(self.sample.names)
        main = TERRAIN if TERRAIN in sets else max(sets, key=lambda group: len(sets[group]))
        rest = [name for name in names if name not in sets[main]]
        if rest and rest not in sets.values():
            sets[f"all but {main}"] = rest
        ascending = dict(sorted(sets.items(), key=lambda entry: len(entry[1])))
        return self._compare_variables("variable_groups", ascending | {ALL: names})

    def window_sizes(self) -> Tables:
        """Is one window size enough? (Table 7)"""
        names = self.groups.get(TERRAIN, list(self.sample.names))
        sets = {f"radius {size}": own for size, own in window_groups(names).items()}
        if len(sets) < 2:
            return {}
        return self._compare_variables("window_sizes", sets | {"all sizes": names})

    def sample_size(self) -> Tables:
        """How many landslides does a forest need? (Figures 7 and 8)"""
        most = [min(seen.landslides, seen.absences) for seen, _ in self._splits]
        sizes = [size for size in SIZES if size < min(most)]

        def first(size: int) -> Callable[[int, Sample], np.ndarray]:
            def rows(fold: int, seen: Sample) -> np.ndarray:
                # The same order for every size, so that each sample holds the smaller ones.
                order = self._random(fold).permutation(seen.failed.size)
                sides = (order[seen.failed[order] == side][:size] for side in (True, False))
                return np.concatenate(list(sides))

            return rows

        scores = {str(size): self._held_out(rows=first(size))[0] for size in sizes}
        scores["all rows"] = self._with(self.sample.names)
        return self._compare("sample_size", scores, landslides=[*sizes, round(np.mean(most))])

    def variable_selection(self) -> Tables:
        """How few variables will do? (Figures 9 and 10, by the method of R's rfUtilities)

        Each fold selects by its own training rows, or the selection would have seen the test.
        """
        names, importance = np.array(self.sample.names), self._importances[False]

        def kept(values: np.ndarray, quantile: float) -> list[str]:
            return names[values >= np.quantile(values, quantile)].tolist()

        scores, lists = {}, []
        for quantile in QUANTILES:
            overall = kept(importance.mean(axis=0), quantile)
            if overall not in lists and len(overall) < names.size:
                by_fold = [kept(own, quantile) for own in importance]
                scores[f"top {1 - quantile:.1%}"] = self._held_out(variables=by_fold)[0]
                lists.append(overall)
        scores[ALL] = self._with(self.sample.names)
        tables = self._compare("variable_selection", scores, **_listed([*lists, names.tolist()]))
        table = tables["variable_selection"]
        table["worst_class_error"] = 1 - table[["recall", "specificity"]].min(axis=1)
        best_first = np.lexsort((table.variables, -table.accuracy, table.worst_class_error))
        table["rank"] = np.argsort(best_first) + 1
        return tables

    def importance(self) -> Tables:
        """Which variables matter, given the others? (Figure 11) The spread is over the folds."""
        columns = {}
        for name, conditional in (("conditional", True), ("plain", False)):
            columns[name] = self._importances[conditional].mean(axis=0)
            columns[f"{name}_std"] = self._importances[conditional].std(axis=0, ddof=1)
        table = pd.DataFrame(columns, pd.Index(self.sample.names, name="variable"))
        return {"importance": table.sort_values("conditional", ascending=False, kind="stable")}

    def correlation(self) -> Tables:
        """Spearman's rank correlation between the quantities. (Figure 3)"""
        names = [name for name in self.sample.names if name not in self.sample.categories]
        if len(names) < 2:
            return {}
        table = pd.DataFrame(self.sample.select(names).values.T, columns=names).corr("spearman")
        return {"correlation": table.rename_axis("variable")}

    @cached_property
    def _splits(self) -> list[tuple[Sample, Sample]]:
        return list(splits(self.sample, self.folds))

    @cached_property
    def _importances(self) -> dict[bool, np.ndarray]:
        """``[fold, variable]``, conditional and not, from each fold's training rows."""
        tried = usual_split_variables(len(self.sample.names))

        def of_fold(fold: int, seen: Sample, _: Sample) -> list[np.ndarray]:
            rng, found = self._random(fold), []
            seen = seen.take(next(seen.balanced_sets(1, rng)))
            leaves = int(np.clip(seen.failed.size // _ROWS_TO_A_LEAF, *_LEAVES))
            for limit in (leaves, None):
                forest = grow(seen, self.options.trees, tried, rng, max_leaf_nodes=limit)
                found.append(permutation_importance(forest, seen, limit is not None, rng))
            return found

        return dict(zip((True, False), np.stack(self._each_fold(of_fold), axis=1), strict=True))

    def _each_fold(self, task: Callable[[int, Sample, Sample], Any]) -> list[Any]:
        """``task(fold, seen, unseen)`` for every fold, on this process's threads."""
        jobs = [dask.delayed(partial(task, n, *split))() for n, split in enumerate(self._splits)]
        return list(dask.compute(*jobs, scheduler="threads"))

    def _random(self, fold: int) -> np.random.Generator:
        return np.random.default_rng([self.options.seed, fold])

    def _held_out(
        self,
        forests: int = 1,
        trees: int | None = None,
        variables: Sequence[Sequence[str]] | None = None,
        rows: Callable[[int, Sample], np.ndarray] | None = None,
    ) -> np.ndarray:
        """`Learner.scores` of every row, by forests on each fold's `variables` and `rows`."""

        def of_fold(fold: int, seen: Sample, unseen: Sample) -> np.ndarray:
            if variables:
                seen, unseen = seen.select(variables[fold]), unseen.select(variables[fold])
            if rows:
                seen = seen.take(rows(fold, seen))
            seed = int(self._random(fold).integers(2**32))
            recipe = ModelOptions.parse({"seed": seed, "trees": count, "forests": forests})
            return Forest.fit(seen, recipe, binned=True).scores_where_known(unseen.values)

        scores, count = np.empty((1 + forests, self.folds.size)), trees or self.options.trees
        for fold, own in enumerate(self._each_fold(of_fold)):
            scores[:, self.folds == fold] = own
        return scores

    def _with(self, names: Sequence[str]) -> np.ndarray:
        if (key := tuple(names)) not in self._by_variables:
            self._by_variables[key] = self._held_out(variables=[key] * len(self._splits))[0]
        return self._by_variables[key]

    def _compare_variables(self, name: str, sets: Groups) -> Tables:
        scores = {label: self._with(names) for label, names in sets.items()}
        return self._compare(name, scores, **_listed(list(sets.values())))

    def _compare(self, name: str, scores: Scores, **columns: list) -> Tables:
        """Each forest's metrics, and DeLong's p for each pair. The last is the one to beat."""
        self.scores[name] = scores = {label: own[self.scored] for label, own in scores.items()}
        failed, labels = self.sample.failed[self.scored], pd.Index(list(scores), name="model")
        table = pd.DataFrame([self._metrics(own, failed) for own in scores.values()], labels)
        parts = {label: placements(failed, own) for label, own in scores.items()}
        pairs = pd.DataFrame(np.nan, labels, labels.rename(None))
        for first, second in combinations(labels, 2):
            p = (parts[first] - parts[second]).test()["p"]
            pairs.loc[first, second] = pairs.loc[second, first] = p
        table["p_against_last"] = pairs.iloc[:, -1]
        return {name: table.assign(**columns), f"{name}_delong": pairs}

    @cached_property
    def scored(self) -> np.ndarray:
        """The rows that every forest can score: those whose categories occur in another fold."""
        scored = np.empty(self.folds.size, bool)
        for fold, (_, unseen) in enumerate(self._splits):
            scored[self.folds == fold] = np.isfinite(unseen.values).all(axis=0)
        return scored

    def _metrics(self, scores: np.ndarray, failed: np.ndarray) -> dict[str, float | None]:
        tally = Tally.of(scores, failed)
        low, high = tally.interval(self.options.seed)
        # As in the paper, both classes weigh the same, however many absences the table has.
        balanced = tally.balanced()
        return {
            "auc": tally.auc,
            "auc_low": low,
            "auc_high": high,
            "precision_recall_area": balanced.precision_recall_area,
            **balanced.at_threshold(),
        }


def _listed(sets: list[list[str]]) -> dict[str, list]:
    return {"variables": list(map(len, sets)), "names": [" ".join(names) for names in sets]}
