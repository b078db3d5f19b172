"""The client's cost for each node and line, and the time that the console takes to open a tree."""

import logging
import tempfile
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from statistics import median

from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from bench import workload
from bench.deployment import Deployment
from bench.figures import Figure, interleaved, milliseconds, ratio, seconds, thread_seconds
from rp_dag_client import LogWriter, step
from tests.support.browser import chromium

_STEPS = _LINES = 500

# Scrolls from top to bottom in 120 frames, and gives the time between them.
_SCROLL = """async () => {
  const tree = document.querySelector("[role=tree]"), times = [];
  for (let n = 0; n <= 120; n++) {
    tree.scrollTop = (tree.scrollHeight * n) / 120;
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, n) => (time - times[n]) / 1000);
}"""


@dataclass
class _Row:
    id: int
    name: str


class _DiscardingExporter(SpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return SpanExportResult.SUCCESS


def node_cost(deployment: Deployment) -> Iterator[Figure]:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(_DiscardingExporter()))
    tracer, log = (
        provider.get_tracer("bench"),
        LogWriter(deployment.cache_url, url=deployment.service().process.url),
    )

    def nodes() -> None:
        with log.run("w") as run:
            for n in range(_STEPS):
                with run.node("step", input={"file": "a.pdf", "n": n}) as node:
                    node.result = n

    def spans() -> None:
        with tracer.start_as_current_span("w"):
            for n in range(_STEPS):
                with tracer.start_as_current_span(
                    "step", attributes={"file": "a.pdf", "n": n}
                ) as span:
                    span.set_attribute("result", n)

    def flush_both() -> bool:
        """Called before each trial, so that none pays for the background work of the last."""
        return log.flush() and provider.force_flush()

    with log:
        ours, theirs = interleaved(
            41,
            *(lambda work=work: flush_both() and thread_seconds(work) for work in (nodes, spans)),
        )
    note = f"{median(ours) / _STEPS * 1e6:.1f} µs"
    yield Figure(
        "A node's cost to its workflow, over an OpenTelemetry span's",
        "≤ 0.2",
        ratio(ours, theirs, note),
    )


def line_cost(deployment: Deployment) -> Iterator[Figure]:
    with (
        LogWriter(deployment.cache_url, url=deployment.service().process.url) as log,
        tempfile.TemporaryFile("w") as file,
    ):

        def trial(handler: logging.Handler) -> float:
            logger = logging.Logger("shop.orders")
            logger.addHandler(handler)

            def lines() -> None:
                for n in range(_LINES):
                    logger.info("Reserved %d items for order %s", n, "A-48213")

            log.flush()
            with log.run("w") as run, run.node("step"):
                return thread_seconds(lines)

        ours, theirs = interleaved(
            41, partial(trial, log.handler()), partial(trial, logging.StreamHandler(file))
        )
    note = f"{median(ours) / _LINES * 1e6:.1f} µs"
    yield Figure(
        "A log line's cost to its workflow, over a StreamHandler's to a file",
        "≤ 2",
        ratio(ours, theirs, note),
    )


def large_argument(deployment: Deployment) -> Iterator[Figure]:
    """The slowest of several shapes, each of about 200 MB in memory."""

    @step
    def count(rows: Sized) -> int:
        return len(rows)

    shapes = (
        lambda: list(range(5_000_000)),
        lambda: "x" * 200_000_000,
        lambda: [f"{n:1000000}" for n in range(200)],
        lambda: [[float(n) for n in range(250)] for _ in range(25_000)],
        lambda: [{"id": n, "password": f"made-up-{n}"} for n in range(700_000)],
        lambda: [[_Row(n, f"row {n}") for n in range(1100)] for _ in range(1000)],
    )
    with LogWriter(deployment.cache_url, url=deployment.service().process.url) as log:

        def trial(rows: Sized) -> float:
            log.flush()
            with log.run("w"):
                return thread_seconds(count, rows)

        times = [interleaved(9, partial(trial, make()))[0] for make in shapes]
    slowest = milliseconds(max(times, key=median))
    yield Figure("A step with a 200 MB argument, in the slowest of six shapes", "≤ 20", slowest)


def console(deployment: Deployment) -> Iterator[Figure]:
    service = deployment.service()
    for root, rows, rows_per_run in (
        ("flat", 100_000, 100_000),
        ("nested", 100_000, 10),
        ("small", 1000, 10),
    ):
        deployment.load(workload.tree(root, rows, rows_per_run), service)
    deployment.vacuum_and_checkpoint(service)
    with chromium() as browser:
        page = browser.new_page()

        def opening(root: str) -> float:
            page.goto("about:blank")
            deployment.load([workload.run_entry(root, startedAt=workload.START_MS)], service)
            shown = page.locator("[aria-level]").first.wait_for
            return seconds(page.goto, f"{service.process.url}/#/runs/{root}") + seconds(shown)

        flat, nested, small = interleaved(
            7, *(partial(opening, root) for root in ("flat", "nested", "small"))
        )
        for name, times in (("one run", flat), ("10,000 runs", nested)):
            measure = f"The console opening 100,000 rows in {name}, over 1,000 rows"
            yield Figure(measure, "≤ 3", ratio(times, small, milliseconds(times)))
        opening("nested")
        yield Figure(
            "A frame while it scrolls through all of them", "", milliseconds(page.evaluate(_SCROLL))
        )
