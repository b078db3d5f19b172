"""Error groups and activity: counted once, and kept after their runs."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.times import to_ms
from projections.counts import model
from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import T0, node, run, sub
from tests.support.servers import wait_for

HOUR = 3_600_000


def failure(run_id, error, at=T0, name="charge", **fields):
    return run(run_id, "failed", at, error=error, **fields), node(
        run_id, 1, "failed", at, node=name, error=error
    )


def groups(api, *keys, **query):
    return [tuple(item[key] for key in keys) for item in api.get("/v1/errors", **query)["items"]]


def totals(api, **query):
    items = api.get("/v1/stats/activity", **query)["items"]
    return [sum(item[outcome] for item in items) for outcome in ("done", "failed", "cancelled")]


def test_failures_that_differ_only_in_what_varies_are_one_group(api):
    for n in range(5):
        api.store(*failure(f"r{n}", f"card {n}00 declined", T0 + n, f"charge:{n}"))
    api.store(*failure("disk", "disk full"), *failure("other", "disk full", workflow="b"))
    api.store(run("off", "failed", cancelled=True, error="stop"), run("bare", "failed"))

    [first, *rest] = api.get("/v1/errors")["items"]
    assert (first["node"], first["count"], first["runs"]) == ("charge:*", 5, ["r4", "r3", "r2"])
    assert (first["firstSeenAt"], first["lastSeenAt"], "00" in first["pattern"]) == (
        T0 + 500,
        T0 + 504,
        False,
    )
    assert [group["count"] for group in rest] == [1, 1, 1]
    assert groups(api, "pattern", workflow="b") == [("disk full",)]
    listed = api.get("/v1/executions", errorGroup=first["id"])["items"]
    assert [item["derived"]["errorGroup"] for item in listed] == [first["id"]] * 5
    assert "errorGroup" not in api.get(run_path("off"))["derived"]


def test_a_failure_passed_up_counts_once_in_any_order_of_arrival(api):
    attempts = iter(range(1000))

    @settings(max_examples=15)
    @given(st.permutations(range(8)), st.integers(0, 255))
    def check(order, reads):
        name = f"w{next(attempts)}"
        ids = [f"{name}-{depth}" for depth in range(4)]
        entries = list(failure(ids[3], "no stock", workflow=name, parentExecutionId=ids[2]))
        for depth, parent in enumerate([None, *ids[:2]]):
            entries.append(
                run(ids[depth], "failed", error="no stock", workflow=name, parentExecutionId=parent)
            )
            entries.append(sub(ids[depth], 1, ids[depth + 1], "failed"))
        for position, index in enumerate(order):
            api.store(entries[index])
            if reads >> position & 1:
                api.get("/v1/errors", workflow=name)
        api.store(*entries[:3])  # A replay.

        [(group, node_kind, count)] = groups(api, "id", "node", "count", workflow=name)
        assert (node_kind, count, totals(api, workflow=name)) == ("charge", 1, [0, 4, 0])
        assert api.get("/v1/executions", errorGroup=group, count="true")["totalCount"] == 4
        runs = api.get(run_path(ids[0], "/tree"))["executions"]
        assert {each["derived"]["errorGroup"] for each in runs} == {group}

    check()


def test_a_period_has_its_own_counts_and_says_what_is_new_and_why(api):
    trigger = api.update(api.create(), topic="moved", reason="new supplier")
    fired = {"id": trigger["id"], "revision": trigger["revision"]}
    api.store(
        *failure("a1", "timeout", T0 - 5 * HOUR),
        *failure("a2", "timeout", T0),
        *failure("a3", "timeout", T0 + 2000),
    )
    api.store(
        *failure("b", "no stock", T0 + 3000, parentExecutionId="top"), run("top", trigger=fired)
    )

    assert sorted(groups(api, "pattern", "count", "new", since=T0 + 1000)) == [
        ("no stock", 1, True),
        ("timeout", 1, False),
    ]
    assert groups(api, "pattern", "count", until=T0 + 1000) == [("timeout", 2)]
    timeout, stock = api.get("/v1/errors", trend="true", until=T0 + HOUR, since=T0 - 5 * HOUR)[
        "items"
    ]
    assert (stock["triggerEdit"]["reason"], "triggerEdit" in timeout) == ("new supplier", False)
    assert (timeout["trend"][0], timeout["trend"][-1]) == (1, 2)


def test_activity_is_by_local_day_and_follows_a_rewrite(api, clock):
    clock.advance(hours=40 * 24)

    def at(text, zone):
        return to_ms(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)))

    def series(zone, **query):
        items = api.get("/v1/stats/activity", timezone=zone, **query)["items"]
        return [(item["at"], item["done"], item["failed"], item["cancelled"]) for item in items]

    zone = "Asia/Kathmandu"
    midnight = at("2026-09-20", zone)
    api.store(run("a", started=midnight - 1), run("b", "failed", midnight), run("c", "running"))
    api.store(run("d", "failed", midnight + HOUR, cancelled=True))
    assert series(zone, since="2026-09-15") == [
        (midnight - 24 * HOUR, 1, 0, 0),
        (midnight, 0, 1, 1),
    ]
    assert series(zone, since="2026-09-20", until="2026-09-20T05:00") == [
        (midnight, 0, 1, 0),
        (midnight + HOUR, 0, 0, 1),
    ]

    api.store(run("b", started=midnight))
    assert (totals(api), groups(api, "count")) == ([2, 0, 1], [])

    # The hour that Berlin repeats is two hours of one day.
    first = at("2026-10-25T02:00", "Europe/Berlin")
    api.store(run("e", started=first), run("f", started=first + HOUR))
    period = {"since": "2026-10-25", "until": "2026-10-26"}
    assert series("Europe/Berlin", **period) == [(first, 1, 0, 0), (first + HOUR, 1, 0, 0)]
    assert series("Europe/Berlin", step="day", **period) == [(first - 2 * HOUR, 2, 0, 0)]
    paths = ("../etc", "Europe", "__init__/x", "Europe/__init__/x", "zone.tab", "a/" * 900 + "b")
    for wrong in ("Mars/Olympus", *paths):
        assert api.request("GET", "/v1/stats/activity", timezone=wrong).json["field"] == "timezone"


def test_counts_outlive_their_runs_for_thirty_days(start, clock):
    api = start(max_runs=1)
    api.store(*failure("lost", "disk full"))
    api.store(*(run(f"r{n}") for n in range(99)))
    wait_for(lambda: "lost" not in api.run_ids())
    assert (totals(api), groups(api, "count", "pattern", "runs")) == ([99, 1, 0], [(1, None, [])])
    assert api.get("/v1/stats/workflows")["covers"]["prunedRuns"] == 99
    assert api.get("/v1/errors")["partial"] is False
    ended = b'rp_dag_runs_ended_total{outcome="done",workflow="workflows/a.js"} 99.0'
    assert ended in api.request("GET", "/metrics").content

    clock.advance(hours=31 * 24)
    api.store(run("later", started=int(clock.now)))
    wait_for(lambda: totals(api) == [1, 0, 0])
    assert (groups(api, "id"), api.get("/v1/errors")["partial"]) == ([], True)
    assert api.get("/v1/stats/activity", since="7d")["partial"] is False


@on_both
def test_counts_are_bounded_and_say_what_they_lack(api, monkeypatch, sql, clock):
    for name, limit in ("MAX_GROUPS", 4), ("MAX_WORKFLOWS", 3), ("MAX_WORKFLOWS_IN_METRICS", 2):
        monkeypatch.setattr(model, name, limit)
    for n, name in enumerate("abcdef"):
        api.store(*failure(name, "boom", T0 + n, workflow=name))
        assert totals(api) == [0, n + 1, 0]

    clock.advance(minutes=1)
    wait_for(lambda: sql("SELECT count(*) FROM error_groups") == [(4,)])
    assert (groups(api, "workflow"), api.get("/v1/errors")["partial"]) == ([*zip("fedc")], True)
    assert api.get("/v1/stats/workflows")["partial"] is True
    assert [api.get("/v1/stats/activity", workflow=w)["partial"] for w in "cd"] == [False, True]
    cells = sql("SELECT series, count(*) FROM counts WHERE span = 1 GROUP BY 1 ORDER BY 1")
    by_origin = {"errors_by_origin": 1, "runs_by_origin": 6}
    assert dict(cells) == {"errors": 4, "failing": 3, "runs": 4} | by_origin
    metrics = api.request("GET", "/metrics").content.decode()
    assert 'rp_dag_runs_ended_total{outcome="failed",workflow="(other)"} 4.0' in metrics


def test_a_workflow_called_other_repeats_no_series(api):
    api.store(run("r", "failed", workflow="(other)"))
    series = 'rp_dag_runs_ended_total{outcome="failed",workflow="(other)"}'
    metrics = api.request("GET", "/metrics").content.decode().splitlines()
    assert [line for line in metrics if line.startswith(series)] == [f"{series} 1.0"]


def test_workflow_figures_and_the_last_firing_outlive_pruning(start):
    api = start(max_runs=50)
    fired = {"id": api.create()["id"], "revision": 1}
    for n in range(0, 900, 100):
        entries = []
        for i in range(n, n + 100):
            fields = {"endedAt": T0 + i * 11, "trigger": fired if i == 1 else None}
            if i % 25 > 20:
                entries += failure(f"r{i}", "no stock", T0 + i, **fields)
            else:
                entries.append(run(f"r{i}", started=T0 + i, **fields))
        api.store(*entries)
    wait_for(lambda: len(api.run_ids()) == 50)

    [figures] = api.get("/v1/stats/workflows")["items"]
    assert (figures["total"], figures["failureRate"], figures["timed"]) == (900, 0.16, 900)
    assert (figures["medianMs"], figures["p95Ms"]) == pytest.approx((4495, 8540), rel=0.02)
    assert figures["failingNodes"] == [{"node": "charge", "failures": 144}]
    listed = api.get("/v1/executions", status="failed", count="true")["totalCount"]
    assert (figures["kept"], figures["keptFailed"]) == (50, listed)
    assert groups(api, "count", "kept") == [(144, listed)]
    [firing] = api.get("/v1/stats/triggers")["items"]
    assert (firing["executionId"], firing["lastFiredAt"], firing["kept"]) == ("r1", T0 + 1, False)
    assert api.call("stats")["executions"]["total"] == 50


@on_both
def test_any_period_counts_the_runs_that_started_in_it(api):
    rng = random.Random(5)
    starts = [T0 - rng.randrange(72 * HOUR) for _ in range(150)]
    api.store(*(run(f"r{n}", started=start) for n, start in enumerate(starts)))
    for _ in range(40):
        since, until = sorted(start + rng.choice([-1, 0, 1]) for start in rng.sample(starts, 2))
        items = api.get("/v1/stats/workflows", since=since, until=until)["items"]
        expected = sum(since <= start <= until for start in starts)
        assert [(item["total"], item["timed"]) for item in items] == [(expected, expected)][
            :expected
        ]


def test_a_clock_that_is_a_year_ahead_leaves_nothing_in_the_future(api, clock):
    fired = {"id": api.create()["id"], "revision": 1}
    api.store(*failure("ahead", "no stock", T0 + 365 * 24 * HOUR, trigger=fired))
    api.store(run("ends-ahead", endedAt=T0 + 365 * 24 * HOUR))
    clock.advance(hours=2)
    api.store(run("later", started=int(clock.now), trigger=fired))

    assert max(item["at"] for item in api.get("/v1/stats/activity")["items"]) <= clock.now
    assert groups(api, "count", since="3h") == [(1,)] != groups(api, "count", since="1h")
    assert groups(api, "lastSeenAt") < [(T0 + HOUR,)]
    assert api.get("/v1/stats/triggers")["items"][0]["executionId"] == "later"
    assert api.get("/v1/stats/workflows")["items"][0]["p95Ms"] == pytest.approx(500, rel=0.02)


@pytest.mark.parametrize("order", [1, -1], ids=["parents first", "children first"])
def test_the_tree_why_and_the_counts_agree_on_what_was_handled(api, order):
    """`top` caught the failure that `mid` passed up. It only handed `other` on."""
    entries = [
        run("top", workflow="top"),
        sub("top", 1, "mid", "failed", error="no stock"),
        sub("top", 2, "other", started=T0 + 20, endedAt=T0 + 20),
        run("mid", "failed", error="no stock"),
        sub("mid", 1, "low", "failed", error="no stock"),
        *failure("low", "no stock"),
        *failure("other", "disk full", T0 + 30),
    ]
    for entry in entries[::order]:
        api.store(entry)
        api.get("/v1/errors")

    expected = {"mid": True, "low": True, "other": None}
    shown = api.get(run_path("top", "/tree"))["executions"][1:]
    assert {each["id"]: each["derived"].get("handled") for each in shown} == expected
    for run_id, handled in expected.items():
        assert api.get(run_path(run_id, "/why"))["execution"]["derived"].get("handled") == handled
    assert sorted(groups(api, "pattern", "count", "handled")) == [
        ("disk full", 1, 0),
        ("no stock", 1, 1),
    ]
    figures = api.get("/v1/stats/workflows")["items"][0]
    assert (figures["failed"], figures["handled"], len(figures["failingNodes"])) == (3, 2, 1)


@pytest.mark.parametrize("arrival", ["in order", "together", "the first one late"])
def test_each_attempt_counts_for_its_own_workflow(api, sql, arrival):
    fired = {"id": api.create()["id"], "revision": 1}
    first = failure("r", "no stock", workflow="a", trigger=fired, labels={"release": "v1"})
    second = run("r", started=T0 + 1000, workflow="b"), node("r", 1, started=T0 + 1000, node="ship")
    for entries in (second, first) if arrival == "the first one late" else (first, second):
        api.store(*entries)
        if arrival != "together":
            api.get("/v1/errors")

    figures = api.get("/v1/stats/workflows")["items"]
    assert [(each["workflow"], each["done"], each["failed"], each["kept"]) for each in figures] == [
        ("a", 0, 1, 0),
        ("b", 1, 0, 1),
    ]
    assert groups(api, "workflow", "count", "firstTrigger", "releases") == [
        ("a", 1, fired, [{"release": "v1", "count": 1}])
    ]
    for workflow, step, outcome in ("a", "charge", "failed"), ("b", "ship", "done"):
        steps = api.get("/v1/stats/steps", workflow=workflow)["items"]
        assert [each["node"] for each in steps] == [step]
        ended = f'rp_dag_runs_ended_total{{outcome="{outcome}",workflow="{workflow}"}} 1.0'
        assert ended in api.request("GET", "/metrics").content.decode()
    assert sql("SELECT key, outcome FROM last_runs ORDER BY key") == [
        (f"!{fired['id']}", "failed"),
        ("=b", "done"),
    ]


def test_the_latest_pruned_runs_are_known_as_replays_whatever_their_clocks(start, monkeypatch, sql):
    monkeypatch.setattr(model, "MAX_FINGERPRINTS", 150)
    api, starts = start(max_runs=1), [T0, T0 + 24 * HOUR, T0 // 1000, T0 + 0.5]
    older, newer = ([run(f"{name}{n}", started=starts[n % 4]) for n in range(100)] for name in "ab")
    for entries in older, newer:
        api.store(*entries)
        wait_for(lambda: sql("SELECT count(*) FROM members") == [(1,)])
    assert sql("SELECT count(*) FROM fingerprints") == [(150,)]
    api.store(*newer)
    assert totals(api) == [200, 0, 0]


def test_no_table_grows_over_400_days_of_resolving_errors(start, clock, sql):
    api, sizes = start(max_runs=1, max_age="1d"), []
    tables = ["counts", "error_groups", "error_marks", "workflow_counts", "fingerprints"]
    tables += ["summaries", "failures", "labels", "members", "trees", "tree_changes"]
    tables += ["earlier_entries", "nodes", "pending_runs"]
    for name in "abcdefghij":
        for at in clock.now - 1000, clock.now:
            api.store(*failure(name, "boom", int(at), workflow=name, labels={"release": name}))
        [(group,)] = groups(api, "id", workflow=name)
        api.ok("PUT", f"/v1/errors/{group}/resolution")
        api.ok("PUT", f"/v1/errors/{group}/mute", **{"for": "60d"})
        clock.advance(hours=40 * 24)
        for table in "error_groups", "members", "pending_runs":
            wait_for(lambda table=table: not sql(f"SELECT 1 FROM {table}"))
        # A mute that has not ended outlives its group.
        assert sql("SELECT group_id, kind FROM error_marks") == [(group, "muted")]
        sizes.append({table: sql(f"SELECT count(*) FROM {table}")[0][0] for table in tables})
    assert sizes[-1] == sizes[1]
