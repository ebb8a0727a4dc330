"""All four models on four real inventories: ``python -m benchmarks.validation [area ...]``.

Each area is cut into zones around k-means clusters of its landslides. For each zone the models are
trained on the others, the DEM is mapped, and `lsscloud.evaluate` scores that zone alone.
"""

import sys
from collections.abc import Iterator

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from scipy.cluster.vq import kmeans2

import lsscloud
from benchmarks.timing import DATA
from lsscloud.evaluation.results import label_of
from lsscloud.tiling.grid import Grid

AREAS = ("ecuador-rbsf", "oregon-scottsburg", "pakistan-balakot", "swiss-vaud")
TRAINED = ("forest", "logistic", "slope-relief")
ZONES = 5


def inputs(area: str) -> tuple[xr.DataArray, gpd.GeoDataFrame, gpd.GeoSeries]:
    """The DEM, the landslides, and the mapped area: the whole DEM unless one is published."""
    dem = lsscloud.open_dem(DATA / area / "dem.tif").load()
    landslides = gpd.read_file(DATA / area / "landslides.gpkg")
    outline = DATA / area / "study_area.gpkg"
    if outline.exists():
        return dem, landslides, gpd.read_file(outline).geometry
    return dem, landslides, gpd.GeoSeries([shapely.box(*Grid.of(dem).bounds)], crs=landslides.crs)


def zone_scores(area: str, number: int) -> pd.DataFrame:
    """Every model's metrics in one zone of an area."""
    dem, landslides, mapped = inputs(area)
    places = landslides.centroid.get_coordinates().to_numpy()
    centres, _ = kmeans2(places, ZONES, 30, minit="++", seed=np.random.default_rng(0))
    zones = shapely.voronoi_polygons(shapely.multipoints(centres), extend_to=mapped.union_all())
    inside, others = (
        mapped.intersection(zones.geoms[number]),
        mapped.difference(zones.geoms[number]),
    )
    models = [lsscloud.train(dem, landslides, kind=kind, mapped_area=others) for kind in TRAINED]
    run = lsscloud.map_susceptibility(dem, model=["morphometric", *models])
    result = lsscloud.evaluate(run, landslides, mapped_area=inside)
    return result.table("cells").assign(unit_auc=result.table("units")["auc"])


def held_out_rows(area: str) -> Iterator[list[str]]:
    scores = pd.concat(zone_scores(area, number) for number in range(ZONES))
    for kind, zones in scores.groupby("model", sort=False):
        scored = zones.dropna(subset="unit_auc")
        means = [np.average(zones[name], weights=zones["landslides"]) for name in ("auc", "emd")]
        on_units = np.average(scored["unit_auc"], weights=scored["landslides"])
        spread = f"{zones['auc'].min():.2f} to {zones['auc'].max():.2f}"
        yield [
            area,
            label_of(kind),
            f"{means[0]:.3f}",
            spread,
            f"{means[1]:.3f}",
            f"{on_units:.3f}",
        ]


def whole_area_rows(area: str) -> tuple[list[str], list[list[str]]]:
    """The morphometric model on all the landslides, and its paper's comparison."""
    dem, landslides, mapped = inputs(area)
    run = lsscloud.map_susceptibility(dem)
    result = lsscloud.evaluate(run, landslides, mapped_area=mapped, compare=True)
    model, used = result["models"]["morphometric"], result["inventory"]["used"]
    cells, slope = model["cells"], result["models"]["slope"]["cells"]
    row = [area, f"{used:,}", f"{model['landslides_not_assessed'] / used:.0%}"]
    row += [
        "{auc:.3f} ({auc_low:.2f} to {auc_high:.2f})".format(**found) for found in (cells, slope)
    ]
    folds = [
        [area, name, *(f"{value:.3f}" for value in values)]
        for name, values in result.folds().iterrows()
    ]
    return [*row, f"{cells['auc_assessed']:.3f}"], folds


def print_table(header: str, rows: list[list[str]]) -> None:
    names = header.split("; ")
    for cells in (names, ["---"] * len(names), *rows):
        print("|", " | ".join(cells), "|")
    print(flush=True)


def main(areas: list[str]) -> None:
    print_table(
        "Area; Model; Cell AUC; Range over zones; Cell EMD; Unit AUC",
        [row for area in areas for row in held_out_rows(area)],
    )
    whole, folds = zip(*map(whole_area_rows, areas), strict=True)
    print_table(
        "Area; Landslides; Not assessed; Morphometric; Slope alone; Morphometric where assessed",
        list(whole),
    )
    print_table(
        "Area; Model; Brier, folds; Brier, test; EMD, folds; EMD, test; AUC, folds; AUC, test",
        [row for rows in folds for row in rows],
    )


if __name__ == "__main__":
    main(sys.argv[1:] or list(AREAS))
