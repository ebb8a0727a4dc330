"""Terrain variables and distances, through `terrain_variables`."""

import subprocess
import tempfile
from pathlib import Path

import dask
import geopandas as gpd
import numpy as np
import rioxarray  # noqa: F401
import shapely
import xarray as xr
from rasterio.features import rasterize

import lsscloud
from benchmarks import inputs
from benchmarks.inputs import SCOTLAND
from benchmarks.timing import LSSCLOUD, Row, best_of, whole_process
from lsscloud.tiling.grid import Grid
from tests.terrains import as_dem

RADII = (7, 11, 21)


def highlands(size: int) -> xr.DataArray:
    """A square of real terrain, in memory."""
    return as_dem(inputs.highlands(size), 50.0)


def roads(dem: xr.DataArray, count: int) -> gpd.GeoSeries:
    """Made-up winding lines, each about as long as the DEM is wide."""
    rng, grid = np.random.default_rng(0), Grid.of(dem)
    west, south, east, north = grid.bounds
    heading = rng.uniform(0, 7, (count, 1)) + rng.normal(0, 0.2, (count, 200)).cumsum(axis=1)
    steps = np.stack([np.sin(heading), np.cos(heading)], axis=-1) * (east - west) / 200
    lines = rng.uniform((west, south), (east, north), (count, 1, 2)) + steps.cumsum(axis=1)
    return gpd.GeoSeries(shapely.linestrings(lines), crs=grid.crs).clip(grid.bounds)


def ours(
    dem: xr.DataArray, variables: object, threads: int = 1, runs: int = 4, **options: object
) -> float:
    with dask.config.set(num_workers=threads):
        return best_of(
            lambda: lsscloud.terrain_variables(dem, variables, **options).compute(), runs
        )


@np.errstate(all="ignore")
def opencv_maxwell(dem: xr.DataArray, curvatures: bool = True) -> list[np.ndarray]:
    """The paper's variables from OpenCV filters and NumPy, with no care for edges or nodata."""
    import cv2

    cv2.setNumThreads(1)
    z, size = dem.values, Grid.of(dem).dx
    z64 = z.astype(np.float64)
    p = cv2.Sobel(z, -1, 1, 0, scale=1 / (8 * size))
    q = cv2.Sobel(z, -1, 0, 1, scale=-1 / (8 * size))
    angle, aspect = np.arctan(np.hypot(p, q)), np.arctan2(-p, -q)
    slope, sine, cosine = np.degrees(angle), np.sin(aspect), np.cos(aspect)
    folded = np.abs(np.pi - np.abs(aspect % (2 * np.pi) - 1.25 * np.pi))
    sin_l, cos_l = 0.84, 0.54
    tilted = 0.607 * np.sin(folded) - (1.5 * np.cos(folded) + 0.262) * sin_l
    out = [
        slope,
        np.degrees(np.arctan2(cv2.blur(sine, (3, 3)), cv2.blur(cosine, (3, 3)))) % 360,
        size**2 / np.cos(angle),
        -slope * cosine,
        np.exp(-1.467 + 1.582 * cos_l * np.cos(angle) + tilted * np.sin(angle)),
    ]
    for radius in RADII:
        u = np.arange(-radius, radius + 1.0)
        disk = (u[:, None] ** 2 + u**2 <= radius**2).astype(np.uint8)
        weights = disk / disk.sum()
        mean, low = cv2.filter2D(z64, -1, weights), cv2.erode(z, disk)
        span = np.maximum(cv2.dilate(z, disk) - low, 1e-30)
        out += [cv2.filter2D(slope, -1, weights), z - mean, (z - low) / span, (mean - low) / span]
        out.append(cv2.filter2D(z64 * z64, -1, weights) - mean * mean)
        if curvatures:
            x, level = u * size, np.full(u.size, 1 / u.size)
            line, bow = x / (x @ x), x**2 - np.mean(x**2)
            bow /= bow @ bow
            pairs = ((bow, level), (level, bow), (line, line), (line, level), (level, line))
            a, b, c, d, e = (cv2.sepFilter2D(z64, -1, *pair).astype(np.float32) for pair in pairs)
            g = np.maximum(d * d + e * e, 1e-20)
            along = -2 * (a * d * d + b * e * e + c * d * e) / g
            across = -2 * (a + b) - along
            out += [along, along / (1 + g) ** 1.5, across, -across / np.sqrt(g)]
    return out


def maxwell_against_opencv() -> Row:
    dem = highlands(2048)
    seconds, peer = ours(dem, "maxwell"), best_of(lambda: opencv_maxwell(dem), 2)
    job, rate = "The 32 `maxwell` variables, 2048², one thread", dem.size / seconds / 1e6
    return Row(job, seconds, "OpenCV and NumPy", peer, 2.5, f"{rate:.1f} M cells/s")


def _maxwell_on(name: str, dem: xr.DataArray) -> Row:
    seconds, peer = ours(dem, "maxwell", runs=8), best_of(lambda: opencv_maxwell(dem), 5)
    return Row(f"The 32 `maxwell` variables, {name}, one thread", seconds, "OpenCV and NumPy", peer)


def maxwell_on_a_small_area() -> Row:
    return _maxwell_on("300²", highlands(300))


def maxwell_on_a_strip() -> Row:
    return _maxwell_on("128 × 4096", highlands(4096)[:128].copy())


def maxwell_against_saga() -> Row:
    dem = highlands(640)
    with tempfile.TemporaryDirectory() as folder:
        dem.rio.to_raster(Path(folder, "dem.tif"))

        def stack() -> None:
            for radius in RADII:
                command = (
                    f"saga_cmd -f=q -c=1 ta_morphometry 23 -DEM dem.tif -SIZE {radius} -FEATURES "
                    "f.sdat -PROFC a.sdat -PLANC b.sdat -LONGC c.sdat -CROSC d.sdat"
                )
                subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
            opencv_maxwell(dem, curvatures=False)

        peer = best_of(stack, 1)
    job = "The 32 `maxwell` variables, 640², one thread"
    return Row(job, ours(dem, "maxwell"), "SAGA and OpenCV", peer, 100)


def maxwell_on_two_threads() -> Row:
    dem = highlands(4096)
    # In turns, so that both meet the same spells of a busy machine.
    one, two = np.min([[ours(dem, "maxwell", n, runs=1) for n in (1, 2)] for _ in range(4)], axis=0)
    return Row(
        "The 32 `maxwell` variables, 4096², two threads", two, "lsscloud, one thread", one, 1.7
    )


def _distance(count: int, peer_burns: bool) -> Row:
    import cv2

    cv2.setNumThreads(1)
    dem = highlands(4096)
    lines, grid = roads(dem, count), Grid.of(dem)

    def burn() -> np.ndarray:
        settings = {"fill": 1, "default_value": 0, "dtype": "uint8", "all_touched": True}
        return rasterize(lines, grid.shape, transform=grid.transform, **settings)

    clear = burn()
    peer = best_of(lambda: cv2.distanceTransform(clear, cv2.DIST_L2, cv2.DIST_MASK_PRECISE))
    seconds = ours(dem, [], distance_to={"roads": lines})
    job = f"Distance to {count} roads, 4096², one thread"
    if peer_burns:
        return Row(job, seconds, "rasterio and OpenCV", best_of(burn) + peer)
    return Row(job, seconds, "OpenCV", peer, note="The peer is handed its cells ready burned")


def distance_to_few_roads() -> Row:
    return _distance(40, peer_burns=False)


def distance_to_many_roads() -> Row:
    return _distance(400, peer_burns=True)


def _cost_distance(job: str, dem: xr.DataArray, features: gpd.GeoSeries) -> Row:
    from xrspatial import cost_distance as spread

    grid = Grid.of(dem)
    # The peer is handed its inputs ready made. It takes a friction of 0 for a barrier.
    friction = lsscloud.terrain_variables(dem, "slope").slope.clip(1e-6).compute()
    sources = dem.copy(
        data=rasterize(features, grid.shape, transform=grid.transform, all_touched=True)
    )
    spread(sources[:9, :9], friction[:9, :9])
    peer = best_of(lambda: spread(sources, friction), 2)
    seconds = ours(dem, [], cost_distance_to={"features": features})
    return Row(f"Cost distance {job}, 2048², one thread", seconds, "xarray-spatial", peer, 3)


def cost_distance_to_roads() -> Row:
    dem = highlands(2048)
    return _cost_distance("to 10 roads", dem, roads(dem, 10))


def cost_distance_on_a_plain() -> Row:
    dem = np.fmax(highlands(2048), 400)
    point = gpd.GeoSeries.from_xy(dem.x[[900]], dem.y[[900]], crs=Grid.of(dem).crs)
    return _cost_distance("to one point among plains", dem, point)


def command_on_scotland() -> Row:
    """The peer holds every layer in memory, so it is timed on a part and scaled."""
    dem = highlands(1024)
    with tempfile.TemporaryDirectory() as folder:

        def compute_and_write() -> None:
            layers = {
                f"v{n}": (dem.dims, v.astype("f4")) for n, v in enumerate(opencv_maxwell(dem))
            }
            xr.Dataset(layers).to_zarr(Path(folder, "peer.zarr"), mode="w", consolidated=False)

        peer = best_of(compute_and_write, 2) * lsscloud.open_dem(SCOTLAND).size / dem.size
        command = [*LSSCLOUD, "terrain", SCOTLAND, Path(folder, "terrain.zarr")]
        seconds, gibibytes = whole_process([*command, "--variables", "maxwell"])
    job = "`terrain --variables maxwell` on scotland-50m, whole process"
    note = f"{gibibytes:.2f} GiB of 1.5; the peer is scaled from 1024²"
    return Row(job, seconds, "OpenCV, NumPy and xarray", peer, 2, note)


JOBS = [
    maxwell_against_opencv,
    maxwell_against_saga,
    maxwell_on_two_threads,
    maxwell_on_a_small_area,
    maxwell_on_a_strip,
    distance_to_few_roads,
    distance_to_many_roads,
    cost_distance_to_roads,
    cost_distance_on_a_plain,
    command_on_scotland,
]
