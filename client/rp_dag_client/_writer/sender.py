"""The log writer's thread: it caches entries, has rp-dag commit them, then deletes them.

One thread does all three in order, so a delete never removes a newer entry under the same key.
"""

import codecs
import logging
import random
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import Context
from itertools import islice

from rp_dag_client._http.client import Client
from rp_dag_client._shared.losses import count_lost_entry
from rp_dag_client._shared.text import cut
from rp_dag_client._writer.backlog import BATCH_BYTES, BATCH_ENTRIES, MAX_KEY_LENGTH, Backlog
from rp_dag_client._writer.entries import Logged, size_of, with_payloads
from rp_dag_client._writer.masking import Redactor
from rp_dag_client._writer.rendering import Renderer
from rp_dag_client._writer.staging import JOURNAL, Staging
from rp_dag_client._writer.values import left_out

# The pause between sends. A quick node is sent once, closed; a slow one soon shows as running.
_LINGER_SECONDS = 0.1
_NEWS_SECONDS = 1.0  # How often an open node or run is sent again, while it gains lines.
_LONGEST_BACKOFF_SECONDS = 5.0
_SMALLEST_BATCH = 16
# How long to offer entries to a working cache that keeps none of them, before cutting them down.
_PATIENCE_SECONDS = 30.0

_RECOVERY_SECONDS = 60.0  # How often the journal is searched for abandoned batches.

log = logging.getLogger("rp_dag_client")


class _NotKeptError(Exception):
    """The cache answers, but refused or lost every entry."""


class _Backoff:
    """Runs a step that may fail, less often while it does."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._delay = 0.0
        self.not_before = 0.0

    def run(self, step: Callable[[], None]) -> bool:
        if time.monotonic() < self.not_before:
            return False
        try:
            step()
        except BaseException as error:  # The user's `token` function may even call `sys.exit`.
            if not self._delay:
                _warn("Cannot %s; will keep trying: %s", self._what, error)
            self._delay = min(self._delay * 2 or 0.1, _LONGEST_BACKOFF_SECONDS)
            self.not_before = time.monotonic() + self._delay * random.uniform(0.5, 1)
            return False
        self._delay = 0.0
        return True


class Sender:
    def __init__(
        self,
        backlog: Backlog,
        staging: Staging,
        api: Client,
        redact: Redactor | None,
        heartbeat: float | None,
    ) -> None:
        self.committed = self.rejected = 0
        self._backlog = backlog
        self._staging = staging
        self._api = api
        self._to_repeat: list[str] = []  # The keys of the open runs that this heartbeat has left.
        self._heartbeat = heartbeat or float("inf")
        self._heartbeat_at = time.monotonic() + self._heartbeat
        self._news_at = 0.0
        self._recovery = _Recovery(staging, api)
        self._renderer = Renderer(redact)
        self._unstaged: dict[str, Logged] = {}  # Taken from the backlog, not yet cached.
        self._staged: dict[str, Logged] = {}  # Cached, not yet committed.
        self._staged_bytes = 0
        self._batches: list[str] = []
        self._batch_size = BATCH_ENTRIES  # Smaller while the cache is short of room.
        self._cut_down: set[str] = set()  # Being tried again without their payloads.
        self._not_kept_since: float | None = None
        self._caching, self._committing = _Backoff("cache the log"), _Backoff("commit the log")
        self._recovering = _Backoff("commit what other writers left")
        self._flushes: list[threading.Event] = []
        self._rounds = self._cached_round = 0  # The last round begun, and the last wholly cached.
        self._stopping = False
        # Load it now: a fork while the thread imports it would leave the child unable to connect.
        codecs.lookup("idna")
        # The thread has an empty context, so its requests and lines belong to no run or trace.
        threading.Thread(
            target=Context().run, args=[self._work], name="rp-dag log writer", daemon=True
        ).start()

    @property
    def waiting(self) -> int:
        return len(self._backlog) + len(self._unstaged) + len(self._staged)

    def flush(self) -> threading.Event:
        """An event that is set once all that has been logged so far is sent."""
        self._flushes.append(done := threading.Event())
        self._caching.not_before = self._committing.not_before = 0
        self._backlog.wake()
        return done

    def checkpoint(self) -> Callable[[], bool]:
        """A function that says whether all that has been logged so far has reached the cache.

        From there another writer commits it if this process dies. It causes no extra sending.
        """
        begun = self._rounds
        return lambda: self._cached_round > begun or self._stopping

    def stop(self) -> None:
        self._stopping = True

    def disown(self) -> None:
        """In a forked child, which must not keep its parent looking alive."""
        self._staging.unsubscribe()

    def _work(self) -> None:
        # Without this pause, a forked worker's quick run would be sent half done.
        self._backlog.wait(_LINGER_SECONDS)
        rounds = _Backoff("send the log")
        while not self._stopping:
            with _untraced():
                if not rounds.run(self._send_round):
                    time.sleep(_LINGER_SECONDS)
        self._staging.close()
        self._api.close()

    def _send_round(self) -> None:
        self._rounds += 1
        self._repeat_open_runs()
        if (flushes := len(self._flushes)) or time.monotonic() >= self._news_at:
            self._news_at = time.monotonic() + _NEWS_SECONDS
            self._backlog.put_again()
        delivered = self._deliver(len(self._backlog))
        # Recovery runs even if the cache is full, since a dead writer may have filled it.
        if not self._staged:
            self._recovering.run(self._recovery.run_if_due)
        if delivered or not self.waiting:
            for _ in range(flushes):
                self._flushes.pop(0).set()
            self._backlog.wait(_LINGER_SECONDS)
        else:
            time.sleep(_LINGER_SECONDS)

    def _repeat_open_runs(self) -> None:
        """Send their records again, so that rp-dag does not take them for silent.

        A record may hold a large event, so each round takes only a batch's worth of bytes.
        """
        if self._staged or not (self._to_repeat or time.monotonic() >= self._heartbeat_at):
            return
        open_runs, size = self._backlog.open_runs(), 0
        if not self._to_repeat:
            self._to_repeat = list(open_runs)
            self._heartbeat_at = time.monotonic() + self._heartbeat
        while self._to_repeat and size < BATCH_BYTES:
            if logged := open_runs.get(key := self._to_repeat.pop()):
                self._unstaged[key] = logged
                size += size_of(logged[0])

    def _deliver(self, due: int) -> bool:
        """Send the `due` oldest entries. With the service down they still reach the cache."""
        while not self._stopping:
            if not self._unstaged and due > 0 and self._has_room():
                self._unstaged = self._backlog.take()
                due = due - len(self._unstaged) if self._unstaged else 0
            cached = bool(self._unstaged) and self._caching.run(self._stage)
            if due <= 0 and not self._unstaged:
                self._cached_round = self._rounds
            # It commits even when caching failed, since only a commit makes room in a full cache.
            before = self.committed
            answered = self._committing.run(self._commit)
            if answered and due <= 0 and not self._unstaged:
                return True
            if self.committed > before:
                self._caching.not_before = 0
            elif not cached:
                break
        return False

    def _has_room(self) -> bool:
        limits = self._backlog
        return len(self._staged) < limits.max_entries and self._staged_bytes < limits.max_bytes

    def _stage(self) -> None:
        entries = dict(islice(self._unstaged.items(), self._batch_size))
        for key in [key for key in entries if len(key) > MAX_KEY_LENGTH]:
            del self._unstaged[key]
            self._refused(key, entries.pop(key), "its run's id is too long", False)
        values, earlier, failures = self._renderer.render(entries)
        for key, logged in earlier.items():
            self._unstaged.setdefault(key, logged)
        for key, why in failures.items():
            del self._unstaged[key]
            self._refused(key, entries.pop(key), why, True)
        if not entries:
            return
        self._batches.append(batch := self._staging.new_batch())
        no_room = self._staging.put(batch, values)
        kept = {k: entry for k, entry in entries.items() if k not in no_room}
        self._staged_bytes += sum(len(values[key]) for key in kept)
        self._staged |= kept
        for key in kept:
            del self._unstaged[key]
        if no_room:
            self._shrink_batches()
        if not kept:
            if JOURNAL in no_room or self._staged:
                self._not_kept_since = None
            else:  # It has room, but not for these.
                self._cut_down_if_overdue(entries)
            raise _NotKeptError("the cache is full")

    def _commit(self) -> None:
        before = self.committed
        missing: dict[str, Logged] = {}
        while self._staged:
            keys = list(islice(self._staged, BATCH_ENTRIES))
            # An outage of the service is no evidence against the cache.
            since, self._not_kept_since = self._not_kept_since, None
            verdict = self._api.commit(keys)
            self._staging.delete(keys)
            self._not_kept_since = None if verdict["committed"] else since
            self.committed += len(verdict["committed"])
            for key, reason in verdict["reasons"].items():
                if key in self._unstaged:
                    continue  # A newer entry replaces it.
                if reason["code"] == "missing":
                    missing[key] = self._unstaged[key] = self._staged[key]
                else:
                    can_mend = reason["code"] != "invalid_key"
                    self._refused(key, self._staged[key], reason["message"], can_mend)
            for key in keys:
                del self._staged[key]
        self._staging.confirm(self._batches)
        self._batches, self._staged_bytes = [], 0
        if not self._unstaged:
            self._cut_down.clear()
            self._renderer.note_all_committed()
        if missing:
            self._shrink_batches()
            if self.committed == before:
                self._cut_down_if_overdue(missing)
                raise _NotKeptError("rp-dag finds no entry: its cache evicts, or is another one")
        elif self.committed > before:
            self._batch_size = min(self._batch_size * 2, BATCH_ENTRIES)

    def _shrink_batches(self) -> None:
        self._batch_size = max(self._batch_size // 2, _SMALLEST_BATCH)

    def _cut_down_if_overdue(self, entries: dict[str, Logged]) -> None:
        """An entry that the cache can never hold must not block all later ones."""
        if self._not_kept_since is None:
            self._not_kept_since = time.monotonic()
        elif time.monotonic() - self._not_kept_since > _PATIENCE_SECONDS:
            self._not_kept_since = None
            for key in entries:
                self._refused(key, self._unstaged.pop(key), "the cache does not keep it", True)

    def _refused(self, key: str, logged: Logged, why: str, can_mend: bool) -> None:
        """Try once more without the payloads, and then give the entry up."""
        if can_mend and key not in self._cut_down:
            self._cut_down.add(key)
            self._unstaged[key] = with_payloads(logged[0], lambda _: left_out(why)), logged[1]
            return
        if not can_mend:
            self._backlog.forget_run(key)
        self.rejected += 1
        count_lost_entry()
        if self.rejected & (self.rejected - 1) == 0:  # The 1st, 2nd, 4th...
            shown = cut(key, MAX_KEY_LENGTH)
            _warn("rp-dag has refused %d entries, last %r: %s", self.rejected, shown, why)


class _Recovery:
    """Commits what other writers cached and did not live to confirm."""

    def __init__(self, staging: Staging, api: Client) -> None:
        self._staging = staging
        self._api = api
        self._seen: set[str] | None = None  # The journal's batches a round ago.
        self._due_at = 0.0

    def run_if_due(self) -> None:
        if time.monotonic() < self._due_at:
            return
        batches = self._staging.unconfirmed()
        for batch, writer_lives in batches.items():
            if self._is_abandoned(batch, writer_lives):
                self._commit(batch)
        self._seen, self._due_at = set(batches), time.monotonic() + _RECOVERY_SECONDS

    def _is_abandoned(self, batch: str, writer_lives: bool | None) -> bool:
        if self._seen is None:
            return not writer_lives
        # A writer whose machine has gone can look alive, so age counts too.
        return writer_lives is False or batch in self._seen

    def _commit(self, batch: str) -> None:
        keys = [key for key in self._staging.keys_of(batch) if len(key) <= MAX_KEY_LENGTH]
        # A batch in a journal of format 1 can be larger than one commit may be.
        for start in range(0, len(keys), BATCH_ENTRIES):
            verdict = self._api.commit(keys[start : start + BATCH_ENTRIES])
            self._staging.delete(verdict["committed"])
        self._staging.confirm([batch])


def _untraced() -> AbstractContextManager[None]:
    """Turns off OpenTelemetry's instrumentations, which a program may load at any time."""
    utils = sys.modules.get("opentelemetry.instrumentation.utils")
    return getattr(utils, "suppress_instrumentation", nullcontext)()


def _warn(message: str, *arguments: object) -> None:
    with suppress(BaseException):  # `logging` lets the errors of filters and handlers through.
        log.warning(message, *arguments)
