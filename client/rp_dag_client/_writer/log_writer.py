"""The log writer."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from rp_dag_client._http.client import Client
from rp_dag_client._http.transport import Token
from rp_dag_client._shared.events import Event, Trigger
from rp_dag_client._shared.secrets import NameRule
from rp_dag_client._writer.backlog import Backlog
from rp_dag_client._writer.handler import LineHandler
from rp_dag_client._writer.memory import Memory
from rp_dag_client._writer.processes import SigtermHandler, at_exit
from rp_dag_client._writer.redaction import Redactor
from rp_dag_client._writer.runs import Run, Settings
from rp_dag_client._writer.values import freeze

if TYPE_CHECKING:
    from rp_dag_client._writer.sender import Sender

log = logging.getLogger("rp_dag_client")


class Counts(NamedTuple):
    """Entries, since this process began to use the writer."""

    committed: int
    waiting: int
    dropped: int  # Pushed out of a full queue.
    rejected: int  # Given up: the service refused them, or the cache never kept them.


class LogWriter:
    """Logs runs to rp-dag without ever blocking them or raising into them.

    `cache_url`, `url` and `token` default to RP_DAG_CACHE_URL, RP_DAG_URL and RP_DAG_TOKEN.
    `labels` go on every run, unless it has its own of that name.
    `mask_secrets=False` turns the default masking off; `unmasked` names fields that it skips.
    `redact` then gets each params, input, result, error and line as JSON, and gives what to log.
    `max_entries` and `max_bytes` bound the queue; past them payloads are cut, then nodes dropped.
    `ttl` is how many seconds an entry that was never confirmed stays in the cache.
    `exit_timeout` is how long closing, or the end of the process, waits for the queue to empty.
    `flush_on_sigterm` makes SIGTERM wait for that too, unless the program handles it itself.
    `heartbeat` is the seconds between repeats of each open run's record; None for no repeats.
    `clock` gives epoch nanoseconds.
    """

    def __init__(
        self,
        cache_url: str | None = None,
        *,
        url: str | None = None,
        token: Token | None = None,
        labels: Mapping[str, object] | None = None,
        mask_secrets: bool = True,
        unmasked: Iterable[str] = (),
        redact: Redactor | None = None,
        max_entries: int = 100_000,
        max_bytes: int = 64 * 1024 * 1024,
        ttl: int = 24 * 3600,
        exit_timeout: float = 5.0,
        flush_on_sigterm: bool = True,
        heartbeat: float | None = 60.0,
        clock: Callable[[], int] = time.time_ns,
    ) -> None:
        self._cache_url = cache_url or os.environ.get("RP_DAG_CACHE_URL", "")
        if not self._cache_url:
            raise ValueError("Give the cache's URL, or set RP_DAG_CACHE_URL")
        if min(max_entries, max_bytes, ttl) < 1:
            raise ValueError("max_entries, max_bytes and ttl must be positive")
        if heartbeat is not None and not heartbeat > 0:
            raise ValueError("heartbeat must be a positive number of seconds, or None")
        if redact is not None and not callable(redact):
            raise TypeError('redact must be a function, such as hide("iban")')
        if labels is not None and not isinstance(labels, Mapping):
            raise TypeError('labels must be a mapping, such as {"release": "1.4.0"}')
        self._url, self._token, self._redact = url, token, redact
        self._ttl, self._exit_timeout = ttl, exit_timeout
        self._heartbeat = heartbeat
        self._flush_on_sigterm = self._needs_handler = flush_on_sigterm
        self._sender: Sender | None = None
        self._start(max_entries, max_bytes)
        is_secret = NameRule(unmasked) if mask_secrets else None
        self._settings = Settings(self._backlog, clock, is_secret, dict(labels or {}) or None)

    @staticmethod
    def in_memory(**options: Any) -> "InMemoryLogWriter":
        """A writer for tests, with the same options. It needs no server, and has `runs`."""
        options.update(cache_url="memory", flush_on_sigterm=False)
        return InMemoryLogWriter(**options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def run(
        self,
        workflow: str,
        params: object = None,
        *,
        trigger: Trigger | Mapping[str, Any] | None = None,
        id: str | None = None,
        labels: Mapping[str, object] | None = None,
        event: Event | None = None,
        parent: str | None = None,
    ) -> Run:
        """A run, to use in a `with`.

        `trigger` and `event` are what fired it. `parent` is the `context` of a node, perhaps in
        another process, that delegated to it.
        """
        self._install_handler()
        reference = freeze(_reference(trigger))
        return Run(
            self._settings,
            workflow,
            params,
            id,
            reference,
            labels=labels,
            event=event,
            parent=parent,
        )

    def handler(self, level: int | str = logging.NOTSET) -> logging.Handler:
        """A handler that adds each line to the node or run, of this writer, that logged it."""
        return LineHandler(self._backlog, level)

    def flush(self, timeout: float = 5.0) -> bool:
        """Wait until all that was logged before this call has been sent. False on a timeout."""
        return self._sender is None or self._sender.flush().wait(timeout)

    def close(self) -> None:
        _close([self])

    @property
    def counts(self) -> Counts:
        if sender := self._sender:
            return Counts(sender.committed, sender.waiting, self._backlog.dropped, sender.rejected)
        return Counts(0, 0, 0, 0)

    def _start(self, max_entries: int, max_bytes: int) -> None:
        self._backlog = Backlog(max_entries, max_bytes)
        self._sender = self._new_sender()
        _OPEN.add(self)
        self._install_handler()

    def _new_sender(self) -> "Sender":
        # Imported here, so that programs that only call the API start without redis.
        from rp_dag_client._writer.sender import Sender
        from rp_dag_client._writer.staging import Staging

        api = Client(self._url, self._token, timeout=15, retries=0)
        staging = Staging(self._cache_url, self._ttl)
        return Sender(self._backlog, staging, api, self._redact, self._heartbeat)

    def _install_handler(self) -> None:
        """Only the main thread can, so each run tries until it is settled."""
        if self._needs_handler:
            self._needs_handler = not _SIGTERM.install()

    def _forget_parent(self) -> None:
        """After a fork: the parent sends what was queued, and the child has no sender thread."""
        self._backlog.start_afresh(self._start_in_child)
        if self._sender:
            self._sender.disown()
        self._sender = None
        self._needs_handler = self._flush_on_sigterm

    def _start_in_child(self) -> None:
        try:
            self._sender = self._new_sender()
        except RuntimeError:  # No thread can start while the process exits.
            return
        self._install_handler()


class InMemoryLogWriter(LogWriter):
    """What `LogWriter.in_memory` gives."""

    @property
    def runs(self) -> list[dict[str, Any]]:
        """Each run as it would be stored now, with its `nodes`, in the order that they opened."""
        return self._memory.runs(self._redact)

    def _start(self, max_entries: int, max_bytes: int) -> None:
        self._backlog = self._memory = Memory(max_entries, max_bytes)


def _reference(trigger: object) -> dict[str, object] | None:
    fields = vars(trigger) if isinstance(trigger, Trigger) else trigger
    if isinstance(fields, Mapping):
        trigger_id, revision = fields.get("id"), fields.get("revision")
        if isinstance(trigger_id, str) and isinstance(revision, int):
            return {"id": trigger_id, "revision": revision}
    return None


_OPEN: set[LogWriter] = set()


def _flush_at_end(writers: Sequence[LogWriter]) -> None:
    """Side by side, so that their timeouts do not add up."""
    began = time.monotonic()
    flushes = [(w._exit_timeout, w._sender, w._sender.flush()) for w in writers if w._sender]
    for timeout, sender, done in flushes:
        if not done.wait(began + timeout - time.monotonic()) and (waiting := sender.waiting):
            log.warning("%d entries are uncommitted; the next start sends those cached", waiting)


def _close(writers: Sequence[LogWriter]) -> None:
    _flush_at_end([writer for writer in writers if writer in _OPEN])
    for writer in _OPEN.intersection(writers):
        _OPEN.discard(writer)
        writer._needs_handler = False
        if writer._sender:
            writer._sender.stop()
    if not any(writer._flush_on_sigterm for writer in list(_OPEN)):
        _SIGTERM.uninstall()


def _close_all() -> None:
    _close(list(_OPEN))


def _before_death() -> None:
    writers = [writer for writer in list(_OPEN) if writer._flush_on_sigterm]
    for writer in writers:
        writer._backlog.abandon_put()
    _flush_at_end(writers)


def _after_fork() -> None:
    _SIGTERM.uninstall()  # A child that never logs dies as promptly as ever.
    for writer in _OPEN:
        writer._forget_parent()


_SIGTERM = SigtermHandler(_before_death)
at_exit(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
