"""The cache, as the writer uses it: entries, and a journal of those not yet confirmed."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

# A hash that all writers share: batch name to that batch's keys. rp-dag never reads it.
JOURNAL = "dag:log:unconfirmed"

_TIMEOUT_SECONDS = 3


class Staging:
    def __init__(self, url: str, ttl: int) -> None:
        self._url = url
        self._ttl = ttl
        self._options: dict[str, Any] = {
            "protocol": 2,
            "socket_timeout": _TIMEOUT_SECONDS,
            "socket_connect_timeout": _TIMEOUT_SECONDS,
            "retry": Retry(NoBackoff(), 0),
        }
        self._server = redis.Redis.from_url(url, **self._options)

    @cached_property
    def _cache(self) -> Any:
        try:
            self._server.execute_command("CLUSTER", "SLOTS")  # type: ignore[no-untyped-call]
        except redis.ResponseError:
            return self._server
        return redis.RedisCluster.from_url(self._url, **self._options)

    def put(self, entries: Mapping[str, bytes]) -> str:
        """Cache the entries. Returns the batch's name in the journal."""
        name, ttl = os.urandom(12).hex(), b"%d" % self._ttl
        with self._cache.pipeline(transaction=False) as pipeline:
            pipeline.hset(JOURNAL, name, msgspec.json.encode(list(entries)))
            pipeline.expire(JOURNAL, self._ttl)
            for key, value in entries.items():
                pipeline.execute_command("SETEX", key, ttl, value)
            pipeline.execute()
        return name

    def delete(self, keys: Sequence[str]) -> None:
        if keys:
            self._cache.delete(*keys)

    def confirm(self, names: Sequence[str]) -> None:
        if names:
            self._cache.hdel(JOURNAL, *names)

    def unconfirmed(self) -> set[str]:
        return {name.decode() for name in self._cache.hkeys(JOURNAL)}

    def keys_of(self, name: str) -> list[str]:
        return msgspec.json.decode(self._cache.hget(JOURNAL, name) or b"[]", type=list[str])

    def close(self) -> None:
        self._server.close()
        vars(self).pop("_cache", self._server).close()
