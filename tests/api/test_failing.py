"""A workflow that is failing, and the errors that are new or have come back."""

from itertools import count

import pytest

from tests.support.callers import SCRIPT
from tests.support.databases import on_both
from tests.support.entries import run, sub

HOUR = 3_600_000
ERROR = "No such customer 12"


def listed(api):
    return api.get("/v1/problems")["items"]


def kinds(api):
    return [item["kind"] for item in listed(api)]


@pytest.fixture
def runs(api, clock):
    """Stores runs that have just ended: a dot succeeds, x fails, and y fails in another way."""
    ids = (f"r{n}" for n in count())

    def store(results, skew=0, **fields):
        clock.advance(1)
        entries = []
        for number, sign in enumerate(results):
            own = {} if sign == "." else {"error": ERROR if sign == "x" else "Out of paper"}
            started = clock.now + skew - 1000 - len(results) + number
            entries.append(run(next(ids), "failed" if own else "done", started, **own, **fields))
        api.store(*entries)
        api.get("/v1/errors")  # The read waits for the projector.

    return store


def mark(api, action, **query):
    group = api.get("/v1/errors")["items"][0]["id"]
    api.ok("PUT", f"/v1/errors/{group}/{action}", **query)


@on_both
def test_an_old_error_that_now_ends_every_run_is_listed_until_the_workflow_recovers(
    api, clock, runs
):
    trigger = api.create("Orders", owner="shop")
    runs("." * 199 + "x" + "." * 200, labels={"release": "v1"})
    clock.advance(hours=72)
    runs("." * 100, labels={"release": "v1"})
    assert kinds(api) == []

    api.update(trigger, params={"region": "eu"})
    runs("x" * 300, labels={"release": "v2"})
    [problem] = listed(api)
    assert (problem["kind"], problem["owners"]) == ("failing", ["shop"])
    assert problem["message"].split(". ") == [
        f"The last 300 runs of {SCRIPT} failed, against a usual 0.20%",
        "The release 'v2' was new at that time",
        "'anonymous' edited the trigger 'Orders' 1m00s before the failures began",
        "The main error is: No such customer <*>",
    ]
    clock.advance(hours=48)
    runs("..x")
    assert kinds(api) == ["failing"]
    runs("." * 50)
    clock.advance(6)
    assert kinds(api) == []


@pytest.mark.parametrize("skew", [0, -HOUR, HOUR])
def test_an_outage_replaces_its_new_error_and_leaves_nothing_behind(api, clock, runs, skew):
    def of_errors():
        return [kind for kind in kinds(api) if kind != "clock_wrong"]

    runs("." * 100 + "x", skew)
    assert of_errors() == ["new_error"]
    runs("xy" * 10, skew)
    assert of_errors() == ["failing"]
    runs("." * 250, skew)
    assert of_errors() == []


def test_three_failures_in_a_row_are_no_outage_at_a_usual_one_in_seven(api, clock, runs):
    runs("......x" * 50 + ".")
    clock.advance(hours=25)
    runs("xxx")
    assert kinds(api) == []


@pytest.mark.parametrize("expect", [{"schedule": "0 2 * * *"}, {"every": "25h"}])
def test_a_nightly_job_is_failing_from_the_first_night_until_a_run_succeeds(
    api, clock, runs, expect
):
    clock.advance((26 * HOUR - clock.now % (24 * HOUR)) / 60_000)
    api.create(expect=expect)
    for _ in range(4):
        runs("x")
        clock.advance(hours=23)
        assert kinds(api) == ["failing"]
        clock.advance(59)
    runs(".")
    assert kinds(api) == []


@pytest.mark.parametrize(("pause", "meanwhile"), [(3, []), (60, ["failing"])])
def test_a_prompt_retry_is_awaited_however_long_it_runs(api, clock, runs, pause, meanwhile):
    for _ in range(3):
        runs(".")
        clock.advance(hours=24)
    api.store(run("night", "failed", clock.now, error=ERROR))
    clock.advance(pause)
    api.store(run("night", "running", started := clock.now))
    clock.advance(10)
    assert kinds(api) == meanwhile
    api.store(run("night", "failed", started, endedAt=clock.now, error=ERROR))
    clock.advance(5)
    assert kinds(api) == ["failing"]


def test_a_child_that_is_often_retried_is_listed_as_soon_as_it_fails_its_parent(api, clock, runs):
    at, error = clock.now - 1000, {"error": ERROR}
    for number in range(60):
        api.store(run(f"t{number}", "failed", at, **error), run(f"p{number}", workflow="parent.js"))
        api.store(run(f"t{number}", "done", at + 600))
    runs("." * 100)
    clock.advance(hours=25)
    for run_id in "abcde":
        api.store(
            run(run_id, "failed", clock.now, workflow="parent.js", **error),
            sub(run_id, 1, f"{run_id}-child", "failed", started=clock.now, **error),
            run(f"{run_id}-child", "failed", clock.now, parentExecutionId=run_id, **error),
        )
    assert [item["workflow"] for item in listed(api) if item["kind"] == "failing"] == [SCRIPT]


def test_a_run_with_no_heartbeat_may_be_silent_for_as_long_as_it_is_expected_to_last(api, clock):
    api.create(expect={"within": "1h"})
    api.store(run("long", "running", clock.now))
    clock.advance(50)
    assert kinds(api) == []
    clock.advance(11)
    assert kinds(api) == ["run_silent"]


def test_a_failure_that_was_handled_before_now_ends_every_root(api, clock):
    def trees(name, number, status):
        clock.advance(1)
        at, error = clock.now - 1000, {"error": ERROR}
        own = error if status == "failed" else {}
        for run_id in (f"{name}{n}" for n in range(number)):
            api.store(
                run(run_id, status, at, workflow="parent.js", **own),
                sub(run_id, 1, f"{run_id}-child", "failed", started=at, **error),
                run(f"{run_id}-child", "failed", at, parentExecutionId=run_id, **error),
            )

    api.create(script="parent.js", owner="shop")
    trees("caught", 10, "done")
    assert kinds(api) == []
    clock.advance(hours=48)
    trees("raised", 50, "failed")
    [problem] = listed(api)
    assert (problem["kind"], problem["workflow"], problem["owners"]) == (
        "failing",
        SCRIPT,
        ["shop"],
    )
    assert "It also fails parent.js" in problem["message"]


@pytest.mark.parametrize(("results", "kind"), [("x" * 30, "failing"), (".x....", "error_returned")])
def test_an_error_that_outlasts_its_mute_is_listed_again(api, clock, runs, results, kind):
    runs("." * 50 + results)
    mark(api, "mute", **{"for": "2d"})
    clock.advance(hours=47)
    runs(results)
    assert kinds(api) == []
    clock.advance(hours=2)
    runs(results)
    assert kinds(api) == [kind]


def test_resolving_clears_an_outage_until_it_goes_on(api, runs):
    runs("." * 100 + "x" * 20)
    mark(api, "resolution")
    assert kinds(api) == []
    runs("x" * 20)
    assert [item["message"][:17] for item in listed(api)] == ["The last 20 runs "]


@on_both
def test_a_resolved_error_does_not_return_by_a_failure_that_is_handled(api, clock, runs):
    runs("." * 50 + "x.")
    mark(api, "resolution")
    clock.advance(10)
    at = clock.now - 1000
    api.store(run("child", "failed", at, parentExecutionId="parent", error=ERROR))
    api.get("/v1/errors")
    api.store(run("parent", "done", at), sub("parent", 1, "child", "failed", started=at))
    clock.advance(10)
    assert kinds(api) == []
    assert api.get("/v1/errors")["items"][0]["resolved"]["returnedAt"] is None


@on_both
@pytest.mark.parametrize(("release", "minutes"), [("v2", 0), ("v1", 60)])
def test_an_old_release_may_go_on_failing_for_an_hour_while_its_fix_rolls_out(
    api, clock, runs, release, minutes
):
    runs("." * 100 + "x.", labels={"release": "v1"})
    mark(api, "resolution")
    runs("." * 20, labels={"release": "v2"})
    runs("x" + "." * 20, labels={"release": "v1"})
    assert kinds(api) == []
    clock.advance(minutes)
    runs("x.", labels={"release": release})
    assert kinds(api) == ["error_returned"]


def test_with_no_newer_release_a_resolved_error_returns_at_once(api, runs):
    runs("." * 100 + "x.", labels={"release": "v1"})
    mark(api, "resolution")
    runs("x.", labels={"release": "v1"})
    assert kinds(api) == ["error_returned"]


@on_both
@pytest.mark.parametrize(("failures", "kind"), [(1, "new_error"), (10, "failing")])
def test_a_problem_goes_when_its_runs_are_erased(api, runs, failures, kind):
    runs("." * 20 + "x" * failures)
    assert kinds(api) == [kind]
    for number in range(20, 20 + failures):
        api.ok("DELETE", f"/v1/executions/r{number}")
    assert kinds(api) == []


def test_pruning_hides_no_outage(start, clock):
    api = start(max_runs=5)
    api.store(*(run(f"f{n}", "failed", clock.now - 1000, error=ERROR) for n in range(50)))
    for part in range(3):
        api.store(*(run(f"o{part}-{n}", started=clock.now, workflow="o.js") for n in range(100)))
    assert [item["message"][:17] for item in listed(api)] == ["The last 50 runs "]


def test_a_resolved_error_returns_at_once_although_its_runtime_is_an_hour_behind(api, clock, runs):
    for _ in range(7):
        runs("." * 10, -HOUR)
    runs("x.", -HOUR)
    mark(api, "resolution")
    runs("x.", -HOUR)
    assert kinds(api) == ["error_returned", "clock_wrong"]


def test_a_new_error_counts_only_the_failures_that_stand(api, clock):
    api.store(*(run(f"r{n}", started=clock.now - 9000) for n in range(20)))
    api.store(run("retried", "failed", clock.now - 8000, error=ERROR))
    api.store(run("retried", started=clock.now - 7000))
    api.store(run("given up", "failed", clock.now - 6000, error=ERROR))
    clock.advance(5)
    [problem] = listed(api)
    assert "has failed once with a new error" in problem["message"]


def test_an_edit_is_named_although_an_unrelated_failure_came_just_before_it(api, runs):
    trigger = api.create("Orders")
    runs("." * 200 + "y")
    api.update(trigger, "", name="Edited")
    runs("x" * 20)
    [problem] = listed(api)
    assert "edited the trigger 'Edited' 1m00s before" in problem["message"]
