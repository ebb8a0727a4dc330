"""Print the benchmark table: ``python -m benchmarks [word ...]`` runs the jobs that match."""

import sys
import traceback
from importlib import import_module

from benchmarks.timing import Row

AREAS = {
    "mapping": "The main job",
    "shapes": "The main job on other shapes of input",
    "interfaces": "Start-up, and each way in",
    "routing": "Flow routing",
    "terrain": "Terrain variables and distances",
    "forest": "The forest",
    "products": "Evaluation and products",
    "production": "Reading, resuming and planning",
}
HEADER = "| Job | lsscloud | Peer | Peer's time | Ratio | Target | Note |\n" + "|---" * 7 + "|"


def line(row: Row) -> str:
    target = ""
    if row.target is not None:
        target = f"{row.target:.3g}× {'met' if row.ratio >= row.target else '**missed**'}"
    times = f"{row.seconds:.3g} s | {row.peer} | {row.peer_seconds:.3g} s"
    return f"| {row.job} | {times} | {row.ratio:.2f}× | {target} | {row.note} |"


def main(words: list[str]) -> None:
    for area, heading in AREAS.items():
        jobs = import_module(f"benchmarks.{area}").JOBS
        jobs = [job for job in jobs if any(w in f"{area}.{job.__name__}" for w in words or [""])]
        if jobs:
            print(f"\n## {heading}\n\n{HEADER}")
        for job in jobs:
            try:
                print(line(job()), flush=True)
            except Exception:  # a missing peer must not cost the rest of a long run
                traceback.print_exc()
                print(f"| {area}.{job.__name__} | **failed** |" + " |" * 5, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
