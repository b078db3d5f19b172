"""The bounded queue between workflows and the writer's thread."""

import threading
from collections import OrderedDict
from contextlib import suppress

from rp_dag_client._shared.losses import count_lost_entry
from rp_dag_client._writer.entries import Entry, RunEntry

BATCH_ENTRIES = 2000
BATCH_BYTES = 4 * 1024 * 1024

_ENTRY_OVERHEAD_BYTES = 200


class Backlog:
    """Keeps each key's latest entry, so a closing entry replaces an opening one not yet sent."""

    def __init__(self, max_entries: int, max_bytes: int) -> None:
        self.max_entries = max_entries
        self.max_bytes = max_bytes
        self.dropped = 0
        # Released to wake the sender. Not an Event, whose set() can deadlock in a signal handler.
        self._asleep = threading.Lock()
        self._open_runs: dict[str, Entry] = {}
        self._entries: OrderedDict[str, tuple[Entry, int]] = OrderedDict()
        self._bytes = 0
        self._wake_at = min(BATCH_ENTRIES, max_entries // 2)
        self._wake_at_bytes = min(BATCH_BYTES, max_bytes // 2)
        # Re-entrant: a signal handler or a finaliser can close a node in the middle of a put.
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._entries)

    def put(self, key: str, entry: Entry, size: int) -> None:
        entries = self._entries
        size += _ENTRY_OVERHEAD_BYTES
        with self._lock:
            replaced = entries.pop(key, None)
            entries[key] = entry, size
            self._bytes += size - replaced[1] if replaced else size
            if type(entry) is RunEntry:
                self._note_run(key, entry)
            if len(entries) >= self._wake_at or self._bytes >= self._wake_at_bytes:
                while len(entries) > self.max_entries or self._bytes > self.max_bytes:
                    self._bytes -= entries.popitem(last=False)[1][1]
                    self.dropped += 1
                    count_lost_entry()
                if self._asleep.locked():
                    self.wake()

    def take(self) -> dict[str, Entry]:
        """The oldest entries, up to one batch."""
        batch: dict[str, Entry] = {}
        with self._lock:
            floor = self._bytes - BATCH_BYTES
            while self._entries and len(batch) < BATCH_ENTRIES and self._bytes > floor:
                key, (batch[key], size) = self._entries.popitem(last=False)
                self._bytes -= size
        return batch

    def wake(self) -> None:
        with suppress(RuntimeError):
            self._asleep.release()

    def wait(self, seconds: float) -> None:
        """Sleep until a batch is ready, `wake` is called, or the time is up."""
        self._asleep.acquire(timeout=seconds)

    def open_runs(self) -> dict[str, Entry]:
        """The latest record of each run that has not ended."""
        return self._open_runs.copy()

    def forget_run(self, key: str) -> None:
        self._open_runs.pop(key, None)

    def abandon_put(self) -> None:
        """Free the lock, if a signal handler that will never return has interrupted a put."""
        with suppress(RuntimeError):
            while True:
                self._lock.release()

    def _note_run(self, key: str, record: RunEntry) -> None:
        if record.status != "running":
            self.forget_run(key)
        elif key in self._open_runs or len(self._open_runs) < self.max_entries:
            self._open_runs[key] = record
