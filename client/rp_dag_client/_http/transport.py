"""HTTP to rp-dag: one request, its answer or its error."""

import inspect
import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypedDict, Unpack
from urllib.parse import urlencode, urlsplit

import msgspec
import urllib3

log = logging.getLogger("rp_dag_client.transport")

DEFAULT_URL = "http://127.0.0.1:8470"

# A bearer token, or a function that gives the current one. It is called before each request.
Token = str | Callable[[], str]

_MAX_INT_DIGITS = 4300  # Python refuses to convert longer ones.


class ApiError(Exception):
    """The service refused a request, or could not be reached (`status` is then None)."""

    def __init__(
        self, message: str, status: int | None = None, problem: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.problem = problem or {}


class UnreachableError(ApiError):
    """No answer came. The request may still have taken effect."""


class Document(dict[str, Any]):
    """A JSON answer as a dict. `raw` is the answer as it came, with every digit.

    `warnings` lists the query parameters that the service ignored, each as {code, message}.
    """

    def __init__(
        self, raw: bytes, etag: str | None = None, warnings: Sequence[Mapping[str, str]] = ()
    ) -> None:
        super().__init__(_decode(raw))
        self.raw = raw
        self.etag = etag
        self.warnings = list(warnings)


class _Request(TypedDict, total=False):
    query: Mapping[str, object]  # Its names may be in snake case. None leaves one out.
    body: object
    headers: dict[str, str]
    repeatable: bool


class Transport:
    def __init__(self, url: str | None, token: Token | None, timeout: float, retries: int) -> None:
        self.url = _checked(url or os.environ.get("RP_DAG_URL") or DEFAULT_URL)
        self._token = token or os.environ.get("RP_DAG_TOKEN", "")
        if isinstance(self._token, str):
            _authorization(self._token)  # Text that is wrong now will always be.
        elif not callable(self._token) or inspect.iscoroutinefunction(self._token):
            raise TypeError("token must be text, or a plain function that returns it")
        self._pool = urllib3.PoolManager(
            maxsize=8, timeout=urllib3.Timeout(connect=min(timeout, 5), read=timeout)
        )
        self._retry = urllib3.Retry(
            retries,
            redirect=False,
            allowed_methods=None,
            status_forcelist=[502, 503, 504],
            backoff_factor=0.2,
            raise_on_status=False,
        )

    def call(
        self, method: str, path: str, held: Document | None = None, **request: Unpack[_Request]
    ) -> Document:
        """`held` is an earlier answer, which comes back itself if nothing has changed."""
        if held is not None and held.etag:
            request["headers"] = {"If-None-Match": held.etag}
        with self._open(method, path, request) as response:
            content = response.read()
        if held is not None and response.status == 304:
            return held
        try:
            return Document(content or b"{}", response.headers.get("ETag"), _warnings(response))
        except (ValueError, TypeError):
            raise ApiError(f"{self.url} does not answer like rp-dag", response.status) from None

    def stream(self, path: str, query: Mapping[str, object]) -> Iterator[bytes]:
        with self._open("GET", path, {"query": query}) as response:
            yield from response.stream()

    @contextmanager
    def _open(
        self, method: str, path: str, request: _Request
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        token = self._token if isinstance(self._token, str) else _token_from(self._token)
        headers = {"Content-Type": "application/json", **_authorization(token)}
        try:
            response = self._pool.request(
                method,
                self.url + path + _query_string(request.get("query", {})),
                body=None if (body := request.get("body")) is None else msgspec.json.encode(body),
                headers=headers | request.get("headers", {}),
                retries=self._retry if request.get("repeatable", True) else False,
                redirect=False,
                preload_content=False,
            )
            with response:
                if response.status >= 300 and response.status != 304:
                    raise _refusal(response)
                for warning in _warnings(response):
                    log.warning("%s", warning["message"])
                yield response
        except urllib3.exceptions.HTTPError as error:
            message = f"Cannot reach rp-dag at {self.url}: {_root_reason(error)}"
            raise UnreachableError(message) from None
        except UnicodeEncodeError:
            raise ApiError("The request holds text that is not valid Unicode") from None

    def close(self) -> None:
        self._pool.clear()


def _token_from(function: Callable[[], object]) -> str:
    try:
        token = function()
    except (Exception, SystemExit) as error:
        # The message names only the type, since the error's own text may quote a secret.
        raise ApiError(f"The token function raised {type(error).__name__}") from error
    if not isinstance(token, str):
        raise ApiError(f"The token function returned {type(token).__name__}, not text")
    return token


def _authorization(token: str) -> dict[str, str]:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise ApiError("The token holds characters that no token has")
    return {"Authorization": f"Bearer {token}"} if token else {}


def _checked(url: str) -> str:
    url = url.strip().rstrip("/")
    url = url if "://" in url else f"http://{url}"
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc:
            return url
    except ValueError:
        pass
    raise ApiError(f"The service's URL must look like {DEFAULT_URL}, with no password in it")


def _query_string(query: Mapping[str, object]) -> str:
    given = {
        _camel(name): str(value).lower() if isinstance(value, bool) else value
        for name, value in query.items()
        if value is not None
    }
    return f"?{urlencode(given, doseq=True)}" if given else ""


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def _decode(raw: bytes) -> Any:
    try:
        return msgspec.json.decode(raw)
    except msgspec.DecodeError:
        # Entries are served as they came, and may hold half a surrogate pair or 1e999.
        return json.loads(raw, parse_int=lambda n: int(n) if len(n) <= _MAX_INT_DIGITS else n)


def _warnings(response: urllib3.BaseHTTPResponse) -> list[dict[str, str]]:
    # A header that a proxy has mangled must not fail a request that succeeded.
    try:
        return msgspec.json.decode(
            response.headers.get("Rp-Dag-Warnings", "[]"), type=list[dict[str, str]]
        )
    except msgspec.DecodeError:
        return []


def _refusal(response: urllib3.BaseHTTPResponse) -> ApiError:
    try:
        problem = json.loads(response.read())
        return ApiError(problem["detail"], response.status, problem)
    except (ValueError, KeyError, TypeError):
        return ApiError(f"The server answered {response.status} {response.reason}", response.status)


def _root_reason(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return getattr(error, "strerror", None) or str(error)
