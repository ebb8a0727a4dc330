"""Stores that behave as real ones can: they cache reads, refuse deletes or copy late."""

import os
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import s3fs
from fsspec.implementations.memory import MemoryFileSystem

from tests.servers import HOST

DENIED = b"<Error><Key>k</Key><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
EXPIRED = b"<Error><Code>ExpiredToken</Code><Message>The token has expired</Message></Error>"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))

        def forward():
            with closing(HTTPConnection(self.server.upstream)) as upstream:
                upstream.request(self.command, self.path, sent, dict(self.headers))
                answer = upstream.getresponse()
                return answer.status, dict(answer.headers), answer.read()

        status, headers, body = self.server.answer(self.command, self.path, forward)
        self.send_response(status)
        length = {} if self.command == "HEAD" else {"Content-Length": len(body)}
        for name, value in (headers | length).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *details):
        pass


@contextmanager
def in_front_of_s3(answer, monkeypatch):
    """Let ``answer(method, url, forward)`` give the status, headers and body of each reply."""
    with ThreadingHTTPServer((HOST, 0), _Handler) as server, monkeypatch.context() as patch:
        server.answer, server.upstream = answer, urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        patch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{server.server_port}")
        s3fs.S3FileSystem.clear_instance_cache()
        try:
            yield
        finally:
            server.shutdown()
            s3fs.S3FileSystem.clear_instance_cache()


def refusing_deletes(method, url, forward):
    if method == "POST" and "delete" in urlsplit(url).query:
        return 200, {}, b"<DeleteResult>" + DENIED + b"</DeleteResult>"
    return (403, {}, DENIED) if method == "DELETE" else forward()


def ignoring_deletes(method, url, forward):
    return (204, {}, b"") if method == "DELETE" else refusing_deletes(method, url, forward)


def caching():
    """As a public Google bucket does, with every object that does not say otherwise."""
    kept = {}

    def answer(method, url, forward):
        if method != "GET" or urlsplit(url).query:
            return forward()
        status, headers, _ = reply = kept.get(url) or forward()
        if status == 200 and "no-cache" not in map(str.lower, headers.values()):
            kept[url] = reply
        return reply

    return answer


class CopyingLate(MemoryFileSystem):
    """A copy is only started, as on Azure, and here never ends."""

    protocol = "late"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("late://"))

    def cp_file(self, origin, target, **options):
        self.pipe_file(target, b"")
