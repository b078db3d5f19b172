"""Holes, silence, children in flight and the way to the cause."""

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


def test_every_kind_of_hole_is_listed_and_its_row_is_otherwise_as_stored(api):
    api.store(run("r", nodeCount=8), node("r", 2, "running"), node("r", 3, endedAt=T0 - 50_000))
    api.store(sub("r", 4, "absent", endedAt=T0 + 5000), sub("r", 5, "lost"), node("lost", 1))
    api.store(sub("r", 6, "r"), sub("r", 7, "lost"), run("c", parentExecutionId="r"))
    page = tree(api)
    codes = "gap unclosed clock_skew child_missing record_lost cycle lost_tail child_detached"
    assert page["derived"]["verdict"] == "incomplete"
    assert page["derived"]["holeCounts"] == dict.fromkeys(codes.split(), 1)
    facts = [row.pop("derived") for row in page["rows"]]
    marks = [[mark["code"] for mark in own.pop("marks", ())] for own in facts]
    assert (marks[0], marks[-1]) == (["gap", "unclosed"], ["repeated", "lostTail"])
    assert (facts[0], facts[-1]) == (
        {"gap": 1, "unclosed": True, "shownState": "unclosed"},
        {"repeated": True, "lostTail": 1},
    )
    assert page["rows"] == api.tree("r")["rows"]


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


def test_a_silent_run_names_its_stuck_node_and_not_the_oldest_or_the_latest(api, clock):
    api.store(run("r", "running"), node("r", 1, "running", node="wrapper"))
    api.store(node("r", 2, "running", T0 + 1000, node="stuck"))
    clock.advance(minutes=30)
    api.store(node("r", 3, "running", clock.now))
    assert why(api) == ("running", [("r", 2)], None)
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
