"""A trained model: a learner, what it was trained on, and where it applies."""

import copy
import json
import logging
import math
import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import xxhash

from lsscloud.errors import InputError
from lsscloud.models.trained import archive, predicting
from lsscloud.models.trained.applicability import Applicability
from lsscloud.models.trained.describing import as_html, as_text
from lsscloud.models.trained.learners import LEARNERS, Learner, scores_where_known
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.storage.files import write_file
from lsscloud.terrain.declarations import declarations
from lsscloud.terrain.variables import is_built_in

if TYPE_CHECKING:
    from lsscloud.tiling.grid import Grid

log = logging.getLogger(__name__)

#: Cell sizes this close are the same: projections differ by as much.
CELL_SIZE_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """What `lsscloud.train`, `lsscloud.fit` and `lsscloud.open_model` return."""

    #: The kind, variables, cell size, skill and all else that training found, as JSON.
    summary: dict[str, Any]
    learner: Learner
    applicability: Applicability
    #: The table that it was fitted to. It is saved beside the model's file, not in it.
    samples: pd.DataFrame | None = None

    @property
    def kind(self) -> str:
        """``forest``, ``logistic`` or ``slope_relief``."""
        return self.summary["kind"]

    @property
    def variables(self) -> list[str]:
        return self.summary["variables"]

    @property
    def categories(self) -> dict[str, list[str]]:
        """The known categories of each categorical variable, from the least prone to fail."""
        return self.summary["categories"]

    @property
    def skill(self) -> dict[str, Any]:
        """The cross-validated AUC, with its interval, each fold's, and that of slope alone."""
        return self.summary["skill"]

    @cached_property
    def estimator(self) -> Any:
        """The scikit-learn estimator. It takes the rows that `encode` gives."""
        return self.learner.estimator()

    def predict(self, data: Any) -> Any:
        """Scores from 0 to 1; NaN where a value is missing or a category was not seen in training.

        Parameters
        ----------
        data
            A DataFrame, a table's path, or an array with a column for each of `variables`: the
            result is a NumPy array. Or a Dataset, such as `lsscloud.terrain_variables` gives: the
            result is a DataArray, lazy if the Dataset is.

        Examples
        --------
        >>> import lsscloud
        >>> made_up = pd.DataFrame({"slope": range(40), "landslide": [0] * 20 + [1] * 20})
        >>> lsscloud.fit(made_up, trees=20).predict(pd.DataFrame({"slope": [3, 35, None]}))
        array([ 0.,  1., nan])
        """
        return predicting.predict(self, data)

    def encode(self, table: Any) -> np.ndarray:
        """The rows of a table as `estimator` takes them, with categories turned into numbers."""
        return self.learner.design(np.array(predicting.columns_of(self, table), "f4")).T

    def assess(self, values: np.ndarray) -> np.ndarray:
        """Scores, applicability and spread from encoded ``values[variable, row]``."""
        scores = scores_where_known(self.learner, values)
        return np.vstack([scores[0], self.inside(values, scores[0]), spread(scores)])

    def inside(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """1 inside the area of applicability, 0 outside, and NaN where there is no score."""
        return np.where(np.isnan(scores), np.nan, self.applicability.inside(values))

    def save(self, location: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model to a path or URL, and its `samples` to ``NAME.samples.parquet``."""
        location = os.fspath(location)
        archive.check_free(location, overwrite)
        if self.samples is not None:
            write_file(archive.samples_location(location), self.samples.to_parquet(index=False))
        write_file(location, archive.pack(self.provenance(), self.arrays()))

    def provenance(self) -> dict[str, Any]:
        """The summary with a digest of the whole model, as JSON."""
        return copy.deepcopy(self.summary) | {"digest": self.digest}

    @cached_property
    def digest(self) -> str:
        digest = xxhash.xxh3_128(json.dumps(self.summary, sort_keys=True).encode())
        for _, array in sorted(self.arrays().items()):
            digest.update(np.ascontiguousarray(array))
        return digest.hexdigest()

    def arrays(self) -> archive.Arrays:
        return self.learner.arrays() | self.applicability.arrays()

    @classmethod
    def restore(cls, summary: dict[str, Any], arrays: archive.Arrays) -> Self:
        """The model with this `summary` and these `arrays`."""
        counts = [len(summary["categories"].get(name, ())) for name in summary["variables"]]
        learner = LEARNERS[summary["kind"]].restore(arrays, counts)
        return cls(summary, learner, Applicability.restore(arrays, len(counts)))

    def halo(self, grid: "Grid") -> int:
        """The cells of elevation that its variables read around a tile."""
        from lsscloud.terrain.predictors import halo_of

        return halo_of(self.variables, grid)

    def check(self, grid: "Grid", layers: AncillaryOptions) -> None:
        """Refuse to map at another cell size, or without a layer that it was trained with."""
        self.check_cell_size(grid)
        given = list(declarations(layers))
        for name in (name for name in self.variables if not is_built_in(name)):
            if not any(
                name == layer.variable
                or (layer.is_distance and name.startswith(f"{layer.variable}_"))
                for layer in given
            ):
                raise InputError(
                    f"The {self.kind} model needs the variable {name!r}, which is neither a "
                    f"terrain variable nor a layer that was given. Add {self._option_for(name)}."
                )

    def check_cell_size(self, grid: "Grid") -> None:
        if (trained := self.summary["cell_size_m"]) is None:
            log.warning(
                "The %s model's table did not state a cell size. Its scores hold only if that "
                "was %.4g m, as here.", self.kind, grid.dx,
            )  # fmt: skip
        elif not np.allclose((grid.dx, grid.dy), trained, CELL_SIZE_TOLERANCE, 0):
            raise InputError(
                f"The {self.kind} model was trained at a cell size of {_metres(*trained)}, but "
                f"this grid's is {_metres(grid.dx, grid.dy)}, and terrain variables change with "
                f"it. Use --resolution {math.sqrt(math.prod(trained)):.4g}, or train on this grid."
            )

    def _option_for(self, name: str) -> str:
        for role in ("cost_distance_to", "distance_to"):
            if name.startswith(f"{role}_"):
                return f"--{role.replace('_', '-')} {name.removeprefix(f'{role}_')}=FILE"
        return f"--{'categories' if name in self.categories else 'continuous'} {name}=FILE"

    def __reduce__(self) -> tuple[Any, ...]:
        # Without the samples and the caches, which a worker has no use for.
        return self.restore, (self.summary, self.arrays())

    def __repr__(self) -> str:
        return as_text(self.summary)

    def _repr_html_(self) -> str:
        return as_html(self.summary)


def spread(scores: np.ndarray) -> np.ndarray:
    """The standard deviation among the members in `Learner.scores`; NaN with fewer than two."""
    members = scores[1:]
    if len(members) < 2:
        return np.full(scores.shape[1:], np.nan)
    # Python's sum adds the members in one order, whatever the shape of the block.
    mean = sum(members) / len(members)
    return np.sqrt(sum((member - mean) ** 2 for member in members) / (len(members) - 1))


def _metres(dx: float, dy: float) -> str:
    return f"{dx:.4g} m" if math.isclose(dx, dy, rel_tol=1e-4) else f"{dx:.4g} by {dy:.4g} m"
