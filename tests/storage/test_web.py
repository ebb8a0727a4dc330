"""One set of certificates, proxies and retries for tiles, STAC searches and buckets."""

import datetime
import ipaddress
import json
import select
import socket
import socketserver
import ssl
import threading
import time

import numpy as np
import pytest
import s3fs
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lsscloud import open_dem
from lsscloud.errors import SourceError
from lsscloud.storage.fetching import Access, Forbidden
from tests.rasters import stac_item, write_raster
from tests.servers import HOST, FileServer, _FileHandler, free_ports
from tests.terrains import hills

CELLS = hills(30, 30)
BUNDLES = "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    proxies = (f"{scheme}_proxy" for scheme in ("http", "https", "all", "no"))
    for name in (*BUNDLES, "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", *proxies):
        monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setattr("urllib3.Retry.get_backoff_time", lambda self: 0.001)


@pytest.fixture
def secure(tmp_path):
    """A server of ``dem.tif`` over TLS, whose own `certificate` nobody trusts yet."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=made-up"), datetime.timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "certificate.pem"
    path.write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(path, tmp_path / "key.pem")
    server = FileServer(write_raster(tmp_path / "secure" / "dem.tif", CELLS).parent)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url, server.certificate = server.url.replace("http", "https"), str(path)
    with server:
        yield server


@pytest.fixture
def proxy():
    """A proxy that tunnels to this machine alone, and lists the `ports` that were asked for."""

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            port = int(self.request.recv(65536).split()[1].rpartition(b":")[2])
            server.ports.append(port)
            with socket.create_connection((HOST, port)) as far:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.request, self.request: far}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer((HOST, 0), Tunnel) as server:
        server.ports, server.daemon_threads = [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def behind(secure, endpoint, monkeypatch):
    """Put the secure server in front of S3."""
    secure.upstream = endpoint
    monkeypatch.setenv("AWS_ENDPOINT_URL", secure.url)
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.mark.parametrize("variable", BUNDLES)
def test_either_variable_alone_is_trusted_for_a_search_and_its_tiles(variable, secure, monkeypatch):
    item = stac_item(secure.folder / "dem.tif", f"{secure.url}/dem.tif")
    links = [{"rel": "items", "href": f"{secure.url}/items"}]
    documents = {
        "collection.json": {"type": "Collection", "id": "made-up-dem", "links": links},
        "items": {"type": "FeatureCollection", "features": [item]},
    }
    for name, document in documents.items():
        (secure.folder / name).write_text(json.dumps(document))
    with pytest.raises(SourceError, match=r"certificate verify failed.*SSL_CERT_FILE"):
        open_dem(f"{secure.url}/collection.json")
    monkeypatch.setenv(variable, secure.certificate)
    np.testing.assert_array_equal(open_dem(f"{secure.url}/collection.json"), CELLS)


@pytest.mark.parametrize("variable", BUNDLES)
def test_either_variable_alone_is_trusted_for_a_bucket_behind_a_proxy(
    variable, secure, proxy, bucket, moto_endpoint, monkeypatch
):
    s3fs.S3FileSystem().put_file(secure.folder / "dem.tif", f"{bucket}/dem.tif")
    behind(secure, moto_endpoint, monkeypatch)
    monkeypatch.setenv(variable, secure.certificate)
    monkeypatch.setenv("HTTPS_PROXY", f"localhost:{proxy.server_address[1]}")
    np.testing.assert_array_equal(open_dem(f"{bucket}/dem.tif"), CELLS)
    assert set(proxy.ports) == {secure.server_port}


def test_a_proxy_needs_no_scheme_and_is_named_when_it_fails(secure, proxy, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", secure.certificate)
    monkeypatch.setenv("HTTPS_PROXY", f"localhost:{proxy.server_address[1]}")
    np.testing.assert_array_equal(open_dem(f"{secure.url}/dem.tif"), CELLS)
    assert set(proxy.ports) == {secure.server_port}
    monkeypatch.setenv("HTTPS_PROXY", f"{HOST}:{free_ports()[0]}")
    with pytest.raises(SourceError, match="HTTPS_PROXY"):
        open_dem(f"{secure.url}/dem.tif")


def test_a_profile_that_does_not_exist_stops_only_what_needs_keys(bucket, tmp_path, monkeypatch):
    path = write_raster(tmp_path / "dem.tif", CELLS)
    s3fs.S3FileSystem().pipe_file(f"{bucket}/dem.tif", path.read_bytes(), ACL="public-read")
    s3fs.S3FileSystem().pipe_file(f"{bucket}/private.tif", path.read_bytes())
    monkeypatch.setenv("AWS_PROFILE", "no-such-profile")
    s3fs.S3FileSystem.clear_instance_cache()
    np.testing.assert_array_equal(open_dem(path), CELLS)
    np.testing.assert_array_equal(open_dem(f"{bucket}/dem.tif"), CELLS)
    assert Access({"anon": True}).read(f"{bucket}/dem.tif") == path.read_bytes()
    with pytest.raises(Forbidden, match="no-such-profile"):
        Access().read(f"{bucket}/private.tif")


def test_retry_after_is_obeyed(web, monkeypatch):
    (web.folder / "note").write_text("here")
    faults, answer, pauses = iter([429]), _FileHandler._answer, []
    web.fault = lambda method, url: next(faults, None)
    monkeypatch.setattr(
        _FileHandler,
        "_answer",
        lambda self, status, headers: answer(self, status, headers | {"Retry-After": 7}),
    )
    monkeypatch.setattr(time, "sleep", pauses.append)
    assert Access().read(f"{web.url}/note") == b"here"
    assert max(pauses) == 7


def test_the_tiles_of_an_index_page_are_found(web):
    write_raster(web.folder / "tiles" / "a b.tif", CELLS)
    (web.folder / "tiles" / "index").write_text('<html><a href="../">up</a><a href="a%20b.tif">')
    write_raster(web.folder / "outside.tif", CELLS)

    def handle(self, plain=_FileHandler.do_GET):
        self.path = (
            self.path.replace("/tiles/", "/tiles/index") if self.path[-1] == "/" else self.path
        )
        plain(self)

    web.RequestHandlerClass = type("Indexed", (_FileHandler,), {"do_GET": handle})
    np.testing.assert_array_equal(open_dem(f"{web.url}/tiles/"), CELLS)
