"""Every view counts a failure as handled once another try has followed it."""

from random import Random

import pytest

from projections.tree import running_parents
from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import T0, node, run, sub


def call(seq, state):
    at, error = T0 + seq * 1000, "busy" if state == "failed" else None
    return [
        run(f"c{seq}", state, at + 5, workflow="child", parentExecutionId="r", error=error),
        sub("r", seq, f"c{seq}", state, started=at, endedAt=at + 600, node="charge", error=error),
    ]


def failed_and_handled(api, workflow="child"):
    """As the stats, the errors and the metrics all give them."""
    [runs] = (w for w in api.get("/v1/stats/workflows")["items"] if w["workflow"] == workflow)
    [group] = api.get("/v1/errors", workflow=workflow)["items"]
    assert (group["count"], group["handled"]) == (runs["failed"], runs["handled"])
    series = f'rp_dag_runs_handled_total{{workflow="{workflow}"}} {runs["handled"]}.0'
    assert series in api.request("GET", "/metrics").content.decode()
    return runs["failed"], runs["handled"]


def test_a_run_that_fails_and_then_succeeds_under_its_id_raises_nothing(api):
    api.store(run("r", "failed", workflow="child", error="busy"))
    api.store(run("r", "running", T0 + 1000, workflow="child"))
    assert failed_and_handled(api) == (1, 0)
    api.store(run("r", "done", T0 + 1000, workflow="child"))
    assert failed_and_handled(api) == (1, 1)
    assert api.get("/v1/problems")["items"] == []


def test_the_child_of_a_retried_attempt_is_handled_in_its_own_tree_too(api):
    api.store(run("r", "failed", endedAt=T0 + 2000, error="busy"), *call(1, "failed"))
    assert failed_and_handled(api) == (1, 0)
    api.store(run("r", "done", T0 + 5000), node("r", 1, started=T0 + 5000))
    assert failed_and_handled(api) == (1, 1)
    assert api.get(run_path("c1", "/tree"))["execution"]["derived"]["handled"]


@on_both
@pytest.mark.parametrize("seed", range(3))
def test_a_retry_counts_while_the_parent_is_still_running(api, seed):
    entries = [run("r", "running"), *call(1, "failed"), *call(2, "failed"), *call(3, "done")]
    for entry in Random(seed).sample(entries, len(entries)) if seed else entries:
        api.store(entry)
        api.get("/v1/errors")
    assert failed_and_handled(api) == (2, 2)
    assert api.get(run_path("r", "/tree"))["derived"]["handledNodes"] == 2
    assert api.get(run_path("c1", "/tree"))["execution"]["derived"]["handled"]


def test_a_call_that_fails_on_and_on_is_not_hidden_by_its_repeats(api):
    api.store(run("r", "running"))
    for seq in range(1, 9):
        api.store(*call(seq, "failed"))
        assert failed_and_handled(api) == (seq, min(seq - 1, 4))


def test_a_retry_in_a_long_run_is_found_from_the_nodes_near_it(api, monkeypatch):
    api.store(run("r", "running"), *(node("r", seq) for seq in range(1, 3000)))
    api.store(*call(3000, "failed"))
    assert failed_and_handled(api) == (1, 0)
    asked, load_nodes = [], running_parents.load_nodes
    monkeypatch.setattr(
        running_parents,
        "load_nodes",
        lambda s, ranges: asked.extend(ranges) or load_nodes(s, ranges),
    )
    api.store(*call(3001, "done"), node("r", 9000))
    assert failed_and_handled(api) == (1, 1)
    assert set(asked) == {("r", 3000, 4000)}


@on_both
def test_the_metric_never_falls_and_counts_no_failure_twice(api):
    def metric():
        api.get("/v1/errors")
        lines = api.request("GET", "/metrics").content.decode().splitlines()
        [line] = (each for each in lines if 'runs_handled_total{workflow="child"}' in each)
        return float(line.split()[-1])

    api.store(run("r", "running"), *call(1, "failed"))
    for status, error in [("done", None), ("failed", "busy"), ("done", None)]:
        api.store(run("r", status, endedAt=T0 + 2000, error=error))
        assert metric() == 1
