import json

import pytest

from tests.support.callers import SCRIPT
from tests.support.entries import T0, run
from tests.support.stored_events import StoredEvents


@pytest.fixture
def lose_last_event(sql, database_url):
    """As an asynchronous failover does."""
    last = "revision = (SELECT max(revision) FROM trigger_events)"
    return lambda: StoredEvents(sql, database_url).lose(last)


def etag(api, path):
    return api.request("GET", path).headers["ETag"]


def test_a_triggers_etag_notices_a_revision_written_again(start, lose_last_event):
    api = start()
    trigger = api.update(api.create(), name="lost")
    path = f"/v1/triggers/{trigger['id']}"
    held = {read: etag(api, read) for read in (path, "/v1/triggers")}
    lose_last_event()
    assert start().update(trigger, name="other")["revision"] == trigger["revision"]

    for read, old in held.items():
        assert api.request("GET", read, headers={"If-None-Match": old}).status == 200
    for method in ("PATCH", "DELETE"):
        answer = api.request(method, path, {"name": "x"}, {"If-Match": held[path]})
        assert (answer.status, answer.json["current"]["name"]) == (412, "other")
        assert "other content" in answer.json["detail"]
    assert api.request("PATCH", path, {}, {"If-Match": f"W/{etag(api, path)}"}).status == 200
    assert api.request("PATCH", path, {}, {"If-Match": '"2"'}).status == 200


def test_a_plans_etag_notices_a_revision_written_again(start, lose_last_event):
    api = start()
    api.create("kept"), api.create("lost")
    old = api.ok("POST", "/v1/triggers/apply", [], dryRun="true")["etag"]
    lose_last_event()
    start().create("other")

    for path, body, query in [
        ("/v1/triggers/apply", [], {"prune": "true"}),
        ("/v1/triggers/restore", None, {"to": 1}),
    ]:
        plan = api.ok("POST", path, body, dryRun="true", **query)
        assert plan["revision"] == 2
        assert api.request("POST", path, body, {"If-Match": f'"{old}"'}, **query).status == 412
        for tag in (plan["etag"], 2):
            guard = {"If-Match": f'"{tag}"'}
            assert api.request("POST", path, body, guard, dryRun="true", **query).status == 200


def test_an_applied_plans_etag_guards_the_next_apply(api):
    plan = api.ok("POST", "/v1/triggers/apply", [{"name": "a", "topic": "t", "script": SCRIPT}])
    guard = {"If-Match": f'"{plan["etag"]}"'}
    statuses = [
        api.request("POST", "/v1/triggers/apply", [], guard, prune="true").status for _ in "12"
    ]
    assert statuses == [200, 412]


def test_a_new_warning_changes_the_etag_and_fails_no_edit(start):
    def requiring(name):
        schema = {"type": "object", "required": [name]}
        return start(
            {"WORKFLOWS": json.dumps([{"name": "a", "script": SCRIPT, "parameters": schema}])}
        )

    before, after = requiring("a"), requiring("b")
    path = f"/v1/triggers/{before.create()['id']}"
    held = etag(before, path)
    assert before.request("GET", path, headers={"If-None-Match": held}).status == 304
    assert after.request("GET", path, headers={"If-None-Match": held}).status == 200
    assert after.request("DELETE", path, headers={"If-Match": held}).status == 204


@pytest.mark.parametrize("blank", ["", " ", ","])
def test_a_blank_if_match_changes_nothing(api, blank):
    path = f"/v1/triggers/{api.create()['id']}"
    for method, target, body, query in [
        ("PATCH", path, {"name": "b"}, {}),
        ("DELETE", path, None, {}),
        ("POST", "/v1/triggers/apply", [], {"prune": "true"}),
        ("POST", "/v1/triggers/restore", None, {"to": 0}),
    ]:
        answer = api.request(method, target, body, {"If-Match": blank}, **query)
        assert (answer.status, answer.json["field"]) == (400, "If-Match")
    assert api.get("/v1/triggers")["revision"] == 1


def test_the_exports_etag_follows_the_stored_events(api, sql, database_url):
    def status(held):
        return api.request("GET", "/v1/history/export", headers={"If-None-Match": held}).status

    api.create("first"), api.create("second")
    stored, sound = StoredEvents(sql, database_url), etag(api, "/v1/history/export")
    state = stored.rows()[0].state
    stored.change(1, "state", state.replace(b"first", b"other"))
    altered = etag(api, "/v1/history/export")
    assert status(sound) == 200
    stored.change(1, "state", state)
    assert (status(sound), status(altered)) == (304, 200)


def test_a_run_does_not_link_to_the_edit_that_took_its_revision(start, clock, lose_last_event):
    api = start()
    trigger = api.update(api.create(), name="lost")
    fired = {"id": trigger["id"], "revision": 2}
    api.store(run("r", "failed", T0 + 1000, trigger=fired, error="boom"))
    assert api.get("/v1/executions/r")["derived"]["triggerEdit"]["name"] == "lost"
    assert api.get("/v1/errors")["items"][0]["triggerEdit"]["name"] == "lost"
    lose_last_event()
    clock.advance(minutes=1)
    assert api.update(trigger, name="other")["revision"] == 2
    assert "triggerEdit" not in api.get("/v1/executions/r")["derived"]
    assert "triggerEdit" not in api.get("/v1/errors")["items"][0]
