"""Fixtures that start real servers on loopback. Those that are not installed skip their tests."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

HOST = "127.0.0.1"


def free_ports(count=1):
    sockets = [socket.create_server((HOST, 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports


def program(name):
    """A program beside this Python or on the PATH, which CI requires and others may lack."""
    path = shutil.which(name, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if path is None:
        (pytest.fail if os.environ.get("LSSCLOUD_REQUIRE_SERVERS") else pytest.skip)(
            f"needs the program {name}"
        )
    return path


def wait_until(is_ready, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not is_ready():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


@contextmanager
def serving(command, port, folder, stop="kill"):
    """Run a server until the block ends. Its output goes to ``server.log`` in `folder`."""
    log = Path(folder, "server.log")

    def listens():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, stdout=output, stderr=output
        )
    try:
        wait_until(listens, command[0])
        yield f"http://{HOST}:{port}"
    finally:
        getattr(process, stop)()
        process.wait()


class FileServer(ThreadingHTTPServer):
    """Serves a folder with ranges and ETags, as an object store does, and with faults on demand.

    `fault` is called with each request's method and URL. It returns None, an HTTP status, "drop"
    (close without a word) or "cut" (send half of the body).
    """

    request_queue_size = 128

    def __init__(self, folder):
        super().__init__((HOST, 0), _FileHandler)
        self.folder = Path(folder)
        self.url = f"http://{HOST}:{self.server_port}"
        self.latency_s = 0.0
        self.honours_ranges = True
        #: The URL of another local server to stand in front of, in place of the folder.
        self.upstream = None
        self.fault = lambda method, url: None
        #: Method, URL and bytes sent for each request that was answered.
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def bytes_sent(self, suffix=".tif"):
        return sum(size for _, url, size in self.requests if urlsplit(url).path.endswith(suffix))


class _FileHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(server.latency_s)
        fault = server.fault(self.command, self.path)
        path = server.folder / unquote(urlsplit(self.path).path).lstrip("/")
        self.close_connection = fault in ("drop", "cut")
        if fault == "drop":
            return
        if server.upstream and fault is None:
            self._forward(sent)
            return
        if isinstance(fault, int) or not path.is_file():
            self._answer(fault if isinstance(fault, int) else 404, {"Content-Length": 0})
            return
        stat = path.stat()
        status, start, end = 200, 0, stat.st_size
        headers = {"ETag": f'"{stat.st_mtime_ns}"', "Accept-Ranges": "bytes"}
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if asked and server.honours_ranges:
            status, start, end = 206, int(asked[1]), min(int(asked[2] or end) + 1, end)
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{stat.st_size}"
        body = b""
        if self.command == "GET":
            with path.open("rb") as file:
                file.seek(start)
                body = file.read((end - start) // (2 if fault == "cut" else 1))
        server.requests.append((self.command, self.path, len(body)))
        self._answer(status, headers | {"Content-Length": end - start})
        self.wfile.write(body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def _forward(self, body):
        with closing(HTTPConnection(urlsplit(self.server.upstream).netloc)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            answer = upstream.getresponse()
            content = answer.read()
        length = {} if self.command == "HEAD" else {"Content-Length": len(content)}
        self._answer(answer.status, dict(answer.headers) | length)
        self.wfile.write(content)

    def _answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *details):
        pass


@pytest.fixture
def web(tmp_path):
    """A `FileServer` on a new folder."""
    (tmp_path / "web").mkdir()
    with FileServer(tmp_path / "web") as server:
        yield server


@pytest.fixture
def stac_api(tmp_path):
    """A function that serves STAC items from a real API, inside a ``with`` block, at its URL."""

    def start(items):
        (port,), folder = free_ports(), tmp_path / f"api-{uuid.uuid4().hex}"
        folder.mkdir()
        collection = {"type": "FeatureCollection", "features": items}
        (folder / "items.json").write_text(json.dumps(collection))
        options = ["--addr", f"{HOST}:{port}", "--create-collections", "items.json"]
        return serving([program("rustac"), "serve", *options], port, folder)

    return start


@pytest.fixture(scope="session")
def moto_endpoint(tmp_path_factory):
    (port,) = free_ports()
    command = [sys.executable, "-m", "moto.server", "-H", HOST, "-p", port]
    with serving(command, port, tmp_path_factory.mktemp("moto")) as url:
        yield url


@pytest.fixture(scope="session")
def seaweed_endpoint(tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("seaweed"), free_ports(8)
    keys = [{"accessKey": "dummy", "secretKey": "dummysecret"}]
    identities = [
        {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]},
        {"name": "anonymous", "actions": ["Read:public", "List:public"]},
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    command = [
        *(program("weed"), "server", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=400"),
        *("-s3", "-s3.port.iceberg=0", "-s3.config=s3.json"),
        *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
    ]
    with serving(command, ports[0], folder) as url:
        yield url


@contextmanager
def _bucket(endpoint, monkeypatch):
    import s3fs

    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    s3fs.S3FileSystem.clear_instance_cache()
    name = f"bucket-{uuid.uuid4().hex[:12]}"
    s3fs.S3FileSystem().mkdir(name)
    yield f"s3://{name}"
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def bucket(moto_endpoint, monkeypatch):
    """The URL of a new bucket on moto, which this process and its children now take for S3."""
    with _bucket(moto_endpoint, monkeypatch) as url:
        yield url


@pytest.fixture
def strict_bucket(seaweed_endpoint, monkeypatch):
    """The same on SeaweedFS, which checks keys."""
    with _bucket(seaweed_endpoint, monkeypatch) as url:
        yield url


_GATEWAY_SETTINGS = """
c.DaskGateway.backend_class = "dask_gateway_server.backends.local.UnsafeLocalBackend"
c.DaskGateway.address = "{host}:{ports[1]}"
c.Proxy.address = "{host}:{ports[0]}"
c.DaskGateway.authenticator_class = "dask_gateway_server.auth.SimpleAuthenticator"
c.LocalBackend.clusters_directory = {folder!r}
c.ClusterConfig.environment = {environment!r}
{login}
{shipped}
c.ClusterConfig.worker_cmd += ["--host", "{host}"]
"""
HELM_VALUES = Path(__file__).parents[1] / "deploy/gateway-values.yaml"


@contextmanager
def serving_gateway(folder, password=None):
    """A Dask Gateway with the settings of the shipped Helm values, in the chart's order."""
    import dask_gateway  # noqa: F401  Its defaults must be set before a test changes Dask's.
    import yaml

    ports, blocks = free_ports(2), yaml.safe_load(HELM_VALUES.read_text())["gateway"]["extraConfig"]
    folder.mkdir()
    passed_on = ("AWS_", "CPL_", "PROJ_", "NUMBA_", "PYTHONPATH")
    environment = {name: value for name, value in os.environ.items() if name.startswith(passed_on)}
    environment["PATH"] = f"{Path(program('dask')).parent}{os.pathsep}{os.environ['PATH']}"
    (folder / "settings.py").write_text(
        _GATEWAY_SETTINGS.format(
            host=HOST,
            ports=ports,
            folder=str(folder),
            environment=environment,
            login=f"c.SimpleAuthenticator.password = {password!r}" if password else "",
            shipped="\n".join(block for _, block in sorted(blocks.items())),
        )
    )

    def is_routed():
        with closing(HTTPConnection(HOST, ports[0])) as connection:
            connection.request("GET", "/api/health")
            return connection.getresponse().status == 200

    command = [program("dask-gateway-server"), "--config", "settings.py"]
    with serving(command, ports[0], folder, "terminate") as url:
        wait_until(is_routed, "the gateway's proxy")
        yield url


@pytest.fixture
def gateway(strict_bucket, tmp_path):
    """The address of a Dask Gateway whose workers reach `strict_bucket`, with the login set."""
    import dask

    login = {"type": "basic", "kwargs": {"username": "analyst", "password": "gateway-password"}}
    with (
        serving_gateway(tmp_path / "gateway", "gateway-password") as url,
        dask.config.set({"gateway.auth": login}),
    ):
        yield url
