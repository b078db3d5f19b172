"""What logging a node or a line costs the workflow's own thread."""

import logging
import secrets
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from bench.deployment import Deployment
from bench.figures import Figure, Target, compared, interleaved, microseconds_each, thread_seconds
from rp_dag_client import LogWriter

_STEPS = _LINES = 500

Inputs = list[dict[str, str | int]]


class _DiscardingExporter(SpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return SpanExportResult.SUCCESS


def costs(deployment: Deployment) -> Iterator[Figure]:
    with LogWriter(deployment.cache_url, url=deployment.service().process.url) as log:
        yield _node_cost(log, "A node's cost to its workflow", 0.2, _ordinary_inputs)
        yield _node_cost(log, "The cost of a node that holds a new secret", 0.4, _secret_inputs)
        yield _line_cost(log)


def _ordinary_inputs() -> Inputs:
    return [{"file": "a.pdf", "n": n} for n in range(_STEPS)]


def _secret_inputs() -> Inputs:
    return [{"access_token": secrets.token_hex(16), "n": n} for n in range(_STEPS)]


def _node_cost(log: LogWriter, what: str, at_most: float, inputs: Callable[[], Inputs]) -> Figure:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(_DiscardingExporter()))
    tracer = provider.get_tracer("bench")

    def nodes(given: Inputs) -> None:
        with log.run("w") as run:
            for n, input in enumerate(given):
                with run.node("step", input=input) as node:
                    node.result = n

    def spans(given: Inputs) -> None:
        with tracer.start_as_current_span("w"):
            for n, input in enumerate(given):
                with tracer.start_as_current_span("step", attributes=input) as span:
                    span.set_attribute("result", n)

    def trial(work: Callable[[Inputs], None]) -> float:
        # Both are flushed first, so that no trial pays for the background work of the last.
        log.flush()
        provider.force_flush()
        return thread_seconds(partial(work, inputs()))

    ours, theirs = interleaved(31, partial(trial, nodes), partial(trial, spans))
    measure, target = f"{what}, against an OpenTelemetry span's", Target("at most", at_most)
    return compared(measure, microseconds_each(_STEPS, ours), ours, theirs, target)


def _line_cost(log: LogWriter) -> Figure:
    def trial(handler: logging.Handler) -> float:
        logger = logging.Logger("shop.orders")
        logger.addHandler(handler)

        def lines() -> None:
            for n in range(_LINES):
                logger.info("Reserved %d items for order %s", n, "A-48213")

        log.flush()
        with log.run("w") as run, run.node("step"):
            return thread_seconds(lines)

    with tempfile.TemporaryFile("w") as file:
        ours, theirs = interleaved(
            31, partial(trial, log.handler()), partial(trial, logging.StreamHandler(file))
        )
    measure = "A log line's cost to its workflow, against writing it to a file"
    return compared(measure, microseconds_each(_LINES, ours), ours, theirs, Target("at most", 2))
