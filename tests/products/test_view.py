"""The viewer's server. test_report_page.py has its page."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
import shapely

import lsscloud
from tests.servers import FileServer
from tests.terrains import as_dem, hills


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    dem = as_dem(hills(70, 1100, seed=1, relief=400), dx=10.0, dy=10.0)
    out = tmp_path_factory.mktemp("runs") / "run"
    return lsscloud.map_susceptibility(dem, out, model="pretrained", runout="none", chunk=256)


def get(url, path="", **headers):
    """The status and body. The path is sent as it is."""
    address = urlsplit(url)
    with closing(HTTPConnection(address.netloc)) as connection:
        connection.request("GET", path if path[:1] == "/" else address.path + path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


def check_answers(viewer, run):
    cell = run.cube.isel(y=30, x=900)
    answer = json.loads(get(viewer.url, "place/30/900")[1])
    assert answer["models"]["pretrained"]["score"] == float(cell.susceptibility_pretrained)
    reasons = json.loads(get(viewer.url, "reasons/0/30/900")[1])
    assert reasons == run.explain((answer["longitude"], answer["latitude"]))["models"]["pretrained"]
    unit = json.loads(get(viewer.url, f"unit/{answer['slope_unit']}")[1])
    row = run.units.set_index("slope_unit").loc[int(cell.slope_unit)]
    assert unit["class-pretrained"] == row.class_pretrained
    assert shapely.MultiLineString(unit["outline"]).equals(row.geometry.boundary)


def test_over_http_it_reads_only_the_chunks_in_view(run):
    with (
        FileServer(Path(run.url).parent) as web,
        lsscloud.view(f"{web.url}/run", browser=False) as viewer,
    ):
        web.requests.clear()
        assert get(viewer.url, "cells/0/1/0/1")[0] == 200
        chunks = [url.partition("/c/")[2] for _, url, _ in web.requests if "/c/" in url]
        assert set(chunks) == {"0/2", "0/3"}
        web.requests.clear()
        get(viewer.url, "cells/0/1/0/1")
        assert not [url for _, url, _ in web.requests if "/c/" in url]
        check_answers(viewer, run)


def test_a_run_in_a_bucket_is_viewed(run, bucket):
    with lsscloud.view(run.publish(f"{bucket}/run").url, browser=False) as viewer:
        assert get(viewer.url, "cells/0/4/0/0")[0] == 200
        check_answers(viewer, run)


@pytest.mark.parametrize("has_overviews", [True, False])
def test_a_coarse_square_has_the_highest_class_under_it(run, has_overviews):
    properties = run.item["properties"] | ({} if has_overviews else {"lsscloud:overviews": []})
    classes = run.cube.class_pretrained.drop_vars(["x", "y"])
    with lsscloud.view(
        lsscloud.Run(run.url, run.item | {"properties": properties}), browser=False
    ) as viewer:
        for factor in (4, 16):
            highest = classes.coarsen(y=factor, x=factor, boundary="pad").max().values.astype(int)
            block = np.frombuffer(get(viewer.url, f"cells/0/{factor}/0/0")[1], "u1")
            ranks = block.reshape(2, *highest.shape)[0] % 64
            # Nothing and water come first, and not assessed between low and moderate.
            np.testing.assert_array_equal(np.array([0, 0, 1, 2, 6, 3, 4, 5])[ranks], highest)


def test_it_serves_nothing_but_the_run_and_only_on_loopback(run):
    with lsscloud.view(run, browser=False) as viewer:
        port = urlsplit(viewer.url).port
        sockets = psutil.Process().net_connections()
        assert {one.laddr.ip for one in sockets if one.laddr.port == port} == {"127.0.0.1"}
        status, page = get(viewer.url, Host=f"localhost:{port}")
        assert status == 200
        assert str(Path(run.url).parent).encode() not in page
        assert get(viewer.url, Host=f"example.invalid:{port}")[0] == 403
        for path in (
            *("/", "/place/0/0", "item.json", "../run/item.json", "place/70/0", "place/-1/0"),
            *("cells/1/1/0/0", "cells/0/3/0/0", "cells/0/1/0/3", "unit/0", "unit/9999999999"),
        ):
            assert get(viewer.url, path)[0] == 404, path
        with pytest.raises(lsscloud.InputError, match="another --port"):
            lsscloud.view(run, port=port, browser=False)
    with pytest.raises(ConnectionError):
        get(viewer.url)


def test_a_run_that_is_replaced_is_not_mixed_with_the_old_one(run, tmp_path, monkeypatch):
    monkeypatch.setattr("lsscloud.workflow.viewing._TRUSTED_S", 0)
    shutil.copytree(run.url, tmp_path / "run")
    with lsscloud.view(tmp_path / "run", browser=False) as viewer:
        (tmp_path / "run" / "item.json").write_text(json.dumps(run.item | {"id": "another"}))
        assert b"has been replaced" in get(viewer.url, "place/3/3")[1]


def test_it_opens_a_browser_but_a_notebook_shows_it_in_the_cell(run, monkeypatch):
    opened, called = [], threading.Event()
    monkeypatch.setattr("webbrowser.open", lambda url: (opened.append(url), called.set()))
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with lsscloud.view(run) as first:
        assert called.wait(10)
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    with lsscloud.view(run, proxy="https://hub.invalid/user/me/proxy/{port}") as viewer:
        *_, port, secret, _ = viewer.url.split("/")
        assert f'<iframe src="https://hub.invalid/user/me/proxy/{port}/' in viewer._repr_html_()
        assert get(f"http://127.0.0.1:{port}/{secret}/", Host="hub.invalid")[0] == 200
    assert opened == [first.url]


def test_the_command_prints_its_address_and_ends_on_ctrl_c(run):
    command = [sys.executable, "-m", "lsscloud", "view", run.url, "--no-browser"]
    # A suite that runs in the background passes on a SIGINT that is ignored.
    heeding = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=heeding
    ) as process:
        try:
            assert get(process.stdout.readline().split()[-1])[0] == 200
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
