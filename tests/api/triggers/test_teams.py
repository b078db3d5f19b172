"""Files and restores that belong to one owner."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.triggers.names import plain_name
from tests.support.callers import SCRIPT

APPLY = "/v1/triggers/apply"


def file(owner, *names, **fields):
    entries = [{"name": name, "topic": f"{owner}.t", "script": SCRIPT} | fields for name in names]
    return {"triggers": entries} | ({"owner": owner} if owner else {})


def apply(api, body, **query):
    items = api.ok("POST", APPLY, body, prune="true", **query)["items"]
    return [(change["type"], change.get("owner"), change["name"]) for change in items]


def refusal(api, body, **query):
    before, answer = api.get("/v1/triggers"), api.request("POST", APPLY, body, **query)
    assert (answer.status, api.get("/v1/triggers")) == (400, before)
    return answer.json["detail"]


def test_each_file_matches_and_prunes_only_its_owners_triggers(api):
    owners = ("billing", "search", None)
    for owner in owners:
        assert apply(api, file(owner, "nightly")) == [("created", owner, "nightly")]
    for owner in owners:
        assert apply(api, file(owner, "nightly")) == []
        assert apply(api, file(owner, "nightly", topic="b")) == [("updated", owner, "nightly")]
    for owner in owners:
        assert apply(api, file(owner)) == [("deleted", owner, "nightly")]


@pytest.mark.parametrize(("had", "gets"), [("a", "b"), ("a", None), (None, "b")])
@pytest.mark.parametrize("by_id", [True, False])
def test_taking_over_is_explicit(api, had, gets, by_id):
    trigger, other = api.create("nightly", owner=had), api.create("other", owner=had)
    body = file(gets, "nightly", **({"id": trigger["id"]} if by_id else {}))
    if by_id:
        assert "--take-over" in refusal(api, body)
    assert apply(api, body, takeOver="true") == [("updated", gets, "nightly")]
    taken, left = api.get("/v1/triggers")["items"]
    assert (taken["id"], taken.get("owner"), left) == (trigger["id"], gets, other)


def test_a_take_over_prefers_ones_own_then_nobodys_and_never_guesses(api):
    theirs = [api.create("nightly", owner=owner) for owner in ("a", "b")]
    assert "ambiguous" in refusal(api, file("c", "nightly"), takeOver="true")
    api.create("nightly")
    assert apply(api, file("c", "nightly"), takeOver="true") == [("updated", "c", "nightly")]
    api.create("nightly")
    assert apply(api, file("c", "nightly"), takeOver="true") == []
    assert api.get("/v1/triggers")["items"][:2] == theirs


def test_an_owner_added_to_a_file_warns_that_both_triggers_fire(api):
    apply(api, body := file(None, "nightly"))
    body["owner"] = "billing"
    [warning] = api.ok("POST", APPLY, body, dryRun="true")["warnings"]
    assert warning["code"] == "duplicate"
    assert "--take-over" in refusal(api, body, strict="true")
    assert "warnings" not in api.ok("POST", APPLY, body, takeOver="true")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"owner": None, "triggers": []}, "owner is null"),
        ({"owner": "", "triggers": []}, "owner must not be blank"),
        ({"Owner": "a", "triggers": []}, "is it owner?"),
        ({"onwer": "a", "triggers": []}, "is it owner?"),
        ({"owners": ["a"], "triggers": []}, "is it owner?"),
        ([{"name": "a", "owner": "a"}], "once, at the top"),
        ({"owner": "b", "triggers": [{"name": "a", "owner": "a"}]}, "once, at the top"),
    ],
)
def test_a_doubtful_owner_prunes_nothing(api, body, message):
    api.create()
    assert message in refusal(api, body, prune="true")


def test_an_owners_listing_applies_without_a_change(api):
    api.create("a"), api.create("b", owner="billing", expect={"every": "1d"})
    listing = api.get("/v1/triggers", owner="billing")
    assert ([trigger["name"] for trigger in listing["items"]], apply(api, listing)) == (["b"], [])


@pytest.mark.parametrize(
    "typed", ["Café\u00a0run", "Café run ", "Cafe\u0301 run", "\ufeffCafé  run\u200b"]
)
def test_a_name_or_owner_that_looks_the_same_is_the_same(api, typed):
    clean, odd = file("Café run", "Café run", topic="t"), file(typed, typed, topic="t")
    assert apply(api, odd) == [("created", "Café run", "Café run")]
    assert apply(api, clean) == apply(api, odd) == []
    assert "name repeats" in refusal(api, file("new", "Café run", typed))

    api.create(typed, "t")
    assert apply(api, file(None, "Café run", topic="t")) == []


def test_stored_names_that_look_alike_are_told_apart_by_their_spelling(api):
    api.create("a", "t"), api.create("a ", "t")
    assert apply(api, file(None, "a ", "a", topic="t")) == []
    assert "ambiguous" in refusal(api, file(None, " a"))


@settings(derandomize=True)
@given(st.text("ae\u0301\u00a0 \u200b\té"))
def test_a_plain_name_is_its_own_plain_name(name):
    assert plain_name(plain_name(name)) == plain_name(name)


def test_a_restore_can_keep_to_one_owner(api):
    apply(api, file("a", "old")), apply(api, file("b", "old"))
    apply(api, file("a", "new")), apply(api, file("b", "new"))
    assert api.request("POST", "/v1/triggers/restore", to=2, owner="").status == 400
    api.ok("POST", "/v1/triggers/restore", to=2, owner="a")
    found = {(t["owner"], t["name"]) for t in api.get("/v1/triggers")["items"]}
    assert found == {("a", "old"), ("b", "new")}


def test_a_plan_names_the_scripts_that_it_concerns(api):
    for name in ("moved", "pruned", "off"):
        api.create(name, script=f"{name}.js", enabled=name != "off")
    api.create("theirs", script="theirs.js", owner="b")
    body = [{"name": "moved", "script": "new.js"}, {"name": "off"}]
    plan = api.ok("POST", APPLY, body, prune="true")
    assert plan["scripts"] == ["moved.js", "new.js", "off.js", "pruned.js"]
    assert plan["enabledScripts"] == ["new.js"]


def test_a_runtimes_scripts_are_kept_whole_or_not_at_all(api):
    lists = {"none": [], "many": [f"{n}/{'x' * 300}" for n in range(100)]}
    for name, scripts in (lists | {"too many": lists["many"] * 2}).items():
        api.ok(
            "PUT", f"/v1/runtimes/{name.replace(' ', '%20')}", {"revision": 0, "scripts": scripts}
        )
    listed = {
        r["name"]: (r.get("scripts"), "truncated" in r) for r in api.get("/v1/runtimes")["items"]
    }
    assert listed == {"none": ([], False), "many": (lists["many"], False), "too many": (None, True)}
