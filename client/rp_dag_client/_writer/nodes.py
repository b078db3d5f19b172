"""Nodes as context managers, and what they share with runs. All is on the workflow's thread."""

from abc import ABC, abstractmethod
from types import TracebackType
from typing import Any, Self

from msgspec import Raw

from rp_dag_client._shared.text import as_text
from rp_dag_client._writer.entries import Line, NodeEntry, size_of
from rp_dag_client._writer.failures import Place, failure_of
from rp_dag_client._writer.lines import Lines, message_of
from rp_dag_client._writer.nesting import (
    Nested,
    first_open,
    innermost,
    node_around,
    open_spans,
    unlink,
)
from rp_dag_client._writer.values import freeze


class Scope(Nested, ABC):
    """A node or a run. Nothing here blocks, so `async with` is the same as `with`."""

    __slots__ = ("__weakref__", "_stated")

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

    @abstractmethod
    def put_again(self) -> None:
        """Queue its entry as it now stands, if it is still open."""

    def _add_line(self, level: str, logger: str, text: str) -> None:
        run, seq = self._run, self._seq
        if seq <= run._seqs.inherited:  # Only the process that opened it writes its entry.
            return
        lines = run._lines.get(seq) or run._lines.setdefault(seq, Lines())
        message = freeze(message_of(text, run._masker))
        lines.add(Line(run._clock() // 1000 / 1000, level, logger, message))
        if not lines.has_news:
            lines.has_news = True
            run._backlog.put_again_soon(self)

    def _lines_so_far(self) -> list[Line] | None:
        if lines := self._run._lines.get(self._seq):
            lines.has_news = False  # First, so that a line added meanwhile is sent next time.
        return lines.kept() if lines else None


class Node(Scope):
    """One step. Set `result` inside the block; it is read when the block ends."""

    __slots__ = (
        "_child_id",
        "_input",
        "_key",
        "_kind",
        "_name",
        "_parent_seq",
        "_result_name",
        "_started_at",
        "result",
    )

    def __init__(
        self, run: Scope, name: str, input: Raw, kind: str = "node", child_id: str | None = None
    ) -> None:
        self.result: Any = None
        self._stated = None
        self._run = run
        self._seq = 0
        self._name = name if type(name) is str and name.isascii() else as_text(name)
        self._input = input
        self._kind = kind
        self._child_id = child_id
        self._result_name: str | None = None  # A name that may mark the result as a secret.

    # These two are most of what a node costs, so they call as little as they can. Their optional
    # parameters are for spans, which have their own times, parents and stacks.

    def __enter__(self, nanoseconds: int = 0, parent_span: int | None = None) -> Self:
        run: Any = self._run
        if self._seq:
            unlink(self)
        self._parent_seq: int | None = None
        around = innermost.get()
        if around is not run or open_spans:
            around, parent = first_open(around), node_around(run, parent_span)
            self._parent_seq = parent._seq if parent else None
        self._seq = seq = next(run._seqs.numbers)
        self._key = key = f"{run._prefix}n:{str(seq).zfill(6)}"
        self._started_at = (nanoseconds or run._clock()) // 1000 / 1000
        self._around, self._is_open = around, True
        innermost.set(self)
        if seq:
            run._backlog.put_if_still_open(key, self)
        return self

    def __exit__(
        self,
        kind: object,
        error: BaseException | None,
        trace: object,
        nanoseconds: int = 0,
        stack: Raw | None = None,
    ) -> None:
        run, input, seq = self._run, self._input, self._seq
        if (around := self._around) is not None and not around._is_open:
            self._around = around = first_open(around)
        if innermost.get() is self:  # Not `reset`, which raises if another task ends the node.
            innermost.set(around)
        self._is_open = False
        if seq <= run._seqs.inherited:
            return
        now, result, masker = (nanoseconds or run._clock()) // 1000 / 1000, self.result, run._masker
        if self._result_name and masker and type(result) in (str, bytes):
            result = masker.result_of(self._result_name, result)
        result = freeze(result, masker)
        closed = NodeEntry(
            seq,
            self._name,
            self._kind,
            "done",
            self._started_at,
            now,
            self._parent_seq,
            self._child_id,
            input,
            result,
        )
        size = len(input) + len(result)
        if seq in run._lines:
            closed.logs = run._lines.pop(seq).kept()
            size = size_of(closed)
        if error is not None or self._stated is not None:
            is_span = self._kind == "span"
            place = Place(run._tree, run.id, seq, closed.started_at, now, is_span=is_span)
            if failure := failure_of(error, self._stated, place, masker):
                closed.state = "failed"
                closed.error, closed.cancelled = failure.error, failure.cancelled
                closed.stack = failure.stack or stack
                size = size_of(closed)
                if not failure.cancelled:
                    run._note_failure(is_span, is_traced=bool(failure.origin))
        run._backlog.put(self._key, closed, size, masker)

    def put_again(self) -> None:
        self._put_open(self._name, self._input)

    def _put_open(self, name: str, input: Raw) -> None:
        if self._is_open:
            entry = NodeEntry(self._seq, name, self._kind, "running", self._started_at, None)
            entry.parent_seq, entry.child_execution_id = self._parent_seq, self._child_id
            entry.input, entry.logs = input, self._lines_so_far()
            self._run._backlog.put(self._key, entry, size_of(entry), self._run._masker)


class Delegation(Node):
    """A `sub` node whose child run is logged elsewhere."""

    __slots__ = ()

    @property
    def context(self) -> str:
        """ASCII text to send along with the work, for `log.run(..., parent=context)`."""
        return str(self._run._as_parent(self._name, self._child_id).as_context())
