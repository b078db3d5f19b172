"""The log writer."""

import json
import logging
import os
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from rp_dag_client._http.client import Client
from rp_dag_client._http.transport import Token
from rp_dag_client._shared.events import Event, Trigger
from rp_dag_client._shared.secrets import NameRule
from rp_dag_client._writer.backlog import Backlog
from rp_dag_client._writer.delegation import read_context
from rp_dag_client._writer.entries import Entry, Logged
from rp_dag_client._writer.handler import LineHandler
from rp_dag_client._writer.lifecycle import Lifecycle, close
from rp_dag_client._writer.masking import Masker, Redactor
from rp_dag_client._writer.rendering import Renderer
from rp_dag_client._writer.runs import Run
from rp_dag_client._writer.secret_memory import SecretMemory
from rp_dag_client._writer.state import RunState, Settings
from rp_dag_client._writer.values import freeze

if TYPE_CHECKING:
    from rp_dag_client._writer.sender import Sender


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
        self._ttl, self._heartbeat = ttl, heartbeat
        self._backlog = self._new_backlog(max_entries, max_bytes)
        self._lifecycle = Lifecycle(self._backlog, self._new_sender, exit_timeout, flush_on_sigterm)
        self._start()
        new_masker = partial(Masker, NameRule(unmasked), SecretMemory()) if mask_secrets else None
        self._settings = Settings(self._backlog, clock, new_masker, dict(labels or {}) or None)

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
        self._lifecycle.install_handler()
        state = RunState(
            self._settings,
            workflow,
            params,
            run_id=id,
            trigger=freeze(_reference(trigger)),
            labels=labels,
            event=event,
            parent=read_context(parent),
        )
        return Run(state)

    def handler(self, level: int | str = logging.NOTSET) -> logging.Handler:
        """A handler that adds each line to the node or run, of this writer, that logged it."""
        return LineHandler(self._backlog, level)

    def flush(self, timeout: float = 5.0) -> bool:
        """Wait until all that was logged before this call has been sent. False on a timeout."""
        sender = self._lifecycle.sender
        return sender is None or sender.flush().wait(timeout)

    def checkpoint(self) -> Callable[[], bool]:
        """A function that says whether all that is logged by now would survive a kill."""
        sender = self._lifecycle.sender
        return sender.checkpoint() if sender else lambda: True

    def close(self) -> None:
        close([self._lifecycle])

    @property
    def counts(self) -> Counts:
        if sender := self._lifecycle.sender:
            return Counts(sender.committed, sender.waiting, self._backlog.dropped, sender.rejected)
        return Counts(0, 0, 0, 0)

    def _new_backlog(self, max_entries: int, max_bytes: int) -> Backlog:
        return Backlog(max_entries, max_bytes)

    def _start(self) -> None:
        self._lifecycle.start()

    def _new_sender(self) -> "Sender":
        # The import is late, so that programs that only call the API start without redis.
        from rp_dag_client._writer.sender import Sender
        from rp_dag_client._writer.staging import Staging

        api = Client(self._url, self._token, timeout=15, retries=0)
        staging = Staging(self._cache_url, self._ttl)
        return Sender(self._backlog, staging, api, self._redact, self._heartbeat)


class InMemoryLogWriter(LogWriter):
    """What `LogWriter.in_memory` gives."""

    @property
    def runs(self) -> list[dict[str, Any]]:
        """Each run as it would be stored now, with its `nodes`, in the order that they opened."""
        return self._memory.runs(self._redact)

    def _new_backlog(self, max_entries: int, max_bytes: int) -> Backlog:
        self._memory = _Memory(max_entries, max_bytes)
        return self._memory

    def _start(self) -> None:
        """It has nothing to send, so it needs no thread."""


class _Memory(Backlog):
    """Stands for the queue and the service. It keeps each key's latest entry, as rp-dag does."""

    def __init__(self, max_entries: int, max_bytes: int) -> None:
        super().__init__(max_entries, max_bytes)
        self._kept: dict[str, Logged] = {}

    def put(self, key: str, entry: Entry, size: int, masker: Masker | None) -> None:
        with self._lock:
            self._opened.pop(key, None)
            self._kept[key] = entry, masker

    def runs(self, redact: Redactor | None) -> list[dict[str, Any]]:
        self.put_again()
        runs: dict[str, dict[str, Any]] = {}
        nodes: dict[str, list[Any]] = {}
        values = Renderer(redact).render(self._kept.copy()).values
        for key, value in values.items():
            stored = json.loads(value)
            if key.endswith(":exec"):
                runs[key.removesuffix(":exec")] = stored
            else:
                nodes.setdefault(key.rpartition(":n:")[0], []).append(stored)
        return [
            run | {"nodes": sorted(nodes.get(prefix, ()), key=lambda node: node["seq"])}
            for prefix, run in runs.items()
        ]


def _reference(trigger: object) -> dict[str, object] | None:
    fields = vars(trigger) if isinstance(trigger, Trigger) else trigger
    if isinstance(fields, Mapping):
        trigger_id, revision = fields.get("id"), fields.get("revision")
        if isinstance(trigger_id, str) and isinstance(revision, int):
            return {"id": trigger_id, "revision": revision}
    return None
