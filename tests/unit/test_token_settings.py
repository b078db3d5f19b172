import json
import time

import jwt
import pytest

from domain.access import ROLES, ClaimRules, MappedRoles
from domain.errors import SetupError, UnauthorizedError
from infra.tokens import Tokens

SECRET = {"ACCESS_JWT_SECRET": "s" * 32}
PROVIDER = {
    "ACCESS_JWT_JWKS_URL": "https://id.example.com/keys",
    "ACCESS_JWT_ISSUER": "i",
    "ACCESS_JWT_AUDIENCE": "a",
}


def accepted(**claims):
    token = jwt.encode({"sub": "me", "exp": time.time() + 600, "scope": "acme"} | claims, "s" * 32)
    try:
        return Tokens(SECRET, "acme").caller(token).subject == "me"
    except UnauthorizedError:
        return False


def actor(settings, **claims):
    token = jwt.encode({"exp": time.time() + 600} | claims, "s" * 32)
    return Tokens(SECRET | settings, None).caller(token).subject


def test_the_actor_is_the_first_named_claim_that_holds_text():
    named = {"ACCESS_JWT_ACTOR_CLAIM": "user.email, client_id"}
    assert actor(named, sub="1", client_id="ci", user={"email": "a@b.c"}) == "a@b.c"
    assert actor(named, client_id="ci", user={"email": " "}) == "ci"
    assert actor(named, sub="minted", client_id=["ci"]) == "minted"
    for settings in (named, {}):
        with pytest.raises(UnauthorizedError, match="sub; ACCESS_JWT_ACTOR_CLAIM"):
            actor(settings, sub=7, email="a@b.c")


@pytest.mark.parametrize(
    ("claim", "for_access", "for_identity"),
    [
        ("token_use", "access", "id"),
        ("typ", "Bearer", "ID"),
        ("tokenName", "access_token", "id_token"),
        ("tok_type", "AT", "IT"),
    ],
)
def test_an_id_token_is_refused(claim, for_access, for_identity):
    assert accepted(**{claim: for_access})
    with pytest.raises(UnauthorizedError, match="not an ID"):
        actor({}, sub="me", **{claim: for_identity})


def test_client_id_stands_for_the_audience_only_in_cognitos_access_tokens():
    ours, cognito = {"ACCESS_JWT_AUDIENCE": "app"}, {"token_use": "access", "client_id": "app"}
    for claims in (cognito, {"aud": "app"}, {"aud": ["other", "app"]}):
        assert actor(ours, sub="me", **claims) == "me"
    others = [{}, {"client_id": "app"}, {"aud": "apple"}, {"aud": {"app": 1}}]
    for claims in (*others, cognito | {"aud": "other"}, cognito | {"client_id": "other"}):
        with pytest.raises(UnauthorizedError, match="another audience"):
            actor(ours, sub="me", **claims)


def test_the_scope_may_be_one_of_several():
    for scope in ("acme", "openid acme", "acme email", ["openid", "acme"]):
        assert accepted(scope=scope), scope
    for scope in ("openid", "openid acme-test", "ACME", "", None, 1, {"acme": 1}, [["acme"]]):
        assert not accepted(scope=scope), scope


def test_an_issuers_clock_may_be_ahead_but_a_token_ends_on_time():
    assert accepted(nbf=time.time() + 3)
    assert not accepted(nbf=time.time() + 120)
    assert not accepted(exp=time.time() - 1)


@pytest.mark.parametrize(
    ("path", "claims", "roles"),
    [
        ("roles", {"roles": "ops"}, ["operator"]),
        ("roles", {"roles": ["bot", {"ops": 1}, None]}, ["runtime", "viewer"]),
        ("a.b.c.roles", {"a": {"b": {}, "b.c": {"roles": ["ops"]}}}, ["operator"]),
        ("https://example.com/x.roles", {"https://example.com/x": {"roles": "ops"}}, ["operator"]),
        ("roles", {"roles": ["OPS", "operator", "not ops"]}, []),
        ("a.roles", {"a": ["ops"], "roles": ["ops"]}, []),
    ],
)
def test_only_mapped_roles_in_the_named_claim_count(path, claims, roles):
    role_map = {"ops": MappedRoles(["operator"]), "bot": MappedRoles(["runtime", "viewer"])}
    rules = ClaimRules("perm", path, role_map)
    assert rules.scopes(claims).keys() == {right for role in roles for right in ROLES[role]}


def test_a_token_minted_earlier_works_whichever_claim_holds_grants():
    token = Tokens(SECRET, None).mint("viewer", "me", 60)
    tokens = Tokens(SECRET | {"ACCESS_JWT_GRANTS_CLAIM": "permissions"}, None)
    assert tokens.caller(token).rights == set(ROLES["viewer"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ACCESS_JWT_ISSUER", ""),
        ("ACCESS_JWT_AUDIENCE", ""),
        ("ACCESS_JWT_JWKS_URL", "file:///keys.json"),
        ("ACCESS_JWT_JWKS_URL", "https://me:hunter2@127.0.0.1/keys"),
        ("ACCESS_JWT_JWKS_URL", "https://127.0.0.1:port/keys"),
        ("ACCESS_JWT_JWKS_REFRESH", "0s"),
        ("ACCESS_JWT_JWKS_REFRESH", "often"),
        ("ACCESS_JWT_ROLES_CLAIM", "groups"),
        ("ACCESS_JWT_ROLE_MAP", "admins=operator"),
        ("ACCESS_JWT_ROLE_MAP", json.dumps({"admins": 1})),
        ("ACCESS_JWT_ROLE_MAP", json.dumps({"admins": ["viewer", "root"]})),
        ("ACCESS_JWT_ROLE_MAP", json.dumps({"a": {"role": "viewer", "owners": ["a"]}})),
        ("ACCESS_JWT_ROLE_MAP", json.dumps({"a": {"role": "root", "owners": [], "workflows": []}})),
        ("ACCESS_JWT_ROLE_MAP", '{"a": {"role": "viewer", "owners": [" "], "workflows": []}}'),
    ],
)
def test_a_wrong_setting_is_named(name, value):
    with pytest.raises(SetupError, match=name) as refusal:
        Tokens(PROVIDER | {name: value}, None)
    assert "hunter2" not in str(refusal.value)
