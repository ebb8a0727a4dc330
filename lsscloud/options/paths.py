"""Marks the options whose text is a path, which a pipeline file counts from its own folder."""

from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel


@dataclass(frozen=True)
class IsPath:
    """Goes anywhere in an option's ``Annotated[...]``, or in that of its items."""

    #: What the option takes besides paths, such as ``auto``.
    words: tuple[str, ...] = ()
    #: The option takes ``[NAME=]MODEL``, where a model is a file or one that needs no training.
    is_model: bool = False


def as_word(value: Any) -> str | None:
    """Text in the spelling of `IsPath.words`, to compare with them."""
    return value.lower().replace("_", "-") if isinstance(value, str) else None


def path_options(group: type[BaseModel]) -> dict[str, IsPath]:
    """The options of a group that take paths. Of two marks on one, the outer counts."""
    return {
        name: marks[-1]
        for name, field in group.model_fields.items()
        if (marks := _marks([field.annotation, *field.metadata]))
    }


def _marks(parts: Any) -> list[IsPath]:
    found = ([part] if isinstance(part, IsPath) else _marks(get_args(part)) for part in parts)
    return [mark for marks in found for mark in marks]
