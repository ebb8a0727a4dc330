"""`study`: which variables, windows and sample sizes matter, for any sample table."""

import json
import logging
import os
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from lsscloud import __version__
from lsscloud.errors import InputError, nearest
from lsscloud.evaluation.study import Experiments, Tables
from lsscloud.evaluation.study_groups import subject_groups
from lsscloud.models.training.samples import Sample
from lsscloud.models.training.tables import read_sample
from lsscloud.models.training.validation import folds_of, require_scored
from lsscloud.options.base import split_options
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.signatures import takes
from lsscloud.options.study import EXPERIMENTS, StudyOptions
from lsscloud.options.training import TableOptions
from lsscloud.publish.ownership import Document, Output, publishing
from lsscloud.storage.files import as_text
from lsscloud.storage.folders import Folder
from lsscloud.storage.tables import read_table
from lsscloud.tiling.cluster import computing
from lsscloud.tiling.progress import stage

log = logging.getLogger(__name__)

OPTIONS = (TableOptions, StudyOptions, ComputeOptions)
#: A larger table is thinned at random to this many landslides, and absences in proportion.
MOST_LANDSLIDES = 10_000
_SUMMARY = "study.json"
_FILES = {_SUMMARY} | {
    f"{name}{ending}" for name in EXPERIMENTS for ending in (".csv", "_delong.csv", ".png")
}
_SHOWN = (
    "variables",
    "landslides",
    "auc",
    "auc_low",
    "auc_high",
    "kappa",
    "p_against_last",
    "rank",
)
_SHOWN_VARIABLES = 10


def _files_of(summary: Document) -> set[str]:
    if "lsscloud_version" not in summary:
        raise KeyError("not lsscloud's")
    return {name for name in _FILES if name.partition(".")[0] in summary}


_STUDY = Output("a study", _SUMMARY, _files_of)


@dataclass(frozen=True, repr=False)
class Study:
    """The tables of a study by name, and the facts of how it was run."""

    tables: Tables
    facts: dict[str, Any]

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def to_dict(self) -> dict[str, Any]:
        """The facts and every table, as JSON."""
        tables = {name: table.to_json(orient="index") for name, table in self.tables.items()}
        return self.facts | {name: json.loads(table) for name, table in tables.items()}

    def __repr__(self) -> str:
        blocks = (f"{title}\n{table.to_string(na_rep='')}" for title, table in self._excerpts())
        return "\n\n".join([self._heading(), *blocks])

    def _repr_html_(self) -> str:
        blocks = (
            f"<h4>{title}</h4>{table.to_html(na_rep='')}" for title, table in self._excerpts()
        )
        return f"<div><p>{escape(self._heading())}</p>{''.join(blocks)}</div>"

    def _heading(self) -> str:
        return (
            "{landslides:,} landslides and {absences:,} absences, with {variables} variables, "
            "scored on {folds} {validation} folds."
        ).format(**self.facts)

    def _excerpts(self) -> list[tuple[str, pd.DataFrame]]:
        excerpts = []
        for name in (name for name in EXPERIMENTS[:-1] if name in self.tables):
            table = self.tables[name]
            if name == "importance":
                table = table.head(_SHOWN_VARIABLES).round(4)
            else:
                table = table.filter(_SHOWN).round(3)
            excerpts.append((name.replace("_", " ").capitalize(), table.rename_axis(None)))
        return excerpts


@takes(*OPTIONS)
def study(
    samples: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Study:
    """Run the six experiments of Maxwell et al. (2020) on a sample table, and correlate it.

    Parameters
    ----------
    samples
        A table as `fit` takes it, such as the one that `train` saves.
    output, overwrite
        A folder for the tables and plots, and whether to replace an earlier study there.
    **options
        ``label``, ``positive``, ``variables``, ``categorical`` and ``coordinates`` as in `fit`;
        ``groups``, as in ``{"roads": ["road_*"]}``; ``experiments``; ``seed``, ``folds``,
        ``trees`` and ``forests``; and ``workers``.

    Returns
    -------
    Study
        Indexed by an experiment's name, it gives a DataFrame; by ``<name>_delong``, the p-values.

    Examples
    --------
    >>> made_up = pd.DataFrame(np.random.default_rng(0).random((99, 2)), columns=["noise", "slope"])
    >>> made_up["landslide"] = made_up.slope > 0.5
    >>> study(made_up, experiments="importance", trees=10)["importance"].index[0]
    'slope'
    """
    columns, design, where = split_options(options, *OPTIONS)
    wanted = _experiments(design.experiments)
    folder = None if output is None else Folder(output)
    if folder is not None:
        _STUDY.require_free(folder, overwrite, _FILES)
    sample = _thinned(read_sample(read_table(samples), columns), design)
    folds, groups = (
        folds_of(sample, design.folds, design.seed),
        subject_groups(sample, design.groups),
    )
    experiments = Experiments(sample, folds, groups, design)
    tables: Tables = {}
    require_scored(sample, experiments.scored)
    with computing(where), stage("experiments", len(wanted)) as advance:
        for name in wanted:
            tables |= getattr(experiments, name)()
            if name not in tables:
                log.info("Skipped %s: the variables offer nothing to compare.", name)
            advance()
    facts = {
        "landslides": sample.landslides,
        "absences": sample.absences,
        "variables": len(sample.names),
        "groups": groups,
        "validation": "random" if sample.points is None else "spatial",
        "folds": int(folds.max()) + 1,
        "trees": design.trees,
        "seed": design.seed,
        "lsscloud_version": __version__,
    }
    result = Study(tables, facts)
    if folder is not None:
        with publishing(_STUDY, folder, overwrite, _FILES) as draft:
            _write(draft, result, experiments)
    return result


def _experiments(given: list[str]) -> list[str]:
    names = [name.lower().replace("-", "_") for name in given]
    for name in set(names) - set(EXPERIMENTS):
        raise InputError(f"There is no experiment {name!r}. {nearest(name, EXPERIMENTS)}")
    return [name for name in EXPERIMENTS if name in names]


def _thinned(sample: Sample, design: StudyOptions) -> Sample:
    landslides = min(sample.landslides, MOST_LANDSLIDES)
    # No forest would see the absences past these.
    absences = max(design.forests * landslides, MOST_LANDSLIDES)
    if landslides == sample.landslides and absences >= sample.absences:
        return sample
    order = np.random.default_rng(design.seed).permutation(sample.failed.size)
    failed = sample.failed[order]
    sample = sample.take(np.sort(np.r_[order[failed][:landslides], order[~failed][:absences]]))
    log.info("Studying a random %d landslides and %d absences.", sample.landslides, sample.absences)
    return sample


def _write(folder: Folder, result: Study, experiments: Experiments) -> None:
    from lsscloud.evaluation.study_plots import draw

    failed = experiments.sample.failed[experiments.scored]
    for name, table in result.tables.items():
        folder.write(f"{name}.csv", _csv(table))
        if name in EXPERIMENTS:
            folder.write(f"{name}.png", draw(name, table, experiments.scores.get(name), failed))
    folder.write(_SUMMARY, json.dumps(result.to_dict(), indent=1).encode())


def _csv(table: pd.DataFrame) -> bytes:
    safe = table.map(as_text).rename(index=as_text, columns=as_text)
    return safe.to_csv(float_format="%.6g").encode()
