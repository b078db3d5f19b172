import json

import pytest

from domain.triggers.schedule import Expect
from tests.support.callers import SCRIPT

NEW = {"owner": "billing", "expect": {"every": "1d", "within": "1h 30m"}}


def new_fields(trigger):
    return {field: trigger[field] for field in NEW if field in trigger}


def test_durations_have_lengths():
    assert (Expect("1d").every_ms, Expect("1d").within_ms) == (86_400_000, None)
    assert (Expect(within="2s").every_ms, Expect(within="2s").within_ms) == (None, 2000)


def test_both_are_set_replaced_and_removed(api):
    trigger = api.create(**NEW)
    assert new_fields(api.get(f"/v1/triggers/{trigger['id']}")) == NEW
    assert api.update(trigger, expect={"every": "2s", "within": None})["expect"] == {"every": "2s"}
    assert new_fields(api.update(trigger, owner=None, expect={})) == {}
    assert api.update(trigger, owner=None, expect=None)["revision"] == 3
    assert api.get("/v1/history")["items"][2]["changes"] == [
        {"field": "owner", "before": "billing", "after": None},
        {"field": "expect", "before": {"every": "2s"}, "after": None},
    ]
    assert api.get("/v1/history/verification")["verified"]


def test_a_trigger_without_them_is_stored_without_them(api):
    api.create(owner=None, expect=None)
    event = json.loads(api.request("GET", "/v1/history/export").content)
    assert new_fields(event["after"]) == {}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"expect": "1d"}, "expect must be an object"),
        ({"expect": {"evry": "1d"}}, "not 'evry'"),
        ({"expect": {"every": 90}}, "expect.every must be a duration such as 90s"),
        ({"expect": {"every": "1M"}}, "expect.every must be a duration"),
        ({"expect": {"within": "0s"}}, "expect.within must be more than 0"),
        ({"expect": {"within": "999999999999w"}}, "at most 3650d"),
        ({"owner": " "}, "owner must not be blank"),
        ({"owner": "a\x00"}, "no control characters"),
        ({"owner": "a" * 101}, "1 to 100 characters"),
    ],
)
def test_a_bad_value_is_named(api, fields, message):
    body = {"name": "a", "topic": "t", "script": SCRIPT} | fields
    answer = api.request("POST", "/v1/triggers", body)
    assert (answer.status, message in answer.json["detail"]) == (400, True)


def test_the_originals_methods_neither_show_nor_drop_them(api):
    trigger = api.create(**NEW)
    update = {"id": trigger["id"], "updates": {"name": "b"}}
    shown = [
        api.ok("POST", "/services/dag/updateTrigger", update),
        *api.ok("POST", "/services/dag/listTriggers", {})["items"],
        *api.ok("POST", "/services/dag/activeTriggers", {})["items"],
    ]
    assert [new_fields(each) for each in shown] == [{}, {}, {}]
    api.ok("POST", "/services/dag/updateTrigger", update | {"updates": shown[0] | {"name": "c"}})
    assert new_fields(api.get(f"/v1/triggers/{trigger['id']}")) == NEW


def test_a_restore_puts_them_back_and_takes_them_away(api):
    api.update(api.create(), **NEW)
    for revision, fields in [(1, {}), (2, NEW)]:
        api.ok("POST", "/v1/triggers/restore", to=revision)
        assert new_fields(api.get("/v1/triggers")["items"][0]) == fields


def test_the_diff_and_the_csv_show_them(api):
    api.update(api.create(), **NEW)
    [change] = api.get("/v1/history/diff", **{"from": 1})["items"]
    assert {each["field"]: each["after"] for each in change["changes"]} == NEW
    rows = api.request("GET", "/v1/history", format="csv").content.decode()
    assert '"owner","","billing"' in rows
    assert '"expect","","{""every"":""1d"",""within"":""1h 30m""}"' in rows


def test_an_idempotency_key_does_not_hide_a_missing_owner(api):
    body, key = {"name": "a", "topic": "t", "script": SCRIPT}, {"Idempotency-Key": "k"}
    statuses = [api.request("POST", "/v1/triggers", b, key).status for b in (body | NEW, body)]
    assert statuses == [201, 409]
