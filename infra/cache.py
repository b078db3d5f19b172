"""Reading entries from Valkey or Redis. rp-dag never writes or deletes a key there."""

import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, urlencode

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.exceptions import MovedError
from redis.retry import Retry

from domain.batching import batches
from domain.errors import SetupError, UnavailableError
from domain.log.entries import MAX_ENTRY_BYTES
from domain.log.ports import Cached

_TIMEOUT_SECONDS = 3
_USUAL_REPLY_BYTES = 8 * 1024 * 1024
_LARGE_COMMITS_AT_ONCE = 2
# In many slots, so that a cluster which is taken for one server refuses some, as in a commit.
_PROBE_KEYS = [f"dag:log:readyz-{number}:exec" for number in range(20)]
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


class Cache:
    def __init__(self, url: str) -> None:
        self._url = url = _without_decoding(url)
        try:
            self._server = redis.Redis.from_url(url, **_OPTIONS)
            self._server.connection_pool.make_connection()
        except (ValueError, TypeError, redis.RedisError):
            raise SetupError("it is not a valid redis://, rediss:// or unix:// URL") from None
        self._known_client: Any = None
        self._large_commits = threading.Semaphore(_LARGE_COMMITS_AT_ONCE)

    def read(self, keys: list[str]) -> Generator[dict[str, Cached], None, None]:
        if not keys:
            return
        # An MGET would have the cache copy values of any size, and stall everyone who uses it.
        values, longer = self._read_up_to(dict.fromkeys(keys, _USUAL_REPLY_BYTES // len(keys)))
        sizes = self._sizes(longer) if longer else {}
        if sum(sizes.values()) <= _USUAL_REPLY_BYTES:
            for part in self._read_in_batches(sizes):
                values |= part
            yield values
            return
        yield values
        with self._large_commits:
            yield from self._read_in_batches(sizes)

    def check(self) -> None:
        """Send each command that a commit may need, and no other: the user may not even PING."""
        client = self._client()
        with _errors_as_outage():
            keys = _PROBE_KEYS if client is self._server else _key_on_each_node(client)
        self._read_up_to(self._sizes(keys))

    def close(self) -> None:
        self._server.close()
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

    def _read_in_batches(self, sizes: dict[str, int]) -> Iterator[dict[str, Cached]]:
        yield {key: size or None for key, size in sizes.items() if not 0 < size <= MAX_ENTRY_BYTES}
        readable = [key for key, size in sizes.items() if 0 < size <= MAX_ENTRY_BYTES]
        for keys in batches(readable, sizes.__getitem__, MAX_ENTRY_BYTES):
            values, grown = self._read_up_to({key: sizes[key] for key in keys})
            yield values
            if grown:
                yield from self._read_in_batches(self._sizes(grown))

    def _read_up_to(self, most_bytes: dict[str, int]) -> tuple[dict[str, Cached], list[str]]:
        """The values that fit, and the keys of those that do not, which one more byte shows."""
        replies = self._replies([("GETRANGE", key, 0, most) for key, most in most_bytes.items()])
        values: dict[str, Cached] = {}
        longer = []
        for (key, most), value in zip(most_bytes.items(), replies, strict=True):
            if value and len(value) > most:
                longer.append(key)
            else:
                values[key] = value or None
        return values, longer

    def _sizes(self, keys: list[str]) -> dict[str, int]:
        sizes = self._replies([("STRLEN", key) for key in keys])
        return {key: size or 0 for key, size in zip(keys, sizes, strict=True)}

    def _replies(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        """None for a key of another type, which reads as missing."""
        client = self._client()
        with _errors_as_outage():
            replies = (_ask_server if client is self._server else _ask_cluster)(client, commands)
        for index, reply in enumerate(replies):
            if isinstance(reply, Exception):
                if isinstance(reply, MovedError) and client is self._server:
                    self._known_client = None  # Ask again: the right may have been granted.
                    cause = "it is a cluster, and its user may not run CLUSTER SLOTS"
                    raise UnavailableError("cache", cause)
                if "WRONGTYPE" not in str(reply):
                    raise UnavailableError("cache", str(reply))
                replies[index] = None
        return replies


def _ask_server(server: Any, commands: list[Any]) -> list[Any]:
    """In one round trip, on a bare connection: redis-py's pipeline takes four times as long."""
    sent: list[Any] = [_ASK_ROLE, *commands]
    packed = [b"".join(map(hiredis.pack_command, sent))]
    connection = server.connection_pool.get_connection()

    def reply() -> Any:
        try:
            return connection.read_response()
        except redis.ResponseError as error:
            return error

    def exchange() -> list[Any]:
        connection.send_packed_command(packed)
        hello = reply()  # A proxy may not know the command.
        if isinstance(hello, list) and (b"role", b"replica") in pairwise(hello):
            # After this error redis-py connects afresh, to wherever the URL leads by now.
            raise redis.ConnectionError("it is a replica; the URL must lead to the primary")
        return [reply() for _ in commands]

    try:
        return list(connection.retry.call_with_retry(exchange, lambda _: connection.disconnect()))
    finally:
        server.connection_pool.release(connection)


def _ask_cluster(cluster: Any, commands: list[Any]) -> list[Any]:
    """Here a demoted node redirects reads by itself."""
    with cluster.pipeline(transaction=False) as pipeline:
        for command in commands:
            pipeline.execute_command(*command)
        return list(pipeline.execute(raise_on_error=False))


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
