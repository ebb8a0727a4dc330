"""Marks the options whose text is a path, which a pipeline file counts from its own folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class IsPath:
    """Goes anywhere in an option's ``Annotated[...]``, or in that of its items."""

    #: What the option takes besides paths, such as ``auto``.
    words: tuple[str, ...] = ()
    #: The option takes ``[NAME=]MODEL``, where a model is a file or one that needs no training.
    is_model: bool = False
