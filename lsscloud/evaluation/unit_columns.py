"""A few columns of some slope units, gathered from a table of any length."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

#: Yields the unit table in parts, by ascending id, with just the columns asked for.
UnitBatches = Callable[[list[str]], Iterable[pa.Table]]


def unit_columns(unit_batches: UnitBatches, columns: list[str], ids: np.ndarray) -> pd.DataFrame:
    """These columns of the units with these ascending `ids`, indexed by id."""
    parts = []
    for batch in unit_batches(["slope_unit", *columns]):
        own = batch["slope_unit"].to_numpy()
        wanted = ids[ids.searchsorted(own[0]) : ids.searchsorted(own[-1], "right")]
        rows = own.searchsorted(wanted)
        parts.append(batch.take(rows[own[rows] == wanted]))
    table = pa.concat_tables(parts)
    return pd.DataFrame(
        {name: table[name].to_numpy() for name in columns}, table["slope_unit"].to_numpy()
    )
