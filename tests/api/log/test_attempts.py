"""A run's id is used again: the latest attempt is served, and each is counted once."""

from itertools import count
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import T0, node, run, sub
from tests.support.servers import wait_for


def attempt(run_id, number, error=None, **fields):
    """Its entries in the order of their writing."""
    started, ending = T0 + number * 1000, "failed" if error else "done"
    return [
        run(run_id, "running", started, **fields),
        node(run_id, 1, "running", started, node="charge"),
        node(run_id, 1, ending, started, node="charge", error=error),
        run(run_id, ending, started, error=error, **fields),
    ]


def counts(api, workflow="workflows/a.js"):
    [runs] = (w for w in api.get("/v1/stats/workflows")["items"] if w["workflow"] == workflow)
    groups = api.get("/v1/errors", workflow=workflow)["items"]
    errors = sorted((group["node"], group["pattern"], group["count"]) for group in groups)
    return runs["done"], runs["failed"], runs["running"], errors


def test_an_earlier_attempts_late_failure_is_counted_and_overwrites_nothing(api):
    first = attempt("r", 0, "no stock")
    for entry in (*first[:2], *attempt("r", 1), *first[2:]):
        api.store(entry)

    tree = api.tree("r")
    assert (tree["execution"]["status"], tree["rows"][0]["state"]) == ("done", "done")
    assert counts(api) == (1, 1, 0, [("charge", "no stock", 1)])
    [earlier] = api.get(run_path("r"))["derived"]["earlierAttempts"]
    assert (earlier["startedAt"], earlier["error"]) == (T0, "no stock")


def test_attempts_that_were_replaced_before_the_projector_looked_still_count(start):
    api = start(projector=False)
    for entry in (*attempt("r", 0, "no stock"), *attempt("r", 1, "no stock"), *attempt("r", 2)):
        api.store(entry)
    start()

    assert counts(api) == (1, 2, 0, [("charge", "no stock", 2)])
    [group] = api.get("/v1/errors")["items"]
    [listed] = api.get("/v1/executions", errorGroup=group["id"])["items"]
    assert (listed["status"], "errorGroup" in listed["derived"]) == ("done", False)


def test_any_order_of_attempts_with_repeats_gives_the_same_run_and_counts(api):
    numbers = count()

    @settings(max_examples=25)
    @given(st.randoms(use_true_random=False))
    def check(rng):
        name, errors = f"w{next(numbers)}", ["no stock", "disk full", "no stock", None]
        entries = [
            e for n, error in enumerate(errors) for e in attempt(name, n, error, workflow=name)
        ]
        entries += rng.choices(entries, k=5)
        rng.shuffle(entries)
        for entry in entries:
            api.store(entry)
            if rng.random() < 0.1:
                api.get("/v1/errors")

        tree = api.tree(name)
        latest = [(e["startedAt"], e["error"]) for e in (tree["execution"], *tree["rows"])]
        assert latest == [(T0 + 3000, None)] * 2
        assert counts(api, name) == (
            1,
            3,
            0,
            [("charge", "disk full", 1), ("charge", "no stock", 2)],
        )

    check()


def test_an_attempt_that_a_child_ended_counts_once_in_the_childs_group(api):
    api.store(run("r", "failed", error="no stock"), sub("r", 1, "c1", "failed", error="no stock"))
    api.store(*attempt("c1", 0, "no stock", parentExecutionId="r")[2:])
    api.store(run("r", started=T0 + 1000), sub("r", 1, "c2", started=T0 + 1000))
    assert counts(api) == (1, 2, 0, [("charge", "no stock", 1)])


@on_both
def test_an_id_that_is_used_without_end_keeps_ten_earlier_attempts_and_counts_all(api, sql):
    for number in (*range(25), *range(25)):
        api.store(*attempt("nightly", number, "no stock")[2:])
    assert counts(api) == (0, 25, 0, [("charge", "no stock", 25)])
    assert sql("SELECT count(*) FROM earlier_entries") == [(20,)]


def test_a_replay_of_a_pruned_run_counts_once(start):
    api = start(max_runs=1, sample_share=0)
    api.store(*attempt("r", 0, "no stock")[2:], run("unfinished", "running", workflow="b"))
    api.store(*(run(f"o{n}", workflow="other") for n in range(98)))
    wait_for(lambda: "r" not in api.run_ids())

    for entry in attempt("r", 0, "no stock"):
        api.store(entry)
        api.get("/v1/errors")
    assert counts(api) == (0, 1, 0, [("charge", "no stock", 1)])
    series = b'rp_dag_runs_ended_total{outcome="failed",workflow="workflows/a.js"} 1.0'
    assert series in api.request("GET", "/metrics").content
    api.store(*attempt("r", 1)[2:])
    assert counts(api) == (1, 1, 0, [("charge", "no stock", 1)])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("node_state", "own_error", "handled"),
    [("failed", "no stock", 1), ("failed", "disk full", 0), ("done", "disk full", 0)],
)
def test_another_workflow_under_the_id_does_not_change_what_became_of_a_childs_failure(
    api, node_state, own_error, handled, seed
):
    error = "disk full" if node_state == "failed" else None
    entries = [
        run("c", "failed", T0 + 5, workflow="c.js", parentExecutionId="r", error="disk full"),
        sub("r", 1, "c", node_state, endedAt=T0 + 510, error=error),
        node("r", 2, "failed" if handled else "done", T0 + 520, error=handled and own_error),
        run("r", "failed", endedAt=T0 + 600, error=own_error),
        node("r", 1, started=T0 + 2000),
        run("r", started=T0 + 2000, workflow="b.js"),
    ]
    for entry in Random(seed).sample(entries, 6) if seed else [*entries, entries[0]]:
        api.store(entry)
        groups = api.get("/v1/errors")["items"]

    expected = {"disk full": (1, handled)} | ({"no stock": (1, 0)} if handled else {})
    assert len(groups) == len(expected)
    assert {g["pattern"]: (g["count"], g["handled"]) for g in groups} == expected


@pytest.mark.parametrize("size", [10, 5000])
def test_a_child_of_an_earlier_attempt_is_read_whatever_the_size_of_its_parent(api, size):
    for number, status in enumerate(["failed", "done"]):
        fields = {"started": T0 + number * 60_000, "error": "boom" if status == "failed" else None}
        api.store(
            run("job", status, params="x" * size, **fields),
            sub("job", 1, f"child-{number}", status, **fields),
            run(f"child-{number}", status, parentExecutionId="job", **fields),
        )
    errors = api.get("/v1/errors")
    assert ([group["count"] for group in errors["items"]], errors.get("setAside", 0)) == ([1], 0)
    for route in ("/tree", "/why", "/export"):
        assert api.get(run_path("child-0", route))["execution"]["id"] == "child-0"
