"""A model's scores on tables, arrays and Datasets."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lsscloud.errors import InputError
from lsscloud.models.trained.training_landslides import DIGEST_ATTRIBUTE
from lsscloud.models.training.samples import places_in
from lsscloud.models.training.tables import NO_DATA, as_numbers
from lsscloud.storage.tables import find_column, read_table

if TYPE_CHECKING:
    import xarray as xr

    from lsscloud.models.trained.model import TrainedModel

#: Rows that are gathered and scored while they are in the cache.
_BATCH = 8192
_TABLE = "The table to predict for"


def predict(model: "TrainedModel", data: Any) -> Any:
    if hasattr(data, "data_vars"):
        return _predict_dataset(model, data)
    return _scores(model, columns_of(model, data))


def columns_of(model: "TrainedModel", table: Any) -> list[np.ndarray]:
    """The model's variables in a table, with each category as its place in the model's order."""
    if isinstance(table, str | os.PathLike):
        table = read_table(table)
    elif isinstance(table, dict):
        table = pd.DataFrame(table)
    elif not isinstance(table, pd.DataFrame):
        rows = np.asarray(table)
        if rows.shape[1:] != (len(model.variables),):
            raise InputError(
                f"The model takes rows of {len(model.variables)} variables, in the order of "
                f"model.variables, not an array of shape {rows.shape}."
            )
        table = pd.DataFrame(rows, columns=model.variables, copy=False)
    columns = [table[find_column(table, name, _TABLE)] for name in model.variables]
    return [
        _encoded(column, model.categories[name])
        if name in model.categories
        else as_numbers(column, _TABLE)
        for name, column in zip(model.variables, columns, strict=True)
    ]


def values_of(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Such columns as the ``values[variable, row]`` that a learner takes."""
    with np.errstate(over="ignore"):
        values = np.array(columns, np.float32)
    values[values == NO_DATA] = np.nan
    return values


def _encoded(column: Any, known: Sequence[str]) -> np.ndarray:
    codes, labels = pd.factorize(column)
    return places_in(known, labels)[codes]


def _scores(model: "TrainedModel", columns: Sequence[np.ndarray]) -> np.ndarray:
    scores = np.empty(len(columns[0]))
    for start in range(0, scores.size, _BATCH):
        values = values_of([column[start : start + _BATCH] for column in columns])
        scores[start : start + _BATCH] = model.learner.scores_where_known(values)[0]
    return scores


def _predict_dataset(model: "TrainedModel", dataset: "xr.Dataset") -> "xr.DataArray":
    import dask
    import dask.array as da
    import xarray as xr

    from lsscloud.tiling.grid import Grid

    if missing := [name for name in model.variables if name not in dataset]:
        raise InputError(
            f"The Dataset lacks the model's variables {', '.join(missing)}. Make it with "
            "terrain_variables, and the variables and layers that the model was trained with."
        )
    layers = xr.broadcast(*(dataset[name] for name in model.variables))
    is_map = set(layers[0].dims) == {"y", "x"}
    if is_map and model.summary["by"] == "unit":
        raise InputError(
            "The model was trained on the means of slope units, so it cannot score single cells. "
            "Give it to map_susceptibility, or give predict a table of unit means."
        )
    if is_map and model.summary["cell_size_m"] and "spatial_ref" in dataset.coords:
        model.check_cell_size(Grid.of(dataset))
    labels = {name: dataset[name].attrs.get("categories") for name in model.categories}

    arrays = [layer.data for layer in layers]
    if chunks := next((layer.chunks for layer in layers if layer.chunks), None):
        if is_map and (block := model.learner.block) > 1:
            chunks = da.core.normalize_chunks(
                [-(-sizes[0] // block) * block for sizes in chunks], layers[0].shape
            )
        # As a key of its own, the model goes to each worker once.
        shared = dask.delayed(model, name=f"model-{model.digest}", traverse=False)
        arrays = [da.asarray(array).rechunk(chunks) for array in arrays]
        meta = np.empty((0,) * len(chunks), np.float32)
        scores = da.map_blocks(_block_scores, shared, labels, is_map, *arrays, meta=meta)
    else:
        scores = _block_scores(model, labels, is_map, *arrays)
    attrs = {key: value for key, value in layers[0].attrs.items() if key == "grid_mapping"}
    attrs[DIGEST_ATTRIBUTE] = model.digest
    model.note_mapped()
    name = f"susceptibility_{model.kind}"
    return xr.DataArray(scores, layers[0].coords, layers[0].dims, name, attrs)


def _block_scores(
    model: "TrainedModel", labels: dict[str, Any], is_map: bool, *arrays: np.ndarray
) -> np.ndarray:
    """`labels` says what the numbers of a categorical variable stand for, if not themselves."""
    columns = {name: array.ravel() for name, array in zip(model.variables, arrays, strict=True)}
    for name, known in model.categories.items():
        if labels[name] is None:
            columns[name] = _encoded(columns[name], known)
        else:
            codes = np.nan_to_num(columns[name], nan=-1).astype(np.intp)
            columns[name] = places_in(known, labels[name])[codes]
    scores = _scores(model, list(columns.values())).reshape(arrays[0].shape)
    return (model.learner.on_map(scores) if is_map else scores).astype(np.float32)
