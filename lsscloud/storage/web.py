"""The one HTTP client: requests, with urllib3's retries, as a file system for fsspec.

fsspec's own has no retries, reports every failure as a missing file, and trusts other certificates
than the client of STAC APIs does.
"""

import logging
import os
import re
import ssl
from functools import cache
from typing import Any
from urllib.parse import urljoin

import requests
from fsspec import AbstractFileSystem
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from lsscloud.errors import redact

RETRY = Retry(
    total=7,
    other=1,  # such as a certificate that is not trusted
    backoff_factor=0.05,
    backoff_jitter=0.05,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    allowed_methods=None,  # a search is a POST
    raise_on_status=False,
    retry_after_max=60,
)
_SECONDS_TO_CONNECT_AND_READ = 10, 60
_CONNECTIONS = 64


def _without_tokens(record: logging.LogRecord) -> bool:
    record.msg, record.args, record.exc_info = redact(record.getMessage()), (), None
    return True


for _module in ("connection", "connectionpool", "util.retry"):  # they log each URL whole
    logging.getLogger(f"urllib3.{_module}").addFilter(_without_tokens)


def session() -> requests.Session:
    """This process's session. A forked child must not share its parent's connections."""
    return _session(os.getpid())


@cache
def _session(process: int) -> requests.Session:
    new, adapter = requests.Session(), _Adapter(pool_maxsize=_CONNECTIONS, max_retries=RETRY)
    for scheme in ("http://", "https://"):
        new.mount(scheme, adapter)
    return new


@cache
def _trust(bundle: Any, *system_settings: str | None) -> ssl.SSLContext:
    """The system's certificates, certifi's, and those that requests found named in a variable."""
    context = ssl.create_default_context()
    for path in {requests.utils.DEFAULT_CA_BUNDLE_PATH, bundle} - {True}:
        if not os.path.exists(path):
            raise ssl.SSLError(f"there are no certificates at {path}")
        context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})
    return context


class _Adapter(HTTPAdapter):
    def build_connection_pool_key_attributes(
        self, request: Any, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, True, cert)
        if host["scheme"] == "https":
            pool["ssl_context"] = _trust(verify, *map(os.getenv, ("SSL_CERT_FILE", "SSL_CERT_DIR")))
        return host, pool

    def cert_verify(self, *arguments: Any) -> None:
        """The pool's context verifies, so no connection need load the certificates again."""

    def send(self, request: Any, stream: bool = False, timeout: Any = None, **options: Any) -> Any:  # type: ignore[override]
        retry, proxies = RETRY, (options.get("proxies") or {}).items()
        # requests would take the host in host:port for a scheme.
        options["proxies"] = {use: at if "://" in at else f"http://{at}" for use, at in proxies}
        while True:
            answer = super().send(request, True, timeout or _SECONDS_TO_CONNECT_AND_READ, **options)
            try:
                if not stream or answer.status_code != 200:
                    answer.content  # noqa: B018  (urllib3's own retries end with the headers)
                return answer
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                if not retry.total:
                    raise
                retry = retry.increment()
                retry.sleep()


class WebFiles(AbstractFileSystem):
    protocol = ("https", "http")

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path

    def info(self, path: str, **ignored: Any) -> dict[str, Any]:
        # Not HEAD, which a signed URL may forbid.
        with self._get(path, "0-0", stream=True) as answer:
            headers, has_ranges = answer.headers, answer.status_code != 200
        size = headers.get("Content-Range" if has_ranges else "Content-Length", "").split("/")[-1]
        stamps = {name: headers.get(name) for name in ("ETag", "Last-Modified")}
        known = int(size) if size.isdigit() else None
        return {"name": path, "type": "file", "size": known, "has_ranges": has_ranges} | stamps

    def cat_file(self, path: str, start: int | None = None, end: int | None = None) -> bytes:  # type: ignore[override]
        if start is None and end is None:
            return self._get(path).content
        span = start if start and start < 0 else f"{start or 0}-{'' if end is None else end - 1}"
        answer = self._get(path, str(span))
        return {200: answer.content[start:end], 416: b""}.get(answer.status_code, answer.content)

    def ls(self, path: str, detail: bool = False, **ignored: Any) -> list[Any]:
        """What an index page links to below itself."""
        page = self._get(path)
        links = re.findall(r"""(?i)href=["']([^"'?#]+)""", page.text)
        folder = f"{page.url.rstrip('/')}/"
        urls = sorted({urljoin(folder, link) for link in links} - {folder})
        kinds = {url: "directory" if url[-1] == "/" else "file" for url in urls}
        found = [{"name": url, "type": kinds[url]} for url in urls if url.startswith(folder)]
        return found if detail else [info["name"] for info in found]

    def _get(self, url: str, span: str | None = None, stream: bool = False) -> requests.Response:
        headers = {"Range": f"bytes={span}", "Accept-Encoding": "identity"} if span else {}
        answer = session().get(url, headers=headers, stream=stream)
        if answer.status_code == 404:
            raise FileNotFoundError(url)
        if answer.status_code != 416:  # the range lies past the file's end
            answer.raise_for_status()
        return answer
