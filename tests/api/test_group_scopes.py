"""An identity provider's groups, mapped to roles with scopes."""

import copy
import json
import time

import jwt
import pytest

from tests.support.tokens import SECURED, signed_in

TEAMS = ("billing", "shipping", "search")


def team(name, role):
    return {"role": role, "workflows": [f"{name}/*"], "owners": [name]}


ROLE_MAP = {name: team(name, "operator") for name in TEAMS} | {
    "shipping-readers": team("shipping", "auditor"),
    "staff": "viewer",
    "auditors": "auditor",
    "admins": "operator",
}


@pytest.fixture
def member(start):
    api = start(SECURED | {"ACCESS_JWT_ROLE_MAP": json.dumps(ROLE_MAP)}, projector=False)
    for name in TEAMS:
        signed_in(api).create(name, script=f"{name}/a.js", owner=name, params={"of": name})

    def member_of(*groups, **claims):
        claims |= {"sub": "someone", "exp": time.time() + 600, "roles": groups}
        caller = copy.copy(api)
        token = jwt.encode(claims, SECURED["ACCESS_JWT_SECRET"])
        caller.headers = {"Authorization": f"Bearer {token}"}
        return caller

    return member_of


def readable(caller, **query):
    return {t["name"] for t in caller.get("/v1/triggers", **query)["items"] if "params" in t}


def editable(caller):
    return {
        t["name"]
        for t in caller.get("/v1/triggers")["items"]
        if caller.request("PATCH", f"/v1/triggers/{t['id']}", {"topic": "a.b"}).status == 200
    }


def test_groups_add_up_for_each_right_apart(member):
    for groups, reads, edits in [
        (["billing"], {"billing"}, {"billing"}),
        (["billing", "search", "unmapped"], {"billing", "search"}, {"billing", "search"}),
        (["billing", "shipping-readers"], {"billing", "shipping"}, {"billing"}),
        (["staff", "billing"], set(TEAMS), {"billing"}),
        (["billing", "admins"], set(TEAMS), set(TEAMS)),
    ]:
        assert (readable(member(*groups)), editable(member(*groups))) == (reads, edits), groups


def test_a_right_that_a_route_asks_for_later_brings_its_own_scope(member):
    assert readable(member("staff", "billing"), revision=3) == {"billing"}
    caller = member("auditors", "billing")
    for dry_run in ("true", "false"):
        plan = caller.ok("POST", "/v1/triggers/restore", to=0, dryRun=dry_run)
        assert [item["name"] for item in plan["items"]] == ["billing"]
    file = {"owner": "search", "triggers": []}
    assert caller.request("POST", "/v1/triggers/apply", file, prune="true").status == 403


def test_a_tokens_own_claims_limit_every_group(member):
    assert editable(member("admins", owners=["search"])) == {"search"}
    assert editable(member("billing", "search", owners=["search", "shipping"])) == {"search"}
    assert readable(member("admins", owners={"unrelated": 1})) == set()


def test_me_gives_the_scope(member):
    billing = {"workflows": ["billing/*"], "owners": ["billing"]}
    assert member("admins").get("/v1/me").keys() == {"subject", "methods", "accessControl"}
    assert member("billing").get("/v1/me")["scope"] == billing
    both = member("staff", "billing").get("/v1/me")
    assert "scope" not in both
    assert both["narrowerScopes"]["updateTrigger"] == billing
    assert "listTriggers" not in both["narrowerScopes"]
