"""``report.html``: one file that shows a run and explains it, with no network."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lsscloud.errors import redact
from lsscloud.evaluation.unit_columns import UnitBatches
from lsscloud.models.protocol import Model
from lsscloud.products import legend
from lsscloud.products.report_arrays import embed
from lsscloud.products.report_charts import response_charts, success_charts
from lsscloud.products.report_facts import listed_facts
from lsscloud.products.report_map import describe_map
from lsscloud.products.report_tables import describe_run
from lsscloud.products.report_templates import render
from lsscloud.products.verdict import verdict_of
from lsscloud.publish.contents import Contents
from lsscloud.publish.overview import Overview
from lsscloud.tiling.rasters import Raster

if TYPE_CHECKING:
    from lsscloud.inventory.landslides import Inventory

#: Stands before and after the most exposed features, which a pipeline finds after its map.
_EXPOSED = "<!-- most exposed -->"


def render_report(
    item: Mapping[str, Any],
    overview: Overview,
    unit_batches: UnitBatches,
    inventory: "Inventory | None" = None,
    rasters: Mapping[str, Raster] | None = None,
    models: Mapping[str, Model | None] | None = None,
) -> str:
    """The report on the run of the STAC `item`. The landslides of `inventory` go on its map.

    With the cube's `rasters`, a run that is shown cell by cell has each cell's score. With its
    `models` too, it has the reasons for each slope unit.
    """
    embedded = embed(item, overview, unit_batches, inventory, rasters, models or {})
    source = {"factors": [embedded.stride], "reasons": embedded.reasons}
    return render_page(item, source, embedded.arrays)


def render_page(
    item: Mapping[str, Any], source: Mapping[str, Any], arrays: Mapping[str, str] | None = None
) -> str:
    """The page. Its map is drawn from `arrays`, or without them from the server that sent it."""
    contents, verdict = Contents.of(item), verdict_of(item)
    return render(
        "report.html",
        **describe_run(item),
        verdict=verdict,
        run=describe_map(item) | {"recommended": verdict.model} | dict(source),
        arrays=arrays or {},
        legends={name: legend.entries(contents, one) for name, one in contents.maps.items()},
        further=_further_layers(contents),
        responses={name: response_charts(one.facts) for name, one in contents.models.items()},
        successes=success_charts(item),
        facts=listed_facts(item),
        exposed=item["properties"].get("lsscloud:most_exposed"),
    )


def with_most_exposed(page: str, item: Mapping[str, Any]) -> str:
    """A finished report, with the features of the item's ``lsscloud:most_exposed``."""
    before, _, after = page.split(_EXPOSED)
    section = render("exposed.html", exposed=item["properties"]["lsscloud:most_exposed"])
    return _EXPOSED.join([before, section, after])


def run_summary(item: Mapping[str, Any], url: str) -> str:
    """HTML for a notebook, with the verdict and the class table of each map."""
    return render("summary.html", **describe_run(item), verdict=verdict_of(item), url=redact(url))


def _further_layers(contents: Contents) -> list[dict[str, Any]]:
    """The layers of each producer that gives no map of classes, with its own words."""
    further = []
    for producer, facts in contents.facts.items():
        layers = [one for n, one in contents.layers.items() if contents.producer_of[n] == producer]
        # Whichever producer hands on the elevation, it is the DEM's.
        layers = [layer for layer in layers if layer.name != "elevation"]
        if producer not in contents.maps and layers and facts.get("description"):
            label = facts.get("label", producer)
            further.append({"label": label, "description": facts["description"], "layers": layers})
    return further
