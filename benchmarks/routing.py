"""Fill, D8 and two accumulations, against topotoolbox and overflow-hydro."""

import os
import subprocess

import numpy as np
import rioxarray
import topotoolbox

import lsscloud
from benchmarks.inputs import FOLDER, highlands, written
from benchmarks.peer_chain import slope_degrees
from benchmarks.timing import Row, best_of

# It needs an environment of its own, whose Python OVERFLOW_PYTHON names.
_OVERFLOW = """
import sys, time, overflow
def route(dem, weights, folder):
    start, tiles = time.perf_counter(), {"chunk_size": 1024}
    overflow.fill(dem, f"{folder}/filled.tif", **tiles)
    overflow.flow_direction(f"{folder}/filled.tif", f"{folder}/d8.tif", **tiles)
    overflow.accumulation(f"{folder}/d8.tif", f"{folder}/area.tif", **tiles)
    overflow.accumulation(f"{folder}/d8.tif", f"{folder}/sum.tif", weights_path=weights, **tiles)
    return time.perf_counter() - start
route(*sys.argv[1:4])
print(route(*sys.argv[4:7]))
"""


def in_memory():
    path = written("highlands", highlands())
    dem = rioxarray.open_rasterio(path, masked=True).squeeze("band", drop=True).load()
    grid, slope = topotoolbox.read_tif(str(path)), slope_degrees(dem.values, 50)

    def peer():
        flow = topotoolbox.FlowObject(grid)
        return flow.flow_accumulation(), flow.flow_accumulation(slope)

    ours = best_of(lambda: lsscloud.route_flow(dem, workers=1).compute(scheduler="sync"))
    return Row("`route_flow`, 4096², one thread", ours, "topotoolbox", best_of(peer, 2), 4)


def through_storage():
    arguments = []
    for side in (1100, 4096):  # the first only lets the peer compile
        elevation, folder = highlands(side), FOLDER / f"overflow-{side}"
        folder.mkdir()
        slope = slope_degrees(elevation, 50).astype(np.float32)
        arguments += [written(f"dem-{side}", elevation), written(f"slope-{side}", slope), folder]
    python = os.environ["OVERFLOW_PYTHON"]
    environment = os.environ | {"PROJ_DATA": os.path.join(python, "../../share/proj")}
    environment["PROJ_DATA"] = os.path.normpath(environment["PROJ_DATA"])
    peer = subprocess.check_output([python, "-c", _OVERFLOW, *arguments], env=environment)

    def ours():
        flow = lsscloud.route_flow(arguments[3], chunk=1024, workers=2)
        flow.to_zarr(FOLDER / "flow.zarr", mode="w", consolidated=False)

    job = "`route_flow`, 4096² in 1024² tiles, file to Zarr"
    return Row(job, best_of(ours), "overflow-hydro", float(peer.split()[-1]), 8)


JOBS = [in_memory, through_storage]
