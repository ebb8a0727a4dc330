"""Every command through each way in, on a small area and a large one.

Scotland's landslides and parcels are made up.
"""

import uuid
from functools import cache, partial

import shapely

import lsscloud
from benchmarks import products
from benchmarks.inputs import FOLDER, SCOTLAND
from benchmarks.mapping import cluster
from benchmarks.timing import DATA, LSSCLOUD, best_of, whole_process
from lsscloud.workflow.terrain import write_terrain

COLUMNS = ["Job", "Python, warm", "Command", "`run`, with its map", "Python, two worker processes"]
BALAKOT = DATA / "pakistan-balakot"
FUNCTIONS = {"map": lsscloud.map_susceptibility, "terrain": write_terrain}


@cache
def inputs(area):
    """The DEM, its landslides, some polygons and a finished run."""
    if area == "Balakot":
        dem, landslides = BALAKOT / "dem.tif", BALAKOT / "landslides.gpkg"
        return dem, landslides, landslides, lsscloud.map_susceptibility(dem).url
    landslides, parcels = FOLDER / "landslides.gpkg", FOLDER / "parcels.gpkg"
    products.layer(shapely.points(products.places(2000))).to_file(landslides)
    products.blobs(50_000, 150).to_file(parcels)
    return SCOTLAND, landslides, parcels, products.scotland().url


def every_way(name, area):
    dem, landslides, parcels, run = inputs(area)
    inventory, model = f"[inventory]\nsource = '{landslides}'\n", FOLDER / f"{area}.model"
    paths, table = {
        "map": ((dem, FOLDER / "map"), ""),
        "terrain": ((dem, FOLDER / "terrain.zarr"), "[terrain]"),
        "train": ((dem, landslides, model), f"{inventory}[[train]]"),
        "evaluate": ((run, landslides), f"{inventory}[evaluate]"),
        "study": (
            (model.with_suffix(".samples.parquet"), FOLDER / "study"),
            f"{inventory}[[train]]\n[study]",
        ),
        "summarize": (
            (run, parcels, FOLDER / "summary.parquet"),
            f"[[summarize]]\nname = 'parcels'\nfeatures = '{parcels}'",
        ),
        "export": ((run, FOLDER / "gis"), "[export]"),
    }[name]
    function = partial(FUNCTIONS.get(name) or getattr(lsscloud, name), *paths, overwrite=True)
    runs = 2 if area == "Balakot" and name not in ("train", "study") else 1
    in_python = best_of(function, runs)
    command, _ = whole_process([*LSSCLOUD, name, *paths, "--overwrite"])
    pipeline = FOLDER / "step.toml"
    pipeline.write_text(f"destination = '{uuid.uuid4().hex}'\n[dem]\nsource = '{dem}'\n{table}")
    from_file, _ = whole_process([*LSSCLOUD, "run", pipeline])
    with cluster(2):
        lsscloud.demo(chunk=100)  # so that every worker has loaded its kernels
        on_workers = best_of(function, runs)
    times = in_python, command, from_file, on_workers
    return [f"`{name}`, {area}", *(f"{seconds:.3g} s" for seconds in times)]


def _job(name, area):
    job = partial(every_way, name, area)
    job.__name__ = f"{name}_{area.lower()}"
    return job


_COMMANDS = "map", "terrain", "train", "evaluate", "summarize", "export"
JOBS = [_job(name, area) for area in ("Balakot", "Scotland") for name in _COMMANDS]
# A study reads only a table, whatever the area.
JOBS.insert(3, _job("study", "Balakot"))
