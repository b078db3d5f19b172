"""Figures for each kind of step, and the releases beside slowdowns and errors."""

from contextlib import closing

import pytest

from infra.db import connect
from projections.counts import model
from projections.counts.usual import share_of, usual_at
from tests.support.callers import SCRIPT
from tests.support.databases import on_both
from tests.support.entries import T0, node, run
from tests.support.servers import wait_for

HOUR = 3_600_000
DAY = 24 * HOUR
MIDNIGHT = T0 - T0 % DAY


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
    assert [slowdown[side]["count"] for side in ("before", "after")] == [136, 40]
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
    monkeypatch.setitem(model.MOST_NAMES, "steps", 2)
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


def hourly(first, hours, slow_from=None):
    for n in range(hours):
        at, took = first + n * HOUR, (400 + n % 9) * (2 if slow_from and n >= slow_from else 1)
        yield run(f"r{n}", started=at, endedAt=at + took)
        yield node(f"r{n}", 1, started=at, node="fetch", endedAt=at + took)
        if n % 24 == 2:
            yield node(f"r{n}", 2, started=at, node="nightly")


def stored_by_span(sql):
    rows = sql("SELECT name, span, count(*) FROM counts WHERE series = 'steps' GROUP BY 1, 2")
    return {(name, span): count for name, span, count in rows if span}


def test_old_hours_are_merged_into_days_that_still_follow_their_runs(api, clock, sql, database_url):
    first = MIDNIGHT - 17 * DAY
    api.store(*hourly(first, 17 * 24))
    before = steps(api, "node", "count", "medianMs", "p95Ms")
    assert api.get("/v1/stats/steps", workflow=SCRIPT)["resolutionMs"] == HOUR
    clock.advance(hours=1)
    wait_for(lambda: api.get("/v1/stats")["retention"]["countsBytes"] > 0)

    assert stored_by_span(sql) == {("fetch", 96): 2, ("fetch", 4): 15 * 24, ("nightly", 4): 17}
    assert steps(api, "node", "count", "medianMs", "p95Ms") == before
    noon = {"since": first + 12 * HOUR, "until": first + 13 * HOUR}
    old = api.get("/v1/stats/steps", workflow=SCRIPT, points="true", **noon)
    assert (old["resolutionMs"], old["pointMs"], old["items"][0]["count"]) == (DAY, DAY, 24)
    assert api.get("/v1/stats/steps", workflow=SCRIPT, since="14d")["resolutionMs"] == HOUR
    with closing(connect.open_database(database_url)) as database, database.session() as session:
        usual = usual_at(session, SCRIPT, first + 30 * HOUR, ["fetch"], share_of(session, ["r30"]))
    assert (usual.runs, usual.steps["fetch"].calls) == (47, 1)

    api.store(node("r5", 1, "failed", first + 5 * HOUR, node="fetch"))
    api.store(node("r6", 2, started=first + 6 * HOUR, node="fetch"))
    assert steps(api, "count", "failures", **noon) == [(25, 1)]
    api.ok("DELETE", "/v1/executions/r5")
    assert steps(api, "count", "failures", **noon) == [(24, 0)]
    assert stored_by_span(sql)["fetch", 4] == 15 * 24


def test_counts_over_the_size_limit_are_merged_sooner_and_still_show_a_slowdown(start, clock, sql):
    api, first = start(max_bytes="20kB"), MIDNIGHT - 12 * DAY
    api.store(*hourly(first, 12 * 24, slow_from=7 * 24))
    assert steps(api, "slowerSince")[0] == (first + 7 * DAY,)
    clock.advance(hours=1)
    wait_for(lambda: api.get("/v1/stats")["retention"]["countsBytes"] > 0)

    assert stored_by_span(sql) == {("fetch", 96): 9, ("fetch", 4): 3 * 24, ("nightly", 4): 12}
    fetch, _ = api.get("/v1/stats/steps", workflow=SCRIPT)["items"]
    assert (fetch["count"], fetch["slowerSince"]) == (12 * 24, first + 7 * DAY)
    assert fetch["slowdown"]["between"] == [first + 6 * DAY, first + 8 * DAY]
