"""Print the benchmark table: ``python -m benchmarks [word ...]`` runs the jobs that match."""

import sys
import traceback
from importlib import import_module

from benchmarks.timing import Row

AREAS = {
    "mapping": "The main job",
    "shapes": "The morphometric map on other shapes of input",
    "islands": "Time against the land, in a wide box",
    "interfaces": "Start-up, and the default map through each way in",
    "routing": "Flow routing",
    "terrain": "Terrain variables and distances",
    "runout": "Runout",
    "forest": "The forest",
    "products": "Evaluation and products",
    "production": "Reading, resuming and planning",
    "scheduling": "Batches and priorities on a cluster",
    "ways": "Every command through each way in",
}
COLUMNS = ["Job", "lsscloud", "Peer", "Peer's time", "Ratio", "Target", "Note"]


def cells(row: Row) -> list[str]:
    target = ""
    if row.target is not None:
        target = f"{row.target:.3g}× {'met' if row.ratio >= row.target else '**missed**'}"
    ours, peer = f"{row.seconds:.3g} s", f"{row.peer_seconds:.3g} s"
    return [row.job, ours, row.peer, peer, f"{row.ratio:.2f}×", target, row.note]


def line(texts: list[str]) -> str:
    return f"| {' | '.join(texts)} |"


def main(words: list[str]) -> None:
    for area, heading in AREAS.items():
        module = import_module(f"benchmarks.{area}")
        jobs = [j for j in module.JOBS if any(w in f"{area}.{j.__name__}" for w in words or [""])]
        columns = getattr(module, "COLUMNS", COLUMNS)
        if jobs:
            print(f"\n## {heading}\n\n{line(columns)}\n{'|---' * len(columns)}|")
        for job in jobs:
            try:
                row = job()
            except Exception:  # a missing peer must not cost the rest of a long run
                traceback.print_exc()
                row = [f"{area}.{job.__name__}", "**failed**"]
            print(line(cells(row) if isinstance(row, Row) else row), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
