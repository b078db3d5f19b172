import json

import pytest

from tests.support.callers import SCRIPT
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
