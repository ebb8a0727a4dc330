"""From what users ask for (names, families, sets and radii) to variables on a grid."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lsscloud.errors import InputError, nearest
from lsscloud.options.terrain import TerrainOptions, canonical_radius
from lsscloud.terrain.neighbourhoods import MAX_RADIUS_CELLS, Neighbourhood
from lsscloud.terrain.sets import PAPER_RADII, SETS
from lsscloud.terrain.table import DEFINITIONS, Basis, Definition, stored

if TYPE_CHECKING:
    from lsscloud.tiling.grid import Grid

_ONE_CELL = Neighbourhood((0,))
_NAME = re.compile(r"(.*?)(?:_r(\d[\d.]*m?))?", re.DOTALL)


@dataclass(frozen=True)
class Variable:
    """An entry of the table with its window on one grid."""

    name: str
    #: Its entry in the table; None for an ancillary layer.
    family: str | None
    attrs: dict[str, Any]
    window: Neighbourhood = _ONE_CELL

    @classmethod
    def named(cls, name: str, grid: "Grid") -> "Variable":
        """The variable with a name that `resolve` gave."""
        definition, radius = _parse(name)
        size = radius or definition.square
        attrs = {"long_name": definition.description, "units": definition.units}
        if size is None:
            return cls(name, definition.name, attrs)
        metres, length = size.endswith("m"), float(size.rstrip("m"))
        across, down = (length / grid.dx, length / grid.dy) if metres else (length, length)
        if max(across, down) >= MAX_RADIUS_CELLS + 1:
            raise InputError(
                f"The window of {name} reaches {max(across, down):,.0f} cells, past the limit of "
                f"{MAX_RADIUS_CELLS:,}. Choose a smaller radius or a coarser --resolution."
            )
        square = radius is None or definition.basis is Basis.QUADRATIC
        window = (Neighbourhood.square if square else Neighbourhood.circle)(across, down)
        if radius:
            attrs["long_name"] += f" (radius {length:g} {'m' if metres else 'cells'})"
        return cls(name, definition.name, attrs, window.at_least_3x3() if metres else window)

    @property
    def definition(self) -> Definition:
        return DEFINITIONS[self.family] if self.family else stored(self.name)

    @property
    def halo(self) -> int:
        return max(self.window.across, self.window.down) + self.definition.halo


def resolve(variables: str | Sequence[str], radii: Any, grid: "Grid") -> list[str]:
    """The full name of every variable that `variables` stands for, each once.

    A set, and a family with no radius in its name, take `radii` if they are given.
    """
    options = TerrainOptions.parse({"variables": variables, "radii": radii})
    names: list[str] = []
    for given in options.variables:
        name = re.sub(r"[\s-]+", "_", given.lower())
        members = SETS[name](grid) if name in SETS else [name]
        if name in SETS and options.radii:
            members = [_split(member)[0] for member in members]
        names += _expand(members, options.radii or PAPER_RADII)
    return [Variable.named(name, grid).name for name in dict.fromkeys(names)]


def is_built_in(name: str) -> bool:
    """Whether `name` belongs to the table, and not to an ancillary layer."""
    return _split(name)[0] in DEFINITIONS


def _expand(members: Iterable[str], radii: Sequence[str]) -> list[str]:
    fixed, families = [], []
    for definition, radius in map(_parse, members):
        if definition.windowed and not radius and not definition.square:
            families.append(definition.name)
        else:
            fixed.append(f"{definition.name}_r{radius}" if radius else definition.name)
    return fixed + [f"{family}_r{radius}" for radius in radii for family in families]


def _split(name: str) -> tuple[str, str | None]:
    match = _NAME.fullmatch(name)
    assert match is not None  # the pattern takes any text
    return match[1], match[2]


def _parse(name: str) -> tuple[Definition, str | None]:
    family, radius = _split(name)
    if family not in DEFINITIONS:
        known = [
            f"{definition.name}_r{radius}" if radius and definition.windowed else definition.name
            for definition in DEFINITIONS.values()
        ]
        raise InputError(f"There is no variable {name!r}. {nearest(name, [*known, *SETS])}")
    if radius and not DEFINITIONS[family].windowed:
        raise InputError(f"There is no variable {name!r}: {family} has no radius. Use {family}.")
    try:
        return DEFINITIONS[family], radius and canonical_radius(radius)
    except ValueError as error:
        raise InputError(f"There is no variable {name!r}: {error}.") from None
