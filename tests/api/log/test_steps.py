"""Figures for each kind of step, and the releases beside slowdowns and errors."""

import pytest

from projections.counts import tally
from tests.support.callers import SCRIPT
from tests.support.databases import on_both
from tests.support.entries import T0, node, run
from tests.support.servers import wait_for

HOUR = 3_600_000


def steps(api, *keys, **query):
    items = api.get("/v1/stats/steps", workflow=SCRIPT, **query)["items"]
    return [tuple(item[key] for key in keys) for item in items]


def test_a_step_that_doubled_is_dated_after_pruning_with_what_else_was_new(start, clock):
    api, first = start(max_runs=10), T0 - T0 % HOUR + HOUR
    api.create()
    clock.advance(hours=90)
    api.create("Another workflow's", script="other.js")
    trigger = api.update(api.get("/v1/triggers")["items"][0], params={"batch": 2}, reason="Larger")
    clock.advance(hours=11)
    entries = []
    for n in range(400):
        at, is_slow = first + n * HOUR // 4, n >= 360
        entries += [
            run(f"r{n}", started=at, labels={"release": "v2" if is_slow else "v1"}),
            node(
                f"r{n}",
                1,
                started=at,
                node=f"fetch:{n}",
                endedAt=at + (400 + n % 9) * (1 + is_slow),
            ),
            node(f"r{n}", 2, "done" if n % 10 else "failed", at, node="store"),
        ]
    api.store(*entries)
    wait_for(lambda: len(api.run_ids()) == 10)

    fetch, store = api.get("/v1/stats/steps", workflow=SCRIPT, points="true")["items"]
    assert (fetch["node"], fetch["count"], fetch["slowerSince"]) == (
        "fetch:*",
        400,
        first + 90 * HOUR,
    )
    assert (fetch["medianMs"], fetch["p95Ms"]) == pytest.approx((404, 808), rel=0.02)
    slowdown = fetch["slowdown"]
    assert (slowdown["release"], slowdown["triggerEdit"]["revision"]) == ("v2", trigger["revision"])
    assert [slowdown[side]["count"] for side in ("before", "after")] == [360, 40]
    assert [point["count"] for point in fetch["points"]] == [4] * 100
    assert (store["failures"], store["slowerSince"], "slowdown" in store) == (40, None, False)
    assert steps(api, "count", "slowerSince", since=first + 98 * HOUR)[0] == (8, first + 90 * HOUR)
    assert steps(api, "slowerSince", until=first + 89 * HOUR) == [(None,), (None,)]


def test_each_attempts_nodes_count_once_however_late_or_often_they_arrive(api):
    api.store(run("r", "failed"), node("r", 1, "failed", node="charge"))
    assert steps(api, "count", "failures") == [(1, 1)]
    later = T0 + 1000
    for entry in [run("r", started=later), node("r", 1, started=later, node="charge")] * 2:
        api.store(entry)
        api.get("/v1/errors")
    api.store(run("open", "running"), node("open", 1, node="charge"))
    api.store(run("off", "failed"), node("off", 1, "failed", node="charge", cancelled=True))
    assert steps(api, "count", "failures") == [(3, 1)]


def test_kinds_are_bounded_and_an_erased_run_takes_its_own_along(api, monkeypatch):
    monkeypatch.setitem(tally.MOST_NAMES, "steps", 2)
    for names in (["a", "private"], ["a", "b", "c"]):
        nodes = (node(names[-1], seq, node=name) for seq, name in enumerate(names, 1))
        api.store(run(names[-1]), *nodes)
        api.get("/v1/errors")
    assert sorted(steps(api, "node", "count")) == [("(other)", 2), ("a", 2), ("private", 1)]
    api.ok("DELETE", "/v1/executions/private")
    assert sorted(steps(api, "node", "count")) == [("(other)", 2), ("a", 1)]
    assert api.request("GET", "/v1/stats/steps").json["field"] == "workflow"


@on_both
def test_an_error_group_names_the_releases_in_which_it_was_seen(api):
    for n, release in enumerate(["v9", "v10 beta", "v10 beta", None]):
        labels = {"release": release} if release else {}
        api.store(run(f"r{n}", "failed", T0 - (9 - n) * HOUR, error="boom", labels=labels))
    [group] = api.get("/v1/errors")["items"]
    assert group["releases"] == [{"release": "v9", "count": 1}, {"release": "v10 beta", "count": 2}]
    assert "releases" not in api.get("/v1/errors", since=T0 - 6 * HOUR)["items"][0]
