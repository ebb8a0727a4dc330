"""What is made from a finished run of Scotland: evaluation, report, summaries and export.

The landslides, parcels and roads are made up. Each peer reads the same run with xarray.
"""

import tempfile
from functools import cache
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

import lsscloud
from benchmarks.inputs import SCOTLAND
from benchmarks.timing import LSSCLOUD, Row, best_of, whole_process

SCORE = "susceptibility_morphometric"


@cache
def scotland() -> lsscloud.Run:
    """With one map, as the peers are given one."""
    return lsscloud.map_susceptibility(SCOTLAND, model="morphometric", runout="none")


def places(count: int) -> np.ndarray:
    """Random points on land."""
    overview, rng = scotland().overview(), np.random.default_rng(0)
    grid = overview.grid
    rows, columns = rng.choice(np.argwhere(overview.layers["elevation"] > 20), count).T
    jitter = rng.uniform(-0.5, 0.5, (count, 2)) * grid.dx
    return np.column_stack([grid.x[columns], grid.y[rows]]) + jitter


def layer(shapes: np.ndarray) -> gpd.GeoDataFrame:
    return gpd.GeoDataFrame(geometry=shapes, crs=scotland().grid.crs)


def blobs(count: int, median_radius_m: float) -> gpd.GeoDataFrame:
    """Polygons of 24 corners, of very unequal sizes, which may overlap."""
    rng, turn = np.random.default_rng(1), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    radii = median_radius_m * rng.lognormal(0, 0.7, (count, 1)) * rng.uniform(0.7, 1.3, (count, 24))
    corners = radii[..., None] * np.column_stack([np.cos(turn), np.sin(turn)])
    return layer(shapely.polygons(places(count)[:, None] + corners))


def _exact_extract(name: str, features: gpd.GeoDataFrame, operations: list[str]) -> object:
    from exactextract import exact_extract
    from exactextract.raster import NumPyRasterSource

    run = scotland()
    raster = NumPyRasterSource(run.cube[name].values, *run.grid.bounds)
    return exact_extract(raster, features, operations, output="pandas")


def _summarize(job: str, features: gpd.GeoDataFrame) -> Row:
    ours = best_of(lambda: lsscloud.summarize(scotland(), features), 2)
    peer = best_of(lambda: _exact_extract(SCORE, features, ["max", "mean"]), 1)
    return Row(job, ours, "exactextract", peer, note="The peer leaves out the class shares")


def summarize_parcels() -> Row:
    return _summarize("`summarize`, 50,000 polygons", blobs(50_000, 150))


def summarize_roads() -> Row:
    rng = np.random.default_rng(2)
    heading = rng.uniform(0, 2 * np.pi, (100, 1)) + rng.normal(0, 0.1, (100, 1000)).cumsum(axis=1)
    steps = 100 * np.stack([np.cos(heading), np.sin(heading)], axis=-1)
    roads = shapely.linestrings(places(100)[:, None] + steps.cumsum(axis=1))
    return _summarize("`summarize`, 100 roads of 100 km", layer(shapely.buffer(roads, 30)))


def evaluate_landslides() -> Row:
    import cv2
    from sklearn.metrics import roc_auc_score

    run, landslides = scotland(), layer(shapely.points(places(100_000)))
    whole = layer([shapely.box(*run.grid.bounds)])

    def peer() -> None:
        heights, scores = run.cube["elevation"].values, run.cube[SCORE].fillna(0).values
        steepness = cv2.magnitude(*(cv2.Sobel(heights, -1, *axis) for axis in ((1, 0), (0, 1))))
        failed, land = np.zeros(heights.shape, bool), ~np.isnan(steepness)
        failed[run.grid.cells_at(landslides.geometry.x.values, landslides.geometry.y.values)] = True
        for values in (scores, steepness):
            roc_auc_score(failed[land], values[land])

    ours = best_of(lambda: lsscloud.evaluate(run, landslides, mapped_area=whole), 2)
    job = "`evaluate`, 100,000 landslides on 48 M cells"
    return Row(job, ours, "scikit-learn", best_of(peer, 1), note="The peer gives two AUCs only")


def initiation_points() -> Row:
    from lsscloud.inventory.landslides import read_inventory
    from lsscloud.options.inventory import InventoryOptions
    from lsscloud.tiling.grid import Tiling

    run, slides = scotland(), blobs(100_000, 80)
    arguments = slides, Tiling.of(run.grid, 2048), run.rasters["elevation"], InventoryOptions()
    ours = best_of(lambda: read_inventory(*arguments), 2)
    peer = best_of(lambda: _exact_extract("elevation", slides, ["max_center_x", "max_center_y"]), 1)
    job, note = "Reading an inventory of 100,000 polygons", "The peer finds the highest cells only"
    return Row(job, ours, "exactextract", peer, note=note)


def export_run() -> Row:
    import rioxarray  # noqa: F401

    with tempfile.TemporaryDirectory() as folder:

        def peer() -> None:
            run = lsscloud.open_run(scotland().url)
            for name, cells in run.cube.items():
                path = Path(folder, f"{name}.tif")
                cells.load().rio.to_raster(path, driver="COG", num_threads="all_cpus")
            run.units.to_file(Path(folder, "units.gpkg"), use_arrow=True)

        url = scotland().url
        ours = best_of(lambda: lsscloud.export(url, Path(folder, "ours")), 1)
        job, note = (
            "`export`, 48 M cells",
            "The peer leaves out the zones and the sheet, and holds all in memory",
        )
        return Row(job, ours, "rioxarray and geopandas", best_of(peer, 1), note=note)


def report_share() -> Row:
    from lsscloud.products.report import render_report

    run, overview = scotland(), scotland().overview()
    seconds = best_of(lambda: render_report(run.item, overview, run.unit_batches), 1)
    with tempfile.TemporaryDirectory() as folder:
        whole, _ = whole_process([*LSSCLOUD, "map", SCOTLAND, Path(folder, "run")])
    size = f"{Path(run.url, 'report.html').stat().st_size / 1e6:.1f} MB"
    return Row(
        "`report.html` of 48 M cells", seconds, "the rest of `map`", whole - seconds, 10, size
    )


JOBS = [
    report_share,
    summarize_parcels,
    summarize_roads,
    initiation_points,
    evaluate_landslides,
    export_run,
]
