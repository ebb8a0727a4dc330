"""The fitted numbers of the pretrained model, and the log-odds that they give.

They are plain data, so that a run can record those that made it.
"""

import math
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, NonNegativeFloat

from lsscloud.kernels.landforms import sum_terms
from lsscloud.models.pretrained.variables import FINEST_CELL_M, NAMES, VARIABLES
from lsscloud.models.reasons import Curve, Reasons

#: The file in this package that ``python -m benchmarks.pretraining`` writes.
FILE = "coefficients.json"
#: The coarsest cells of any inventory that it learned from.
COARSEST_CELL_M = 100.0
_CURVE_POINTS = 41

_Name = Annotated[str, AfterValidator(lambda name: NAMES[NAMES.index(name)])]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Term(_Data):
    """Adds ``weight * (sqrt(value) - sqrt(typical))``, with the value held within `limits`."""

    variable: _Name
    limits: tuple[NonNegativeFloat, NonNegativeFloat]
    typical: NonNegativeFloat
    #: On the finest and on the coarsest cells.
    weights: tuple[float, float]


class Coefficients(_Data):
    """A fit. ``model_dump(mode="json")`` stores it, and ``model_validate`` reads that back.

    Its methods take ``values[variable, ...]`` and the `cell_m` of the `Terrain` that gave them.
    """

    #: The inventories that it was fitted to.
    regions: tuple[str, ...]
    terms: tuple[Term, ...]
    #: For each variable, the most that it met with any regularity.
    familiar_up_to: dict[_Name, float]

    @classmethod
    @cache
    def shipped(cls) -> Self:
        return cls.model_validate_json((files(__package__) / FILE).read_bytes())

    def logit(self, values: np.ndarray, cell_m: float) -> np.ndarray:
        """The log-odds of the score, as float32. They are 0 on typical ground."""
        return _total(self.terms, values, cell_m)

    def reasons(self, values: np.ndarray, cell_m: float) -> Reasons:
        """The `logit`, group by group."""
        groups: dict[str, list[Term]] = {variable.group: [] for variable in VARIABLES}
        for term in self.terms:
            groups[VARIABLES[NAMES.index(term.variable)].group].append(term)
        parts = {group: _total(terms, values, cell_m) for group, terms in groups.items()}
        return Reasons("log-odds", 0.0, parts)

    def is_familiar(self, values: np.ndarray, cell_m: float) -> np.ndarray:
        """Whether each cell's terrain, and the cell size, are like those that it learned from."""
        familiar = np.full(values.shape[1:], not is_too_coarse(cell_m))
        for name, most in self.familiar_up_to.items():
            familiar &= values[NAMES.index(name)] <= np.float32(most)
        return familiar

    def curves(self, cell_m: float) -> list[Curve]:
        """What each variable adds over its familiar range. The curves simply add up."""
        curves = []
        for name, group, label, units in VARIABLES:
            steps = np.linspace(0, self.familiar_up_to[name], _CURVE_POINTS)
            terms = [term for term in self.terms if term.variable == name]
            added = _total(terms, np.tile(steps, (len(NAMES), 1)), cell_m).astype(float)
            points = steps.round(4).tolist(), added.round(4).tolist()
            curves.append(Curve(name, label, group, units, *points))
        return curves


def is_too_coarse(cell_m: float) -> bool:
    return cell_m > 1.1 * COARSEST_CELL_M


def fineness(cell_m: float) -> float:
    """From 0 on the coarsest cells that it learned from to 1 on the finest."""
    ratio = COARSEST_CELL_M / min(max(cell_m, FINEST_CELL_M), COARSEST_CELL_M)
    return (math.sqrt(ratio) - 1) / (math.sqrt(COARSEST_CELL_M / FINEST_CELL_M) - 1)


def _total(terms: Sequence[Term], values: np.ndarray, cell_m: float) -> np.ndarray:
    flat = np.require(values, np.float32, ["C", "W"]).reshape(len(NAMES), -1)
    planes = np.array([NAMES.index(term.variable) for term in terms], np.int64)
    fine = fineness(cell_m)
    rows = [(term.weights[0] * fine + term.weights[1] * (1 - fine), *term.limits) for term in terms]
    base = -math.fsum(row[0] * math.sqrt(t.typical) for row, t in zip(rows, terms, strict=True))
    out = np.empty(flat.shape[1], np.float32)
    sum_terms(flat, planes, np.array(rows, np.float32).reshape(-1, 3), base, out)
    return out.reshape(values.shape[1:])
