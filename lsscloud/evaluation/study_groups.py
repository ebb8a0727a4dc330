"""The sets of variables that a study compares: by subject, and by window size."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from lsscloud.errors import InputError, nearest
from lsscloud.models.training.samples import Sample
from lsscloud.terrain.variables import is_built_in

Groups = dict[str, list[str]]

TERRAIN = "terrain"
_DISTANCE = re.compile(r"dist|cost", re.IGNORECASE)
#: As in ``roughness_r7``, ``roughness_r30m`` or ``sp21``.
_WINDOWED = re.compile(r"(.*?\D)(\d+(?:\.\d+)?)(m?)", re.IGNORECASE)


def subject_groups(sample: Sample, declared: Sequence[str]) -> Groups:
    """The `declared` groups and the rest, or else groups told apart by name and type."""
    if declared:
        groups = dict(_declared(text, sample.names) for text in declared)
        named = {name for names in groups.values() for name in names}
        if rest := [name for name in sample.names if name not in named]:
            groups.setdefault("other" if TERRAIN in groups else "the rest", []).extend(rest)
        return groups
    # Under lsscloud's own names, what is not terrain is known. In another table it is not.
    own_names = 2 * sum(map(is_built_in, sample.names)) > len(sample.names)
    groups = {}
    for name in sample.names:
        if name in sample.categories:
            group = "categories"
        elif is_built_in(name):
            group = TERRAIN
        elif _DISTANCE.search(name):
            group = "distances"
        else:
            group = "other" if own_names else TERRAIN
        groups.setdefault(group, []).append(name)
    return groups


def window_groups(names: Sequence[str]) -> Groups:
    """For each window size, its variables and those that have no window.

    A number at the end of a name is a size if the name also occurs with another number.
    """
    parts = {name: match for name in names if (match := _WINDOWED.fullmatch(name))}
    families = Counter(match[1] for match in parts.values())
    sizes = {
        name: (match[3].lower(), float(match[2]))
        for name, match in parts.items()
        if families[match[1]] > 1 or is_built_in(name)
    }
    # A lone series, such as x1, x2 and x3, numbers its variables and has no windows.
    if len({parts[name][1] for name in sizes}) < 2 and not any(map(is_built_in, sizes)):
        return {}
    return {
        f"{size[1]:g}{size[0]}": [name for name in names if sizes.get(name, size) == size]
        for size in sorted(set(sizes.values()))
    }


def _declared(text: str, names: Sequence[str]) -> tuple[str, list[str]]:
    group, _, listed = (part.strip() for part in text.partition("="))
    if not group or not listed:
        raise InputError(f"The group {text!r} names no columns. Write it as NAME=COLUMN,COLUMN.")
    members = set()
    for pattern in (part.strip().casefold() for part in listed.split(",")):
        found = {
            name
            for name in names
            if name.casefold() == pattern or fnmatchcase(name.casefold(), pattern)
        }
        if not found:
            raise InputError(
                f"The group {group!r} lists {pattern!r}, which is no variable of the table. "
                + nearest(pattern, names)
            )
        members |= found
    return group, [name for name in names if name in members]
