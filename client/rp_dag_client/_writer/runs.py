"""Runs as context managers, which run on the workflow's own thread."""

import logging
import os
import threading
from collections.abc import Callable, Mapping
from copy import copy
from itertools import count
from time import time_ns
from typing import Any, NamedTuple, ParamSpec, Self, TypeVar
from weakref import WeakValueDictionary
from zlib import crc32

from msgspec import Raw
from msgspec.structs import replace

from rp_dag_client._shared.chains import BusEvent, cause_of, headers_for
from rp_dag_client._shared.losses import ENDED_A_RUN
from rp_dag_client._shared.secrets import NameRule
from rp_dag_client._shared.text import as_text
from rp_dag_client._writer import ambient
from rp_dag_client._writer.backlog import Backlog
from rp_dag_client._writer.delegation import Parent, read_context
from rp_dag_client._writer.entries import RunEntry, size_of
from rp_dag_client._writer.failures import Place, failure_of
from rp_dag_client._writer.labels import merged
from rp_dag_client._writer.lines import Lines
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.nesting import current_span, first_open, innermost, node_around, unlink
from rp_dag_client._writer.nodes import Delegation, Node, Scope
from rp_dag_client._writer.seqs import MAX_SEQ, Seqs
from rp_dag_client._writer.values import ABSENT, freeze

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

log = logging.getLogger("rp_dag_client")

# By tree, so that a run delegated within this process masks what its parent does.
_maskers: WeakValueDictionary[str, Masker] = WeakValueDictionary()
# The latest to delegate are kept alive, since a child may start after its parent has ended.
_delegating: dict[Masker, None] = {}
_MAX_DELEGATING = 1000


def current_run() -> "Run | None":
    """The innermost run that is open in this task or thread."""
    run: Run | None = ambient.nearest_open(ambient.current.get())
    return run


def innermost_run() -> "Run | None":
    """That of the innermost open node or run. A thread may have a node and no current run."""
    run: Run | None = scope._run if (scope := first_open(innermost.get())) else current_run()
    return run


def _keep_alive(masker: Masker) -> None:
    _delegating[masker] = None
    if len(_delegating) >= _MAX_DELEGATING * 5 // 4:
        for oldest in list(_delegating.copy())[:-_MAX_DELEGATING]:
            _delegating.pop(oldest, None)


def _new_id() -> str:
    return f"exec-{time_ns() // 1_000_000:x}-{os.urandom(6).hex()}"


class Settings(NamedTuple):
    """What a writer gives to all its runs."""

    backlog: Backlog
    clock: Callable[[], int]
    is_secret: NameRule | None
    labels: Mapping[str, object] | None


class Run(Scope):
    """One execution of a workflow. Threads, tasks and forked children may share it."""

    def __init__(
        self,
        settings: Settings,
        workflow: str,
        params: object,
        run_id: str | None,
        trigger: Raw = ABSENT,
        labels: Mapping[str, object] | None = None,
        event: BusEvent | None = None,
        parent: str | Parent | None = None,
    ) -> None:
        link = read_context(parent)
        self.id = as_text(run_id or (link.child_id if link else _new_id()))
        self._settings = settings
        self._backlog, self._clock, is_secret, default_labels = settings
        self._prefix = f"dag:log:{self.id}:"
        self._seqs = Seqs()
        self._stated = None
        self._around, self._is_open, self._seq = None, False, 0
        self._lines: dict[int, Lines] = {}  # Its own, and those of its open nodes, by seq.
        self._span_numbers = count(1)
        self._outer: Run | None = None
        self._has_untraced_failure = False  # A step failed with no exception to follow.
        self._has_failed_step = self._has_failed_span = False
        # Held while the record changes, so that a late label cannot undo the close.
        self._lock = threading.RLock()
        self._written: RunEntry | None = None
        inherited = _maskers.get(link.tree) if link else None
        self._masker = masker = (inherited or Masker(is_secret)) if is_secret else None
        self._entry = entry = RunEntry(
            self.id, as_text(workflow), "running", 0, None, freeze(params, masker), trigger=trigger
        )
        self._default_labels = defaults = merged(None, default_labels, masker)
        entry.labels = merged(defaults, labels, masker, defaults)
        entry.cause = None if event is None else cause_of(event)
        self._hops: int = max((entry.cause or {}).get("hops", 0), link.hops if link else 0)
        self._tree = link.tree if link else f"{crc32(self.id.encode()):x}"
        if link:
            entry.parent_execution_id, entry.parent_node = link.run_id, link.node
        self._handle = ambient.register(self)

    @property
    def _run(self) -> Self:
        return self  # Not stored, which would leave each run to the cycle collector.

    def node(self, name: str, input: object = None) -> Node:
        return Node(self, name, freeze(input, self._masker))

    def span(self, name: str, input: object = None) -> Node:
        """A node for a call to another system, logged as an OpenTelemetry span would be."""
        return Node(self, name, freeze(input, self._masker), "span")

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
        if self._masker and self._masker not in _delegating:
            _keep_alive(self._masker)
        return Delegation(self, name, freeze(input, self._masker), "sub", as_text(id or _new_id()))

    def label(self, labels: Mapping[str, object] | None = None, /, **more: object) -> None:
        """Add or change labels. A value of None removes one."""
        if self._seqs.inherited >= 0:
            log.warning("Labels are not logged: only the process that opened a run can add them")
            return
        with self._lock:
            for given in (labels, more):
                self._entry.labels = merged(
                    self._entry.labels, given, self._masker, self._default_labels
                )
            if self._written:
                self._write(copy(self._written))

    def wrap(self, function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        """The function, with this run and its open node as current in any thread or fork."""
        return ambient.InRun(self, node_around(self), function)

    def headers(self) -> dict[str, str]:
        """NATS headers for an event that this run publishes, to name it as the cause."""
        return headers_for(self.id, self._hops + 1)

    def __enter__(self) -> Self:
        if self._written is None and self._seqs.inherited >= 0:
            self._seqs, self._lock = Seqs(), threading.RLock()  # Made before a fork, opened after.
        if not self._is_open:
            if self._written:
                unlink(self)
            self._outer, self._around = current_run(), first_open(innermost.get())
            self._is_open = True
            self._label_with_trace()
        ambient.current.set(self)
        innermost.set(self)
        self._entry.started_at = self._clock() // 1000 / 1000
        if self._seqs.inherited < 0:
            self._write(copy(self._entry))
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._outer, self._is_open = ambient.nearest_open(self._outer), False
        self._around = first_open(self._around)
        if ambient.current.get() is self:  # Not `reset`, which raises if another task ends the run.
            ambient.current.set(self._outer)
            innermost.set(self._around)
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
            # It is not left to guess among spans, whose failures the code has often dealt with.
            only_spans_failed = self._has_failed_span and not self._has_failed_step
            if origin or only_spans_failed or not (error is None or self._has_untraced_failure):
                closed.failed_seq = origin
            if error is not None and closed.trigger is not ABSENT:
                vars(error)[ENDED_A_RUN] = True
        self._write(closed)

    def _note_failure(self, is_span: bool, *, is_traced: bool) -> None:
        if is_span:
            self._has_failed_span = True
        else:
            self._has_failed_step = True
            self._has_untraced_failure |= not is_traced

    def _label_with_trace(self) -> None:
        labels = self._entry.labels
        if (span := current_span()) and span.is_valid and "traceId" not in (labels or ()):
            trace = {"traceId": f"{span.trace_id:032x}"}
            self._entry.labels = merged(labels, trace, None, self._default_labels)

    def _as_parent(self, node: str, child_id: str) -> Parent:
        if self._masker:
            _maskers[self._tree] = self._masker
            node = self._masker.name_to_hand_on(node)  # Before a context cuts it.
        return Parent(self.id, node, child_id, self._hops, self._tree)

    def _write(self, record: RunEntry) -> None:
        with self._lock:
            record.labels, self._written = self._entry.labels, record
            self._put(record)

    def put_again(self) -> None:
        # Without this run's lock, which `_write` holds while it waits for the queue's.
        if self._is_open and self._written:
            self._put(self._written)

    def _put(self, record: RunEntry) -> None:
        record = replace(record, logs=self._lines_so_far())
        self._backlog.put(f"{self._prefix}exec", record, size_of(record), self._masker)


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
            parent._settings,
            workflow,
            params,
            None,
            labels=labels,
            parent=link,
        )
        self.result: Any = None
        self._node = Node(parent, name, self._entry.params, "sub", self.id)

    def __enter__(self) -> Self:
        self._node.__enter__()
        return super().__enter__()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        super().__exit__(kind, error, trace)
        self._node.result, self._node._stated = self.result, self._stated
        self._node.__exit__(kind, error, trace)
