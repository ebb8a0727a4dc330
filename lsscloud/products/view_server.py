"""A web server for one page and its questions, which only this machine can reach."""

import html
import json
import logging
import re
import secrets
import sys
import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from lsscloud.errors import InputError, LsscloudError

log = logging.getLogger(__name__)

#: By the pattern of a path, what answers it, given its groups as integers.
#: Text is a page, bytes are cells, a dict is JSON, and None is nothing of that name.
Routes = Mapping[str, Callable[..., str | bytes | dict[str, Any] | None]]

_LOOPBACK = "127.0.0.1"
_OWN_NAMES = (_LOOPBACK, "localhost")
_TEXT = "text/plain; charset=utf-8"


class Viewer:
    """A run on show at `url`, until `close` or the end of the process. A notebook displays it."""

    def __init__(self, routes: Routes, port: int = 0, proxy: str | None = None) -> None:
        try:
            self._server = _Server(routes, port, proxy)
        except (OSError, OverflowError) as error:
            raise InputError(
                f"Cannot listen on port {port}: {error}. Give another --port, or leave it out."
            ) from None
        front = proxy or f"http://{_LOOPBACK}:{{port}}"
        address = front.replace("{port}", str(self._server.server_address[1])).rstrip("/")
        self.url = address + self._server.prefix
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Serve until Ctrl+C. A script needs this to stay alive."""
        while self._thread.is_alive():
            self._thread.join(0.2)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"The map is at {self.url}"

    def _repr_html_(self) -> str:
        url, style = html.escape(self.url), "width: 100%; height: 760px; border: 0"
        return (
            f'<iframe src="{url}" title="Map" style="{style}"></iframe>'
            f'<a href="{url}" target="_blank">Open the map in a new tab</a>'
        )


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, routes: Routes, port: int, proxy: str | None) -> None:
        self.routes = routes
        # Other users of this machine can reach the port, but cannot guess the path.
        self.prefix = f"/{secrets.token_urlsafe(12)}/"
        # A site that points its own name at this machine is refused by that name.
        self.names = {*_OWN_NAMES, *([urlsplit(proxy).hostname] if proxy else [])}
        super().__init__((_LOOPBACK, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a tab was closed
            log.exception("The viewer could not answer.")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if re.sub(r":\d+$", "", self.headers.get("Host", "").lower()) not in self.server.names:
            return self._send(HTTPStatus.FORBIDDEN, _TEXT, b"Use the address that was printed.")
        try:
            found = self._answer(unquote(self.path.partition("?")[0]))
        except LsscloudError as error:
            return self._send(HTTPStatus.BAD_GATEWAY, _TEXT, str(error).encode())
        if found is None:
            return self._send(HTTPStatus.NOT_FOUND, _TEXT, b"There is nothing at this address.")
        if isinstance(found, bytes):
            return self._send(HTTPStatus.OK, "application/octet-stream", found)
        if isinstance(found, str):
            return self._send(HTTPStatus.OK, "text/html; charset=utf-8", found.encode())
        return self._send(HTTPStatus.OK, "application/json", json.dumps(found).encode())

    def _answer(self, path: str) -> str | bytes | dict[str, Any] | None:
        for pattern, answer in self.server.routes.items():
            if match := re.fullmatch(re.escape(self.server.prefix) + pattern, path, re.ASCII):
                return answer(*map(int, match.groups()))
        return None

    def _send(self, status: HTTPStatus, media_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Referrer-Policy", "no-referrer")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *details: Any) -> None:
        """Requests are not worth a line each."""
