"""Triggers that start no run: `overdue` and `trigger_unserved`, and when the next run is due."""

from datetime import datetime

import pytest

from domain.times import to_ms
from projections.counts import model
from projections.projector import last_runs
from tests.support.databases import on_both
from tests.support.entries import node, run
from tests.support.servers import wait_for

MINUTE, HOUR = 60_000, 3_600_000
WEEKDAYS = {"schedule": "0 2 * * 1-5", "timezone": "Europe/Berlin", "grace": "10m"}


def problems(api, *keys, **query):
    items = api.get("/v1/problems", **query)["items"]
    items = [item for item in items if item["kind"] in ("overdue", "trigger_unserved")]
    return [tuple(item.get(key) for key in keys) if keys else item["kind"] for item in items]


def fired(run_id, trigger, started, status="done", **fields):
    reference = {"id": trigger["id"], "revision": trigger["revision"]}
    return run(run_id, status, started, trigger=reference, **fields)


def report(api, name="r", **members):
    held = api.get("/v1/triggers")
    api.ok("PUT", f"/v1/runtimes/{name}", {"revision": held["revision"]} | members)


def berlin(day, time):
    """A time in the winter week that starts on Monday 4 January 2027."""
    return to_ms(datetime.fromisoformat(f"2027-01-{day:02}T{time}+01:00"))


def next_due(api):
    return [item["nextDueAt"] for item in api.get("/v1/stats/triggers")["due"]]


def test_a_trigger_is_overdue_whatever_was_pruned(start, clock):
    api = start(max_runs=5)
    nightly = api.create("Nightly", expect={"every": "1d"}, owner="billing")
    api.store(fired("first", nightly, began := clock.now))
    api.store(*(run(f"r{n}", started=began + 1 + n, workflow="other.js") for n in range(30)))
    api.ok("DELETE", "/v1/executions/first")
    clock.advance(hours=23)
    assert problems(api) == []
    clock.advance(hours=2)
    api.update(nightly, name="Renamed")
    assert problems(api, "kind", "owners", "triggerId") == [("overdue", ["billing"], nightly["id"])]
    assert problems(api, "since")[0][0] == pytest.approx(began + 24 * HOUR, abs=1000)
    api.create("Index", script="index.js", owner="search")
    assert (problems(api, owner="Billing"), problems(api, owner="search")) == (["overdue"], [])
    api.store(fired("second", nightly, clock.now))
    assert problems(api) == []


def test_a_trigger_that_is_new_just_enabled_or_disabled_is_not_overdue(api, clock):
    clock.advance(hours=100)
    trigger = api.create(expect={"every": "1h"})
    assert problems(api) == []
    api.update(trigger, enabled=False)
    clock.advance(hours=5)
    assert problems(api) == []
    api.update(trigger, enabled=True)
    clock.advance(59)
    assert problems(api) == []
    clock.advance(3)
    assert "has not run" in problems(api, "message")[0][0]


@pytest.mark.parametrize(("every", "minutes", "grace"), [("1d", 1440, 1), ("2m", 2, 0.2)])
def test_a_schedule_that_is_a_moment_late_is_not_overdue(api, clock, every, minutes, grace):
    api.store(fired("r", api.create(expect={"every": every}), clock.now))
    clock.advance(minutes + grace / 2)
    assert problems(api) == []
    clock.advance(grace)
    assert problems(api) == ["overdue"]


def test_a_run_counts_for_its_own_trigger_or_else_for_those_with_its_script(api, clock):
    first, second = (api.create(name, expect={"every": "1h"}) for name in "ab")
    clock.advance(hours=2)
    api.store(fired("named", first, clock.now))
    assert problems(api, "triggerId") == [(second["id"],)]
    api.store(run("unnamed", started=clock.now))
    assert problems(api) == []


def test_a_trigger_is_unserved_only_where_runtimes_report(api, clock):
    trigger = api.create(expect={"every": "1h"})
    assert problems(api) == []
    report(api, scripts=["other.js"])
    assert problems(api, "kind", "triggerId") == [("trigger_unserved", trigger["id"])]
    clock.advance(hours=2)
    report(api, scripts=["other.js"])
    [(kind, message)] = problems(api, "kind", "message")
    assert (kind, "No runtime that reports can run" in message) == ("overdue", True)
    api.store(run("by the original", started=clock.now))
    assert problems(api) == []


@on_both
def test_a_weekday_job_that_skips_tuesday_is_overdue_then_and_not_at_the_weekend(api, clock):
    clock.now = berlin(3, "12:00")
    trigger = api.create("Invoices", expect=WEEKDAYS)
    etag = api.request("GET", "/v1/triggers").headers["ETag"]
    assert next_due(api) == [berlin(4, "02:00")]
    listed = {}
    for day in range(4, 11):
        clock.now = berlin(day, "02:09")
        assert problems(api) == ["overdue"] * (day == 6)
        if day in (4, 6, 7, 8):
            api.store(fired(f"r{day}", trigger, clock.now))
        clock.now = berlin(day, "02:11")
        listed[day] = problems(api, "since", "message")
    said = "'Invoices' was due on Tue 2027-01-05 at 02:00 (Europe/Berlin), and last ran 24h01m ago"
    assert {day: own for day, own in listed.items() if own} == {5: [(berlin(5, "02:00"), said)]}
    assert next_due(api) == [berlin(11, "02:00")]
    assert api.request("GET", "/v1/triggers").headers["ETag"] == etag
    api.update(trigger, enabled=False)
    assert next_due(api) == []


def test_a_new_schedule_expects_nothing_from_before_it_and_a_new_grace_hides_nothing(api, clock):
    clock.now = berlin(4, "03:00")
    trigger = api.create(expect=WEEKDAYS)
    clock.now = berlin(5, "03:00")
    api.update(trigger, expect=WEEKDAYS | {"grace": "20m"})
    assert problems(api) == ["overdue"]
    api.update(trigger, expect=WEEKDAYS | {"schedule": "30 2 * * *"})
    assert (problems(api), next_due(api)) == ([], [berlin(6, "02:30")])


def test_a_grace_works_with_a_period(api, clock):
    api.store(fired("r", api.create(expect={"every": "1h", "grace": "30m"}), clock.now))
    clock.advance(89)
    assert problems(api) == []
    clock.advance(2)
    assert problems(api) == ["overdue"]


@on_both
def test_a_workflow_that_is_not_counted_apart_is_overdue_like_any_other(api, clock, monkeypatch):
    monkeypatch.setattr(model, "MAX_WORKFLOWS", 1)
    api.store(run("first", workflow="other.js"))
    api.create(expect={"every": "1h"})
    clock.advance(62)
    assert problems(api) == ["overdue"]
    api.store(run("unnamed", started=clock.now))
    assert problems(api) == []


@on_both
def test_a_flood_of_workflows_displaces_no_triggers_last_run(start, clock, sql, monkeypatch):
    monkeypatch.setattr(model, "MAX_WORKFLOWS", 1)
    monkeypatch.setattr(last_runs, "_MOST_OF_A_KIND", 2)
    api = start()
    trigger = api.create()
    api.store(fired("r", trigger, clock.now))
    for name in "vwxyz":
        problems(api)
        api.store(run(name, started=clock.now, workflow=name))
    problems(api)
    clock.advance(hours=2)
    kept = [(f"!{trigger['id']}",), ("=y",), ("=z",)]
    wait_for(lambda: sql("SELECT key FROM last_runs ORDER BY key") == kept)


@pytest.mark.parametrize(
    "its_time",
    [
        lambda now: now - 10 * MINUTE,
        lambda now: now - HOUR,
        lambda now: now + 4 * MINUTE,
        lambda now: now + HOUR,
        lambda now: now // 1000,
    ],
    ids=["10m behind", "1h behind", "4m ahead", "1h ahead", "in seconds"],
)
def test_a_clock_that_goes_wrong_neither_raises_nor_hides_a_missed_run(api, clock, its_time):
    trigger = api.create(expect={"every": "5m"})
    api.store(fired("right", trigger, clock.now))
    for number in range(3):
        clock.advance(5)
        assert problems(api) == []
        api.store(fired(f"r{number}", trigger, its_time(clock.now)))
    clock.advance(6)
    assert problems(api) == ["overdue"]


@pytest.mark.parametrize("is_pruned", [False, True])
def test_late_entries_and_replays_are_not_new_runs(start, clock, is_pruned):
    api = start(max_runs=5)
    trigger = api.create(expect={"every": "1h"})
    began = clock.now
    api.store(old := fired("old", trigger, began), fired("last", trigger, began + 1, "running"))
    if is_pruned:
        problems(api)
        clock.advance(30)
        api.store(*(fired(f"r{n}", {"id": "x", "revision": 1}, clock.now) for n in range(120)))
        wait_for(lambda: api.request("GET", "/v1/executions/old").status == 404)
    clock.advance(62)
    never_seen = fired("older", trigger, began - 3 * HOUR)
    for entry in (node("old", 1), old, fired("last", trigger, began + 1), never_seen):
        api.store(entry)
        assert problems(api) == ["overdue"], entry


def test_the_runtimes_have_time_to_catch_up_after_an_outage(start, clock):
    api = start()
    dead, kept_up, stopped = (api.create(name, expect={"every": "1m"}) for name in "abc")
    clock.advance(10)
    api.store(fired("b1", kept_up, clock.now), fired("c1", stopped, clock.now))
    clock.advance(2)
    api = start(projector=False)
    assert problems(api, "triggerId") == [(dead["id"],)]
    clock.advance(1.5)
    api.store(fired("b2", kept_up, clock.now - 2 * MINUTE), fired("b3", kept_up, clock.now))
    clock.advance(0.6)
    assert set(problems(api, "triggerId")) == {(dead["id"],), (stopped["id"],)}


def test_a_run_shows_that_a_runtime_which_never_reports_serves_its_trigger(api, clock):
    trigger = api.create()
    report(api, scripts=["other.js"])
    assert problems(api) == ["trigger_unserved"]
    api.store(fired("r", trigger, clock.now))
    assert problems(api) == []
    clock.advance(hours=25)
    report(api, scripts=["other.js"])
    assert problems(api) == ["trigger_unserved"]
    api.store(fired("again", trigger, clock.now))
    api.update(trigger, script="new.js")
    assert problems(api) == ["trigger_unserved"]


def test_fridays_run_shows_all_weekend_that_a_weekday_job_is_served(api, clock):
    clock.now = berlin(8, "02:00")
    api.store(fired("r", api.create(expect=WEEKDAYS), clock.now))
    clock.now = berlin(10, "12:00")
    report(api, scripts=["other.js"])
    assert problems(api) == []
