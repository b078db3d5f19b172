"""Reading entries from Valkey or Redis. rp-dag never writes or deletes a key there."""

import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, urlencode

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.connection import DefaultParser
from redis.exceptions import ClusterCrossSlotError, MovedError
from redis.retry import Retry

from domain.batching import batches
from domain.errors import SetupError, UnavailableError
from domain.log.entries import MAX_ENTRY_BYTES
from domain.log.ports import Cached

_TIMEOUT_SECONDS = 3
_USUAL_REPLY_BYTES = 8 * 1024 * 1024
_LARGE_COMMITS_AT_ONCE = 2
# In two slots, so that a cluster which is taken for one server refuses them as it would a commit's.
_PROBE_KEYS = ["dag:log:readyz-0:exec", "dag:log:readyz-1:exec"]
# A server that has been demoted keeps its connections and answers reads, with entries missing or
# out of date. So this goes before every read: it names the server's role, and any user may send it.
_ASK_ROLE = ("HELLO", 2)
_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "socket_timeout": _TIMEOUT_SECONDS,
    "socket_connect_timeout": _TIMEOUT_SECONDS,
    # Retry once if the connection was closed, as by a restart; never after a timeout.
    "retry": Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
}


class _ReplyTooLargeError(Exception):
    pass


class _SizeLimitedParser(DefaultParser):  # type: ignore[misc,valid-type]
    """Abandons a reply that may be large, so that the usual MGET needs no size check before it."""

    _reads = 0

    def read_response(self, *args: Any, **kwargs: Any) -> Any:
        self._reads = 0
        return super().read_response(*args, **kwargs)

    def read_from_socket(self, *args: Any, **kwargs: Any) -> Any:
        self._reads += 1
        if self._reads * self.socket_read_size > _USUAL_REPLY_BYTES:
            raise _ReplyTooLargeError
        return super().read_from_socket(*args, **kwargs)


class Cache:
    def __init__(self, url: str) -> None:
        self._url = url = _without_decoding(url)
        try:
            self._server = redis.Redis.from_url(url, **_OPTIONS)
            self._limited_pool = redis.ConnectionPool.from_url(
                url, parser_class=_SizeLimitedParser, **_OPTIONS
            )
            self._limited_pool.make_connection()
        except (ValueError, TypeError, redis.RedisError):
            raise SetupError("it is not a valid redis://, rediss:// or unix:// URL") from None
        self._server.set_response_callback(_ASK_ROLE[0], _refuse_replica)
        self._known_client: Any = None
        self._large_commits = threading.Semaphore(_LARGE_COMMITS_AT_ONCE)

    def read(self, keys: list[str]) -> Generator[dict[str, Cached], None, None]:
        if not keys:
            return
        # In a cluster the log's keys lie in many slots, so one MGET cannot read them.
        if self._client() is self._server and (values := self._mget(keys)):
            yield values
            return
        sizes = self._sizes(keys)
        is_large = sum(sizes.values()) > _USUAL_REPLY_BYTES
        with self._large_commits if is_large else nullcontext():
            yield from self._read_in_batches(sizes)

    def check(self) -> None:
        """Send each command that a commit may need, and no other: the user may not even PING."""
        client = self._client()
        if client is self._server:
            self._mget(keys := _PROBE_KEYS)
        else:
            with _errors_as_outage():
                keys = _key_on_each_node(client)
        self._sizes(keys)
        self._ranges(dict.fromkeys(keys, 0))

    def close(self) -> None:
        self._server.close()
        self._limited_pool.disconnect()
        if self._known_client:
            self._known_client.close()

    def _client(self) -> Any:
        """The one server, or the cluster that it turns out to be part of."""
        if (client := self._known_client) is None:
            with _errors_as_outage():
                try:
                    self._server.execute_command("CLUSTER", "SLOTS")  # type: ignore[no-untyped-call]
                except redis.ResponseError:
                    client = self._server
                else:
                    # Keep the URL's name among the nodes to ask, for when every address changes.
                    client = redis.RedisCluster.from_url(
                        self._url, dynamic_startup_nodes=False, **_OPTIONS
                    )
            self._known_client = client
        return client

    def _mget(self, keys: list[str]) -> dict[str, Cached] | None:
        """None if the reply may be large. A bare connection spares encoding each key in Python."""
        commands: list[Any] = [_ASK_ROLE, ("MGET", *keys)]
        packed = [b"".join(map(hiredis.pack_command, commands))]

        def exchange() -> Any:
            connection.send_packed_command(packed)
            with suppress(redis.ResponseError):  # A proxy may not know the command.
                _refuse_replica(connection.read_response())
            return connection.read_response()

        with _errors_as_outage():
            connection: Any = self._limited_pool.get_connection()
            try:
                values = connection.retry.call_with_retry(
                    exchange, lambda _: connection.disconnect()
                )
            except _ReplyTooLargeError:
                return None
            except (ClusterCrossSlotError, MovedError) as error:
                self._known_client = None  # Ask again next time: the right may have been granted.
                cause = "it is a cluster, and its user may not run CLUSTER SLOTS"
                raise UnavailableError("cache", cause) from error
            finally:
                self._limited_pool.release(connection)
        return dict(zip(keys, values, strict=True))

    def _read_in_batches(self, sizes: dict[str, int]) -> Iterator[dict[str, Cached]]:
        yield {key: size or None for key, size in sizes.items() if not 0 < size <= MAX_ENTRY_BYTES}
        readable = [key for key, size in sizes.items() if 0 < size <= MAX_ENTRY_BYTES]
        for keys in batches(readable, sizes.__getitem__, MAX_ENTRY_BYTES):
            # One byte more than was measured, which shows if an entry has grown since.
            values = self._ranges({key: sizes[key] for key in keys})
            grown = [key for key in keys if len(values[key]) > sizes[key]]
            yield {key: values[key] or None for key in values.keys() - grown}
            if grown:
                yield from self._read_in_batches(self._sizes(grown))

    def _sizes(self, keys: list[str]) -> dict[str, int]:
        sizes = self._replies(("STRLEN", key) for key in keys)
        return {key: size or 0 for key, size in zip(keys, sizes, strict=True)}

    def _ranges(self, last_bytes: dict[str, int]) -> dict[str, bytes]:
        values = self._replies(("GETRANGE", key, 0, last) for key, last in last_bytes.items())
        return {key: value or b"" for key, value in zip(last_bytes, values, strict=True)}

    def _replies(self, commands: Iterable[tuple[Any, ...]]) -> list[Any]:
        """None for a key of another type, which also reads as missing in MGET."""
        client = self._client()
        # In a cluster, a demoted node redirects reads by itself.
        opening = [_ASK_ROLE] if client is self._server else []
        with _errors_as_outage(), client.pipeline(transaction=False) as pipeline:
            for command in (*opening, *commands):
                pipeline.execute_command(*command)
            replies = pipeline.execute(raise_on_error=False)[len(opening) :]
        for reply in replies:
            if isinstance(reply, Exception) and "WRONGTYPE" not in str(reply):
                raise UnavailableError("cache", str(reply))
        return [None if isinstance(reply, Exception) else reply for reply in replies]


def _refuse_replica(hello: list[Any], **_: Any) -> None:
    """With the error after which redis-py connects afresh, to wherever the URL leads by now."""
    if (b"role", b"replica") in pairwise(hello):
        raise redis.ConnectionError("it is a replica; the URL must lead to the primary")


def _without_decoding(url: str) -> str:
    """Entries are read as bytes, and in redis-py a URL's options override the caller's."""
    address, _, query = url.partition("?")
    options = [option for option in parse_qsl(query) if option[0] != "decode_responses"]
    return f"{address}?{urlencode(options)}" if options else address


def _key_on_each_node(cluster: Any) -> list[str]:
    """A key on every primary, but for one that holds under about a thousandth of the slots."""
    keys: dict[str, str] = {}
    primaries = len(cluster.get_primaries())
    for number in range(2000):
        key = f"dag:log:readyz-{number}:exec"
        keys.setdefault(cluster.get_node_from_key(key).name, key)
        if len(keys) == primaries:
            break
    return list(keys.values())


@contextmanager
def _errors_as_outage() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
        raise UnavailableError("cache", str(error)) from error
