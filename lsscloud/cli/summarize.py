"""``lsscloud summarize``."""

from typing import Annotated

from lsscloud.cli.printing import Json, Overwrite, flat, given, report
from lsscloud.errors import redact
from lsscloud.options.computing import ComputeOptions
from lsscloud.options.summary import SummaryOptions


def command(
    run: str,
    features: str,
    out: str,
    /,
    *,
    summary: Annotated[SummaryOptions | None, flat("Features")] = None,
    computing: Annotated[ComputeOptions | None, flat("Computing")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Give the maximum, mean and share by class for each parcel, district, road or point.

    Parameters
    ----------
    run
        Folder or URL of a finished run.
    features
        Polygons, lines or points, or a table with coordinates.
    out
        The file to write: .parquet, .gpkg or .csv.
    """
    from lsscloud.workflow.runs import open_run
    from lsscloud.workflow.summarizing import summarize

    opened = open_run(run)
    table = summarize(opened, features, out, overwrite=overwrite, **given(summary, computing))
    lines, by_class = [f"Summarised {len(table):,} features in {redact(out)}"], {}
    for kind, classes in opened.item["properties"]["lsscloud:classes"].items():
        highest = table[f"{kind}_max_class"].value_counts()
        by_class[kind] = {name: int(highest.get(name, 0)) for name in classes["names"]}
        counts = ", ".join(f"{count:,} {name}" for name, count in by_class[kind].items() if count)
        lines.append(f"  {kind}, by the highest class under each: {counts}")
    result = {"out": redact(out), "features": len(table), "by_highest_class": by_class}
    report(result, "\n".join(lines), json)
