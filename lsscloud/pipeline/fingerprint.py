"""What a run was made from: its record for the STAC item, and a digest of its content."""

import json
import re
from typing import Any

import xxhash

from lsscloud import __version__
from lsscloud.errors import public_name, redact

#: Goes up whenever the same inputs would give another map or other scratch records.
METHOD_VERSION = 2
#: Options whose text is never a source, and may hold a slash. Any other text may be one.
_WORDS = re.compile(r"title|where|equals|presence|coordinates|asset|weight|.*(column|crs|layer)")


def recorded(value: Any, option: str = "") -> Any:
    """An option's value as JSON that may be published: each source has its `public_name`.

    Two files of one name look alike in it, so a fingerprint also needs their content.
    """
    if isinstance(value, dict):
        return {str(key): recorded(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [recorded(item, option) for item in value]
    if isinstance(value, str):
        if _WORDS.fullmatch(option) and not value.startswith("/"):
            return redact(value) if "://" in value else value
        if named := re.fullmatch(r"([\w -]+=)(.+)", value):
            return named[1] + public_name(named[2])
    return value if isinstance(value, int | float | None) else public_name(value)


def digest(*parts: Any) -> str:
    """Sixteen hexadecimal digits that stand for `parts` under this release's methods."""
    text = json.dumps([__version__, METHOD_VERSION, *parts], sort_keys=True)
    return xxhash.xxh3_64_hexdigest(text.encode())
