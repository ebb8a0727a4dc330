"""What every group of options shares: strict names, and errors that offer the nearest one."""

import os
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from lsscloud.errors import InputError, nearest, redact
from lsscloud.options.paths import IsPath


def path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _split_commas(value: Any) -> Any:
    parts = (item.split(",") if isinstance(item, str) else [item] for item in _as_list(value))
    flat = (part.strip() if isinstance(part, str) else part for group in parts for part in group)
    return [part for part in flat if part != ""]


#: A local path or an fsspec URL.
Location = Annotated[str, BeforeValidator(path_as_text), IsPath()]
#: Marks a list option that also takes one bare value.
OneOrMany = BeforeValidator(_as_list)
#: Marks a list option that also takes ``"a,b,c"``.
CommaSeparated = BeforeValidator(_split_commas)


class Options(BaseModel):
    """A group of options. A field's docstring is its help text."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        """Validate keyword arguments, raising `InputError` on a wrong name or value."""
        return split_options(given, cls)[0]

    def given(self) -> dict[str, Any]:
        """The options that the user set, as keyword arguments."""
        return {name: getattr(self, name) for name in sorted(self.model_fields_set)}


def describe_faults(error: ValidationError, dashes: str = "") -> str:
    """One sentence for each wrong value, naming options as the command line does with `dashes`."""
    sentences = []
    for fault in error.errors():
        name = str(fault["loc"][0]) if fault["loc"] else "values"
        name = dashes + name.replace("_", "-") if dashes else name
        cause = fault["msg"].removeprefix("Value error, ").rstrip(".?")
        sentences.append(f"Option {name}: {cause} (got {redact(repr(fault['input'])):.80}).")
    return " ".join(sentences)


def split_options(given: dict[str, Any], *groups: type[Options]) -> tuple[Any, ...]:
    """Validate one function's keyword arguments into one object for each of `groups`."""
    known = [name for group in groups for name in group.model_fields]
    for name in given:
        if name not in known:
            raise InputError(f"There is no option {name!r}. {nearest(name, known)}")
    try:
        return tuple(
            group(**{name: value for name, value in given.items() if name in group.model_fields})
            for group in groups
        )
    except ValidationError as error:
        raise InputError(describe_faults(error)) from None
