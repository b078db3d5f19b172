"""commitLog: read the named entries from the cache, store them, say which were stored."""

from collections.abc import Sequence
from contextlib import closing
from typing import Literal, get_args

import msgspec

from domain.errors import InvalidError
from domain.log.batch import Batch
from domain.log.entries import MAX_ENTRY_BYTES, read_node, read_run
from domain.log.keys import KEY_RULE, RUN_RECORD, locate
from domain.log.ports import Cached, EntryCache, LogStore
from domain.log.retention import Limits
from domain.times import Clock

MAX_KEYS = 5000

FailureCode = Literal["invalid_key", "missing", "invalid_entry", "too_large"]
FAILURE_CODES = get_args(FailureCode)


class Refusal(msgspec.Struct, frozen=True):
    code: FailureCode
    message: str


class CommitResult(msgspec.Struct):
    committed: list[str]
    failed: list[str]
    reasons: dict[str, Refusal]


_INVALID_KEY = Refusal("invalid_key", KEY_RULE)
_MISSING = Refusal("missing", "The cache holds no entry at this key, or an empty one")


class Committer:
    def __init__(self, cache: EntryCache, log: LogStore, limits: Limits, clock: Clock) -> None:
        self._cache = cache
        self._log = log
        self._limits = limits
        self._clock = clock

    def commit(self, keys: Sequence[str]) -> tuple[CommitResult, float]:
        """The answer, and the seconds to hold it back if its sender floods the log."""
        if len(keys) > MAX_KEYS:
            raise InvalidError(
                f"A commit takes at most {MAX_KEYS:,} keys, not {len(keys):,}", "keys"
            )
        unique = dict.fromkeys(keys)
        places = locate(unique)
        reasons = dict.fromkeys(unique.keys() - places.keys(), _INVALID_KEY)

        pause = 0.0
        with closing(self._cache.read(list(places))) as parts:
            for values in parts:
                batch = _parse_entries(values, places, reasons)
                stored = self._log.store(batch, self._clock())
                pause = max(pause, self._limits.pause_after(*stored))

        if not reasons:
            return CommitResult(list(unique), [], {}), pause
        failed = [key for key in unique if key in reasons]
        committed = [key for key in unique if key not in reasons]
        return CommitResult(committed, failed, {key: reasons[key] for key in failed}), pause


def _parse_entries(
    values: dict[str, Cached], places: dict[str, tuple[str, int]], reasons: dict[str, Refusal]
) -> Batch:
    """The valid entries as a batch. Each of the others is added to `reasons`."""
    runs, nodes = [], []
    for key, value in values.items():
        run_id, seq = places[key]
        try:
            if not isinstance(value, bytes):
                reasons[key] = _MISSING if value is None else _too_large(value)
            elif seq == RUN_RECORD:
                runs.append(read_run(run_id, value))
            else:
                nodes.append(read_node(run_id, seq, value))
        except InvalidError as error:
            reasons[key] = Refusal("invalid_entry", str(error))
    return Batch(runs, nodes)


def _too_large(size: int) -> Refusal:
    limit = MAX_ENTRY_BYTES // 2**20
    return Refusal("too_large", f"The entry is {size:,} bytes; the limit is {limit} MiB")
