"""From what users ask for (names, families, sets and radii) to variables on a grid."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lsscloud.errors import InputError, nearest
from lsscloud.options.terrain import TerrainOptions, canonical_radius
from lsscloud.terrain.footprints import MAX_RADIUS_CELLS, Footprint
from lsscloud.terrain.sets import PAPER_RADII, SETS
from lsscloud.terrain.table import KINDS, Basis, Kind, stored

if TYPE_CHECKING:
    from lsscloud.tiling.grid import Grid

_ONE_CELL = Footprint((0,))
_NAME = re.compile(r"(.*?)(?:_r(\d[\d.]*m?))?", re.DOTALL)


@dataclass(frozen=True)
class Variable:
    """An entry of the table with its window on one grid."""

    name: str
    #: Its entry in the table; None for an ancillary layer.
    family: str | None
    attrs: dict[str, Any]
    window: Footprint = _ONE_CELL

    @classmethod
    def named(cls, name: str, grid: "Grid") -> "Variable":
        """The variable with a name that `resolve` gave."""
        kind, radius = _parse(name)
        size = radius or kind.square
        attrs = {"long_name": kind.description, "units": kind.units}
        if size is None:
            return cls(name, kind.name, attrs)
        metres, length = size.endswith("m"), float(size.rstrip("m"))
        across, down = (length / grid.dx, length / grid.dy) if metres else (length, length)
        if max(across, down) >= MAX_RADIUS_CELLS + 1:
            raise InputError(
                f"The window of {name} reaches {max(across, down):,.0f} cells, past the limit of "
                f"{MAX_RADIUS_CELLS:,}. Choose a smaller radius or a coarser --resolution."
            )
        square = radius is None or kind.basis is Basis.QUADRATIC
        window = (Footprint.square if square else Footprint.circle)(across, down)
        if radius:
            attrs["long_name"] += f" (radius {length:g} {'m' if metres else 'cells'})"
        return cls(name, kind.name, attrs, window.at_least_3x3() if metres else window)

    @property
    def kind(self) -> Kind:
        return KINDS[self.family] if self.family else stored(self.name)

    @property
    def halo(self) -> int:
        return max(self.window.across, self.window.down) + self.kind.halo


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
    return _split(name)[0] in KINDS


def _expand(members: Iterable[str], radii: Sequence[str]) -> list[str]:
    fixed, families = [], []
    for kind, radius in map(_parse, members):
        if kind.windowed and not radius and not kind.square:
            families.append(kind.name)
        else:
            fixed.append(f"{kind.name}_r{radius}" if radius else kind.name)
    return fixed + [f"{family}_r{radius}" for radius in radii for family in families]


def _split(name: str) -> tuple[str, str | None]:
    match = _NAME.fullmatch(name)
    assert match is not None  # the pattern takes any text
    return match[1], match[2]


def _parse(name: str) -> tuple[Kind, str | None]:
    family, radius = _split(name)
    if family not in KINDS:
        known = [
            f"{kind.name}_r{radius}" if radius and kind.windowed else kind.name
            for kind in KINDS.values()
        ]
        raise InputError(f"There is no variable {name!r}. {nearest(name, [*known, *SETS])}")
    if radius and not KINDS[family].windowed:
        raise InputError(f"There is no variable {name!r}: {family} has no radius. Use {family}.")
    try:
        return KINDS[family], radius and canonical_radius(radius)
    except ValueError as error:
        raise InputError(f"There is no variable {name!r}: {error}.") from None
