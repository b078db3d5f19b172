"""What a token with `owners` or `workflows` may do with triggers, and what it sees of them."""

import csv
import io
import json
from types import SimpleNamespace

import pytest

from tests.support.entries import run
from tests.support.tokens import SECURED, signed_in

MARKER = "only-for-shipping"
SCHEMA = {"type": "object", "additionalProperties": False, "required": ["needed"]}
WORKFLOWS = json.dumps([{"name": "pack", "script": "shipping/pack.js", "parameters": SCHEMA}])


@pytest.fixture
def teams(start):
    admin = signed_in(start(SECURED | {"WORKFLOWS": WORKFLOWS}, projector=False))
    shipping = {"script": "shipping/pack.js", "owner": "shipping", "params": {MARKER: 1}}
    own = admin.create("Charge", script="billing/charge.js", owner="billing", params={"a": 1})
    other = admin.create("Pack", reason=MARKER, **shipping)
    other = admin.update(other, reason=MARKER, params={MARKER: 2})
    admin.delete(gone := admin.create("Gone", **shipping))
    billing = signed_in(admin, workflows=["billing/*"], owners=["billing"])
    return SimpleNamespace(admin=admin, billing=billing, own=own, other=other, gone=gone)


def path(trigger):
    return f"/v1/triggers/{trigger['id']}"


def entry(name="New", script="billing/new.js", **fields):
    return {"name": name, "topic": "a.b", "script": script, **fields}


def names(answer):
    return [item["name"] for item in answer["items"]]


@pytest.mark.parametrize("scope", [{"owners": ["billing"]}, {"workflows": ["billing/*"]}])
def test_no_read_shows_another_teams_params(teams, scope):
    billing = signed_in(teams.admin, **scope)
    for verb, target, query in [
        ("GET", "/v1/triggers", {}),
        ("GET", "/v1/triggers", {"enabled": "true", "periods": "true"}),
        ("GET", "/v1/triggers", {"revision": 2}),
        ("GET", "/v1/triggers", {"deleted": "true"}),
        ("GET", path(teams.other), {}),
        ("GET", "/v1/triggers/match", {"topic": "file.uploaded"}),
        ("GET", "/v1/history", {}),
        ("GET", "/v1/history", {"format": "csv"}),
        ("GET", "/v1/history/diff", {"from": 2}),
        ("POST", "/services/dag/listTriggers", {}),
    ]:
        whole = teams.admin.request(verb, target, **query)
        held = {"If-None-Match": whole.headers.get("ETag", '"none"')}
        seen = billing.request(verb, target, headers=held, **query)
        assert MARKER.encode() in whole.content, target
        assert seen.status == 200, target
        assert MARKER.encode() not in seen.content, target
        assert b"hidden" in seen.content.lower(), target
    assert billing.get(path(teams.own))["params"] == {"a": 1}
    assert "warnings" not in billing.get(path(teams.other))
    assert billing.get("/v1/history/verification")["verified"]
    export = billing.request("GET", "/v1/history/export", headers={"If-None-Match": "*"})
    assert export.status == 403
    assert "without workflows or owners" in export.json["detail"]


def test_the_edit_beside_an_own_run_hides_the_params_of_anothers_trigger(teams, clock):
    fired = {"id": teams.other["id"], "revision": teams.other["revision"]}
    entry = run("r", started=clock() + 1000, workflow="billing/a.js", trigger=fired)
    signed_in(teams.admin, "runtime").store(entry)
    edit = teams.billing.get("/v1/executions/r")["derived"]["triggerEdit"]
    assert edit["after"]["paramsHidden"]
    assert MARKER not in json.dumps(edit)


def test_no_edit_reaches_past_the_scope(teams):
    own, other, gone = teams.own, teams.other, teams.gone
    apply, restore = "/v1/triggers/apply", "/v1/triggers/restore"

    def file(*entries, owner="billing"):
        return {"owner": owner, "triggers": entries}

    for verb, target, body, query in [
        ("PATCH", path(other), {}, {}),
        ("PATCH", path(other), {"owner": "billing", "script": "billing/a.js"}, {}),
        ("PATCH", path(own), {"owner": "shipping"}, {}),
        ("PATCH", path(own), {"owner": None}, {}),
        ("PATCH", path(own), {"script": "shipping/pack.js"}, {}),
        ("DELETE", path(other), None, {}),
        ("POST", "/v1/triggers", entry(owner="shipping"), {}),
        ("POST", "/v1/triggers", entry(script="shipping/pack.js", enabled=False), {}),
        ("POST", apply, [], {"prune": "true"}),
        ("POST", apply, file(owner="shipping"), {"prune": "true", "dryRun": "true"}),
        ("POST", apply, file(entry("Pack")), {"takeOver": "true", "dryRun": "true"}),
        ("POST", apply, file(entry(), entry("Mine", id=other["id"])), {}),
        ("POST", apply, file(entry(id=gone["id"])), {}),
        ("POST", restore, None, {"trigger": gone["id"]}),
        ("POST", restore, None, {"trigger": other["id"], "to": 2, "dryRun": "true"}),
        ("POST", restore, None, {"owner": "shipping", "to": 0}),
        ("POST", "/services/dag/updateTrigger", {"id": other["id"], "updates": {}}, {}),
        ("POST", "/services/dag/deleteTrigger", {"id": other["id"]}, {}),
    ]:
        answer = teams.billing.request(verb, target, body, **query)
        assert answer.status == 403, (target, body, query)
        assert MARKER.encode() not in answer.content
    assert teams.billing.request("PATCH", path(other), {}, {"If-Match": '"1"'}).status == 403
    assert teams.admin.get("/v1/triggers")["revision"] == 5


def test_a_team_creates_prunes_and_restores_its_own(teams):
    billing = teams.billing
    created = billing.call("createTrigger", input=entry())
    assert billing.get(path(created))["owner"] == "billing"
    plan = billing.ok("POST", "/v1/triggers/apply", {"owner": "billing", "items": []}, prune="true")
    assert names(plan) == ["Charge", "New"]
    assert names(billing.ok("POST", "/v1/triggers/restore", to=1)) == ["Charge"]
    assert teams.admin.get(path(teams.other)) == teams.other
    assert teams.admin.get("/v1/history/verification")["verified"]


def test_a_token_with_only_workflows_edits_the_triggers_that_run_them(teams):
    caller = signed_in(teams.admin, workflows=["billing/*"])
    assert caller.update(teams.own, topic="a.b")["topic"] == "a.b"
    assert caller.request("PATCH", path(teams.other), {"script": "billing/a.js"}).status == 403
    teams.admin.create("Theirs", script="shipping/pack.js")
    caller.create("Ours", script="billing/a.js")
    assert names(caller.ok("POST", "/v1/triggers/apply", [], prune="true")) == ["Ours"]


def test_an_empty_list_allows_nothing(teams):
    for scope in ({"owners": []}, {"workflows": []}):
        caller = signed_in(teams.admin, **scope)
        assert caller.request("POST", "/v1/triggers", entry()).status == 403
        assert all(trigger["paramsHidden"] for trigger in caller.get("/v1/triggers")["items"])


def test_an_own_trigger_that_runs_anothers_workflow_can_only_be_stopped(teams):
    teams.admin.update(teams.own, script="shipping/pack.js")
    assert teams.billing.request("PATCH", path(teams.own), {"params": {"a": 2}}).status == 403
    teams.billing.update(teams.own, enabled=False)
    assert teams.billing.request("PATCH", path(teams.own), {"enabled": True}).status == 403


def test_a_trigger_that_changes_hands_shows_each_team_its_own_versions(teams):
    teams.admin.update(teams.own, owner="shipping", params={MARKER: 3}, reason=MARKER)
    [edit] = teams.billing.get("/v1/history", after=5)["items"]
    assert edit["changes"][0] == {"field": "params", "before": {"a": 1}, "after": "(hidden)"}
    assert (edit["reason"], edit["reasonHidden"]) == (None, True)
    assert teams.billing.request("POST", "/v1/triggers/restore", to=1).status == 403


def test_a_replayed_create_does_not_answer_a_narrower_token(teams):
    once = {"Idempotency-Key": "k"}
    teams.admin.request("POST", "/v1/triggers", entry(owner="shipping"), once)
    assert (
        teams.billing.request("POST", "/v1/triggers", entry(owner="shipping"), once).status == 403
    )


def test_hidden_params_are_not_fired_or_written_back(teams):
    runtime = signed_in(teams.admin, "runtime", owners=["billing"])
    assert names(runtime.call("activeTriggers")) == ["Charge"]
    assert names(runtime.get("/v1/triggers", enabled="true")) == ["Charge"]
    answer = teams.admin.request("POST", "/v1/triggers", teams.billing.get(path(teams.other)))
    assert (answer.status, answer.json["field"]) == (400, "paramsHidden")


def test_the_history_is_filtered_by_owner(teams):
    admin, odd = teams.admin, 'Café "%"'
    admin.update(teams.other, params={"owner": "billing"})
    admin.update(teams.own, owner=odd)

    def revisions(**query):
        page = admin.get("/v1/history", limit=1, **query)
        rest = revisions(**query | {"cursor": page["nextCursor"]}) if page["nextCursor"] else []
        return [edit["revision"] for edit in page["items"]] + rest

    assert revisions(owner="billing") == [1, 7]
    assert revisions(owner="shipping", order="newest") == [6, 5, 4, 3, 2]
    assert revisions(owner=odd) == [7]
    assert names(admin.get("/v1/history/diff", owner="shipping", **{"from": 0})) == ["Pack"]
    text = admin.request("GET", "/v1/history", format="csv", owner="billing").content.decode()
    assert {row["owner"] for row in csv.DictReader(io.StringIO(text))} == {"billing", odd}
    assert admin.request("GET", "/v1/history", owner="").status == 400


def test_an_owner_that_differs_only_in_case_is_refused(teams):
    admin, file = teams.admin, {"owner": "Billing", "triggers": [entry("Charge")]}
    for answer in (
        admin.request("POST", "/v1/triggers", entry(owner="Billing")),
        admin.request("PATCH", path(teams.other), {"owner": "BILLING"}),
        admin.request("POST", "/v1/triggers/apply", file),
    ):
        assert answer.status == 400
        assert "differs only in case" in answer.json["detail"]
    # A whole team may change its spelling.
    assert names(admin.ok("POST", "/v1/triggers/apply", file, takeOver="true")) == ["Charge"]
