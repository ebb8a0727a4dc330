"""What a run was made from: its record for the STAC item, and a digest of its content."""

import json
import os
from typing import Any

import xxhash

from lsscloud import __version__
from lsscloud.errors import redact

#: Goes up whenever the same inputs would give another map or other scratch records.
METHOD_VERSION = 2


def recorded(value: Any) -> Any:
    """An option's value as JSON, with no token. An object is named only by its type."""
    if isinstance(value, dict):
        return {str(key): recorded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [recorded(item) for item in value]
    if isinstance(value, str | os.PathLike):
        return redact(os.fspath(value))
    return value if isinstance(value, int | float | None) else f"<{type(value).__name__}>"


def digest(*parts: Any) -> str:
    """Sixteen hexadecimal digits that stand for `parts` under this release's methods."""
    text = json.dumps([__version__, METHOD_VERSION, *parts], sort_keys=True)
    return xxhash.xxh3_64_hexdigest(text.encode())
