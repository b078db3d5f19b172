"""Tokens, ids and phrases as people paste them, and what an empty store says."""

import pytest

from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import node, run
from tests.support.servers import wait_for
from tests.support.tokens import SECURED, signed_in, token


def refusal(api, run_id, rest=""):
    answer = api.request("GET", run_path(run_id, rest))
    assert answer.status == 404
    return answer.json


@pytest.mark.parametrize("prefix", ["Bearer ", "bearer  ", "Authorization: Bearer "])
def test_a_token_may_be_pasted_with_its_header(start, prefix):
    api = start(SECURED)
    api.headers = {"Authorization": f"Bearer {prefix}{token(subject='ada')}"}
    assert api.get("/v1/me")["subject"] == "ada"
    api.headers = {"Authorization": f"Bearer {prefix}wrong"}
    assert api.request("GET", "/v1/me").status == 401


def test_spaces_around_an_id_count_only_where_a_run_has_them(api):
    api.store(run("a"), node("a", 1), run("b"), run(" b "))
    assert api.get(run_path(" a\n"))["id"] == "a"
    assert len(api.get(run_path("\xa0a ", "/tree"))["rows"]) == 1
    assert api.get(run_path(" b "))["id"] == " b "
    assert api.get(run_path("b", "/diff"), **{"with": " a "}) == api.get(
        run_path("b", "/diff"), **{"with": "a"}
    )
    trigger = api.create()
    assert api.get(f"/v1/triggers/%20{trigger['id']}%20")["id"] == trigger["id"]
    api.store(run("c", trigger={"id": trigger["id"], "revision": 1}))
    found = api.get("/v1/executions", trigger=f" {trigger['id']} ")["items"]
    assert [item["id"] for item in found] == ["c"]


@on_both
def test_an_id_that_was_cut_short_names_the_runs_in_scope_that_start_with_it(start):
    api = signed_in(start(SECURED))
    signed_in(api, "runtime").store(
        *(run(f"exec-19a{n}") for n in range(4)), run("exec-19b7", workflow="billing/a.js")
    )
    for typed, rest in [("exec-19b", ""), ("exec-19b…", "/tree"), (" exec-19b... ", "/why")]:
        answer = refusal(api, typed, rest)
        assert answer["detail"].endswith("It may be cut short: it is the start of 'exec-19b7'")
        assert answer["candidates"] == ["exec-19b7"]
    assert refusal(api, "exec-")["detail"].endswith("'exec-19a2' and others")
    assert api.request("DELETE", run_path("exec-19b")).status == 404

    billing = signed_in(api, workflows=["billing/*"])
    assert refusal(billing, "exec-")["candidates"] == ["exec-19b7"]
    assert refusal(billing, "exec-19a")["detail"] == "No run has the id 'exec-19a'"


def test_pruning_is_blamed_only_once_it_has_happened(start):
    api = start(max_runs=10)
    assert refusal(api, "other")["detail"] == "No run has the id 'other'"
    api.store(*(run(f"r{n}") for n in range(100)))
    wait_for(lambda: "may have been pruned" in refusal(api, "other")["detail"])


def test_quotes_around_a_phrase_of_an_error_are_dropped(api):
    api.store(run("a", "failed", error="Timed out"), run("b", "failed", error='"x" or "out"'))
    for typed, ids in {
        '"timed out"': ["a"],
        " “timed out” ": ["a"],
        "'timed out'": ["a"],
        '"x" or "out"': ["b"],
        "'\"out\"'": ["b"],
        '""': [],
    }.items():
        assert [item["id"] for item in api.get("/v1/executions", error=typed)["items"]] == ids


@on_both
def test_problems_say_when_no_run_that_the_token_sees_has_been_logged(start):
    api = signed_in(start(SECURED))
    runtime = signed_in(api, "runtime")
    callers = api, signed_in(api, workflows=["billing/*"])

    def are_new():
        return [caller.get("/v1/problems").get("noRunsYet") for caller in callers]

    assert are_new() == [True, True]
    runtime.store(run("a"))
    assert are_new() == [None, True]
    runtime.store(run("b", workflow="billing/a.js"))
    assert are_new() == [None, None]
