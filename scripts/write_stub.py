"""Write lsscloud/__init__.pyi, from which editors learn the public functions and their options.

Run it after a change to an option or a public function: ``python scripts/write_stub.py``.
"""

import inspect
import re
import sys
from collections import defaultdict
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin

import lsscloud

STUB = Path(__file__).parents[1] / "lsscloud/__init__.pyi"
_HEAD = "# Written by scripts/write_stub.py: do not edit.\n# ruff: noqa\n# fmt: off\n"


def stub() -> str:
    imports: dict[str, set[str]] = defaultdict(set)

    def imported(match: re.Match[str]) -> str:
        module, name = match[1], match[2]
        package = module.partition(".")[0]
        is_public = package != "lsscloud" and hasattr(sys.modules[package], name)
        imports[package if is_public else module].add(name)
        return name

    def spelled(kind: Any) -> str:
        if get_origin(kind) in (Union, UnionType):
            parts = dict.fromkeys(map(spelled, get_args(kind)))
            return " | ".join(sorted(parts, key=lambda part: (part == "None", part == "Any")))
        if kind in (None, type(None)):
            return "None"
        if inspect.isclass(get_origin(kind)):
            return f"{spelled(get_origin(kind))}[{', '.join(map(spelled, get_args(kind)))}]"
        text = f"{kind.__module__}.{kind.__name__}" if inspect.isclass(kind) else repr(kind)
        return re.sub(r"^([\w.]+)\.(\w+)", imported, text.removeprefix("builtins."))

    functions = []
    for name in lsscloud.__all__:
        member = getattr(lsscloud, name)
        if not (inspect.isfunction(member) and hasattr(member, "__signature__")):
            imports[member.__module__].add(name)
            continue
        signature, lines = inspect.signature(member), []
        for parameter in signature.parameters.values():
            if parameter.kind is parameter.KEYWORD_ONLY and "*" not in lines:
                lines.append("*")
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            lines.append(f"{parameter.name}: {spelled(parameter.annotation)}{default}")
        listed = "".join(f"    {line},\n" for line in lines)
        summary, result = member.__doc__.partition("\n")[0], spelled(signature.return_annotation)
        functions.append(f'def {name}(\n{listed}) -> {result}:\n    """{summary}"""\n')

    head = [
        f"from {module} import "
        + ", ".join(f"{n} as {n}" if n in lsscloud.__all__ else n for n in sorted(names))
        for module, names in sorted(imports.items())
    ]
    return "\n".join([_HEAD, *head, "\n__version__: str\n", *functions])


if __name__ == "__main__":
    STUB.write_text(stub())
