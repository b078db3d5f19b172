"""Problems of runtimes that die, and of the runs that they leave."""

import pytest

from tests.api.test_problems import MINUTE, fired, problems, report
from tests.support.callers import SCRIPT
from tests.support.databases import on_both
from tests.support.entries import run, sub


def listed(api):
    return [runtime["name"] for runtime in api.get("/v1/runtimes")["items"]]


@on_both
def test_the_only_runtime_is_listed_until_one_returns_or_it_is_forgotten(api, clock):
    api.create()
    for name in ("replica 1", "replica 2"):
        report(api, name, scripts=[SCRIPT, "shared.js"])
        clock.advance(0.1)
    for hours in (0.1, 2, 500):
        clock.advance(hours=hours)
        api.ok("DELETE", "/v1/runtimes/another team")
        report(api, "another team", scripts=["other.js", "shared.js"])
        assert problems(api, "kind", "runtime") == [("runtime_unheard", "replica 2")]
    assert listed(api) == ["another team", "replica 2"]

    report(api, "new", scripts=[SCRIPT])
    assert (problems(api), listed(api)) == ([], ["another team", "new"])
    api.ok("DELETE", "/v1/runtimes/replica 2")
    clock.advance(hours=2)
    report(api, "another team", scripts=["other.js"])
    assert problems(api, "runtime") == [("new",)]
    api.ok("DELETE", "/v1/runtimes/new")
    assert "runtime_unheard" not in problems(api)


@on_both
def test_replicas_that_a_deploy_killed_raise_nothing_and_do_not_come_back(api, clock):
    api.create()
    report(api, "old")
    for minutes in (0.5, 2, 70):
        clock.advance(minutes)
        report(api, "new")
        assert problems(api) == []
    assert listed(api) == ["new"]
    api.ok("DELETE", "/v1/runtimes/new")
    assert listed(api) == []


def test_a_late_run_overruns_while_its_heartbeat_lasts_and_is_then_silent(api, clock):
    record = fired("r", api.create(expect={"within": "5m"}), clock.now, "running")
    for _ in range(7):
        api.store(record)
        clock.advance(1)
    assert problems(api) == ["overrunning"]
    clock.advance(3)
    assert problems(api) == ["run_silent"]


def test_a_run_whose_runtime_was_killed_in_time_never_overruns(api, clock):
    record = fired("r", api.create(expect={"within": "10m"}), clock.now, "running")
    seen = []
    for minute in range(20):
        if minute < 3:
            api.store(record)
        clock.advance(1.01)
        seen += problems(api)
    assert seen == ["run_silent"] * 11


def test_a_run_that_hangs_is_one_problem_until_it_ends(api, clock):
    trigger = api.create(expect={"within": "10m"})
    api.store(
        fired("r", trigger, began := clock.now, "running"),
        sub("r", 1, "child", "running", started=began),
        run("child", "running", began, workflow="child.js", parentExecutionId="r"),
    )
    clock.advance(9)
    assert problems(api) == []
    clock.advance(2)
    due = pytest.approx(began + 10 * MINUTE, abs=1000)
    assert problems(api, "kind", "since", "executionId") == [("overrunning", due, "r")]
    clock.advance(hours=3)
    assert problems(api, "kind", "executionId") == [("run_silent", "r")]
    api.store(fired("r", trigger, began), run("child", started=began, parentExecutionId="r"))
    assert problems(api) == []
