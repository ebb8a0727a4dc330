"""Print the benchmark table: ``python -m benchmarks [word ...]`` runs the jobs that match."""

import pkgutil
import sys
from importlib import import_module

import benchmarks
from benchmarks.timing import Row

HEADER = "| Job | lsscloud | Peer | Peer's time | Ratio | Target | Note |\n" + "|---" * 7 + "|"


def line(row: Row) -> str:
    target = ""
    if row.target is not None:
        target = f"{row.target:.3g}× {'met' if row.ratio >= row.target else '**missed**'}"
    times = f"{row.seconds:.3g} s | {row.peer} | {row.peer_seconds:.3g} s"
    return f"| {row.job} | {times} | {row.ratio:.2f}× | {target} | {row.note} |"


def main(words: list[str]) -> None:
    print(HEADER)
    for module in pkgutil.iter_modules(benchmarks.__path__):
        if module.ispkg or module.name == "__main__":
            continue
        for job in getattr(import_module(f"benchmarks.{module.name}"), "JOBS", []):
            if not words or any(word in f"{module.name}.{job.__name__}" for word in words):
                print(line(job()), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
