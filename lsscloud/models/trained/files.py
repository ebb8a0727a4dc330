"""`open_model`: a saved model, checked and ready to predict."""

import os
from typing import Any

from lsscloud.errors import InputError
from lsscloud.models.trained import archive
from lsscloud.models.trained.model import TrainedModel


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
        model = TrainedModel.restore(summary, arrays)
        if model.digest != stated:
            raise ValueError("its content does not match its digest")
    return model
