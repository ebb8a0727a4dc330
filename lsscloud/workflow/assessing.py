"""From elevations to scores: the hydrology and the models of one map."""

import logging
from functools import cache, partial
from typing import Any

import numpy as np

from lsscloud.errors import InputError
from lsscloud.hydrology.domains import WHOLE_AREA, nested_basins
from lsscloud.hydrology.half_basins import half_basins
from lsscloud.hydrology.links import trace_links
from lsscloud.hydrology.routing import FLOW_LAYERS, Flow, route
from lsscloud.hydrology.units import catchments
from lsscloud.models.morphometric.ranking import HILLSLOPES, KIND, Morphometric, buffer_halo
from lsscloud.pipeline.plan import Plan
from lsscloud.publish.cube import Variable
from lsscloud.publish.run_folder import Maps
from lsscloud.publish.unit_table import SCORE
from lsscloud.tiling.passes import Workspace
from lsscloud.tiling.rasters import Raster, ScratchRaster

log = logging.getLogger(__name__)


def assess(work: Workspace, plan: Plan, elevation: Raster) -> Maps:
    """Route the flow, cut the slope units, and fit or run every model."""
    options, halo = plan.options, buffer_halo(work.grid, plan.options.stream_buffer)
    unit_method, domain_method = _keyword(options.units), _keyword(options.domains[0])
    own_units = unit_method not in ("catchments", "half-basins")
    own_domains = len(options.domains) > 1 or domain_method not in ("auto", "none")

    # The user's layers come first, so that a fault in one shows before the long work.
    surface = streams = units = zonings = None
    if own_units or own_domains or options.streams is not None or options.routing_dem is not None:
        from lsscloud.hydrology import mapped

        if options.routing_dem is not None:
            surface = mapped.conditioned_surface(work, elevation, options.routing_dem)
        if options.streams is not None:
            streams = mapped.read_streams(work, options.streams, halo)
        units = mapped.read_units(work, elevation, options.units) if own_units else None
        zonings = mapped.read_domains(work, options.domains) if own_domains else None

    # Only layers and trained models read the flow on gentle ground, or after the ranking.
    ranks_only = not options.layers and list(plan.models) == [KIND]
    flow = route(
        work,
        elevation,
        surface=surface,
        stream_area_m2=options.stream_area,
        keep_filled="filled" in options.layers,
        stream_halo=halo,
        least_slope=options.min_slope if ranks_only else 0,
    )
    streams = streams or flow.stream
    links = cache(partial(trace_links, work, flow, flow.stream_cells))
    if units is None:
        by_banks = unit_method == "half-basins"
        units = half_basins(work, flow) if by_banks else catchments(work, flow, links())
    if not units.ids.size:
        raise InputError(
            "The DEM has no land in this area: every cell is nodata or under -500 m. "
            "Check --aoi, --nodata and --z-unit."
        )

    scores: dict[str, Raster] = {}
    models: dict[str, dict[str, Any]] = {}
    for kind, model in plan.models.items():
        if model is not None:
            from lsscloud.models.trained.scoring import score

            scores |= score(model, work, elevation, flow, units.raster, plan.layers)
            models[kind] = model.provenance()
            continue
        if zonings is None:
            zonings = [WHOLE_AREA]
            if domain_method == "auto":
                zonings = nested_basins(work, links())
                work.discard(links().patches.name)
        scores[SCORE + KIND], facts = Morphometric.fit(work, flow, streams, zonings, options)
        stream_area_m2 = flow.stream_cells * work.grid.cell_area_m2
        models[kind] = {"kind": kind, "stream_area_m2": stream_area_m2, **facts}
        if not facts["hillslope_cells"]:
            log.warning(
                "The terrain is too flat for the morphometric model: no hillslope outside the "
                "stream buffer is steeper than %g°, so every assessed cell scores 0.",
                options.min_slope,
            )
    if ranks_only:
        work.discard(flow.upslope_slope.name, flow.cells.name, flow.direction.name)
    spent = [HILLSLOPES]
    # A run that resumes reads these two again to place landslides, or to average over units.
    if ranks_only and options.inventory is None:
        spent += [
            raster.name for raster in (elevation, units.raster) if isinstance(raster, ScratchRaster)
        ]
    every_extra = _extra_layers(flow, streams)
    extras = {name: every_extra[name] for name in options.layers}
    return Maps(elevation, units, models, scores, extras, spent)


def _keyword(source: Any) -> str | None:
    return source.lower().replace("_", "-") if isinstance(source, str) else None


def _extra_layers(flow: Flow, streams: Raster) -> dict[str, tuple[Raster, Variable]]:
    return {
        name: (raster, Variable(dtype, FLOW_LAYERS[name], 255 if dtype is np.uint8 else np.nan))
        for name, (raster, dtype) in flow.layers().items()
    } | {
        "slope": (flow.slope, Variable(np.float32, {"units": "degree", "long_name": "slope"})),
        "stream": (streams, Variable(np.uint8, {"long_name": "1 on a stream cell"}, 0)),
    }
