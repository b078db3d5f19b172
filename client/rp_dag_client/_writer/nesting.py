"""Which node or run is the innermost in a task or a thread: the parent of a new node or line."""

import sys
from contextvars import ContextVar
from typing import Any


class Nested:
    """A link in the chain from the innermost node or run outwards."""

    __slots__ = ("_around", "_is_open", "_run", "_seq")

    _around: "Nested | None"
    _is_open: bool
    _run: Any  # A run's is itself. Not typed, since runs import this module.
    _seq: int  # A run's is 0.


class NodeElsewhere(Nested):
    """Stands for a node that is open in another process."""

    __slots__ = ()

    def __init__(self, run: Nested, seq: int) -> None:
        self._around, self._is_open, self._run, self._seq = run, True, run, seq


innermost: ContextVar[Nested | None] = ContextVar("rp_dag_innermost", default=None)
# By span id. OpenTelemetry keeps a chain of its own, so a span is never set as `innermost`.
open_spans: dict[int, Nested] = {}


def first_open(scope: Nested | None) -> Nested | None:
    # A task keeps the context that it began in, and may outlive that node.
    while scope is not None and not scope._is_open:
        scope = scope._around
    return scope


def node_around(run: Nested, span_id: int | None = None) -> Nested | None:
    """The innermost open node of this run. `span_id` stands in for the current span's."""
    node = innermost.get()
    while node is not None and node is not run and not (node._run is run and node._is_open):
        node = node._around
    if node is run:
        node = None
    span = (
        open_spans.get(current_span().span_id if span_id is None else span_id)
        if open_spans
        else None
    )
    # Of two that are both around this code, the later is the inner.
    return span if span and span._run is run and not (node and node._seq > span._seq) else node


def current_span() -> Any:
    """Its context, or None in a program that does not use OpenTelemetry."""
    get_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    return get_span().get_span_context() if get_span else None


def unlink(scope: Nested) -> None:
    """Before it is entered a second time, which could otherwise close the chain into a ring."""
    if (link := innermost.get()) is scope:
        innermost.set(scope._around)
        return
    while link is not None:
        if link._around is scope:
            link._around = scope._around
        link = link._around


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
