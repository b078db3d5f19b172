import asyncio
import json
import logging
import sqlite3
import time
from contextlib import closing, suppress

import pytest
import redis
import urllib3
from opentelemetry.instrumentation.redis import RedisInstrumentor
from opentelemetry.instrumentation.sqlite3 import SQLite3Instrumentor
from opentelemetry.instrumentation.urllib3 import URLLib3Instrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from rp_dag_client import Client, LogWriter
from rp_dag_client.otel import SpanProcessor


@pytest.fixture
def exported():
    return InMemorySpanExporter()


@pytest.fixture
def tracer(exported):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exported))
    provider.add_span_processor(SpanProcessor(max_spans=5))
    instrumentors = RedisInstrumentor(), SQLite3Instrumentor(), URLLib3Instrumentor()
    for instrumentor in instrumentors:
        instrumentor.instrument(tracer_provider=provider)
    yield provider.get_tracer("test")
    for instrumentor in instrumentors:
        instrumentor.uninstrument()


@pytest.fixture
def memory():
    return LogWriter.in_memory()


def query(statement):
    with closing(sqlite3.connect(":memory:")) as database:
        database.cursor().execute(statement)


def outline(nodes):
    return [(node["node"], node["kind"], node.get("parentSeq"), node["state"]) for node in nodes]


def test_libraries_show_in_the_tree_and_the_writers_traffic_does_not(tracer, api, cache_server):
    with (
        tracer.start_as_current_span("request") as request,
        LogWriter(cache_server.url, url=api.url) as log,
        log.run("w") as run,
        LogWriter(cache_server.url, url=api.url) as inner,
        run.node("step"),
        redis.Redis.from_url(cache_server.url) as cache,
    ):
        assert log.flush(20)
        assert inner.flush(20)
        query("SELECT 1")
        urllib3.request("GET", f"{api.url}/nowhere?api_key=made-up-key")
        cache.get("absent")
    rows = api.tree(run.id)["rows"]
    assert outline(rows) == [
        ("step", "node", None, "done"),
        ("SELECT", "span", 1, "done"),
        ("GET", "span", 1, "failed"),
        ("GET", "span", 1, "done"),
    ]
    assert (rows[1]["input"]["db.statement"], rows[2]["error"]) == ("SELECT 1", "HTTP 404")
    assert "made-up-key" not in json.dumps(rows)
    with Client(api.url) as client:
        found = client.runs(q=f"{request.get_span_context().trace_id:032x}")["items"]
    assert [each["id"] for each in found] == [run.id]


def test_spans_nodes_and_lines_nest_in_each_other(tracer, memory):
    logger = logging.Logger("app")
    logger.addHandler(memory.handler())
    query("SELECT 0")
    with memory.run("w") as run, tracer.start_as_current_span("outer") as outer:
        outer.set_attribute("set", "late")
        assert memory.runs[0]["nodes"][0]["input"] == {"set": "late"}
        logger.info("in outer")
        with run.node("step"):
            beside = tracer.start_span("not current")
            query("SELECT 1")
            beside.end()
            with run.sub("s", "child"):
                query("SELECT 2")
    stored, child = memory.runs
    assert [node.get("parentSeq") for node in stored["nodes"]] == [None, 1, 2, 2, 2]
    assert stored["nodes"][0]["logs"][0]["message"] == "in outer"
    assert outline(child["nodes"]) == [("SELECT", "span", None, "done")]


def test_a_failed_query_and_its_step_each_have_a_stack_and_the_step_is_named(tracer, memory):
    with suppress(sqlite3.Error), memory.run("w") as run, run.node("step"):
        query("SELECT * FROM absent")
    with suppress(sqlite3.Error), memory.run("w"):
        query("SELECT * FROM absent")
    stored, bare = memory.runs
    step, span = stored["nodes"]
    assert step["error"] == span["error"] == "OperationalError: no such table: absent"
    assert ("in query" in step["stack"], "Traceback" in span["stack"]) == (True, True)
    assert (stored["failedSeq"], bare["failedSeq"]) == (1, 1)


@pytest.mark.parametrize("raises", [True, False])
def test_a_span_that_was_recovered_from_is_no_cause(tracer, memory, raises):
    with suppress(KeyError), memory.run("w") as run:
        with tracer.start_as_current_span("call") as span:
            span.set_status(StatusCode.ERROR, "busy")
        try:
            query("SELECT * FROM absent")
        except sqlite3.Error:
            query("SELECT 1")
        if raises:
            raise KeyError("a")
        run.fail("out of stock")
    [stored] = memory.runs
    assert [node["state"] for node in stored["nodes"]] == ["failed", "failed", "done"]
    assert stored["failedSeq"] == 0


def test_a_cancelled_span_and_one_never_ended_are_not_done(tracer, memory):
    with memory.run("w"):
        with suppress(asyncio.CancelledError), tracer.start_as_current_span("call"):
            raise asyncio.CancelledError
        tracer.start_span("forgotten")
    assert [node["cancelled"] for node in memory.runs[0]["nodes"]] == [True, True]


def test_spans_past_the_bound_are_left_out_and_the_run_says_so(tracer, memory):
    with memory.run("w"):
        for _ in range(9):
            query("SELECT 1")
    [stored] = memory.runs
    assert len(stored["nodes"]) == 5
    assert [line["message"] for line in stored["logs"]] == ["Spans after the first 5 are left out"]


def test_the_writer_makes_no_spans_in_the_programs_traces(tracer, exported, api, cache_server):
    exported.clear()
    with tracer.start_as_current_span("request"), LogWriter(cache_server.url, url=api.url) as log:
        with log.run("w"):
            pass
        assert log.flush(20)
        assert log.counts.committed
    assert [span.name for span in exported.get_finished_spans()] == ["request"]


@pytest.mark.parametrize(
    ("description", "attributes", "error"),
    [
        ("403", {}, "403"),
        (None, {"http.response.status_code": 403}, "HTTP 403"),
        (None, {"error.type": "403"}, "403"),
    ],
)
def test_a_spans_error_is_how_it_ended_and_its_events_are_lines(
    tracer, memory, description, attributes, error
):
    logger = logging.Logger("app")
    logger.addHandler(memory.handler())
    with memory.run("w"), tracer.start_as_current_span("call", attributes=attributes) as span:
        span.record_exception(TimeoutError("too slow"))
        span.add_event("retrying", {"attempt": 2, "api_key": "made-up-key"})
        time.sleep(0.001)
        logger.info("answered")
        span.set_status(StatusCode.ERROR, description)
    [node] = memory.runs[0]["nodes"]
    assert (node["error"], node.get("stack")) == (error, None)
    assert [(x["level"], x["message"].split("\n")[0], x.get("fields")) for x in node["logs"]] == [
        ("WARNING", "TimeoutError: too slow", None),
        ("INFO", "retrying", {"attempt": 2, "api_key": "<redacted>"}),
        ("INFO", "answered", None),
    ]


@pytest.mark.parametrize("description", [None, "too slow", "TimeoutError"])
def test_the_exception_that_failed_a_span_is_its_error_and_no_line(tracer, memory, description):
    with memory.run("w"), tracer.start_as_current_span("call") as span:
        span.set_attribute("http.response.status_code", 200)
        span.record_exception(TimeoutError("too slow"))
        span.set_status(StatusCode.ERROR, description)
    [node] = memory.runs[0]["nodes"]
    assert (node["error"], node.get("logs")) == ("TimeoutError: too slow", None)


def outlive(log, work):
    """Does the work in a task that a run has started, once that run has ended and been sent."""

    async def later():
        assert log.flush(20)
        work()

    async def main():
        with log.run("w") as run, run.node("start"):
            task = asyncio.create_task(later())
        await task
        return run

    return asyncio.run(main())


def test_a_span_that_starts_after_its_run_has_closed_is_kept(tracer, log, logged):
    def work():
        with tracer.start_as_current_span("notify"):
            query("SELECT 1")
        with tracer.start_as_current_span("another request", kind=SpanKind.SERVER):
            query("SELECT 2")

    assert outline(logged.rows(outlive(log, work))) == [
        ("start", "node", None, "done"),
        ("notify", "span", None, "done"),
        ("SELECT", "span", 2, "done"),
    ]


def test_an_ended_run_says_when_late_spans_pass_the_bound(tracer, memory):
    outlive(memory, lambda: [query("SELECT 1") for _ in range(9)])
    [stored] = memory.runs
    assert (stored["status"], len(stored["nodes"])) == ("done", 6)
    assert [line["message"] for line in stored["logs"]] == ["Spans after the first 5 are left out"]
