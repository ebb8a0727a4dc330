"""Getting bytes from anywhere: tokens that expire, public buckets, and the cause of a failure."""

import json
import os
import posixpath
import ssl
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import fsspec

from lsscloud.errors import LsscloudError, SourceError
from lsscloud.storage.formats import sidecars_of

T = TypeVar("T")

_AT_ONCE = 16
_STAMPS = ("ETag", "etag", "mtime", "Last-Modified", "LastModified", "last_modified", "created")
#: botocore reads AWS_PROFILE even where it signs nothing, unless it is given these.
_NO_PROFILE = {"session_vars": {"profile": (None, None, None, None)}}

_tokens: dict[str, str] = {}
_token_lock = threading.Lock()
#: The options with which each public bucket let us in.
_public_buckets: dict[str, dict[str, Any]] = {}


class Missing(SourceError):
    """There is nothing at an address."""


class Forbidden(SourceError):
    """The server refuses these credentials."""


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
    is_done = not is_local(url) or (url.startswith("/") and not url.endswith("/"))
    return url if is_done else fsspec.url_to_fs(url)[1]


def concurrently(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """`function` of each item. Requests wait for the network, not for a core, so many run."""
    if len(items := list(items)) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(function, items))


def filesystem(url: str, **options: Any) -> tuple[Any, str]:
    """As `fsspec.url_to_fs`, but with one set of certificates for the web and for S3."""
    if is_web(url):
        from lsscloud.storage.web import WebFiles

        return WebFiles(), url
    bundles = map(os.getenv, ("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"))
    if url.startswith("s3://") and (bundle := next(filter(None, bundles), None)):
        options["client_kwargs"] = {"verify": bundle} | options.get("client_kwargs", {})
    return fsspec.url_to_fs(url, **{"use_listings_cache": False} | options)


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
        with suppress(ValueError, RecursionError):
            if isinstance(document := json.loads(self.read(url)), dict):
                return document
        raise SourceError(f"{url} is not a JSON document. Check the address.")

    def info(self, url: str) -> dict[str, Any]:
        return self.call(url, lambda fs, path: fs.info(path))

    def call(self, url: str, action: Callable[[Any, str], T]) -> T:
        """``action(filesystem, path)``, with other credentials if the first are refused."""

        def attempt(address: str = url, **options: Any) -> T:
            with reading(url):
                return action(*filesystem(address, **self.storage | options))

        if is_web(url) and self.token_url:
            start, token = f"{url}{'&' if '?' in url else '?'}", _token(self.token_url, None)
            for _ in range(2):
                with suppress(Forbidden):
                    return attempt(start + token)
                token = _token(self.token_url, token)
            return attempt(start + token)
        if not url.startswith("s3://"):
            return attempt()

        if (bucket := url.split("/")[2]) in _public_buckets:
            with suppress(Forbidden):
                return attempt(**_public_buckets[bucket])
        try:
            return attempt()
        except Forbidden:
            # The keys at hand are often those of the output, on another provider's store.
            for options in ({"anon": True}, {"anon": True} | _NO_PROFILE):
                with suppress(Forbidden):
                    result = attempt(**options)
                    _public_buckets[bucket] = options
                    return result
            raise

    @contextmanager
    def local_copy(self, url: str, read: Callable[[str], bytes] | None = None) -> Iterator[str]:
        """The path of a file on this machine, with the sidecar files that its format needs."""
        if is_local(url):
            self.info(url)
            yield absolute(url)
            return
        with tempfile.TemporaryDirectory(prefix="lsscloud-") as folder:
            copy, *others = (
                Path(folder, posixpath.basename(each.partition("?")[0]))
                for each in (url, *sidecars_of(url))
            )
            copy.write_bytes((read or self.read)(url))
            for sidecar, other in zip(sidecars_of(url), others, strict=True):
                with suppress(Missing, Forbidden):
                    other.write_bytes(self.read(sidecar))
            yield str(copy)


def stamp_of(info: dict[str, Any]) -> str | None:
    """From fsspec's details of a file, the ETag or date that changes when the file does."""
    return next((str(info[name]) for name in _STAMPS if info.get(name)), None)


@contextmanager
def reading(url: str) -> Iterator[None]:
    """Put the failures of any client, which share no base class, in the user's terms."""
    unrelated = sys.exception()
    try:
        yield
    except LsscloudError:
        raise
    except Exception as error:
        causes: list[Any] = [error]
        while (earlier := causes[-1].__cause__ or causes[-1].__context__) not in (None, unrelated):
            causes.append(earlier)
        answers = [each for cause in causes for each in (cause, getattr(cause, "response", None))]
        status = next(filter(None, (getattr(each, "status_code", None) for each in answers)), None)
        cause = f"HTTP {status}" if status else str(causes[-1]) or type(causes[-1]).__name__
        kinds = " ".join(type(each).__name__ for each in causes)
        is_refused = any(word in kinds for word in ("Permission", "Credential", "ProfileNotFound"))
        if status in (401, 403) or is_refused:
            raise Forbidden(
                f"Access to {url} is refused ({cause}). Check the credentials."
            ) from None
        if status == 404 or isinstance(error, FileNotFoundError | NotADirectoryError):
            raise Missing(f"{url} does not exist. Check the address.") from None
        remedy = "Check the address, or try again later."
        if "Proxy" in kinds:
            remedy = "The proxy failed: check HTTPS_PROXY, HTTP_PROXY and NO_PROXY."
        elif "certificate" in cause.lower() and any(isinstance(c, ssl.SSLError) for c in causes):
            remedy = "If you trust the server, name its authority's certificate in SSL_CERT_FILE."
        raise SourceError(f"{url} cannot be read ({cause}). {remedy}") from None


def _token(token_url: str, refused: str | None) -> str:
    """This process's token, fetched anew if it is the one that was just `refused`."""
    with _token_lock:
        if _tokens.get(token_url) in (None, refused):
            if "token" not in (answer := Access().read_json(token_url)):
                raise SourceError(f"{token_url} gave no token. Check token_url in the catalog.")
            _tokens[token_url] = answer["token"]
        return _tokens[token_url]
