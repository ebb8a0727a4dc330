"""Reading DEMs, resuming, and planning at the size of a continent's watershed."""

import json
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.merge import merge
from rasterio.warp import Resampling, reproject

import lsscloud
from benchmarks.inputs import SCOTLAND, mountains
from benchmarks.mapping import cluster
from benchmarks.timing import LSSCLOUD, Row, best_of, whole_process
from lsscloud.tiling.grid import Grid
from tests.rasters import SECOND, stac_item, write_collection, write_raster
from tests.servers import FileServer

LATENCY_S = 0.05


def copernicus_tiles(folder: Path, size: int = 2400) -> list[Path]:
    """Real highland, relabelled as four geographic COGs in Copernicus's layout."""
    with rasterio.open(SCOTLAND) as file:
        cells = file.read(1, window=((1600, 1600 + 2 * size), (800, 800 + 2 * size)))
    cells = np.maximum(cells, 0).astype("float32") / 10
    layout = {"driver": "COG", "blocksize": 1024, "compress": "deflate", "predictor": "yes"}
    paths = [
        write_raster(
            folder / f"tile-{top}-{left}.tif",
            cells[top : top + size, left : left + size],
            Affine(SECOND, 0, 85 + left * SECOND, 0, -SECOND, 29 - top * SECOND),
            "EPSG:4326",
            **layout,
            overviews="NONE",
            level=1,
        )
        for top in (0, size)
        for left in (0, size)
    ]
    write_collection(folder, list(map(stac_item, paths)))
    return paths


def resample_tiles() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        paths = copernicus_tiles(Path(folder))
        grid = Grid.of(lsscloud.open_dem(paths))

        def peer() -> None:
            with rasterio.Env(GDAL_NUM_THREADS="2"):
                cells, transform = merge(paths)
            reproject(
                cells[0],
                np.empty(grid.shape, "float32"),
                src_transform=transform,
                src_crs="EPSG:4326",
                dst_transform=grid.transform,
                dst_crs=grid.wkt,
                dst_nodata=np.nan,
                resampling=Resampling.bilinear,
                num_threads=2,
            )

        ours = best_of(lambda: lsscloud.open_dem(paths).compute(num_workers=2))
        job = "`open_dem`: four geographic COGs, 23 M cells, to UTM, two threads"
        return Row(job, ours, "rasterio merge and warp", best_of(peer))


def read_projected() -> Row:
    def peer() -> np.ndarray:
        with rasterio.Env(GDAL_NUM_THREADS="2"), rasterio.open(SCOTLAND) as file:
            return (file.read(1, masked=True).astype("float32") * file.scales[0]).filled(np.nan)

    ours = best_of(lambda: lsscloud.open_dem(SCOTLAND).compute(num_workers=2))
    job = "`open_dem`: scotland-50m as it is, two threads"
    return Row(job, ours, "rasterio masked read", best_of(peer), None, "bound by inflating")


def read_with_latency() -> Row:
    with tempfile.TemporaryDirectory() as folder, FileServer(folder) as server:
        needed = sum(path.stat().st_size for path in copernicus_tiles(Path(folder)))

        def read() -> None:
            server.requests.clear()
            lsscloud.open_dem(f"{server.url}/collection.json").compute(num_workers=2)

        prompt = best_of(read)
        server.latency_s = LATENCY_S
        slow, count = best_of(read), len(server.requests)
        note = (
            f"{prompt:.2f} s without latency; {server.bytes_sent() / needed:.3f}× the files' bytes"
        )
        job = "`open_dem`: the four COGs over HTTP with 50 ms a request"
        return Row(
            job, slow, f"its {count} requests in turn", prompt + count * LATENCY_S, None, note
        )


def read_on_workers() -> Row:
    with tempfile.TemporaryDirectory() as folder, FileServer(folder) as server, cluster(2):
        needed = sum(path.stat().st_size for path in copernicus_tiles(Path(folder)))

        def route() -> None:
            server.requests.clear()
            lsscloud.route_flow(f"{server.url}/collection.json")

        prompt = best_of(route, 2)
        server.latency_s = LATENCY_S
        slow, count = best_of(route, 2), len(server.requests)
        note = (
            f"{prompt:.2f} s without latency; {server.bytes_sent() / needed:.3f}× the files' bytes"
        )
    return Row(
        "`route_flow` on the same, two worker processes",
        slow,
        f"its {count} requests in turn",
        prompt + count * LATENCY_S,
        None,
        note,
    )


def small_tiles(folder: Path, side: int = 40) -> None:
    """One piece of highland, as `one.tif` and as 100 × 100 files in `tiles`."""
    with rasterio.open(SCOTLAND) as file:
        cells = file.read(1, window=((1600, 1600 + 100 * side), (800, 800 + 100 * side)))
        corner, crs = file.transform @ Affine.translation(800, 1600), file.crs
    cells = np.maximum(cells, 0).astype("float32") / 10
    write_raster(folder / "one.tif", cells, corner, crs, tiled=True)
    for top, left in side * np.array(list(np.ndindex(100, 100))):
        path, tile = folder / "tiles" / f"{top}-{left}.tif", cells[top:, left:][:side, :side]
        write_raster(path, tile, corner @ Affine.translation(left, top), crs)


def map_small_tiles() -> Row:
    def cpu_and_peak(source: Path) -> tuple[float, float]:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        _, peak = whole_process([*LSSCLOUD, "map", source, source.parent / "run", "--overwrite"])
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak

    with tempfile.TemporaryDirectory() as folder:
        small_tiles(Path(folder))
        one, _ = min(cpu_and_peak(Path(folder, "one.tif")) for _ in range(2))
        many, peak = cpu_and_peak(Path(folder, "tiles"))
    job = "`map`: 16 M cells in 10,000 files, CPU seconds"
    return Row(job, many, "the same in one file", one, 1 / 5, f"{peak:.2f} GiB")


def resume_after_kill() -> Row:
    dem = mountains(8_500, 8_000)  # too large for its scratch to be held in memory
    with tempfile.TemporaryDirectory() as folder:
        pipeline = Path(folder, "pipeline.toml")
        pipeline.write_text(f"destination = 'maps'\n[dem]\nsource = '{dem}'")
        command = [*LSSCLOUD, "run", pipeline]
        whole, _ = whole_process(command)
        unchanged, _ = whole_process(command)
        shutil.rmtree(Path(folder, "maps"))
        with subprocess.Popen(command) as process:
            time.sleep(0.7 * whole)
            process.kill()
        if process.returncode != -signal.SIGKILL:
            raise RuntimeError("The run ended before it could be killed; measure again.")
        rerun, _ = whole_process(command)
    job = "`run` on 68 M cells again after a kill at 70%, whole process"
    return Row(job, rerun, "a whole run", whole, 1 / 0.7, f"{unchanged:.1f} s if nothing changed")


def plan_paper_area() -> Row:
    """3DEP's layout, with empty blocks: planning reads only headers."""
    with tempfile.TemporaryDirectory() as folder, FileServer(folder) as server:
        shape = {"height": 10_812, "width": 10_812, "count": 1, "dtype": "float32"}
        layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "sparse_ok": True}
        items = []
        for west, north in np.ndindex(14, 7):
            corner = -124 + west - 2 * SECOND, 43 + north + 2 * SECOND
            transform = Affine(SECOND / 3, 0, corner[0], 0, -SECOND / 3, corner[1])
            for year in range(2019, 2024):
                path = Path(folder, f"{west}-{north}-{year}.tif")
                rasterio.open(path, "w", crs=4269, transform=transform, **shape, **layout).close()
                items.append(stac_item(path, date=f"{year}-01-01"))
        write_collection(Path(folder), items)
        pipeline = Path(folder, "pipeline.toml")
        source = f"source = '{server.url}/collection.json'\naoi = [-123, 42.2, -112, 48.8]"
        pipeline.write_text(f"destination = 'maps'\n[dem]\n{source}")
        server.latency_s = LATENCY_S
        command = [*LSSCLOUD, "run", pipeline, "--dry-run", "--json"]
        seconds, peak = whole_process(command)
        server.latency_s = 0
        (plan,) = json.loads(subprocess.run(command, capture_output=True).stdout)["areas"]
    job = f"Planning {np.prod(plan['shape']) / 1e9:.1f} G cells from {plan['item_count']} items"
    note = f"{peak:.2f} GiB; {plan['tiles']:,} tiles; 50 ms a request"
    return Row(job, seconds, "the limit", 30.0, 1.0, note)


JOBS = [
    resample_tiles,
    read_projected,
    read_with_latency,
    read_on_workers,
    map_small_tiles,
    resume_after_kill,
    plan_paper_area,
]
