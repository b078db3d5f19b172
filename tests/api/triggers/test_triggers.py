import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from domain.triggers import trigger_set
from tests.support.callers import SCRIPT
from tests.support.databases import on_both

VALID = {"name": "Unpack", "topic": "file.uploaded.>", "script": SCRIPT}


def revision(api):
    return api.get("/v1/triggers")["revision"]


def test_an_edit_on_one_worker_is_seen_by_the_next_read_on_another(start):
    first, second = start(), start()
    created = first.request("POST", "/v1/triggers", VALID)
    trigger = created.json

    assert created.status == 201
    assert re.fullmatch("[0-9A-HJKMNP-TV-Z]{26}", trigger["id"])
    assert trigger.items() >= (VALID | {"enabled": True, "revision": 1}).items()
    assert "params" not in trigger
    assert second.get(created.headers["Location"]) == trigger

    disabled = second.update(trigger, enabled=False)
    assert (disabled["name"], disabled["createdAt"]) == ("Unpack", trigger["createdAt"])
    head = first.get("/v1/history")["items"][-1]["hash"]
    assert first.get("/v1/triggers") == {"items": [disabled], "revision": 2, "hash": head}
    assert first.get("/v1/triggers", enabled="true")["items"] == []

    first.delete(trigger)
    assert second.request("GET", created.headers["Location"]).status == 404


def test_the_originals_methods_reach_the_same_triggers(api):
    wrapped = api.call("createTrigger", input=VALID, reason="first")
    bare = api.call("createTrigger", **VALID, params={"keep": True}, enabled=False)

    assert [t["id"] for t in api.call("activeTriggers")["items"]] == [wrapped["id"]]
    disabled = api.call("listTriggers", params={"filter": {"enabled": {"eq": False}}})
    assert disabled == {"items": [api.get(f"/v1/triggers/{bare['id']}")], "totalCount": 1}
    assert api.call("updateTrigger", id=bare["id"], updates={"name": "B"})["params"] == {
        "keep": True
    }
    assert api.call("deleteTrigger", id=bare["id"]) is True
    assert api.call("deleteTrigger", id=bare["id"]) is False
    assert api.call("updateTrigger", id=bare["id"], updates={}) is None
    assert api.get("/v1/history")["items"][0]["reason"] == "first"


@on_both
def test_params_are_kept_exactly(start):
    params = (
        b'{"z":123456789012345678901234567890,"a":1.10,"t":{"_type_":"x","_data_":1},"n":"\\u0000"}'
    )
    start().ok(
        "POST", "/v1/triggers", b'{"name":"a","topic":"a","script":"a","params":%b}' % params
    )

    restarted = start()
    assert params in restarted.request("GET", "/v1/triggers").content
    assert params in restarted.request("GET", "/v1/history").content


def test_params_are_replaced_whole_and_null_removes_them(api):
    trigger = api.create(params={"a": 1, "b": 2})
    assert api.update(trigger, params={"a": 1})["params"] == {"a": 1}
    assert api.update(trigger, params={"a": True})["params"]["a"] is True
    assert "params" not in api.update(trigger, params=None)


def test_an_edit_that_changes_nothing_appends_nothing(api):
    trigger = api.create(script="missing.js", params={"a": 1, "b": 2})

    assert api.ok("PATCH", f"/v1/triggers/{trigger['id']}", trigger | {"revision": 9}) == trigger
    assert api.update(trigger, params={"b": 2.0, "a": 1}) == trigger
    assert revision(api) == 1


def test_bad_fields_are_refused_by_name(api):
    topics = ["a..b", "a.>.b", "orders*", ".a", "a.", "a b", "a\r\nPUB", "a\u00a0b", "é" * 128, ""]
    cases = [{"topic": topic} for topic in topics]
    cases += [{"name": " "}, {"name": None}, {"name": "x" * 1001}, {"script": 7}, {"colour": "red"}]
    cases += [{"enabled": "no"}, {"params": []}, {"params": {"a": "x" * 65536}}]
    for fields in cases:
        answer = api.request("POST", "/v1/triggers", VALID | fields)
        assert (answer.status, [answer.json["field"]]) == (400, list(fields)), fields

    assert api.request("POST", "/v1/triggers", {"name": "a"}).json["detail"] == "topic is required"
    assert (
        "surrogate"
        in api.request("POST", "/v1/triggers", VALID | {"params": {"a": "\ud83d"}}).json["detail"]
    )
    assert revision(api) == 0


@pytest.mark.parametrize(
    ("fields", "code"),
    [({"script": "gone.js"}, "workflow_missing"), ({"topic": "dag.>"}, "matches_announcements")],
)
def test_a_doubtful_trigger_is_saved_with_a_warning(api, fields, code):
    assert [warning["code"] for warning in api.create(**fields)["warnings"]] == [code]
    assert api.call("createTrigger", input=VALID | fields)["warnings"][0]["code"] == code


def test_the_number_of_triggers_is_limited(api, monkeypatch):
    monkeypatch.setattr(trigger_set, "MAX_TRIGGERS", 1)
    api.create()
    assert "limit" in api.request("POST", "/v1/triggers", VALID).json["detail"]


@on_both
def test_of_two_edits_with_one_if_match_one_wins(start):
    workers = [start(), start()]
    path = f"/v1/triggers/{workers[0].create(script='missing.js')['id']}"
    held = {"If-Match": workers[0].request("GET", path).headers["ETag"]}

    with ThreadPoolExecutor(2) as threads:
        answers = threads.map(
            lambda n: workers[n].request("PATCH", path, {"name": f"w{n}"}, held), range(2)
        )
    won, lost = sorted(answers, key=lambda answer: answer.status)

    assert (won.status, lost.status) == (200, 412)
    assert lost.json["current"]["name"] == won.json["name"]
    assert workers[0].request("DELETE", path, headers=held).status == 412
    assert workers[0].request("DELETE", path, headers={"If-Match": '"2"'}).status == 204


@on_both
def test_a_reader_that_follows_twenty_concurrent_edits_misses_none(start):
    workers, reader, events = [start() for _ in range(4)], start(), []
    with ThreadPoolExecutor(20) as threads:
        edits = [threads.submit(workers[n % 4].create, f"t{n}") for n in range(20)]
        while not all(edit.done() for edit in edits) or len(events) < revision(reader):
            events += reader.get("/v1/history", after=len(events), limit=3)["items"]

    assert [event["revision"] for event in events] == list(range(1, 21))
    assert [e["previousHash"] for e in events[1:]] == [e["hash"] for e in events[:-1]]
    replayed = {event["triggerId"]: event["after"] for event in events}
    assert replayed == {t["id"]: t for t in reader.get("/v1/triggers")["items"]}
    assert replayed == {edit.result()["id"]: edit.result() for edit in edits}


def test_a_retried_create_makes_one_trigger(start):
    workers, trigger = [start(), start()], {"name": "a", "topic": "t", "script": "s"}

    def create(attempt, body=trigger):
        return workers[attempt % 2].request("POST", "/v1/triggers", body, {"Idempotency-Key": "k"})

    with ThreadPoolExecutor(8) as threads:
        assert len({answer.json["id"] for answer in threads.map(create, range(8))}) == 1
    assert create(0, trigger | {"name": "b"}).status == 409
    assert workers[0].get("/v1/history")["revision"] == 1


def test_an_empty_idempotency_key_is_no_key(api):
    answers = [api.request("POST", "/v1/triggers", VALID, {"Idempotency-Key": ""}) for _ in "12"]
    assert [(answer.status, answer.json["revision"]) for answer in answers] == [(201, 1), (201, 2)]


@pytest.mark.parametrize("params", [b'{"a":1,"a":2}', b'{"x":[{"a":1,"\\u0061":1}]}'])
def test_params_that_repeat_a_key_are_refused(api, params):
    body = b'{"name":"a","topic":"a","script":"a","params":%b}' % params
    problem = api.request("POST", "/v1/triggers", body).json
    assert (problem["field"], problem["detail"]) == ("params", "params repeats the key 'a'")
