"""``lsscloud summarize``."""

from typing import Annotated, Any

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
    """Rank roads, villages or parcels by exposure, and give the scores under each.

    Parameters
    ----------
    run
        Folder or URL of a finished run, or anybody's raster of scores.
    features
        Polygons, lines or points, or a table with coordinates.
    out
        The file to write: .parquet, .gpkg or .csv.
    """
    from lsscloud.layers.classes import NAMES
    from lsscloud.products.exposure import most_exposed
    from lsscloud.workflow.summarizing import summarize

    options = given(summary, computing)
    table = summarize(run, features, out, overwrite=overwrite, **options)
    rows = "sections" if options.get("segment") else "features"
    lines, by_class = [f"Summarised {len(table):,} {rows} in {redact(out)}"], {}
    for scored in table.attrs["maps"]:
        highest = table[f"{scored}_max_class"].value_counts()
        by_class[scored] = {name: int(highest.get(name, 0)) for name in NAMES}
        counts = ", ".join(f"{n:,} {name}" for name, n in by_class[scored].items() if n)
        lines.append(f"  {scored}, by the highest class under each: {counts}")

    ranked_by, first = table.attrs["ranked_by"], most_exposed(table)
    if first:
        weight = f" times {options['weight']}" if options.get("weight") else ""
        lines += ["", f"Most exposed, by {ranked_by}{weight}:", *_aligned(first)]
    if any(row["share_not_assessed"] > 0.5 for row in first):
        lines.append("Ground that was not assessed counts as high, and is most of some of these.")
    if unranked := int(table["rank"].isna().sum()):
        cause = (
            "were not assessed, or have no weight" if "weight" in options else "were not assessed"
        )
        lines.append(f"{unranked:,} {rows} {cause}. They have no rank, and may be exposed too.")
    result = {"out": redact(out), "features": len(table), "by_highest_class": by_class}
    result |= {"ranked_by": ranked_by, "most_exposed": first, "without_rank": unranked}
    report(result, "\n".join(lines), json)


def _aligned(rows: list[dict[str, Any]]) -> list[str]:
    def text(key: str, value: Any) -> str:
        if isinstance(value, float):
            whole = key.endswith("_m") or value >= 100
            return format(value, ".0%" if "share" in key else ",.0f" if whole else "#.3g")
        # A name may hold line breaks, or codes that a terminal would obey.
        return "" if value is None else "".join(filter(str.isprintable, str(value)))[:30]

    rows = [{k: v for k, v in row.items() if k not in ("longitude", "latitude")} for row in rows]
    cells = [[key.replace("_", " ") for key in rows[0]]]
    cells += [[text(*entry) for entry in row.items()] for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    return ["".join(map(str.rjust, row, widths)) for row in cells]
