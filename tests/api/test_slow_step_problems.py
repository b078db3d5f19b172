"""Steps that got slower, in the list of problems."""

import pytest

from tests.support.callers import SCRIPT
from tests.support.databases import on_both
from tests.support.entries import T0, node, run
from tests.support.servers import wait_for

HOUR = 3_600_000
DAY = 24 * HOUR
NOW = T0 - T0 % HOUR


def problems(api, *keys):
    items = (item for item in api.get("/v1/problems")["items"] if item["kind"] == "step_slower")
    return [tuple(item[key] for key in keys) for item in items]


def listed(api, clock, *keys):
    return wait_for(lambda: clock.advance(1) or problems(api, *keys))


def hourly(hours, steps_at, until=NOW):
    """`steps_at` takes how many hours ago it is, and gives each step's name, length and parent."""
    for ago in range(hours, 0, -1):
        at = until - ago * HOUR
        yield run(f"r{ago}", started=at)
        for seq, (name, ms, parent) in enumerate(steps_at(ago), 1):
            fields = {"node": name, "endedAt": at + ms + ago % 9, "parentSeq": parent}
            yield node(f"r{ago}", seq, started=at, **fields)


def tripling(*names):
    return lambda ago: [(name, 1200 if ago <= 10 else 400, None) for name in names]


def test_each_slowed_step_is_named_for_seven_days(api, clock):
    api.store(*hourly(72, tripling("fetch", "store")))
    since = NOW - 10 * HOUR
    assert sorted(listed(api, clock, "node", "since")) == [("fetch", since), ("store", since)]
    clock.advance(hours=7 * 24)
    assert problems(api) == []


def test_a_workflow_has_five_at_most_and_says_so(api, clock):
    api.store(*hourly(72, tripling(*"abcdefg")))
    messages = listed(api, clock, "message")
    assert ["leaves out 2 more slowed steps" in message for (message,) in messages] == [True] * 5


@on_both
def test_a_step_around_a_slowed_one_is_named_only_for_time_of_its_own(api, clock):
    def steps_at(ago):
        ms = 1200 if ago <= 10 else 400
        waiting = [("outer", ms + 20, None), ("middle", ms + 10, 1), ("inner", ms, 2)]
        return [*waiting, ("busy", 10 * ms, None), ("small", ms, 4)]

    api.store(*hourly(72, steps_at))
    assert sorted(listed(api, clock, "node")) == [("busy",), ("inner",), ("small",)]


def test_a_weekly_rhythm_is_no_problem_and_a_slowdown_is_measured_against_it(api, clock):
    def steps_at(ago):
        weekly = 2000 if (ago - 1) % (7 * 24) < 20 else 400
        return [("weekly", weekly, None), ("both", weekly * (2 if ago <= 20 else 1), None)]

    api.store(*hourly(14 * 24, steps_at))
    [(name, since, message)] = listed(api, clock, "node", "since", "message")
    assert (name, since) == ("both", NOW - 20 * HOUR)
    assert "now takes 4.0s, and took 2.0s before" in message
    steps = api.get("/v1/stats/steps", workflow=SCRIPT)["items"]
    assert [step["slowerSince"] for step in steps] == [since, None]


@pytest.mark.parametrize("offset", [-HOUR, DAY])
def test_a_wrong_clock_neither_raises_nor_hides_it(api, clock, offset):
    def steps_at(ago):
        return [("steady", 400, None), *tripling("fetch")(ago)]

    entries = list(hourly(48, steps_at, NOW + 48 * HOUR + offset))
    for first in range(0, len(entries), 3):
        api.store(*entries[first : first + 3])
        api.get("/v1/errors")  # This waits until they are counted.
        clock.advance(hours=1)
    assert listed(api, clock, "node") == [("fetch",)]
