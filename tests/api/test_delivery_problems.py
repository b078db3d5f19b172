"""Events that may have been missed, that were given up, or that pile up in a stream."""

import pytest

from infra.db import runtime_store
from tests.api.test_problems import MINUTE, fired, problems, report
from tests.support.callers import SCRIPT
from tests.support.databases import on_both


@pytest.fixture
def listen(api, clock):
    """Reports a runtime whose clock is a minute fast. It keeps its connection unless given one."""
    connections = {}

    def listen(name="r", since=None, **members):
        connections[name] = since or connections.get(name, clock.now)
        times = {"listeningSince": connections[name], "sentAt": clock.now}
        times = {member: int(at) + MINUTE for member, at in times.items()}
        report(api, name, **{"bus": "up"} | times | members)

    return listen


def leave(api, name="r"):
    api.ok("DELETE", f"/v1/runtimes/{name}")


def missed(since, until):
    near = [at and pytest.approx(at, abs=2000) for at in (since, until)]
    return [("missed_events", *near)]


def timed(api):
    return problems(api, "kind", "since", "until")


def message(api):
    [(text,)] = problems(api, "message")
    return text


@on_both
def test_a_restart_is_one_problem_for_all_its_triggers_with_its_start_and_end(api, clock, listen):
    api.create("a", owner="billing"), api.create("b"), api.create("off", enabled=False)
    listen()
    clock.advance(0.5)
    leave(api)
    left = clock.now
    clock.advance(5)
    assert timed(api) == missed(left, None)
    ids = problems(api, "id")
    listen("next")
    assert timed(api) == missed(left, clock.now)
    assert problems(api, "id", owner="billing") == ids
    assert message(api).startswith("No runtime listened for 'a' and 'b' from 20")
    for hours, count in ((23, 1), (2, 0)):
        clock.advance(hours=hours)
        listen("next")
        assert len(problems(api)) == count


@pytest.mark.parametrize("successor", ["r", "another"])
def test_a_kill_is_one_problem_while_it_lasts_and_after(api, clock, listen, successor):
    api.create()
    listen()
    killed = clock.now
    clock.advance(5)
    assert problems(api) == ["runtime_unheard"]
    assert "may have been missed" in message(api)
    listen(successor, since=clock.now)
    assert timed(api) == missed(killed, clock.now)


def test_a_runtime_that_is_forgotten_did_not_listen_until_then(api, clock, listen):
    api.create()
    listen()
    killed = clock.now
    clock.advance(5)
    leave(api)
    assert timed(api) == missed(killed, None)


def test_a_lost_bus_is_one_problem_and_a_short_gap_soon_goes(api, clock, listen):
    api.create()
    listen("a"), listen("b")
    clock.advance(0.4)
    lost = int(clock.now)
    loss = {"disconnections": 1, "lastDisconnectedAt": lost + MINUTE + 500}
    clock.advance(0.5)
    for name in "ab":
        listen(name, since=clock.now, listenedUntil=lost + MINUTE, **loss)
    assert timed(api) == missed(lost, clock.now)
    clock.advance(16)
    listen("a", **loss)
    assert problems(api) == []


def test_a_replica_that_alone_loses_the_bus_leaves_no_gap(api, clock, listen):
    api.create()
    listen("b"), listen("a")
    clock.advance(0.5)
    listen("a", since=clock.now, disconnections=1, lastDisconnectedAt=int(clock.now) + MINUTE)
    assert problems(api) == ["dropped_events"]


def test_a_denied_topic_is_a_gap_for_its_trigger_alone(api, clock, listen):
    api.create("open", "a")
    secret = api.create("secret", "b")["id"]
    clock.advance(1)
    listen(denied=["b"])
    began = clock.now
    clock.advance(0.5)
    assert problems(api) == ["runtime_behind"]
    listen()
    assert timed(api) == missed(began, clock.now)
    assert problems(api, "triggerId") == [(secret,)]


def test_a_trigger_that_no_runtime_is_left_to_run_is_only_unserved(api, clock, listen):
    api.create()
    listen(scripts=[SCRIPT]), listen("other", scripts=["other.js"])
    leave(api)
    assert problems(api) == ["trigger_unserved"]


def test_replicas_that_overlap_and_a_service_that_was_away_miss_nothing(api, clock, listen):
    api.create()
    listen("old")
    clock.advance(hours=3)  # No report arrives meanwhile.
    listen("new", since=clock.now - MINUTE)
    listen("old")
    leave(api, "old")
    assert problems(api) == []


def test_a_trigger_misses_nothing_before_it_is_enabled_and_rolled_out(api, clock, listen):
    listen()
    leave(api)
    clock.advance(30)
    api.create()
    assert problems(api) == []
    clock.advance(0.05)
    listen(since=clock.now)
    assert problems(api) == []


def test_runs_show_that_a_runtime_which_never_reports_has_taken_over(api, clock, listen):
    trigger = api.create()
    listen()
    leave(api)
    clock.advance(3)
    api.store(fired("run", trigger, clock.now))
    assert problems(api) == []


def test_a_stream_keeps_the_events_of_the_triggers_that_it_holds(api, clock, listen):
    api.create("kept")
    listen(stream="SHOP")
    clock.advance(0.5)
    loss = {"disconnections": 1, "lastDisconnectedAt": int(clock.now) + MINUTE}
    listen(since=clock.now, stream="SHOP", **loss)
    assert problems(api) == []
    core = api.create("core")["id"]
    listen(stream="SHOP", notDurable=[core], **loss)
    assert api.get("/v1/runtimes")["items"][0]["delivery"] == "SHOP; not durable: core"
    leave(api)
    clock.advance(5)
    listen(since=clock.now, stream="SHOP", notDurable=[core])
    assert message(api).startswith("No runtime listened for 'core' from")


def test_a_stream_that_cannot_be_used_is_a_problem(api, listen):
    listen(stream="SHOP", streamError="stream not found")
    assert problems(api) == ["stream_unusable"]
    assert message(api) == "The runtime 'r' cannot use the stream 'SHOP': stream not found"


@on_both
def test_an_event_that_was_given_up_outlasts_its_runtime(api, clock, listen):
    trigger = api.create("orders")["id"]
    given_up = {"count": 2, "lastAt": int(clock.now) + MINUTE, "sequence": 8812}
    listen(stream="SHOP", givenUp={trigger: given_up})
    leave(api)
    clock.advance(hours=23)
    listen(since=clock.now, stream="SHOP")
    assert problems(api, "kind", "triggerId") == [("event_given_up", trigger)]
    assert message(api) == (
        "The event at sequence 8812 of the stream 'SHOP' was given up, and will not be delivered "
        "to 'orders' again. At least 1 more was before it"
    )
    clock.advance(hours=2)
    listen(stream="SHOP")
    assert problems(api) == []


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        (range(10, 90, 10), "has grown from 10 to 80 events"),
        ([7] * 8, "is stuck at 7 events"),
        ([10, *range(90_000, 89_000, -100)], None),
        ([3, 1, 4, 2, 5, 1, 3, 2, 4], None),
        ([*range(10, 90, 10), 0], None),
    ],
)
def test_a_backlog_is_a_problem_unless_it_drains(api, clock, listen, sizes, words):
    trigger = api.create("orders")["id"]
    for size in sizes:
        clock.advance(0.9)
        for name in "ab":
            listen(name, stream="SHOP", backlog={trigger: size})
    expected = [(f"The backlog of 'orders' in the stream 'SHOP' {words}",)] if words else []
    assert problems(api, "message") == expected


@on_both
def test_the_spans_that_are_kept_are_bounded(api, clock, listen, sql, monkeypatch):
    monkeypatch.setattr(runtime_store, "MOST_SPANS", 5)
    monkeypatch.setattr(runtime_store, "FEWEST_SPANS", 2)
    for minutes, kept in ((1, 5), (5000, 2)):
        for _ in range(7):
            clock.advance(minutes)
            listen(since=clock.now)
        assert sql("SELECT count(*) FROM runtime_spans") == [(kept,)]
