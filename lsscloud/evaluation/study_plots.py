"""One picture for each experiment of a study."""

import io

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lsscloud.evaluation.metrics import Tally
from lsscloud.evaluation.study import SIGNIFICANCE, Scores

_STYLE = {
    "text.parse_math": False,  # a column's name may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
}
_BLUE, _RED = "#2166ac", "#b2182b"
_MOST_BARS = 60


def draw(name: str, table: pd.DataFrame, scores: Scores | None, failed: np.ndarray) -> bytes:
    """The experiment's picture as a PNG. `scores` are its forests' on the rows of `failed`."""
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((10, 4.2), layout="constrained")
        figure.suptitle(name.replace("_", " ").capitalize(), fontweight="bold")
        if name == "importance":
            _importance(figure, table.head(_MOST_BARS))
        elif scores is None:
            _correlation(figure, table)
        else:
            left, right = figure.subplots(1, 2)
            _intervals(left, table)
            if name in ("sample_size", "variable_selection"):
                _trends(right, table, "landslides" if name == "sample_size" else "variables")
            else:
                _roc_curves(right, scores, failed)
        figure.savefig(picture := io.BytesIO(), format="png", dpi=120)
    return picture.getvalue()


def _intervals(axes: Axes, table: pd.DataFrame) -> None:
    places, differs = np.arange(len(table)), table.p_against_last < SIGNIFICANCE
    colours = np.where(differs, _RED, _BLUE)
    axes.hlines(places, table.auc_low, table.auc_high, colours.tolist())
    axes.scatter(table.auc, places, color=colours)
    axes.set_yticks(places, table.index)
    axes.set_xlabel(f"Held-out AUC with 95% interval. Red differs from {table.index[-1]}.")
    axes.invert_yaxis()


def _trends(axes: Axes, table: pd.DataFrame, along: str) -> None:
    for metric in ("precision_recall_area", "kappa", "precision", "recall", "specificity"):
        axes.plot(table[along], table[metric], ".-", label=metric.replace("_", " "))
    axes.set(xscale="log", xlabel=f"{along.capitalize()} in training")
    axes.set_xticks(table[along], table[along].astype(str), rotation=45)
    axes.set_xticks([], minor=True)
    axes.legend()


def _roc_curves(axes: Axes, scores: Scores, failed: np.ndarray) -> None:
    curves = np.transpose([Tally.of(own, failed).roc() for own in scores.values()])
    lines = axes.plot(np.linspace(0, 1, len(curves)), curves, linewidth=1.2)
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.set(xlabel="Share of absences flagged", ylabel="Share of landslides flagged")
    axes.legend(lines, list(scores), loc="lower right")


def _importance(figure: Figure, table: pd.DataFrame) -> None:
    figure.set_figheight(1.4 + 0.18 * len(table))
    places = np.arange(len(table))
    for axes, kind in zip(
        figure.subplots(1, 2, sharey=True), ("conditional", "plain"), strict=True
    ):
        axes.barh(places, table[kind], xerr=table[f"{kind}_std"], color=_BLUE, ecolor="grey")
        axes.set(title=kind.capitalize(), xlabel="Rise in error, ± standard deviation over folds")
        axes.set_yticks(places, table.index)
        axes.set_ylim(len(table), -1)


def _correlation(figure: Figure, table: pd.DataFrame) -> None:
    side = min(3.5 + 0.16 * len(table), 16)
    figure.set_size_inches(side + 1, side)
    axes = figure.subplots()
    image = axes.imshow(table, cmap="RdBu_r", vmin=-1, vmax=1)
    figure.colorbar(image, shrink=0.6, label="Spearman's ρ")
    axes.set_xticks(range(len(table)), table.index, rotation=90)
    axes.set_yticks(range(len(table)), table.index)
