"""Attribute filters such as ``depth <= 4.6``. They are parsed, never run as code."""

import operator
import re

import numpy as np
import pandas as pd

from lsscloud.errors import InputError
from lsscloud.storage.tables import find_column, matches, numbers

_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|==|!=|<>|=|<|>)\s*([^<>=]+?)\s*")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
#: Only before another comparison: in "type = rock and soil" the word joins nothing.
_AND = re.compile(r"\s+(?:and|&&?)\s+(?=(?:(?!\sand\s)[^<>=])+[<>=])", re.IGNORECASE)


def rows_meeting(table: pd.DataFrame, condition: str, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Which rows meet `condition`, and which have the values to tell.

    A condition is ``COLUMN OPERATOR VALUE``, or several joined by ``and``. With ``=`` and ``!=``,
    ``a|b`` means either value. A row with an empty value meets no condition.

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
        choices = [matches(column, choice.strip(" \"'")) for choice in value.split("|")]
        return np.any(choices, axis=0) == (sign in ("=", "=="))
    try:
        limit = float(value)
    except ValueError:
        raise InputError(f"{sign} needs a number such as 4.6 after it, not {value!r}.") from None
    values = numbers(column, what)
    # A file's single-precision 4.6 must equal the 4.6 that the user typed.
    return _ORDERINGS[sign](values, float(np.float32(limit)) if column.dtype == "f4" else limit)
