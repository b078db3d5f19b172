import json

import pytest

from tests.support.callers import SCRIPT

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
WORKFLOWS = [
    {"name": "a", "script": SCRIPT, "parameters": SCHEMA},
    {"name": "b", "script": "broken.js", "parameters": {"type": "object", "$ref": "#/nowhere"}},
]
CLEAN = {"name": "a", "topic": "t", "script": SCRIPT, "params": {"n": 1}}
DOUBTS = {
    "workflow_missing": {"script": "gone.js"},
    "matches_announcements": {"topic": "dag.>"},
    "params_invalid": {"params": {"n": "one"}},
    "params_unchecked": {"script": "broken.js"},
}


@pytest.fixture
def api(start):
    return start({"WORKFLOWS": json.dumps(WORKFLOWS)})


def ways_to_save(api, fields):
    """Each is a request that would save a trigger with these fields, and what it needs first."""

    def clean():
        return api.create(**CLEAN)["id"]

    def deleted():
        trigger = api.create(**fields)
        # A restore beside a like trigger has a warning of its own.
        for other in api.get("/v1/triggers")["items"]:
            if other["name"] in (trigger["name"], CLEAN["name"]):
                api.delete(other)
        return trigger["id"]

    yield "POST", "/v1/triggers", fields, {}
    yield "PATCH", f"/v1/triggers/{clean()}", fields, {}
    yield "POST", "/services/dag/createTrigger", {"input": fields}, {}
    yield "POST", "/services/dag/updateTrigger", {"id": clean(), "updates": fields}, {}
    for dry_run in ("true", "false"):
        yield "POST", "/v1/triggers/apply", [fields | {"id": clean()}], {"dryRun": dry_run}
        yield "POST", "/v1/triggers/restore", None, {"trigger": deleted(), "dryRun": dry_run}


@pytest.mark.parametrize("code", DOUBTS)
def test_every_way_to_save_gives_the_same_warning(api, code):
    fields = CLEAN | DOUBTS[code]
    [wanted] = api.get(f"/v1/triggers/{api.create(**fields)['id']}")["warnings"]
    assert wanted["code"] == code
    for method, path, body, query in ways_to_save(api, fields):
        [warning] = api.ok(method, path, body, **query)["warnings"]
        assert warning.items() >= wanted.items(), path


@pytest.mark.parametrize("code", DOUBTS)
def test_strict_refuses_every_way_and_saves_nothing(api, code):
    fields = CLEAN | DOUBTS[code]
    [warning] = api.create(**fields)["warnings"]
    for method, path, body, query in ways_to_save(api, fields):
        before = api.get("/v1/triggers")
        answer = api.request(method, path, body, strict="true", **query)
        assert answer.status == 400, path
        assert warning["message"] in (answer.json.get("detail") or answer.json["error"])
        assert api.get("/v1/triggers") == before


def test_strict_saves_what_has_no_warnings(api):
    api.create("not this edit's concern", script="gone.js")
    for method, path, body, query in ways_to_save(api, CLEAN | {"name": "b"}):
        assert not api.ok(method, path, body, strict="true", **query).get("warnings"), path


def test_a_plan_warns_of_a_listed_trigger_that_it_does_not_change(api):
    trigger = api.create("old", script="gone.js")
    plan = api.ok("POST", "/v1/triggers/apply", [{"name": "old"}, CLEAN], dryRun="true")
    assert [(w["triggerId"], w["name"]) for w in plan["warnings"]] == [(trigger["id"], "old")]


def test_a_mistyped_parameter_is_listed_beside_a_plans_own_warnings(api):
    plan = api.ok("POST", "/v1/triggers/apply", [CLEAN | {"script": "gone.js"}], prun="true")
    assert {w["code"] for w in plan["warnings"]} == {"workflow_missing", "unknown_parameter"}


def test_a_trigger_with_doubtful_params_still_fires(api):
    trigger = api.create(**CLEAN | DOUBTS["params_invalid"])
    assert api.get("/v1/triggers/match", topic="t")["fires"] == [trigger]


@pytest.mark.parametrize("environment", [{}, {"WORKFLOWS": " "}])
def test_without_a_catalogue_no_script_is_missing_from_it(start, environment):
    api = start(environment)
    trigger = api.ok("POST", "/v1/triggers", CLEAN, strict="true")
    assert "warnings" not in trigger
    assert api.get("/v1/triggers/match", topic="t")["fires"] == [trigger]
