"""A figure equals the length of the list that it stands for."""

from tests.support.databases import on_both
from tests.support.entries import T0, node, run, sub

MINUTE = 60_000
QUARTER = T0 - T0 % (15 * MINUTE) - 60 * MINUTE


def listed(api, **query):
    return sorted(item["id"] for item in api.get("/v1/executions", **query)["items"])


@on_both
def test_unhandled_failures_are_listed_as_they_are_counted(api):
    api.store(run("bad", "failed", error="boom"), run("stopped", "failed", cancelled=True))
    api.store(run("parent"), sub("parent", 1, "caught", "failed", error="boom"))
    api.store(run("caught", "failed", parentExecutionId="parent", error="boom"))
    api.store(run("retried", "failed", error="boom"), run("trying", "failed", error="boom"))
    api.store(run("retried", started=T0 + 5000), run("trying", "running", T0 + 5000))
    [own] = api.get("/v1/stats/workflows")["items"]
    assert listed(api, unhandled="true") == ["bad", "trying"]
    assert own["failed"] - own["cancelled"] - own["handled"] == own["keptUnhandled"] == 2
    [later] = api.get("/v1/stats/workflows", since=T0 + 1)["items"]
    assert later["keptUnhandled"] == len(listed(api, unhandled="true", since=T0 + 1))


@on_both
def test_a_groups_runs_are_listed_by_when_and_where_they_failed(api):
    def failed(run_id, start, end, **fields):
        return run(run_id, "failed", T0 + start, endedAt=T0 + end, error="boom", **fields)

    api.store(failed("before", 0, 999), failed("long", 0, 1500), failed("after", 1500, 2001))
    api.store(failed("parent", 1000, 2000), sub("parent", 1, "child", "failed", error="boom"))
    api.store(failed("child", 1000, 2000, parentExecutionId="parent"))
    period = {"since": T0 + 1000, "until": T0 + 2000}
    [group] = api.get("/v1/errors", **period)["items"]
    assert group["count"] == 2
    assert listed(api, errorGroup=group["id"], failedHere="true", **period) == ["child", "long"]
    assert listed(api, errorGroup=group["id"], **period) == ["after", "child", "parent"]


@on_both
def test_activity_counts_the_runs_that_the_same_period_lists(api):
    api.store(*(run(f"r{n}", started=QUARTER + n * 4 * MINUTE) for n in range(-10, 10)))
    period = {"since": QUARTER - 21 * MINUTE, "until": QUARTER + 5 * MINUTE}
    for step in ("hour", "day"):
        items = api.get("/v1/stats/activity", step=step, **period)["items"]
        assert sum(item["done"] for item in items) == len(listed(api, **period)) == 7


def test_an_open_node_of_an_earlier_attempt_is_not_shown_as_running(api):
    api.store(run("r", "running"), node("r", 1), node("r", 2, "running"))
    api.store(run("r", "running", T0 + 5000), node("r", 1, "running", T0 + 5000))
    rows = api.get("/v1/executions/r/tree")["rows"]
    assert [row["derived"].get("shownState") for row in rows] == [None, "unclosed"]
