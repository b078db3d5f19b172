"""Nodes that ran inside other nodes."""

import json
import random

import pytest

from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import T0, node, places, raw_node, run, sub


def step(seq, name, parent=None, during=(0, 100), error=None, **fields):
    times = {"started": T0 + during[0], "endedAt": T0 + during[1]}
    state = "failed" if error else "done"
    return node("r", seq, state, node=name, parentSeq=parent, error=error, **times, **fields)


def tree(api, **query):
    return api.get(run_path("r", "/tree"), **query)


def levels(api, **query):
    rows = tree(api, **query)["rows"]
    return [(row["node"], row["derived"].get("level", row["depth"])) for row in rows]


def verdict(api):
    """What why, the rows, the error groups and the counts each say of the run's failure."""
    why = api.get(run_path("r", "/why"))
    [workflow] = api.get("/v1/stats/workflows")["items"]
    return {
        "path": [row["node"] for row in why["path"]],
        "basis": why["basis"],
        "handled": [row["node"] for row in tree(api)["rows"] if "handled" in row["derived"]],
        "groups": [group["node"] for group in api.get("/v1/errors")["items"]],
        "failing": {kind["node"]: kind["failures"] for kind in workflow["failingNodes"]},
    }


INTERLEAVED = (
    run("r"),
    step(1, "a"),
    step(2, "b"),
    step(3, "a1", 1, kind="sub", childExecutionId="c"),
    step(4, "b1", 2, error="boom"),
    step(5, "a2", 1),
    step(6, "a11", 3),
    run("c", endedAt=T0 + 5),
    node("c", 1, node="c1"),
)


def test_rows_keep_their_order_and_depth_and_say_how_far_in_they_are(api):
    api.store(*INTERLEAVED)
    page = tree(api, payloads="false")
    assert [depth for _, _, depth in places(page)] == [0, 0, 0, 1, 0, 0, 0]
    assert [row.get("parentSeq") for row in page["rows"]] == [None, None, 1, None, 2, 1, 3]
    assert [row["derived"].get("rowsInside", 0) for row in page["rows"]] == [4, 1, 1, 0, 0, 0, 0]
    assert levels(api, offset=3) == [("c1", 2), ("b1", 1), ("a2", 1), ("a11", 2)]


@pytest.mark.parametrize(
    ("query", "names"),
    [({"level": 0, "unfold": "r:1"}, "a a1 a2 b"), ({"failures": "true"}, "b b1")],
)
def test_in_nested_order_folds_and_filters_keep_a_row_under_its_node(api, query, names):
    api.store(*INTERLEAVED)
    assert [name for name, _ in levels(api, order="nested", **query)] == names.split()


def test_a_hidden_row_is_anchored_at_the_next_in_nested_order(api):
    api.store(*INTERLEAVED)
    anchor = tree(api, order="nested", fold="r:3", row="r:6", before=0)["anchor"]
    assert (anchor["offset"], [above["seq"] for above in anchor["ancestors"]]) == (2, [1, 3])


def test_any_nesting_is_walked_depth_first_whatever_the_pages(api):
    rng = random.Random(1)
    stored = [seq for seq in range(1, 80) if rng.random() < 0.9]
    parents = {seq: rng.randint(max(seq - 12, 0), seq + 1) for seq in stored}
    api.store(run("r"), *(step(seq, str(seq), parents[seq]) for seq in stored))
    valid = {seq: p if p in parents and p < seq else None for seq, p in parents.items()}

    def expected(parent, level):
        for seq in (seq for seq in stored if valid[seq] == parent):
            yield from [(str(seq), level), *expected(seq, level + 1)]

    walked, query = [], {"order": "nested", "limit": 7}
    while query.get("cursor", True):
        walked += levels(api, **query)
        query["cursor"] = tree(api, **query)["nextCursor"]
    assert walked == list(expected(None, 0))


@pytest.mark.parametrize(
    "written", [b'"1"', b"1.5", b"true", b"[1]", b"-1", b"0", b"2", b"3", b"1e999", b"9" * 5000]
)
def test_a_parent_seq_that_names_no_earlier_node_is_stored_and_ignored(api, written):
    api.store(run("r"), node("r", 1), raw_node("r", 2, b'"parentSeq":' + written))
    last = tree(api, payloads="false")["rows"][-1]
    assert ("parentSeq" in last, last["derived"]) == (False, {})


def test_a_failure_that_passes_out_through_nodes_is_one_failure(api):
    api.store(
        run("r", "failed", error="OrderError: no sale"),
        step(1, "order", None, (0, 90), "OrderError: no sale", stack="CardError: declined"),
        step(2, "coupon", 1, (1, 5), "KeyError: no coupon"),
        step(3, "pay", 1, (10, 80), "CardError: declined"),
        step(4, "charge", 3, (20, 70), "CardError: declined"),
    )
    assert verdict(api) == {
        "path": ["order", "pay", "charge"],
        "basis": "matched",
        "handled": ["coupon"],
        "groups": ["charge"],
        "failing": {"charge": 1},
    }


def test_an_earlier_attempt_is_counted_by_the_same_rule(api):
    api.store(
        run("r", "failed", error="boom", failedSeq=1),
        step(1, "outer", None, (0, 90), "boom"),
        step(2, "inner", 1, (1, 80), "boom"),
    )
    api.store(run("r", "running", T0 + 1000), step(1, "outer", None, (1000, 1010)))
    assert verdict(api).items() >= {"groups": ["inner"], "failing": {"inner": 1}}.items()
    assert levels(api) == [("outer", 0), ("inner", 0)]  # It did not run in the new "outer".


def test_the_innermost_open_node_is_the_stuck_one(api, clock):
    began = clock() - 3_600_000
    api.store(
        run("r", "running", began),
        node("r", 1, "running", began, node="import"),
        node("r", 2, "running", clock(), node="SELECT", parentSeq=1),
    )
    clock.advance(minutes=20)
    assert [row["node"] for row in api.get(run_path("r", "/why"))["path"]] == ["import", "SELECT"]
    assert api.get(run_path("r"))["derived"]["openNode"]["node"] == "SELECT"


@on_both
def test_spans_are_exported_inside_their_enclosing_nodes(api):
    api.store(run("r"), step(1, "a"), step(3, "lost", 2), sub("r", 4, "c", node="a1", parentSeq=1))
    export = json.loads(api.request("GET", run_path("r", "/export"), format="otlp").content)
    spans = export["resourceSpans"][0]["scopeSpans"][0]["spans"]
    names = {span["spanId"]: span["name"] for span in spans}
    parents = {span["name"]: names[span["parentSpanId"]] for span in spans[1:]}
    assert parents == {"a": "workflows/a.js", "lost": "workflows/a.js", "a1": "a"}
