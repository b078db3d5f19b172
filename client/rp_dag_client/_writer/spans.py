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
from opentelemetry.trace import SpanKind, StatusCode

from rp_dag_client._shared.text import as_text, cut
from rp_dag_client._writer.entries import MAX_LOGGER_LENGTH
from rp_dag_client._writer.stacks import MAX_ERROR_LENGTH
from rp_dag_client._writer.state import (
    NodeState,
    RunState,
    current,
    inherited_span,
    innermost_run,
    open_spans,
)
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
        parent = None if parent_id == inherited_span.get() else open_spans.get(parent_id)
        run = innermost_run() or (parent.run if parent else _ended_run_of(span))
        context = span.get_span_context()
        if run is None or context.span_id in open_spans:
            return
        if (number := next(run.span_numbers)) <= self._max_spans:
            if context.trace_id not in run.trace_ids:
                run.trace_ids += (context.trace_id,)
            open_spans[context.span_id] = _Span.start(run, span, parent_id)
        elif number == self._max_spans + 1:
            run.warn(f"Spans after the first {number - 1:,} are left out")


def _ended_run_of(span: trace.Span) -> RunState | None:
    """The run that this task has outlived, unless the task has gone on to other work."""
    if (run := current.get()) is None or span.kind in (SpanKind.SERVER, SpanKind.CONSUMER):
        return None
    return run if span.parent is None or span.parent.trace_id in run.trace_ids else None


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
        error = stack = fatal = None
        if span.status.status_code is StatusCode.ERROR:
            fatal = _fatal_exception(span)
            recorded = (fatal.attributes if fatal else None) or {}
            error = _exception_text(recorded) or _stated_error(span) or "failed"
            if not error.startswith(type(raised).__name__):
                raised = None
            if raised is None and (text := recorded.get("exception.stacktrace")):
                stack = freeze(cut(as_text(text), MAX_ERROR_LENGTH), self.run.masker)
        elif isinstance(raised, Exception):  # Any other is a cancellation, which the SDK ignores.
            raised = None
        self._add_lines(span, [event for event in span.events if event is not fatal])
        self.close(None, raised, error, _time(span.end_time, self.run), stack)

    def _add_lines(self, span: trace.ReadableSpan, events: list[trace.Event]) -> None:
        run, scope = self.run, span.instrumentation_scope
        logger = cut(as_text(scope.name if scope else ""), MAX_LOGGER_LENGTH)
        for event in events:
            level, text, fields = "INFO", as_text(event.name), dict(event.attributes or {})
            if event.name == "exception":
                parts = _exception_text(fields) or text, fields.get("exception.stacktrace", "")
                level, text = "WARNING", "\n".join(map(as_text, parts)).rstrip()
                fields = {k: v for k, v in fields.items() if not k.startswith("exception.")}
            run.add_line(self, level, logger, text, fields, _time(event.timestamp, run))
        if events and (lines := run.lines.get(self.seq)):
            lines.sort_by_time()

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


def _fatal_exception(span: trace.ReadableSpan) -> trace.Event | None:
    """The last exception that a failed span recorded, unless the span names another failure."""
    last = next((event for event in reversed(span.events) if event.name == "exception"), None)
    if last is None or not (stated := _stated_error(span)):
        return last
    kind, _, message = _exception_text(last.attributes or {}).partition(": ")
    return last if any(part and part in stated for part in (kind, message)) else None


def _exception_text(recorded: Mapping[str, Any]) -> str:
    # The module is left out, as it is in a step's error.
    name = as_text(recorded.get("exception.type", "")).rpartition(".")[2]
    return ": ".join(filter(None, [name, as_text(recorded.get("exception.message", ""))]))


def _stated_error(span: trace.ReadableSpan) -> str:
    """What a failed span's status or attributes say went wrong."""
    attributes = span.attributes or {}
    code = attributes.get("http.response.status_code") or attributes.get("http.status_code")
    return as_text(
        span.status.description
        or (as_text(code).startswith(("4", "5")) and f"HTTP {code}")
        or attributes.get("error.type", "")
    )


def _abandon(span_id: int) -> None:
    if isinstance(node := open_spans.pop(span_id, None), _Span):
        node.close(None, asyncio.CancelledError("the span was never ended"), None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=open_spans.clear)
