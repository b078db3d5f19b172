"""What runs and nodes logged."""

import json

import pytest

from tests.support.callers import run_path
from tests.support.entries import T0, node, run


def said(message, at=T0):
    return {"at": at, "level": "INFO", "logger": "shop", "message": message}


def lines_of_why(api):
    why = api.get(run_path("r", "/why"))
    return why["logs"], why["logsFrom"]


def test_why_gives_the_last_lines_of_the_cause_and_counts_the_rest(api):
    last = [said(f"line {n}") for n in range(20)]
    logs = [said("first"), said("left out") | {"omitted": 500}, said("one more"), *last]
    api.store(run("r", "failed", error="boom"), node("r", 1, "failed", error="boom", logs=logs))
    assert lines_of_why(api) == ([{"omitted": 502}, *last], {"executionId": "r", "seq": 1})


def test_a_stuck_node_without_lines_gets_the_nearest_around_it(api):
    api.store(run("r", "running", logs=[said("run")]), node("r", 2, "running", parentSeq=1))
    assert lines_of_why(api) == ([said("run")], {"executionId": "r", "seq": None})
    api.store(node("r", 1, "running", logs=[said("step")]))
    assert lines_of_why(api) == ([said("step")], {"executionId": "r", "seq": 1})


@pytest.mark.parametrize(
    "logs", ["text", {"a": 1}, ["text"], [{}], [said(7)], [said("a", 1e300)], [{"omitted": -1}]]
)
def test_logs_of_another_shape_are_stored_and_ignored(api, logs):
    api.store(run("r", "failed", logs=logs), node("r", 1, "failed", logs=logs))
    assert lines_of_why(api) == ([], None)
    assert api.get(run_path("r", "/nodes/1"))["logs"] == logs
    assert b"events" not in api.request("GET", run_path("r", "/export"), format="otlp").content


def test_lines_are_payload_and_are_searched_with_the_nodes(api):
    api.store(run("r", logs=[said("warming up")]), node("r", 1, logs=[said("card declined")]))
    assert b"logs" not in api.request("GET", run_path("r", "/tree"), payloads="false").content
    for words in ("declined", "warming"):
        found = api.get("/v1/executions", q=words, **{"in": "nodes"})["items"]
        assert [item["id"] for item in found] == ["r"]


def test_lines_are_exported_as_events(api):
    api.store(run("r", logs=[said("hello", T0 + 1), {"omitted": 3}]))
    export = json.loads(api.request("GET", run_path("r", "/export"), format="otlp").content)
    [span] = export["resourceSpans"][0]["scopeSpans"][0]["spans"]
    [event] = span["events"]
    assert (event["name"], event["timeUnixNano"]) == ("hello", f"{T0 + 1}000000")
    assert event["attributes"][0] == {"key": "log.level", "value": {"stringValue": "INFO"}}
    assert span["droppedEventsCount"] == 3


def test_a_lines_fields_are_served_searched_and_exported(api):
    fields = {"order": 4711, "paid": True, "sum": 1.5, "to": "Zoë", "big": 2**70, "tags": ["a"]}
    line = said("charged") | {"fields": fields}
    api.store(run("r", "failed", logs=[line]), run("other", logs=[said("charged")]))
    assert lines_of_why(api)[0] == [line]
    found = api.get("/v1/executions", q="4711 zoe", **{"in": "nodes"})["items"]
    assert [item["id"] for item in found] == ["r"]
    export = api.get(run_path("r", "/export"), format="otlp")
    [event] = export["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["events"]
    assert {each["key"]: each["value"] for each in event["attributes"][2:]} == {
        "log.fields.order": {"intValue": "4711"},
        "log.fields.paid": {"boolValue": True},
        "log.fields.sum": {"doubleValue": 1.5},
        "log.fields.to": {"stringValue": "Zoë"},
        "log.fields.big": {"stringValue": str(2**70)},
        "log.fields.tags": {"stringValue": '["a"]'},
    }


@pytest.mark.parametrize("fields", ["text", [1], 7, None])
def test_fields_of_another_shape_are_ignored_and_cost_no_line(api, fields):
    logs = [said("first") | {"fields": fields}, said("second")]
    api.store(run("r", "failed", logs=logs))
    assert lines_of_why(api)[0] == [said("first"), said("second")]
    assert api.get(run_path("r"))["logs"] == logs
