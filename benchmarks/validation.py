"""The tables of docs/validation.md: ``python -m benchmarks.validation [--write] [table ...]``.

With ``--write`` each table also replaces the one after its comment in that page.
"""

import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import lsscloud
from benchmarks.pretraining import fit_without
from benchmarks.regions import REGIONS, Region
from benchmarks.timing import DATA
from lsscloud.evaluation.metrics import roc_auc
from lsscloud.layers.classes import HIGH, NO_LAND, NOT_ASSESSED
from lsscloud.models.pretrained.model import Pretrained
from lsscloud.tiling.grid import Grid

PAGE = Path(__file__).parents[1] / "docs" / "validation.md"
MODELS = ("pretrained", "slope", "morphometric")
GENTLE = "nc-eno-taudem"
JOINED = ("nc-coweeta", "srtm-wenchuan", "swiss-vaud")
COMPARED = ("ecuador-rbsf", "oregon-scottsburg", "pakistan-balakot", "swiss-vaud")
FINE_CELL_M = 30

map_starts = partial(lsscloud.map_susceptibility, runout="none")


@cache
def left_out(region: Region) -> dict[str, np.ndarray]:
    """Scores and classes of a map whose pretrained model has not seen the region's source."""
    models = [Pretrained(fit_without(region.source)), *MODELS[1:]]
    cube = map_starts(region.dem, model=models).cube
    names = [f"{layer}_{model}" for model in MODELS for layer in ("susceptibility", "class")]
    return {name: cube[name].values for name in names}


def ground_of(region: Region) -> np.ndarray:
    return region.mapped & (left_out(region)["class_pretrained"] != NO_LAND)


def ranking() -> pd.DataFrame:
    rows = {}
    for region in REGIONS:
        others, count = ground_of(region), region.landslides[0].size
        others[region.landslides] = False
        labels, aucs = np.arange(count + others.sum()) < count, {}
        for model in MODELS:
            scores = np.nan_to_num(left_out(region)[f"susceptibility_{model}"], nan=-1)
            aucs[model] = roc_auc(labels, np.r_[scores[region.landslides], scores[others]])
        rows[region.name] = {
            "Cells, m": f"{region.grid.dx:.0f}",
            "Landslides": f"{count:,}",
            "Morphometric": aucs["morphometric"],
            "Slope alone": aucs["slope"],
            "Pretrained": aucs["pretrained"],
            "Gain": aucs["pretrained"] - aucs["slope"],
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    fine = table[[region.grid.dx <= FINE_CELL_M for region in REGIONS]]
    for name, part in (("Mean", table.copy()), (f"Mean, cells up to {FINE_CELL_M} m", fine)):
        table.loc[f"**{name}**"] = part.mean(numeric_only=True)
    return table.assign(Gain=table["Gain"].map("{:+.3f}".format))


def classes() -> pd.DataFrame:
    def missed(codes: np.ndarray) -> str:
        return f"{np.isin(codes, [NO_LAND, 1, NOT_ASSESSED + 1]).mean():.1%}"

    def high(codes: np.ndarray) -> str:
        return f"{np.isin(codes, [HIGH + 1, HIGH + 2]).mean():.1%}"

    rows = {}
    for region in REGIONS:
        ours, theirs = (left_out(region)[f"class_{name}"] for name in (MODELS[0], MODELS[2]))
        rows[region.name] = {
            "Landslides missed": missed(ours[region.landslides]),
            "Landslides in high": high(ours[region.landslides]),
            "Land in high": high(ours[ground_of(region)]),
            "Missed by the morphometric model": missed(theirs[region.landslides]),
        }
    codes = map_starts(DATA / GENTLE / "dem.tif").cube["class_pretrained"].values
    rows[GENTLE] = {"Land in high": high(codes[codes != NO_LAND])}
    return pd.DataFrame.from_dict(rows, orient="index")


def halves() -> pd.DataFrame:
    from benchmarks.halves import table

    found = table(REGIONS)
    found.loc["**Mean**"] = found.mean()
    shares = found.filter(like="Seeds")
    return found.assign(**{name: shares[name].map("{:.1%}".format) for name in shares})


def joins() -> pd.DataFrame:
    rows = {}
    for name in JOINED:
        path, layer = DATA / name / "dem.tif", "susceptibility_pretrained"
        whole = map_starts(path, model="pretrained").cube[layer]
        grid, gaps = Grid.of(whole), []
        west, south, east, north = grid.bounds
        middle = west + grid.width // 2 * grid.dx
        for left, right in (west, middle), (middle, east):
            area = gpd.GeoSeries([shapely.box(left, south, right, north)], crs=grid.crs)
            part = map_starts(path, model="pretrained", aoi=area).cube[layer]
            own = whole.sel(x=slice(left, right))
            part = part.reindex_like(own, method="nearest", tolerance=grid.dx / 100)
            gaps.append(abs(part.values - own.values)[own.notnull().values])
        gap = np.concatenate(gaps)
        rows[name] = {
            "Within 0.01": f"{(gap <= 0.01).mean():.2%}",
            "Largest difference": f"{np.nanmax(gap):.5f}",
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def comparison() -> pd.DataFrame:
    """The morphometric paper's comparison, on slope units."""
    tables = []
    for region in (region for region in REGIONS if region.name in COMPARED):
        everywhere = gpd.GeoSeries([shapely.box(*region.grid.bounds)], crs=region.grid.crs)
        mapped = next(region.folder.glob("study_area.gpkg"), everywhere)
        run = map_starts(region.dem, model="morphometric")
        inventory = region.folder / "landslides.gpkg"
        folds = lsscloud.evaluate(run, inventory, mapped_area=mapped, compare=True).folds()
        folds.columns = [f"{m}, {on}" for m in ("Brier", "EMD", "AUC") for on in ("folds", "test")]
        tables.append(folds.reset_index(names="Model").set_axis([region.name] * len(folds)))
    return pd.concat(tables)


def speed() -> pd.DataFrame:
    from benchmarks.inputs import SCOTLAND
    from benchmarks.mapping import command

    without, with_it = (
        command(SCOTLAND, "--runout=none", *(f"--model={model}" for model in models))[0]
        for models in (["morphometric"], ["pretrained", "morphometric"])
    )
    seconds = {"Morphometric": without, "Both models": with_it, "Added": with_it - without}
    return pd.DataFrame({name: [f"{s:.1f} s"] for name, s in seconds.items()}, ["scotland-50m"])


def as_markdown(table: pd.DataFrame) -> str:
    cells = table.fillna("").map(lambda cell: f"{cell:.3f}" if isinstance(cell, float) else cell)
    lines = [["Region", *table.columns], ["---"] * (table.shape[1] + 1), *cells.itertuples()]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    table.__name__: table for table in (ranking, classes, halves, joins, comparison, speed)
}


def main(arguments: list[str]) -> None:
    for name in [name for name in arguments if name != "--write"] or TABLES:
        text = f"<!-- {name} -->\n\n{as_markdown(TABLES[name]())}"
        print(text, flush=True)
        if "--write" in arguments:
            PAGE.write_text(re.sub(rf"<!-- {name} -->\n\n(\|.*\n)*", text, PAGE.read_text()))


if __name__ == "__main__":
    main(sys.argv[1:])
