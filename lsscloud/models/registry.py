"""From what `--model` says to the models of a map."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lsscloud.errors import InputError
from lsscloud.models.morphometric.model import Morphometric
from lsscloud.models.pretrained.model import Pretrained
from lsscloud.models.protocol import Model
from lsscloud.models.slope import SlopeAlone
from lsscloud.options.mapping import MapOptions
from lsscloud.options.terrain import AncillaryOptions

#: The models that need no file, by kind.
BUILT_IN: dict[str, Callable[[MapOptions], Model]] = {
    Pretrained.kind: lambda _: Pretrained(),
    Morphometric.kind: Morphometric,
    SlopeAlone.kind: lambda _: SlopeAlone(),
}
#: The models of a map that names none. The first one leads.
DEFAULT = (Pretrained.kind, Morphometric.kind)

_NAME = r"[A-Za-z][A-Za-z0-9_-]{0,39}"
#: Evaluations keep these for the yardstick and for their own columns.
_RESERVED = (SlopeAlone.kind, "landslides", "others")


def open_models(options: MapOptions, ancillary: AncillaryOptions) -> list[Model]:
    """The models of a map, in the order given."""
    models = []
    for name, source in map(split_name, options.model or DEFAULT):
        model = _open(source, options, ancillary)
        models.append(model if name is None else model.named(_checked(name, model)))
    built_in = [model.kind for model in models if model.kind in BUILT_IN]
    for kind in (kind for kind in built_in if built_in.count(kind) > 1):
        raise InputError(f"The {kind} model is given twice, and would be the same. Give it once.")
    return models


def model_of(
    facts: Mapping[str, Any], folders: Sequence[Path], files: Sequence[Any]
) -> Model | None:
    """The model of which a run recorded these `facts`, if it is built in or its file is found."""
    if facts["kind"] in BUILT_IN:
        return BUILT_IN[facts["kind"]](MapOptions.parse({})).restored(facts)
    from lsscloud.models.trained.producer import Trained

    return Trained.found(facts, folders, files) if "digest" in facts else None


def split_name(given: Any) -> tuple[str | None, Any]:
    """The name, if there is one, and the model of ``[NAME=]MODEL`` or of a pair.

    Examples
    --------
    >>> split_name("wet=models/a=1.model"), split_name("models/a=1.model")
    (('wet', 'models/a=1.model'), (None, 'models/a=1.model'))
    """
    if isinstance(given, tuple):
        return given
    match = isinstance(given, str) and re.fullmatch(f"({_NAME})=(.+)", given)
    return (match[1], match[2]) if match and not os.path.exists(given) else (None, given)


def _open(source: Any, options: MapOptions, ancillary: AncillaryOptions) -> Model:
    if isinstance(source, Model):
        return source
    if isinstance(source, str) and source.lower() in BUILT_IN:
        return BUILT_IN[source.lower()](options)
    from lsscloud.models.trained.producer import Trained

    return Trained.of(source, options, ancillary)


def _checked(given: Any, model: Model) -> str:
    name = str(given).lower().replace("-", "_")
    if not re.fullmatch(_NAME, name) or (name in _RESERVED and name != model.kind):
        raise InputError(
            f"A model cannot be called {given!r}. Its name is up to 40 letters, digits and _, "
            f"starts with a letter, and is none of {', '.join(_RESERVED)}."
        )
    return name
