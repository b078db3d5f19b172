import pytest

from tests.support.databases import on_both
from tests.support.entries import T0, node, run


def test_each_filter_finds_its_runs(api):
    api.store(
        run("slow", endedAt=T0 + 90_000, trigger={"id": "T", "revision": 1}),
        run("broken", "failed", T0 + 1000, error={"message": "Disk 100% FULL"}, workflow="b"),
        run("child", "running", T0 + 2000, parentExecutionId="slow"),
    )
    for query, expected in [
        ({"status": "failed"}, ["broken"]),
        ({"workflow": "b"}, ["broken"]),
        ({"trigger": "T"}, ["slow"]),
        ({"since": T0 + 1000, "until": T0 + 1999}, ["broken"]),
        ({"minDuration": "1m"}, ["slow"]),
        ({"maxDuration": "500"}, ["broken"]),
        ({"minDuration": "1h"}, []),
        ({"roots": "true"}, ["broken", "slow"]),
        ({"error": "% full"}, ["broken"]),
        ({"error": "_"}, []),
    ]:
        assert [item["id"] for item in api.get("/v1/executions", **query)["items"]] == expected, (
            query
        )


def test_a_least_duration_includes_runs_that_have_been_running_that_long(api, clock):
    def found(**query):
        return [item["id"] for item in api.get("/v1/executions", **query)["items"]]

    clock.advance(hours=2)
    api.store(run("stuck", "running"), run("slow", endedAt=T0 + 3_600_000), run("quick"))
    api.store(*(run(f"new{n}", "running", clock.now - 60_000) for n in range(300)))
    assert found(minDuration="1h") == ["stuck", "slow"]
    assert found(minDuration="1h", maxDuration="90m") == ["slow"]
    assert found(maxDuration="3h") == ["slow", "quick"]
    assert len(found(minDuration="1s", limit=1000)) == 302


def test_until_a_day_includes_that_day(api):
    api.store(run("r"))  # On 21 September 2026.
    for day, count in (("2026-09-20", 0), ("2026-09-21", 1)):
        assert len(api.get("/v1/executions", until=day)["items"]) == count


@on_both
def test_a_common_duration_pages_like_a_rare_one(api):
    api.store(*(run(f"r{n}", started=T0 + n, endedAt=T0 + 2 * n) for n in range(400)))
    for least in (10, 390):
        items = api.get("/v1/executions", minDuration=least, limit=1000)["items"]
        assert [item["id"] for item in items] == [f"r{n}" for n in range(399, least - 1, -1)]


def test_figures_for_each_workflow(api):
    api.store(*(run(f"r{n}", "failed" if n <= 5 else "done", endedAt=T0 + n) for n in range(1, 21)))
    api.store(
        *(node(f"r{n}", 1, "failed", node=f"unpack:{n}") for n in range(1, 5)),
        node("r9", 1, "failed"),
    )
    api.store(run("open", "running", workflow="other"))

    first, second = api.get("/v1/stats/workflows")["items"]

    assert (first["total"], first["failureRate"]) == (20, 0.25)
    assert (first["medianMs"], first["p95Ms"]) == pytest.approx((10.5, 19), rel=0.02)
    assert first["failingNodes"] == [{"node": "unpack:*", "failures": 4}]  # r9 survived its own.
    assert (second["running"], second["failureRate"], second["medianMs"]) == (1, None, None)


def test_a_run_leads_to_its_edit_and_a_trigger_to_its_last_run(api):
    trigger = api.update(api.create(), topic="moved", reason="renamed upstream")
    fired = {"id": trigger["id"], "revision": 2}
    api.store(
        run("old", started=T0 + 1000, trigger=fired), run("new", started=T0 + 1005, trigger=fired)
    )
    api.store(run("foreign", started=T0 + 1000, trigger={"id": "other", "revision": 2}))

    assert api.get("/v1/executions/old")["derived"]["triggerEdit"]["reason"] == "renamed upstream"
    assert "triggerEdit" not in api.get("/v1/executions/foreign")["derived"]
    [firing] = api.get("/v1/stats/triggers")["items"]
    assert (firing["executionId"], firing["lastFiredAt"]) == ("new", T0 + 1005)
