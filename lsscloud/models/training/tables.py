"""From a user's table to a sample: which column is what."""

import logging
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyproj

from lsscloud.errors import InputError
from lsscloud.inventory.coordinates import WGS84, coordinate_pairs, read_coordinates
from lsscloud.models.training.samples import Sample
from lsscloud.options.training import TableOptions
from lsscloud.storage.tables import (
    comparable,
    find_column,
    label_text,
    matches,
    numbers,
    plain_name,
    says_absent,
)

log = logging.getLogger(__name__)

TABLE = "The sample table"
#: What GIS software writes for a point that misses a raster.
NO_DATA = -9999
_LABELS = ("landslide", "class", "label")
#: Tables are often sorted by class, so a row number would predict it perfectly.
_ROW_NUMBERS = ("id", "fid", "oid", "objectid", "index", "unnamed0", "pointid", "geometry")
#: A column with fewer rows than this to a category names rows, not classes of them.
_ROWS_TO_A_CATEGORY = 2
_FEW_CODES = 30


def read_sample(table: pd.DataFrame, options: TableOptions) -> Sample:
    """The rows of `table` that have a label and every variable."""
    if table.empty:
        raise InputError(f"{TABLE} has no rows. Give one row for each landslide and absence.")
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{TABLE} has two columns called {twice!r}. Rename or remove one.")
    label = _label_column(table, options.label)
    pairs = coordinate_pairs(table.drop(columns=label), options.coordinates or (), TABLE)
    coordinates = [column for pair in pairs for column in pair]
    declared = [find_column(table, name, TABLE) for name in options.categorical]
    columns = _variable_columns(table, label, coordinates, declared, options.variables)

    values, categories = np.empty((len(columns), len(table)), np.float32), {}
    for row, column in zip(values, columns, strict=True):
        if column in declared or _holds_classes(table[column]):
            row[:], categories[str(column)] = _as_codes(table[column])
            _note_spellings(str(column), categories[str(column)])
        else:
            with np.errstate(over="ignore"):  # what is too large for a tree counts as missing
                row[:] = as_numbers(table[column], TABLE)
    values[values == NO_DATA] = np.nan
    _note_codes([name for name in columns if str(name) not in categories], table)
    failed, labelled = _outcomes(table[label], options.positive)
    points, crs = _places(table, pairs, options)

    gaps = dict(zip(map(str, columns), ~np.isfinite(values), strict=True)) | {label: ~labelled}
    if points is not None:
        gaps["the coordinates"] = ~np.isfinite(points).all(axis=1)
    sample = Sample(
        [str(column) for column in columns], values, failed, categories, points, crs=crs
    )
    return sample.take(complete_rows(gaps, failed))


def complete_rows(gaps: dict[str, np.ndarray], failed: np.ndarray) -> np.ndarray:
    """The rows with none of the `gaps`. The others are counted in the log."""
    complete = ~np.any(list(gaps.values()), axis=0)
    if not complete.all():
        worst = max(gaps, key=lambda name: gaps[name].sum())
        lost = f"{(~complete).sum():,} of {complete.size:,} rows"
        if any(2 * complete[side].sum() < side.sum() for side in (failed, ~failed)):
            raise InputError(
                f"{lost} lack a value, most often in {worst}: over half of a class. "
                "Fill it in, leave it out of --variables, or keep to the ground that has it."
            )
        log.warning("Left out %s that lack a value, most often in %s.", lost, worst)
    return complete


def as_numbers(column: pd.Series, what: str) -> np.ndarray:
    """The column's numbers, without a copy where they are NumPy's already."""
    plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    return column.to_numpy() if plain else numbers(column, what)


def _label_column(table: pd.DataFrame, label: str | None) -> Any:
    if label is not None:
        return find_column(table, label, TABLE)
    found = [column for column in table.columns if plain_name(column) in _LABELS]
    if len(found) != 1:
        raise InputError(
            f"{TABLE} has no single column called landslide, class or label. "
            "Name the one that tells landslides from absences with --label."
        )
    return found[0]


def _places(
    table: pd.DataFrame, pairs: list[list[Any]], options: TableOptions
) -> tuple[np.ndarray | None, str | None]:
    """Each row's x and y, and their CRS as WKT, as far as they are known."""
    if getattr(table, "active_geometry_name", None) and not options.coordinates:
        points, crs = table.representative_point().bounds.to_numpy()[:, :2], table.crs
    elif pairs:
        x, y, are_degrees = read_coordinates(table[pairs[0][0]], table[pairs[0][1]], TABLE)
        points, crs = np.column_stack([x, y]), WGS84 if are_degrees else table.attrs.get("crs")
    else:
        return None, None
    crs = options.table_crs or crs
    return points, pyproj.CRS(crs).to_wkt() if crs else None


def _variable_columns(
    table: pd.DataFrame,
    label: Any,
    coordinates: list[Any],
    declared: list[Any],
    wanted: Sequence[str] | None,
) -> list[Any]:
    if wanted:
        columns = list(dict.fromkeys(find_column(table, name, TABLE) for name in wanted))
        if label in columns:
            raise InputError(f"The label {label!r} cannot predict itself. Take it off --variables.")
        return columns
    # A Dataset made into a table repeats its spatial_ref on every row.
    others = [column for column in table if column not in (label, *coordinates, "spatial_ref")]
    notes = [
        column
        for column in others
        if column not in declared
        and (
            plain_name(column) in _ROW_NUMBERS
            or table[column].dtype.name == "geometry"
            or (pd.api.types.is_string_dtype(table[column].dtype) and table[column].nunique() == 1)
        )
    ]
    if notes:
        log.info("Not used as variables: %s.", ", ".join(map(str, notes)))
    columns = [column for column in others if column not in notes]
    if not columns:
        raise InputError(f"{TABLE} has no column to predict from. Name some with --variables.")
    return columns


def _holds_classes(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.is_numeric_dtype(column):
        return False
    # Numbers with a slip among them are not classes, and `numbers` will point at the slip.
    return column.dropna().astype(str).str.fullmatch(r"[-+−(\d.,' eE]*\d[-)%]?").mean() < 0.5


def _note_codes(quantities: list[Any], table: pd.DataFrame) -> None:
    few = min(_FEW_CODES, len(table) // _FEW_CODES)
    whole = (name for name in quantities if pd.api.types.is_integer_dtype(table[name]))
    if suspects := [str(name) for name in whole if 2 < table[name].nunique() <= few]:
        log.info(
            "Taken as quantities; if they are codes of classes, add --categorical %s",
            ",".join(suspects),
        )


def _as_codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, distinct = pd.factorize(column)
    merged, labels = pd.factorize(np.array([label_text(label) for label in distinct], object))
    if _ROWS_TO_A_CATEGORY * labels.size > max(column.size, 20):
        raise InputError(
            f"{TABLE} has {labels.size:,} categories in the {column.size:,} rows of column "
            f"{column.name!r}, too many to learn from. Leave it out with --variables."
        )
    return np.append(merged, np.nan)[codes], list(labels)


def _outcomes(column: pd.Series, positive: Any) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are landslides, and which have a label at all."""
    classes = {comparable(value): value for value in column.dropna().unique()}
    listed = ", ".join(repr(label_text(value)) for value in list(classes.values())[:6])
    if len(classes) > 2:
        raise InputError(
            f"The label column {column.name!r} holds {len(classes):,} values ({listed}), but there "
            "must be two: landslide and absence. Mend them, or name another column with --label."
        )
    if positive is None:
        stable = list(filter(says_absent, classes))
        others = classes.keys() - stable
        positive = others.pop() if len(others) == 1 and (stable or others == {1}) else None
    if positive is None or comparable(positive) not in classes:
        raise InputError(
            f"The label column {column.name!r} holds {listed or 'nothing'}. "
            "Say which value marks a landslide with --positive."
        )
    return matches(column, positive), column.notna().to_numpy()


def _note_spellings(column: str, labels: Sequence[str]) -> None:
    """Soil map symbols differ by case alone, so such names may or may not be one category."""
    seen: dict[str, str] = {}
    for label in labels:
        key = unicodedata.normalize("NFKC", label).casefold().strip(" .")
        if (first := seen.setdefault(key, label)) != label:
            log.warning(
                "Column %r has both %r and %r, which count as two categories. "
                "If they are one, spell them alike.",
                column,
                first,
                label,
            )
