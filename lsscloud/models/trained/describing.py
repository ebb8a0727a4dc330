"""A model's training summary, for a terminal and for a notebook."""

from html import escape
from typing import Any

from lsscloud.models.learner import Learner

_LEADING_VARIABLES = 5
_CHARTED_VARIABLES = 12


def as_text(learner: Learner, summary: dict[str, Any]) -> str:
    lines = [f"  {name + ':':<17}{text}" for name, text in _facts(learner, summary).items()]
    leading = ", ".join(name for name, _ in _ranked(summary)[:_LEADING_VARIABLES])
    return "\n".join([learner.title, *lines, f"  {'Relies most on:':<17}{leading}"])


def as_html(learner: Learner, summary: dict[str, Any]) -> str:
    def table(rows: list[tuple[str, str]]) -> str:
        cell = 'style="text-align:left"'
        lines = (
            f"<tr><th {cell}>{escape(name)}</th><td {cell}>{text}</td></tr>" for name, text in rows
        )
        return f"<table>{''.join(lines)}</table>"

    ranked = _ranked(summary)[:_CHARTED_VARIABLES]
    bar = '<meter value="{0:.4f}" max="{1:.4f}"></meter> {0:.0%}'
    return (
        f"<div><h4>{learner.title}</h4>"
        + table([(name, escape(text)) for name, text in _facts(learner, summary).items()])
        + "<p>How much its scores rely on each variable:</p>"
        + table([(name, bar.format(share, ranked[0][1])) for name, share in ranked])
        + "</div>"
    )


def _ranked(summary: dict[str, Any]) -> list[tuple[str, float]]:
    return sorted(summary["reliance"].items(), key=lambda entry: -entry[1])


def _facts(learner: Learner, summary: dict[str, Any]) -> dict[str, str]:
    fitted, skill, rows = summary["fitted"], summary["skill"], summary["sample"]
    size = summary["cell_size_m"]
    facts = {
        "Trained on": f"{rows['landslides']:,} landslides and {rows['absences']:,} absences"
        + (", by slope unit" if summary["by"] == "unit" else ""),
        "Variables": f"{len(summary['variables'])}" + (f", at {size[0]:.4g} m" if size else ""),
    }
    facts |= learner.facts(fitted)
    facts["Skill"] = (
        f"AUC {skill['auc']:.3f} ({skill['auc_low']:.3f} to {skill['auc_high']:.3f}) "
        f"over {len(skill['fold_auc'])} {skill['validation']} folds"
    )
    if skill["slope_auc"] is not None:
        verdict = ""
        if skill["auc"] <= skill["slope_auc"]:
            verdict = ", which this model does not beat"
        elif skill["auc_low"] <= 0.5:
            verdict = "; this model may be no better than chance"
        facts["Slope alone"] = f"AUC {skill['slope_auc']:.3f}{verdict}"
    facts["Class breaks"] = ", ".join(f"{score:.3g}" for score in summary["class_breaks"]["scores"])
    return facts
