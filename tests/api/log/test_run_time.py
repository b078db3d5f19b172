"""Where a run's time went, and what it is held against."""

import pytest

from projections.slowness import timed_tree
from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import T0, chain, node, run, sub
from tests.support.timed_runs import HOUR, in_series, slowdown, usual_runs


def time_of(api, run_id="r"):
    answer = api.get(run_path(run_id, "/time"))
    assert sum(segment["ms"] for segment in answer["criticalPath"]) == answer["durationMs"]
    assert sum(item["ms"] for item in answer["items"]) == answer["durationMs"]
    return answer


def path(answer):
    return [tuple(segment.values()) for segment in answer["criticalPath"]]


def test_the_step_most_over_its_usual_is_named_and_not_the_longest(api):
    api.store(*usual_runs(("render", 5000), ("fetch:1", 400)))
    api.store(*in_series("r", ("render", 5000), (None, 0.25), ("fetch:7", 3900.5)))
    answer = time_of(api)
    assert answer["summary"] == (
        "8.9 s, usually 5.4 s. The extra 3.5 s comes from a slower step: "
        "`fetch:*` took 3.9 s, usually 400 ms."
    )
    assert path(answer) == [("r", 1, 5000), ("r", None, 0.25), ("r", 2, 3900.5)]
    assert (answer["slow"], answer["usualRuns"]) == (True, 6)
    assert answer["items"][0]["usualMs"] == pytest.approx(400, rel=0.01)
    ordinary = time_of(api, "u1")
    assert (ordinary["slow"], "`render`" in ordinary["summary"]) == (False, True)
    assert "criticalPath" not in api.get(run_path("r", "/time"), criticalPath="false")


def test_a_run_is_no_part_of_its_own_usual(api):
    api.store(*usual_runs(("a", 100), count=4), *in_series("r", *[("new", 900)] * 9))
    assert time_of(api)["summary"] == (
        "8.1 s. 8.1 s of that is 9 calls of `new`. "
        "Too few other runs to know what is usual: 4 of 5."
    )
    api.store(*in_series("later", ("a", 100), started=T0 + 5 * HOUR))
    answer = time_of(api)
    assert (answer["usualRuns"], answer["items"][0]["usualMs"]) == (5, None)


def test_more_calls_in_series_are_slow_by_their_number_and_parallel_ones_are_not(api):
    api.store(*usual_runs(*[("page", 100)] * 2), *in_series("r", *[("page", 100)] * 30))
    assert time_of(api)["summary"].endswith("more calls: 30 of `page`, usually 2.")
    api.store(run("wide", endedAt=T0 + 100))
    api.store(*(node("wide", seq, node="page", endedAt=T0 + 100) for seq in range(1, 31)))
    [item] = time_of(api, "wide")["items"]
    assert (item["calls"], item["usualMs"]) == (1, 101)


@pytest.mark.parametrize(
    ("own", "inner", "pause", "first"),
    [(6000, 9000, 0, "outer"), (1000, 14_000, 0, "inner"), (1000, 9000, 5000, None)],
)
def test_what_has_no_usual_of_its_own_is_first_only_if_it_grew(api, own, inner, pause, first):
    def nested(run_id, own, inner, pause):
        yield from in_series(run_id, ("outer", own + inner), (None, pause + 1))
        yield node(run_id, 2, node="inner", parentSeq=1, endedAt=T0 + inner)

    api.store(*(entry for n in range(5) for entry in nested(f"u{n}", 1000, 9000, 0)))
    api.store(*nested("r", own, inner, pause))
    items = {item["node"]: item for item in time_of(api)["items"]}
    assert next(iter(items)) == first
    assert (items["outer"]["ms"], items["outer"]["usualMs"]) == (own, None)


def test_a_childs_step_is_held_against_the_childs_workflow(api):
    api.store(*usual_runs(("fetch", 9000)))
    for n in range(5):
        api.store(*in_series(f"c{n}", ("fetch", 50), workflow="child.js"))
    api.store(*in_series("r", ("call", 20_000, {"childExecutionId": "c"})))
    api.store(*in_series("c", ("fetch", 19_000), workflow="child.js", started=T0 - 7 * HOUR))
    answer = time_of(api)
    assert path(answer) == [("c", 1, 19_000), ("r", 1, 1000)]
    assert (answer["items"][0]["workflow"], answer["items"][0]["usualMs"]) == ("child.js", 50.4)


@on_both
def test_the_usual_is_from_before_a_slowdown(api):
    api.store(*slowdown(T0))
    answer = time_of(api, "r399")
    assert (answer["usualRuns"], answer["slow"]) == (360, True)
    assert answer["items"][0]["slowerSince"] == T0 - T0 % HOUR - 10 * HOUR
    assert api.get(run_path("r399", "/diff"))["other"]["id"] == "r359"


def test_work_that_was_handed_off_was_not_waited_for(api):
    api.store(*in_series("r", ("send", 5, {"childExecutionId": "c"}), ("rest", 95)))
    api.store(*in_series("c", ("resize", 9000), started=T0 + 2))
    assert path(time_of(api)) == [("r", 1, 5), ("r", 2, 95)]


@on_both
def test_a_run_in_flight_counts_until_now_and_a_silent_one_until_it_was_heard(api, clock):
    start = clock() - 1000
    api.store(run("r", "running", start), node("r", 1, "running", start, node="call"))
    # The original names a child only when its node closes.
    api.store(run("c", "running", start, parentExecutionId="r", parentNode="call"))
    api.store(node("c", 1, "running", start))
    clock.advance(minutes=1)
    answer = time_of(api)
    assert (answer["timing"], path(answer)) == (
        "running",
        [("c", 1, pytest.approx(61_000, abs=50))],
    )
    clock.advance(hours=5)
    assert time_of(api)["summary"].startswith("1.0 s until it went silent.")


@on_both
def test_earlier_attempts_are_left_out_and_holes_are_admitted(api):
    api.store(*in_series("r", ("a", 10), ("old", 90_000), status="failed"))
    api.store(*in_series("r", ("a", 30), (None, 70), started=T0 + 1000))
    answer = time_of(api)
    assert (path(answer), answer["complete"]) == ([("r", 1, 30), ("r", None, 70)], True)
    api.store(run("lost"), node("lost", 2), run("backwards", endedAt=T0 - 5))
    assert "The log lacks some nodes" in time_of(api, "lost")["summary"]
    assert time_of(api, "backwards")["timing"] == "untimed"


def test_cycles_end_and_what_is_too_large_or_unknown_is_refused(api, monkeypatch):
    api.store(*chain(3), sub("c2", 1, "c0"))
    assert time_of(api, "c0")["durationMs"] == 500
    monkeypatch.setattr(timed_tree, "MAX_WHOLE_ROWS", 2)
    for route in ("/time", "/diff"):
        assert "has 3 nodes" in api.request("GET", run_path("c0", route)).json["detail"]
        assert api.request("GET", run_path("nobody", route)).status == 404


def test_calls_that_started_just_before_the_slow_one_are_not_blamed_with_it(api):
    api.store(*usual_runs(("fetch:1", 400)), run("r", endedAt=T0 + 9000))
    for seq in range(1, 31):
        ended = T0 + (9000 if seq == 25 else 400 + seq)
        api.store(node("r", seq, started=T0 + seq, node=f"fetch:{seq}", endedAt=ended))
    answer = time_of(api)
    assert "`fetch:25` took 9.0 s" in answer["summary"]
    assert answer["items"][0]["calls"] == 1
