"""The viewer and the report against their targets.

    python -m benchmarks.viewing speed RUN     `view` and `explain`, at 50 ms a request
    python -m benchmarks.viewing places RUN    random places on the page, against the cube

RUN is a local folder. If nothing is there, Scotland is mapped into it. Both need Chromium.
"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pyproj

import lsscloud
from benchmarks.timing import DATA, LSSCLOUD, whole_process
from lsscloud.layers.classes import NAMES
from lsscloud.publish.coarsening import BY_SEVERITY
from lsscloud.tiling.grid import Window
from tests.browsers import Report, chromium
from tests.servers import FileServer

LATENCY_S, TIMED_PLACES, CHECKED_PLACES = 0.05, 12, 200


def places(run: lsscloud.Run, count: int) -> list[tuple[Window, float, float]]:
    """Random cells of land, each with the latitude and longitude of a random place in it."""
    rng, grid, found = np.random.default_rng(0), run.grid, []
    to_degrees = pyproj.Transformer.from_crs(grid.crs, 4326)
    while len(found) < count:
        cell = Window(*rng.integers(grid.shape).tolist(), 1, 1)
        if run.rasters[run.contents.leading.classes].read(cell).item():
            right, down = rng.uniform(0.05, 0.95, 2)
            x, y = grid.transform @ (cell.left + right, cell.top + down)
            found.append((cell, *to_degrees.transform(x, y)))
    return found


def speed(run: lsscloud.Run) -> bool:
    folder, spots = Path(run.url), places(run, TIMED_PLACES)
    with FileServer(folder.parent) as web, chromium() as browser:
        web.latency_s, url = LATENCY_S, f"{web.url}/{folder.name}"
        explain = [*LSSCLOUD, "explain", url, "--at"]
        explained = [whole_process([*explain, f"{lon},{lat}"])[0] for _, lat, lon in spots[:3]]
        report = Report(browser)
        start, command = time.perf_counter(), [*LSSCLOUD, "view", url, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = server.stdout.readline().split()[-1]
                listening = time.perf_counter() - start
                report.open(address)
                first, others = time.perf_counter() - start, []
                for _, latitude, longitude in spots:
                    start = time.perf_counter()
                    report.find(f"{latitude:.6f}, {longitude:.6f}")
                    others.append(time.perf_counter() - start)
                peak_mib = _peak_mib(psutil.Process(server.pid))
            finally:
                server.terminate()
    print(
        f"{run.grid.window.size / 1e6:,.0f} M cells. The server listened after {listening:.2f} s."
    )
    print("Places, s:", " ".join(f"{seconds:.2f}" for seconds in others))
    rows = [
        ("First map, from the start of the command, s", first, 3),
        ("Another place, with its map, unit and reasons: the slowest, s", max(others), 1),
        ("Peak memory of the server, MiB", peak_mib, 500),
        ("`explain`, the whole process: the median, s", statistics.median(explained), 3),
    ]
    for job, value, target in rows:
        print(f"{job}: {value:.2f}, against {target}: {'met' if value <= target else 'MISSED'}")
    return not report.faults and all(value <= target for _, value, target in rows)


def _peak_mib(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def check_places(run: lsscloud.Run) -> bool:
    wrong = dict.fromkeys(["explain differs", "view differs", "the report is lower"], 0)
    rank = {NAMES[code - 1]: index for index, code in enumerate(BY_SEVERITY.tolist()) if code}
    leading, spots = run.contents.leading, places(run, CHECKED_PLACES)
    with chromium() as browser, lsscloud.view(run, browser=False) as viewer:
        served, offline = (Report(browser, 760, 500) for _ in range(2))
        served.open(viewer.url)
        offline.open(Path(run.url, "report.html").as_uri())
        for report in (served, offline):
            report.show(leading.label.capitalize())
        for cell, latitude, longitude in spots:
            names = (
                "slope_unit",
                *(n for m in run.contents.maps.values() for n in (m.scores, m.classes)),
            )
            values = {name: run.rasters[name].read(cell).item() for name in names}
            typed, explained = f"{latitude:.7f}, {longitude:.7f}", run.explain(longitude, latitude)
            shown, roughly = served.find(typed), offline.find(typed)
            for name, scored in run.contents.maps.items():
                true, score = NAMES[values[scored.classes] - 1], values[scored.scores]
                answer = (explained["models"] | explained)[name]
                stored = true, None if np.isnan(score) else score, values["slope_unit"]
                given = answer["class"], answer["score"], explained["slope_unit"]
                wrong["explain differs"] += given != stored
                wrong["view differs"] += _class_in(shown, scored, leading) != true
                wrong["the report is lower"] += (
                    rank[_class_in(roughly, scored, leading)] < rank[true]
                )
            score, unit = values[leading.scores], values["slope_unit"]
            words = [f"Slope unit {unit}\n", "" if np.isnan(score) else f"score {score:.3f}"]
            wrong["view differs"] += not all(text in shown["text"] for text in words)
    print(f"Of {len(spots)} places on {len(run.contents.maps)} maps: {wrong}")
    return not (any(wrong.values()) or served.faults or offline.faults)


def _class_in(answer: dict[str, str], scored: object, shown: object) -> str:
    text = answer["class" if scored is shown else scored.label.capitalize()]
    return text.lower().removeprefix("up to ").partition(" (")[0]


if __name__ == "__main__":
    jobs = {"speed": speed, "places": check_places}
    if len(sys.argv) != 3 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    if not (path := Path(sys.argv[2]).absolute()).exists():
        lsscloud.map_susceptibility(DATA / "scotland-50m" / "dem.tif", path)
    sys.exit(not jobs[sys.argv[1]](lsscloud.open_run(path)))
