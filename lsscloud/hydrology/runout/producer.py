"""Runout as a part of a map."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from lsscloud.errors import InputError, nearest
from lsscloud.hydrology.runout.exposure import CLASSES, Exposure
from lsscloud.hydrology.runout.hillsides import Hillsides, lattice_for
from lsscloud.hydrology.runout.mobility import Mobility
from lsscloud.hydrology.runout.tracing import halo
from lsscloud.layers.protocol import Layer, Producer, Result, Site
from lsscloud.options.runout import RunoutOptions
from lsscloud.tiling.grid import Grid

RUNOUT = Layer(
    "runout",
    "relative exposure to debris that starts on the cell or above it; NaN is not assessed",
    units="1",
    role="score",
    by_unit="max",
    classes=CLASSES,
)


@dataclass(frozen=True)
class Runout(Producer):
    """Carries the scores of the producer `source` downhill."""

    source: str
    #: The name of its layer of scores.
    scores: str
    options: RunoutOptions

    name = "runout"
    layers = (RUNOUT,)
    obeys = tuple(RunoutOptions.model_fields)
    on_land = True
    description = (
        "Ranks ground by how much debris from shallow slides and debris flows can pass over it. "
        "It gives no depth, speed or yearly probability, and covers no rockfall or deep slide."
    )

    @classmethod
    def chosen(cls, options: RunoutOptions, models: Sequence[Producer]) -> list["Runout"]:
        """The producer that `options` ask for, if any."""
        scores = {m.name: one.name for m in models for one in m.layers if one.role == "score"}
        name = models[0].name if options.runout is None else options.runout
        name = name if name in scores else name.lower().replace("-", "_")
        if name == "none":
            for option in (k for k, v in options if k.startswith("runout_") and v is not None):
                raise InputError(
                    f"--{option.replace('_', '-')} has no effect with --runout none. "
                    "Leave out one of the two."
                )
            return []
        if name not in scores:
            raise InputError(
                f"--runout {options.runout} names no model of this map. "
                f"{nearest(name, [*scores, 'none'])}"
            )
        return [cls(name, scores[name], options)]

    @property
    def _given(self) -> dict[str, float]:
        values = {f.name: getattr(self.options, f"runout_{f.name}") for f in fields(Mobility)}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def settings(self) -> Any:
        return {"source": self.source, **asdict(Mobility(**self._given))}

    @property
    def inputs(self) -> Sequence[Any]:
        return [] if self.options.runout_fit is None else [self.options.runout_fit]

    def needs(self, grid: Grid) -> Mapping[str, int]:
        for outlines in self.inputs:
            # Late, as it loads geopandas. A wrong file is refused now, before the models run.
            from lsscloud.hydrology.runout.fitting import read_outlines

            read_outlines(outlines, grid)
        return {"elevation": 0 if lattice_for(grid) else halo(grid), "water": 0, self.scores: 0}

    def produce(self, site: Site) -> Result:
        work, scores, averaged = site.work, site[self.scores], "runout-averaged"
        hillsides = Hillsides.of(work.tiling, site["elevation"], scores, site["water"])
        if lattice := lattice_for(work.grid):
            hillsides = hillsides.averaged(work, lattice, averaged, halo(lattice.grid))
        mobility, fitted_to = Mobility(**self._given), 0
        for outlines in self.inputs:
            from lsscloud.hydrology.runout.fitting import fit

            mobility, fitted_to = fit(work, hillsides, outlines, mobility, self._given)
        out = site.raster(RUNOUT.name)
        Exposure(hillsides, scores, mobility).write(work, out)
        work.discard(averaged)
        facts = {"source": self.source, "parameters": asdict(mobility), "fitted_to": fitted_to}
        return Result({RUNOUT.name: out}, facts)
