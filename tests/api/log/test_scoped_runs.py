"""What a token with `workflows` sees of runs, where its work and another team's meet."""

import pytest

from tests.api.test_access import SECURED, signed
from tests.support.callers import InProcess, run_path
from tests.support.entries import T0, node, run, sub

OURS, THEIRS = "shop/order.js", "billing/charge.js"


@pytest.fixture
def api(start):
    api = start(SECURED)
    api.headers = signed()
    return api


def team(api, *patterns):
    caller = InProcess(api.app, api.cache)
    caller.headers = signed(workflows=list(patterns))
    return caller


@pytest.fixture
def shop(api):
    return team(api, "shop/*")


def delegation(state="failed"):
    """Our run calls theirs, which calls another of ours."""
    error = {"error": "card secret"} if state == "failed" else {}
    return [
        run("top", state, workflow=OURS, nodeCount=1),
        sub("top", 1, "middle", state, endedAt=None if state == "running" else T0 + 500),
        run("middle", state, workflow=THEIRS, parentExecutionId="top", nodeCount=2, **error),
        sub("middle", 1, "bottom", node="secret step", endedAt=T0 + 500),
        node("middle", 2, state, **error),
        run("bottom", workflow=OURS, parentExecutionId="middle"),
    ]


@pytest.mark.parametrize(
    ("patterns", "seen"),
    [
        ([], set()),
        (["*"], {"shop/a", "shop/b.js", "shopping", "Shop/a", "x/%_[?]"}),
        (["shop/*"], {"shop/a", "shop/b.js"}),
        (["shop/a", "*.js", "shop/b*"], {"shop/a", "shop/b.js"}),
        (["x/%_[?]", "shop"], {"x/%_[?]"}),
    ],
)
def test_lists_and_counts_hold_only_the_workflows_that_match(api, patterns, seen):
    names = ["shop/a", "shop/b.js", "shopping", "Shop/a", "x/%_[?]"]
    api.store(*(run(f"r{n}", workflow=name) for n, name in enumerate(names)))
    caller = team(api, *patterns)
    page = caller.get("/v1/executions", count="true")
    assert {item["workflow"] for item in page["items"]} == seen
    assert page["totalCount"] == len(seen)
    stats = caller.call("stats")
    assert set(stats["byWorkflow"]) == seen
    assert sum(day["total"] for day in stats["daily"]) == len(seen)
    either = {"OR": [{"status": {"eq": "done"}}, {"status": {"eq": "failed"}}]}
    assert caller.call("listExecutions", filter=either)["totalCount"] == len(seen)


def test_pages_of_several_workflows_come_in_order(api, shop):
    names = ["shop/a", "shop/b", THEIRS]
    api.store(*(run(f"r{n:02}", started=T0 + n // 4, workflow=names[n % 3]) for n in range(30)))
    ids, query = [], {}
    while query.get("cursor", True):
        page = shop.get("/v1/executions", limit=3, **query)
        ids += [item["id"] for item in page["items"]]
        query = {"cursor": page["nextCursor"]}
    assert ids == [f"r{n:02}" for n in reversed(range(30)) if n % 3 < 2]


def test_anothers_run_is_a_marked_leaf_and_no_hole(api, shop):
    api.store(*delegation())
    whole = api.request("GET", run_path("top", "/tree"))
    answer = shop.request(
        "GET", run_path("top", "/tree"), headers={"If-None-Match": whole.headers["ETag"]}
    )
    tree = answer.json
    [row] = tree["rows"]
    assert "childOutOfScope" in [mark["code"] for mark in row["derived"]["marks"]]
    assert (tree["derived"]["verdict"], tree["derived"]["holes"]) == ("complete", [])
    stub = {"id": "middle", "workflow": THEIRS, "status": "failed", "parentExecutionId": "top"}
    stub |= {"startedAt": T0, "endedAt": T0 + 500}
    assert tree["executions"][1] == stub | {"derived": {"outOfScope": True}}
    assert shop.tree("top")["executions"][1:] == [stub]
    assert api.get(run_path("top", "/tree")) == whole.json
    assert "errorGroup" in api.get(run_path("top"))["derived"]
    assert "errorGroup" not in shop.get(run_path("top"))["derived"] | tree["execution"]["derived"]
    assert shop.get(run_path("top", "/why"))["error"] is None
    time = shop.get(run_path("top", "/time"))
    assert time["complete"]
    assert f"500 ms of that is in {THEIRS}, which is outside your scope" in time["summary"]


def test_anothers_run_above_ours_shows_no_step(api, shop):
    api.store(*delegation())
    assert shop.get(run_path("bottom"))["derived"]["ancestors"] == [
        {"id": "top", "workflow": OURS, "status": "failed", "node": "step-1"},
        {"id": "middle", "workflow": THEIRS, "status": "failed", "node": None, "outOfScope": True},
    ]


def test_a_failure_that_anothers_run_handled_is_still_handled(api, shop):
    api.store(
        run("top", workflow=THEIRS),
        sub("top", 1, "child", "failed", endedAt=T0 + 500),
        run("child", "failed", workflow=OURS, parentExecutionId="top"),
    )
    assert shop.get(run_path("child", "/tree"))["execution"]["derived"]["handled"]


def test_work_below_a_leaf_keeps_the_tree_from_being_silent(api, shop, clock):
    api.store(
        *delegation("running")[:2],
        run("middle", "running", workflow=THEIRS),
        sub("middle", 1, "deep", "running"),
    )
    clock.advance(hours=5)
    assert shop.get(run_path("top", "/why"))["outcome"] == "silent"
    api.store(run("deep", "running", workflow=THEIRS))
    tree = shop.get(run_path("top", "/tree"))["derived"]
    assert (tree["verdict"], tree["holes"]) == ("in_flight", [])


def test_a_large_cached_tree_hides_nodes_until_their_record_says_whose_they_are(api, shop):
    api.store(run("top", "running", workflow=OURS), *(node("top", n) for n in range(1, 1100)))

    def seen():
        facts = shop.get(run_path("top", "/tree"), limit=1)["derived"]
        return facts["rows"], facts["holeCounts"]

    assert seen() == (1099, {})
    api.store(sub("top", 1100, "child", "running"), node("child", 1))
    assert seen() == (1100, {"record_lost": 1})
    api.store(run("child", workflow=OURS))
    assert seen() == (1101, {})
    api.store(run("child", started=T0 + 5, workflow=THEIRS))
    assert seen() == (1100, {})


@pytest.mark.parametrize(
    ("workflow", "state", "is_seen"),
    [(OURS, "failed", True), (THEIRS, "failed", False), (THEIRS, "running", False)],
)
def test_a_reused_id_shows_only_our_attempts(api, shop, workflow, state, is_seen):
    api.store(run("r", state, workflow=workflow), *(node("r", n, result="old") for n in (1, 2)))
    api.store(run("r", started=T0 + 9000, workflow=OURS), node("r", 1, started=T0 + 9000))
    tree = shop.get(run_path("r", "/tree"))
    assert (len(tree["rows"]), tree["derived"]["holes"]) == (1 + is_seen, [])
    assert ("earlierAttempts" in shop.get(run_path("r"))["derived"]) == is_seen
    assert (shop.request("GET", run_path("r", "/nodes/2")).status == 200) == is_seen
    assert bool(shop.get("/v1/executions", q="old", **{"in": "nodes"})["items"]) == is_seen
    assert (shop.request("DELETE", run_path("r")).status == 204) == is_seen


def test_a_chain_goes_through_anothers_run_without_its_text(api, shop):
    cause = {"topic": "secret.topic", "executionId": "first"}
    api.store(
        run("first", workflow=OURS),
        run("next", "failed", workflow=THEIRS, cause=cause, error="secret"),
    )
    facts = shop.get(run_path("first"))["derived"]
    step = {"id": "next", "workflow": THEIRS, "status": "failed", "topic": None, "error": None}
    assert facts["chain"]["path"] == [step | {"outOfScope": True}]
    assert "causedRuns" not in facts
    assert shop.ok("DELETE", run_path("first"), dryRun="true")["caused"] == []


def test_a_shared_tree_cannot_be_pinned_unpinned_or_erased(api, shop):
    api.store(*delegation(), run("alone", workflow=OURS))
    api.ok("PUT", run_path("middle", "/pin"), reason="their reason")
    shown = {"items": [{"id": "top", "runs": 3, "pinned": True}]}
    for run_id, status in ("top", 403), ("middle", 404):
        assert shop.request("PUT", run_path(run_id, "/pin")).status == status
        assert shop.request("DELETE", run_path(run_id, "/pin")).status == status
        assert shop.request("DELETE", run_path(run_id), tree="true").status == status
    assert shop.request("DELETE", "/v1/executions", workflow=OURS, tree="true").status == 403
    assert shop.request("POST", "/v1/erasures", shown, tree="true").status == 403
    assert shop.get(run_path("top"))["derived"]["pin"]["reason"] is None
    assert len(api.run_ids()) == 4
    shop.ok("PUT", run_path("alone", "/pin"), reason="ours")
    assert shop.get(run_path("alone"))["derived"]["pin"]["reason"] == "ours"
    shop.ok("DELETE", run_path("alone"), tree="true")


def test_an_erasure_by_words_takes_only_our_names(api, shop):
    for run_id, workflow in ("ours", OURS), ("theirs", THEIRS):
        api.store(run(run_id, workflow=workflow), node(run_id, 1, node="greet alice"))
        api.ok("DELETE", run_path(run_id))
    api.store(run("kept", workflow=THEIRS), node("kept", 1, node="greet alice"))
    api.store(run("own", workflow=OURS), node("own", 1, node="greet alice"))
    names = shop.ok("DELETE", "/v1/executions", q="alice", dryRun="true")["names"]
    assert [name["workflow"] for name in names] == [OURS]
    shown = {"items": [], "names": [{"kind": "step", "workflow": THEIRS, "name": "greet alice"}]}
    assert shop.ok("POST", "/v1/erasures", shown)["names"] == []


def test_an_erased_run_is_unknown_and_a_commit_is_not_scoped(api, shop):
    shop.store(run("theirs", workflow=THEIRS))
    api.ok("DELETE", run_path("theirs"), reason="their reason")
    assert api.request("GET", run_path("theirs")).status == 410
    assert shop.request("GET", run_path("theirs")).status == 404
    api.store(run("grandchild", workflow=THEIRS, parentExecutionId="child"))
    shop.store(sub("theirs", 1, "child"))
    assert api.run_ids() == set()
