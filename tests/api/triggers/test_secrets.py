"""A new secret is kept out of the trigger history; one that is already there breaks nothing."""

import json

import pytest
from playwright.sync_api import expect

from domain.triggers import editing
from tests.support.browser import chromium
from tests.support.callers import SCRIPT
from tests.support.cli import Cli
from tests.support.stored_events import StoredEvents

FIELDS = {"name": "Sync", "topic": "t", "script": SCRIPT}
LEAKY = FIELDS | {"params": {"password": "hunter2"}}


@pytest.fixture
def old(api, monkeypatch):
    """A trigger that was stored when secrets were accepted."""
    with monkeypatch.context() as patch:
        patch.setattr(editing, "refuse_new_secrets", lambda *_: None)
        return api.create(**LEAKY)


def test_every_way_in_refuses_it_and_stores_nothing(api):
    clean = api.create("Clean")["id"]
    for method, path, body, query in [
        ("POST", "/v1/triggers", LEAKY, {}),
        ("PATCH", f"/v1/triggers/{clean}", LEAKY, {}),
        ("POST", "/v1/triggers/apply", [FIELDS | {"name": "Other"}, LEAKY], {}),
        ("POST", "/v1/triggers/apply", [LEAKY], {"dryRun": "true"}),
        ("POST", "/services/dag/createTrigger", {"input": LEAKY}, {}),
        ("POST", "/services/dag/updateTrigger", {"id": clean, "updates": LEAKY}, {}),
    ]:
        answer = api.request(method, path, body, **query)
        assert answer.status == 400
        assert b"'params.password' of 'Sync' holds a secret" in answer.content
        assert (b"${DB_PASSWORD}" in answer.content, b"hunter2" in answer.content) == (True, False)
    assert api.get("/v1/triggers")["revision"] == 1


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({"db": {"url": "postgresql://app:hunter2@db/shop"}}, "params.db.url"),
        ({"env": [{"name": "DB_PASSWORD", "value": "hunter2"}]}, "params.env[0].value"),
        ({"headers": [["Authorization", "Bearer hunter2"]]}, "params.headers[0][1]"),
        ({"API_KEY_PROD": "hunter2"}, "params.API_KEY_PROD"),
        ({"webhook_url": "https://chat.example/hooks/hunter2"}, "params.webhook_url"),
        ({"token": "swordfish"}, "params.token"),
        ({"apiKey": "${KEY:-hunter2}"}, "params.apiKey"),
        ({"redis://:hunter2@h": {"token": "x"}}, "params"),
    ],
)
def test_the_field_is_named_and_the_secret_is_not(api, params, field):
    answer = api.request("POST", "/v1/triggers", FIELDS | {"params": params})
    assert answer.json["detail"].startswith(repr(field))
    assert b"hunter2" not in answer.content


def test_references_and_ordinary_params_pass(api):
    references = ["${DB_PASSWORD}", "$DB_PASSWORD", "{{ secrets.db }}", "vault:shop/db", "", None]
    params = {
        "jobs": [{"password": value} for value in [*references, {"secretRef": "db"}]],
        "url": "postgresql://app:${DB_PASSWORD}@db/shop?token=${TOKEN}",
        "headers": {"Authorization": "Bearer ${TOKEN}"},
        "max_tokens": 512,
        "swap": {"token": "USDC", "pair": "USDC/EUR"},
        "passwordName": "DB_PASSWORD",
    }
    assert api.create(params=params)["params"] == params


def test_a_stored_secret_does_not_stop_edits_or_restores(api, old):
    assert api.ok("POST", "/v1/triggers/apply", [LEAKY])["items"] == []
    api.update(old, enabled=False)
    api.update(old, params={"password": "hunter2", "retries": 3})
    changed = {"params": {"password": "hunter3"}}
    assert api.request("PATCH", f"/v1/triggers/{old['id']}", changed).status == 400
    assert api.request("POST", "/v1/triggers", LEAKY).status == 400

    api.update(old, params={"password": "${DB_PASSWORD}"})
    api.delete(old)
    api.ok("POST", "/v1/triggers/restore", to=old["revision"])
    assert api.get(f"/v1/triggers/{old['id']}")["params"] == LEAKY["params"]


def test_a_stored_secret_verifies_and_survives_a_repair(api, serve, sql, database_url, request):
    api.create("First")
    old = request.getfixturevalue("old")
    service = serve(workers=1)
    cli = Cli(service.url)
    cli("history", "verify")
    StoredEvents(sql, database_url).lose("revision = 1")
    cli("history", "repair", "--database-url", database_url, "--actor", "on-call")
    cli("history", "verify")
    assert service.get(f"/v1/triggers/{old['id']}")["params"] == LEAKY["params"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_command_line_and_the_console_show_the_refusal(serve):
    api, params = serve(workers=1), json.dumps(LEAKY["params"])
    cli, message = Cli(api.url), "'params.password' of 'Sync' holds a secret"
    create = "triggers", "create", "Sync", "--topic", "t", "--script", SCRIPT, "--params", params
    assert message in cli.fails(*create)
    assert message in cli.fails("triggers", "apply", "-", stdin=json.dumps([LEAKY]).encode())

    api.create("Sync")
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{api.url}/#/triggers")
        page.get_by_label("Edit Sync").click()
        form = page.get_by_role("dialog", name="Edit trigger")
        form.get_by_label("Parameters").fill(params)
        form.get_by_role("button", name="Save").click()
        expect(form.get_by_text(message)).to_be_visible()
