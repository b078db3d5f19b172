"""The bounded queue between workflows and the writer's thread."""

import logging
import threading
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Protocol

from rp_dag_client._shared.losses import count_lost_entry
from rp_dag_client._writer.entries import Entry, Logged, RunEntry, shrunk
from rp_dag_client._writer.masking import Masker

BATCH_ENTRIES = 2000
BATCH_BYTES = 4 * 1024 * 1024
# rp-dag takes no key this long. A batch of longer ones could make it refuse the whole request.
MAX_KEY_LENGTH = 300

_ENTRY_OVERHEAD_BYTES = 200
_WORTH_CUTTING_BYTES = 512

log = logging.getLogger("rp_dag_client")


class _Changing(Protocol):
    def put_again(self) -> None: ...


def _put_again(scope: _Changing) -> None:
    """If this fails, only one view of an open node or run is missed. Its closing entry follows."""
    try:
        scope.put_again()
    except Exception as error:
        _warn_once(type(error).__name__)


@cache
def _warn_once(error: str) -> None:
    with suppress(BaseException):  # `logging` lets the errors of filters and handlers through.
        log.warning("An open node or run is not shown yet: reading it raised %s", error)


class Backlog:
    """Keeps each key's latest entry, so a closing entry replaces an opening one not yet sent.

    When it is full it cuts payloads, the largest first. Only then does it drop the oldest nodes.
    """

    def __init__(self, max_entries: int, max_bytes: int) -> None:
        self.max_entries = max_entries
        self.max_bytes = max_bytes
        self._due_entries = min(BATCH_ENTRIES, max_entries // 2)
        self._due_bytes = min(BATCH_BYTES, max_bytes // 2)
        self.start_afresh()

    def start_afresh(self, on_first_put: Callable[[], None] | None = None) -> None:
        """Empty, with new locks, as the child of a fork needs it."""
        self._on_first_put = on_first_put
        self.dropped = 0
        # Releasing this lock wakes the sender. An Event's set() can deadlock in a signal handler.
        self._asleep = threading.Lock()
        self._asleep.acquire()
        self._open_runs: dict[str, Logged] = {}
        self._entries: OrderedDict[str, tuple[Entry, int, Masker | None]] = OrderedDict()
        self._opened: dict[str, _Changing] = {}  # Nodes that have no entry yet.
        self._changed: deque[weakref.ref[_Changing]] = deque(maxlen=self.max_entries)
        self._bytes = 0
        self._records = 0  # How many of the entries are runs' records.
        # The keys of entries with payloads to cut, by their size's power of two.
        self._large: defaultdict[int, OrderedDict[str, None]] = defaultdict(OrderedDict)
        # A put calls `_send_or_shed` only from these sizes on. The first put always does.
        self._check_at_entries = self._check_at_bytes = 0
        # The lock is re-entrant, since a signal handler or finaliser can close a node mid-put.
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._entries) + len(self._opened)

    def put(self, key: str, entry: Entry, size: int, masker: Masker | None) -> None:
        entries = self._entries
        size += _ENTRY_OVERHEAD_BYTES
        with self._lock:
            self._opened.pop(key, None)
            if key in entries and (replaced := entries.pop(key, None)):
                self._forget(key, replaced[0], replaced[1])
            entries[key] = entry, size, masker
            self._bytes += size
            if size > _WORTH_CUTTING_BYTES:
                self._large[size.bit_length()][key] = None
            if type(entry) is RunEntry:
                self._records += 1
                self._note_run(key, entry, masker)
            if len(entries) >= self._check_at_entries or self._bytes >= self._check_at_bytes:
                self._send_or_shed()

    def put_if_still_open(self, key: str, node: _Changing) -> None:
        """Most nodes close before the next batch is taken, and so never cost an opening entry."""
        self._opened[key] = node
        if self._on_first_put:
            with self._lock:
                self._send_or_shed()

    def put_again_soon(self, scope: _Changing) -> None:
        """For an open node or run that has changed. Many changes then cost one entry."""
        self._changed.append(weakref.ref(scope))

    def put_again(self) -> None:
        self._put_opened()
        for _ in range(len(self._changed)):
            # The lock keeps a scope's closing entry from being queued before this open one.
            with self._lock:
                if self._changed and (scope := self._changed.popleft()()):
                    _put_again(scope)

    def take(self) -> dict[str, Logged]:
        """The oldest entries, up to one batch."""
        batch: dict[str, Logged] = {}
        self._put_opened()
        with self._lock:
            floor = self._bytes - BATCH_BYTES
            while self._entries and len(batch) < BATCH_ENTRIES and self._bytes > floor:
                key, (entry, size, masker) = self._entries.popitem(last=False)
                batch[key] = entry, masker
                self._forget(key, entry, size)
        return batch

    def wake(self) -> None:
        with suppress(RuntimeError):
            self._asleep.release()

    def wait(self, seconds: float) -> None:
        """Sleep until a batch is ready, `wake` is called, or the time is up."""
        if not self._on_first_put:
            self._check_at_entries, self._check_at_bytes = self._due_entries, self._due_bytes
        self._asleep.acquire(timeout=0 if self._is_batch_due() else seconds)

    def open_runs(self) -> dict[str, Logged]:
        """The latest record of each run that has not ended."""
        return self._open_runs.copy()

    def forget_run(self, key: str) -> None:
        self._open_runs.pop(key, None)

    def abandon_put(self) -> None:
        """Free the lock, if a signal handler that will never return has interrupted a put."""
        with suppress(RuntimeError):
            while True:
                self._lock.release()

    def _put_opened(self) -> None:
        for key in self._opened.copy():
            with self._lock:
                if node := self._opened.pop(key, None):
                    _put_again(node)

    def _send_or_shed(self) -> None:
        self._check_at_entries, self._check_at_bytes = self._due_entries, self._due_bytes
        if on_first_put := self._on_first_put:
            self._on_first_put = None
            on_first_put()
        while self._bytes > self.max_bytes and self._cut_largest():
            pass
        entries = self._entries
        while entries and (len(entries) > self.max_entries or self._bytes > self.max_bytes):
            self._drop_oldest()
        if self._is_batch_due():
            # Until the sender next waits, only a full queue needs a put's attention.
            self._check_at_entries, self._check_at_bytes = self.max_entries, self.max_bytes
            self.wake()

    def _is_batch_due(self) -> bool:
        is_large = len(self._entries) >= self._due_entries or self._bytes >= self._due_bytes
        return is_large and bool(self._entries)

    def _forget(self, key: str, entry: Entry, size: int) -> None:
        self._bytes -= size
        if size > _WORTH_CUTTING_BYTES:
            self._large[size.bit_length()].pop(key, None)
        if type(entry) is RunEntry:
            self._records -= 1

    def _cut_largest(self) -> bool:
        if not (largest := max((bits for bits, keys in self._large.items() if keys), default=0)):
            return False
        key, _ = self._large[largest].popitem(last=False)
        if queued := self._entries.get(key):
            entry, size, masker = queued
            small, small_size = shrunk(entry)
            small_size += _ENTRY_OVERHEAD_BYTES
            if small_size < size and self._entries.get(key) is queued:
                self._entries[key] = small, small_size, masker
                self._bytes += small_size - size
        return True

    def _drop_oldest(self) -> None:
        key, (entry, size, masker) = self._entries.popitem(last=False)
        # A run's record is what shows that its nodes are missing, so nodes go first.
        if type(entry) is RunEntry and 2 * self._records <= len(self._entries):
            self._entries[key] = entry, size, masker
            return
        self._forget(key, entry, size)
        self.dropped += 1
        count_lost_entry()

    def _note_run(self, key: str, record: RunEntry, masker: Masker | None) -> None:
        if record.status != "running":
            self.forget_run(key)
        elif key in self._open_runs or len(self._open_runs) < self.max_entries:
            self._open_runs[key] = record, masker
