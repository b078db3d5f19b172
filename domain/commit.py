"""commitLog: read the named entries from the cache, store them, give a verdict on each."""

from collections.abc import Sequence
from typing import Literal, get_args

import msgspec

from domain.batch import Batch
from domain.entries import MAX_ENTRY_BYTES, read_node, read_run
from domain.errors import InvalidError
from domain.log_keys import KEY_RULE, RUN_RECORD, locate
from domain.ports import Cached, EntryCache, LogWriter
from domain.retention import Retention
from domain.times import Clock

MAX_KEYS = 5000


FailureCode = Literal["invalid_key", "missing", "invalid_entry", "too_large"]
FAILURE_CODES = get_args(FailureCode)


class Reason(msgspec.Struct, frozen=True):
    code: FailureCode
    message: str


class Verdict(msgspec.Struct):
    committed: list[str]
    failed: list[str]
    reasons: dict[str, Reason]


_INVALID_KEY = Reason("invalid_key", KEY_RULE)
_MISSING = Reason("missing", "The cache holds no entry at this key")


class Committer:
    def __init__(
        self, cache: EntryCache, writer: LogWriter, retention: Retention, clock: Clock
    ) -> None:
        self._cache = cache
        self._writer = writer
        self._retention = retention
        self._clock = clock

    def commit(self, keys: Sequence[str]) -> Verdict:
        if len(keys) > MAX_KEYS:
            raise InvalidError(
                f"A commit takes at most {MAX_KEYS:,} keys, not {len(keys):,}", "keys"
            )
        unique = dict.fromkeys(keys)
        places = {key: place for key in unique if (place := locate(key))}
        reasons = dict.fromkeys(unique.keys() - places.keys(), _INVALID_KEY)

        def store(values: dict[str, Cached]) -> None:
            batch = Batch()
            for key, value in values.items():
                if reason := _admit(batch, places[key], value):
                    reasons[key] = reason
            if batch.members:
                self._retention.after_commit(self._writer.store(batch, self._clock()))

        if places:
            self._cache.read(list(places), store)
        failed = [key for key in unique if key in reasons]
        committed = [key for key in unique if key not in reasons]
        return Verdict(committed, failed, {key: reasons[key] for key in failed})


def _admit(batch: Batch, place: tuple[str, int], value: Cached) -> Reason | None:
    if value is None:
        return _MISSING
    if isinstance(value, int):
        limit = MAX_ENTRY_BYTES // 2**20
        return Reason("too_large", f"The entry is {value:,} bytes; the limit is {limit} MiB")
    run_id, seq = place
    try:
        if seq == RUN_RECORD:
            batch.add_run(read_run(run_id, value))
        else:
            batch.add_node(read_node(run_id, seq, value))
    except InvalidError as error:
        return Reason("invalid_entry", str(error))
    return None
