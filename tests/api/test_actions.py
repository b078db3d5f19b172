"""The record of who erased, pinned, resolved, muted or snoozed what."""

import csv

import apsw
import psycopg
import pytest

from domain.errors import UnavailableError
from infra.db import action_store
from tests.support.callers import SCRIPT
from tests.support.databases import on_both
from tests.support.entries import run, sub
from tests.support.tokens import SECURED, signed_in

FOR_2H = {"for": "2h"}


def listed(api, *members, **query):
    items = api.get("/v1/actions", order="oldest", **query)["items"]
    return [tuple(item[member] for member in members) for item in items]


def mark_paths(api, clock):
    """Give the paths of a pin, a resolution, a mute and a snooze."""
    api.store(run("top"), sub("top", 1, "child"), run("child", parentExecutionId="top"))
    api.store(*(run(f"bad{n}", "failed", error="Refused") for n in range(3)))
    api.create("Nightly", script="nightly.js", owner="stock", expect={"every": "10m"})
    clock.advance(15)
    group = f"/v1/errors/{api.get('/v1/errors')['items'][0]['id']}"
    [problem] = api.get("/v1/problems", owner="stock")["items"]
    snooze = f"/v1/problems/{problem['id']}/snooze"
    return ["/v1/executions/top/pin", f"{group}/resolution", f"{group}/mute", snooze]


@on_both
def test_each_action_and_its_undoing_is_recorded_once(api, clock):
    for path in mark_paths(api, clock):
        api.ok("DELETE", path)
        api.ok("PUT", path, reason="Do", **FOR_2H)
        api.ok("DELETE", path, reason="Undo")
        api.ok("DELETE", path, reason="Again")
    api.ok("DELETE", "/v1/executions/top", reason="Leaked")
    assert listed(api, "kind", "reason", "runs", "workflows") == [
        ("pin", "Do", 2, [SCRIPT]),
        ("unpin", "Undo", 2, [SCRIPT]),
        ("resolve", "Do", 3, [SCRIPT]),
        ("unresolve", "Undo", 3, [SCRIPT]),
        ("mute", "Do", 3, [SCRIPT]),
        ("unmute", "Undo", 3, [SCRIPT]),
        ("snooze", "Do", None, ["nightly.js"]),
        ("unsnooze", "Undo", None, ["nightly.js"]),
        ("erase", "Leaked", 2, [SCRIPT]),
    ]
    assert listed(api, "executionId", kind="pin") == [("<erased>",)]
    clock.advance(hours=400 * 24)
    assert len(listed(api, "id")) == 9


def test_what_changes_nothing_is_no_action(api, clock):
    pin, _, mute, snooze = mark_paths(api, clock)
    assert api.ok("PUT", pin) == api.ok("PUT", pin)
    for path in (mute, snooze):
        api.ok("PUT", path, **FOR_2H)
    clock.advance(hours=3)
    for path in (mute, snooze):
        api.ok("DELETE", path)
    api.ok("DELETE", "/v1/executions", status="failed", dryRun="true")
    assert api.ok("DELETE", "/v1/executions", q="nothing")["actionId"] is None
    assert api.request("DELETE", "/v1/executions/top").status == 409
    assert listed(api, "kind") == [("pin",), ("mute",), ("snooze",)]


@on_both
def test_a_change_that_cannot_be_recorded_is_not_made(api, clock, sql, monkeypatch):
    def fail():
        raise UnavailableError("database", "It went away")

    paths = mark_paths(api, clock)
    monkeypatch.setattr(action_store, "_new_id", fail)
    assert [api.request("PUT", path, **FOR_2H).status for path in paths] == [503] * 4
    assert api.request("DELETE", "/v1/executions/top").status == 503
    for table in ("pins", "error_marks", "snoozes", "erasures"):
        assert sql(f"SELECT * FROM {table}") == []


@on_both
def test_an_erasure_of_several_requests_is_one_action_that_counts_what_went(start, clock):
    service = start(SECURED)
    ada, bob = (signed_in(service, subject=name) for name in ("ada", "bob"))
    signed_in(service, "runtime").store(*(run(f"r{n}") for n in range(6)))

    def erase(caller, run_id, **query):
        return caller.ok("POST", "/v1/erasures", {"items": [{"id": run_id, "runs": 1}]}, **query)

    first = erase(ada, "r0", plannedRuns=5, reason="Asked")["actionId"]
    for run_id in ("r0", "r1"):
        assert erase(ada, run_id, continues=first, reason="Asked")["actionId"] == first
    ada.ok("DELETE", "/v1/executions", status="done", limit=1, continues=first)
    erase(bob, "r2", continues=first)
    clock.advance(hours=25)
    erase(ada, "r3", continues=first)
    assert listed(ada, "actor", "runs", "plannedRuns", "reason") == [
        ("ada", 3, 5, "Asked"),
        ("bob", 1, None, None),
        ("ada", 1, None, None),
    ]


@on_both
def test_the_database_refuses_every_change_but_erasing_a_text(api, sql):
    api.store(run("a"))
    api.ok("PUT", "/v1/executions/a/pin", reason="Keep")
    before = api.get("/v1/actions")
    statements = [
        "UPDATE actions SET actor = 'other'",
        "UPDATE action_details SET text = 'other'",
        "UPDATE action_details SET text = '<erased>', runs = 9",
    ]
    for table in ("actions", "action_details"):
        statements.append(f"DELETE FROM {table}")
        on_postgres = sql("SELECT 1 WHERE CAST(1.9 AS integer) = 2")
        replace = f"REPLACE INTO {table} SELECT * FROM {table}"
        statements.append(f"TRUNCATE {table}" if on_postgres else replace)
    for statement in statements:
        with pytest.raises((apsw.Error, psycopg.Error), match="append-only"):
            sql(statement)
    assert api.get("/v1/actions") == before


@on_both
def test_filters_pages_and_csv(api, clock):
    api.store(run("a"), run("b", workflow="other.js"))
    api.ok("PUT", "/v1/executions/a/pin", reason="=1+1")
    clock.advance(hours=2)
    api.ok("PUT", "/v1/executions/b/pin")
    api.ok("DELETE", "/v1/executions/a/pin")
    a, b, undone = listed(api, "id")
    assert listed(api, "id", kind="pin") == [a, b]
    assert listed(api, "id", workflow="other.js") == [b]
    assert listed(api, "id", about="a") == [a, undone]
    assert listed(api, "id", since="1h") == [b, undone]
    assert listed(api, "id", until="1h") == [a]
    assert listed(api, "id", actor="no\0body") == []
    first = api.get("/v1/actions", limit=2)
    second = api.get("/v1/actions", limit=2, cursor=first["nextCursor"])
    assert [(item["id"],) for item in first["items"] + second["items"]] == [undone, b, a]
    assert second["nextCursor"] is None
    assert api.request("GET", "/v1/actions", cursor="x").status == 400
    text = api.request("GET", "/v1/actions", format="csv").content.decode("utf-8-sig")
    assert [row["reason"] for row in csv.DictReader(text.splitlines())] == ["", "", "'=1+1"]


@on_both
def test_a_scoped_token_sees_only_its_own(start, clock):
    service = start(SECURED)
    operator = signed_in(service)
    signed_in(service, "runtime").store(
        *(run(f"{team}{n}", workflow=f"{team}/a.js") for team in ("pay", "stock") for n in (1, 2))
    )
    for team in ("pay", "stock"):
        operator.create(team, script=f"{team}/b.js", owner=team, expect={"every": "10m"})
    clock.advance(15)
    for team in ("pay", "stock"):
        [problem] = operator.get("/v1/problems", owner=team)["items"]
        operator.ok("PUT", f"/v1/problems/{problem['id']}/snooze", reason=team, **FOR_2H)
        operator.ok("PUT", f"/v1/executions/{team}1/pin", reason=team)
    operator.ok("DELETE", "/v1/executions", status="done", tree="true", reason="pay and stock")

    pay = signed_in(service, "auditor", workflows=["pay/*"])
    assert listed(pay, "kind", "reason", "runs", "partial") == [
        ("snooze", "pay", None, False),
        ("pin", "pay", 1, False),
        ("erase", None, 2, True),
    ]
    assert b"stock" not in pay.request("GET", "/v1/actions", format="csv").content
    assert listed(pay, "id", workflow="stock/a.js") == []
    assert listed(signed_in(service, "auditor", workflows=[]), "id") == []
    assert listed(signed_in(service, owners=["stock"]), "reason", kind="snooze") == [("stock",)]
    assert signed_in(service, "viewer").request("GET", "/v1/actions").status == 403


@on_both
def test_a_scoped_erasure_takes_its_words_from_its_own_actions_alone(start):
    service = start(SECURED)
    operator = signed_in(service)
    for team in ("pay", "stock"):
        signed_in(service, "runtime").store(run(team, workflow=f"{team}.js", params="Quuxley"))
        operator.ok("PUT", f"/v1/executions/{team}/pin", reason="For Quuxley")
    signed_in(service, workflows=["pay.js"]).ok(
        "DELETE", "/v1/executions", q="Quuxley", tree="true"
    )
    assert listed(operator, "reason", kind="pin") == [("<erased>",), ("For Quuxley",)]
