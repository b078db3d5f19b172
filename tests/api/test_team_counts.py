"""Counts, errors and problems by owner, and as a scoped token or a monitor sees them."""

import json

import pytest

from tests.support.databases import on_both
from tests.support.entries import node, run, sub
from tests.support.tokens import SECURED, signed_in

SHARED, CHILD = "common/export.js", "common/upload.js"
COUNTS = ("/v1/stats/workflows", "/v1/stats/activity", "/v1/stats/triggers", "/v1/problems")


@pytest.fixture
def api(start):
    return signed_in(start(SECURED, max_runs=100))


@pytest.fixture
def store(api, clock):
    """Stores entries, and waits until they are counted."""

    def store(*entries):
        signed_in(api, "runtime").store(*entries)
        api.get("/v1/errors")

    return store


@pytest.fixture
def ended(clock):
    def ended(run_id, workflow, error=None, trigger=None, **fields):
        fields |= {"error": error} if error else {}
        fields |= (
            {"trigger": {"id": trigger["id"], "revision": trigger["revision"]}} if trigger else {}
        )
        return run(
            run_id, "failed" if error else "done", clock() - 1000, workflow=workflow, **fields
        )

    return ended


@pytest.fixture
def teams(api):
    return [api.create(owner, script=SHARED, owner=owner) for owner in ("billing", "shipping")]


def totals(api, **query):
    items = api.get("/v1/stats/workflows", **query)["items"]
    return {item["workflow"]: (item["total"], item["failed"]) for item in items}


def run_ids(api, **query):
    return sorted(item["id"] for item in api.get("/v1/executions", **query)["items"])


def problems(api, **query):
    return api.get("/v1/problems", **query)["items"]


@on_both
def test_a_run_belongs_to_the_trigger_that_fired_it_and_a_child_to_its_root(
    api, store, ended, teams
):
    billing, shipping = teams
    store(
        ended("b", SHARED, "No card", billing),
        ended("b-child", CHILD, parentExecutionId="b"),
        ended("b-grandchild", CHILD, "No disk", parentExecutionId="b-child"),
        node("b-child", 1),
        ended("s", SHARED, trigger=shipping),
        ended("unnamed", SHARED),
        ended("stray", CHILD),
    )
    assert run_ids(api, owner="Billing") == ["b", "b-child", "b-grandchild", "unnamed"]
    assert run_ids(api, owner="shipping") == ["s", "unnamed"]
    assert api.get("/v1/executions", owner="shipping", count="true")["totalCount"] == 2
    assert totals(api, owner="billing") == {SHARED: (2, 1), CHILD: (2, 1)}
    assert totals(api, owner="shipping") == {SHARED: (2, 0)}
    [hour] = api.get("/v1/stats/activity", owner="billing")["items"]
    assert (hour["done"], hour["failed"]) == (2, 2)
    errors = api.get("/v1/errors", owner="billing", trend="true")["items"]
    assert sorted(group["runs"] for group in errors) == [["b"], ["b-grandchild"]]
    assert api.get("/v1/errors", owner="shipping")["items"] == []
    steps = api.get("/v1/stats/steps", owner="billing", workflow=CHILD)
    assert (len(steps["items"]), steps["otherRuns"]) == (1, 1)
    assert api.get("/v1/stats/steps", owner="shipping", workflow=CHILD)["items"] == []
    [firing] = api.get("/v1/stats/triggers", owner="shipping")["items"]
    assert firing["executionId"] == "s"
    assert {tuple(problem["owners"]) for problem in problems(api)} == {("billing",)}

    api.create("Other", owner="billing"), api.delete(billing)
    assert run_ids(api, owner="billing") == ["b", "b-child", "b-grandchild"]


def test_an_owners_figures_include_pruned_runs_and_follow_the_trigger(api, store, ended, teams):
    for batch in range(5):
        store(*(ended(f"r{batch}-{n}", SHARED, "No card", teams[n % 3 > 0]) for n in range(60)))
    assert len(run_ids(api, limit=1000)) < 300
    assert totals(api, owner="billing") == {SHARED: (100, 100)}
    [group] = (errors := api.get("/v1/errors", owner="billing"))["items"]
    assert (group["count"], group["otherRuns"], errors["partial"]) == (100, 200, False)
    api.update(teams[1], owner="billing")
    assert totals(api, owner="billing") == {SHARED: (300, 300)}


@on_both
def test_a_child_that_comes_before_its_root_is_said_to_be_unknown_until_then(
    api, store, ended, teams
):
    store(ended("child", CHILD, parentExecutionId="root"))
    figures = api.get("/v1/stats/workflows", owner="billing")
    assert (figures["items"], figures["partial"], figures["ownerUnknown"]) == ([], True, 1)
    store(ended("root", SHARED, trigger=teams[0]))
    assert totals(api, owner="billing") == {SHARED: (1, 0), CHILD: (1, 0)}
    assert not api.get("/v1/stats/workflows", owner="billing")["partial"]


def test_an_owner_that_no_trigger_has_is_an_error(api, teams):
    for path in (*COUNTS, "/v1/errors", "/v1/executions"):
        answer = api.request("GET", path, owner="biling")
        assert answer.status == 400
        assert "No trigger has the owner 'biling'" in json.dumps(answer.json)


@pytest.fixture
def crossed(api, store, ended, clock):
    """Billing's parents all fail, because the child that they call, which is marker's, does."""
    billing = api.create("Invoices", script="billing/a.js", owner="billing")
    api.create("Marker", script="marker/b.js", owner="marker", expect={"every": "1m"})
    for n in range(20):
        store(
            ended(f"p{n}", "billing/a.js", "The marker broke", billing),
            sub(f"p{n}", 1, f"c{n}", "failed", started=clock.now - 900, error="The marker broke"),
            ended(f"c{n}", "marker/b.js", "The marker broke", parentExecutionId=f"p{n}"),
        )
    clock.advance(10)
    return signed_in(api, workflows=["billing/*"])


@on_both
def test_other_workflows_do_not_exist_to_a_scoped_token(api, crossed):
    for path in (*COUNTS, "/v1/errors", "/metrics"):
        for query in ({}, {"owner": "billing"}):
            assert b"marker" not in crossed.request("GET", path, **query).content.lower(), path
    assert totals(crossed) == {"billing/a.js": (20, 20)}
    assert crossed.get("/v1/stats/workflows")["covers"]["keptRuns"] == 20
    assert [hour["failed"] for hour in crossed.get("/v1/stats/activity")["items"]] == [20]
    assert crossed.get("/v1/stats/activity", workflow="marker/b.js")["items"] == []
    other = signed_in(api, workflows=["marker/*"])
    assert other.get("/v1/stats/steps", workflow="billing/a.js")["items"] == []
    assert crossed.get("/v1/stats/steps", workflow="billing/a.js")["items"]
    assert "billing/a.js" not in json.dumps(problems(other))
    assert totals(signed_in(api, workflows=[])) == {}


def test_a_problem_that_is_folded_into_anothers_reaches_the_team_that_it_hits(api, crossed):
    [whole] = [problem for problem in problems(api) if problem["kind"] == "failing"]
    assert (whole["workflow"], whole["owners"]) == ("marker/b.js", ["billing"])
    other = signed_in(api, workflows=["marker/*"])
    assert other.request("PUT", f"/v1/problems/{whole['id']}/snooze", **{"for": "1h"}).status == 403
    other.ok("PUT", f"/v1/errors/{whole['errorGroup']}/mute", **{"for": "1h"})
    [own] = problems(crossed)
    assert (own["kind"], own["workflow"]) == ("failing", "billing/a.js")
    crossed.ok("PUT", f"/v1/problems/{own['id']}/snooze", **{"for": "1h"})
    assert problems(crossed) == []


def test_a_scoped_token_cannot_mark_what_is_anothers(api, crossed):
    [group] = api.get("/v1/errors")["items"]
    [overdue] = [problem for problem in problems(api) if problem["kind"] == "overdue"]
    snooze, error = f"/v1/problems/{overdue['id']}/snooze", f"/v1/errors/{group['id']}"
    api.ok("PUT", snooze, **{"for": "1h"})
    stranger = signed_in(api, owners=["shipping"])
    for path in (snooze, f"{error}/mute", f"{error}/resolution"):
        for verb in ("PUT", "DELETE"):
            assert crossed.request(verb, path, **{"for": "1h"}).status == 404
            assert stranger.request(verb, path, **{"for": "1h"}).status == 403
    assert signed_in(api, owners=["marker"]).request("DELETE", snooze).status == 204


def test_a_monitor_reads_counts_and_problems_but_no_text(api, store, ended, teams):
    store(ended("r", SHARED, "Hush, no card", teams[0], params={"card": "hush"}))
    failed = {
        teams[1]["id"]: {"count": 1, "lastAt": api.get("/v1/times", at="0s")["at"], "error": "Hush"}
    }
    report = {"revision": 2, "failedFirings": failed}
    signed_in(api, "runtime").request("PUT", "/v1/runtimes/one", report)
    assert all("Hush" in problem["message"] for problem in problems(api))
    monitor = signed_in(api, "monitor")
    assert {problem["kind"] for problem in problems(monitor)} == {"failed_firings", "new_error"}
    for path in (*COUNTS, "/v1/stats", "/v1/stats/steps", "/metrics"):
        answer = monitor.request("GET", path, workflow=SHARED)
        assert (answer.status, b"hush" in answer.content.lower()) == (200, False), path
    for path in ("/v1/errors", "/v1/executions", "/v1/executions/r/tree", "/v1/triggers"):
        assert monitor.request("GET", path).status == 403
