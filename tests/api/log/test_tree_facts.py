"""Holes, silence, children in flight and the way to the cause."""

import pytest

from tests.support.callers import run_path
from tests.support.entries import T0, chain, node, places, run, sub


def tree(api, run_id="r", **query):
    return api.get(run_path(run_id, "/tree"), **query)


def why(api, run_id="r"):
    answer = api.get(run_path(run_id, "/why"))
    return (
        answer["outcome"],
        [(row["executionId"], row["seq"]) for row in answer["path"]],
        answer["error"],
    )


@pytest.mark.parametrize(
    ("entries", "code", "facts"),
    [
        ([run("r"), node("r", 1), node("r", 4)], "gap", {"gap": 2}),
        ([run("r", nodeCount=3), node("r", 1)], "lost_tail", {"lostTail": 2}),
        ([run("r"), node("r", 1, "running")], "unclosed", {"unclosed": True}),
        (
            [run("r"), sub("r", 1, "c", endedAt=T0 + 5000)],
            "child_missing",
            {"childMissing": True, "rowsBelow": 0},
        ),
        ([run("r"), sub("r", 1, "c"), node("c", 1)], "record_lost", {}),
        ([run("r"), sub("r", 1, "r")], "cycle", {"cycle": True}),
        ([run("r"), sub("r", 1, "c"), run("c"), sub("c", 1, "r")], "cycle", {"cycle": True}),
        ([run("r"), node("r", 1, endedAt=T0 - 50_000)], "clock_skew", {"clockSkew": True}),
        ([run("r"), node("r", 1), run("c", parentExecutionId="r")], "child_detached", {}),
    ],
)
def test_a_hole_is_marked_and_makes_the_tree_incomplete(api, entries, code, facts):
    api.store(*entries)
    page = tree(api)
    assert (page["derived"]["verdict"], page["derived"]["holeCounts"]) == ("incomplete", {code: 1})
    assert page["rows"][-1].pop("derived") == facts
    assert page["rows"][-1] == api.tree("r")["rows"][-1]


def test_a_child_named_twice_is_no_hole(api):
    api.store(run("r", nodeCount=2), sub("r", 1, "c"), sub("r", 2, "c"), run("c"), node("c", 1))
    page = tree(api)
    assert (page["derived"]["verdict"], page["rows"][-1]["derived"]) == (
        "complete",
        {"repeated": True},
    )


def test_a_dead_workers_run_goes_silent_until_its_close_arrives(api, clock):
    api.store(run("r", "running"), node("r", 1), node("r", 2, "running"))
    heard, before = clock.now, api.request("GET", run_path("r", "/tree"))
    assert before.json["derived"]["verdict"] == "in_flight"
    assert api.get("/v1/executions", status="silent")["items"] == []

    clock.advance(minutes=16)
    after = api.request(
        "GET", run_path("r", "/tree"), headers={"If-None-Match": before.headers["ETag"]}
    )
    assert (after.json["derived"]["verdict"], after.json["rows"][1]["derived"]["silent"]) == (
        "incomplete",
        True,
    )
    [listed] = api.get("/v1/executions", status="silent")["items"]
    assert (listed["status"], listed["derived"]["openNode"]) == (
        "running",
        {"seq": 2, "node": "step-2"},
    )
    assert abs(listed["derived"]["lastHeardAt"] - heard) < 10
    assert why(api) == ("silent", [("r", 2)], None)

    api.store(node("r", 2), run("r"))
    assert tree(api)["derived"]["verdict"] == "complete"


def test_why_names_the_stuck_node_while_others_come_and_go(api, clock):
    api.store(run("r", "running"), node("r", 1, "running", node="wrapper"))
    api.store(node("r", 2, "running", T0 + 1000, node="stuck"))
    for seq in (3, 4, 5):
        clock.advance(minutes=10)
        api.store(node("r", seq, "running", started := clock.now))
        assert why(api) == ("running", [("r", 2)], None)
        api.store(node("r", seq, started=started))
    api.store(node("r", 6, "running", clock.now))
    clock.advance(minutes=16)
    assert why(api) == ("silent", [("r", 2)], None)
    assert api.get(run_path("r"))["derived"]["openNode"] == {"seq": 2, "node": "stuck"}


def test_news_of_a_descendant_keeps_its_ancestors_alive_but_not_its_siblings(api, clock):
    api.store(run("r", "running"), sub("r", 1, "a", "running"), sub("r", 2, "b", "running"))
    api.store(run("a", "running"), run("b", "running"), run("aa", "running", parentExecutionId="a"))
    clock.advance(minutes=16)
    api.store(node("aa", 1))
    assert [
        item["id"] for item in api.get("/v1/executions", status="silent", limit=1)["items"]
    ] == ["b"]
    assert tree(api)["derived"]["holeCounts"]["silent"] == 1


def test_a_child_in_flight_hangs_under_the_node_that_waits_for_it(api):
    def child(run_id, started):
        return run(run_id, "running", started, parentExecutionId="r", parentNode="each")

    api.store(
        run("r", "running"),
        sub("r", 1, "c1", node="each"),
        run("c1", parentExecutionId="r", parentNode="each"),
    )
    api.store(*(node("r", seq, "running", T0 + seq, node="each", kind="sub") for seq in (2, 3)))
    api.store(
        child("c3", T0 + 6),
        node("c3", 1, "running", T0 + 9),
        child("c2", T0 + 5),
        node("c2", 1, "running", T0 + 8),
    )

    expected = [("r", 1, 0), ("r", 2, 0), ("c2", 1, 1), ("r", 3, 0), ("c3", 1, 1)]
    assert places(api.tree("r")) == places(tree(api)) == expected
    assert "childExecutionId" not in api.tree("r")["rows"][1]
    assert tree(api)["rows"][1]["derived"]["childExecutionId"] == "c2"
    assert why(api) == ("running", [("r", 3), ("c3", 1)], None)


def test_why_leads_past_a_handled_failure_to_the_one_that_ended_the_run(api):
    api.store(run("r", "failed", error="outer"), sub("r", 1, "handled"), sub("r", 2, "c", "failed"))
    api.store(
        run("handled"),
        sub("handled", 1, "deep"),
        run("deep", "failed"),
        node("deep", 1, "failed", error="old"),
    )
    api.store(run("c", "failed"), node("c", 1), node("c", 2, "failed", error={"code": "x" * 5000}))

    assert why(api) == ("failed", [("r", 2), ("c", 2)], {"code": "x" * 5000})
    assert [bool(row["derived"].get("failedBelow")) for row in tree(api)["rows"]] == [
        1,
        1,
        0,
        1,
        0,
        0,
    ]
    assert places(tree(api, failures="true"))[3:] == [("r", 2, 0), ("c", 2, 1)]
    ancestors = api.get(run_path("deep"))["derived"]["ancestors"]
    assert [(step["id"], step["node"]) for step in ancestors] == [
        ("r", "step-1"),
        ("handled", "step-1"),
    ]


def test_a_chain_5000_deep_is_read_from_either_end(api):
    api.store(*chain(5000), node("c4999", 1, "failed", error="deep"))
    assert len(why(api, "c0")[1]) == 5000
    assert len(api.get(run_path("c4999"))["derived"]["ancestors"]) == 4999
    assert places(tree(api, "c0", offset=4999)) == [("c4999", 1, 4999)]
