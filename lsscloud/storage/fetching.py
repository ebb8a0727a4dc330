"""Getting bytes from anywhere: retries, tokens that expire, and public buckets."""

import json
import logging
import os
import posixpath
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import fsspec

from lsscloud.errors import LsscloudError, SourceError, redact

log = logging.getLogger(__name__)

T = TypeVar("T")

#: Seconds to wait before each further try.
PAUSES_S = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
_AT_ONCE = 16
#: Requests wait for the network, not for a core, so they have threads of their own.
REQUESTS = ThreadPoolExecutor(_AT_ONCE)

_LONGEST_PAUSE_S = 60
_FORBIDDEN, _PASSING = (401, 403), (408, 429, 500, 502, 503, 504)
_VERSION_FIELDS = ("ETag", "etag", "mtime", "Last-Modified", "LastModified", "created")
_SIDECARS = (".shx", ".dbf", ".prj", ".cpg", ".hdr")

_tokens: dict[str, str] = {}
_token_lock = threading.Lock()
_public_buckets: set[str] = set()


class Missing(SourceError):
    """There is nothing at an address."""


class Forbidden(SourceError):
    """The server refuses these credentials."""


def _without_tokens(record: logging.LogRecord) -> bool:
    record.msg, record.args, record.exc_info = redact(record.getMessage()), (), None
    return True


# At debug level it logs each URL whole.
logging.getLogger("fsspec.http").addFilter(_without_tokens)
if hasattr(os, "register_at_fork"):  # a forked child would wait for threads that it does not have
    os.register_at_fork(after_in_child=lambda: ThreadPoolExecutor.__init__(REQUESTS, _AT_ONCE))


def is_local(url: str) -> bool:
    return "://" not in url or url.startswith("file://")


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def suffix_of(url: str) -> str:
    """The extension in lower case, whatever query follows it."""
    return posixpath.splitext((urlsplit(url).path if is_web(url) else url).rstrip("/"))[1].lower()


def absolute(location: str | os.PathLike[str]) -> str:
    """A URL as it is, and a path in a form that does not depend on the working directory."""
    url = os.fspath(location)
    return fsspec.url_to_fs(url)[1] if is_local(url) else url


@dataclass(frozen=True)
class Access:
    """How to reach the files of one source. It holds no token, so it may travel to workers."""

    #: Options for fsspec, for URLs other than the web's.
    storage: dict[str, Any] = field(default_factory=dict, repr=False)
    #: Hands out the query string that signs a web URL.
    token_url: str | None = None

    def read(self, url: str, start: int | None = None, end: int | None = None) -> bytes:
        return self.call(url, lambda fs, path: fs.cat_file(path, start=start, end=end))

    def read_json(self, url: str) -> dict[str, Any]:
        with suppress(ValueError):
            if isinstance(document := json.loads(self.read(url)), dict):
                return document
        raise SourceError(f"{url} is not a JSON document. Check the address.")

    def stat(self, url: str) -> tuple[int | None, str]:
        """A file's size, and text that changes when the file does."""
        info = self.call(url, lambda fs, path: fs.info(path))
        return info.get("size"), version_of(info)

    def call(self, url: str, action: Callable[[Any, str], T]) -> T:
        """``action(filesystem, path)``, tried until it works or plainly cannot."""
        if is_web(url):
            return self._call_web(url, action)

        def attempt(**options: Any) -> T:
            options = {"use_listings_cache": False} | self.storage | options
            return retrying(url, lambda: action(*fsspec.url_to_fs(url, **options)))

        bucket = urlsplit(url).netloc if url.startswith("s3://") else None
        if bucket in _public_buckets:
            with suppress(Forbidden):
                return attempt(anon=True)
        try:
            return attempt()
        except Forbidden:
            # The keys at hand are often those of the output, on another provider's store.
            if bucket is not None:
                with suppress(Forbidden):
                    result = attempt(anon=True)
                    _public_buckets.add(bucket)
                    return result
            raise

    def _call_web(self, url: str, action: Callable[[Any, str], T]) -> T:
        from aiohttp import ClientTimeout

        patience = ClientTimeout(total=None, sock_connect=10, sock_read=60)
        web = fsspec.filesystem("http", client_kwargs={"timeout": patience, "trust_env": True})
        if self.token_url is None:
            return retrying(url, lambda: action(web, url))

        def signed(token: str) -> T:
            return retrying(url, lambda: action(web, f"{url}{'&' if '?' in url else '?'}{token}"))

        token = _token(self.token_url, None)
        for _ in range(2):
            with suppress(Forbidden):
                return signed(token)
            token = _token(self.token_url, token)
        return signed(token)

    @contextmanager
    def local_copy(self, url: str) -> Iterator[str]:
        """The path of a file on this machine, with the sidecar files that its format needs."""
        if is_local(url):
            self.stat(url)
            yield absolute(url)
            return
        bare, mark, query = url.partition("?")
        with tempfile.TemporaryDirectory(prefix="lsscloud-") as folder:
            copy = Path(folder, posixpath.basename(bare))
            copy.write_bytes(self.read(url))
            has_sidecars = copy.suffix.lower() in (".shp", ".asc", ".flt", ".bil")
            for suffix in _SIDECARS if has_sidecars else ():
                suffix = suffix.upper() if copy.suffix.isupper() else suffix
                with suppress(Missing, Forbidden):
                    sidecar = self.read(bare.removesuffix(copy.suffix) + suffix + mark + query)
                    copy.with_suffix(suffix).write_bytes(sidecar)
            yield str(copy)


def version_of(info: dict[str, Any]) -> str:
    """From fsspec's details of a file, text that changes when the file does."""
    stamp = next((info[name] for name in _VERSION_FIELDS if info.get(name)), None)
    # With nothing to go by, the file must count as changed every time.
    return f"{info.get('size')}-{stamp or os.urandom(8).hex()}".replace('"', "")


def retrying(url: str, action: Callable[[], T]) -> T:
    """Call `action`, again after each failure that may pass, and name `url` if it never works."""
    # The clients of object stores try several times themselves.
    pauses = iter(() if is_local(url) else PAUSES_S if is_web(url) else PAUSES_S[:2])
    while True:
        try:
            return action()
        except LsscloudError:
            raise
        except Exception as error:  # the back ends share no base class
            causes = list(_causes(error))
            status = next(filter(None, map(_status, causes)), None)
            cause = f"HTTP {status}" if status else str(causes[-1]) or type(causes[-1]).__name__
            if status in _FORBIDDEN or any(map(_is_refusal, causes)):
                raise Forbidden(
                    f"Access to {url} is refused ({cause}). Check the credentials."
                ) from None
            # fsspec reports any failure of a web server as a missing file, with the cause behind.
            is_missing = isinstance(causes[-1] if is_web(url) else error, FileNotFoundError)
            if status == 404 or (is_missing and not status):
                raise Missing(f"{url} does not exist. Check the address.") from None
            is_lasting = isinstance(error, ImportError) or type(error) is ValueError
            is_lasting |= not threading.main_thread().is_alive()  # the process is ending
            pause = None if is_lasting or status not in (None, *_PASSING) else next(pauses, None)
            if pause is None:
                raise SourceError(
                    f"{url} cannot be read ({cause}). Check the address, or try again later."
                ) from None
            asked = str((getattr(causes[-1], "headers", None) or {}).get("Retry-After", ""))
            log.debug("Trying %s again after %s.", redact(url), redact(cause))
        pause = max(pause * random.uniform(0.7, 1), int(asked) if asked.isdigit() else 0)
        time.sleep(min(pause, _LONGEST_PAUSE_S))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int | None:
    return getattr(error, "status", None) or getattr(error, "status_code", None)


def _is_refusal(error: BaseException) -> bool:
    return isinstance(error, PermissionError) or "Credential" in type(error).__name__


def _token(token_url: str, refused: str | None) -> str:
    """This process's token, fetched anew if it is the one that was just `refused`."""
    with _token_lock:
        if _tokens.get(token_url) in (None, refused):
            if "token" not in (answer := Access().read_json(token_url)):
                raise SourceError(f"{token_url} gave no token. Check token_url in the catalog.")
            _tokens[token_url] = answer["token"]
        return _tokens[token_url]
