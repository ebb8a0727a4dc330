"""Showing a function's options in its signature and its help, from their one declaration."""

import inspect
import operator
import os
import re
import textwrap
from collections.abc import Callable, Sequence
from functools import reduce
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BeforeValidator, SkipValidation

from lsscloud.options.base import CommaSeparated, OneOrMany, Options, path_as_text
from lsscloud.options.paths import IsPath

Function = TypeVar("Function", bound=Callable[..., Any])

#: The entry for ``**options`` among a docstring's parameters.
_ENTRY = re.compile(r"^\*\*\w+\n(?:    .*\n?)*", re.MULTILINE)
_AFTER_PARAMETERS = re.compile(r"\n+(?=(?:Returns|Examples)\n---)|\Z")


def takes(*groups: type[Options]) -> Callable[[Function], Function]:
    """Declare that a function's ``**options`` are the fields of `groups`.

    `help` and notebooks then list them. Editors read the same from ``lsscloud/__init__.pyi``,
    which ``scripts/write_stub.py`` writes.
    """

    def declare(function: Any) -> Any:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        fields = {
            name: field
            for group in groups
            for name, field in group.model_fields.items()
            if name not in signature.parameters
        }
        named += [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.get_default(call_default_factory=True),
                annotation=_accepted(field.annotation, field.metadata),
            )
            for name, field in fields.items()
        ]
        entries = "".join(
            f"{name}\n{textwrap.indent(field.description or '', '    ')}\n"
            for name, field in fields.items()
        )
        function.__signature__ = signature.replace(parameters=named)
        section = f"\n\nOther Parameters\n----------------\n{entries}\n"
        text = _ENTRY.sub("", inspect.getdoc(function) or "")
        function.__doc__ = _AFTER_PARAMETERS.sub(lambda _: section, text, count=1)
        return function

    return declare


def _accepted(kind: Any, marks: Sequence[Any] = ()) -> Any:
    """The type that a user may give, which validators make wider than the one that is kept."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _accepted(parts[0], [*parts[1:], *marks])
    if origin in (Union, UnionType):
        kind = reduce(operator.or_, map(_accepted, parts))
    elif origin is list:
        item = _accepted(parts[0])
        kind = Sequence[item]  # type: ignore[valid-type]
        kind = item | kind if OneOrMany in marks or CommaSeparated in marks else kind
    for mark in marks:
        if mark == CommaSeparated:
            kind = str | kind
        elif isinstance(mark, IsPath) or getattr(mark, "func", None) is path_as_text:
            kind = kind | os.PathLike[str]
        elif mark is SkipValidation or (isinstance(mark, BeforeValidator) and mark != OneOrMany):
            kind = kind | Any
    return kind
