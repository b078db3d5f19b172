"""Confirming a dry run, which never takes more than it showed."""

import pytest

from domain.errors import UnavailableError
from infra.db.tree_store import SqlTreeStore
from projections.runs.erasure_plans import ErasurePlans
from tests.support.databases import on_both
from tests.support.entries import T0, node, run

ADA = {"params": "ada"}


def dry_run(api, **query):
    return api.ok("DELETE", "/v1/executions", q="ada", dryRun="true", **query)


def outcomes(answer):
    return {tree["id"]: (tree["runs"], tree["erased"], tree["changed"]) for tree in answer["items"]}


@on_both
def test_runs_and_names_that_came_after_the_dry_run_stay(api):
    api.store(*(run(f"r{n}", **ADA) for n in range(3)))
    plan = dry_run(api)
    api.store(*(run(f"late{n}", **ADA) for n in range(37)), node("late0", 1, node="call ada"))
    done = api.ok("POST", "/v1/erasures", plan, reason="Asked")
    assert (outcomes(done), done["names"]) == ({f"r{n}": (1, True, False) for n in range(3)}, [])
    assert len(api.run_ids()) == 37
    assert api.request("GET", "/v1/executions/r0").json["erasure"]["reason"] == "Asked"
    assert api.ok("POST", "/v1/erasures", plan)["items"] == []


def test_a_tree_that_grew_or_was_pinned_is_left_until_that_is_confirmed(api):
    api.store(run("grows", **ADA), run("pinned", **ADA), run("same", **ADA))
    plan = dry_run(api)
    api.store(run("child", parentExecutionId="grows"))
    api.ok("PUT", "/v1/executions/pinned/pin")
    done = api.ok("POST", "/v1/erasures", plan, tree="true")
    expected = {"grows": (2, False, True), "pinned": (1, False, True), "same": (1, True, False)}
    assert outcomes(done) == expected
    api.ok("POST", "/v1/erasures", done)
    assert api.run_ids() == {"pinned"}
    api.ok("POST", "/v1/erasures", done, tree="true")
    assert api.run_ids() == set()


def test_a_tree_that_grows_during_the_request_is_left_too(api, monkeypatch):
    api.store(run("r", **ADA))
    plan, plans_of = dry_run(api), ErasurePlans.of_shown

    def overtaken(*arguments):
        plans = plans_of(*arguments)
        api.store(run("child", parentExecutionId="r"))
        return plans

    monkeypatch.setattr(ErasurePlans, "of_shown", overtaken)
    assert outcomes(api.ok("POST", "/v1/erasures", plan)) == {"r": (2, False, True)}
    any_size = {"items": [{"id": "r", "runs": None}]}
    assert outcomes(api.ok("POST", "/v1/erasures", any_size)) == {"r": (2, True, False)}


def test_the_dry_run_repeats_the_filter_with_a_sample_and_the_caused_runs(api):
    api.store(*(run(f"r{n}", started=T0 + n, **ADA) for n in range(7)))
    api.store(run("next", cause={"topic": "t", "executionId": "r0"}))
    plan = dry_run(api, status=["done", "failed"], limit=20, reason="Asked")
    assert plan["filter"] == {"q": ["ada"], "status": ["done", "failed"]}
    assert [each["id"] for each in plan["sample"]] == ["r6", "r5", "r4", "r3", "r2"]
    assert plan["sample"][0]["workflow"] == "workflows/a.js"
    assert [tree["caused"] for tree in plan["items"] if tree["caused"]] == [["next"]]


def test_a_request_that_fails_part_way_has_erased_nothing(api, monkeypatch):
    def fail(*_):
        raise UnavailableError("database", "gone")

    api.store(run("a", **ADA), run("b", **ADA), node("a", 1, node="call ada"))
    monkeypatch.setattr(SqlTreeStore, "erase_names", fail)
    assert api.request("DELETE", "/v1/executions", q="ada").status == 503
    assert api.run_ids() == {"a", "b"}


@pytest.mark.parametrize(
    ("body", "query"),
    [
        ({}, {}),
        ({"items": [{"id": "r"}]}, {}),
        ({"items": [{"id": "r", "runs": 1}] * 1001}, {}),
        ({"items": [{"id": "r", "runs": 1}]}, {"dryRun": "true"}),
        ({"items": [], "names": [{"kind": "other", "workflow": "", "name": "a"}]}, {}),
    ],
)
def test_a_confirmation_that_is_unclear_is_refused(api, body, query):
    api.store(run("r"))
    assert (api.request("POST", "/v1/erasures", body, **query).status, api.run_ids()) == (
        400,
        {"r"},
    )


def test_a_name_or_an_id_that_nothing_has_is_passed_over(api, sql):
    names = [{"kind": "step", "workflow": "a\0", "name": "ada"}]
    body = {"items": [{"id": "a\0", "runs": 1}], "names": names}
    assert api.ok("POST", "/v1/erasures", body) == {"items": [], "names": [], "actionId": None}
    assert sql("SELECT * FROM names_to_erase") == []
