"""Attribute filters such as ``depth <= 4.6``. They are parsed, never run as code."""

import operator
import re

import numpy as np
import pandas as pd

from lsscloud.errors import InputError
from lsscloud.storage.tables import find_column, label_text, matches, numbers

_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|==|!=|<>|=|<|>)\s*([^<>=]+?)\s*")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
#: Only before another comparison: in "type = rock and soil" the word joins nothing.
_AND = re.compile(r"\s+(?:and|&&?)\s+(?=(?:(?!\sand\s)[^<>=])+[<>=])", re.IGNORECASE)
_MOST_LISTED = 20


def rows_meeting(table: pd.DataFrame, condition: str, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Which rows meet `condition`, and which have the values to tell.

    A condition is ``COLUMN OPERATOR VALUE``, or several joined by ``and``. With ``=`` and ``!=``,
    ``a|b`` means either value. A row with an empty value meets no condition. A value that no
    row holds is refused, as a slip of typing or of decoding would otherwise pass unseen.

    Examples
    --------
    >>> table = pd.DataFrame({"Depth": [2.0, 9.0, None], "type": ["Flow", "slide", "flow"]})
    >>> rows_meeting(table, "depth <= 4.6 and type = flow|slide", "The inventory")[0]
    array([ True, False, False])
    """
    met, known = np.ones(len(table), bool), np.ones(len(table), bool)
    for part in _AND.split(condition):
        parsed = _CONDITION.fullmatch(part)
        if parsed is None or re.search("[<>=]", parsed[1]):
            raise InputError(
                f"Cannot read the condition {condition!r}. Write a column, one of = != < <= > >=, "
                'and a value, as in "depth <= 4.6 and type = flow|slide".'
            )
        name, sign, value = parsed.groups()
        column = table[find_column(table, name.strip("\"'`"), what)]
        known &= column.notna().to_numpy()
        met &= _compare(column, sign, value, what)
    return met & known, known


def _compare(column: pd.Series, sign: str, value: str, what: str) -> np.ndarray:
    if sign not in _ORDERINGS:
        equal = sign in ("=", "==")
        choices = [choice.strip(" \"'") for choice in value.split("|")]
        found = [matches(column, choice) for choice in choices]
        for choice, rows in zip(choices, found, strict=True):
            # "!= none" is how to ask for every row that has a value.
            if not rows.any() and (equal or choice.casefold() != "none"):
                raise InputError(
                    f"{what} has no row with {choice!r} in its column {column.name!r}, which holds "
                    f"{_listed(column)}."
                )
        return np.any(found, axis=0) == equal
    try:
        limit = float(value)
    except ValueError:
        raise InputError(f"{sign} needs a number such as 4.6 after it, not {value!r}.") from None
    values = numbers(column, what)
    # A file's single-precision 4.6 must equal the 4.6 that the user typed.
    return _ORDERINGS[sign](values, float(np.float32(limit)) if column.dtype == "f4" else limit)


def _listed(column: pd.Series) -> str:
    values = column.dropna().map(label_text).value_counts().index
    text = ", ".join(f"{value!r:.60}" for value in values[:_MOST_LISTED]) or "nothing"
    if values.size > _MOST_LISTED:
        text += f" and {values.size - _MOST_LISTED:,} more"
    return text if text.isascii() else f"{text}. If letters look wrong, save the file as UTF-8"
