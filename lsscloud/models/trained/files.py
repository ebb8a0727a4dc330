"""Opening a saved model, and finding the one that made a run."""

import os
from collections.abc import Iterator, Mapping, Sequence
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
from lsscloud.models.trained.training_landslides import DIGEST_ATTRIBUTE, mapped
from lsscloud.storage.folders import private_folder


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


def find_model(
    facts: Mapping[str, Any], folders: Sequence[Path] = (), given: Sequence[Any] = ()
) -> TrainedModel | None:
    """The model of which a run, or an array of scores, holds these `facts`.

    It is one of those `given`, or this process mapped with it, or its file lies in one of `folders`
    or just below.
    """
    digest = digest_in(facts)
    for source in chain(given, [mapped[digest]] if digest in mapped else [], _near(facts, folders)):
        with suppress(LsscloudError):
            if (model := open_model(source)).digest == digest:
                return model
    return None


def _near(facts: Mapping[str, Any], folders: Sequence[Path]) -> Iterator[Path]:
    name = escape(PurePath(facts["file"]).name) if facts.get("file") else "*.model"
    for folder in folders:
        yield from chain(folder.glob(name), folder.glob(f"*/{name}"))
    # Where pipelines keep theirs.
    with suppress(LsscloudError):
        yield from Path(private_folder("models").path).glob(name)


def folders_near(*inputs: Any) -> list[Path]:
    """Where a command on these inputs looks for files that a run names without their folder."""
    beside = (Path(path).parent for path in inputs if isinstance(path, str | os.PathLike))
    return [Path(), *beside]


def digest_in(facts: Mapping[str, Any]) -> str | None:
    """The digest of the trained model that `facts` are about; None if they are about no such."""
    return facts["digest"] if "sample" in facts else facts.get(DIGEST_ATTRIBUTE)
