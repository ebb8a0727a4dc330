"""Timing one job against its peer, in the same run."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("LSSCLOUD_DATA", Path(__file__).parents[2] / "shared" / "data"))
LSSCLOUD = [sys.executable, "-m", "lsscloud"]

# A child's peak memory starts from its parent's, so a small launcher stands between them.
_LAUNCHER = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass(frozen=True)
class Row:
    """One line of the table."""

    job: str
    seconds: float
    peer: str
    peer_seconds: float
    #: The least ratio of the peer's time to ours that counts as met.
    target: float | None = 2.0
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def best_of(job: Callable[[], object], runs: int = 3) -> float:
    """The shortest of `runs` calls, in seconds. Two or more leave compiling out."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def whole_process(command: list[object]) -> tuple[float, float]:
    """Seconds and peak GiB of a command, start-up included."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, int(done.stdout) / 2**20
