"""After an erasure by words, those words are in no table, no file and no answer."""

import re

import pytest

from infra.db import connect
from tests.support.databases import on_both, sqlite_path
from tests.support.entries import T0, node, run, sub
from tests.support.servers import wait_for

MARKER = "quuxley"
HOUR = 3_600_000
NOW = T0 - T0 % HOUR
WORKFLOWS = ("workflows/a.js", "workflows/Quuxley.js")


def marked(run_id, workflow, started, status="done", trigger="for-Quuxley", step_ms=400):
    """A run and its node, with the marker in every field that takes text."""
    text = "Mrs Quuxley"
    shared = {
        "error": f"{text} was refused" if status == "failed" else None,
        "stack": text,
        "logs": [{"at": started, "level": "info", "message": text, "fields": {text: text}}],
        "result": {text: text},
        text: text,
    }
    yield run(
        run_id,
        status,
        started,
        workflow=workflow,
        params={text: text},
        labels={"release": "Quuxley-edition", "Quuxley": text},
        trigger={"id": trigger, "revision": 1} if trigger else None,
        cause={"topic": "to.Quuxley", "id": text, "stream": "QUUXLEY", "executionId": "Quuxley"},
        event={"headers": {"Quuxley": text}, "data": {text: text}},
        **shared,
    )
    step = {"node": "send statement to Quuxley", "kind": text, "endedAt": started + step_ms}
    yield node(run_id, 1, status, started, input=text, **step, **shared)


def tables_with_marker(sql, database_url):
    catalogue = "SELECT name FROM sqlite_master WHERE type = 'table'"
    if connect.is_postgres(database_url):
        catalogue = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    tables = (table for (table,) in sql(catalogue))
    return {table for table in tables if MARKER in str(sql(f"SELECT * FROM {table}")).lower()}


def files_with_marker(database_url):
    if connect.is_postgres(database_url):
        return set()
    files = sqlite_path(database_url).parent.iterdir()
    return {file.name for file in files if MARKER.encode() in file.read_bytes().lower()}


def routes_with_marker(api, run_id):
    found = set()
    for route, verbs in api.get("/openapi.json")["paths"].items():
        if "get" not in verbs:
            continue
        path = re.sub(r"\{\w+\}", "1", route.replace("{id}", run_id))
        takes = {parameter.get("name") for parameter in verbs["get"].get("parameters", ())}
        wide = {"since": "2026-01-01"} if "since" in takes else {}
        narrowed = [{"workflow": workflow} for workflow in WORKFLOWS if "workflow" in takes]
        for query in ({}, *narrowed):
            answer = api.request("GET", path, **wide, **query).content.decode()
            # An answer may repeat the workflow that it was asked about.
            if MARKER in answer.replace(query.get("workflow", "\0"), "").lower():
                found.add(route)
    return found


def erase_by_words(api, confirmed):
    query = {"q": "Quuxley", "in": "nodes", "limit": 1000}
    options = {"tree": "true", "reason": "Mrs Quuxley asked"}
    plan = api.ok("DELETE", "/v1/executions", dryRun="true", **query)
    assert plan["nextCursor"] is None
    if confirmed:
        return plan, api.ok("POST", "/v1/erasures", plan, **options)
    return plan, api.ok("DELETE", "/v1/executions", **query, **options)


@on_both
@pytest.mark.parametrize("confirmed", [True, False])
def test_a_marker_in_every_field_is_left_nowhere(start, sql, database_url, clock, confirmed):
    api = start(max_runs=20)
    api.store(*marked("old-Quuxley", WORKFLOWS[0], NOW - 80 * HOUR, trigger="gone-Quuxley"))
    api.store(*marked("ahead", WORKFLOWS[1], NOW + 9 * HOUR, trigger=None))
    for ago in range(49, 0, -1):
        clock.advance(1)
        for number, workflow in enumerate(WORKFLOWS):
            status, step_ms = "done" if ago > 1 else "failed", 1200 if ago <= 10 else 400
            run_id, started = f"r{number}-{ago}", NOW - ago * HOUR
            api.store(*marked(run_id, workflow, started, status, step_ms=step_ms + ago % 9))
    wait_for(lambda: len(api.run_ids()) <= 20)
    for attempt in range(2):
        api.store(*marked("kept", WORKFLOWS[0], T0 + attempt * 1000, "failed"))
    api.store(sub("kept", 2, "child", started=T0 + 1000), run("other", started=T0 - 1))
    api.store(run("child", parentExecutionId="kept", parentNode="Quuxley"))
    api.ok("PUT", "/v1/executions/kept/pin", reason="For Quuxley")
    problem = api.get("/v1/problems")["items"][0]
    api.ok("PUT", f"/v1/problems/{problem['id']}/snooze", reason="Quuxley knows", **{"for": "2h"})
    group = api.get("/v1/errors")["items"][0]
    api.ok("PUT", f"/v1/errors/{group['id']}/mute", reason="Quuxley again", **{"for": "2h"})
    wait_for(lambda: MARKER in str(sql("SELECT slow_steps FROM workflow_counts")).lower())
    assert "old-Quuxley" not in api.run_ids()
    assert tables_with_marker(sql, database_url) == {
        *("runs", "nodes", "earlier_entries", "summaries", "labels", "topics", "failures", "pins"),
        *("counts", "workflow_counts", "error_groups", "last_runs", "results", "suspect_clocks"),
        *("snoozes", "error_marks", "action_details"),
    }
    planted = {"/metrics", "/v1/stats/steps", "/v1/problems", "/v1/executions/{id}/tree"}
    assert routes_with_marker(api, "kept") >= planted

    plan, done = erase_by_words(api, confirmed)

    listed = {(name["kind"], name["name"]) for name in plan["names"]}
    assert listed >= {("step", "send statement to Quuxley"), ("run", "old-Quuxley")}
    assert {(name["kind"], name["name"]) for name in done["names"] if name["erased"]} == listed
    assert routes_with_marker(api, "kept") == set()
    assert (
        api.request("GET", "/v1/executions/kept").json["erasure"]["reason"] == "Mrs <erased> asked"
    )
    assert tables_with_marker(sql, database_url) == set()
    wait_for(lambda: not files_with_marker(database_url))
    assert api.run_ids() == {"other"}


def test_an_erased_id_stays_only_where_it_is_blocked_and_only_for_a_time(
    api, sql, database_url, clock
):
    api.store(*marked("for-Quuxley", WORKFLOWS[0], T0))
    erase_by_words(api, confirmed=True)
    assert routes_with_marker(api, "other") == set()
    assert tables_with_marker(sql, database_url) == {"members", "erasures"}
    clock.advance(hours=31 * 24)
    wait_for(lambda: not tables_with_marker(sql, database_url))


def test_a_name_stays_while_a_kept_run_has_it_and_the_answer_says_so(api):
    api.store(run("mine", params="Quuxley"), node("mine", 1, node="call Quuxley"))
    api.store(run("theirs"), node("theirs", 1, node="call Quuxley"))
    [name] = api.ok("DELETE", "/v1/executions", q="Quuxley")["names"]
    assert (name["name"], name["keptRuns"], name["erased"]) == ("call Quuxley", 1, False)
    [step] = api.get("/v1/stats/steps", workflow=WORKFLOWS[0])["items"]
    assert step["count"] == 1
    assert api.ok("DELETE", "/v1/executions", q="Quuxley", workflow="other.js")["names"] == []


def test_a_slowed_step_leaves_the_problems_with_its_last_run(api, sql, database_url, clock):
    for ago in range(72, 0, -1):
        step_ms = (1200 if ago <= 10 else 400) + ago % 9
        api.store(*marked(f"r{ago}", WORKFLOWS[0], NOW - ago * HOUR, trigger=None, step_ms=step_ms))
    wait_for(lambda: clock.advance(1) or "Quuxley" in str(api.get("/v1/problems")))
    api.ok("DELETE", "/v1/executions", status="done", limit=100)
    assert routes_with_marker(api, "r1") == set()
    assert tables_with_marker(sql, database_url) == set()


@on_both
def test_names_from_attempts_that_are_no_longer_kept_go_with_the_run(api, sql, database_url):
    api.store(run("other"), node("other", 1, node="shared"))
    for run_id in ("a", "b"):
        api.store(*marked(run_id, WORKFLOWS[0], T0, "failed", trigger=None))
        for attempt in range(1, 14):
            started = T0 + attempt * 1000
            api.store(run(run_id, started=started), node(run_id, 1, started=started, node="shared"))
            api.get("/v1/errors")
    api.ok("DELETE", "/v1/executions/a")
    assert "/v1/stats/steps" in routes_with_marker(api, "a")
    api.ok("DELETE", "/v1/executions/b")
    assert routes_with_marker(api, "b") == set()
    assert tables_with_marker(sql, database_url) == set()
    steps = api.get("/v1/stats/steps", workflow=WORKFLOWS[0])["items"]
    assert [step["node"] for step in steps] == ["shared"]
