"""The list of problems: each kind comes with its cause, and goes with it."""

from tests.support.callers import SCRIPT
from tests.support.databases import on_both
from tests.support.entries import T0, run, sub

MINUTE, HOUR = 60_000, 3_600_000


def problems(api, *keys, **query):
    items = api.get("/v1/problems", **query)["items"]
    return [tuple(item.get(key) for key in keys) if keys else item["kind"] for item in items]


def fired(run_id, trigger, started, status="done", **fields):
    reference = {"id": trigger["id"], "revision": trigger["revision"]}
    return run(run_id, status, started, trigger=reference, **fields)


def failure(run_id, at, error="No such customer 12", **fields):
    return run(run_id, "failed", at, error=error, **fields)


def report(api, name="r", **members):
    held = api.get("/v1/triggers")
    api.ok("PUT", f"/v1/runtimes/{name}", {"revision": held["revision"]} | members)


def test_it_is_empty_when_all_is_well(api, clock):
    trigger = api.create(expect={"every": "1h", "within": "5m"})
    api.store(fired("done", trigger, clock.now), fired("going", trigger, clock.now, "running"))
    report(api)
    assert api.get("/v1/problems")["items"] == []


@on_both
def test_an_error_is_new_until_resolved_and_returns_only_with_a_later_failure(api, clock):
    api.store(failure("a", T0), failure("b", T0 + 1, "No such customer 13"))
    [new] = api.get("/v1/problems")["items"]
    assert (new["kind"], new["workflow"], new["executionId"]) == ("new_error", SCRIPT, "b")
    assert "twice with a new error: No such customer" in new["message"]
    group = f"/v1/errors/{new['errorGroup']}"

    api.store(*(run(f"done{n}", started=T0 + 2) for n in range(50)))
    clock.advance(10)
    api.ok("PUT", f"{group}/resolution", reason="Mended in v2")
    api.store(failure("late", T0 + MINUTE))
    assert problems(api) == []
    [resolved] = [item["resolved"] for item in api.get("/v1/errors")["items"]]
    assert (resolved["by"], resolved["reason"]) == ("anonymous", "Mended in v2")

    clock.advance(10)
    api.store(failure("again", at := clock.now))
    assert problems(api, "kind", "since") == [("error_returned", at + 500)]
    clock.advance(1)
    api.ok("PUT", f"{group}/resolution")
    assert problems(api) == []
    api.ok("DELETE", f"{group}/resolution")
    assert problems(api) == ["new_error"]
    clock.advance(hours=25)
    api.store(failure("known", clock.now))
    assert problems(api) == []


def test_a_mute_ends_by_itself(api, clock):
    api.store(failure("a", T0))
    [(group,)] = problems(api, "errorGroup")
    api.ok("PUT", f"/v1/errors/{group}/mute", **{"for": "2h"})
    clock.advance(119)
    assert problems(api) == []
    clock.advance(2)
    assert problems(api) == ["new_error"]
    for path, query, status in [
        (f"{group}/mute", {}, 400),
        (f"{group}/mute", {"for": "soon"}, 400),
        (f"{group}/mute", {"for": "400d"}, 400),
        (f"{'0' * 16}/mute", {"for": "1h"}, 404),
        ("%00/resolution", {}, 404),
    ]:
        assert api.request("PUT", f"/v1/errors/{path}", **query).status == status


def test_a_childs_failure_is_one_problem_and_none_if_it_was_handled(api):
    def tree(name, status):
        error = {"error": f"{name} broke"}
        return [
            run(name, status, workflow="parent.js", **(error if status == "failed" else {})),
            sub(name, 1, f"{name}-child", "failed", **error),
            run(f"{name}-child", "failed", parentExecutionId=name, **error),
        ]

    api.store(*tree("caught", "done"))
    assert problems(api) == []
    api.store(*tree("raised", "failed"))
    assert problems(api) == ["new_error"]


def test_a_runtime_that_is_behind_or_has_lost_something(api, clock):
    report(api, refreshSeconds=600)
    trigger = api.create()
    assert problems(api) == []
    clock.advance(11)
    api.ok("PUT", "/v1/runtimes/r", {"revision": 0, "refreshSeconds": 600})
    assert problems(api, "kind", "runtime") == [("runtime_behind", "r")]

    failed = {trigger["id"]: {"count": 1, "error": "KeyError", "lastAt": clock.now}}
    losses = {"failedFirings": failed, "droppedEntries": 7, "lastDroppedEntryAt": clock.now}
    report(api, **losses)
    assert problems(api) == ["failed_firings", "dropped_entries"]
    clock.advance(20)
    report(api, **losses)
    assert problems(api) == ["failed_firings"]
    api.store(fired("r", trigger, clock.now))
    assert problems(api) == []
    clock.advance(10)
    assert problems(api) == ["runtime_unheard"]


def test_the_list_says_when_it_cannot_know(start, clock):
    api = start(projector=False)
    trigger = api.create(expect={"every": "10m"})
    clock.advance(9)
    api.store(fired("r", trigger, clock.now))
    clock.advance(5)
    assert problems(api) == ["projector_behind"]


def test_the_gauge_counts_them_by_kind_workflow_and_owner(api, clock):
    api.create(owner="billing")
    api.store(failure("a", T0), failure("b", T0, "Another error"))
    assert problems(api, owner="billing") == ["new_error"] * 2
    text = api.request("GET", "/metrics").content.decode()
    labels = f'kind="new_error",owner="billing",severity="critical",workflow="{SCRIPT}"'
    assert f"rp_dag_problems{{{labels}}} 2.0" in text
