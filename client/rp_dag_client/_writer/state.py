"""The state of open runs and nodes, which the writer's parts share. Users never hold it.

Each state links to the one around it. `innermost` is the end of that chain in a task or a thread.
The chain gives a new node its parent, and a log line its node.
"""

import logging
import os
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import wraps
from itertools import count
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary
from zlib import crc32

from msgspec import Raw, Struct
from msgspec.structs import replace

from rp_dag_client._shared.chains import cause_of
from rp_dag_client._shared.events import Event
from rp_dag_client._shared.losses import ENDED_A_RUN
from rp_dag_client._shared.text import as_text
from rp_dag_client._writer.backlog import Backlog
from rp_dag_client._writer.delegation import Parent, maskers_by_tree, new_run_id
from rp_dag_client._writer.entries import (
    OWN_LOGGER,
    Line,
    Lines,
    NodeEntry,
    RunEntry,
    fields_of,
    message_of,
    size_of,
)
from rp_dag_client._writer.failures import Place, failure_of
from rp_dag_client._writer.labels import merged
from rp_dag_client._writer.logged_events import logged_event
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.seqs import MAX_SEQ, Seqs
from rp_dag_client._writer.values import ABSENT, freeze

_MAX_RUNS_SHARED_BY_A_FORK = 64  # Each takes a file descriptor.
_FIRST_SEQS = [f"{seq:06}" for seq in range(1000)]  # Formatting one is slower than a look-up.

# A run's id, and the process and the order in which it was made. Ids alone may be reused.
RunKey = tuple[str, int, int]

log = logging.getLogger("rp_dag_client")

innermost: ContextVar["Scope | None"] = ContextVar("rp_dag_innermost", default=None)
current: ContextVar["RunState | None"] = ContextVar("rp_dag_run", default=None)
# The run that `Run.wrap` has made current. It stays current even after it has ended.
wrapped: ContextVar["RunState | None"] = ContextVar("rp_dag_wrapped", default=None)
# The span that was current where this thread was started, if threads inherit their context.
inherited_span: ContextVar[int] = ContextVar("rp_dag_inherited_span", default=0)
# The keys are span ids. OpenTelemetry keeps its own chain, so a span is never `innermost`.
open_spans: dict[int, "NodeState"] = {}
living_runs: WeakValueDictionary[RunKey, "RunState"] = WeakValueDictionary()

_run_numbers = count()
_forking = threading.local()


class Settings(NamedTuple):
    """What a writer gives to all its runs."""

    backlog: Backlog
    clock: Callable[[], int]
    new_masker: Callable[[], Masker] | None
    labels: Mapping[str, object] | None


class RunState:
    """One execution of a workflow. Threads, tasks and forked children may share it."""

    seq = 0  # The run's own record comes before its nodes.
    handle: Callable[[], Any]  # A weak reference to the `Run` that the user holds.

    def __init__(
        self,
        settings: Settings,
        workflow: str,
        params: object,
        *,
        run_id: str | None = None,
        trigger: Raw = ABSENT,
        labels: Mapping[str, object] | None = None,
        event: Event | None = None,
        parent: Parent | None = None,
    ) -> None:
        self.id = as_text(run_id or (parent.child_id if parent else new_run_id()))
        self.settings = settings
        self.backlog, self.clock, new_masker, default_labels = settings
        self.node_key_prefix = f"dag:log:{self.id}:n:"
        self.seqs = Seqs()
        self.is_open = False
        self.around: Scope | None = None
        self.outer: RunState | None = None  # The run that was current when this one opened.
        self.lines: dict[int, Lines] = {}  # The run's own lines and its open nodes', by seq.
        self.span_numbers = count(1)
        self.trace_ids: tuple[int, ...] = ()  # The trace that it opened in, and those of its spans.
        self._warnings: tuple[str, ...] = ()
        inherited = maskers_by_tree.get(parent.tree) if parent else None
        self.masker = masker = (inherited or new_masker()) if new_masker else None
        self.record = record = RunEntry(
            self.id, as_text(workflow), "running", 0, None, freeze(params, masker), trigger=trigger
        )
        self._default_labels = defaults = merged(None, default_labels, masker)
        record.labels = merged(defaults, labels, masker, defaults)
        record.cause = None if event is None else cause_of(event)
        if event is not None and record.cause and (logged := logged_event(event, masker)):
            record.set_event(logged)
        self.hops: int = max((record.cause or {}).get("hops", 0), parent.hops if parent else 0)
        self.tree = parent.tree if parent else f"{crc32(self.id.encode()):x}"
        if parent:
            record.parent_execution_id, record.parent_node = parent.run_id, parent.node
        self._has_untraced_failure = False  # A step failed with no exception to follow.
        self._has_failed_step = self._has_failed_span = False
        # The lock is held while the record changes, so that a late label cannot undo the close.
        self._lock = threading.RLock()
        self._written: RunEntry | None = None
        self.key: RunKey = self.id, os.getpid(), next(_run_numbers)
        living_runs[self.key] = self

    @property
    def run(self) -> Self:
        return self  # Storing it would leave each run to the cycle collector.

    @property
    def has_failed(self) -> bool:
        return self._written is not None and self._written.status == "failed"

    def open(self) -> None:
        if self._written is None and self.seqs.inherited >= 0:
            self.seqs, self._lock = Seqs(), threading.RLock()  # It was made before a fork.
        if not self.is_open:
            if self._written:
                self._unlink()
            self.outer, self.around = open_run(current.get()), first_open(innermost.get())
            self.is_open = True
            self._label_with_trace()
        current.set(self)
        innermost.set(self)
        self.record.started_at = self.clock() // 1000 / 1000
        if self.seqs.inherited < 0:
            self._write(replace(self.record))

    def close(self, raised: BaseException | None, stated: object) -> None:
        """`stated` is what `fail` was given."""
        self.outer, self.is_open = open_run(self.outer), False
        self.around = first_open(self.around)
        if current.get() is self:  # `reset` would raise if another task ends the run.
            current.set(self.outer)
            innermost.set(self.around)
        if self.seqs.inherited >= 0:
            return
        now = self.clock() // 1000 / 1000
        closed = replace(self.record, status="done", ended_at=now)
        closed.node_count = min(self.seqs.last(), MAX_SEQ)
        is_root = closed.parent_execution_id is None
        place = Place(self.tree, self.id, 0, closed.started_at, now, is_root)
        if failure := failure_of(raised, stated, place, self.masker):
            closed.status = "failed"
            closed.error, closed.stack, closed.cancelled, origin = failure
            # With no exception to follow, rp-dag compares the errors and says how sure it is.
            # It is not left to guess among spans, whose failures the code has often dealt with.
            only_spans_failed = self._has_failed_span and not self._has_failed_step
            if origin or only_spans_failed or not (raised is None or self._has_untraced_failure):
                closed.failed_seq = origin
            if raised is not None and closed.trigger is not ABSENT:
                vars(raised)[ENDED_A_RUN] = True
        self._write(closed)

    def label(self, *changes: Mapping[str, object] | None) -> None:
        if self.seqs.inherited >= 0:
            log.warning("Labels are not logged: only the process that opened a run can add them")
            return
        with self._lock:
            for given in changes:
                self.record.labels = merged(
                    self.record.labels, given, self.masker, self._default_labels
                )
            if self._written:
                self._write(replace(self._written))

    def add_line(
        self,
        scope: "Scope",
        level: str,
        logger: str,
        text: str,
        fields: Mapping[str, object] | None = None,
        nanoseconds: int = 0,
    ) -> None:
        """Adds a log line to this run or to one of its nodes. A span's event has its own time."""
        # Only the process that opened a run or node writes its entry.
        if scope.seq <= self.seqs.inherited or isinstance(scope, NodeElsewhere):
            return
        lines = self.lines.get(scope.seq) or self.lines.setdefault(scope.seq, Lines())
        message = freeze(message_of(text, self.masker))
        frozen = fields_of(fields, self.masker) if fields else ABSENT
        at = (nanoseconds or self.clock()) // 1000 / 1000
        lines.add(Line(at, level, logger, message, frozen))
        if not lines.has_news:
            lines.has_news = True
            self.backlog.put_again_soon(scope)

    def warn(self, text: str) -> None:
        """Says once, in a line of the run, that a part of its work is not logged."""
        with self._lock:
            if text in self._warnings or self.seqs.inherited >= 0:
                return
            self._warnings += (text,)
            self.add_line(self, "WARNING", OWN_LOGGER, text)
            if self._written and not self.is_open:
                self._write(replace(self._written))

    def lines_so_far(self, seq: int) -> list[Line] | None:
        if lines := self.lines.get(seq):
            lines.has_news = False  # Cleared first, so that a line added meanwhile is sent later.
        return lines.kept() if lines else None

    def note_failure(self, is_span: bool, *, is_traced: bool) -> None:
        if is_span:
            self._has_failed_span = True
        else:
            self._has_failed_step = True
            self._has_untraced_failure |= not is_traced

    def as_parent(self, node: str, child_id: str) -> Parent:
        if self.masker:
            maskers_by_tree[self.tree] = self.masker
            node = self.masker.name_to_hand_on(node)  # A context cuts the name, so mask it first.
        return Parent(self.id, node, child_id, self.hops, self.tree)

    def put_again(self) -> None:
        # This must not take the run's lock, which `_write` holds while it waits for the queue's.
        if self.is_open and self._written:
            self._put(self._written)

    def _write(self, record: RunEntry) -> None:
        with self._lock:
            record.labels, self._written = self.record.labels, record
            self._put(record)

    def _put(self, record: RunEntry) -> None:
        record = replace(record, logs=self.lines_so_far(0))
        self.backlog.put(f"dag:log:{self.id}:exec", record, size_of(record), self.masker)

    def _label_with_trace(self) -> None:
        labels = self.record.labels
        if not ((span := current_span()) and span.is_valid):
            return
        self.trace_ids += (span.trace_id,)
        if "traceId" not in (labels or ()):
            trace = {"traceId": f"{span.trace_id:032x}"}
            self.record.labels = merged(labels, trace, None, self._default_labels)

    def _unlink(self) -> None:
        """A run that is entered a second time could otherwise close the chain into a ring."""
        if (link := innermost.get()) is self:
            innermost.set(self.around)
            return
        while link is not None:
            if link.around is self:
                link.around = self.around
            link = link.around


class NodeState(Struct, eq=False, weakref=True):
    """One step, from when it opens. Each `with` makes one, and a Struct is the quickest to make."""

    run: RunState
    seq: int
    around: "Scope | None"
    key: str = ""
    name: str = ""
    kind: str = "node"
    input: Raw = ABSENT
    child_id: str | None = None
    parent_seq: int | None = None
    started_at: float = 0
    is_open: bool = True

    # `open` and `close` are most of what a node costs, so they call as little as they can.
    # Their optional parameters are for spans, which have their own times, parents and stacks.

    @classmethod
    def open(
        cls,
        run: RunState,
        name: str,
        kind: str,
        input: Raw,
        child_id: str | None,
        nanoseconds: int = 0,
        parent_span: int | None = None,
    ) -> Self:
        around, parent_seq = innermost.get(), None
        if around is not None and not around.is_open:
            around = around.around
        if around is not run or open_spans:
            around, parent = first_open(around), node_around(run, parent_span)
            parent_seq = parent.seq if parent else None
        seq = next(run.seqs.numbers)
        key = run.node_key_prefix + (_FIRST_SEQS[seq] if seq < 1000 else f"{seq:06}")
        now = (nanoseconds or run.clock()) // 1000 / 1000
        node = cls(run, seq, around, key, name, kind, input, child_id, parent_seq, now)
        if seq:
            run.backlog.put_if_still_open(key, node)
        return node

    def close(
        self,
        result: object,
        raised: BaseException | None,
        stated: object,
        nanoseconds: int = 0,
        stack: Raw | None = None,
    ) -> None:
        """`stated` is what `fail` was given."""
        run, input, seq = self.run, self.input, self.seq
        # Directly inside its run, the node stays in the chain, whose readers skip what is closed.
        # The next node or the run's end replaces it, and setting a context variable is slow.
        if self.around is not run or not run.is_open:
            self.around = first_open(self.around)
            if innermost.get() is self:  # `reset` would raise if another task ends the node.
                innermost.set(self.around)
        self.is_open = False
        if seq <= run.seqs.inherited:
            return
        now, masker = (nanoseconds or run.clock()) // 1000 / 1000, run.masker
        frozen = freeze(result, masker)
        closed = NodeEntry(
            seq,
            self.name,
            self.kind,
            "done",
            self.started_at,
            now,
            self.parent_seq,
            self.child_id,
            input,
            frozen,
        )
        size = len(input) + len(frozen)
        if seq in run.lines:
            closed.logs = run.lines.pop(seq).kept()
            size = size_of(closed)
        if raised is not None or stated is not None:
            is_span = self.kind == "span"
            place = Place(run.tree, run.id, seq, closed.started_at, now, is_span=is_span)
            if failure := failure_of(raised, stated, place, masker):
                closed.state = "failed"
                closed.error, closed.cancelled = failure.error, failure.cancelled
                closed.stack = failure.stack or stack
                size = size_of(closed)
                if not failure.cancelled:
                    run.note_failure(is_span, is_traced=bool(failure.origin))
        run.backlog.put(self.key, closed, size, masker)

    def put_again(self) -> None:
        self._put_open(self.name, self.input)

    def _put_open(self, name: str, input: Raw) -> None:
        if self.is_open:
            entry = NodeEntry(self.seq, name, self.kind, "running", self.started_at, None)
            entry.parent_seq, entry.child_execution_id = self.parent_seq, self.child_id
            entry.input, entry.logs = input, self.run.lines_so_far(self.seq)
            self.run.backlog.put(self.key, entry, size_of(entry), self.run.masker)


class NodeElsewhere(NodeState):
    """Stands for a node that is open in another process."""


Scope = RunState | NodeState


def first_open(scope: Scope | None) -> Scope | None:
    # A task keeps the context that it began in, and may outlive that node.
    while scope is not None and not scope.is_open:
        scope = scope.around
    return scope


def open_run(run: RunState | None) -> RunState | None:
    """This run if it is open, or else the nearest open run around it."""
    while run is not None and not run.is_open and run is not wrapped.get():
        run = run.outer
    return run


def innermost_run() -> RunState | None:
    """The run of the innermost open scope. A thread may have a node and no current run."""
    return scope.run if (scope := first_open(innermost.get())) else open_run(current.get())


def node_around(run: RunState, span_id: int | None = None) -> Scope | None:
    """The innermost open node of this run. `span_id` stands in for the current span's."""
    node = innermost.get()
    while node is not None and node is not run and not (node.run is run and node.is_open):
        node = node.around
    if node is run:
        node = None
    span = (
        open_spans.get(current_span().span_id if span_id is None else span_id)
        if open_spans
        else None
    )
    # Of two that are both around this code, the later is the inner.
    return span if span and span.run is run and not (node and node.seq > span.seq) else node


def current_span() -> Any:
    """The current span's context, or None in a program that does not use OpenTelemetry."""
    get_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    return get_span().get_span_context() if get_span else None


class Suspendable:
    """For code that pauses, as a generator does. Its nodes are innermost only within `with`."""

    def __init__(self) -> None:
        self._inside = innermost.get()

    def __enter__(self) -> None:
        self._outside = innermost.get()
        innermost.set(self._inside)

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        if kind is GeneratorExit:  # The collector closes it, in whichever context is running.
            return
        self._inside = innermost.get()
        innermost.set(self._outside)


def _all_runs() -> list[RunState]:
    # valuerefs() copies in one step, while other threads may be making runs.
    return [run for reference in living_runs.valuerefs() if (run := reference()) is not None]


def _before_fork() -> None:
    _forking.last_seqs = last_seqs = {}
    own = open_run(current.get())
    runs = sorted((r for r in _all_runs() if r.is_open), key=lambda run: run is own)
    for run in runs[-_MAX_RUNS_SHARED_BY_A_FORK:]:
        with suppress(OSError):  # If this fails, the child warns of each node.
            last_seqs[id(run)] = run.seqs.share()


def _after_fork_in_child() -> None:
    current.set(None)  # This may be a pool's worker, which will work for other runs too.
    innermost.set(None)
    for run in _all_runs():
        run.seqs.inherit(_forking.last_seqs.get(id(run)))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork_in_child)


def _keep_runs_out_of_new_threads() -> None:
    """Free-threaded Python gives a new thread a copy of its starter's context.

    A pool's thread would then log all its later work in the run that happened to start it.
    Python has no hook for a thread's start, and afterwards that copy cannot be told from one that
    was handed over on purpose, as `asyncio.to_thread` does. So `Thread.start` is wrapped.
    """
    start = threading.Thread.start

    def start_without_run(thread: threading.Thread) -> None:
        current.set(None)
        wrapped.set(None)
        innermost.set(None)
        inherited_span.set(span.span_id if (span := current_span()) else 0)
        start(thread)

    @wraps(start)
    def start_in_a_copy(self: threading.Thread) -> None:
        copy_context().run(start_without_run, self)

    threading.Thread.start = start_in_a_copy  # type: ignore[method-assign]


if getattr(sys.flags, "thread_inherit_context", False):
    _keep_runs_out_of_new_threads()
