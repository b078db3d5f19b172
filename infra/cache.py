"""Reading entries from Valkey or Redis. rp-dag never writes or deletes a key there."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import hiredis
import redis
from redis._parsers import _HiredisParser
from redis.backoff import NoBackoff
from redis.retry import Retry

from domain.entries import MAX_ENTRY_BYTES
from domain.errors import SetupError, UnavailableError
from domain.ports import Cached

_TIMEOUT_SECONDS = 3
_USUAL_REPLY_BYTES = 8 * 1024 * 1024
_PORTION_BYTES = MAX_ENTRY_BYTES
_LARGE_COMMITS_AT_ONCE = 2


class _ReplyTooLargeError(Exception):
    pass


class _MeteredParser(_HiredisParser):
    """Abandons a reply that outgrows its allowance, so that MGET needs no size check before it."""

    allowance = threading.local()
    _received = 0

    def read_response(self, *args: Any, **kwargs: Any) -> Any:
        self._received = 0
        return super().read_response(*args, **kwargs)

    def read_from_socket(self, *args: Any, **kwargs: Any) -> Any:
        buffered = self._reader.len()
        result = super().read_from_socket(*args, **kwargs)  # type: ignore[no-untyped-call]
        self._received += self._reader.len() - buffered
        if self._received > getattr(self.allowance, "bytes", _USUAL_REPLY_BYTES):
            raise _ReplyTooLargeError
        return result


class Cache:
    def __init__(self, url: str) -> None:
        self._url = url
        try:
            self._server = redis.Redis.from_url(url, parser_class=_MeteredParser, **_options())
            self._server.connection_pool.make_connection()
        except (ValueError, TypeError, redis.RedisError):
            raise SetupError("it is not a valid redis://, rediss:// or unix:// URL") from None
        self._known_client: Any = None
        self._large_commits = threading.Semaphore(_LARGE_COMMITS_AT_ONCE)

    def read(self, keys: list[str], take: Callable[[dict[str, Cached]], None]) -> None:
        values, sizes = None, None
        if self._client() is not self._server:  # A cluster's replies are not metered.
            sizes = self._sizes(keys)
        if sizes is None or sum(sizes.values()) <= _USUAL_REPLY_BYTES:
            with suppress(_ReplyTooLargeError):
                values = self._get(keys, _USUAL_REPLY_BYTES)
        if values is not None:
            take(values)
            return
        with self._large_commits:
            self._read_in_portions(sizes or self._sizes(keys), take)

    def ping(self) -> None:
        with _reaching_cache():
            self._client().ping()

    def close(self) -> None:
        self._server.close()
        if self._known_client:
            self._known_client.close()

    def _client(self) -> Any:
        """The one server, or the cluster that it turns out to be part of."""
        if self._known_client is None:
            with _reaching_cache():
                try:
                    self._server.execute_command("CLUSTER", "SLOTS")  # type: ignore[no-untyped-call]
                except redis.ResponseError:
                    self._known_client = self._server
                else:
                    self._known_client = redis.RedisCluster.from_url(self._url, **_options())
        return self._known_client

    def _read_in_portions(
        self, sizes: dict[str, int], take: Callable[[dict[str, Cached]], None]
    ) -> None:
        take({key: size for key, size in sizes.items() if size > MAX_ENTRY_BYTES})
        for portion in _portions({k: size for k, size in sizes.items() if size <= MAX_ENTRY_BYTES}):
            try:
                # Twice the portion, because an entry may be rewritten after it was measured.
                values = self._get(portion, 2 * _PORTION_BYTES)
            except _ReplyTooLargeError:
                raise UnavailableError("cache", "entries grew while they were read") from None
            take(
                {
                    k: len(v) if isinstance(v, bytes) and len(v) > MAX_ENTRY_BYTES else v
                    for k, v in values.items()
                }
            )

    def _get(self, keys: list[str], allowance: int) -> dict[str, Cached]:
        _MeteredParser.allowance.bytes = allowance
        client = self._client()
        # The log's keys have no hash tag, so in a cluster they lie in many slots.
        mget = self._mget if client is self._server else client.mget_nonatomic
        with _reaching_cache():
            return dict(zip(keys, mget(keys), strict=True))

    def _mget(self, keys: list[str]) -> Any:
        """On a bare connection, because redis-py would encode each key in Python."""
        command = [hiredis.pack_command(("MGET", *keys))]  # type: ignore[arg-type]
        pool = self._server.connection_pool
        connection: Any = pool.get_connection()

        def exchange() -> Any:
            connection.send_packed_command(command)
            return connection.read_response()

        try:
            return connection.retry.call_with_retry(exchange, lambda error: connection.disconnect())
        finally:
            pool.release(connection)

    def _sizes(self, keys: list[str]) -> dict[str, int]:
        with _reaching_cache(), self._client().pipeline(transaction=False) as pipeline:
            for key in keys:
                pipeline.strlen(key)
            sizes = pipeline.execute(raise_on_error=False)
        # A key of another type gives an error here, and reads as missing in MGET.
        if fault := next(
            (s for s in sizes if not isinstance(s, int) and "WRONGTYPE" not in str(s)), None
        ):
            raise UnavailableError("cache", str(fault))
        return {
            k: size if isinstance(size, int) else 0 for k, size in zip(keys, sizes, strict=True)
        }


def _options() -> dict[str, Any]:
    return {
        "protocol": 2,
        "socket_timeout": _TIMEOUT_SECONDS,
        "socket_connect_timeout": _TIMEOUT_SECONDS,
        # Once more after a restart has closed the connection; never after a timeout.
        "retry": Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
    }


def _portions(sizes: dict[str, int]) -> Iterator[list[str]]:
    portion: list[str] = []
    room = _PORTION_BYTES
    for key, size in sizes.items():
        if size > room:
            yield portion
            portion, room = [], _PORTION_BYTES
        portion.append(key)
        room -= size
    if portion:
        yield portion


@contextmanager
def _reaching_cache() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
        raise UnavailableError("cache", str(error)) from error
