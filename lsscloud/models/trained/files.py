"""Opening a saved model, and finding the one that made a run."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from glob import escape
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

from lsscloud.errors import InputError, LsscloudError
from lsscloud.models.trained import archive
from lsscloud.models.trained.model import TrainedModel
from lsscloud.models.trained.remembered_layers import from_file

#: By digest, the models that this process has mapped with: a file's location, or else the summary.
_mapped: dict[str, str | dict[str, Any]] = {}


def open_model(location: Any) -> TrainedModel:
    """Open a model that `lsscloud.train` or ``model.save`` wrote.

    The file holds only JSON and arrays of numbers. Opening it runs no code from it, and
    predicting does not need scikit-learn, so an upgrade of that changes no score.

    Parameters
    ----------
    location
        A path or fsspec URL. A model is returned as it is.

    Examples
    --------
    >>> import pandas as pd
    >>> import lsscloud
    >>> made_up = pd.DataFrame({"slope": range(40), "landslide": [0, 1] * 5 + [0, 1, 1] * 10})
    >>> lsscloud.fit(made_up, kind="logistic").save("memory://steep.model", overwrite=True)
    >>> open_model("memory://steep.model").variables
    ['slope']
    """
    if isinstance(location, TrainedModel):
        return location
    if not isinstance(location, str | os.PathLike):
        raise InputError(
            f"A {type(location).__name__} is not a model. Give the result of lsscloud.train or "
            "lsscloud.fit, or the path of its file."
        )
    location = os.fspath(location)
    summary, arrays = archive.read(location)
    with archive.refusing_damage(location):
        stated = summary.pop("digest")
        layers = tuple(from_file(layer, location) for layer in summary.pop("layers", ()))
        model = replace(TrainedModel.restore(summary, arrays), layers=layers, location=location)
        if model.digest != stated:
            raise ValueError("its content does not match its digest")
    return model


def note_mapped(model: TrainedModel) -> None:
    """Let `find_summary` find this model for as long as the process lasts."""
    path = model.location and os.path.abspath(model.location)
    _mapped[model.digest] = path if path and os.path.isfile(path) else model.summary


def find_summary(facts: Mapping[str, Any], folders: Sequence[Path]) -> dict[str, Any] | None:
    """The whole summary of the model of which a run published these `facts`.

    The model was mapped by this process, or its file lies in one of `folders` or just below.
    """
    if isinstance(noted := _mapped.get(facts["digest"]), dict):
        return noted
    name = escape(PurePath(facts["file"]).name) if facts.get("file") else "*.model"
    near = (path for way in (name, f"*/{name}") for folder in folders for path in folder.glob(way))
    for location in chain([noted] if noted else [], near):
        with suppress(LsscloudError):
            if (model := open_model(location)).digest == facts["digest"]:
                return model.summary
    return None
