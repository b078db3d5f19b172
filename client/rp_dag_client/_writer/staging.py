"""The cache, as the writer uses it: entries, and a journal of those not yet confirmed."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import hiredis
import msgspec
import redis
from redis.backoff import NoBackoff
from redis.exceptions import OutOfMemoryError, ReadOnlyError, RedisClusterException
from redis.retry import Retry
from redis.utils import get_lib_version

# A hash that all writers share: batch name to that batch's keys. rp-dag never reads it.
JOURNAL = "dag:log:unconfirmed"
# A writer subscribes to a channel of its own, and names its batches OWNER.RANDOM. Nothing is
# published there: the subscription ends with the process, which tells others that it is dead.
_OWNER_CHANNEL = "dag:log:writer:"

_TIMEOUT_SECONDS = 3


class Staging:
    def __init__(self, url: str, ttl: int) -> None:
        # Its first call imports modules, which must not be half loaded if the program forks.
        get_lib_version()
        self._url = url
        self._ttl = ttl
        self._options: dict[str, Any] = {
            "protocol": 2,
            "socket_timeout": _TIMEOUT_SECONDS,
            "socket_connect_timeout": _TIMEOUT_SECONDS,
            "retry": Retry(NoBackoff(), 0),
        }
        self._server = redis.Redis.from_url(url, **self._options)
        self._owner: str | None = os.urandom(8).hex()  # None if the cache denies subscriptions.
        self._subscription: Any = None
        self._subscribed_on: Any = None

    @cached_property
    def _cache(self) -> Any:
        try:
            self._server.execute_command("CLUSTER", "SLOTS")  # type: ignore[no-untyped-call]
        except redis.ResponseError:
            return self._server
        return redis.RedisCluster.from_url(self._url, **self._options)

    @cached_property
    def _connection(self) -> Any:
        return self._server.connection_pool.make_connection()

    def new_batch(self) -> str:
        """A name for the journal, which shows whose batch it is."""
        with self._following_failover():
            if self._owner and not self._is_subscribed():
                self._subscribe()
        name = os.urandom(12).hex()
        return f"{self._owner}.{name}" if self._owner else name

    def put(self, batch: str, entries: Mapping[str, bytes]) -> set[str]:
        """Cache the entries. Returns the keys for which there was no room, perhaps JOURNAL too."""
        ttl = b"%d" % self._ttl
        # The journal goes alone, so a refusal means a full cache. Valkey reads ahead, and
        # counts a large entry against its memory before it runs the commands in front of it.
        keys = msgspec.json.encode(list(entries))
        noted, _ = self._execute([("HSET", JOURNAL, batch, keys), ("EXPIRE", JOURNAL, ttl)])
        if type(noted) is OutOfMemoryError:
            return {JOURNAL, *entries}
        replies = self._execute([("SETEX", key, ttl, value) for key, value in entries.items()])
        no_room = {k for k, r in zip(entries, replies, strict=True) if type(r) is OutOfMemoryError}
        if no_room:  # The server keeps a connection's buffer for seconds, and that counts too.
            self._connection.disconnect()
        return no_room

    def delete(self, keys: Sequence[str]) -> None:
        if self._cache is not self._server:
            self._execute([("DEL", key) for key in keys])
        elif keys:
            self._execute([("DEL", *keys)])

    def confirm(self, batches: Collection[str]) -> None:
        if batches:
            self._execute([("HDEL", JOURNAL, *batches)])

    def unconfirmed(self) -> dict[str, bool | None]:
        """Each batch in the journal, and whether its writer lives. None if that is unknown."""
        with self._following_failover():
            names = [os.fsdecode(name) for name in self._cache.hkeys(JOURNAL)]
        channels = {name: _OWNER_CHANNEL + name.split(".")[0] for name in names if "." in name}
        lives = {}
        if channels:
            with suppress(redis.ResponseError):
                counts = self._journal_server().pubsub_numsub(*set(channels.values()))
                lives = {os.fsdecode(channel): count > 0 for channel, count in counts}
        return {name: lives.get(channels.get(name, "")) for name in names}

    def keys_of(self, batch: str) -> list[str]:
        """The batch's keys that are still cached. Empty for a batch that cannot be read."""
        try:
            keys = msgspec.json.decode(self._cache.hget(JOURNAL, batch) or b"[]", type=list[str])
        except msgspec.DecodeError:
            return []
        lifetimes = self._execute([("TTL", key) for key in keys])
        return [key for key, seconds in zip(keys, lifetimes, strict=True) if seconds != -2]

    def unsubscribe(self) -> None:
        """In a forked child, this closes only its copy of the socket."""
        if subscription := self._subscription:
            self._subscription = None
            subscription.disconnect()

    def close(self) -> None:
        self.unsubscribe()
        self._connection.disconnect()
        self._server.close()
        vars(self).pop("_cache", self._server).close()

    def _journal_server(self) -> Any:
        """A cluster counts subscribers by node, so all writers use the one with the journal."""
        if self._cache is self._server:
            return self._server
        return self._cache.get_redis_connection(self._cache.get_node_from_key(JOURNAL))

    @contextmanager
    def _following_failover(self) -> Iterator[None]:
        """After an error, have the next attempt go to wherever the primaries are by then."""
        try:
            yield
        except (redis.RedisError, RedisClusterException) as error:
            if vars(self).get("_cache", self._server) is not self._server:
                self._find_cluster()
            elif isinstance(error, ReadOnlyError):  # A demoted server keeps its connections.
                self.unsubscribe()
                self._server.connection_pool.disconnect()
            raise

    def _find_cluster(self) -> None:
        """Ask the known nodes, then the URL. Older releases of redis-py ask only one of the two."""
        known = self._cache
        try:
            known.nodes_manager.initialize()
        except RedisClusterException:
            self._cache = redis.RedisCluster.from_url(self._url, **self._options)
            known.close()

    def _is_subscribed(self) -> bool:
        return (
            self._subscription is not None
            and self._subscribed_on is self._journal_server()
            and not _is_broken(self._subscription)
        )

    def _subscribe(self) -> None:
        self.unsubscribe()
        self._subscribed_on = self._journal_server()
        pool = self._subscribed_on.connection_pool
        # The connection is made outside the pool, which would count every attempt.
        self._subscription = pool.connection_class(**pool.connection_kwargs)
        try:
            self._subscription.send_command("SUBSCRIBE", f"{_OWNER_CHANNEL}{self._owner}")
            self._subscription.read_response()
        except Exception as error:
            self.unsubscribe()
            if not isinstance(error, redis.ResponseError):
                raise
            self._owner = None

    def _execute(self, commands: Sequence[Any]) -> list[Any]:
        """The replies. A full cache refuses commands one by one, so that error is a reply."""
        with self._following_failover():
            if self._cache is self._server:
                return self._exchange(commands)
            return self._send_to_cluster(commands)

    def _send_to_cluster(self, commands: Sequence[Any]) -> list[Any]:
        with self._cache.pipeline() as pipeline:
            for command in commands:
                pipeline.execute_command(*command)
            replies: list[Any] = pipeline.execute(raise_on_error=False)
        for reply in replies:
            if isinstance(reply, Exception) and not isinstance(reply, OutOfMemoryError):
                raise reply
        return replies

    def _exchange(self, commands: Sequence[Any]) -> list[Any]:
        # A redis-py pipeline does more Python work for each command, which would slow workflows.
        connection, replies = self._connection, []
        if _is_broken(connection):
            connection.disconnect()
        try:
            connection.send_packed_command([b"".join(map(hiredis.pack_command, commands))])
            for _ in commands:
                try:
                    replies.append(connection.read_response())
                except OutOfMemoryError as error:
                    replies.append(error.with_traceback(None))
        except BaseException:
            connection.disconnect()  # Unread replies would be taken for the next command's.
            raise
        return replies


def _is_broken(connection: Any) -> bool:
    """No reply is due, so anything to read means that the server has hung up."""
    try:
        return bool(connection.can_read())
    except redis.ConnectionError:
        return True
