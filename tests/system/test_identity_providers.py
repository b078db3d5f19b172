"""A real service that takes its keys from a key server."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest

from tests.support.cli import Cli
from tests.support.databases import on_sqlite
from tests.support.identity_provider import IdentityProvider, jwk, private_key
from tests.support.servers import stopped, wait_for

pytestmark = on_sqlite

ALL = ["dag/*"]
OFTEN = {"ACCESS_JWT_JWKS_REFRESH": "1s"}
TENANT, APPLICATION = "11111111-2222-3333-4444-555555555555", "66666666-7777-8888-9999-000000000000"

# rp-dag reads a key from `n` and `e`, so its certificate need not be a real one.
X509 = {"x5c": ["MIID"], "x5t": "thumbprint"}

# The provider's keys, rp-dag's settings, an operator's claims, and those of someone with no role.
SHAPES = {
    "keycloak": (
        lambda: [jwk("wrap", use="enc", alg="RSA-OAEP", **X509), jwk("first", alg="RS256", **X509)],
        {
            "ACCESS_JWT_ISSUER": "https://id.example.com/realms/acme",
            "ACCESS_JWT_ROLES_CLAIM": "resource_access.rp-dag.roles",
            "ACCESS_JWT_ROLE_MAP": '{"admin": "operator"}',
            "RP_DAG_SCOPE": "acme",
        },
        {
            "aud": ["rp-dag", "account"],
            "typ": "Bearer",
            "scope": "openid acme profile",
            "realm_access": {"roles": ["offline_access", "admin"]},
            "resource_access": {"rp-dag": {"roles": ["admin"]}},
        },
        {"resource_access": {"account": {"roles": ["admin"]}}},
    ),
    "auth0": (
        lambda: [jwk("first", alg="RS256", **X509)],
        {
            "ACCESS_JWT_ISSUER": "https://acme.example.com/",
            "ACCESS_JWT_AUDIENCE": "https://dag.example.com",
            "ACCESS_JWT_GRANTS_CLAIM": "permissions",
            "ACCESS_JWT_ROLES_CLAIM": "https://dag.example.com/roles",
            "ACCESS_JWT_ROLE_MAP": '{"Support": "auditor"}',
        },
        {
            "sub": "auth0|0123456789abcdef",
            "aud": ["https://dag.example.com", "https://acme.example.com/userinfo"],
            "scope": "openid profile",
            "permissions": ["read:mail", "dag/createTrigger(w)"],
            "https://dag.example.com/roles": ["Support"],
        },
        {"permissions": [], "https://dag.example.com/roles": ["operator"], "perm": ALL},
    ),
    "entra": (
        lambda: [jwk("first", **X509, issuer="https://login.example.com/{tenantid}/v2.0")],
        {
            "ACCESS_JWT_ISSUER": f"https://login.example.com/{TENANT}/v2.0",
            "ACCESS_JWT_AUDIENCE": APPLICATION,
            "ACCESS_JWT_ROLE_MAP": '{"Dag.Operator": "operator"}',
        },
        {
            "aud": APPLICATION,
            "tid": TENANT,
            "ver": "2.0",
            "scp": "access_as_user",
            "roles": ["Dag.Operator"],
        },
        {"roles": ["Mail.Read"]},
    ),
    "cognito": (
        lambda: [jwk("first", alg="RS256")],
        {
            "ACCESS_JWT_ISSUER": "https://cognito.example.com/eu-west-1_Example",
            "ACCESS_JWT_ROLES_CLAIM": "cognito:groups",
            "ACCESS_JWT_ROLE_MAP": '{"ops": "operator"}',
        },
        {"aud": None, "client_id": "rp-dag", "token_use": "access", "cognito:groups": ["ops"]},
        {"cognito:groups": None},
    ),
}


@pytest.fixture
def provider():
    with IdentityProvider() as started:
        yield started


def status(api, headers):
    return api.request("GET", "/v1/me", headers=headers).status


@pytest.mark.parametrize("shape", SHAPES)
def test_a_providers_token_opens_what_its_roles_allow(serve, provider, shape):
    keys, settings, claims, no_role = SHAPES[shape]
    provider.keys = keys()
    api = serve(provider.settings | settings, workers=1)
    claims = {"iss": settings["ACCESS_JWT_ISSUER"], "sub": "someone"} | claims
    api.headers = provider.bearer(**claims, nbf=int(time.time()) + 3)

    api.create()
    assert api.get("/v1/history")["items"][0]["actor"] == claims["sub"]
    refused = api.request("POST", "/v1/commits", {"keys": []})
    assert (refused.status, "needs dag/commitLog(w)" in refused.json["detail"]) == (403, True)
    refused = api.request("GET", "/v1/me", headers=provider.bearer(**claims | no_role))
    assert (refused.status, "valid, but none of its" in refused.json["detail"]) == (403, True)
    for other in ({"iss": claims["iss"] + "2"}, {"iss": claims["iss"][:-1]}, {"aud": "other"}):
        assert status(api, provider.bearer(**claims | other)) == 401
    assert status(api, provider.bearer("wrap", "first", **claims)) == 401


def test_a_token_with_200_groups_is_accepted(serve, provider):
    groups = [f"CN=team-{n},OU={'Platform Engineering,OU=' * 3}DC=example" for n in range(200)]
    settings = {
        "ACCESS_JWT_ROLES_CLAIM": "groups",
        "ACCESS_JWT_ROLE_MAP": json.dumps({groups[-1]: "operator"}),
        "ACCESS_JWT_ACTOR_CLAIM": "email",
    }
    api = serve(provider.settings | settings, workers=1)
    api.headers = provider.bearer(groups=groups, email="ada@example.com")
    api.create()
    token = api.headers["Authorization"].removeprefix("Bearer ")
    assert "ada@example.com" in Cli(api.url, RP_DAG_TOKEN=token)("history", "list")

    refused = api.request("GET", "/v1/me", headers=provider.bearer(groups=groups * 2))
    assert (refused.status, "longer than 32,768" in refused.json["detail"]) == (400, True)


def test_a_new_key_works_at_once_for_callers_who_arrive_together(serve, provider):
    api = serve(provider.settings, workers=1)
    wait_for(lambda: provider.fetches)
    provider.keys = [jwk("first"), jwk("second")]
    tokens = [provider.bearer("second", perm=ALL, sub=f"caller-{n}") for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda token: status(api, token), tokens)) == {200}
    assert provider.fetches <= 2


def test_a_removed_key_stops_a_token_that_was_accepted(serve, provider):
    api, token = serve(provider.settings | OFTEN, workers=1), provider.bearer(perm=ALL)
    private = jwt.get_algorithm_by_name("RS256").to_jwk(private_key("first"), True)
    for keys in (
        [jwk("second")],
        [],
        [jwk("second", kid="first")],
        [jwk("first", use="enc")],
        [private | {"kid": "first"}],
    ):
        provider.keys = [jwk("first")]
        wait_for(lambda: status(api, token) == 200)
        provider.keys = keys
        wait_for(lambda: status(api, token) == 401)


def test_while_the_provider_is_down_every_worker_knows_its_keys(serve, provider):
    api = serve(provider.settings | OFTEN, workers=2)
    wait_for(lambda: provider.fetches >= 6)
    with stopped(provider):
        wait_for(lambda: api.service.log.read_text().count("JWKS_URL cannot be read") == 2)
        tokens = [provider.bearer(perm=ALL, sub=f"caller-{n}") for n in range(32)]
        with ThreadPoolExecutor(16) as pool:
            assert set(pool.map(lambda token: status(api, token), tokens)) == {200}
        refused = api.request("GET", "/v1/me", headers=provider.bearer("second", perm=ALL))
        assert (refused.status, "provider cannot be read" in refused.json["detail"]) == (401, True)
        provider.keys = [jwk("second")]
    wait_for(lambda: status(api, provider.bearer("second", perm=ALL)) == 200)


def test_an_answer_that_is_no_key_set_changes_nothing(serve, provider):
    api = serve(provider.settings | OFTEN, workers=1)
    assert status(api, provider.bearer(perm=ALL)) == 200
    for answer in [(503, '{"keys": []}'), (200, "<html>"), (200, "[]"), (200, '{"issuer": "x"}')]:
        provider.answer, before = answer, provider.fetches
        wait_for(lambda before=before: provider.fetches >= before + 2)
        assert status(api, provider.bearer(perm=ALL, sub=answer[1])) == 200


def test_the_service_starts_before_its_provider(serve, provider):
    with stopped(provider):
        api = serve(provider.settings | OFTEN, workers=1)
        assert {status(api, {}), status(api, provider.bearer(perm=ALL))} == {401}
    wait_for(lambda: status(api, provider.bearer(perm=ALL)) == 200)


def test_unknown_key_ids_share_one_fetch_in_five_seconds(serve, provider):
    api, began = serve(provider.settings, workers=1), time.monotonic()
    assert {status(api, provider.bearer(kid=f"unknown-{n}")) for n in range(100)} == {401}
    assert provider.fetches <= 2 + (time.monotonic() - began) // 5


@pytest.mark.slow
def test_a_fetch_that_never_ends_holds_up_no_caller_and_no_later_fetch(serve, provider):
    api = serve(provider.settings, workers=1)
    wait_for(lambda: status(api, provider.bearer(perm=ALL)) == 200)
    provider.responsive.clear()
    before = provider.fetches
    wait_for(lambda: status(api, provider.bearer(kid="new")) == 401 and provider.fetches > before)
    for n in range(10):
        assert status(api, provider.bearer(kid=f"unknown-{n}")) == 401
        assert status(api, provider.bearer(perm=ALL, sub=f"caller-{n}")) == 200
    # That answer goes on trickling, and later ones are whole.
    provider.keys, provider.responsive = [jwk("second")], threading.Event()
    provider.responsive.set()
    wait_for(lambda: status(api, provider.bearer("second", perm=ALL)) == 200, 30)
    assert status(api, provider.bearer(perm=ALL)) == 401
    assert "no whole answer in 5 seconds" in api.service.log.read_text()
