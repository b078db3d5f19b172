"""OpenTelemetry spans as nodes."""

import asyncio
import logging
import os
import sys
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Raw
from opentelemetry.context import Context
from opentelemetry.sdk import trace
from opentelemetry.trace import StatusCode

from rp_dag_client._shared.text import as_text, cut
from rp_dag_client._writer.entries import OWN_LOGGER
from rp_dag_client._writer.stacks import MAX_ERROR_LENGTH
from rp_dag_client._writer.state import NodeState, RunState, innermost_run, open_spans
from rp_dag_client._writer.values import freeze

log = logging.getLogger("rp_dag_client")


class SpanProcessor(trace.SpanProcessor):
    """Logs each span that starts inside a run as a node of it, up to `max_spans` in a run.

    A writer's own requests are made on its thread, where no run is ever open.
    """

    def __init__(self, max_spans: int = 1000) -> None:
        self._max_spans = max_spans

    def on_start(self, span: trace.Span, parent_context: Context | None = None) -> None:
        try:
            self._start(span)
        except Exception as error:  # The SDK would let it through to the workflow.
            log.warning("A span is not logged: %s", type(error).__name__)

    def on_end(self, span: trace.ReadableSpan) -> None:
        try:
            if span.context and isinstance(
                node := open_spans.pop(span.context.span_id, None), _Span
            ):
                node.end(span)
        except Exception as error:
            log.warning("A span's end is not logged: %s", type(error).__name__)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return True  # Anything else would keep the SDK from flushing the processors after this.

    def _start(self, span: trace.Span) -> None:
        parent_id = span.parent.span_id if span.parent else 0
        # A thread that was given only the trace's context finds its run through the parent.
        parent = open_spans.get(parent_id)
        run = innermost_run() or (parent.run if parent else None)
        if run is None or (span_id := span.get_span_context().span_id) in open_spans:
            return
        if (number := next(run.span_numbers)) <= self._max_spans:
            open_spans[span_id] = _Span.start(run, span, parent_id)
        elif number == self._max_spans + 1:
            run.add_line(
                run, "WARNING", OWN_LOGGER, f"Spans after the first {number - 1:,} are left out"
            )


class _Span(NodeState):
    """A span may end anywhere, so it is never set as the innermost scope."""

    span: Callable[[], trace.Span | None] | None = None  # A weak reference.
    handling: int = 0  # The id of an exception that was raised before this span, and is not its.

    @classmethod
    def start(cls, run: RunState, span: trace.Span, parent_id: int) -> "_Span":
        name, input = _read(span, run)
        node = cls.open(run, name, "span", input, None, _time(span.start_time, run), parent_id)
        span_id = span.get_span_context().span_id
        node.span = weakref.ref(span, lambda _: _abandon(span_id))
        node.handling = id(sys.exception())
        run.backlog.put_again_soon(node)  # Many spans set their attributes just after they start.
        return node

    def end(self, span: trace.ReadableSpan) -> None:
        self.is_open = False
        self.name, self.input = _read(span, self.run)
        # A span that ends by an exception does so while that is on its way out.
        raised = None if id(sys.exception()) == self.handling else sys.exception()
        error = stack = None
        if span.status.status_code is StatusCode.ERROR:
            events = [event.attributes for event in span.events if event.name == "exception"]
            recorded = (events[-1] if events else None) or {}
            error = _error_of(span, recorded)
            if not error.startswith(type(raised).__name__):
                raised = None
            if raised is None and (text := recorded.get("exception.stacktrace")):
                stack = freeze(cut(as_text(text), MAX_ERROR_LENGTH), self.run.masker)
        elif isinstance(raised, Exception):  # Any other is a cancellation, which the SDK ignores.
            raised = None
        self.close(None, raised, error, _time(span.end_time, self.run), stack)

    def put_again(self) -> None:
        # The writer's thread changes no field, or it could undo what `end` has just read.
        name, input = self.name, self.input
        if self.is_open and self.span and (span := self.span()):
            with suppress(KeyError, RuntimeError):  # The workflow is changing its attributes.
                name, input = _read(span, self.run)
        self._put_open(name, input)


def _read(span: trace.ReadableSpan, run: RunState) -> tuple[str, Raw]:
    return as_text(span.name), freeze(dict(span.attributes or {}) or None, run.masker)


def _time(nanoseconds: int | None, run: RunState) -> int:
    """The span's own time, unless the run has another clock."""
    if nanoseconds is None or run.clock is not time.time_ns:
        return run.clock()
    # A node from before its run would be taken for an earlier attempt's.
    return max(nanoseconds, (round(run.record.started_at * 1000) + 1) * 1000)


def _error_of(span: trace.ReadableSpan, recorded: Mapping[str, Any]) -> str:
    if kind := recorded.get("exception.type"):
        # The module is left out, as it is in a step's error.
        name = as_text(kind).rpartition(".")[2]
        return f"{name}: {recorded.get('exception.message', '')}".removesuffix(": ")
    attributes = span.attributes or {}
    status = attributes.get("http.response.status_code") or attributes.get("http.status_code")
    return as_text(
        span.status.description
        or (status and f"HTTP {status}")
        or attributes.get("error.type", "failed")
    )


def _abandon(span_id: int) -> None:
    if isinstance(node := open_spans.pop(span_id, None), _Span):
        node.close(None, asyncio.CancelledError("the span was never ended"), None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=open_spans.clear)
