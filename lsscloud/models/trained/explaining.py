"""Why a trained model gives a cell its score, and how it responds to each variable."""

from typing import TYPE_CHECKING

import numpy as np

from lsscloud.models.reasons import HOLLOWS, RELIEF, ROUGHNESS, STEEPNESS, Curve, Reasons
from lsscloud.terrain.predictors import definition_of
from lsscloud.terrain.variables import is_built_in

if TYPE_CHECKING:
    from lsscloud.models.trained.model import TrainedModel

#: By words in the name of a terrain variable. The first group that fits is its own.
_WORDS = {
    "aspect": ("aspect", "northness", "eastness", "tilt", "heat_load", "exposure"),
    HOLLOWS: ("curvature", "drainage", "wetness", "stream_power", "flow_distance"),
    ROUGHNESS: ("roughness", "texture"),
    RELIEF: ("position", "elevation", "relief", "height", "depth", "dissection"),
    STEEPNESS: ("slope", "surface_area"),
}
_CURVE_SHARES = np.linspace(0.01, 0.99, 21)
#: Training rows over which a curve is averaged.
_CURVE_ROWS = 256


def group_of(variable: str) -> str:
    """A terrain variable's plain group. An ancillary layer is a group by itself."""
    if not is_built_in(variable):
        return variable
    return next(group for group, words in _WORDS.items() if any(w in variable for w in words))


def reasons(model: "TrainedModel", values: np.ndarray) -> Reasons:
    """The reasons for the scores of encoded ``values[variable, row]``."""
    known = np.isfinite(values).all(axis=0)
    base, parts = model.learner.contributions(np.hstack([values[:, known], _typical(model)]))
    # Against typical ground, so that a contribution has a sign that means something.
    parts, usual = np.split(parts, [known.sum()], axis=1)
    usual = usual.mean(axis=1)
    groups: dict[str, np.ndarray] = {}
    for variable, part in zip(model.variables, parts - usual[:, None], strict=True):
        groups.setdefault(group_of(variable), np.where(known, 0, np.nan))[known] += part
    return Reasons(model.learner.scale, float(base + usual.sum()), groups)


def curves(model: "TrainedModel") -> list[Curve]:
    """Partial dependence (Friedman 2001): the mean score of training rows with one value set."""
    rows, learner, found = _typical(model), model.learner, []
    for index, name in enumerate(model.variables):
        labels, own = model.categories.get(name), model.applicability.rows()[index]
        # Rounded, since curves are published and no training row's own value may be.
        rounded = [float(f"{value:.3g}") for value in np.quantile(own, _CURVE_SHARES)]
        steps = np.arange(len(labels)) if labels else np.unique(rounded)
        trials = np.tile(rows, steps.size + 1)
        trials[index, rows.shape[1] :] = steps.repeat(rows.shape[1])
        usual, *means = learner.on_scale(trials).reshape(-1, rows.shape[1]).mean(axis=1)
        definition = definition_of(name)
        found.append(
            Curve(
                name,
                definition.description or name.replace("_", " "),
                group_of(name),
                definition.units or None,
                labels or steps.tolist(),
                np.round(np.subtract(means, usual), 4).tolist(),
                learner.scale,
                model.summary.get("frequency_ratios", {}).get(name),
            )
        )
    return found


def _typical(model: "TrainedModel") -> np.ndarray:
    rows = model.applicability.rows()[:, :_CURVE_ROWS]
    is_category = [name in model.categories for name in model.variables]
    rows[is_category] = rows[is_category].round()
    return rows
