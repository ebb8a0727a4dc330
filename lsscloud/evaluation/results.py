"""An evaluation as data, as a table and in words."""

from typing import Any

import pandas as pd

from lsscloud.models.slope import SlopeAlone

SLOPE = SlopeAlone.kind
#: Fewer landslides than this get no score, as it would be mostly chance.
LEAST_LANDSLIDES = 5
#: Fewer than this get no verdict: DeLong's test rests on a normal approximation.
LEAST_FOR_VERDICT = 20
_SIGNIFICANT = 0.05
_VERDICTS = {
    "better": "ranks the ground better than slope alone",
    "worse": "ranks the ground worse than slope alone",
    "unclear": "ranks the ground not clearly better or worse than slope alone",
    "too few": f"cannot be judged beside slope alone by fewer than {LEAST_FOR_VERDICT} landslides",
    "chance": "and slope alone both fail to beat chance",
}
_COLUMNS = {
    "landslides": "Landslides",
    "auc": "AUC",
    "auc_low": "from",
    "auc_high": "to",
    "emd": "EMD",
    "brier": "Brier",
    "precision_recall_area": "PR area",
    "accuracy": "Accuracy",
    "kappa": "Kappa",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "f1": "F1",
}
_BRIEF = ["landslides", "auc", "auc_low", "auc_high", "emd", "brier", "precision_recall_area", "f1"]


def label_of(name: str) -> str:
    """What people call the model of this name."""
    return f"{name} alone" if name == SLOPE else name.replace("_", "-")


def verdict(test: dict[str, Any], over_chance: dict[str, Any]) -> str:
    """What a test of two models allows one to say, given a test of the higher AUC against 0.5."""
    if test["landslides"] < LEAST_FOR_VERDICT:
        return "too few"
    if over_chance["difference"] <= 0 or over_chance["p"] >= _SIGNIFICANT:
        return "chance"
    if test["p"] >= _SIGNIFICANT:
        return "unclear"
    return "better" if test["difference"] > 0 else "worse"


class Evaluation(dict[str, Any]):
    """The scores of a run's models: a dict of plain JSON values that prints as a report.

    Its keys are ``inventory``, ``models`` (with ``slope`` among them), ``comparisons`` and, where
    they apply, ``runout`` and ``cross_validation``.
    """

    def table(self, on: str = "cells") -> pd.DataFrame:
        """One row of metrics for each model that could be scored on ``"cells"`` or ``"units"``."""
        scored = {name: entry[on] for name, entry in self["models"].items() if entry[on]}
        return pd.DataFrame(scored.values(), pd.Index(scored, name="model"), list(_COLUMNS))

    def findings(self) -> list[str]:
        """A few sentences for each model, that say how it fares beside slope alone."""
        names = [name for name in self["models"] if name != SLOPE]
        of_runout = [self["runout"]["finding"]] if "runout" in self else []
        return [*map(self.finding, names or self["models"]), *of_runout]

    def finding(self, name: str) -> str:
        """How one model fares beside slope alone, and what its score leaves out."""
        entry, used = self["models"][name], self["inventory"]["used"]
        seen, subject = entry["training_landslides"], entry.get("subject")
        subject = subject or ("Slope alone" if name == SLOPE else f"The {label_of(name)} model")
        if entry["cells"]:
            text = f"{subject} {self._beside_slope(name)}"
            if seen:
                text += (
                    f" That is on {entry['cells']['landslides']:,} landslides, leaving out "
                    f"{seen:,} that trained it or adjoin one that did."
                )
            elif seen is None:
                text += " That is its skill only if it was made without these landslides."
        elif seen is None:
            text = (
                f"{subject} gets no score, since these landslides may have trained it. Give its "
                "file with --model. If it was fitted to a table with no coordinates or no CRS, or "
                "its file is lost, say with --independent that none of them did."
            )
        else:
            text = (
                f"{subject} was trained on {'all' if seen == used else f'{seen:,} of'} these "
                "landslides, so they cannot show its skill."
            )
        # Landslides among the training ones flatter a model too, so this stands beside them.
        if seen != 0 and entry["cross_validation"]:
            text += f" {cross_validated(entry['cross_validation'])}"
        if missed := entry["landslides_not_assessed"]:
            text += (
                f" It does not assess the cells of {missed:,} landslides ({missed / used:.0%}), "
                "which count as missed."
            )
        return text

    def _beside_slope(self, name: str) -> str:
        wanted = {"on": "cells", "first": name, "second": SLOPE}.items()
        test = next((test for test in self["comparisons"] if wanted <= test.items()), None)
        if test is None:
            text = "has AUC {auc:.3f} ({auc_low:.3f} to {auc_high:.3f})."
            if SLOPE not in self["models"]:
                text += (
                    " Give --dem to set it beside slope alone, and to find the heads of outlines."
                )
            return text.format(**self["models"][name]["cells"])
        best = max(test["first_auc"], test["second_auc"])
        # An evaluation that a run of format 1 stored has no verdict.
        found = test.get("verdict") or verdict(test, {"difference": best - 0.5, "p": 0})
        text = f"{_VERDICTS[found]}: AUC {test['first_auc']:.3f} against {test['second_auc']:.3f}"
        text += "." if found in ("too few", "chance") else f" ({p_value(test['p'])})."
        if best < 0.5:
            text += " Both are worse than chance, so the landslides may be misplaced."
        return text

    def ground(self) -> str:
        """Which landslides and which ground the scores are of."""
        # Not at the top: a report without an inventory has no use for geopandas.
        from lsscloud.inventory.landslides import describe_counts

        counts = self["inventory"]
        where = (
            "the mapped area"
            if counts["mapped_area"] == "given"
            else "the ground around them, as no mapped area was given"
        )
        area = f"{counts['mapped_km2']:,.1f} km²"
        return f"{describe_counts(counts)} They are set against {area} of {where}."

    def folds(self) -> pd.DataFrame:
        """The morphometric paper's comparison: medians over the folds, and the test set."""
        rows = {
            name: {
                f"{_COLUMNS[metric]} {part}": value
                for metric, found in metrics.items()
                for part, value in (("folds", found["median"]), ("test", found["test"]))
            }
            for name, metrics in self["cross_validation"]["models"].items()
        }
        return pd.DataFrame(rows, dtype=float).T

    def _sections(self) -> dict[str, pd.DataFrame]:
        titles = {"cells": "On cells", "units": "On slope units, weighted by area"}
        sections = {
            title: self.table(on)[_BRIEF].rename(index=label_of, columns=_COLUMNS).rename_axis(None)
            for on, title in titles.items()
        }
        between = {
            f"{label_of(test['first'])} - {label_of(test['second'])}": {
                "AUC difference": test["difference"],
                "p": test["p"],
            }
            for test in self["comparisons"]
            if test["on"] == "cells" and test["second"] != SLOPE
        }
        sections["DeLong's test between models, on cells"] = pd.DataFrame(between).T
        on_outlines = pd.DataFrame(self.get("runout", {}).get("auc"))
        sections["AUC on whole outlines, and on their lowest thirds"] = on_outlines.rename(label_of)
        if "cross_validation" in self:
            sections["Spatial cross-validation on units (median), and a 30% test set"] = (
                self.folds()
            )
        return {title: table for title, table in sections.items() if not table.empty}

    def __repr__(self) -> str:
        tables = (
            f"{title}\n{table.to_string(float_format='%.3f', na_rep='-')}"
            for title, table in self._sections().items()
        )
        return "\n\n".join([self.ground(), *tables, "\n".join(self.findings())])

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        # IPython would otherwise print the dict.
        printer.text(repr(self))


def cross_validated(skill: dict[str, Any]) -> str:
    """What a model's own cross-validation found."""
    slope = skill.get("slope_auc")
    beside = "" if slope is None else f", against {slope:.3f} for slope alone"
    return f"Under {skill['validation']} cross-validation its AUC was {skill['auc']:.3f}{beside}."


def p_value(p: float) -> str:
    return "p<0.001" if p < 0.001 else f"p={p:.3f}"
