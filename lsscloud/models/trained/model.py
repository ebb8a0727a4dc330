"""A trained model: a learner, what it was trained on, and where it applies."""

import copy
import json
import logging
import math
import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import xxhash

from lsscloud.errors import InputError, public_name
from lsscloud.models.learner import Arrays, Learner
from lsscloud.models.reasons import Curve, Reasons
from lsscloud.models.trained import (
    archive,
    explaining,
    predicting,
    remembered_layers,
    training_landslides,
)
from lsscloud.models.trained.applicability import Applicability
from lsscloud.models.trained.describing import as_html, as_text
from lsscloud.models.trained.learners import STORED
from lsscloud.options.terrain import AncillaryOptions
from lsscloud.storage.files import write_file
from lsscloud.terrain.declarations import Declaration, as_options, declarations
from lsscloud.terrain.predictors import definition_of, halo_of
from lsscloud.terrain.variables import is_built_in

if TYPE_CHECKING:
    from lsscloud.tiling.grid import Grid

log = logging.getLogger(__name__)

#: Cell sizes this close are the same: projections differ by as much.
CELL_SIZE_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """What `lsscloud.train`, `lsscloud.fit` and `lsscloud.open_model` return."""

    #: The kind, variables, cell size, skill and all else that training found, as JSON. It says
    #: where the training landslides lie, so only `provenance` is fit to publish.
    summary: dict[str, Any]
    learner: Learner
    applicability: Applicability
    #: The table that it was fitted to. It is saved beside the model's file, not in it.
    samples: pd.DataFrame | None = None
    #: The ancillary layers of its training, where they came from files.
    layers: tuple[remembered_layers.Remembered, ...] = ()
    #: The file that it was opened from.
    location: str | None = None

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

    def reasons(self, table: Any) -> Reasons:
        """Each row's score as a base plus a signed contribution from each group of variables.

        Examples
        --------
        >>> import lsscloud
        >>> made_up = pd.DataFrame({"slope": range(40), "landslide": [0] * 20 + [1] * 20})
        >>> lsscloud.fit(made_up, trees=20).reasons({"slope": [35]}).of_cell(0)[0]["group"]
        'steepness'
        """
        return explaining.reasons(self, predicting.values_of(predicting.columns_of(self, table)))

    def curves(self) -> list[Curve]:
        """How the score responds to each variable, with a frequency ratio for each category."""
        return explaining.curves(self)

    def assess(self, values: np.ndarray) -> np.ndarray:
        """Scores, applicability and spread, from encoded values by variable and row or cell."""
        rows, shape = values.reshape(len(values), -1), values.shape[1:]
        scores = self.learner.scores_where_known(rows)
        inside = np.where(np.isnan(scores[0]), np.nan, self.applicability.inside(rows))
        if len(shape) > 1:
            scores = self.learner.on_map(scores.reshape(-1, *shape))
        return np.stack([scores[0], inside.reshape(shape), spread(scores)])

    @property
    def is_format_1(self) -> bool:
        """Such a model knew flow only on the filled surface, and its table no cell size."""
        return "learner" not in self.summary

    @property
    def reads_flow(self) -> bool:
        return any(definition_of(name).reads for name in filter(is_built_in, self.variables))

    @property
    def has_spread(self) -> bool:
        """A single forest, or a curve that the user gave, has no members to differ."""
        return len(self.learner.scores(np.empty((len(self.variables), 0), np.float32))) > 2

    def save(self, location: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model to a path or URL, and its `samples` to ``NAME.samples.parquet``."""
        location = os.fspath(location)
        archive.check_free(location, overwrite)
        if self.samples is not None:
            write_file(archive.samples_location(location), self.samples.to_parquet(index=False))
        layers = [remembered_layers.for_file(layer, location) for layer in self.layers]
        document = self.summary | {"digest": self.digest, "layers": layers}
        write_file(location, archive.pack(document, self.arrays()))

    def note_mapped(self) -> None:
        """Let `evaluate` find its training landslides, for as long as this process lasts."""
        path = self.location and os.path.abspath(self.location)
        is_saved = path and os.path.isfile(path)
        mapped = training_landslides.mapped
        # A file may be moved, so it never takes the place of the model itself.
        if not isinstance(mapped.get(self.digest), TrainedModel):
            mapped[self.digest] = path if is_saved else replace(self, samples=None)

    def provenance(self) -> dict[str, Any]:
        """What a run publishes of the model, as JSON: no landslide's position, and no folder."""
        public = {
            key: value for key, value in self.summary.items() if key != training_landslides.KEY
        }
        public["sources"] = _without_folders(public["sources"])
        return copy.deepcopy(public) | {"digest": self.digest}

    @cached_property
    def digest(self) -> str:
        digest = xxhash.xxh3_128(json.dumps(self.summary, sort_keys=True).encode())
        for _, array in sorted(self.arrays().items()):
            digest.update(np.ascontiguousarray(array))
        return digest.hexdigest()

    def arrays(self) -> Arrays:
        return self.learner.arrays() | self.applicability.arrays()

    @classmethod
    def restore(cls, summary: dict[str, Any], arrays: Arrays) -> Self:
        """The model with this `summary` and these `arrays`."""
        counts = [len(summary["categories"].get(name, ())) for name in summary["variables"]]
        learner = STORED[summary.get("learner", summary["kind"])].restore(arrays, counts)
        return cls(summary, learner, Applicability.restore(arrays, len(counts)))

    def halo(self, grid: "Grid") -> int:
        """The cells of elevation that its variables read around a tile."""
        return halo_of(self.variables, grid)

    def uses(self, layer: Declaration) -> bool:
        return any(map(layer.gives, self.variables))

    def ancillary(self, given: AncillaryOptions | None) -> AncillaryOptions:
        """The layers to map with: those of `given` that it uses, or else those it remembers."""
        chosen = list(filter(self.uses, declarations(given))) if given else []
        for name in self.variables:
            if is_built_in(name) or any(layer.gives(name) for layer in chosen):
                continue
            known = next((one for one in self.layers if Declaration(**one).gives(name)), None)
            if known is None or not remembered_layers.is_there(known):
                cause = f"and {known['source']} has gone" if known else "and was given none"
                raise InputError(
                    f"The {self.kind} model needs a layer for the variable {name!r}, {cause}. "
                    f"Add {self._option_for(name)}."
                )
            chosen.append(Declaration(**known, remembered=True))
        return as_options(chosen)

    def check(self, grid: "Grid", layers: AncillaryOptions) -> None:
        """Refuse to map at another cell size, or without a layer that it was trained with."""
        self.check_cell_size(grid)
        self.ancillary(layers)

    def suits(self, grid: "Grid") -> bool:
        """Whether the grid has the cell size that it was trained at, which must be known."""
        return np.allclose((grid.dx, grid.dy), self.summary["cell_size_m"], CELL_SIZE_TOLERANCE, 0)

    def check_cell_size(self, grid: "Grid") -> None:
        if (trained := self.summary["cell_size_m"]) is None:
            if not any(map(is_built_in, self.variables)):
                return
            unknown = f"The {self.kind} model's table did not state a cell size"
            if not self.is_format_1:
                raise InputError(
                    f"{unknown}, and terrain variables change with it. Fit it again with the "
                    "metres at which the table's were measured, as in fit(table, cell_size=2)."
                )
            log.warning("%s. Its scores hold only if that was %.4g m, as here.", unknown, grid.dx)
        elif not self.suits(grid):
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
        return as_text(self.learner, self.summary)

    def _repr_html_(self) -> str:
        return as_html(self.learner, self.summary)


def spread(scores: np.ndarray) -> np.ndarray:
    """The standard deviation among the members in `Learner.scores`; NaN with fewer than two."""
    members = scores[1:]
    if len(members) < 2:
        return np.full(scores.shape[1:], np.nan)
    # Python's sum adds the members in one order, whatever the shape of the block.
    mean = sum(members) / len(members)
    return np.sqrt(sum((member - mean) ** 2 for member in members) / (len(members) - 1))


def _without_folders(sources: Any, key: str = "") -> Any:
    """Files of format 1 name their sources in full."""
    if isinstance(sources, dict):
        return {key: _without_folders(value, key) for key, value in sources.items()}
    if isinstance(sources, list):
        return [_without_folders(value, key) for value in sources]
    is_path = isinstance(sources, str) and key in ("source", "files", "table")
    return public_name(sources) if is_path else sources


def _metres(dx: float, dy: float) -> str:
    return f"{dx:.4g} m" if math.isclose(dx, dy, rel_tol=1e-4) else f"{dx:.4g} by {dy:.4g} m"
