"""Causes, handled failures, cancellations and earlier attempts in the routes and the figures."""

import json

import pytest

from tests.support.callers import run_path
from tests.support.entries import T0, raw_node, run, sub
from tests.support.trees import step

DECLINED = "card declined"


def failed(error=DECLINED, run_id="r", **fields):
    return run(run_id, "failed", error=error, **fields)


def child(run_id, error, parent="r", **fields):
    return failed(error, run_id, parentExecutionId=parent, **{"endedAt": T0 + 5} | fields)


def why(api, run_id="r"):
    answer = api.get(run_path(run_id, "/why"))
    path = [(row["executionId"], row["seq"]) for row in answer["path"]]
    return path, answer["basis"], answer["error"]


def marked(api, mark):
    rows = api.get(run_path("r", "/tree"))["rows"]
    return [(row["executionId"], row["seq"]) for row in rows if row["derived"].get(mark)]


@pytest.mark.parametrize(
    ("fields", "expected", "handled"),
    [
        ({}, ([("r", 2)], "matched", DECLINED), [("r", 1)]),
        ({"failedSeq": 1}, ([("r", 1)], "stated", {"message": "first"}), [("r", 2)]),
        ({"failedSeq": 0}, ([], "stated", DECLINED), [("r", 1), ("r", 2)]),
        ({"failedSeq": 7}, ([("r", 2)], "inferred", DECLINED), [("r", 1)]),
    ],
)
def test_why_names_what_ended_the_run_and_the_rest_is_handled(api, fields, expected, handled):
    api.store(failed(**fields), step(1, "a", 0, 5, {"message": "first"}), child("c", DECLINED))
    api.store(step(2, "pay", 6, 9, state="failed", childExecutionId="c"))
    assert why(api) == expected
    assert marked(api, "handled") == handled
    assert api.get(run_path("r", "/why"))["runError"] == DECLINED


def test_cancelled_work_is_listed_apart_and_is_no_error(api):
    api.store(failed("stop", cancelled=True), step(1, "a", 0, 5, "stop", cancelled=True))
    api.store(failed(run_id="f", cancelled="yes"), run("d", cancelled=True))
    api.store(step(1, "charge", 0, 5, "ValueError: no", "f", stack="Traceback"))

    def ids(*statuses):
        return sorted(item["id"] for item in api.get("/v1/executions", status=statuses)["items"])

    assert (ids("cancelled"), ids("failed"), ids("done", "cancelled")) == (
        ["r"],
        ["f", "r"],
        ["d", "r"],
    )
    assert api.get("/v1/stats")["executions"]["failed"] == 2
    assert api.get(run_path("r"))["derived"]["cancelled"] is True
    assert api.get(run_path("r", "/why"))["outcome"] == "cancelled"
    assert api.get(run_path("f", "/why"))["stack"] == "Traceback"
    page = api.get(run_path("r", "/tree"), failures="true")
    assert (page["rows"], page["derived"]["failedNodes"], page["derived"]["cancelledNodes"]) == (
        [],
        0,
        1,
    )

    def spans(run_id):
        export = api.get(run_path(run_id, "/export"), format="otlp")
        return export["resourceSpans"][0]["scopeSpans"][0]["spans"]

    assert [span["status"] for span in spans("r")] == [{"code": 0}, {"code": 0}]
    [event] = spans("f")[1]["events"]
    assert [a["value"]["stringValue"] for a in event["attributes"]] == [
        "ValueError",
        "no",
        "Traceback",
    ]


def test_figures_leave_out_what_was_cancelled_or_handled(api):
    def figures():
        keys = ("failed", "cancelled", "handled", "failureRate", "failingNodes")
        return {
            w["workflow"]: [w[key] for key in keys] for w in api.get("/v1/stats/workflows")["items"]
        }

    api.store(run("ok"), step(1, "flaky", 0, 5, "x", "ok"), failed(run_id="off", cancelled=True))
    api.store(
        failed(),
        step(1, "flaky", 0, 1, "x"),
        step(2, "pay", 2, 6, state="failed", childExecutionId="c"),
    )
    api.store(step(2, "try", 6, 9, "y", "ok", childExecutionId="k"), step(3, "tidy", 7, 9))
    api.store(child("k", "y", "ok", workflow="b"), step(1, "caught", 6, 8, "y", "k"))
    assert figures() == {"workflows/a.js": [2, 1, 0, 0.5, []], "b": [1, 0, 1, None, []]}

    # Only now can the parent's failure be traced.
    api.store(child("c", DECLINED, workflow="b"), step(1, "charge:7", 3, 4, DECLINED, "c"))
    assert figures() == {
        "workflows/a.js": [2, 1, 0, 0.5, [{"node": "pay", "failures": 1}]],
        "b": [2, 0, 1, 1.0, [{"node": "charge:*", "failures": 1}]],
    }


def test_rows_left_by_an_earlier_attempt_say_so_and_count_for_nothing(api):
    api.store(failed(), step(1, "a", 0, 1), step(2, "b", 2, 3, DECLINED, childExecutionId="c"))
    api.store(child("c", DECLINED), step(1, "inner", 2, 3, DECLINED, "c"))
    api.store(run("r", started=T0 + 1000), step(1, "a", 1000, 1001))

    assert marked(api, "earlierAttempt") == [("r", 2), ("c", 1)]
    assert why(api) == ([], None, None)


def test_a_row_holds_each_name_once_and_the_node_stays_whole(api):
    def strict(content):
        def members(pairs):
            assert len(dict(pairs)) == len(pairs), pairs
            return dict(pairs)

        return json.loads(content, object_pairs_hook=members)

    own = b'"depth":9,"execution\\u0049d":"x","derived":1,"input":{"depth":1.10}'
    api.store(run("r", derived=[]), raw_node("r", 1, own), sub("r", 2, "r"))
    for rest in ("/tree", "/export"):
        content = api.request("GET", run_path("r", rest)).content
        assert [
            strict(content)["rows"][0][name] for name in ("depth", "executionId", "derived")
        ] == [0, "r", {}]
        assert b'{"depth":1.10}' in content
    whole = strict(api.request("POST", "/services/dag/executionTree", {"id": "r"}).content)
    assert (whole["rows"][0]["depth"], whole["rows"][0]["derived"]) == (0, 1)
    assert strict(api.request("GET", "/v1/executions").content)["items"][0]["derived"] == {}
    assert api.request("GET", run_path("r", "/nodes/1")).content.endswith(own + b"}")
