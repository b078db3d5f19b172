"""Runs and nodes as context managers, which run on the workflow's own thread."""

import logging
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from time import time_ns
from types import TracebackType
from typing import Any, ParamSpec, Self, TypeVar
from weakref import WeakValueDictionary
from zlib import crc32

from msgspec import Raw

from rp_dag_client._shared.chains import BusEvent, cause_of, headers_for
from rp_dag_client._shared.secrets import is_secret_name
from rp_dag_client._shared.text import as_text
from rp_dag_client._writer import ambient
from rp_dag_client._writer.delegation import Parent, read_context
from rp_dag_client._writer.entries import Entry, NodeEntry, RunEntry
from rp_dag_client._writer.failures import Place, failure_of
from rp_dag_client._writer.labels import merged
from rp_dag_client._writer.masking import Masker, NameRule
from rp_dag_client._writer.seqs import MAX_SEQ, Seqs
from rp_dag_client._writer.values import ABSENT, freeze

# Queues an entry under its cache key, with the size of its payloads and its run's masker.
Put = Callable[[str, Entry, int, Masker | None], None]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

log = logging.getLogger("rp_dag_client")

# By tree, so that a run delegated within this process masks what its parent does.
_maskers: WeakValueDictionary[str, Masker] = WeakValueDictionary()


def current_run() -> "Run | None":
    """The innermost run that is open in this task or thread."""
    run: Run | None = ambient.nearest_open(ambient.current.get())
    return run


def _new_id() -> str:
    return f"exec-{time_ns() // 1_000_000:x}-{os.urandom(6).hex()}"


class _Scope(ABC):
    """Nothing here blocks, so `async with` is the same as `with`."""

    __slots__ = ("_stated",)

    _stated: object

    def fail(self, error: BaseException | str) -> None:
        """Have this end as failed, without raising. An exception that ends the block wins."""
        self._stated = "failed" if error is None else error

    @abstractmethod
    def __enter__(self) -> Self: ...

    @abstractmethod
    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None: ...

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, trace)


class Node(_Scope):
    """One step. Set `result` inside the block; it is read when the block ends."""

    __slots__ = (
        "_child_id",
        "_input",
        "_key",
        "_name",
        "_opened",
        "_result_name",
        "_run",
        "result",
    )

    def __init__(self, run: "Run", name: str, input: Raw, child_id: str | None = None) -> None:
        self.result: Any = None
        self._stated = None
        self._run = run
        self._name = name if type(name) is str and name.isascii() else as_text(name)
        self._input = input
        self._child_id = child_id
        self._result_name: str | None = None  # A name that may mark the result as a secret.

    def __enter__(self) -> Self:
        run, child_id, input = self._run, self._child_id, self._input
        seq = next(run._seqs.numbers)
        kind = "sub" if child_id else "node"
        now = run._clock() // 1000 / 1000
        self._key = key = f"{run._prefix}n:{str(seq).zfill(6)}"
        self._opened = opened = NodeEntry(
            seq, self._name, kind, "running", now, None, child_id, input
        )
        if seq:
            run._put(key, opened, len(input), run._masker)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        run, opened, input = self._run, self._opened, self._input
        if (seq := opened.seq) <= run._seqs.inherited:
            return
        now, result, masker = run._clock() // 1000 / 1000, self.result, run._masker
        if self._result_name and masker and type(result) in (str, bytes):
            result = masker.result_of(self._result_name, result)
        result = freeze(result, masker)
        closed = NodeEntry(
            seq,
            self._name,
            opened.kind,
            "done",
            opened.started_at,
            now,
            self._child_id,
            input,
            result,
        )
        size = len(input) + len(result)
        if error is not None or self._stated is not None:
            place = Place(run._tree, run.id, closed.seq, closed.started_at, now)
            if failure := failure_of(error, self._stated, place, masker):
                closed.state = "failed"
                closed.error, closed.stack, closed.cancelled, _ = failure
                size += failure.size
                if not failure.origin and not failure.cancelled:
                    run._has_untraced_failure = True
        run._put(self._key, closed, size, masker)


class Delegation(Node):
    """A `sub` node whose child run is logged elsewhere."""

    __slots__ = ()

    @property
    def context(self) -> str:
        """ASCII text to send along with the work, for `log.run(..., parent=context)`."""
        return self._run._as_parent(self._name, str(self._child_id)).as_context()


class Run(_Scope):
    """One execution of a workflow. Threads, tasks and forked children may share it."""

    def __init__(
        self,
        put: Put,
        clock: Callable[[], int],
        workflow: str,
        params: object,
        run_id: str | None,
        trigger: Raw = ABSENT,
        labels: Mapping[str, object] | None = None,
        event: BusEvent | None = None,
        parent: str | Parent | None = None,
        is_secret: NameRule | None = is_secret_name,
    ) -> None:
        link = read_context(parent)
        self.id = as_text(run_id or (link.child_id if link else _new_id()))
        self._put, self._clock = put, clock
        self._prefix = f"dag:log:{self.id}:"
        self._seqs = Seqs()
        self._stated = None
        self._is_open = False
        self._outer: Run | None = None
        self._has_untraced_failure = False  # A node failed with no exception to follow.
        # Held while the record changes, so that a late label cannot undo the close.
        self._lock = threading.RLock()
        self._written: RunEntry | None = None
        inherited = _maskers.get(link.tree) if link else None
        self._masker = masker = (inherited or Masker(is_secret)) if is_secret else None
        self._entry = entry = RunEntry(
            self.id, as_text(workflow), "running", 0, None, freeze(params, masker), trigger=trigger
        )
        entry.labels = merged(None, labels, masker)
        entry.cause = None if event is None else cause_of(event)
        self._hops: int = max((entry.cause or {}).get("hops", 0), link.hops if link else 0)
        self._tree = link.tree if link else f"{crc32(self.id.encode()):x}"
        if link:
            entry.parent_execution_id, entry.parent_node = link.run_id, link.node
        self._handle = ambient.register(self)

    def node(self, name: str, input: object = None) -> Node:
        return Node(self, name, freeze(input, self._masker))

    def sub(
        self,
        name: str,
        workflow: str,
        params: object = None,
        *,
        id: str | None = None,
        labels: Mapping[str, object] | None = None,
    ) -> "ChildRun":
        """A node of this run that delegates to a new run."""
        return ChildRun(self, name, workflow, params, id, labels)

    def delegate(self, name: str, input: object = None, *, id: str | None = None) -> Delegation:
        """A node for work done elsewhere. `id` is the id that its child run will have."""
        return Delegation(self, name, freeze(input, self._masker), as_text(id or _new_id()))

    def label(self, labels: Mapping[str, object] | None = None, /, **more: object) -> None:
        """Add or change labels. A value of None removes one."""
        if self._seqs.inherited >= 0:
            log.warning("Labels are not logged: only the process that opened a run can add them")
            return
        with self._lock:
            for given in (labels, more):
                self._entry.labels = merged(self._entry.labels, given, self._masker)
            if self._written:
                self._write(copy(self._written))

    def wrap(self, function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        """The function, with this as its current run in whichever thread or fork calls it."""
        return ambient.InRun(self, function)

    def headers(self) -> dict[str, str]:
        """NATS headers for an event that this run publishes, to name it as the cause."""
        return headers_for(self.id, self._hops + 1)

    def __enter__(self) -> Self:
        if self._written is None and self._seqs.inherited >= 0:
            self._seqs, self._lock = Seqs(), threading.RLock()  # Made before a fork, opened after.
        if not self._is_open:
            self._outer, self._is_open = current_run(), True
        ambient.current.set(self)
        self._entry.started_at = self._clock() // 1000 / 1000
        if self._seqs.inherited < 0:
            self._write(copy(self._entry))
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._outer, self._is_open = ambient.nearest_open(self._outer), False
        if ambient.current.get() is self:  # Not `reset`, which raises if another task ends the run.
            ambient.current.set(self._outer)
        if self._seqs.inherited >= 0:
            return
        closed = copy(self._entry)
        closed.status, closed.ended_at = "done", self._clock() // 1000 / 1000
        closed.node_count = min(self._seqs.last(), MAX_SEQ)
        is_root = closed.parent_execution_id is None
        place = Place(self._tree, self.id, 0, closed.started_at, closed.ended_at, is_root)
        if failure := failure_of(error, self._stated, place, self._masker):
            closed.status = "failed"
            closed.error, closed.stack, closed.cancelled, origin = failure
            # With no exception to follow, rp-dag compares the errors and says how sure it is.
            if origin or not (error is None or self._has_untraced_failure):
                closed.failed_seq = origin
        self._write(closed, failure.size if failure else 0)

    def _as_parent(self, node: str, child_id: str) -> Parent:
        if self._masker:
            _maskers[self._tree] = self._masker
            node = self._masker.name(node)  # Before a context cuts it, and goes to a task queue.
        return Parent(self.id, node, child_id, self._hops, self._tree)

    def _write(self, record: RunEntry, failure_size: int = 0) -> None:
        with self._lock:
            record.labels, self._written = self._entry.labels, record
            self._put(
                f"{self._prefix}exec", record, len(record.params) + failure_size, self._masker
            )


class ChildRun(Run):
    """A run and the `sub` node that waits for it. `result` becomes that node's result."""

    def __init__(
        self,
        parent: Run,
        name: str,
        workflow: str,
        params: object,
        run_id: str | None,
        labels: Mapping[str, object] | None = None,
    ) -> None:
        link = parent._as_parent(as_text(name), run_id or _new_id())
        super().__init__(
            parent._put,
            parent._clock,
            workflow,
            params,
            None,
            labels=labels,
            parent=link,
            is_secret=parent._masker.is_secret if parent._masker else None,
        )
        self.result: Any = None
        self._node = Node(parent, name, self._entry.params, self.id)

    def __enter__(self) -> Self:
        self._node.__enter__()
        return super().__enter__()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        super().__exit__(kind, error, trace)
        self._node.result, self._node._stated = self.result, self._stated
        self._node.__exit__(kind, error, trace)
